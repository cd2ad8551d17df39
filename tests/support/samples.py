"""Made-up table contents, and comparisons whose failures stay short."""

import random
import struct

from support.cells import Cell, cell, escape, in_scan_order

AWKWARD_FAMILIES = {"f": {"VERSIONS": 1000}, "g": {}}
EVERY_BYTE = bytes(range(256))
AWKWARD_CELLS = [
    *(Cell(bytes([b]), b"f", bytes([b]), 5, bytes([b])) for b in EVERY_BYTE),
    *(Cell(bytes([b]) + b"salted", b"f", EVERY_BYTE, 5, EVERY_BYTE[::-1]) for b in EVERY_BYTE),
    *(cell(b"k" + tail * length, "f:q", 5, "v") for tail in (b"\x00", b"\xff") for length in range(1, 5)),
    *(cell(b"\xff" * length, "g:q", 5, "v") for length in (2, 3, 40)),
    cell(EVERY_BYTE, "f:q", 5, "v"),
    cell(b"long" * 8000, b"f:" + b"q" * 70_000, 5, "v"),
    cell("empty", "f:", 5, "no qualifier"),
    cell("empty", "f:no-value", 5, ""),
    cell("empty", "g:", 5, ""),
    *(cell("times", "f:q", stamp, str(stamp)) for stamp in (0, 1, 2**31, 2**32 + 1, 2**62, 2**63 - 2)),
    *(cell("versions", "f:q", stamp, "same") for stamp in range(1, 301)),
    cell("typed", "f:text", 5, "42"),
    cell("typed", "f:integer", 5, struct.pack(">q", 42)),
]


def row_key(number):
    return b"row%07d" % number


def grid(rows, columns=2, size=20, *, first=0, timestamp=1000, key=row_key):
    """Rows of equal shape in family f, with values that differ from cell to cell."""
    values = random.Random(first)
    return [
        cell(key(row), f"f:q{column:06}", timestamp, values.randbytes(size))
        for row in range(first, first + rows)
        for column in range(columns)
    ]


def _brief(cells):
    shown = (c._replace(row=c.row[:40], value=c.value[:40]) for c in in_scan_order(cells)[:8])
    return "".join(f"\n  {c}" for c in shown)


def assert_cells(table, expected, **scan):
    """The table holds these cells and no others, in all versions."""
    __tracebackhide__ = True
    actual, expected = set(table.stream(**scan)), set(expected)
    if actual != expected:
        missing, stray = expected - actual, actual - expected
        raise AssertionError(f"{len(missing)} missing:{_brief(missing)}\n{len(stray)} stray:{_brief(stray)}")


def assert_reported(run, kind, reasons):
    """The report and the summary name these cells and no others. `reasons` maps each reason to its cells."""
    __tracebackhide__ = True
    expected = sorted(
        (kind, reason, escape(c.row), escape(c.family), escape(c.qualifier), c.timestamp)
        for reason, cells in reasons.items()
        for c in cells
    )
    fields = ("kind", "reason", "row", "family", "qualifier", "timestamp")
    actual = sorted(tuple(line[field] for field in fields) for line in run.report)
    assert actual == expected, f"reported {actual[:10]}, expected {expected[:10]}"
    assert run.summary[kind] == len(expected), run
    assert run.summary["reasons"] == {reason: len(cells) for reason, cells in reasons.items()}, run
