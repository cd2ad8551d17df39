"""verify compares both ways, believes only lasting differences, and writes nothing."""

import pytest

from support.cells import Kind, cell, escape, now_ms
from support.ferry import wait_until
from support.pairs import (
    OLD,
    Pair,
    application_writing,
    assert_wrote_nothing,
    numbered_rows,
    reasons,
)

REPORT = ("--report", "differences.jsonl")


def line(reason, about):
    names = {part: escape(getattr(about, part)) for part in ("row", "family", "qualifier")}
    return {"kind": "difference", "reason": reason, **names, "timestamp": about.timestamp}


def in_any_order(lines):
    return sorted(lines, key=lambda each: sorted(each.items()))


def test_tables_with_the_same_visible_cells_are_equal(ferry, source, target, source_proxy, target_proxy):
    cells = numbered_rows(300, ("f:", "f:a"))
    tables = Pair(ferry, source.table().create(splits=["row0001"]), target.table().create(splits=["row0002"]))
    tables.through(source_proxy, target_proxy)
    tables.source.put(cells).delete([cells[0]._replace(kind=Kind.DELETE_VERSION)])
    tables.target.put(cells[1:])

    summary = tables.run("verify").summary

    assert (summary["status"], summary["differences"], summary["equal"]) == ("equal", 0, len(cells) - 1)
    assert summary["state"] is None
    assert_wrote_nothing(source_proxy)
    assert_wrote_nothing(target_proxy)


def test_every_difference_is_listed_and_one_way_leaves_out_the_targets_own(pair):
    shared = numbered_rows(50)
    missing = [
        cell(bytes(range(256)), b"f:\\\xff", OLD),
        shared[1]._replace(timestamp=OLD - 1),
        cell("y", "f:", 0),
    ]
    extra = [cell(b"\0", "f:a", OLD), shared[2]._replace(qualifier=b"b"), cell(b"\xff\xff", "f:a", OLD)]
    pair.source.put(shared + missing)
    pair.target.put(shared + extra).put([shared[3]._replace(value=b"")])
    one_way = [line("different-value", shared[3]), *(line("missing-on-target", each) for each in missing)]
    both_ways = one_way + [line("only-on-target", each) for each in extra]

    with pair.unchanged():
        for options, expected in (((), both_ways), (("--one-way",), one_way)):
            run = pair.run("verify", *REPORT, *options, expect=1)
            assert in_any_order(run.report) == in_any_order(expected)
            assert (run.summary["status"], run.summary["differences"]) == ("different", len(expected))

    pair.target.put(shared + missing)
    assert pair.run("verify", *REPORT, "--one-way").report == []


def test_an_empty_source_differs_from_a_filled_target(pair):
    pair.run("verify")
    pair.target.put(numbered_rows(3))

    assert pair.run("verify", expect=1).summary["reasons"] == {"only-on-target": 3}


def test_a_missing_table_is_refused_and_not_created(ferry, source, target):
    absent = target.table()

    ferry.run("verify", source.table().create(), absent, expect=2)

    assert not absent.exists()


def test_only_the_selection_is_compared(ferry, source, target):
    tables = Pair.create(ferry, source, target, {"f": {"VERSIONS": 3}}, {"g": {"VERSIONS": 3}})
    selection = ("--prefix", "in", "--columns", "f:a", "--since", OLD, "--rename", "f=g")
    for table, family in ((tables.source, "f"), (tables.target, "g")):
        table.put([cell("in", f"{family}:a", OLD, "same"), cell("in", f"{family}:a", OLD - 1, family)])
        table.put([cell("in", f"{family}:b", OLD, family), cell("out", f"{family}:a", OLD, family)])
    assert tables.run("verify", *selection).summary["equal"] == 1

    tables.target.put([cell("in", "g:a", OLD, "changed")])
    assert tables.run("verify", *selection, expect=1).summary["differences"] == 1


@pytest.mark.once
def test_a_selection_that_matches_nothing_does_not_pass_for_equal(pair):
    pair.source.put(numbered_rows(3))

    for slip in (("--columns", "f:typo"), ("--prefix", "typo")):
        assert "nothing was compared" in pair.run("verify", *slip, expect=2).summary["error"]
    for meant in (("--prefix", "typo", "--allow-empty-source"), ("--prefix", "row", "--since", "1h")):
        assert "no cell to compare" in pair.run("verify", *meant, json=False).stdout


def test_a_difference_that_passes_is_not_believed(pair, target_proxy):
    cells = numbered_rows(5)
    pair.through(target_proxy=target_proxy).source.put(cells)
    pair.target.put(cells).put([cells[1]._replace(value=b"behind"), cells[3]._replace(value=b"wrong")])

    def shows_the_lagging_cell(call):
        return any(each.value == b"behind" for result in call.result.success for each in result.columnValues)

    reads = ("getScannerResults", "getMultiple")
    target_proxy.after(reads, lambda _: pair.target.put(cells[1:2]), when=shows_the_lagging_cell)

    assert reasons(pair.run("verify", *REPORT, expect=1)) == {("row000003", "a"): "different-value"}


def test_a_followed_table_is_equal_while_its_writers_run(pair):
    pair.synced(numbered_rows(200))
    pair.start("sync")

    with application_writing(pair.source):
        wait_until(lambda: pair.target.scan("live", "livf"), "the follower")
        pair.run("verify", *REPORT)


def test_unequal_version_limits_are_allowed_for(ferry, source, target):
    one, three = {"VERSIONS": 1}, {"VERSIONS": 3}
    tables = Pair.create(ferry, source, target, {"f": three, "g": one}, {"f": one, "g": three})
    cells = [cell("row", column, OLD + age, "x") for column in ("f:a", "g:a") for age in range(3)]
    tables.source.put(cells)
    tables.target.put(cells)

    assert tables.run("verify").summary["allowed"] == 4
    spoken = tables.run("verify", json=False)
    assert "versions" in (spoken.stdout + spoken.stderr).lower()

    tables.source.put([cell("row", "f:a", OLD + 3, "newest")])
    assert "missing-on-target" in tables.run("verify", expect=1).summary["reasons"]


def test_unequal_ttls_are_allowed_for(ferry, source, target):
    hour = {"TTL": 3600}
    tables = Pair.create(ferry, source, target, {"f": {}, "g": hour}, {"f": hour, "g": {}})
    cells = [cell("row", column, OLD, "x") for column in ("f:a", "g:a")]
    tables.source.put(cells)
    tables.target.put(cells)

    assert tables.run("verify").summary["allowed"] == 2
    spoken = tables.run("verify", json=False)
    assert "TTL" in spoken.stdout + spoken.stderr

    tables.source.put([cell("young", "f:a", now_ms() - 60_000, "x")])
    assert reasons(tables.run("verify", *REPORT, expect=1)) == {("young", "a"): "missing-on-target"}


@pytest.mark.unsanitized
def test_memory_is_bounded_however_much_differs(pair):
    cells = numbered_rows(12_000, value_bytes=8000)
    pair.source.put(cells[:8000])
    pair.target.put(cells[4000:])

    peak = pair.ferry.home / "peak"

    run = pair.run("verify", "--memory", "16MB", *REPORT, wrapper=("time", "-qf", "%M", "-o", peak), expect=1)

    assert run.summary["reasons"] == {"missing-on-target": 4000, "only-on-target": 4000}
    assert int(peak.read_text()) / 1024 < 16 + 32
