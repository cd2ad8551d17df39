"""Just enough of HBase's RPC to look into its frames and to make a plain call."""

import socket
from collections import defaultdict

from support.rig import LOOPBACK

PREAMBLE = b"HBas\0P"


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def _take_varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def _take_delimited(data, at):
    length, at = _take_varint(data, at)
    return data[at : at + length], at + length


def decode(data):
    """A message as {field number: [integers or bytes]}."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        key, at = _take_varint(data, at)
        value, at = {0: _take_varint, 2: _take_delimited}[key & 7](data, at)
        fields[key >> 3].append(value)
    return fields


def encode(fields):
    """The reverse. A value may be a message itself."""
    parts = []
    for number, values in fields.items():
        for value in values:
            data = encode(value) if isinstance(value, dict) else value
            is_number = isinstance(data, int)
            parts.append(varint(number << 3 | (0 if is_number else 2)))
            parts.append(varint(data) if is_number else varint(len(data)) + data)
    return b"".join(parts)


def framed(data):
    return len(data).to_bytes(4, "big") + data


def read_frame(stream):
    length = stream.read(4)
    data = stream.read(int.from_bytes(length, "big"))
    if len(length) < 4 or len(data) < int.from_bytes(length, "big"):
        raise EOFError
    return data


class Frame:
    """A request or a reply: `header` and `body` are messages, and `block` holds the cells."""

    def __init__(self, header, body=None, block=b""):
        self.header, self.body, self.block = header, body, block

    @classmethod
    def read(cls, stream):
        data = read_frame(stream)
        header, at = _take_delimited(data, 0)
        if at == len(data):
            return cls(decode(header))
        body, at = _take_delimited(data, at)
        return cls(decode(header), decode(body), data[at:])

    def __bytes__(self):
        messages = [encode(each) for each in (self.header, self.body) if each is not None]
        return framed(b"".join(varint(len(each)) + each for each in messages) + self.block)

    def rows(self):
        """The row key of each cell."""
        at = 0
        while at < len(self.block):
            yield self.block[at + 14 : at + 14 + int.from_bytes(self.block[at + 12 : at + 14], "big")]
            at += 4 + int.from_bytes(self.block[at : at + 4], "big")


def ask_region_server(port, method, request):
    with socket.create_connection((LOOPBACK, port), 120) as server, server.makefile("rb") as replies:
        introduction = framed(encode({1: [{1: [b"tests"]}], 2: [b"AdminService"]}))
        server.sendall(
            PREAMBLE + introduction + bytes(Frame({1: [1], 3: [method.encode()], 4: [1]}, request))
        )
        reply = Frame.read(replies)
    if reply.body is None:
        raise RuntimeError(reply.header)
    return reply.body
