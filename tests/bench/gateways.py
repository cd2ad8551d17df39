"""Copies through the other gateways: REST, Thrift1, and Thrift2 over HTTP."""

import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench.measure import BenchError, measure
from support.rig import LOOPBACK

HAPPYBASE_SCRIPT = Path(__file__).with_name("happybase_copy.py")
WARMING_COPIES = 3


class Route:
    """A gateway of one kind on each cluster."""

    def __init__(self, lab, scheme, ports):
        self._lab = lab
        self._scheme = scheme
        self._ports = ports

    def hbferry(self, source, target, *options):
        source, target = (
            SimpleNamespace(cluster=table.cluster, url=f"{self._scheme}://{LOOPBACK}:{port}/{table.name}")
            for table, port in zip((source, target), self._ports, strict=True)
        )
        return self._lab.hbferry_copy(source, target, *options)

    def happybase(self, source, target):
        places = (self._ports[0], source.name, self._ports[1], target.name)
        command = (sys.executable, HAPPYBASE_SCRIPT, LOOPBACK, *places)
        return measure(list(map(str, command)), self._lab.hbferry.log.with_name("happybase.log"))


@contextmanager
def route(lab, scheme, api, settings=None, warm_up="ycsb"):
    """A new gateway spends a third of its first copy compiling itself, and the other servers are warm."""
    with lab.source.gateway(settings, api=api) as first, lab.roomy.gateway(settings, api=api) as second:
        opened = Route(lab, scheme, (first.port, second.port))
        for number in range(1, WARMING_COPIES + 1):
            with lab.scratch(lab.roomy) as target:
                lab.scores.show(f"warming copy {number}", opened.hbferry(lab.standard_table(warm_up), target))
        yield opened


def rest(lab):
    with route(lab, "rest", "rest") as gateways:
        stock, ours = lab.in_turn(
            {
                "CopyTable": partial(lab.timed_copy, lab.stock.copy, "ycsb"),
                "hbferry, REST to REST": partial(lab.timed_copy, gateways.hbferry, "ycsb"),
            }
        )
    lab.scores.at_least("CopyTable's time / ours", stock.seconds / ours.seconds, 1, "x")


def http(lab):
    with route(lab, "thrift+http", "thrift2", {"hbase.regionserver.thrift.http": True}) as gateways:
        socket, web = lab.in_turn(
            {
                "hbferry, socket": partial(lab.timed_copy, lab.hbferry_copy, "ycsb"),
                "hbferry, HTTP": partial(lab.timed_copy, gateways.hbferry, "ycsb"),
            }
        )
    lab.scores.at_most("HTTP's time / the socket's", web.seconds / socket.seconds, 1.15, "x")


def timed_script(lab, gateways, kind):
    """The script loses the timestamps, so only its number of cells is checked."""
    source, shape = lab.standard_table(kind), lab.shape(kind)
    with lab.scratch(lab.roomy) as target:
        lab.settle()
        cost = gateways.happybase(source, target)
        if (cells := lab.driver.ask("checksum", target)["cells"]) != shape["rows"] * shape["columns"]:
            raise BenchError(f"the script copied {cells} cells of {source.name}")
    return cost


def thrift1(lab):
    """A call carries one timestamp. Those of ycsb differ from row to row; ycsb_at_once has just one."""
    with route(lab, "thrift", "thrift", warm_up="ycsb_at_once") as gateways:
        script, shared = lab.in_turn(
            {
                "happybase, 4 processes": partial(timed_script, lab, gateways, "ycsb_at_once"),
                "hbferry, shared timestamps": partial(lab.timed_copy, gateways.hbferry, "ycsb_at_once"),
            }
        )
        lab.scores.at_least("the script's time / ours, shared", script.seconds / shared.seconds, 1.5, "x")
        script, unshared = lab.in_turn(
            {
                "happybase, a tenth of ycsb": partial(timed_script, lab, gateways, "ycsb_tenth"),
                "hbferry, a timestamp a row": partial(lab.timed_copy, gateways.hbferry, "ycsb_tenth"),
            },
            repeat=1,
        )
    lab.scores.show("the same, a timestamp a row", f"{script.seconds / unshared.seconds:7.2f} x")


SECTIONS = {"gateway:rest": rest, "gateway:thrift1": thrift1, "gateway:http": http}
