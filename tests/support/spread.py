"""Clusters with a second region server in a process of its own."""

from contextlib import contextmanager
from urllib.parse import urlencode

from support.backends import realm
from support.cells import as_bytes
from support.clusters import Cluster, in_parallel
from support.realm import NAME, USER
from support.rig import finally_rig, port_block


class SpreadCluster(Cluster):
    def __init__(self, base):
        super().__init__(base)
        self.second_port = base + 7
        self.server_ports.append(self.second_port)
        self.env = self.env | {"RIG_HEAP": "1g"}
        # The usual local file system holds back the end of a log, which a kill would then lose.
        self.settings = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem"}

    def start_second(self, protection):
        """Under Kerberos each server has its own level of protection, so one cluster can try them all."""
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


class RestlessCluster(SpreadCluster):
    """A table's flush also sends its first region to the other server."""

    def admin(self, verb, table, row=b""):
        super().admin(verb, table, row)
        if verb == "flush":
            super().admin("move", table)


class SecureCluster(SpreadCluster):
    """It demands Kerberos. Its gateway does not."""

    def __init__(self, base):
        super().__init__(base)
        self.env["RIG_JAVA_OPTS"] += f" -Djava.security.krb5.conf={realm().configuration}"
        service = f"hbase/localhost@{NAME}"
        self.settings |= {f"{each}.security.authentication": "kerberos" for each in ("hadoop", "hbase")}
        self.settings["hbase.client.keytab.principal"] = service
        for role in ("master", "regionserver", "thrift", "client"):
            self.settings[f"hbase.{role}.kerberos.principal"] = service
            self.settings[f"hbase.{role}.keytab.file"] = realm().service_keytab

    def native_url(self, table, **changes):
        """None leaves a parameter out."""
        parameters = {"keytab": realm().keytab(), "principal": USER} | changes
        query = urlencode({key: value for key, value in parameters.items() if value is not None}, safe="/")
        return f"{super().native_url(table)}{'?' * bool(query)}{query}"


@contextmanager
def running(kind):
    with port_block() as base:
        cluster = kind(base)
        with finally_rig("down", cluster.name):
            cluster.boot(cluster.settings)
            yield cluster
