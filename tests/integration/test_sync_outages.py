"""A following sync outlives the loss of either side."""

import os
import signal
import time

import pytest

from support.cells import cell
from support.clusters import started
from support.ferry import wait_until
from support.pairs import READS, Pair, deleting, numbered_rows
from support.proxy import ALWAYS, WRITES, drop, fail, stall

pytestmark = pytest.mark.once

OUTAGE_SECONDS = int(os.environ.get("HBFERRY_OUTAGE_SECONDS", 3))
FAULTS = {"hangs up": drop, "is silent": stall(), "reports errors": fail("Connection refused")}


def change(table, name):
    table.put([cell(name, "f:a", None, "x")]).delete(deleting(table.scan("row")[:1]))


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_follower_outlives_a_failing_gateway(pair, source_proxy, target_proxy, side):
    proxy = source_proxy if side == "source" else target_proxy
    pair.through(source_proxy, target_proxy).source.put(numbered_rows(20))
    follower = pair.start("sync", "--timeout", "1s", "--overlap", "1s")
    pair.wait_until_equal(follower)

    for name, fault in FAULTS.items():
        outage = proxy.before(READS + WRITES, fault, times=ALWAYS)
        change(pair.source, name)
        wait_until(lambda outage=outage: outage.fired >= 3, "a few retries")
        outage.cancel()
        pair.wait_until_equal(follower)

    assert follower.signal(signal.SIGTERM).wait(0).summary["retries"] > 0


def test_a_pass_that_gave_up_leaves_its_changes_to_the_next(pair, target_proxy):
    pair.through(target_proxy=target_proxy).synced(numbered_rows(20))
    change(pair.source, "during")
    outage = target_proxy.before(WRITES, drop, times=ALWAYS)
    pair.catch_up("--retry-for", "1s", "--overlap", "0s", expect=4)
    outage.cancel()

    pair.catch_up("--overlap", "0s")

    pair.assert_equal()


@pytest.mark.long
@pytest.mark.timeout(400 + OUTAGE_SECONDS)
def test_followers_outlive_a_cluster_that_is_down(ferry, source, target):
    """The cluster that goes down is the target of one job and the source of another."""
    with started({}) as (fragile,):
        inbound, outbound = Pair.create(ferry, source, fragile), Pair.create(ferry, fragile, target)
        followers = {}
        for tables in (inbound, outbound):
            tables.source.put(numbered_rows(20))
            followers[tables] = tables.start("sync")
            tables.wait_until_equal(followers[tables])

        fragile.rig("stop", fragile.port)
        change(inbound.source, "while the gateway is down")
        fragile.rig("start", fragile.port)
        change(outbound.source, "just before")
        fragile.stop()
        change(inbound.source, "while the cluster is down")
        time.sleep(OUTAGE_SECONDS)
        fragile.start()
        change(outbound.source, "afterwards")

        for tables, follower in followers.items():
            tables.wait_until_equal(follower, timeout=120)
            follower.signal(signal.SIGTERM).wait(0)
