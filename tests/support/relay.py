"""A TCP relay that knows no protocol, so it also stands in front of TLS and SASL.

Its calls are the pieces of bytes that pass, named "request" or "reply".
"""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from support.interceptor import HangUp, Interceptor
from support.rig import LOOPBACK

DRIPS = 50


@dataclass
class Piece:
    """A hook may change `data`."""

    name: str
    data: bytes
    drips: bool = False

    def parts(self):
        if not self.drips:
            yield self.data
            return
        step = max(1, len(self.data) // DRIPS)
        for start in range(0, len(self.data), step):
            yield self.data[start : start + step]
            time.sleep(0.002)


def drip(piece):
    piece.drips = True


def splice(client, server, on_piece=lambda _name, data: [data]):
    """Carries bytes both ways until either side hangs up. on_piece gives the parts to send."""

    def carry(name, origin, destination):
        with suppress(HangUp, OSError):
            while data := origin.recv(1 << 16):
                for part in on_piece(name, data):
                    destination.sendall(part)
        for each in (origin, destination):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    for each in (client, server):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = threading.Thread(target=carry, args=("reply", server, client), daemon=True)
    replies.start()
    carry("request", client, server)
    replies.join()


class Relay(Interceptor):
    def __init__(self, port):
        self.dead = False
        self._gateway_port = port
        super().__init__()

    def carried(self, name):
        return b"".join(piece.data for piece in self.seen(name))

    def die(self):
        """Hangs up on everyone from now on. It keeps its port, which another server could take otherwise."""
        self.dead = True
        self.hang_up()

    def _serve(self, client, _turn):
        with suppress(OSError), client, socket.create_connection((LOOPBACK, self._gateway_port)) as gateway:
            self._sockets += [client, gateway]
            splice(client, gateway, self._pass)

    def _pass(self, name, data):
        piece = Piece(name, data)
        self._apply(self._before, piece)
        if self.dead:
            raise HangUp
        self.calls.append(piece)
        return piece.parts()
