"""`copy --bulk`, pass after pass, with faults that strike in the middle of its loads."""

import resource
import signal
import threading

from support.campaign.faults import WEIGHTS, Faults
from support.campaign.migration import PATIENCE, WITHOUT_SIZE_SIGNAL, Migration, was_cut_off_at_its_start
from support.ferry import wait_until

LOAD_CALLS = ("GetStoreFile", "PrepareBulkLoad", "BulkLoadHFile", "CleanupBulkLoad")
# The state fits into this, and a file with the ballast does not.
ROOM = 1 << 20
FAILED, WITHHELD = 4, 3


class BulkMigration(Migration):
    def __init__(self, pair, applications):
        self.files_loaded = 0
        self._staging = pair.ferry.home / "staging"
        self._owed = applications.length
        self._passes = 0
        self._limit = ()
        self._may_fail = False
        self._finished = self._failed = None
        super().__init__(pair, applications)

    def _start(self):
        wrapper = (*WITHOUT_SIZE_SIGNAL, *self._limit)
        self._may_fail = bool(self._limit)
        self._run = self.pair.start("copy", "--timeout", "3s", "--bulk", self._staging, wrapper=wrapper)

    def keep_running(self):
        run = self._run
        if run.exit is None:
            return
        if run.exit == WITHHELD:
            self._check_pass(run)
        elif self._may_fail and run.exit in (2, FAILED):
            self._failed = run
        else:
            assert run.exit == -signal.SIGKILL or was_cut_off_at_its_start(run), f"ended by itself: {run}"
        self._start()

    def _check_pass(self, run):
        """One that says it is done has all rows that there were when it began, however often it resumed."""
        self._applications.check_list(self._owed)
        assert list(self._staging.iterdir()) == [], run
        self.files_loaded += run.summary["files_loaded"]
        self._owed, self._finished = self._applications.length, run
        self._passes += 1

    def _run_until(self, condition, what):
        wait_until(lambda: self.keep_running() or condition(), what, PATIENCE)

    def kill(self):
        self._run.kill()
        self.keep_running()

    def fill_disk(self):
        """While a load is held up, so that the state cannot record it."""
        self._may_fail = True
        resource.prlimit(self._run.process.pid, resource.RLIMIT_FSIZE, (1, 1))

    def fill_staging(self):
        self._limit = ("prlimit", f"--fsize={ROOM}")
        self.kill()
        self._failed = None
        self._applications.write_ballast(ROOM * 3 // 2)
        self._run_until(lambda: self._failed and self._failed.exit == FAILED, "the staging disk to fill")
        assert f"cannot write {self._staging}" in self._failed.stderr, self._failed
        self._limit = ()
        self.kill()
        self._run_passes(2)
        # So that later passes need not read it.
        for _ in range(2):
            self._applications.write_ballast(1)

    def _run_passes(self, count):
        goal = self._passes + count
        self._run_until(lambda: self._passes >= goal, "a pass to end")

    def audit(self, disturbance):
        with self._applications.at_rest:
            with disturbance():
                # The first began while the applications wrote.
                self._run_passes(2)
            self._applications.check_target()
            assert self._finished.summary["withheld"] == len(self._applications.contested), self._finished


class BulkFaults(Faults):
    """A pass is short and its loads are shorter, so a fault waits for one, and holds it up meanwhile."""

    weights = WEIGHTS | {"split": 20, "merge": 15, "move": 20, "kill_region_server": 3, "fill_staging": 10}
    rpc_calls = LOAD_CALLS

    def _cause(self, kind):
        if kind in ("lose_reply", "stall", "trickle", "fill_staging"):
            return super()._cause(kind)
        release = threading.Event()
        moment = self._random.choice((self._proxy.before, self._proxy.after))
        rule = moment("BulkLoadHFile", lambda _call: release.wait())
        try:
            self._wait_for(lambda: rule.fired)
            return super()._cause(kind)
        finally:
            release.set()

    def fill_staging(self):
        self._migrations[0].fill_staging()
