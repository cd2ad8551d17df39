"""An application writes to the target after hbferry has read it and before hbferry's write lands."""

import threading

import pytest

from support.cells import cell, now_ms
from support.proxy import ALWAYS, PUTS, drop
from support.samples import assert_cells, assert_reported, grid

pytestmark = pytest.mark.once

HOUR = 3_600_000


def newest_values(table):
    return {c.qualifier: c.value for c in table.scan(versions=1)}


@pytest.fixture
def race(ferry, source, target, target_proxy):
    """Copies `cells` to a target that holds `seed`, with `rival` written just before the first put."""

    def run(cells, rival, *options, seed=(), expect):
        table, copy = source.table().create().put(cells), target.table().create().put(seed)
        # Puts on other connections must not overtake the rival either.
        write_once = once(lambda: copy.put([rival]))
        target_proxy.before(PUTS, lambda _call: write_once(), times=ALWAYS)
        return ferry.copy(table, target_proxy.url(copy), *options, expect=expect), copy

    return run


def once(action):
    lock, pending = threading.Lock(), [action]

    def run():
        with lock:
            while pending:
                pending.pop()()

    return run


def test_an_old_source_cell_goes_by_plain_put_and_loses_by_its_timestamp(race, target_proxy):
    _, copy = race([cell("r", "f:q", 100, "source")], cell("r", "f:q", None, "application"), expect=0)
    assert newest_values(copy) == {b"q": b"application"}
    assert not target_proxy.seen("checkAndPut")


@pytest.mark.parametrize("policy", ["keep", "keep-column"])
def test_a_source_cell_from_the_future_does_not_hide_the_applications_write(race, policy):
    future = cell("r", "f:q", now_ms() + HOUR, "source")
    run, copy = race([future], cell("r", "f:q", None, "application"), "--on-conflict", policy, expect=3)
    assert [c.value for c in copy.scan()] == [b"application"]
    assert_reported(run, "withheld", {"row-conflict" if policy == "keep" else "column-conflict": [future]})


def test_each_column_of_a_row_is_checked(race):
    cells = [cell("r", f"f:{name}", now_ms() + HOUR, "source") for name in "abc"]
    _, copy = race(cells, cell("r", "f:b", None, "application"), "--on-conflict", "keep-column", expect=3)
    assert newest_values(copy) == {b"a": b"source", b"b": b"application", b"c": b"source"}


def test_an_update_is_checked_against_the_value_that_was_read(race):
    copied, update = cell("r", "f:q", 100, "copied"), cell("r", "f:q", now_ms() + HOUR, "update")
    run, copy = race([copied, update], cell("r", "f:q", None, "application"), seed=[copied], expect=3)
    assert newest_values(copy) == {b"q": b"application"}
    assert_reported(run, "withheld", {"column-conflict": [update]})


def test_clock_skew_widens_what_counts_as_close_to_now(race):
    recent = cell("r", "f:q", now_ms() - HOUR // 6, "source")
    slow_clock = cell("r", "f:q", now_ms() - HOUR // 3, "application")
    _, copy = race([recent], slow_clock, "--clock-skew", "30m", expect=3)
    assert_cells(copy, [slow_clock])


def test_check_put_protects_an_application_that_chooses_its_own_timestamps(race):
    rival = cell("r", "f:q", 50, "application")
    _, copy = race([cell("r", "f:q", 100, "source")], rival, "--check-put", expect=3)
    assert_cells(copy, [rival])


def test_only_cells_close_to_now_or_later_are_checked(ferry, source, target):
    future = grid(30, first=100, timestamp=now_ms() + HOUR)
    table, copy = source.table().create().put(grid(100) + future), target.table().create()
    assert ferry.copy(table, copy).summary["checked"] == len(future)
    assert_cells(copy, grid(100) + future)


@pytest.mark.parametrize("lost_replies", [0, 1])
def test_check_put_sends_every_cell_that_way(ferry, source, target, target_proxy, lost_replies):
    cells = grid(150) + grid(150, timestamp=2000)
    table, copy = source.table().create().put(cells), target.table().create()
    lost = target_proxy.after("checkAndPut", drop, skip=20, times=lost_replies)
    run = ferry.copy(table, target_proxy.url(copy), "--check-put")
    assert_cells(copy, cells)
    assert lost.fired == lost_replies
    assert not target_proxy.seen("putMultiple")
    assert run.summary["checked"] == run.summary["written"] > 0
