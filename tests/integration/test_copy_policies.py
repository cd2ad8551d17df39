"""What each --on-conflict policy does where the target has cells of its own."""

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.proxy import WRITES
from support.samples import assert_cells, assert_reported, grid

ONE_VERSION = {"f": {}, "g": {}}

NEW = cell("new", "f:a", 100, "source")
SHARED = [cell(row, "f:id", 100, "both") for row in ("equal", "same-customer")]
# The same key, and nothing else in common.
STRANGER = cell("stranger", "f:a", 100, "source")
STRANGER_EXTRA = cell("stranger", "g:b", 100, "source")
OLDER, TIED, NEWER, EXTRA = (cell("same-customer", f"f:{q}", 100, "source") for q in ("o", "t", "n", "x"))
SOURCE = [NEW, *SHARED, STRANGER, STRANGER_EXTRA, OLDER, TIED, NEWER, EXTRA]
OWN = [
    cell("only-on-target", "f:a", 100, "own"),
    cell("same-customer", "g:only-on-target", 100, "own"),
    STRANGER._replace(timestamp=50, value=b"own"),
    OLDER._replace(timestamp=200, value=b"own"),
    TIED._replace(value=b"own"),
    NEWER._replace(timestamp=50, value=b"own"),
]

# For each policy: the source's cells that show on the target afterwards, and those reported.
OUTCOMES = {
    "keep": (
        [NEW, EXTRA],
        {"row-conflict": [STRANGER, STRANGER_EXTRA], "column-conflict": [OLDER, TIED, NEWER]},
    ),
    "keep-column": ([NEW, EXTRA, STRANGER_EXTRA], {"column-conflict": [STRANGER, OLDER, TIED, NEWER]}),
    "newer": ([NEW, EXTRA, STRANGER_EXTRA, STRANGER, NEWER], {"target-newer": [OLDER, TIED]}),
    "overwrite": ([NEW, EXTRA, STRANGER_EXTRA, STRANGER, NEWER, TIED], {}),
}


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(ONE_VERSION).put(SOURCE)


@pytest.fixture
def in_use(target):
    return target.table().create(ONE_VERSION).put(SHARED + OWN)


def assert_outcome(run, copy, policy):
    landed, withheld = OUTCOMES[policy]
    assert_cells(copy, {c[:3]: c for c in SHARED + OWN + landed}.values())
    assert_reported(run, "withheld", withheld)
    assert (run.exit, run.summary["status"]) == ((3, "withheld") if withheld else (0, "done"))


@pytest.mark.parametrize("ledger", [[], ["--no-ledger"]], ids=["ledger", "no-ledger"])
@pytest.mark.parametrize("policy", OUTCOMES)
def test_each_policy_writes_and_withholds_what_it_promises(ferry, table, in_use, policy, ledger):
    run = ferry.copy(table, in_use, "--on-conflict", policy, "--report", "r.jsonl", *ledger, expect=None)
    assert_outcome(run, in_use, policy)


def test_the_default_keeps_everything_of_the_targets(ferry, table, in_use):
    run = ferry.copy(table, in_use, expect=3)
    assert_outcome(run, in_use, "keep")
    assert run.summary["report"] in ferry.copy(table, in_use, "--restart", json=False, expect=3).stdout


@pytest.mark.parametrize("policy", OUTCOMES)
def test_a_dry_run_foretells_the_real_one_and_changes_nothing(ferry, table, in_use, target_proxy, policy):
    arguments = (table, target_proxy.url(in_use), "--on-conflict", policy, "--report", "r.jsonl")
    dry = ferry.copy(*arguments, "--dry-run", expect=None)
    assert dry.summary["dry_run"] is True
    assert_reported(dry, "withheld", OUTCOMES[policy][1])
    assert not target_proxy.seen(*WRITES)

    real = ferry.copy(*arguments, expect=None)
    assert_outcome(real, in_use, policy)
    for count in ("exit", "rows", "cells", "written", "equal"):
        assert dry.summary[count] == real.summary[count], count


def test_a_dry_run_creates_no_table_and_no_state(ferry, table, target, target_proxy):
    run = ferry.copy(table, target_proxy.url(f"{target.table().name}:copy"), "--dry-run")
    assert run.summary["written"] == len(SOURCE)
    assert not target_proxy.seen(*WRITES)
    assert not list(ferry.state_dir.glob("*"))


def test_overwrite_does_not_read_the_rows_that_it_writes(ferry, table, in_use, target_proxy):
    ferry.copy(table, target_proxy.url(in_use), "--on-conflict", "overwrite")
    assert not target_proxy.seen("getMultiple", "openScanner", "checkAndPut")


@pytest.mark.parametrize("policy", ["keep", "keep-column", "newer"])
def test_a_cell_under_a_marker_of_the_targets_is_reported_and_not_written(ferry, source, target, policy):
    markers = [
        marker(Kind.DELETE_COLUMN, "column", "f:q", 200),
        marker(Kind.DELETE_FAMILY, "family", "f", 100),
        marker(Kind.DELETE_FAMILY_VERSION, "family-version", "f", 100),
        marker(Kind.DELETE_VERSION, "version", "f:q", 100),
    ]
    masked = [cell(m.row, "f:q", 100, "old") for m in markers]
    clear = [cell(m.row, "f:q", 300, "new") for m in markers]
    table, copy = source.table().create().put(masked + clear), target.table().create().delete(markers)
    run = ferry.copy(table, copy, "--on-conflict", policy, expect=3)
    assert_reported(run, "withheld", {"masked": masked})
    assert_cells(copy, markers + clear, raw=True)


def test_a_target_cell_that_the_source_holds_in_an_older_version_is_no_conflict(ferry, source, target):
    older, newest = cell("r", "f:q", 1, "older"), cell("r", "f:q", 2, "newest")
    table, copy = source.table().create().put([older, newest]), target.table().create().put([older])
    ferry.copy(table, copy, "--versions", 1)
    assert_cells(copy, [older, newest])


def test_own_cells_outside_the_selection_still_protect_their_row(ferry, table, in_use):
    run = ferry.copy(table, in_use, "--prefix", "stranger", "--columns", "g", "--since", 100, expect=3)
    assert_reported(run, "withheld", {"row-conflict": [STRANGER_EXTRA]})
    assert_cells(in_use, SHARED + OWN)


def test_every_one_of_many_conflicts_is_named(ferry, source, target):
    cells = grid(4000, key=lambda n: b'\\"\x00\xff%c%d' % (n % 256, n))
    contested = cells[::14] + cells[1::14]
    own = [c._replace(value=b"own") for c in cells[::14]] + grid(4000, 1, key=lambda n: b'\\"\x00\xff%d!' % n)
    table, copy = source.table().create().put(cells), target.table().create().put(own)
    run = ferry.copy(table, copy, "--memory", "16MB", expect=3)
    assert_reported(run, "withheld", {"row-conflict": contested})
    assert_cells(copy, set(cells).difference(contested).union(own))


@pytest.mark.parametrize(
    ("settings", "reason", "loss"),
    [({"VERSIONS": 1}, "beyond-versions", "versions"), ({"VERSIONS": 3, "TTL": 3600}, "expired", "ttl")],
)
def test_what_the_target_cannot_hold_is_reported_until_accepted(
    ferry, source, target, settings, reason, loss
):
    recent, ancient = cell("r", "f:q", now_ms() - 60_000, "recent"), cell("r", "f:q", 1000, "ancient")
    table, copy = source.table().create().put([recent, ancient]), target.table().create({"f": settings})
    assert_reported(ferry.copy(table, copy, expect=3), "withheld", {reason: [ancient]})
    assert ferry.copy(table, copy, "--restart", "--accept-loss", loss).summary["allowed"] == 1
    assert_cells(copy, [recent])


@pytest.mark.once
@pytest.mark.parametrize("policy", OUTCOMES)
def test_each_policy_holds_through_a_bulk_load(ferry, table, in_use, policy):
    address = in_use.cluster.native_url(in_use)
    run = ferry.copy(table, address, "--on-conflict", policy, "--bulk", "staging", expect=None)
    assert_outcome(run, in_use, policy)
    assert run.summary["files_loaded"] > 0
