"""What a copy does to an application that writes to the same table."""

import socket
import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from bench.lab import REGIONS
from bench.measure import Cost, percentile
from support.rig import LOOPBACK

# The region server computes its figures every 5 s, and /jmx caches them for 10 s.
STALE_SECONDS = 16


class Harm(NamedTuple):
    cost: Cost
    blocked_requests: int
    # At the global limit no request is refused: every handler waits.
    stalled_ms: int
    p50_ms: float
    p99_ms: float

    def __str__(self):
        return (
            f"{self.cost}; {self.blocked_requests:.0f} blocked, server stalled {self.stalled_ms:.0f} ms; "
            f"application p50 {self.p50_ms:.0f} ms, p99 {self.p99_ms:.0f} ms"
        )


def _harm(lab, cluster, regions, copy, *options):
    source = lab.standard_table("ycsb")
    with lab.scratch(cluster, regions=regions) as target:
        lab.settle()
        time.sleep(STALE_SECONDS)
        before = cluster.figures()
        lab.driver.ask("start-application", target)
        try:
            cost = copy(source, target, *options)
        finally:
            latencies = lab.driver.ask("stop-application")
        time.sleep(STALE_SECONDS)
        after = cluster.figures()
        lab.check(source, target, application_cells=len(latencies))
    blocked, stalled = (after[name] - before[name] for name in ("blockedRequestCount", "updatesBlockedTime"))
    return Harm(cost, blocked, stalled, 1000 * percentile(latencies, 50), 1000 * percentile(latencies, 99))


def _harm_of_both(lab, cluster, regions, info_port):
    harm = partial(_harm, lab, cluster, regions)
    contestants = {
        "CopyTable": lambda: harm(lab.stock.copy),
        "hbferry copy": lambda: harm(lab.hbferry_copy, "--info-port", info_port),
    }
    return lab.in_turn(contestants, repeat=1)


def busy_target(lab, role, regions=REGIONS):
    with lab.target(role) as cluster:
        stock, ours = _harm_of_both(lab, cluster, regions, cluster.info_port)
    lab.scores.at_most("blocked requests", ours.blocked_requests, 0)
    lab.scores.at_most("stalled at the global limit", ours.stalled_ms, 0, "ms")
    lab.scores.at_least("p99 under CopyTable / under ours", stock.p99_ms / ours.p99_ms, 40, "x")
    lab.scores.at_most("our time / CopyTable's", ours.cost.seconds / stock.cost.seconds, 1.5, "x")


@contextmanager
def _closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


def without_figures(lab):
    with lab.target("tight") as cluster, _closed_port() as port:
        stock, ours = _harm_of_both(lab, cluster, REGIONS, port)
    lab.scores.at_most("blocked requests", ours.blocked_requests, stock.blocked_requests / 10)


def roomy_target(lab):
    copy = partial(lab.timed_copy, lab.hbferry_copy, "ycsb")
    free, throttled = lab.in_turn(
        {
            "hbferry copy --no-throttle": lambda: copy("--no-throttle"),
            "hbferry copy": copy,
        }
    )
    lab.scores.at_most("slowed by the throttle", 100 * (throttled.seconds / free.seconds - 1), 5, "%")


SECTIONS = {
    "throttle:tight": partial(busy_target, role="tight"),
    "throttle:one-region": partial(busy_target, role="tight", regions=1),
    "throttle:small-heap": partial(busy_target, role="small-heap"),
    "throttle:tight-heap": partial(busy_target, role="tight-heap", regions=16),
    "throttle:no-jmx": without_figures,
    "throttle:roomy": roomy_target,
}
