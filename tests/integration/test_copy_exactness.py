"""Every byte, version and timestamp arrives as it was."""

import struct

import pytest

from support.cells import Kind, cell, marker
from support.idl import ttypes
from support.proxy import WRITES
from support.samples import AWKWARD_CELLS, AWKWARD_FAMILIES, assert_cells, grid, row_key


@pytest.fixture(scope="module")
def awkward(source):
    splits = [b"\x00\x00", b"k\x00", b"\x80"]
    return source.table().create(AWKWARD_FAMILIES, splits).put(AWKWARD_CELLS)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--no-ledger",
        "--check-put",
        *(f"--on-conflict {p}" for p in ("keep-column", "newer", "overwrite")),
    ],
)
def test_awkward_keys_values_and_timestamps_arrive_exactly(ferry, awkward, target, options):
    copy = target.table()
    run = ferry.copy(awkward, copy, *options.split())
    assert_cells(copy, AWKWARD_CELLS, raw=True)
    assert run.summary["written"] == len(AWKWARD_CELLS)


@pytest.mark.parametrize("again", ["--restart", "--no-ledger"])
def test_a_second_pass_finds_everything_equal_and_writes_nothing(ferry, awkward, target, target_proxy, again):
    copy = target.table()
    ferry.copy(awkward, copy)
    run = ferry.copy(awkward, target_proxy.url(copy), again)
    assert (run.summary["equal"], run.summary["written"]) == (len(AWKWARD_CELLS), 0)
    assert not target_proxy.seen(*WRITES)


def test_the_summary_counts_what_was_copied(ferry, source, target):
    table = source.table().create().put(grid(3000, columns=3, size=100))
    summary = ferry.copy(table, target.table()).summary
    expected = {"command": "copy", "status": "done", "exit": 0, "dry_run": False, "rows": 3000, "cells": 9000}
    expected |= {"written": 9000, "checked": 0, "equal": 0, "deleted": 0, "withheld": 0, "rejected": 0}
    assert {key: summary[key] for key in expected} == expected
    assert 9000 * 100 <= summary["bytes"] <= 9000 * 200


def test_the_source_is_only_read_and_its_block_cache_is_spared(ferry, awkward, source_proxy, target):
    ferry.copy(source_proxy.url(awkward), target.table())
    scans = source_proxy.seen("getScannerResults", "openScanner")
    assert scans and all(call.args.tscan.cacheBlocks is False for call in scans)
    assert not source_proxy.seen(*WRITES)


def test_deleted_and_surplus_versions_stay_behind(ferry, source, target):
    table = source.table().create({"f": {"VERSIONS": 2}})
    table.put(cell(row, "f:q", stamp, str(stamp)) for row in ("gone", "kept") for stamp in (1, 2, 3))
    table.delete([marker(Kind.DELETE_FAMILY, "gone", "f", 3)])
    copy = target.table()
    ferry.copy(table, copy)
    assert_cells(copy, [cell("kept", "f:q", 3, "3"), cell("kept", "f:q", 2, "2")], raw=True)


def test_an_empty_table_gives_an_empty_table(ferry, source, target):
    copy = target.table()
    assert ferry.copy(source.table().create(), copy).summary["rows"] == 0
    assert copy.scan() == []


def test_a_copied_counter_goes_on_counting(ferry, source, target):
    def add(table, amount):
        increment = ttypes.TIncrement(b"r", [ttypes.TColumnIncrement(b"f", b"n", amount)])
        return table.call("increment", table.name.encode(), increment).columnValues[0].value

    table, copy = source.table().create({"f": {}}), target.table()
    add(table, 41)
    ferry.copy(table, copy)
    assert add(copy, 1) == struct.pack(">q", 42)

    add(table, 10)
    run = ferry.copy(table, copy, "--restart", expect=3)
    assert run.summary["withheld"] == 1
    assert add(copy, 1) == struct.pack(">q", 43)


def test_mob_values_arrive_in_place_of_their_references(ferry, source, target):
    cells = grid(20, size=5000)
    table = source.table().create({"f": {"IS_MOB": "true", "MOB_THRESHOLD": 1000}}).put(cells)
    table.flush()
    copy = target.table()
    ferry.copy(table, copy)
    assert_cells(copy, cells)


def test_rows_of_very_different_sizes_arrive_whole(ferry, source, target):
    cells = grid(3000, 1, 5) + grid(30, 1, 400_000, first=3000) + grid(3, 5000, 5, first=4000)
    cells += grid(3000, 1, 5, first=5000)
    table, copy = source.table().create(splits=[row_key(3015)]).put(cells), target.table()
    assert ferry.copy(table, copy, "--memory", "16MB").summary["rows"] == 6033
    assert_cells(copy, cells)
