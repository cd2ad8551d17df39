"""Stands before a cluster's region servers, and injects faults into HBase's own RPC. See proxy.py for hooks.

Clients are led here by a relay before ZooKeeper, and by a changed port in the rows of hbase:meta.
"""

import socket
from contextlib import suppress
from functools import partial

from support.interceptor import HangUp, Interceptor
from support.proxy import ALWAYS
from support.relay import Relay
from support.rig import LOOPBACK
from support.rpc import PREAMBLE, Frame, decode, framed, read_frame, varint

DELETE = 3


class RpcCall:
    """A call with rows in it has the name of its like in Thrift2. A scan of hbase:meta is named "meta"."""

    def __init__(self, proxy, client, request):
        self.proxy, self.client, self.request = proxy, client, request
        self.send = client.sendall
        self.reply = None
        self.method = request.header[3][0].decode()
        self.rows = [row for row, _, _ in request.cells()]
        self.name = self._find_name()

    def _find_name(self):
        body = self.request.body
        if self.method == "Scan" and body[1] and decode(body[1][0])[2][0].startswith(b"hbase:meta,"):
            return "meta"
        if self.method == "Mutate":
            mutations, conditions = body[2], body[3]
        elif self.method == "Multi" and (group := decode(body[1][0]))[3]:
            mutations, conditions = decode(group[3][0])[2], group[4]
        else:
            return self.method
        if not mutations:
            return "getMultiple"
        if conditions:
            return "checkAndPut"
        return "deleteMultiple" if decode(mutations[0])[2] == [DELETE] else "putMultiple"

    def reply_bytes(self):
        return bytes(self.reply)


def exception(name):
    return {1: [f"org.apache.hadoop.hbase.{name}".encode()], 2: [b"injected"]}


def throw(name):
    """Answers with an exception of HBase's, in the server's place."""

    def hook(call):
        call.reply = Frame({1: call.request.header[1], 2: [exception(name)]})

    return hook


class Door(Interceptor):
    """The port that stands for one region server."""

    def __init__(self, serve):
        self._serve = lambda client, _turn: serve(client)
        super().__init__()


class RpcProxy(Interceptor):
    def __init__(self, cluster):
        super().__init__()
        self.open_scanners = set()
        self._doors = {port: Door(partial(self._carry, port)) for port in cluster.server_ports}
        self._zookeeper = Relay(cluster.zookeeper_port)
        self._zookeeper.before("reply", self._lead_here, times=ALWAYS)

    def url(self, table):
        return f"hbase://{LOOPBACK}:{self._zookeeper.port}/{table.name}"

    def __exit__(self, *_):
        for each in (self._zookeeper, *self._doors.values()):
            each.__exit__()
        super().__exit__()

    def _lead_here(self, piece):
        piece.data = self._swap_ports(piece.data, lambda port: b"localhost\x10" + varint(port))

    def _swap_ports(self, data, spell):
        for port, door in self._doors.items():
            assert len(spell(port)) == len(spell(door.port))
            data = data.replace(spell(port), spell(door.port))
        return data

    def _carry(self, port, client):
        with (
            suppress(HangUp, OSError, EOFError),
            client,
            socket.create_connection((LOOPBACK, port)) as server,
            client.makefile("rb") as requests,
            server.makefile("rb") as replies,
        ):
            self._sockets += [client, server]
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.sendall(requests.read(len(PREAMBLE)) + framed(read_frame(requests)))
            while True:
                call = RpcCall(self, client, Frame.read(requests))
                self.calls.append(call)
                self._apply(self._before, call)
                if call.reply is None:
                    server.sendall(bytes(call.request))
                    self._take_reply(call, Frame.read(replies))
                    self._apply(self._after, call)
                call.send(call.reply_bytes())

    def _take_reply(self, call, reply):
        call.reply = reply
        if call.name == "meta":
            reply.block = self._swap_ports(reply.block, lambda port: b"localhost:%d" % port)
        elif call.name == "Scan" and reply.body is not None:
            scanner = (call.request.body[3] or reply.body[2])[0]
            stays_open = call.request.body[5] != [1] and reply.body[3] != [0] and reply.body[8] == [1]
            (self.open_scanners.add if stays_open else self.open_scanners.discard)(scanner)
