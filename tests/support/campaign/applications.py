"""The writers on both sides of a job. The source is a linked list, so that one lost cell shows."""

import hashlib
import random
import threading
import time
from contextlib import suppress

from thrift.Thrift import TException

from support.cells import Kind, cell, marker, now_ms
from support.ferry import wait_until

ROWS_A_TURN = 2
PAUSE_SECONDS = 0.8
END = b"end"
HOUR_MS = 3_600_000


def key_of(name):
    return hashlib.sha256(str(name).encode()).hexdigest()[:12].encode()


def persist(action, what):
    """Tries again for as long as a killed server's regions take to come back."""

    def attempt():
        with suppress(TException, OSError, EOFError):
            return [action()]

    return wait_until(attempt, what, timeout=180)[0]


class Applications:
    """A log maps (row, qualifier) to the value that was last written there, and acknowledged.

    `for_files` suits a job that carries no deletes, and would send cells stamped just now by calls.
    """

    def __init__(self, pair, seed, for_files=False):
        self.length = 0
        self.contested = set()
        self.at_rest = threading.Lock()
        self._pair = pair
        self._for_files = for_files
        self._random = random.Random(seed)
        self._source_log, self._target_log = {}, {}
        self._arrived = []
        self._failure = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def __enter__(self):
        self._turn()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _write(self):
        try:
            while not self._stop.wait(PAUSE_SECONDS):
                with self.at_rest:
                    self._turn()
        except AssertionError as failure:
            self._failure = failure

    def _put(self, table, log, values):
        stamp = now_ms() - HOUR_MS if self._for_files and table is self._pair.source else None
        cells = [cell(row, b"f:" + qualifier, stamp, value) for (row, qualifier), value in values.items()]
        persist(lambda: table.put(cells), "an application's put")
        log |= values

    def _value(self):
        return self._random.randbytes(self._random.choice((10, 100, 2000)))

    def _turn(self):
        own, theirs = {(key_of(f"own {self.length}"), b"own"): self._value()}, {}
        for number in range(self.length, self.length + ROWS_A_TURN):
            theirs[key_of(number), b"previous"] = key_of(number - 1) if number else END
            theirs[key_of(number), b"changing"] = self._value()
            theirs[key_of(number), b"mortal"] = self._value()
        if self.length:
            theirs[key_of(self._random.randrange(self.length)), b"changing"] = self._value()
        if self._arrived:
            own[self._random.choice(self._arrived), b"own"] = self._value()
        if self.length % (20 * ROWS_A_TURN) == 0:
            row = key_of(f"contested {self.length}")
            own[row, b"changing"], theirs[row, b"changing"] = self._value(), self._value()
            self.contested.add(row)
        self._put(self._pair.target, self._target_log, own)
        self._put(self._pair.source, self._source_log, theirs)
        if self.length and not self._for_files:
            self._delete(key_of(self._random.randrange(self.length)))
        self.length += ROWS_A_TURN

    def _delete(self, row):
        markers = [marker(Kind.DELETE_COLUMN, row, "f:mortal", None)]
        persist(lambda: self._pair.source.delete(markers), "an application's delete")
        self._source_log.pop((row, b"mortal"), None)

    def write_ballast(self, size):
        with self.at_rest:
            self._put(
                self._pair.source, self._source_log, {(key_of(0), b"ballast"): self._random.randbytes(size)}
            )

    def has_arrived(self, number):
        assert self._failure is None, self._failure
        row = key_of(number)
        found = persist(lambda: self._pair.target.scan(row, row + b"\0"), "a read of the target")
        if found:
            self._arrived.append(row)
        else:
            time.sleep(0.3)
        return bool(found)

    def check_list(self, length):
        """Walks back from that row, and gives all that the target shows."""
        cells = persist(lambda: self._pair.target.scan(versions=1), "a scan of the target")
        found = {(each.row, each.qualifier): each.value for each in cells}
        row = key_of(length - 1)
        for number in reversed(range(length)):
            assert (row, b"previous") in found, f"the list breaks at row {number}, {row}"
            row = found[row, b"previous"]
        assert row == END
        return found

    def check_target(self):
        """Call it while `at_rest` is held."""
        found = self.check_list(self.length)
        changed = [place for place, value in self._target_log.items() if found.get(place) != value]
        assert changed == [], "cells of the target's own have changed"
        expected = self._source_log | self._target_log
        wrong = [place for place in expected.keys() | found.keys() if found.get(place) != expected.get(place)]
        assert wrong == [], "cells are missing, stale or left over"
