"""Cells as plain values, and HBase's ways to order and print them."""

import time
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    PUT = 4
    DELETE_VERSION = 8
    DELETE_FAMILY_VERSION = 10
    DELETE_COLUMN = 12
    DELETE_FAMILY = 14


class Cell(NamedTuple):
    row: bytes
    family: bytes
    qualifier: bytes
    timestamp: int | None  # None when writing: the server's time
    value: bytes = b""
    kind: Kind = Kind.PUT


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def cell(row, column, timestamp, value=b"", kind=Kind.PUT):
    """A cell from text or bytes, with its column as "family:qualifier"."""
    family, _, qualifier = as_bytes(column).partition(b":")
    return Cell(as_bytes(row), family, qualifier, timestamp, as_bytes(value), kind)


def marker(kind, row, column, timestamp):
    return cell(row, column, timestamp, kind=kind)


def in_scan_order(cells):
    return sorted(cells, key=lambda c: (c.row, c.family, c.qualifier, -c.timestamp, -c.kind))


def escape(data):
    """Bytes as HBase's shell prints them."""
    return "".join(chr(b) if 32 <= b < 127 and b != ord("\\") else f"\\x{b:02X}" for b in data)


def unescape(text):
    first, *rest = text.encode().split(b"\\x")
    return first + b"".join(bytes.fromhex(piece[:2].decode()) + piece[2:] for piece in rest)


def now_ms():
    return time.time_ns() // 1_000_000
