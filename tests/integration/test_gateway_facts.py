"""What every gateway leaves unsaid of its cluster: labels, replicas, and why a call has failed."""

import pytest
from thrift.Thrift import TApplicationException

from support.backends import REST, THRIFT1, THRIFT2
from support.proxy import ALWAYS, fail
from support.relay import Relay
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(10)


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


@pytest.mark.parametrize("backend", [THRIFT2, THRIFT1, REST], ids=str)
def test_a_cluster_with_labels_is_refused_until_they_are_waived(ferry, reach, table, target, backend):
    """The question after hbase:labels is turned into one after a table that this cluster has."""

    def ask_after_meta(piece):
        for asked, instead in (
            (b"\x06labels", b"\x04meta"),
            (b"\x0chbase:labels", b"\x0ahbase:meta"),
            (b"/hbase:labels/", b"/hbase:meta/"),
        ):
            piece.data = piece.data.replace(asked, instead)

    endpoint, copy = reach(backend), target.table()
    with endpoint.stand_behind(Relay(endpoint.port)) as relay:
        relay.before("request", ask_after_meta, times=ALWAYS)
        assert "uses visibility labels" in ferry.copy(endpoint.url(table), copy, expect=2).stderr
        assert not copy.exists()
        ferry.copy(endpoint.url(table, labels="ignore"), copy)
        ferry.run("verify", endpoint.url(table), copy)
    assert_cells(copy, CELLS)


def test_a_replica_is_not_a_region_of_its_own(ferry, reach, target):
    table = target.table().create(splits=["m"], attributes={"REGION_REPLICATION": 2})
    for backend in (THRIFT2, THRIFT1, REST):
        run = ferry.run("doctor", reach(backend).url(table), json=False)
        assert "regions: 2" in run.stdout, run


def test_a_region_without_a_server_is_waited_for(ferry, table, target, target_proxy):
    def trip(call):
        call.result = TApplicationException(TApplicationException.INTERNAL_ERROR, "Internal error")

    copy = target.table().create()
    tripped = target_proxy.before("getAllRegionLocations", trip, times=5)
    ferry.copy(target_proxy.url(table), copy)
    assert tripped.fired == 5
    assert_cells(copy, CELLS)


def test_a_gateways_own_limit_on_calls_is_waited_out(ferry, table, target, target_proxy):
    """The gateway calls this final."""
    copy = target.table().create()
    busy = target_proxy.before("putMultiple", fail("Busy Server! 9 concurrent RPCs", False), times=5)
    ferry.copy(table, target_proxy.url(copy), "--writers", 1)
    assert busy.fired == 5
    assert_cells(copy, CELLS)
