"""Each command goes as far as its back ends allow, and refuses the rest with the reason."""

import re

import pytest

from support import ROOT
from support.backends import NATIVE, OLD_THRIFT2, REST, THRIFT1, THRIFT2
from support.cells import Kind, cell, marker
from support.idl import ttypes
from support.pairs import OLD, deleting, numbered_rows
from support.samples import assert_cells, assert_reported

pytestmark = pytest.mark.once

DOCUMENTED = {
    "Thrift2": THRIFT2,
    "Thrift2 of 1.4": OLD_THRIFT2,
    "Thrift1": THRIFT1,
    "REST": REST,
    "Native RPC": NATIVE,
}
CAPABILITIES = ("markers", "exact-delete", "check-put", "schema", "cell-ttl")
without_markers = pytest.mark.parametrize("backend", [REST, THRIFT1, OLD_THRIFT2], ids=str)


def documented_capabilities(name):
    text = (ROOT / "docs/gateways.md").read_text()
    table = re.search(r"<!-- capabilities -->(.*)<!-- /capabilities -->", text, re.DOTALL)[1]
    (row,) = re.findall(rf"^\| {re.escape(name)} \|(.*)\|$", table, re.MULTILINE)
    answers = (each.strip() for each in row.split("|"))
    return {each for each, answer in zip(CAPABILITIES, answers, strict=True) if answer.startswith("yes")}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_documented_table_is_what_doctor_finds(ferry, reach, name):
    endpoint = reach(DOCUMENTED[name])
    found = ferry.run("doctor", endpoint.url(endpoint.cluster.table().create())).summary["source"]
    assert set(found["capabilities"]) == documented_capabilities(name)


@without_markers
def test_what_needs_markers_is_refused(reach, backend):
    for sides in ((backend, THRIFT2), (THRIFT2, backend)):
        tables = reach.pair(*map(reach, sides))
        tables.source.put(numbered_rows(3))
        assert "marker" in tables.run("copy", "--raw", "--on-conflict", "overwrite", expect=2).stderr
        assert tables.target.scan(raw=True) == []


def test_following_with_no_ledger_and_no_markers_needs_the_loss_accepted(reach):
    tables = reach.pair(reach(REST), reach(THRIFT2))
    tables.source.put(numbered_rows(3))
    with tables.unchanged():
        assert "--accept-loss" in tables.catch_up("--on-conflict", "newer", expect=2).stderr
    tables.catch_up("--on-conflict", "newer", "--accept-loss", "deletes")
    tables.assert_equal()


def test_thrift1_refuses_checked_puts_and_rest_refuses_filters(reach):
    tables = reach.pair(reach(REST), reach(THRIFT1))
    tables.source.put(numbered_rows(3))
    with tables.unchanged():
        assert "--check-put" in tables.run("copy", "--check-put", expect=2).stderr
        assert "--filter" in tables.run("copy", "--filter", "PrefixFilter('row')", expect=2).stderr


@without_markers
def test_a_cell_under_an_unseen_marker_is_reported_as_masked(reach, backend):
    tables = reach.pair(reach(THRIFT2), reach(backend))
    masked, free = cell("masked", "f:q", 100, "v"), cell("free", "f:q", 100, "v")
    tables.source.put([masked, free])
    tables.target.delete([marker(Kind.DELETE_COLUMN, "masked", "f:q", 200)])

    assert_reported(tables.run("copy", expect=3), "withheld", {"masked": [masked]})
    assert tables.sweep(expect=3).summary["written"] == 0
    assert_cells(tables.target, [free])


@without_markers
def test_what_the_target_deleted_stays_deleted(reach, backend):
    tables = reach.pair(reach(THRIFT2), reach(backend))
    cells = tables.synced(numbered_rows(3))
    tables.target.delete(deleting(cells[:1]))

    assert_reported(tables.sweep(expect=3), "withheld", {"deleted-on-target": cells[:1]})
    assert_cells(tables.target, cells[1:])


def test_a_delete_uncovers_any_number_of_surplus_versions(reach):
    """A cell that was updated often has them until a flush, and REST shows one at a time."""
    tables = reach.pair(reach(THRIFT2), reach(REST), {"f": {"VERSIONS": 70}})
    cells = tables.synced([cell("hot", "f:q", OLD + n, "v") for n in range(70)] + numbered_rows(1))
    one_version = ttypes.TColumnFamilyDescriptor(b"f", maxVersions=1)
    tables.target.call("modifyColumnFamily", tables.target.thrift_name, one_version)
    tables.target.put(cells)
    tables.source.delete(deleting(cells[:1]))
    assert tables.catch_up().summary["deleted"] == 70
    assert_cells(tables.target, cells[70:])


@without_markers
def test_a_dry_run_a_mirror_and_a_cutover(reach, backend):
    tables = reach.pair(reach(backend), reach(backend))
    cells = numbered_rows(10)
    tables.source.put(cells)
    tables.target.put([cell("stray", "f:a", OLD, "x")])
    with tables.unchanged():
        assert tables.run("copy", "--mirror", "--dry-run").summary["deleted"] == 1
    tables.run("copy", "--mirror")
    assert_cells(tables.target, cells)

    tables.catch_up("--forget")
    tables.source.put([cell("late", "f:a", None, "x")]).delete(deleting(cells[:1]))
    hooks = ("--freeze-cmd", "true", "--switch-cmd", "true", "--quiet-for", "300ms")
    assert tables.run("cutover", *hooks).summary["verdict"] == "switch"
    tables.assert_equal()


@pytest.mark.parametrize("backend", [REST, THRIFT1], ids=str)
def test_a_copy_onto_itself_is_seen_through_another_api(ferry, reach, target, backend):
    table = target.table().create().put(numbered_rows(3))
    assert "same table" in ferry.copy(table, reach(backend).url(table), expect=2).stderr


@pytest.mark.parametrize("backend", [REST, THRIFT1], ids=str)
def test_missing_and_disabled_tables_are_refused(ferry, reach, target, backend):
    endpoint, table, missing = reach(backend), target.table().create(), target.table()
    assert missing.name in ferry.copy(endpoint.url(missing), table, expect=2).stderr
    table.call("disableTable", table.thrift_name)
    assert "disabled" in ferry.copy(endpoint.url(table), missing, expect=2).stderr
    assert not missing.exists()
