"""HBase's own MapReduce tools, on a Hadoop that has every codec."""

import platform
import re
import subprocess
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

from support import ROOT
from support.ferry import direct_environment
from support.rig import once, rig

PACKAGE = "org.apache.hadoop.hbase.mapreduce."
POM = ROOT / "tests/rig/hadoop3.xml"


def _fetch_hadoop(folder):
    goal = ["dependency:copy-dependencies", "-DexcludeTransitive", f"-DoutputDirectory={folder}"]
    subprocess.run(["mvn", "-B", "-q", "-f", POM, *goal, f"-DmarkersDirectory={folder}"], check=True)
    [donor] = folder.glob("hadoop-apache-*.jar")
    machine = platform.machine().replace("x86_64", "amd64")
    with zipfile.ZipFile(donor) as jar:
        (folder / "libhadoop.so").write_bytes(jar.read(f"nativelib/Linux-{machine}/libhadoop.so"))
    donor.unlink()
    return folder


def class_name(tool):
    if "." in tool:
        return tool
    return PACKAGE + ("replication." if tool == "VerifyReplication" else "") + tool


class StockTools:
    def __init__(self, process, log):
        self._process = process
        self._log = log
        self.folder = log.parent

    def run(self, tool, *args, expect=0):
        """Gives the job's counters, and leaves all that it printed in `output`."""
        __tracebackhide__ = True
        start = self._log.stat().st_size
        print(class_name(tool), *args, sep="\0", file=self._process.stdin, flush=True)
        status = self._process.stdout.readline().strip()
        log = self.output = self._log.read_bytes()[start:].decode(errors="replace")
        assert status == str(expect), f"{tool} ended with {status!r}:\n{log[-6000:]}"
        return {name: int(count) for name, count in re.findall(r"^\t\t(.+)=(\d+)$", log, re.MULTILINE)}


def stock_tools(cluster, folder):
    """One JVM that runs any number of tools as clients of the cluster."""
    hbase = Path(rig("jars"))
    hadoop = hbase.parent / f"hadoop-{zlib.crc32(POM.read_bytes())}"
    once(f"{hadoop}.lock", lambda: _fetch_hadoop(hadoop))
    jars = [
        *hadoop.glob("*.jar"),
        *(jar for jar in hbase.glob("*.jar") if not jar.name.startswith("hadoop-")),
    ]
    path = ":".join(map(str, [cluster.folder / "server", *jars]))
    return tool_server(cluster, folder, "-cp", path, f"-Djava.library.path={hadoop}")


@contextmanager
def tool_server(cluster, folder, *java_options):
    """With no options, on the Hadoop that HBase's jars bring."""
    command = cluster.java_command(*java_options, ROOT / "tests/rig/ToolServer.java")
    log = folder / "stock.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command,
            env=direct_environment() | cluster.env,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            yield StockTools(process, log)
        finally:
            process.kill()
