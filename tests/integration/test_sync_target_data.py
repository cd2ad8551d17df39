"""What sync does where the target's applications have written or deleted, under each policy."""

import time

import pytest

from support.cells import Kind, cell, in_scan_order, marker, now_ms
from support.pairs import OLD, Pair, deleting, numbered_rows, reasons

pytestmark = pytest.mark.once

both_keep_policies = pytest.mark.parametrize("policy", ["keep", "keep-column"])


@both_keep_policies
def test_a_deleted_row_takes_only_the_jobs_cells_with_it(pair, policy):
    kept, *_ = pair.synced(numbered_rows(1, prefix="kept") + numbered_rows(1), "--on-conflict", policy)
    own = [cell("row000000", "f:own", OLD - 1, "mine"), cell("target only", "f:a", OLD, "mine")]
    pair.target.put(own)
    pair.source.delete([marker(Kind.DELETE_FAMILY, row, "f", None) for row in ("row000000", "target only")])

    pair.catch_up("--on-conflict", policy)

    assert pair.target.scan() == [kept, *own]
    markers = [each for each in pair.target.scan(raw=True) if each.kind != Kind.PUT]
    assert markers == [marker(Kind.DELETE_VERSION, "row000000", "f:a", OLD)]


@both_keep_policies
def test_a_column_with_an_own_cell_is_neither_written_nor_deleted_from(pair, policy):
    pair.synced(numbered_rows(1, ("f:deleted", "f:free", "f:replaced", "f:updated")), "--on-conflict", policy)
    pair.target.put([cell("row000000", column, OLD + 1, "mine") for column in ("f:deleted", "f:updated")])
    pair.target.put([cell("row000000", "f:replaced", OLD, "mine")])
    before = pair.target.scan()
    free = cell("row000000", "f:free", OLD + 2, "new")
    pair.source.put([free, free._replace(qualifier=b"updated")])
    pair.source.delete(deleting([cell("row000000", column, OLD) for column in ("f:deleted", "f:replaced")]))

    run = pair.sweep("--on-conflict", policy, expect=3)

    assert pair.target.scan() == in_scan_order([*before, free])
    assert reasons(run) == {
        ("row000000", "deleted"): "delete-withheld",
        ("row000000", "updated"): "column-conflict",
    }


def test_a_withheld_cell_stays_out_until_the_policy_changes(pair):
    own = [cell("other", "f:a", OLD, "mine"), cell("row", "f:own", OLD, "mine")]
    pair.target.put(own)
    pair.source.put([cell("row", "f:a", OLD, "theirs")])
    assert reasons(pair.catch_up(expect=3)) == {("row", "a"): "row-conflict"}

    pair.target.delete(deleting(own[1:]))
    pair.target.major_compact()
    assert pair.sweep(expect=3).summary["withheld"] == 1
    assert pair.target.scan() == own[:1]

    pair.sweep("--on-conflict", "keep-column")
    assert pair.target.scan() == [own[0], cell("row", "f:a", OLD, "theirs")]


def test_a_conflict_is_resolved_for_the_source_as_the_manual_says(pair):
    theirs, own = cell("row", "f:a", OLD, "theirs"), cell("row", "f:a", OLD + 1, "mine")
    pair.target.put([own, *numbered_rows(1)])
    pair.source.put([theirs])
    pair.catch_up("--report", "report.jsonl", expect=3)
    pair.target.delete(deleting([own])).major_compact()

    pair.run("sync", "--rows-from", "report.jsonl", "--on-conflict", "overwrite", "--state", "other.state")

    assert pair.target.scan() == [theirs, *numbered_rows(1)]
    pair.sweep()


@both_keep_policies
def test_what_the_target_deleted_does_not_return(pair, policy):
    kinds = [kind for kind in Kind if kind != Kind.PUT]
    kept = cell("kept", "f:a", OLD, "x")
    pair.synced([kept, *(cell(kind.name, "f:a", OLD, "x") for kind in kinds)], "--on-conflict", policy)
    pair.target.delete([marker(kind, kind.name, "f:a", OLD) for kind in kinds])
    pair.target.major_compact()

    for command in (("sync", "--once", "--sweep"), ("copy",), ("sync", "--once")):
        run = pair.run(*command, "--on-conflict", policy, expect=3)
        assert reasons(run) == {(kind.name, "a"): "deleted-on-target" for kind in kinds}
        assert pair.target.scan(raw=True) == [kept]


def test_a_new_version_still_arrives_where_the_target_deleted_an_old_one(pair):
    cells = pair.synced(numbered_rows(2))
    pair.target.delete([cells[0]._replace(kind=Kind.DELETE_COLUMN)])
    newer = cells[0]._replace(timestamp=now_ms(), value=b"newer")
    pair.source.put([newer])

    pair.catch_up()

    assert pair.target.scan() == [newer, cells[1]]
    assert reasons(pair.sweep(expect=3)) == {("row000000", "a"): "deleted-on-target"}


def test_a_masked_cell_does_not_appear_when_the_marker_goes(pair):
    kept = cell("kept", "f:a", OLD, "x")
    pair.source.put([kept, cell("row", "f:a", OLD, "x")])
    pair.target.delete([marker(Kind.DELETE_COLUMN, "row", "f:a", OLD + 100)])
    assert reasons(pair.catch_up(expect=3)) == {("row", "a"): "masked"}

    pair.target.major_compact()
    pair.sweep(expect=3)

    assert pair.target.scan(raw=True) == [kept]


def test_a_replaced_cell_that_hbase_brings_back_is_still_the_jobs(ferry, source, target):
    pair = Pair.create(ferry, source, target, {"f": {"VERSIONS": 3}}, {"f": {"VERSIONS": 1}})
    lossy = ("--accept-loss", "versions")
    first = pair.synced(numbered_rows(100), *lossy)
    pair.target.flush()
    second = [each._replace(value=b"second") for each in first]
    pair.source.put(second)
    pair.sweep(*lossy)
    newer = [each._replace(timestamp=OLD + 1) for each in second]
    pair.source.put(newer)
    pair.sweep(*lossy)
    pair.target.flush()
    assert pair.target.scan(raw=True) == in_scan_order(first + newer)
    pair.source.delete([each._replace(kind=Kind.DELETE_VERSION) for each in newer])

    pair.sweep(*lossy)

    assert pair.target.scan() == second


def test_cells_found_equal_become_the_jobs(pair):
    cells = numbered_rows(3)
    pair.target.put(cells)
    pair.synced(cells)
    pair.source.delete(deleting(cells[:1]))

    pair.catch_up()

    assert pair.target.scan() == cells[1:]


def test_a_write_between_the_jobs_read_and_its_delete_survives(pair, target_proxy):
    cells = pair.through(target_proxy=target_proxy).synced(numbered_rows(2))
    pair.source.delete([marker(Kind.DELETE_COLUMN, "row000000", "f:a", now_ms() + 60_000)])
    own = cell("row000000", "f:a", now_ms(), "mine")
    target_proxy.before("deleteMultiple", lambda _: pair.target.put([own]))

    pair.catch_up()

    assert pair.target.scan() == [own, cells[1]]


def test_copy_counts_the_sources_deletes_and_leaves_them_to_sync(pair):
    cells = pair.synced(numbered_rows(5))
    pair.source.delete(deleting(cells[:2]))

    assert pair.run("copy").summary["stale"] == 2
    assert pair.target.scan() == cells

    pair.sweep()
    assert pair.target.scan() == cells[2:]


def test_a_version_that_fell_out_of_the_sources_limit_was_not_deleted(ferry, source, target):
    tables = Pair.create(ferry, source, target, {"f": {"VERSIONS": 1}}, {"f": {"VERSIONS": 3}})
    older, newer = cell("row", "f:a", OLD, "older"), cell("row", "f:a", OLD + 1, "newer")
    tables.synced([older])
    tables.source.put([newer]).major_compact()

    tables.sweep()

    assert tables.target.scan() == [newer, older]


def test_a_cell_that_expired_was_not_deleted_on_either_side(ferry, source, target):
    hour = {"TTL": 3600}
    tables = Pair.create(ferry, source, target, {"s": hour, "t": {}}, {"s": {}, "t": hour})
    expiry = now_ms() + 8000
    expiring = [cell("row", column, expiry - 3_600_000, "x") for column in ("s:a", "t:a")]
    lasting = [cell("z", column, now_ms() - 5000, "x") for column in ("s:a", "t:a")]
    tables.synced(expiring + lasting, "--accept-loss", "ttl")
    time.sleep(max(0, expiry - now_ms()) / 1000 + 0.1)

    summary = tables.sweep("--accept-loss", "ttl").summary

    assert (summary["deleted"], summary["withheld"]) == (0, 0)
    assert tables.target.scan() == [expiring[0], *lasting]


def test_a_row_that_left_the_filter_was_not_deleted(pair):
    selection = ("--filter", "SingleColumnValueFilter('f', 'state', =, 'binary:open')")
    cells = [cell(row, column, OLD, "open") for row in ("closes", "stays") for column in ("f:a", "f:state")]
    pair.synced(cells, *selection)
    pair.source.put([cell("closes", "f:state", None, "closed")])

    pair.sweep(*selection)

    assert pair.target.scan() == cells


def test_newer_lets_the_higher_timestamp_win_markers_too(pair):
    now = now_ms() - 2000
    ages = {"deleted": 1, "older": 1, "outlives": -1, "tie": 0, "younger": -1}
    pair.target.put([cell(row, "f:a", now - age, "target") for row, age in ages.items()])
    pair.synced([cell("z", "f:a", OLD, "source")], "--on-conflict", "newer")
    pair.source.put([cell(row, "f:a", now, "source") for row in ("older", "tie", "younger")])
    pair.source.delete([marker(Kind.DELETE_FAMILY, row, "f", now) for row in ("deleted", "outlives")])

    run = pair.catch_up("--on-conflict", "newer", "--overlap", "5m", expect=3)

    assert reasons(run)["tie", "a"] == "target-newer"
    assert {c.row: c.value for c in pair.target.scan(versions=1)} == {
        b"older": b"source",
        b"outlives": b"target",
        b"tie": b"target",
        b"younger": b"target",
        b"z": b"source",
    }


def test_overwrite_replaces_cells_and_replays_markers(pair):
    now = now_ms() - 2000
    pair.target.put([cell(row, "f:a", now, "target") for row in ("deleted", "tie", "untouched")])
    pair.synced([cell("tie", "f:a", now, "source")], "--on-conflict", "overwrite")
    pair.source.delete([marker(Kind.DELETE_FAMILY, "deleted", "f", None)])

    pair.catch_up("--on-conflict", "overwrite")

    assert pair.target.scan() == [cell("tie", "f:a", now, "source"), cell("untouched", "f:a", now, "target")]


def test_mirror_removes_all_that_the_source_lacks_within_the_selection(pair):
    outside = [cell("a", "f:a", OLD, "mine"), cell("row000001", "f:unselected", OLD, "mine")]
    extra = [cell("row-extra", "f:a", OLD), cell("row000000", "f:b", OLD), cell("row000001", "f:a", OLD + 1)]
    pair.target.put([*outside, *extra, cell("row000002", "f:a", OLD, "other value")])
    options = ("--mirror", "--prefix", "row", "--columns", "f:a,f:b")

    cells = pair.synced(numbered_rows(4), *options)
    assert pair.target.scan() == in_scan_order(outside + cells)

    pair.source.delete(deleting(cells[:1]))
    pair.catch_up(*options)
    assert pair.target.scan() == in_scan_order(outside + cells[1:])
