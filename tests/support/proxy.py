"""A TCP proxy that understands unframed binary Thrift2, and injects faults in front of a real gateway.

    proxy.before("putMultiple", drop, skip=2)          # the third such call never reaches the gateway
    proxy.after("getMultiple", lambda call: ...)       # the gateway has answered; the client still waits

A hook is any function of a Call. It may change `call.args` or `call.result`, or use the faults below.
"""

import math
import socket
import time
from contextlib import suppress

from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.Thrift import TApplicationException, TException, TMessageType
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TFramedTransport, TMemoryBuffer

from support.client import binary_protocol
from support.idl import service, ttypes
from support.interceptor import HangUp, Interceptor
from support.rig import LOOPBACK

ALWAYS = math.inf
PUTS = ("putMultiple", "checkAndPut")
WRITES = (*PUTS, "deleteMultiple", "createTable", "createNamespace")


def _encode(name, kind, sequence, body):
    buffer = TMemoryBuffer()
    protocol = TBinaryProtocolAccelerated(buffer)
    protocol.writeMessageBegin(name, kind, sequence)
    body.write(protocol)
    return buffer.getvalue()


def _in_frames(message, size):
    pieces = (message[start : start + size] for start in range(0, len(message), size))
    return b"".join(len(piece).to_bytes(4, "big") + piece for piece in pieces)


def _protocol_over(connection, framed=False):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = TSocket()
    transport.setHandle(connection)
    return TBinaryProtocolAccelerated(TFramedTransport(transport)) if framed else binary_protocol(transport)


class Call:
    """One request. Setting `result` before it is forwarded answers it in the gateway's place."""

    def __init__(self, proxy, client, name, sequence, args):
        self.proxy = proxy
        self.client = client
        self.name = name
        self.sequence = sequence
        self.args = args
        self.result = None
        self.time = time.monotonic()
        self.send = client.sendall

    def answer(self, **fields):
        """Sets the result: success=..., io=TIOError(...) or ia=TIllegalArgument(...)."""
        self.result = getattr(service, f"{self.name}_result")(**fields)

    def reply_bytes(self):
        failed = isinstance(self.result, TApplicationException)
        kind = TMessageType.EXCEPTION if failed else TMessageType.REPLY
        reply = _encode(self.name, kind, self.sequence, self.result)
        return _in_frames(reply, self.proxy.frame_size) if self.proxy.frame_size else reply


def drop(_call):
    raise HangUp


def stall(seconds=None):
    """Holds the call for a time, or until the proxy closes."""
    return lambda call: call.proxy.closing.wait(seconds)


def fail(message, can_retry=True):
    return lambda call: call.answer(io=ttypes.TIOError(message, can_retry))


def trickle(call):
    """Sends the reply a byte at a time."""

    def send(reply):
        for index in range(len(reply)):
            call.client.sendall(reply[index : index + 1])
            time.sleep(0)

    call.send = send


def rewrite(change):
    """Sends change(reply's bytes) and nothing more, keeping the connection open."""

    def hook(call):
        call.send = lambda reply: call.client.sendall(change(reply))

    return hook


def cut(call):
    """Hangs up halfway through the reply. For `after` only."""
    reply = call.reply_bytes()
    call.client.sendall(reply[: len(reply) // 2])
    raise HangUp


class Proxy(Interceptor):
    """Connections go to the given gateway ports in turn, as through a load balancer.

    With `frame_size`, clients see a framed gateway that cuts its replies into frames of that size.
    """

    def __init__(self, *ports, idle_timeout=None, frame_size=None):
        self.open_scanners = set()
        self.idle_hangups = 0
        self.frame_size = frame_size
        self._ports = ports
        self._idle_timeout = idle_timeout
        super().__init__()

    def url(self, table):
        name = getattr(table, "name", table)
        framed = "true" if self.frame_size else "false"
        return f"thrift://{LOOPBACK}:{self.port}/{name}?api=2&framed={framed}&protocol=binary"

    def _serve(self, client, turn):
        port = self._ports[turn % len(self._ports)]
        with (
            suppress(HangUp, OSError, EOFError, TException),
            client,
            socket.create_connection((LOOPBACK, port)) as gateway,
        ):
            self._sockets += [client, gateway]
            requests, replies = _protocol_over(client, self.frame_size), _protocol_over(gateway)
            while True:
                call = self._read_call(client, requests)
                self.calls.append(call)
                self._apply(self._before, call)
                if call.result is None:
                    self._forward(call, gateway, replies)
                    self._track_scanners(call, port)
                    self._apply(self._after, call)
                call.send(call.reply_bytes())

    def _read_call(self, client, requests):
        client.settimeout(self._idle_timeout)
        try:
            name, _, sequence = requests.readMessageBegin()
        except TException as error:
            self.idle_hangups += isinstance(getattr(error, "inner", None), TimeoutError)
            raise
        client.settimeout(None)
        args = getattr(service, f"{name}_args")()
        args.read(requests)
        return Call(self, client, name, sequence, args)

    def _forward(self, call, gateway, replies):
        gateway.sendall(_encode(call.name, TMessageType.CALL, call.sequence, call.args))
        _, kind, _ = replies.readMessageBegin()
        if kind == TMessageType.EXCEPTION:
            call.result = TApplicationException()
        else:
            call.answer()
        call.result.read(replies)

    def _track_scanners(self, call, port):
        if call.name == "openScanner" and getattr(call.result, "success", None) is not None:
            self.open_scanners.add((port, call.result.success))
        elif call.name == "closeScanner":
            self.open_scanners.discard((port, call.args.scannerId))
