"""A cluster that demands Kerberos, with a second region server in a process of its own."""

from contextlib import contextmanager
from urllib.parse import urlencode

from support.backends import realm
from support.cells import as_bytes
from support.clusters import Cluster, in_parallel
from support.realm import NAME, USER
from support.rig import finally_rig, port_block


class SpreadCluster(Cluster):
    """Its gateway demands no login itself."""

    def __init__(self, base):
        super().__init__(base)
        self.second_port = base + 7
        krb5 = f"-Djava.security.krb5.conf={realm().configuration}"
        self.env = self.env | {"RIG_JAVA_OPTS": f"{self.env['RIG_JAVA_OPTS']} {krb5}", "RIG_HEAP": "1g"}

    def native_url(self, table, **changes):
        """None leaves a parameter out."""
        parameters = {"keytab": realm().keytab(), "principal": USER} | changes
        query = urlencode({key: value for key, value in parameters.items() if value is not None}, safe="/")
        return f"{super().native_url(table)}{'?' * bool(query)}{query}"

    def start_second(self, protection):
        self.rig("regionserver", self.second_port, f"hbase.rpc.protection={protection},authentication")

    def kill_second(self):
        self.rig("stop", self.second_port)

    def port_of(self, table, row):
        """Of the server that holds the row."""
        return table.call("getRegionLocation", table.name.encode(), as_bytes(row), True).serverName.port

    def place(self, table, row, port):
        if self.port_of(table, row) != port:
            table.move(row)
        assert self.port_of(table, row) == port

    def _start_services(self):
        in_parallel(
            lambda: self.start_second("privacy"),
            lambda: self.rig("gateway", "thrift2", self.port),
            lambda: self.rig("admin", self.admin_port),
        )


def _settings():
    settings = {
        "hadoop.security.authentication": "kerberos",
        "hbase.security.authentication": "kerberos",
        # The usual local file system holds back the end of a log, which a kill would then lose.
        "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "hbase.client.keytab.principal": f"hbase/localhost@{NAME}",
    }
    for role in ("master", "regionserver", "thrift", "client"):
        settings[f"hbase.{role}.kerberos.principal"] = f"hbase/localhost@{NAME}"
        settings[f"hbase.{role}.keytab.file"] = realm().service_keytab
    return settings


@contextmanager
def spread_cluster():
    with port_block() as base:
        cluster = SpreadCluster(base)
        with finally_rig("down", cluster.name):
            cluster.boot(_settings())
            yield cluster
