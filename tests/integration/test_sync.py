"""sync carries every kind of change on the source."""

import re
import signal

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.ferry import wait_until
from support.idl import ttypes
from support.pairs import (
    OLD,
    Pair,
    application_writing,
    assert_wrote_nothing,
    deleting,
    numbered_rows,
    reasons,
)

POLICIES = ["keep", "keep-column", "newer", "overwrite"]
MARKERS = [kind for kind in Kind if kind != Kind.PUT]


def three_versions(row, newest):
    return [cell(row, column, newest - age, f"v{age}") for column in ("f:a", "f:b") for age in range(3)]


def test_follows_puts_and_deletes_until_it_is_stopped(ferry, source, target):
    tables = Pair(ferry, source.table().create().put(numbered_rows(200)), target.table())
    follower = tables.start("sync")
    wait_until(tables.target.exists, "the target to be created")

    with application_writing(tables.source):
        wait_until(lambda: len(tables.target.scan("live", "livf")) > 30, "the application's rows")
        tables.source.delete(deleting(numbered_rows(5)))
    tables.wait_until_equal(follower)

    assert follower.signal(signal.SIGTERM).wait(0).summary["deleted"] == 5


def test_a_follower_shows_its_lag_and_keeps_its_report_current(pair):
    pair.target.put([cell("taken", "f:a", OLD, "the target's")])
    follower = pair.start("sync", "--report", "report.jsonl")
    report = pair.ferry.home / "report.jsonl"

    pair.source.put([cell("taken", "f:a", None, "the source's")])

    wait_until(lambda: re.search(r"lag\D{0,3}\d", follower.stderr), "the lag to be shown")
    wait_until(lambda: report.exists() and "row-conflict" in report.read_text(), "the report")
    assert reasons(follower.signal(signal.SIGINT).wait(3)) == {("taken", "a"): "row-conflict"}


def test_a_follower_sweeps_now_and_then(pair):
    cells = pair.synced(numbered_rows(5))
    follower = pair.start("sync", "--sweep-every", "1s")

    for number in range(2):
        pair.source.put([cell(f"back-dated{number}", "f:a", OLD, "x")])
        pair.source.delete([cells[number]._replace(kind=Kind.DELETE_VERSION)])
        pair.wait_until_equal(follower)


def test_a_killed_follower_picks_up_what_it_missed(pair):
    cells = numbered_rows(50)
    pair.source.put(cells)
    pair.wait_until_equal(follower := pair.start("sync"))
    follower.kill()
    pair.source.put([cell("missed", "f:a", None, "x")]).delete(deleting(cells[:1]))

    pair.wait_until_equal(pair.start("sync"))


def test_sync_takes_over_from_copy_and_reads_only_what_changed(pair):
    cells = numbered_rows(500)
    pair.source.put(cells)
    pair.run("copy")
    pair.source.put([cell("new", "f:a", None, "x")]).delete(deleting(cells[:1]))

    summary = pair.catch_up().summary

    assert (summary["written"], summary["deleted"]) == (1, 1)
    assert summary["rows"] < 10
    pair.assert_equal()


def test_a_catch_up_reads_again_only_the_rows_with_a_marker_or_a_conflict(pair, source_proxy):
    plain, deleted, contested, reported = cells = pair.through(source_proxy).synced(numbered_rows(4))
    pair.target.delete([reported._replace(kind=Kind.DELETE_VERSION)])
    pair.sweep(expect=3)
    own = contested._replace(timestamp=OLD + 1, value=b"own")
    pair.target.put([own])
    pair.source.delete([deleted._replace(kind=Kind.DELETE_COLUMN, timestamp=now_ms())])
    fresh = [each._replace(timestamp=now_ms() + 1000) for each in cells]
    pair.source.put(fresh)
    source_proxy.calls.clear()

    run = pair.catch_up(expect=3)

    asked = {get.row for call in source_proxy.seen("getMultiple") for get in call.args.tgets}
    assert asked == {deleted.row, contested.row, reported.row}
    assert pair.target.scan() == [fresh[0], plain, fresh[1], own, contested, fresh[3]]
    assert reasons(run) == {("row000002", "a"): "column-conflict", ("row000003", "a"): "deleted-on-target"}


def test_a_write_behind_the_first_pass_is_caught_up(pair, target_proxy):
    pair.through(target_proxy=target_proxy).source.put(numbered_rows(50))
    late = target_proxy.before(
        "putMultiple", lambda _: pair.source.put([cell("row000000", "f:a", None, "x")])
    )

    for _ in range(2):
        pair.catch_up("--overlap", "0s")

    assert late.fired
    pair.assert_equal()


def test_the_overlap_catches_a_slow_clock(pair):
    pair.synced([cell("first", "f:a", None, "x")], "--overlap", "10m")
    pair.catch_up("--overlap", "10m")
    pair.source.put([cell("slow", "f:a", now_ms() - 300_000, "x")])

    pair.catch_up("--overlap", "10m")

    pair.assert_equal()


def test_a_cell_from_the_future_does_not_blind_later_passes(pair):
    pair.synced([cell("future", "f:a", now_ms() + 86_400_000, "x")])
    pair.catch_up()

    pair.synced([cell("present", "f:a", None, "x")])

    pair.assert_equal()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("recent", [True, False], ids=["catch-up", "sweep"])
def test_all_four_kinds_of_delete_are_carried(pair, policy, recent):
    options = ("--on-conflict", policy, "--overlap", "5m")
    newest = now_ms() - 2000 if recent else OLD
    pair.synced([each for kind in MARKERS for each in three_versions(kind.name, newest)], *options)
    pair.source.delete([marker(kind, kind.name, "f:a", newest - 1) for kind in MARKERS])

    (pair.catch_up if recent else pair.sweep)(*options)

    assert len(pair.target.scan()) == 4 * 6 - (1 + 2 + 2 + 4)
    pair.assert_equal()


def test_a_sweep_carries_what_no_time_window_shows(pair):
    cells = pair.synced(numbered_rows(4))
    pair.source.put([cell("back-dated", "f:a", OLD, "x"), cells[0]._replace(timestamp=OLD - 1)])
    pair.source.put([cells[1]._replace(value=b"same timestamp, new value")])
    pair.source.delete(deleting(cells[2:3]))
    pair.source.major_compact()
    assert all(each.kind == Kind.PUT for each in pair.source.scan(raw=True))

    summary = pair.sweep().summary

    assert (summary["written"], summary["deleted"]) == (3, 1)
    pair.assert_equal()


def test_a_value_may_change_back_at_the_same_timestamp(pair):
    for value in ("first", "second", "first", "", "first"):
        pair.source.put([cell("row", "f:a", OLD, value)])
        pair.sweep()
        assert pair.target.scan(raw=True) == [cell("row", "f:a", OLD, value)]


def test_versions_that_a_delete_uncovers_are_deleted_too(ferry, source, target):
    tables = Pair.create(ferry, source, target, {"f": {"VERSIONS": 1}})
    for age in (2, 1, 0):
        tables.source.put([cell("kept", "f:a", OLD, "x"), cell("row", "f:a", OLD - age, "x")])
        tables.sweep()
    tables.source.delete(deleting([cell("row", "f:a", OLD)]))

    tables.catch_up()

    assert tables.target.scan() == [cell("kept", "f:a", OLD, "x")]


def test_a_deleted_cell_whose_marker_a_flush_dropped_stays_deleted(ferry, source, target):
    """A flush drops all that follows a surplus version, markers too, though older files may need them."""
    tables = Pair.create(ferry, source, target, {"f": {"VERSIONS": 1}})
    kept = tables.synced([cell("kept", "f:a", OLD, "x")])
    for timestamps in ([OLD], [OLD + 1, OLD + 2]):
        for timestamp in timestamps:
            tables.source.put([cell("row", "f:a", timestamp, "x")])
            tables.sweep()
        tables.target.flush()
        tables.source.delete([marker(Kind.DELETE_COLUMN, "row", "f:a", timestamps[-1])])
        tables.source.major_compact()
        tables.sweep()
        assert tables.target.scan() == kept


def test_a_cell_under_the_jobs_own_marker_arrives_after_a_compaction(pair):
    cells = pair.synced(numbered_rows(2))
    pair.source.delete(deleting(cells[:1]))
    pair.catch_up()
    pair.source.major_compact()
    pair.source.put([cells[0]._replace(value=b"again")])

    assert reasons(pair.sweep(expect=3)) == {("row000000", "a"): "masked"}
    pair.target.major_compact()
    pair.sweep()

    pair.assert_equal()


@pytest.mark.parametrize("policy", ["keep", "newer"])
def test_a_pass_with_no_changes_writes_nothing(pair, target_proxy, policy):
    cells = [*numbered_rows(20), cell("fresh", "f:a", None, "x")]
    pair.through(target_proxy=target_proxy).synced(cells, "--on-conflict", policy)
    pair.source.delete(deleting(cells[:1]))
    pair.catch_up("--on-conflict", policy)
    target_proxy.calls.clear()

    pair.catch_up("--on-conflict", policy)
    pair.sweep("--on-conflict", policy)

    assert_wrote_nothing(target_proxy)


def test_changes_follow_the_selection_and_its_renaming(ferry, source, target):
    tables = Pair.create(ferry, source, target, {"f": {}}, {"g": {}})
    selection = ("--prefix", "in", "--columns", "f:a,f:b", "--rename", "f=g")
    columns = ("f:a", "f:b", "f:c")
    tables.synced(numbered_rows(3, columns, "in") + numbered_rows(1, columns, "out"), *selection)
    tables.source.delete([marker(Kind.DELETE_FAMILY, "in000000", "f", None)])
    tables.source.delete(deleting([cell("in000001", "f:a", OLD)]))
    tables.source.put([cell(row, column, None, "x") for row in ("in-new", "out-new") for column in columns])

    tables.catch_up(*selection)

    selected = [c for c in tables.source.scan("in", "io") if c.qualifier != b"c"]
    assert tables.target.scan() == [c._replace(family=b"g") for c in selected]


def test_rows_from_repairs_just_the_rows_of_a_report(pair):
    binary = bytes(range(256))
    cells = pair.synced(numbered_rows(50))
    pair.source.put([cell(binary, "f:a", OLD, "x"), cells[0]._replace(value=b"changed")])
    pair.source.delete([cells[1]._replace(kind=Kind.DELETE_VERSION)])
    pair.run("verify", "--report", "differences.jsonl", expect=1)
    repaired = pair.source.scan()
    pair.source.put([cell("unlisted", "f:a", OLD, "x")])

    summary = pair.run("sync", "--rows-from", "differences.jsonl").summary

    assert summary["rows"] <= 3
    assert pair.target.scan() == repaired


def test_rows_from_refuses_a_file_that_is_no_report(pair):
    pair.source.put(numbered_rows(2))
    (pair.ferry.home / "broken.jsonl").write_text('{"row": "row000000"}\nnot JSON\n')

    with pair.unchanged():
        for name in ("broken.jsonl", "absent.jsonl"):
            assert name in pair.run("sync", "--rows-from", name, expect=2).stderr


def test_a_family_that_is_added_meanwhile_stops_the_job_before_it_can_overwrite(pair):
    pair.source.put(numbered_rows(3))
    run = pair.ferry.start("sync", pair.source, pair.target, "--on-conflict", "keep-column")
    wait_until(pair.target.scan, "the first pass")
    for table in (pair.target, pair.source):
        table.call("addColumnFamily", table.thrift_name, ttypes.TColumnFamilyDescriptor(b"late"))
    own = cell("row", "late:q", 1, "own")
    pair.target.put([own])
    pair.source.put([cell("row", "late:q", None, "the source's")])
    assert "gained the family 'late'" in run.wait(4).stderr
    assert own in pair.target.scan()


def test_a_follower_does_not_take_a_new_target_for_the_old_one(ferry, source, target):
    table, copy = source.table().create().put(numbered_rows(3)), target.table()
    run = ferry.start("sync", table, copy)
    wait_until(lambda: ferry.run("status", expect=None).summary.get("phase") == "following", "following")
    copy.drop()
    copy.create()
    ferry.run("ctl", "sweep", expect=None)
    assert "has been dropped" in run.wait(4).stderr
    ferry.run("sync", table, copy, "--once")
    assert copy.scan() == table.scan()
