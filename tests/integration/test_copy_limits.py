"""Memory and rate stay within their options, and a cell that the target refuses stops nothing else."""

import time

import pytest

from support.cells import cell
from support.proxy import ALWAYS, fail, stall
from support.samples import assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

MEMORY_MB = 16
# Several times the budget each.
SHAPES = {
    "many-rows": lambda: grid(60_000, 2, 800),
    "large-rows-after-tiny-ones": lambda: grid(20_000, 1, 1) + grid(1000, 1, 100_000, first=20_000),
    "one-row": lambda: grid(1, 20_000, 5000),
}


def peak_megabytes(ferry, *arguments):
    """GNU time stands between, because a child of Python starts with Python's peak."""
    peak = ferry.home / "peak"
    ferry.copy(*arguments, "--memory", f"{MEMORY_MB}MB", wrapper=("time", "-f", "%M", "-o", peak))
    return int(peak.read_text()) / 1024


@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", SHAPES)
def test_memory_stays_near_the_budget(ferry, source, target, target_proxy, shape):
    idle = peak_megabytes(ferry, source.table().create().put(grid(1)), target.table())
    cells = SHAPES[shape]()
    table, copy = source.table().create().put(cells), target.table()
    # A slow target lets the readers fill all that they may.
    target_proxy.before("putMultiple", stall(1), skip=10, times=8)
    copying = peak_megabytes(ferry, table, target_proxy.url(copy))
    comparing = peak_megabytes(ferry, table, copy, "--restart")
    assert_cells(copy, cells)
    table.drop()
    copy.drop()
    assert max(copying, comparing) - idle <= 1.5 * MEMORY_MB, (idle, copying, comparing)


@pytest.mark.parametrize("rate", ["500rows", "500KB"])
def test_max_rate_spreads_the_writes_over_time(ferry, source, target, target_proxy, rate):
    cells = grid(1500, 1, 1024)
    table, copy = source.table().create().put(cells), target.table().create()
    began = time.monotonic()
    ferry.copy(table, target_proxy.url(copy), "--max-rate", rate)
    assert_cells(copy, cells)
    rows = 0
    for call in target_proxy.seen("putMultiple"):
        rows += len(call.args.tputs)
        assert rows <= 500 * (call.time - began + 1), "more than a second ahead of the rate"
    assert rows == len(cells)


def test_a_cell_over_hbases_limit_is_named_and_the_rest_lands(ferry, source, target, source_proxy):
    """The source's servers have the same limit, so the cell is made large on its way out."""
    cells = grid(1000, 3)
    oversized = cells[1501]

    def enlarge(call):
        for result in call.result.success or ():
            for value in result.columnValues:
                if value.value == oversized.value:
                    value.value = bytes(11 << 20)

    source_proxy.after(("getScannerResults", "getScannerRows", "getMultiple"), enlarge, times=ALWAYS)
    table, copy = source.table().create().put(cells), target.table()
    run = ferry.copy(source_proxy.url(table), copy, expect=3)
    assert_reported(run, "rejected", {"too-large": [oversized]})
    assert_cells(copy, set(cells) - {oversized})


def test_a_cell_just_under_hbases_limit_lands_even_if_it_exceeds_the_budget(ferry, source, target):
    cells = [*grid(100), cell(row_key(50), "f:big", 1000, bytes(range(256)) * 40_000)]
    table, copy = source.table().create().put(cells), target.table()
    ferry.copy(table, copy, "--memory", "8MB")
    assert_cells(copy, cells)


def test_a_cell_that_the_target_refuses_is_named_and_lands_once_it_is_welcome(
    ferry, source, target, target_proxy
):
    cells = grid(1000, 3)
    refused = cells[700]

    def holds_it(call):
        return any(value.value == refused.value for put in call.args.tputs for value in put.columnValues)

    refusal = fail("Failed 1 action: org.apache.hadoop.hbase.exceptions.FailedSanityCheckException: 1 time")
    rule = target_proxy.before("putMultiple", refusal, when=holds_it, times=ALWAYS)
    table, copy = source.table().create().put(cells), target.table()
    assert_reported(ferry.copy(table, target_proxy.url(copy), expect=3), "rejected", {"refused": [refused]})
    assert_cells(copy, set(cells) - {refused})
    rule.cancel()
    ferry.copy(table, target_proxy.url(copy), "--restart")
    assert_cells(copy, cells)
