"""Runs hbferry through the proxy, and kills it at a chosen step of the ledger's protocol."""

import threading
from typing import NamedTuple

from support.ferry import wait_until
from support.interceptor import HangUp
from support.proxy import ALWAYS
from support.rpc_proxy import RpcCall

# Each call that writes cells, with the options under which a pass is sure to use it.
OPTIONS_THAT_ENSURE = {
    "putMultiple": ("--clock-skew", "0s"),
    "checkAndPut": ("--check-put",),
    "deleteMultiple": (),
}
CELL_WRITES = tuple(OPTIONS_THAT_ENSURE)
MOMENTS = ("before it is forwarded", "before its reply", "after its reply")
COMMANDS = {"copy": ("copy",), "catch-up": ("sync", "--once"), "sweep": ("sync", "--once", "--sweep")}


class Kill(NamedTuple):
    call: str
    moment: str


KILLS = [Kill(call, moment) for call in CELL_WRITES for moment in MOMENTS]


def _rows_of(call):
    if isinstance(call, RpcCall):
        return call.rows
    if call.name == "checkAndPut":
        return [call.args.row]
    return [each.row for each in (call.args.tputs if call.name == "putMultiple" else call.args.tdeletes)]


class Passes:
    def __init__(self, pair, proxy, options):
        self.rows_written = set()
        self._pair = pair.through(target_proxy=proxy)
        self._options = options
        self._lock = threading.Lock()
        self._in_flight = 0
        self._run = self._kill = self._before_first_write = None
        self._killed = False
        proxy.before(CELL_WRITES, self._on_request, times=ALWAYS)
        proxy.after(CELL_WRITES, self._on_reply, times=ALWAYS)
        self._proxy = proxy

    def run(self, command, kill=None, before_first_write=None):
        """Gives the finished run, or None if it was killed. Either way none of its writes lands later."""
        options = OPTIONS_THAT_ENSURE[kill.call] if kill else ()
        with self._lock:
            self._proxy.calls.clear()
            self.rows_written = set()
            self._kill, self._killed, self._before_first_write = kill, False, before_first_write
            self._run = self._pair.start(*COMMANDS[command], *self._options, *options)
        self._run.wait(expect=None)
        with self._lock:
            killed = self._killed
        wait_until(lambda: self._in_flight == 0, "the writes that were under way")
        return None if killed else self._run.wait(expect=(0, 3))

    def _kill_if_due(self, call, moment):
        if not self._killed and self._kill == Kill(call.name, moment):
            self._killed = True
            self._run.process.kill()

    def _on_request(self, call):
        with self._lock:
            self._kill_if_due(call, MOMENTS[0])
            if self._killed:
                raise HangUp
            if self._before_first_write:
                self._before_first_write()
                self._before_first_write = None
            self.rows_written.update(_rows_of(call))
            self._in_flight += 1

    def _on_reply(self, call):
        def send_then_kill(reply):
            with self._lock:
                call.client.sendall(reply)
                self._kill_if_due(call, MOMENTS[2])

        call.send = send_then_kill
        with self._lock:
            self._in_flight -= 1
            self._kill_if_due(call, MOMENTS[1])
