"""One following job, which is started again whenever a fault ends it."""

import os
import re
import resource
import signal
from pathlib import Path

from support.ferry import wait_until

OPTIONS = ("--timeout", "3s", "--max-delete", 1_000_000)
# Its writes then fail as on a full disk, where no signal comes either.
WITHOUT_SIZE_SIGNAL = ("env", "--ignore-signal=XFSZ")
PATIENCE = 240


def was_cut_off_at_its_start(run):
    """A gateway that fails the very first call is refused, so that a wrong address is told at once."""
    return run.exit == 2 and run.summary["rows"] == 0


class Migration:
    def __init__(self, pair, applications):
        self.pair = pair
        self._applications = applications
        self._start()

    def _start(self):
        self._run = self.pair.start("sync", *OPTIONS, "--sweep-every", "30s", wrapper=WITHOUT_SIZE_SIGNAL)

    def keep_running(self):
        if self._run.exit is not None:
            assert was_cut_off_at_its_start(self._run), f"ended by itself: {self._run}"
            self._start()

    def kill(self):
        assert self._run.kill().exit == -signal.SIGKILL or was_cut_off_at_its_start(self._run), self._run
        self._start()

    def fill_disk(self):
        self.wait_for_progress()
        resource.prlimit(self._run.process.pid, resource.RLIMIT_FSIZE, (1, 1))
        self._run.wait((2, 4), PATIENCE)
        self._start()

    def wait_for_progress(self):
        """For a row that is written from now on."""
        number = self._applications.length

        def arrived():
            self.keep_running()
            return self._applications.has_arrived(number)

        try:
            wait_until(arrived, "a new row", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self._run}") from None

    def _sweep(self):
        for _ in range(10):
            run = self.pair.start("sync", *OPTIONS, "--once", "--sweep").wait((2, 3), PATIENCE)
            if not was_cut_off_at_its_start(run):
                break
        return run.wait(3)

    def audit(self, disturbance):
        """A sweep that says it has finished, though it was disturbed, has left nothing out."""
        with self._applications.at_rest:
            self._run.signal(signal.SIGTERM).wait((0, 3, 128 + signal.SIGTERM))
            with disturbance():
                # The first may only finish a sweep that had begun.
                self._sweep()
                sweep = self._sweep()
            self._applications.check_target()
            assert {line["row"].encode() for line in sweep.report} == self._applications.contested, sweep
        self._start()

    def usage(self):
        """Its open files, and its megabytes."""
        folder = Path(f"/proc/{self._run.process.pid}")
        kilobytes = re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())[1]
        return len(os.listdir(folder / "fd")), int(kilobytes) / 1024
