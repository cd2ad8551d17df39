"""The benchmark's clusters, and the record that lets one invocation leave them up for the next."""

import json
import os
import socket
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.measure import share_of_a_core
from support.clusters import Cluster
from support.rig import LOOPBACK, finally_rig, port_block, rig

HOME = Path(os.environ.setdefault("RIG_HOME", f"{tempfile.gettempdir()}/hbferry-bench-{os.getuid()}"))

# Dropped tables and old logs would otherwise stay on the disk for minutes, gigabytes of them.
NO_ARCHIVE = {
    "hbase.master.hfilecleaner.ttl": 0,
    "hbase.master.logcleaner.ttl": 0,
    "hbase.master.cleaner.interval": 30_000,
}
SMALL_MEMSTORES = {
    "hbase.hregion.memstore.flush.size": 8 << 20,
    "hbase.hregion.memstore.block.multiplier": 2,
    "hbase.hstore.blockingStoreFiles": 8,
}
HEAP_AND_SETTINGS = {
    "source": ("4g", {}),
    "roomy": ("4g", {}),
    "tight": ("1g", SMALL_MEMSTORES),
    "small-heap": ("384m", {}),
    "tight-heap": ("256m", SMALL_MEMSTORES),
}

AT_REST_SHARE = 0.1
REST_PATIENCE_SECONDS = 120


class Server(Cluster):
    """A cluster with HBase's and Java's default settings, but for those of its role."""

    def __init__(self, role, base):
        super().__init__(base, quick=False)
        self.role = role

    def start_anew(self):
        heap, settings = HEAP_AND_SETTINGS[self.role]
        pairs = [f"{key}={value}" for key, value in (NO_ARCHIVE | settings).items()]
        self.rig("down")
        rig("up", self.name, self.zookeeper_port, *pairs, env={"RIG_HEAP": heap})
        self.rig("gateway", "thrift2", self.port)

    def is_up(self):
        with socket.socket() as probe:
            return (HOME / self.name).exists() and probe.connect_ex((LOOPBACK, self.port)) == 0

    def pids(self):
        return [int(file.read_text()) for file in (HOME / self.name).glob("*.pid")]

    def figures(self):
        """The region server's own metrics, which are up to 15 seconds old."""
        bean = "Hadoop:service=HBase,name=RegionServer,sub=Server"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{LOOPBACK}:{self.info_port}/jmx?qry={bean}") as reply:
            return json.load(reply)["beans"][0]


def wait_for_rest(servers):
    """Waits out work that no admin call shows: queued compactions, cleaners, the disk, the compiler."""
    os.sync()
    pids = [pid for server in servers for pid in server.pids()]
    deadline = time.monotonic() + REST_PATIENCE_SECONDS
    while share_of_a_core(pids, 0.5) > AT_REST_SHARE and time.monotonic() < deadline:
        pass


def _kept(role):
    record = HOME / f"kept-{role}"
    return Server(role, int(record.read_text())) if record.exists() else None


@contextmanager
def server(role, keep):
    """Yields the kept cluster of that role, or else a new one, which stays up afterwards if `keep`."""
    if (kept := _kept(role)) and kept.is_up():
        yield kept
        return
    with ExitStack() as stack:
        new = Server(role, stack.enter_context(port_block()))
        if keep:
            remove_kept(role)
            HOME.mkdir(parents=True, exist_ok=True)
            (HOME / f"kept-{role}").write_text(str(new.zookeeper_port))
        else:
            stack.enter_context(finally_rig("down", new.name))
        new.start_anew()
        yield new


def kept_servers():
    return [kept for role in HEAP_AND_SETTINGS if (kept := _kept(role))]


def remove_kept(role):
    if kept := _kept(role):
        kept.rig("down")
        (HOME / f"kept-{role}").unlink()
