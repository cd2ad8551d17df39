"""What the proxies have in common: a port on loopback, a record of calls, and hooks around each."""

import itertools
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from support.rig import LOOPBACK


class HangUp(Exception):
    """Raised by a hook to close both connections."""


@dataclass
class Rule:
    names: tuple
    hook: Callable
    when: Callable
    skip: int
    times: float
    fired: int = 0

    def takes(self, call):
        if call.name not in self.names or self.fired >= self.times or not self.when(call):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.fired += 1
        return True

    def cancel(self):
        self.times = 0


class Interceptor:
    """A subclass has _serve(client, turn), which gets a thread for each connection, numbered from 0."""

    def __init__(self):
        self.calls = []
        self.closing = threading.Event()
        self._before, self._after, self._sockets, self._errors = [], [], [], []
        self._lock = threading.Lock()
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def before(self, names, hook, **limits):
        return self._add(self._before, names, hook, **limits)

    def after(self, names, hook, **limits):
        return self._add(self._after, names, hook, **limits)

    def seen(self, *names):
        return [call for call in self.calls if call.name in names]

    def _add(self, rules, names, hook, *, skip=0, times=1, when=lambda _call: True):
        rules.append(Rule((names,) if isinstance(names, str) else tuple(names), hook, when, skip, times))
        return rules[-1]

    def _accept(self):
        with suppress(OSError):
            for turn in itertools.count():
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client, turn), daemon=True).start()

    def _apply(self, rules, call):
        try:
            with self._lock:
                hooks = [rule.hook for rule in rules if rule.takes(call)]
            for hook in hooks:
                hook(call)
        except HangUp:
            raise
        except Exception as error:
            self._errors.append(error)
            raise HangUp from error

    def hang_up(self):
        """Breaks every connection that is open now."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.hang_up()
        self._listener.close()
        if self._errors:
            raise self._errors[0]
