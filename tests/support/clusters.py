"""Starts real HBase clusters and always removes them.

`python -m support.clusters COMMAND...` runs a command beside a pair, which it names in HBFERRY_CLUSTERS.
With no command it prints that setting and keeps the pair up until interrupted.
"""

import os
import signal
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from support.client import Table
from support.rig import LOOPBACK, SCRIPT, finally_rig, port_block, rig, started_once

REUSE_VARIABLE = "HBFERRY_CLUSTERS"
# If set, a table's address is an hbase:// one.
NATIVE_VARIABLE = "HBFERRY_NATIVE"
NEWEST = "2.6.1"

# Tests make many small tables and seldom run long enough to repay the optimising compiler.
QUICK_SETTINGS = {
    "hbase.procedure.remote.dispatcher.delay.msec": 5,
    "hbase.client.pause": 40,
    "hbase.hregion.memstore.mslab.enabled": "false",
    "hbase.hfile.compaction.discharger.interval": 1000,
}
QUICK_JVM = {"RIG_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=128m", "RIG_HEAP": "2g"}
SHARED_GATEWAY_HEAP = "512m"


def _pairs(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def in_parallel(*jobs):
    with ThreadPoolExecutor() as pool:
        for job in [pool.submit(job) for job in jobs]:
            job.result()


class Gateway:
    def __init__(self, cluster, port):
        self.cluster = cluster
        self.port = port

    def url(self, table):
        return f"thrift://{LOOPBACK}:{self.port}/{table}"

    def kill(self):
        self.cluster.rig("stop", self.port)

    def start(self):
        self.cluster.rig("start", self.port)


class Cluster:
    """One HBase process with an unframed binary Thrift2 gateway at `port`."""

    release = NEWEST

    def __init__(self, base, quick=True):
        self.name = f"at{base}"
        self.zookeeper_port = base
        self.master_port = base + 1
        self.server_port = base + 3
        self.server_ports = [self.server_port]
        self.info_port = base + 4
        self.admin_port = base + 5
        self.port = base + 6
        self.quick = quick
        self.env = QUICK_JVM if quick else {}

    def rig(self, verb, *args, **env):
        return rig(verb, self.name, *args, env=self.env | env)

    @cached_property
    def folder(self):
        """Holds its data and logs. What keeps a .pid file here ends with the cluster."""
        return Path(self.rig("folder"))

    def java_command(self, main_class, *args):
        """The command line that runs a class as a client of this cluster."""
        return [SCRIPT, "java", self.name, main_class, *args]

    def url(self, table):
        return self.native_url(table) if os.environ.get(NATIVE_VARIABLE) else self.gateway_url(table)

    def gateway_url(self, table):
        return Gateway(self, self.port).url(getattr(table, "name", table))

    def native_url(self, table):
        return f"hbase://{LOOPBACK}:{self.zookeeper_port}/{getattr(table, 'name', table)}"

    def table(self, name=None):
        return Table(self, name or f"t{uuid.uuid4().hex[:12]}")

    @contextmanager
    def gateway(self, settings=None, *, framed=False, compact=False, api="thrift2"):
        """One more gateway, which the caller may kill without troubling other tests."""
        wire = {"hbase.regionserver.thrift.framed": framed, "hbase.regionserver.thrift.compact": compact}
        with port_block() as port, finally_rig("stop", self.name, port):
            self.rig("gateway", api, port, *_pairs(wire | (settings or {})))
            yield Gateway(self, port)

    def shared_gateway(self, name, api, settings=None, java_options=""):
        """The port of a gateway that starts on first use and stays for all tests, so none may kill it."""
        env = {"RIG_JAVA_OPTS": f"{self.env.get('RIG_JAVA_OPTS', '')} {java_options}"}
        if self.quick:
            env["RIG_HEAP"] = SHARED_GATEWAY_HEAP
        return started_once(
            self.folder / f"{name}.port",
            lambda port: self.rig("gateway", api, port, *_pairs(settings or {}), **env),
        )

    def stop(self):
        """Stops HBase and keeps its data. The gateways stay up."""
        self.rig("stop")

    def start(self):
        self.rig("start")

    def admin(self, verb, table, row=b""):
        with socket.create_connection((LOOPBACK, self.admin_port)) as connection:
            connection.sendall(f"{verb} {table} {row.hex()}\n".encode())
            with connection.makefile() as reply:
                answer = reply.read()
        if answer != "ok":
            raise RuntimeError(f"{verb} {table}: {answer}")

    def boot(self, settings):
        self.rig("down")
        self.rig("up", self.zookeeper_port, *_pairs((QUICK_SETTINGS if self.quick else {}) | settings))
        self._start_services()

    def _start_services(self):
        in_parallel(
            lambda: self.rig("gateway", "thrift2", self.port), lambda: self.rig("admin", self.admin_port)
        )


@contextmanager
def started(*settings, quick=True):
    """Yields a new cluster for each dictionary of settings. `quick=False` keeps the stock tuning."""
    with ExitStack() as stack:
        clusters = [Cluster(stack.enter_context(port_block()), quick) for _ in settings]
        for cluster in clusters:
            stack.enter_context(finally_rig("down", cluster.name))
        in_parallel(*(lambda c=c, s=s: c.boot(s) for c, s in zip(clusters, settings, strict=True)))
        yield clusters


def running_pair():
    return [Cluster(int(base)) for base in os.environ[REUSE_VARIABLE].split(",")]


@contextmanager
def shared_pair():
    """Yields the source and target that the environment names, or starts two and names them there."""
    if os.environ.get(REUSE_VARIABLE):
        yield running_pair()
        return
    with started({}, {}) as pair:
        os.environ[REUSE_VARIABLE] = ",".join(str(cluster.zookeeper_port) for cluster in pair)
        try:
            yield pair
        finally:
            del os.environ[REUSE_VARIABLE]


def main(command):
    with suppress(KeyboardInterrupt), shared_pair():
        if command:
            return subprocess.call(command)
        print(f"export {REUSE_VARIABLE}={os.environ[REUSE_VARIABLE]}", flush=True)
        signal.pause()
    return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
