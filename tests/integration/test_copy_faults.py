"""Broken connections, bad replies and a busy target leave no gap and no stray cell."""

import struct
import time

import pytest

from support.ferry import wait_until
from support.proxy import ALWAYS, Proxy, cut, drop, fail, rewrite, stall, trickle
from support.rig import LOOPBACK
from support.samples import assert_cells, grid, row_key

pytestmark = pytest.mark.once

CELLS = grid(4000, size=500)
SMALL_BATCHES = ("--memory", "8MB")
TOO_BUSY = "Failed 1 action: org.apache.hadoop.hbase.RegionTooBusyException: Over memstore limit=16.0 M"


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(splits=[row_key(2000)]).put(CELLS)


@pytest.fixture
def copy(target):
    return target.table().create()


@pytest.fixture
def run_copy(ferry, table, copy, source_proxy, target_proxy):
    def run(*options, **expectations):
        addresses = source_proxy.url(table), target_proxy.url(copy)
        return ferry.copy(*addresses, *SMALL_BATCHES, *options, **expectations)

    return run


def asks_for_rows(call):
    """Tells a page of the copy from the small probes that look for places to cut."""
    return call.args.numRows > 10


def carries_rows(call):
    return len(call.result.success or ()) > 10


def writes_row(row):
    return lambda call: any(put.row == row for put in call.args.tputs)


FAULTS = {
    "request-lost": ("before", drop),
    "reply-lost": ("after", drop),
    "reply-cut-short": ("after", cut),
    "no-reply": ("after", stall()),
    "reply-stops-halfway": ("after", rewrite(lambda reply: reply[: len(reply) // 2])),
    "server-error": ("before", fail("org.apache.hadoop.hbase.NotServingRegionException")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_read_or_write_is_retried(run_copy, copy, source_proxy, target_proxy, fault):
    moment, hook = FAULTS[fault]
    copy.put(CELLS[::50])
    rules = [
        getattr(source_proxy, moment)("getScannerResults", hook, when=asks_for_rows, skip=1),
        getattr(target_proxy, moment)(("getScannerResults", "getMultiple"), hook, skip=2),
        getattr(target_proxy, moment)("putMultiple", hook, skip=2),
    ]
    summary = run_copy("--timeout", "2s").summary
    assert_cells(copy, CELLS, raw=True)
    assert all(rule.fired for rule in rules)
    assert summary["retries"] >= len(rules)
    assert (summary["rows"], summary["cells"]) == (4000, len(CELLS))


def test_replies_may_arrive_a_byte_at_a_time(run_copy, copy, source_proxy, target_proxy):
    source_proxy.after(
        ("getTableDescriptor", "getAllRegionLocations", "getScannerResults"), trickle, times=ALWAYS
    )
    target_proxy.after("putMultiple", trickle, times=ALWAYS)
    run_copy("--stop-row", row_key(10).decode())
    assert_cells(copy, CELLS[:20])


def test_a_page_that_ends_early_is_not_the_end_of_the_table(run_copy, copy, source_proxy):
    def shorten(call):
        del call.result.success[len(call.result.success) // 2 :]

    rule = source_proxy.after("getScannerResults", shorten, when=carries_rows, times=ALWAYS)
    run_copy()
    assert rule.fired
    assert_cells(copy, CELLS)


def lie_about(offset, number):
    """Puts a number at an offset into the reply's body, and sends little more."""
    start = 12 + len("getScannerResults") + offset
    return rewrite(lambda reply: reply[:start] + struct.pack(">i", number) + reply[start + 4 : start + 60])


LIES = {
    "huge-list": lie_about(4, 2**31 - 1),
    "negative-list": lie_about(4, -5),
    "huge-key": lie_about(11, 2**31 - 1),
    "negative-key": lie_about(11, -(2**31)),
    "huge-method-name": rewrite(lambda reply: reply[:4] + b"\x7f\xff\xff\xff"),
    "endless-nesting": rewrite(
        lambda reply: reply[: 12 + len("getScannerResults")] + b"\x0c\x00\x63" * 100_000
    ),
    "not-thrift": rewrite(lambda _reply: b"HTTP/1.1 502 Bad Gateway\r\n\r\n"),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_malformed_reply_gives_a_clean_error(run_copy, copy, source_proxy, lie):
    def once_copying(call):
        return call.result.success and (rule.fired or carries_rows(call))

    rule = source_proxy.after("getScannerResults", LIES[lie], when=once_copying, times=ALWAYS)
    run = run_copy("--timeout", "1s", "--retry-for", "500ms", expect=4)
    assert run.summary["status"] == "failed"
    assert str(source_proxy.port) in run.stderr
    assert set(copy.scan(raw=True)) <= set(CELLS)


def test_a_connection_that_the_gateway_closed_while_idle_is_replaced(
    ferry, table, copy, source, target_proxy
):
    target_proxy.before("putMultiple", stall(2.5))
    with Proxy(source.port, idle_timeout=1) as impatient:
        ferry.copy(impatient.url(table), target_proxy.url(copy), *SMALL_BATCHES, "--writers", 1)
    assert impatient.idle_hangups
    assert_cells(copy, CELLS)


def test_a_target_that_is_too_busy_is_given_time(run_copy, copy, target_proxy):
    def still_busy(_call):
        return time.monotonic() < target_proxy.seen("putMultiple")[0].time + 3

    busy = target_proxy.before("putMultiple", fail(TOO_BUSY), when=still_busy, times=ALWAYS)
    run_copy("--writers", 2)
    assert 0 < busy.fired <= 40
    assert_cells(copy, CELLS)


def test_a_region_that_stays_blocked_ends_the_run_and_the_same_command_resumes(run_copy, copy, target_proxy):
    blocked = target_proxy.before("putMultiple", fail(TOO_BUSY), when=writes_row(row_key(3000)), times=ALWAYS)
    run = run_copy("--retry-for", "1s", expect=4)
    assert "RegionTooBusyException" in run.stderr
    assert copy.name in run.stderr
    blocked.cancel()
    run_copy("--retry-for", "1s")
    assert_cells(copy, CELLS)


def test_an_error_that_cannot_pass_is_not_retried(run_copy, source_proxy):
    denial = fail("org.apache.hadoop.hbase.security.AccessDeniedException: Insufficient permissions", False)
    denied = source_proxy.after("getScannerResults", denial, when=carries_rows, times=ALWAYS)
    assert "AccessDeniedException" in run_copy("--readers", 1, expect=4, timeout=30).stderr
    assert denied.fired == 1


def test_an_error_that_claims_to_be_final_is_waited_out_while_the_cluster_is_down(
    run_copy, copy, source_proxy
):
    outage = fail("Zookeeper LIST could not be completed in 10000 ms", can_retry=False)
    scans = source_proxy.after("getScannerResults", outage, when=carries_rows, times=7)
    source_proxy.before("tableExists", outage, when=lambda _: 0 < scans.fired < 7, times=ALWAYS)
    run_copy("--readers", 1)
    assert scans.fired == 7
    assert_cells(copy, CELLS)


def test_such_an_error_ends_the_run_when_the_cluster_is_up(run_copy, source_proxy):
    final = source_proxy.after("getScannerResults", fail("no way", False), times=ALWAYS)
    assert "no way" in run_copy("--readers", 1, expect=4, timeout=30).stderr
    assert final.fired == 5


def test_a_restarted_gateway_is_waited_for(ferry, target, copy):
    table = target.table().create().put(CELLS)
    with target.gateway() as gateway:
        addresses = gateway.url(table.name), gateway.url(copy.name)
        run = ferry.start("copy", *addresses, *SMALL_BATCHES, "--max-rate", "50KB")
        wait_until(lambda: copy.scan(), "the first rows")
        gateway.kill()
        assert run.exit is None
        ferry.run("ctl", "rate", "off")
        gateway.start()
        assert run.wait().summary["retries"] > 0
    assert_cells(copy, CELLS, raw=True)


def test_work_is_spread_over_listed_gateways_and_fails_over(ferry, table, copy, target, target_proxy):
    with Proxy(target.port) as failing:
        died = failing.before(("putMultiple", "getScannerResults", "getMultiple"), drop, skip=3, times=ALWAYS)
        both = target_proxy.url(copy).replace("//", f"//{LOOPBACK}:{failing.port},")
        ferry.copy(table, both, *SMALL_BATCHES, "--writers", 4)
    assert died.fired
    assert_cells(copy, CELLS)
