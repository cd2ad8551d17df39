"""One migration, from first look to last comparison, over each pairing of back ends."""

import os
import signal
from itertools import product

import pytest

from support.backends import EACH_NATIVE, EACH_RELEASE, PAIRINGS, REST, THRIFT1, THRIFT2
from support.cells import Kind, cell, in_scan_order, marker
from support.ferry import wait_until
from support.pairs import OLD, Pair, deleting, numbered_rows, reasons
from support.samples import AWKWARD_CELLS, AWKWARD_FAMILIES, assert_cells

pytestmark = pytest.mark.once

if os.environ.get("HBFERRY_MATRIX"):
    PAIRINGS = [*PAIRINGS, *product(EACH_RELEASE, repeat=2), *product(EACH_NATIVE, repeat=2)]
    for native, gateway in product(EACH_NATIVE[:3], (THRIFT2, THRIFT1, REST)):
        PAIRINGS += [(native, gateway), (gateway, native)]
    PAIRINGS = list(dict.fromkeys(PAIRINGS))

# Some back ends take a call for each row or version, so the long runs of like cells are thinned.
AWKWARD = [
    each
    for number, each in enumerate(AWKWARD_CELLS)
    if number % 15 == 0 or (each.row != b"versions" and each.row[1:] not in (b"", b"salted"))
]
ROWS = numbered_rows(20, ("f:a", "f:b", "g:c"))
OWN = [
    cell("taken", "f:theirs", OLD, "another customer"),
    cell("row000001", "f:a", OLD + 5, "edited on the target"),
    cell("target only", "g:c", OLD, "own"),
]
CONFLICTS = {("taken", "ours"): "row-conflict", ("row000001", "a"): "column-conflict"}
DIFFERENCES = {
    ("taken", "ours", "missing-on-target"),
    ("taken", "theirs", "only-on-target"),
    ("row000001", "a", "missing-on-target"),
    ("row000001", "a", "only-on-target"),
    ("target only", "c", "only-on-target"),
}


def doctor_names_both_sides(tables, backends):
    summary = tables.run("doctor").summary
    for side, backend in zip(("source", "target"), backends, strict=True):
        found = summary[side]
        assert (found["api"], found["transport"]) == (backend.api, backend.transport)
        assert found["login"] == backend.login
        assert set(found["capabilities"]) == backend.capabilities
        assert found["exists"] == (side == "source")


def copy_creates_an_exact_target(tables):
    assert tables.run("copy").summary["written"] == len(AWKWARD + ROWS)
    assert_cells(tables.target, AWKWARD + ROWS, raw=True)
    assert {name: family["VERSIONS"] for name, family in tables.target.families().items()} == {
        "f": "1000",
        "g": "1",
    }


def conflicts_spare_the_targets_cells(tables):
    """Gives the source's cells that are withheld."""
    withheld = [cell("taken", "f:ours", OLD, "a customer"), cell("row000001", "f:a", OLD + 9, "edited")]
    tables.target.put(OWN)
    tables.source.put([*withheld, cell("row000001", "f:b", OLD + 9, "no conflict")])
    assert reasons(tables.sweep(expect=3)) == CONFLICTS
    assert_cells(tables.target, {*tables.source.scan(), *OWN} - {*withheld})
    return withheld


def sync_follows_puts_and_deletes(tables, backends, withheld):
    sweeps = () if "markers" in backends[0].capabilities else ("--sweep-every", "1s")
    follower = tables.start("sync", *sweeps)
    tables.source.put([cell(b"new\xff/*", "f:", None, "new"), cell("row000002", "g:c", None, "updated")])
    tables.source.put([cell("row000003", "f:a", None, "a second version"), cell("row000003", "f:e", None)])
    tables.source.delete([*deleting(ROWS[12:13]), marker(Kind.DELETE_FAMILY, "row000005", "f", None)])
    expected = in_scan_order({*tables.source.scan(), *OWN} - {*withheld})

    def caught_up():
        assert follower.exit is None, f"ended by itself: {follower}"
        return tables.target.scan("m", "u") == [c for c in expected if b"m" <= c.row < b"u"]

    wait_until(caught_up, "the follower", timeout=120)
    wait_until(lambda: "lag" in follower.stderr, "the first catch-up to end")
    assert reasons(follower.signal(signal.SIGTERM).wait(3)) == CONFLICTS
    assert_cells(tables.target, expected)


def verify_lists_just_the_conflicts(tables):
    run = tables.run("verify", "--recheck-after", "1ms", "--report", "differences.jsonl", expect=1)
    assert {(line["row"], line["qualifier"], line["reason"]) for line in run.report} == DIFFERENCES


def migrate(tables, backends):
    doctor_names_both_sides(tables, backends)
    copy_creates_an_exact_target(tables)
    withheld = conflicts_spare_the_targets_cells(tables)
    sync_follows_puts_and_deletes(tables, backends, withheld)
    verify_lists_just_the_conflicts(tables)


@pytest.mark.parametrize("backends", PAIRINGS, ids=lambda backends: "{}_to_{}".format(*backends))
def test_a_migration(ferry, reach, backends):
    source, target = map(reach, backends)
    table = source.cluster.table().create(AWKWARD_FAMILIES).put(AWKWARD + ROWS)
    migrate(reach.between(Pair(ferry, table, target.cluster.table()), source, target), backends)
