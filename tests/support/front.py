"""An HTTP proxy in front of real gateways, for what clouds put there: logins, TLS, balancing and faults.

Its calls are named by their method, and take hooks as those of support.proxy do. Whatever host a request
names, it goes to the given gateways alone.
"""

import http.client
import socket
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import urlsplit

from support.interceptor import HangUp, Interceptor
from support.relay import splice
from support.rig import LOOPBACK

METHODS = ("GET", "POST", "PUT", "DELETE", "HEAD")
OWN_HEADERS = {
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
}


@dataclass
class Exchange:
    """Setting `status` before it is forwarded answers it in the gateway's place."""

    name: str
    path: str
    headers: Message
    body: bytes
    status: int | None = None
    reply_headers: dict = field(default_factory=dict)
    reply: bytes = b""
    gateway: int | None = None

    def answer(self, status, reply=b"", headers=None):
        self.status, self.reply, self.reply_headers = status, reply, headers or {}


def demand(headers, challenge=None):
    """A hook that lets only the requests with these headers through."""

    def hook(call):
        if any(call.headers[name] != value for name, value in headers.items()):
            call.answer(
                401 if challenge else 403, b"Who are you?", challenge and {"WWW-Authenticate": challenge}
            )

    return hook


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in OWN_HEADERS}


def _read_body(incoming, headers):
    if headers["Transfer-Encoding"] != "chunked":
        return incoming.read(int(headers["Content-Length"] or 0))
    body = b""
    while size := int(incoming.readline(), 16):
        body += incoming.read(size + 2)[:-2]
    incoming.readline()
    return body


class Front(Interceptor):
    """`gateways` are ports, or (port, TLS context). Each request on a connection goes to the next of them."""

    def __init__(self, *gateways, tls=None):
        self._gateways = [each if isinstance(each, tuple) else (each, None) for each in gateways]
        self._tls = tls
        super().__init__()

    def _serve(self, client, turn):
        with suppress(HangUp, OSError, http.client.HTTPException), client, ExitStack() as stack:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                client = stack.enter_context(self._tls.wrap_socket(client, server_side=True))
            self._sockets.append(client)
            incoming = stack.enter_context(client.makefile("rb"))
            while call := self._read_call(client, incoming):
                self.calls.append(call)
                self._apply(self._before, call)
                if call.status is None:
                    gateway = self._gateways[turn % len(self._gateways)]
                    turn += 1
                    if call.name == "CONNECT":
                        self._tunnel(client, gateway[0])
                        return
                    self._forward(call, *gateway)
                    self._apply(self._after, call)
                self._send_reply(client, call)

    @staticmethod
    def _read_call(client, incoming):
        if len(words := incoming.readline().decode("latin-1").split()) != 3 or not words[0].isalpha():
            return None
        headers = http.client.parse_headers(incoming)
        if headers["Expect"]:
            client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        return Exchange(words[0], words[1], headers, _read_body(incoming, headers))

    @staticmethod
    def _forward(call, port, tls):
        headers = _passed_on(call.headers)
        if tls:
            headers["Host"] = "localhost"
            gateway = http.client.HTTPSConnection("localhost", port, context=tls)
        else:
            gateway = http.client.HTTPConnection(LOOPBACK, port)
        with closing(gateway):
            path = urlsplit(call.path)._replace(scheme="", netloc="").geturl()
            gateway.request(call.name, path, call.body or None, headers)
            reply = gateway.getresponse()
            call.answer(reply.status, reply.read(), _passed_on(reply.headers))
            call.gateway = port

    @staticmethod
    def _tunnel(client, port):
        with socket.create_connection((LOOPBACK, port)) as gateway:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            splice(client, gateway)

    @staticmethod
    def _send_reply(client, call):
        headers = call.reply_headers | {"Content-Length": len(call.reply)}
        lines = [f"HTTP/1.1 {call.status} {http.client.responses[call.status]}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        client.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + call.reply)
