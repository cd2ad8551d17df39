"""What goes wrong with one cluster, with the way to it, and with the jobs that use it."""

import random
import time
from collections import Counter
from contextlib import contextmanager

from support.campaign.applications import key_of, persist
from support.ferry import wait_until
from support.proxy import ALWAYS, drop, trickle
from support.relay import Relay, drip

RPC_CALLS = ("Scan", "getMultiple", "putMultiple", "checkAndPut", "deleteMultiple")
MOST_REGIONS = 6
LONGEST_BURST = 7
# A server takes long to start again, so it is seldom killed.
WEIGHTS = {
    "cut": 50,
    "lose_reply": 50,
    "stall": 10,
    "trickle": 25,
    "split": 6,
    "merge": 5,
    "move": 10,
    "compact": 6,
    "kill_gateway": 2,
    "kill_region_server": 1,
    "kill_job": 30,
    "fill_disk": 5,
}
JOB_ENDING = ("kill_job", "fill_disk")


class Faults:
    """`gateway` is None where the jobs talk to the region servers. `tables` are the cluster's own."""

    weights = WEIGHTS
    rpc_calls = RPC_CALLS

    def __init__(self, seed, cluster, gateway, proxy, tables, migrations):
        self.tally = Counter()
        self.kinds = [kind for kind in self.weights if gateway or kind != "kill_gateway"]
        self._random = random.Random(seed)
        self._cluster, self._gateway, self._proxy = cluster, gateway, proxy
        self._tables, self._migrations = tables, migrations

    def strike(self, most, spares_jobs):
        """A few faults, with no time to recover between them."""
        for _ in range(self._random.randint(1, min(most, LONGEST_BURST))):
            self._strike_once(spares_jobs)

    def _strike_once(self, spares_jobs):
        """Each kind once, and from then on by their weights."""
        kinds = [kind for kind in self.kinds if not (spares_jobs and kind in JOB_ENDING)]
        untried = [kind for kind in kinds if not self.tally[kind]]
        [kind] = untried[:1] or self._random.choices(kinds, [self.weights[each] for each in kinds])
        print(kind, end=" ", flush=True)
        if self._cause(kind) is not False:
            self.tally[kind] += 1
        self._proxy.calls.clear()

    def _cause(self, kind):
        return getattr(self, kind)()

    def _on_replies(self, hook, **limits):
        if isinstance(self._proxy, Relay):
            return self._proxy.before("reply", hook, **limits)
        return self._proxy.after(self.rpc_calls, hook, **limits)

    def _inject(self, hook, times=1):
        rule = self._on_replies(hook, skip=self._random.randrange(6), times=times)

        self._wait_for(lambda: rule.fired == times)

    def _wait_for(self, disturbed):
        def has_fired():
            for migration in self._migrations:
                migration.keep_running()
            return disturbed()

        wait_until(has_fired, "calls to disturb", timeout=240)

    @contextmanager
    def losing_replies(self):
        luck = random.Random(self._random.random())
        rule = self._on_replies(drop, when=lambda _call: luck.random() < 0.01, times=ALWAYS)
        yield
        rule.cancel()

    def cut(self):
        time.sleep(self._random.uniform(0, 0.3))
        self._proxy.hang_up()

    def lose_reply(self):
        self._inject(drop, self._random.randint(1, 3))

    def stall(self):
        self._inject(lambda _call: self._proxy.closing.wait(4))

    def trickle(self):
        self._inject(drip if isinstance(self._proxy, Relay) else trickle, times=5)

    def _table_and_splits(self):
        table = self._random.choice(self._tables)
        return table, persist(table.splits, "the regions")

    def split(self):
        table, splits = self._table_and_splits()
        if len(splits) + 1 >= MOST_REGIONS:
            return False
        # A region that still refers to its parent's files cannot split.
        table.major_compact()
        return _succeeds(table.split, key_of(self._random.random()))

    def merge(self):
        table, splits = self._table_and_splits()
        return bool(splits) and _succeeds(table.merge, self._random.choice(splits))

    def move(self):
        return _succeeds(self._random.choice(self._tables).move, key_of(self._random.random()))

    def compact(self):
        return _succeeds(self._random.choice(self._tables).major_compact)

    def kill_gateway(self):
        self._gateway.kill()
        self._gateway.start()

    def kill_region_server(self):
        for table in self._tables:
            self._cluster.place(table, key_of(self._random.random()), self._cluster.second_port)
        self._cluster.kill_second()
        self._cluster.start_second("authentication")

    def kill_job(self):
        time.sleep(self._random.uniform(0, 0.3))
        self._random.choice(self._migrations).kill()

    def fill_disk(self):
        self._random.choice(self._migrations).fill_disk()


def _succeeds(chore, *arguments):
    """A master turns a chore down while the region is busy with the last, and that is then no fault."""
    try:
        chore(*arguments)
    except RuntimeError as refusal:
        print(f"({str(refusal)[:80]})", end=" ")
        return False
    return True
