"""A cell's own TTL and its labels, which only hbase:// shows."""

import struct

import pytest

from support.cells import Kind, cell, now_ms
from support.idl import ttypes
from support.pairs import OLD
from support.rpc import put_with_tags, read_tags
from support.samples import assert_cells, assert_reported

pytestmark = pytest.mark.once

YEAR = 365 * 86_400_000
LABELS = b"\0\2\2\2"
MORTAL, LASTING = cell("r", "f:mortal", OLD, "a"), cell("r", "f:lasting", OLD, "b")


def url(table):
    return table.cluster.native_url(table)


def put_with_ttl(table, c, milliseconds):
    value = ttypes.TColumnValue(c.family, c.qualifier, c.value, c.timestamp)
    attributes = {b"_ttl": struct.pack(">q", milliseconds)}
    table.call("put", table.name.encode(), ttypes.TPut(c.row, [value], attributes=attributes))
    return table


@pytest.fixture(scope="module")
def table(source):
    return put_with_ttl(source.table().create().put([LASTING]), MORTAL, 100 * YEAR)


@pytest.mark.parametrize("options", [(), ("--check-put",)])
def test_each_cell_keeps_its_own_ttl(ferry, table, target, options):
    copy = target.table()
    ferry.copy(url(table), url(copy), *options)
    assert_cells(copy, [MORTAL, LASTING])
    assert read_tags(copy) == {
        (b"r", b"lasting"): b"",
        (b"r", b"mortal"): struct.pack(">HBq", 9, 8, 100 * YEAR),
    }


def test_a_cell_whose_ttl_a_gateway_would_drop_is_withheld_until_that_is_accepted(ferry, table, target):
    copy = target.table()
    gateway = target.gateway_url(copy)
    assert_reported(ferry.copy(url(table), gateway, expect=3), "withheld", {"cell-ttl": [MORTAL]})
    assert_cells(copy, [LASTING])
    ferry.copy(url(table), gateway, "--accept-loss", "cell-ttl")
    assert_cells(copy, [MORTAL, LASTING])


def test_a_cell_that_runs_out_on_one_side_first_was_not_deleted(ferry, source, target):
    """Within --clock-skew of its end, the other side's clock may have passed it. A compaction plays that."""
    cells = [cell(row, "f:q", now_ms() - 10_000, "v") for row in "ab"]
    table, copy = source.table().create(), target.table()
    for each in cells:
        put_with_ttl(table, each, 1_800_000)
    sweep = ("sync", url(table), url(copy), "--once", "--sweep", "--clock-skew", "1h")
    ferry.run(*sweep)
    for side, each in zip((table, copy), cells, strict=True):
        side.delete([each._replace(kind=Kind.DELETE_VERSION)]).major_compact()
    assert (table.scan(), copy.scan()) == (cells[1:], cells[:1])

    ferry.run(*sweep)
    assert copy.scan(raw=True) == cells[:1]
    ferry.run("verify", url(table), url(copy), "--clock-skew", "1h")
    ferry.run("verify", url(table), url(copy), expect=1)


def test_a_cell_with_labels_is_not_laid_open_unasked(ferry, source, target):
    table, copy = source.table().create(), target.table()
    put_with_tags(table, LASTING, LABELS)
    assert "labels=ignore" in ferry.copy(url(table), url(copy), expect=4).stderr
    assert_cells(copy, [])
    ferry.copy(f"{url(table)}?labels=ignore", url(copy))
    assert read_tags(copy) == {(b"r", b"lasting"): b""}
    # The target's own labels are in no danger.
    ferry.run("verify", url(copy), url(table))
