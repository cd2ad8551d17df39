"""Framing and protocol are detected, and a wrong kind of gateway is diagnosed."""

import socket
from contextlib import ExitStack

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.clusters import Gateway
from support.proxy import Proxy
from support.rig import LOOPBACK
from support.samples import assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

WIRES = [(framed, protocol) for framed in ("false", "true") for protocol in ("binary", "compact")]
FAMILIES = {"f": {"VERSIONS": 3, "COMPRESSION": "GZ", "BLOOMFILTER": "ROWCOL", "BLOCKSIZE": 8192}}
SPLITS = [b"\x00\x01", row_key(1500), b"\xff\xfe"]
# More than one 2 MB frame holds, with every path of the codec: a wide row, a checked put, empty fields.
CELLS = [
    *grid(3000, size=1000),
    *grid(1, 100, 20_000, first=5000),
    cell(bytes(range(256)), "f:", 0, ""),
    cell("future", "f:q", now_ms() + 3_600_000, "v"),
]
each_wire = pytest.mark.parametrize("wire", WIRES, ids=lambda wire: "framed={}&protocol={}".format(*wire))


@pytest.fixture(scope="module")
def gateways(target):
    """All on one cluster, so that a copy both reads and writes through the gateway under test."""
    with ExitStack() as stack:
        yield {WIRES[0]: Gateway(target, target.port)} | {
            wire: stack.enter_context(target.gateway(framed=wire[0] == "true", compact=wire[1] == "compact"))
            for wire in WIRES[1:]
        }


@pytest.fixture(scope="module")
def table(target):
    return target.table().create(FAMILIES, SPLITS).put(CELLS)


def spelled_out(gateway, table, wire):
    return gateway.url(table.name) + "?api=2&framed={}&protocol={}".format(*wire)


@each_wire
def test_a_table_is_created_and_copied_through_a_detected_gateway(ferry, table, target, gateways, wire):
    copy = target.table(f"{target.table().name}:copy")
    arguments = (gateways[wire].url(table.name), gateways[wire].url(copy.name), "--memory", "32MB")
    ferry.copy(*arguments)
    assert_cells(copy, CELLS)
    assert copy.families() == table.families()
    assert ferry.copy(*arguments, "--no-ledger").summary["equal"] == len(CELLS)


@each_wire
def test_split_points_are_never_corrupted(ferry, table, target, gateways, wire):
    """A framed gateway takes the whole request for each key, so there the table may be left unsplit."""
    copy = target.table()
    run = ferry.copy(table, gateways[wire].url(copy.name), "--columns", "f:")
    if wire[0] == "true" and copy.splits() == []:
        assert "split" in run.stderr
    else:
        assert copy.splits() == SPLITS
    assert copy.attributes().keys() <= table.attributes().keys() | {"hbferry.id"}


@each_wire
def test_markers_travel_on_a_wire_that_the_address_spells_out(ferry, target, gateways, wire):
    markers = [marker(Kind.DELETE_FAMILY, "r", "f", 7), marker(Kind.DELETE_VERSION, "r", "f:q", 9)]
    table, copy = target.table().create().delete(markers), target.table().create()
    addresses = (spelled_out(gateways[wire], each, wire) for each in (table, copy))
    ferry.copy(*addresses, "--raw", "--on-conflict", "overwrite")
    assert_cells(copy, markers, raw=True)


@each_wire
def test_a_wrongly_spelled_wire_is_diagnosed(ferry, table, target, gateways, wire):
    copy = target.table()
    wrong = (spelled_out(gateways[wire], table, other) for other in WIRES if other != wire)
    for run in [ferry.start("copy", address, copy, "--timeout", "4s") for address in wrong]:
        assert "framed" in run.wait(expect=2, timeout=30).stderr
    assert not copy.exists()


@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_a_cell_beyond_the_frame_limit_is_named_and_the_rest_lands(ferry, target, gateways, protocol):
    fits = grid(1000) + grid(1, 4, 1_500_000, first=2000)
    oversized = cell(row_key(500), "f:big", 1000, bytes(3 << 20))
    table, copy = target.table().create().put([*fits, oversized]), target.table().create()
    run = ferry.copy(table, gateways["true", protocol].url(copy.name), expect=3)
    assert_reported(run, "rejected", {"too-large": [oversized]})
    assert_cells(copy, fits)


def test_a_value_may_span_frames(ferry, table, target):
    copy = target.table()
    with Proxy(target.port, frame_size=777) as proxy:
        ferry.copy(proxy.url(table), copy)
    assert_cells(copy, CELLS)


def test_an_http_gateway_at_a_socket_address_is_named(ferry, table, target):
    with target.gateway(settings={"hbase.regionserver.thrift.http": True}) as gateway:
        run = ferry.copy(gateway.url(table.name), target.table(), expect=2, timeout=30)
    assert "thrift+http://" in run.stderr


def test_a_server_that_stays_silent_times_out_and_sasl_is_suggested(ferry, target):
    with socket.create_server((LOOPBACK, 0)) as silent:
        address = f"thrift://{LOOPBACK}:{silent.getsockname()[1]}/t"
        run = ferry.copy(address, target.table(), "--timeout", "1s", expect=2, timeout=30)
    assert "SASL" in run.stderr
