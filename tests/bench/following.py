"""How closely and how cheaply sync follows a source."""

import time
from contextlib import contextmanager
from functools import partial

from bench.measure import percentile, share_of_a_core
from support.cells import now_ms

WRITING_SECONDS = 60
IDLE_SECONDS = 30
START_SECONDS = 3
# Changes this old are past hbferry's default --clock-skew, like most that a catch-up pass meets.
AGEING_SECONDS = 2


def _scaled(lab, seconds):
    return max(6, seconds * min(1, lab.options.scale))


@contextmanager
def _synced_pair(lab):
    with lab.equal_pair("ycsb") as (source, target):
        lab.hbferry.run("sync", source, target, "--once")
        lab.settle()
        yield source, target


def _lags(lab, rows_per_second, columns):
    """Seconds from write to visible, for a sample of the writes in their order."""
    with _synced_pair(lab) as (source, target), lab.hbferry.following(source, target):
        time.sleep(START_SECONDS)
        probe = lab.driver.ask(
            "probe-lag",
            source,
            target_cluster=target.cluster.zookeeper_port,
            shape=lab.shape("ycsb") | {"columns": columns},
            rows_per_second=rows_per_second,
            seconds=_scaled(lab, WRITING_SECONDS),
        )
        # The rows of the last batch may arrive a pass after its sample.
        time.sleep(START_SECONDS + max(probe["lags"]))
        lab.check(source, target)
    lags = probe["lags"]
    lab.scores.show("written", f"{probe['rows_per_second'] * columns:7.0f} cells a second")
    lab.scores.show("lag", f"{percentile(lags, 50):7.2f} s p50 {max(lags):7.2f} s at worst")
    return lags


def steady_lag(lab):
    lab.scores.at_most("p99 lag", percentile(_lags(lab, 1_000, columns=1), 99), 2, "s")


def heavy_lag(lab):
    """A follower that cannot keep up has a lag that grows with time: by half, from one third to the next."""
    lags = _lags(lab, 3_000, columns=10)
    third = len(lags) // 3
    first, middle, last = (percentile(lags[i * third : (i + 1) * third], 90) for i in range(3))
    lab.scores.show("p90 lag in each third of the run", f"{first:7.2f} s {middle:7.2f} s {last:7.2f} s")
    lab.scores.at_most("last third's lag / middle third's", last / middle, 1.2, "x")


def idle(lab):
    seconds = _scaled(lab, IDLE_SECONDS)
    with _synced_pair(lab) as (source, target):
        alone = share_of_a_core(lab.source.pids(), seconds)
        with lab.hbferry.following(source, target):
            time.sleep(START_SECONDS)
            followed = share_of_a_core(lab.source.pids(), seconds)
    lab.scores.show("source and gateway", f"{alone:8.1%} of a core alone, {followed:.1%} followed")
    lab.scores.at_most("cost to the source", 100 * (followed - alone), 5, "% core")


def catch_up(lab, one_row_in, goal):
    def timed(catch_up_since, one_row_in=one_row_in):
        with _synced_pair(lab) as (source, target):
            since = now_ms()
            if one_row_in:
                lab.driver.ask("update", source, shape=lab.shape("ycsb"), one_row_in=one_row_in)
                time.sleep(AGEING_SECONDS)
            cost = catch_up_since(source, target, since)
            lab.check(source, target)
        return cost

    def with_copytable(source, target, since):
        return lab.stock.copy(source, target, f"--starttime={since}")

    def with_hbferry(source, target, _since):
        return lab.hbferry.run("sync", source, target, "--once")

    # A full copy does not warm the servers' code for reads by key or by time.
    for warming in (with_copytable, with_hbferry) if one_row_in else ():
        timed(warming, one_row_in=5)
    stock, ours = lab.in_turn(
        {
            "CopyTable --starttime": lambda: timed(with_copytable),
            "hbferry sync --once": lambda: timed(with_hbferry),
        }
    )
    lab.scores.at_least("CopyTable's time / ours", stock.seconds / ours.seconds, goal, "x")


SECTIONS = {
    "lag:steady": steady_lag,
    "lag:heavy": heavy_lag,
    "idle": idle,
    "catchup:nothing": partial(catch_up, one_row_in=None, goal=20),
    "catchup:1pct": partial(catch_up, one_row_in=100, goal=4),
}
