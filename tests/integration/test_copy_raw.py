"""--raw replays delete markers, and the puts that they hide."""

import pytest

from support.cells import Kind, cell, marker
from support.proxy import ALWAYS
from support.samples import assert_cells

FAMILIES = {"f": {"VERSIONS": 5}, "g": {"VERSIONS": 5}}
PUTS = [
    cell(row, column, stamp, f"v{stamp}")
    for row in ("column", "family", "family-version", "untouched", "version")
    for column in ("f:", "f:a", "f:b", "g:a")
    for stamp in (10, 20, 30)
]
MARKERS = [
    marker(Kind.DELETE_VERSION, "version", "f:a", 20),
    marker(Kind.DELETE_VERSION, "version", "f:", 30),
    marker(Kind.DELETE_COLUMN, "column", "f:a", 20),
    marker(Kind.DELETE_COLUMN, "column", "f:", 10),
    marker(Kind.DELETE_FAMILY, "family", "f", 20),
    marker(Kind.DELETE_FAMILY_VERSION, "family-version", "f", 20),
    marker(Kind.DELETE_FAMILY, "only-a-marker", "g", 40),
]


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(FAMILIES).put(PUTS).delete(MARKERS)


@pytest.mark.parametrize("policy", ["overwrite", "newer"])
def test_all_four_kinds_of_marker_arrive(ferry, table, target, policy):
    copy = target.table()
    ferry.copy(table, copy, "--raw", "--on-conflict", policy)
    assert_cells(copy, PUTS + MARKERS, raw=True)
    assert_cells(copy, table.scan())


@pytest.mark.parametrize("policy", ["overwrite", "newer"])
def test_markers_delete_from_a_seeded_target_but_spare_its_newer_cells(ferry, table, target, policy):
    newer = cell("family", "f:own", 25, "own")
    copy = target.table().create(FAMILIES).put([*PUTS, newer])
    ferry.copy(table, copy, "--raw", "--on-conflict", policy)
    assert_cells(copy, [*table.scan(), newer])


def test_without_raw_a_copy_deletes_nothing(ferry, table, target):
    copy = target.table().create(FAMILIES).put(PUTS)
    ferry.copy(table, copy, "--on-conflict", "overwrite")
    assert_cells(copy, PUTS, raw=True)


def test_a_time_range_selects_markers_by_their_own_timestamps(ferry, table, target):
    copy = target.table()
    ferry.copy(table, copy, "--raw", "--on-conflict", "overwrite", "--since", 20, "--until", 30)
    assert_cells(copy, [c for c in PUTS + MARKERS if c.timestamp == 20], raw=True)


def test_markers_follow_a_renamed_family(ferry, table, target):
    copy = target.table()
    ferry.copy(table, copy, "--raw", "--on-conflict", "overwrite", "--rename", "f=z")
    assert_cells(copy, [c._replace(family=c.family.replace(b"f", b"z")) for c in PUTS + MARKERS], raw=True)


def test_a_family_marker_spares_the_columns_that_are_not_selected(ferry, table, target):
    def selected(c):
        return (c.family, c.qualifier) == (b"f", b"a")

    copy = target.table().create(FAMILIES).put(PUTS)
    ferry.copy(table, copy, "--raw", "--on-conflict", "overwrite", "--columns", "f:a")
    assert_cells(copy, [*filter(selected, table.scan()), *(c for c in PUTS if not selected(c))])


@pytest.mark.parametrize("policy", ["keep", "keep-column"])
def test_raw_is_refused_under_a_policy_that_keeps_the_targets_cells(ferry, table, target, policy):
    copy = target.table()
    run = ferry.copy(table, copy, "--raw", "--on-conflict", policy, expect=2)
    assert "overwrite" in run.stderr
    assert not copy.exists()


def test_raw_is_refused_where_write_order_decides_what_a_marker_hides(ferry, source, target):
    table = source.table().create({"f": {"NEW_VERSION_BEHAVIOR": "true"}}).put([cell("r", "f:a", 1, "v")])
    copy = target.table()
    run = ferry.copy(table, copy, "--raw", "--on-conflict", "overwrite", expect=2)
    assert "NEW_VERSION_BEHAVIOR" in run.stderr
    assert not copy.exists()


def test_markers_from_a_gateway_that_does_not_label_them_never_become_cells(
    ferry, table, source_proxy, target
):
    def remove_labels(call):
        for result in call.result.success:
            for value in result.columnValues:
                value.type = None

    source_proxy.after("getScannerResults", remove_labels, times=ALWAYS)
    copy = target.table().create(FAMILIES)
    ferry.copy(source_proxy.url(table), copy, "--raw", "--on-conflict", "overwrite", expect=(2, 4))
    assert copy.scan(raw=True) == []
