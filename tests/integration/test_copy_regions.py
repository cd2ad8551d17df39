"""Regions are read side by side, and may split, merge or move meanwhile."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.proxy import ALWAYS
from support.samples import assert_cells, grid, row_key

pytestmark = pytest.mark.once

# The second of the four regions is empty.
SPLITS = [row_key(1000), row_key(2000), row_key(3000)]
CELLS = grid(1000, size=500) + grid(3000, size=500, first=2000)
CHANGES = {
    "split": lambda table: table.split(row_key(4000)),
    "merge": lambda table: table.merge(row_key(3000)),
    "move": lambda table: table.move(row_key(4000)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_regions_change_on_both_sides_under_one_worker(ferry, source, target, source_proxy, change):
    table, copy = source.table().create(splits=SPLITS).put(CELLS), target.table().create(splits=SPLITS)

    def reaches_last_region(call):
        rows = call.result.success
        return len(rows) > 10 and rows[-1].row > SPLITS[-1]

    with ThreadPoolExecutor() as pool:
        changes = []

        def change_regions(_call):
            changes.append(pool.submit(CHANGES[change], copy))
            CHANGES[change](table)

        source_proxy.after("getScannerResults", change_regions, when=reaches_last_region)
        run = ferry.copy(source_proxy.url(table), copy, "--readers", 1, "--writers", 1, "--memory", "8MB")
        changes[0].result()
    assert run.summary["rows"] == 4000
    assert_cells(copy, CELLS, raw=True)


def test_a_list_of_regions_with_a_hole_in_it_loses_no_rows(ferry, source, target, source_proxy):
    """During a split, the catalogue can lack a region for a moment."""
    table, copy = source.table().create(splits=SPLITS).put(CELLS), target.table().create()
    source_proxy.after("getAllRegionLocations", lambda call: call.result.success.pop(2), times=ALWAYS)
    ferry.copy(source_proxy.url(table), copy)
    assert_cells(copy, CELLS)


class Overlap:
    """A hook that holds each call briefly, and notes the most that it held at once."""

    def __init__(self):
        self.held = self.most = 0
        self.lock = threading.Lock()

    def __call__(self, _call):
        with self.lock:
            self.held += 1
            self.most = max(self.most, self.held)
        time.sleep(0.2 if self.most < WORKERS else 0)
        with self.lock:
            self.held -= 1


WORKERS = 4
KEYS = {
    "sequential": lambda n: b"customer/eu/%012d" % n,
    "random": lambda n: hashlib.sha256(b"%d" % n).digest()[:16],
}


@pytest.mark.parametrize("keys", KEYS)
def test_one_region_keeps_every_worker_busy(ferry, source, target, source_proxy, target_proxy, keys):
    cells = grid(20_000, 1, 1000, key=KEYS[keys])
    table, copy = source.table().create().put(cells), target.table()
    reads, writes = Overlap(), Overlap()
    source_proxy.after(
        "getScannerResults", reads, when=lambda call: len(call.result.success) > 10, times=ALWAYS
    )
    target_proxy.after("putMultiple", writes, times=ALWAYS)
    workers = ("--readers", WORKERS, "--writers", WORKERS)
    ferry.copy(source_proxy.url(table), target_proxy.url(copy), *workers, "--memory", "32MB")
    assert (reads.most, writes.most) == (WORKERS, WORKERS)
    assert_cells(copy, cells)
