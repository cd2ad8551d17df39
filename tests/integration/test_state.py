"""Job state: resuming, locking, belonging to one job, and starting over."""

import random
import sqlite3
import time
from contextlib import closing

import pytest

from support.cells import cell, in_scan_order, now_ms
from support.ferry import wait_until
from support.pairs import Pair, deleting, numbered_rows, reasons

pytestmark = pytest.mark.once

REDONE_SECONDS = 4


def delete_for_good(table, cells):
    """Leaves no marker, so only the ledger can tell that the cells were there."""
    table.delete(deleting(cells))
    table.major_compact()


@pytest.mark.parametrize("command", [("copy",), ("sync", "--once")], ids=" ".join)
def test_a_killed_job_resumes_inside_its_region(pair, command):
    rate, total = 1500, 20_000
    cells = numbered_rows(total)
    pair.source.put(cells)
    killed = pair.start(*command, "--max-rate", f"{rate}rows")

    def most_has_landed():
        time.sleep(0.2)
        return pair.ferry.run("status", expect=(0, 2)).summary.get("written", 0) >= 9000

    wait_until(most_has_landed, "most of the rows")
    killed.kill()
    remaining = total - len(pair.target.scan())
    assert remaining > 0

    resumed = pair.run(*command)

    assert resumed.summary["rows"] <= remaining + REDONE_SECONDS * rate
    assert pair.target.scan() == cells


def test_kills_at_any_moment_lose_no_cell_and_no_ledger_entry(pair):
    cells = numbered_rows(5000, ("f:a", "f:b"))
    pair.source.put(cells)
    moments = random.Random(1)
    for attempt in range(12):
        run = pair.start("copy", "--max-rate", "4000rows")
        time.sleep(moments.uniform(0, 0.03 * attempt))
        assert run.kill().exit in (0, -9), run

    pair.run("copy")
    assert pair.target.scan() == cells

    pair.source.delete(deleting(cells[1::2]))
    pair.sweep("--max-delete", len(cells))
    assert pair.target.scan() == cells[::2]


def test_a_second_process_on_the_same_state_is_refused(pair):
    pair.source.put(numbered_rows(3))
    first = pair.start("sync")
    pair.wait_until_equal(first)

    for options in ((), ("--forget",)):
        refused = pair.run("copy", *options, expect=2)
        assert str(pair.ferry.state_dir) in refused.stderr

    pair.source.put([cell("later", "f:a", None, "x")])
    pair.wait_until_equal(first)
    first.kill()
    pair.run("copy")


def test_a_state_of_other_tables_is_refused(pair, ferry, source, target):
    pair.synced(numbered_rows(3), "--state", "job.db")
    other = Pair.create(ferry, source, target)
    other.source.put(numbered_rows(2))

    for stranger in (other, Pair(ferry, pair.source, other.target)):
        with stranger.unchanged():
            assert "job.db" in stranger.catch_up("--state", "job.db", expect=2).stderr
    assert pair.catch_up("--state", "job.db").summary["written"] == 0


def test_a_state_of_another_selection_is_refused(pair):
    pair.synced(numbered_rows(30, ("f:a", "f:b")), "--state", "job.db", "--stop-row", "row000020")
    same = ("--stop-row", "row000020")
    selections = [
        (),
        ("--stop-row", "row000021"),
        (*same, "--start-row", "row000001"),
        (*same, "--columns", "f:a"),
        (*same, "--versions", 1),
        (*same, "--since", 1000),
        (*same, "--until", now_ms()),
        (*same, "--rename", "f:a=f:c"),
        (*same, "--filter", "PrefixFilter('row')"),
    ]
    with pair.unchanged():
        for selection in selections:
            assert "job.db" in pair.sweep("--state", "job.db", *selection, expect=2).stderr


def test_each_selection_has_a_default_state_of_its_own(pair):
    pair.source.put(numbered_rows(2, prefix="a") + numbered_rows(2, prefix="b"))

    states = [pair.catch_up("--prefix", prefix).summary["state"] for prefix in "aba"]

    assert states[0] == states[2] != states[1]
    assert all(state.startswith(str(pair.ferry.state_dir)) for state in states)
    pair.assert_equal()


@pytest.mark.parametrize(
    "earlier",
    [[("--prefix", "row00001")], [("--shard", "0/2"), ("--shard", "1/2")]],
    ids=["prefix", "shards"],
)
def test_a_new_job_takes_over_the_cells_of_earlier_ones(pair, earlier):
    cells, own = numbered_rows(20), cell("row000012+", "f:a", 1, "own")
    pair.source.put(cells)
    pair.target.put([own])
    for selection in earlier:
        pair.run("copy", *selection)
    pair.source.put([cells[11]._replace(value=b"changed")])
    delete_for_good(pair.source, [cells[12], cells[19]])

    assert pair.run("copy").summary["stale"] == 2
    pair.sweep()

    assert pair.target.scan() == in_scan_order([own, *pair.source.scan()])


def test_it_takes_over_no_cell_that_came_from_elsewhere(ferry, source, target):
    pair = Pair.create(ferry, source, target, {"f": {}, "g": {}})
    other = Pair(ferry, source.table().create({"f": {}}), pair.target)
    other.synced(numbered_rows(2, prefix="other"))
    pair.synced(numbered_rows(2), "--columns", "f", "--rename", "f=g")

    assert pair.catch_up("--on-conflict", "keep-column").summary["deleted"] == 0

    assert len(pair.target.scan()) == 6


def test_nor_the_cells_of_a_job_that_has_been_cut_over(pair):
    cells = numbered_rows(3)
    pair.source.put(cells)
    pair.run("cutover", "--versions", 1, "--freeze-cmd", "true", "--quiet-for", "100ms")
    pair.source.delete(deleting(cells[:1]))

    pair.sweep()

    assert pair.target.scan() == cells


def test_an_age_is_fixed_at_the_first_run(pair):
    pair.synced([cell("first", "f:a", now_ms() + 3_600_000, "x")], "--since", "1s")
    finished = now_ms()
    time.sleep(1.2)
    pair.source.put([cell("late", "f:a", finished, "x")])

    pair.sweep("--since", "1s")

    assert [c.row for c in pair.target.scan()] == [b"first", b"late"]


def test_a_state_in_a_later_format_is_refused(pair):
    pair.synced(numbered_rows(3), "--state", "job.db")
    with closing(sqlite3.connect(pair.ferry.home / "job.db")) as state:
        (version,) = state.execute("PRAGMA user_version").fetchone()
        assert version > 0
        state.execute(f"PRAGMA user_version = {version + 1}")

    assert "job.db" in pair.catch_up("--state", "job.db", expect=2).stderr


def test_restart_redoes_the_pass_and_keeps_the_ledger(pair):
    cells = pair.synced(numbered_rows(20))
    delete_for_good(pair.target, cells[:1])

    restarted = pair.catch_up("--restart", expect=3)

    assert restarted.summary["rows"] == 20
    assert reasons(restarted) == {("row000000", "a"): "deleted-on-target"}
    assert pair.target.scan() == cells[1:]


def test_forget_starts_a_job_that_knows_nothing(pair):
    cells = pair.synced(numbered_rows(20))
    delete_for_good(pair.target, cells[:1])
    pair.source.delete(deleting(cells[-1:]))

    pair.sweep("--forget")

    assert pair.target.scan() == cells


def test_an_emptied_target_is_refused_until_the_job_is_forgotten(pair):
    cells = pair.synced(numbered_rows(20))
    delete_for_good(pair.target, cells)

    for command in (("copy",), ("sync", "--once")):
        assert "--forget" in pair.run(*command, expect=2).stderr
    assert pair.target.scan(raw=True) == []

    pair.catch_up("--forget")
    assert pair.target.scan() == cells


@pytest.mark.parametrize("recreated", [False, True], ids=["dropped", "re-created"])
def test_a_new_target_table_starts_a_new_job(ferry, source, target, recreated):
    tables = Pair(ferry, source.table().create(), target.table())
    cells = tables.synced(numbered_rows(20))
    tables.target.drop()
    if recreated:
        tables.target.create()

    tables.catch_up()

    assert tables.target.scan() == cells


def test_a_dry_run_leaves_the_job_as_it_was(pair):
    cells = pair.synced(numbered_rows(5))
    pair.source.delete(deleting(cells[:1])).put(numbered_rows(2, prefix="new"))

    with pair.unchanged():
        planned = pair.sweep("--dry-run").summary
        pair.sweep("--dry-run", "--forget")
    done = pair.sweep().summary

    assert (planned["written"], planned["deleted"]) == (done["written"], done["deleted"]) == (2, 1)
    pair.assert_equal()
