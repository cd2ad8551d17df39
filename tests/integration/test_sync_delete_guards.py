"""What stands between a mistake on the source and an empty target."""

import signal

import pytest

from support.cells import Kind, cell, marker
from support.ferry import wait_until
from support.pairs import OLD, deleting, numbered_rows
from support.proxy import ALWAYS

pytestmark = pytest.mark.once

WAYS_TO_DELETE = {
    "catch-up": (),
    "sweep": ("--sweep",),
    "newer": ("--on-conflict", "newer"),
    "overwrite": ("--on-conflict", "overwrite"),
    "mirror": ("--mirror", "--sweep"),
}


@pytest.mark.parametrize("options", WAYS_TO_DELETE.values(), ids=WAYS_TO_DELETE)
def test_max_delete_stops_before_the_first_delete(pair, options):
    cells = pair.synced(numbered_rows(60), *options)
    pair.source.delete(deleting(cells[::3]))

    for _ in ("tripped", "tripped again"):
        stopped = pair.catch_up(*options, "--max-delete", 19, expect=None)
        assert stopped.exit == (4 if stopped.summary["written"] else 2), stopped
        assert "--max-delete" in stopped.stderr
        assert pair.target.scan(raw=True) == cells

    pair.catch_up(*options, "--max-delete", 20)
    pair.assert_equal()


def test_the_default_limit_of_a_small_job_is_a_thousand(pair):
    cells = pair.synced(numbered_rows(3000))
    pair.source.delete(deleting(cells[:1000]))
    assert pair.catch_up().summary["deleted"] == 1000

    pair.source.delete(deleting(cells[1000:2001]))
    pair.catch_up(expect=2)
    assert pair.target.scan() == cells[1000:]


@pytest.mark.long
def test_the_default_limit_of_a_larger_job_is_a_tenth(pair):
    cells = pair.synced(numbered_rows(2000, [f"f:{number}" for number in range(10)]))
    pair.source.delete(deleting(cells[:1900]))
    assert pair.catch_up().summary["deleted"] == 1900

    pair.source.delete(deleting(cells[1900:4000]))
    pair.catch_up(expect=2)
    assert pair.target.scan() == cells[1900:]


def test_max_delete_stops_a_follower_and_a_repair_too(pair):
    cells = pair.synced(numbered_rows(10))
    pair.source.delete(deleting(cells[:5]))
    pair.run("verify", "--report", "differences.jsonl", expect=1)

    with pair.unchanged():
        for options in ((), ("--rows-from", "differences.jsonl")):
            assert "--max-delete" in pair.run("sync", *options, "--max-delete", 4, expect=2).stderr


@pytest.mark.parametrize("way", ["catch-up", "sweep", "mirror"])
def test_an_emptied_source_deletes_nothing_unless_allowed(pair, way):
    options = WAYS_TO_DELETE[way]
    cells = pair.synced(numbered_rows(10), *options)
    pair.source.delete(deleting(cells))
    if way != "catch-up":
        pair.source.major_compact()

    with pair.unchanged():
        guarded = pair.catch_up(*options, expect=3)
    assert "--allow-empty-source" in guarded.stderr
    assert guarded.summary["reasons"] == {"delete-withheld": 10}

    pair.catch_up(*options, "--allow-empty-source")
    assert pair.target.scan() == []


def test_a_source_emptied_under_a_follower_deletes_nothing(pair):
    cells = numbered_rows(1, ("f:a", "f:b"))
    pair.source.put(cells)
    pair.wait_until_equal(follower := pair.start("sync"))

    pair.source.delete([marker(Kind.DELETE_FAMILY, cells[0].row, "f", None)])

    wait_until(lambda: "--allow-empty-source" in follower.stderr or not pair.target.scan(), "the next pass")
    follower.signal(signal.SIGTERM).wait((0, 3))
    assert pair.target.scan(raw=True) == cells


def test_a_dropped_source_deletes_nothing(pair):
    cells = pair.synced(numbered_rows(10))
    pair.source.drop()

    pair.sweep(expect=2)

    assert pair.target.scan(raw=True) == cells


def test_a_row_that_a_scan_skipped_is_not_deleted(pair, source_proxy):
    cells = pair.through(source_proxy).synced(numbered_rows(10))

    def holds_row(call):
        return any(result.row == cells[4].row for result in call.result.success)

    def skip_row(call):
        call.result.success = [result for result in call.result.success if result.row != cells[4].row]

    skipping = source_proxy.after("getScannerResults", skip_row, when=holds_row, times=ALWAYS)

    assert pair.sweep().summary["deleted"] == 0
    assert skipping.fired
    assert pair.target.scan(raw=True) == cells


def test_only_the_jobs_timestamp_is_deleted_never_a_range(pair):
    cells = pair.synced([cell("row", "f:a", OLD - age, "x") for age in range(3)])
    pair.source.delete([cells[1]._replace(kind=Kind.DELETE_COLUMN)])
    pair.sweep()
    back_dated = cell("row", "f:a", OLD - 100, "mine")

    pair.target.put([back_dated])

    assert pair.target.scan() == [cells[0], back_dated]
