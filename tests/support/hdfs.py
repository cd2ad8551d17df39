"""Real HDFS, and a cluster on it. Both start on first use and end with the shared target."""

import getpass
import json
import urllib.request
import uuid
from functools import cache
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from support.clusters import QUICK_JVM, Cluster, running_pair
from support.rig import LOOPBACK, rig, started_once

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _rig_environment():
    return QUICK_JVM | {"RIG_HOME": str(running_pair()[1].folder), "RIG_HEAP": "768m"}


class Hdfs:
    """With a WebHDFS client that shares no code with hbferry."""

    def __init__(self, base):
        self.rpc_url = f"hdfs://{LOOPBACK}:{base}"
        self.web_port, self.data_port = base + 1, base + 4
        self.user = getpass.getuser()

    @staticmethod
    def new_folder():
        return f"/tests/{uuid.uuid4().hex[:12]}"

    def url(self, path):
        return f"webhdfs://{LOOPBACK}:{self.web_port}{quote(path)}"

    def ask(self, method, path, op, body=None, **parameters):
        query = urlencode({"op": op, "user.name": self.user} | parameters)
        url = f"http://{LOOPBACK}:{self.web_port}/webhdfs/v1{quote(path)}?{query}"
        try:
            reply = DIRECT.open(urllib.request.Request(url, method=method))
        except HTTPError as redirect:
            if redirect.code != 307:
                raise
            reply = DIRECT.open(urllib.request.Request(redirect.headers["Location"], body, method=method))
        with reply:
            return reply.read()

    def read(self, path):
        return self.ask("GET", path, "OPEN")

    def write(self, path, data, **parameters):
        self.ask("PUT", path, "CREATE", data, overwrite="true", **parameters)

    def get(self, path, op, **parameters):
        [answer] = json.loads(self.ask("GET", path, op, **parameters)).values()
        return answer

    def walk(self, folder, prefix=""):
        """Yields the relative name and the status of all that is in a folder."""
        for status in self.get(folder, "LISTSTATUS")["FileStatus"]:
            name = status["pathSuffix"]
            yield prefix + name, status
            if status["type"] == "DIRECTORY":
                yield from self.walk(f"{folder}/{name}", f"{prefix}{name}/")

    def names(self, folder):
        entries = json.loads(self.ask("GET", folder, "LISTSTATUS"))["FileStatuses"]["FileStatus"]
        return sorted(entry["pathSuffix"] for entry in entries)


@cache
def hdfs():
    record = running_pair()[1].folder / "hdfs.port"
    return Hdfs(started_once(record, lambda base: rig("hdfs", "hdfs", base, env=_rig_environment())))


def _cluster_at(base):
    cluster = Cluster(base)
    cluster.env = _rig_environment()
    return cluster


@cache
def cluster_on_hdfs():
    settings = {"hbase.rootdir": f"{hdfs().rpc_url}/hbase", "hbase.unsafe.stream.capability.enforce": "true"}
    record = running_pair()[1].folder / "on-hdfs.port"
    return _cluster_at(started_once(record, lambda base: _cluster_at(base).boot(settings)))
