"""A row too large for one batch flows through in parts, by a scanner that may be lost."""

import signal

import pytest

from support.ferry import wait_until
from support.idl import ttypes
from support.proxy import ALWAYS, Proxy, drop, stall
from support.samples import assert_cells, assert_reported, grid

pytestmark = pytest.mark.once

WIDE = grid(1, 1200, 10_000, first=100)
CELLS = grid(100) + WIDE + grid(100, first=101)
SMALL_MEMORY = ("--memory", "8MB")
LEASE_SECONDS = 2


@pytest.fixture(scope="module")
def table(source):
    return source.table().create().put(CELLS)


@pytest.fixture(scope="module")
def short_lease(source):
    with source.gateway({"hbase.client.scanner.timeout.period": LEASE_SECONDS * 1000}) as gateway:
        yield gateway


def forget_scanner(call):
    call.answer(ia=ttypes.TIllegalArgument("Invalid scanner Id"))


def test_a_row_in_parts_is_counted_once_and_its_scanners_are_closed(ferry, table, source_proxy, target):
    copy = target.table()
    summary = ferry.copy(source_proxy.url(table), copy, *SMALL_MEMORY).summary
    assert (summary["rows"], summary["cells"]) == (201, len(CELLS))
    assert source_proxy.seen("openScanner") and not source_proxy.open_scanners
    assert_cells(copy, CELLS)
    assert ferry.copy(table, copy, *SMALL_MEMORY, "--no-ledger").summary["equal"] == len(CELLS)


def test_a_conflict_in_the_last_part_withholds_the_whole_row(ferry, table, target):
    own = WIDE[-1]._replace(qualifier=b"z", value=b"own")
    copy = target.table().create().put([own])
    run = ferry.copy(table, copy, *SMALL_MEMORY, expect=3)
    assert_reported(run, "withheld", {"row-conflict": WIDE})
    assert_cells(copy, {*CELLS, own} - {*WIDE})


def test_a_shared_cell_in_the_last_part_makes_the_row_the_jobs(ferry, table, target):
    own = WIDE[0]._replace(value=b"own")
    copy = target.table().create().put([own, WIDE[-1]])
    run = ferry.copy(table, copy, *SMALL_MEMORY, expect=3)
    assert_reported(run, "withheld", {"column-conflict": [WIDE[0]]})
    assert_cells(copy, {*CELLS, own} - {WIDE[0]})


def test_a_wide_row_on_the_target_protects_a_narrow_one(ferry, source, target):
    narrow = WIDE[0]._replace(qualifier=b"z", value=b"source")
    table, copy = source.table().create().put([narrow]), target.table().create().put(WIDE)
    assert_reported(ferry.copy(table, copy, *SMALL_MEMORY, expect=3), "withheld", {"row-conflict": [narrow]})
    assert_cells(copy, WIDE)


def test_a_row_that_changes_as_its_scanner_is_lost_is_read_again_whole(ferry, source, source_proxy, target):
    table, copy = source.table().create().put(CELLS), target.table()
    update = [c._replace(timestamp=2000, value=b"updated") for c in (WIDE[0], WIDE[-1])]

    def change_row_and_forget(call):
        table.put(update)
        forget_scanner(call)

    lost = source_proxy.before("getScannerRows", change_row_and_forget, skip=2)
    summary = ferry.copy(source_proxy.url(table), copy, *SMALL_MEMORY).summary
    assert lost.fired
    assert_cells(copy, CELLS + update)
    assert summary["rows"] == 201


@pytest.mark.long
def test_a_scanner_that_outlives_its_lease_is_reopened(ferry, table, short_lease, target):
    copy = target.table()
    with Proxy(short_lease.port) as proxy:
        proxy.before("getScannerRows", stall(LEASE_SECONDS + 0.5), skip=2)
        ferry.copy(proxy.url(table), copy, *SMALL_MEMORY)
    assert any(call.result.ia for call in proxy.seen("getScannerRows"))
    assert_cells(copy, CELLS)


def test_a_target_that_stalls_past_the_sources_lease_leaves_no_gap(
    ferry, table, short_lease, target, target_proxy
):
    def in_wide_row(call):
        return call.args.tputs[0].row == WIDE[0].row

    stalled = target_proxy.before("putMultiple", stall(LEASE_SECONDS + 1), when=in_wide_row)
    copy = target.table()
    ferry.copy(short_lease.url(table.name), target_proxy.url(copy), *SMALL_MEMORY, "--writers", 1)
    assert stalled.fired
    assert_cells(copy, CELLS)


def test_a_scanner_id_is_not_taken_to_another_gateway(ferry, table, source, short_lease, target):
    """Each gateway counts its ids from 0, so on another one the same id may be someone else's scan."""
    copy = target.table()
    with Proxy(source.port, short_lease.port) as balancer:
        lost = balancer.after("getScannerRows", drop, skip=2)
        ferry.copy(balancer.url(table), copy, *SMALL_MEMORY)
    opened = {(call.client, call.result.success) for call in balancer.seen("openScanner")}
    used = {(call.client, call.args.scannerId) for call in balancer.seen("getScannerRows", "closeScanner")}
    assert lost.fired and used <= opened
    assert_cells(copy, CELLS)


def test_scanners_that_are_always_unknown_cause_no_storm_of_retries(ferry, table, source_proxy, target):
    source_proxy.before("getScannerRows", forget_scanner, times=ALWAYS)
    run = ferry.copy(source_proxy.url(table), target.table(), *SMALL_MEMORY, "--retry-for", "3s", expect=4)
    assert "scanner" in run.stderr.lower()
    assert 2 <= len(source_proxy.seen("getScannerRows")) <= 20


def test_ctrl_c_inside_a_row_closes_its_scanner_and_the_same_command_finishes_it(
    ferry, table, source_proxy, target
):
    copy = target.table().create()
    command = ("copy", source_proxy.url(table), copy, *SMALL_MEMORY)
    run = ferry.start(*command, "--max-rate", "1MB")
    wait_until(lambda: copy.scan(WIDE[0].row, WIDE[0].row + b"\0"), "a first part")
    run.signal(signal.SIGINT).wait(expect=130)
    assert source_proxy.seen("openScanner") and not source_proxy.open_scanners
    ferry.run(*command)
    assert_cells(copy, CELLS)
