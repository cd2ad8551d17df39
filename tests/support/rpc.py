"""Just enough of HBase's RPC to look into its frames and to make a plain call."""

import hashlib
import socket
import struct
from collections import defaultdict

from support.rig import LOOPBACK

PREAMBLE = b"HBas\0P"
CODEC = b"org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"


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

    def cells(self):
        """Each one's row key, qualifier and tags."""
        block = memoryview(self.block)
        while block:
            length, key_length, value_length, row_length = struct.unpack_from(">IIIH", block)
            qualifier = block[15 + row_length + block[14 + row_length] : 12 + key_length - 9]
            tags = block[14 + key_length + value_length : 4 + length]
            yield bytes(block[14 : 14 + row_length]), bytes(qualifier), bytes(tags)
            block = block[4 + length :]


def ask(cluster, service, method, request, block=b""):
    """Gives the region server's reply."""
    header = {1: [1], 3: [method.encode()], 4: [1], 5: [{1: [len(block)]}] if block else []}
    introduction = framed(encode({1: [{1: [b"tests"]}], 2: [service.encode()], 3: [CODEC]}))
    with (
        socket.create_connection((LOOPBACK, cluster.server_port), 120) as server,
        server.makefile("rb") as replies,
    ):
        server.sendall(PREAMBLE + introduction + bytes(Frame(header, request, block)))
        reply = Frame.read(replies)
    if reply.body is None:
        raise RuntimeError(reply.header)
    return reply


def regions_of(table):
    """As requests name them."""
    regions = ask(table.cluster, "AdminService", "GetOnlineRegion", {}).body[1]
    names = []
    for region in map(decode, regions):
        if decode(region[2][0]) == {1: [table.namespace.encode()], 2: [table.thrift_name.qualifier]}:
            name = b"%s,%s,%d" % (table.name.encode(), b"".join(region[3]), region[1][0])
            names.append({1: [1], 2: [b"%s.%s." % (name, hashlib.md5(name).hexdigest().encode())]})
    return names


def put_with_tags(table, cell, tags):
    """For a table of one region."""
    key = (
        struct.pack(">H", len(cell.row)) + cell.row + bytes([len(cell.family)]) + cell.family + cell.qualifier
    )
    key += struct.pack(">qB", cell.timestamp, cell.kind)
    stored = (
        struct.pack(">II", len(key), len(cell.value)) + key + cell.value + struct.pack(">H", len(tags)) + tags
    )
    ask(
        table.cluster,
        "ClientService",
        "Mutate",
        {1: regions_of(table), 2: [{2: [2], 8: [1]}]},
        framed(stored),
    )


def read_tags(table):
    """Of a small table of one region, by row and qualifier."""
    reply = ask(table.cluster, "ClientService", "Scan", {1: regions_of(table), 2: [{}], 4: [1000], 5: [1]})
    return {(row, qualifier): tags for row, qualifier, tags in reply.cells()}
