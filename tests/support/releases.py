"""Clusters of older HBase releases, which start on first use and end with the shared target."""

import json
import urllib.request
from functools import cache
from urllib.error import HTTPError

from support.client import DEFAULT_FAMILIES, Table
from support.clusters import NEWEST, Cluster, running_pair
from support.ferry import wait_until
from support.rig import LOOPBACK, started_once
from support.rpc import ask, regions_of

OLDEST = "1.4.13"
RELEASES = (OLDEST, "2.4.17", NEWEST)


class OldTable(Table):
    """HBase 1's Thrift2 has no schema calls, so these go through REST."""

    def _schema(self, body=None):
        url = f"http://{LOOPBACK}:{self.cluster.shared_gateway('rest', 'rest')}/{self.name}/schema"
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return reply.read()

    def create(self, families=None):
        columns = [
            {"name": name} | {key: str(value) for key, value in settings.items()}
            for name, settings in (families or DEFAULT_FAMILIES).items()
        ]
        self._schema({"name": self.name, "ColumnSchema": columns})
        return self

    def create_in_regions(self, count):
        """With family f, and regions that share all keys evenly."""
        tool = "org.apache.hadoop.hbase.util.RegionSplitter"
        self.cluster.rig("java", tool, self.name, "UniformSplit", "-c", count, "-f", "f")
        return self

    def exists(self):
        try:
            return bool(self._schema())
        except HTTPError as error:
            if error.code != 404:
                raise
            return False

    def families(self):
        return {family.pop("name"): family for family in json.loads(self._schema())["ColumnSchema"]}


class OlderCluster(Cluster):
    """It has no admin server, so its tables can be flushed and compacted, and no more."""

    def __init__(self, base, release, home):
        super().__init__(base)
        self.release = release
        self.env = self.env | {"RIG_VERSION": release, "RIG_HOME": str(home), "RIG_HEAP": "1g"}

    def table(self, name=None):
        table = super().table(name)
        return OldTable(self, table.name) if self.release == OLDEST else table

    def admin(self, verb, table, row=b""):
        def each_region(method, request):
            regions = regions_of(self.table(table))
            return [ask(self, "AdminService", method, {1: [each]} | request).body for each in regions]

        def is_at_rest():
            return not any(any(info[2]) for info in each_region("GetRegionInfo", {2: [1]}))

        each_region("FlushRegion", {})
        if verb != "flush":
            assert verb == "compact"
            wait_until(is_at_rest, "other compactions")
            each_region("CompactRegion", {2: [1]})
            wait_until(is_at_rest, "the compaction")

    def _start_services(self):
        self.rig("gateway", "thrift2", self.port)


class SeenThroughNewest(OlderCluster):
    """The same cluster behind a gateway of the newest release, which knows every kind of marker."""

    def __init__(self, release):
        older = cluster_of(release)
        super().__init__(older.zookeeper_port, release, older.folder.parent)
        self.env |= {"RIG_CLIENT": NEWEST}
        self.port = self.shared_gateway("newest", "thrift2")

    def table(self, name=None):
        return Cluster.table(self, name)


@cache
def cluster_of(release):
    target = running_pair()[1]
    if release == NEWEST:
        return target
    home = target.folder
    base = started_once(home / f"{release}.port", lambda base: OlderCluster(base, release, home).boot({}))
    return OlderCluster(base, release, home)
