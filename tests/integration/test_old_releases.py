"""The Thrift2 of HBase 1.4 labels no marker, deletes more than it is asked to, and has no schema calls."""

import pytest

from support.backends import OLD_THRIFT1, OLD_THRIFT2, THRIFT2
from support.cells import Kind, cell, marker
from support.pairs import OLD, Pair, deleting, numbered_rows
from support.proxy import ALWAYS
from support.relay import Relay
from support.rig import LOOPBACK
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once


def test_a_marker_is_not_taken_for_an_empty_value(reach):
    tables = reach.pair(reach(OLD_THRIFT2), reach(THRIFT2))
    cells = tables.synced(numbered_rows(4, ("f:", "f:a")))
    empty = [cell("row000003", "f:", OLD + 1), cell("row000003", "f:b", OLD + 1)]
    tables.source.delete([*deleting(cells[:2]), marker(Kind.DELETE_FAMILY, "row000001", "f", None)])
    tables.source.put(empty)

    assert tables.catch_up().summary["deleted"] == 4
    assert_cells(tables.target, cells[4:] + empty)


def test_a_family_version_delete_takes_only_that_version(reach):
    tables = reach.pair(reach(THRIFT2), reach(OLD_THRIFT2))
    cells = tables.synced([cell("r", column, OLD - age, "v") for age in range(3) for column in ("f:", "f:a")])
    tables.source.delete([marker(Kind.DELETE_FAMILY_VERSION, "r", "f", OLD - 1)])

    with tables.unchanged():
        tables.run("copy", "--raw", "--on-conflict", "overwrite", expect=2)
    tables.sweep()
    assert_cells(tables.target, cells[:2] + cells[4:])


def test_followed_markers_delete_no_more_than_on_the_source(reach):
    """`overwrite` replays markers where it can."""
    tables = reach.pair(reach(THRIFT2), reach(OLD_THRIFT2))
    policy = ("--on-conflict", "overwrite")
    older = tables.synced([cell("r", "f:a", OLD, "older")], *policy)
    tables.source.put([cell("r", "f:a", None, "newer")])
    tables.catch_up(*policy)
    tables.source.delete([marker(Kind.DELETE_FAMILY_VERSION, "r", "f", tables.source.scan()[0].timestamp)])

    tables.catch_up(*policy)
    assert_cells(tables.target, older)


def test_the_schema_comes_from_another_gateway(ferry, reach, target):
    endpoint = reach(OLD_THRIFT2)
    table, copy = endpoint.cluster.table().create({"f": {"VERSIONS": 7}}).put(grid(5)), target.table()
    assert "schema=" in ferry.copy(endpoint.url(table, schema=None), copy, expect=2).stderr

    ferry.copy(endpoint.url(table, schema=f"thrift://{LOOPBACK}:{OLD_THRIFT1.port}"), copy)
    assert copy.families()["f"]["VERSIONS"] == "7"
    assert_cells(copy, grid(5))


def test_every_region_and_a_wide_row_are_read(ferry, reach, target):
    """This release ignores a scan's limit, and does not flag the parts of a row."""
    endpoint = reach(OLD_THRIFT2)
    cells = grid(256, key=lambda n: bytes([n])) + grid(1, 600, 10_000)
    tables = Pair(ferry, endpoint.cluster.table().create_in_regions(4).put(cells), target.table())
    reach.between(tables, endpoint, reach(THRIFT2))
    assert tables.run("copy", "--memory", "8MB").summary["rows"] == 257
    assert len(tables.target.splits()) == 3
    assert_cells(tables.target, cells)


@pytest.mark.parametrize(("backend", "field"), [(OLD_THRIFT2, 8), (OLD_THRIFT1, 7)], ids=str)
def test_a_short_result_may_end_inside_a_row(ferry, reach, target, backend, field):
    """Before 1.4 it does wherever a region server's reply is full. A lower batch size has the same effect."""
    asked, lowered = (bytes([8, 0, field, 0, 0, 0, size]) for size in (100, 7))

    def lower(piece):
        piece.data = piece.data.replace(asked, lowered)

    endpoint, cells = reach(backend), grid(50, columns=20)
    table, copy = endpoint.cluster.table().create().put(cells), target.table().create()
    with endpoint.stand_behind(Relay(endpoint.port)) as relay:
        rule = relay.before("request", lower, when=lambda piece: asked in piece.data, times=ALWAYS)
        ferry.copy(endpoint.url(table), copy)
    assert rule.fired
    assert_cells(copy, cells)
