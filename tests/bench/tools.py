"""The command lines of the contestants."""

import shutil
import signal
from contextlib import contextmanager

from bench.measure import BenchError, measure, require_success, spawn
from support.ferry import BINARY
from support.rig import LOOPBACK

# By default the local runner maps one region at a time and looks for the end of the job every 5 s.
FAIR_LOCAL_RUNNER = (
    "-Dmapreduce.local.map.tasks.maximum=4",
    "-Dmapreduce.local.reduce.tasks.maximum=2",
    "-Dmapreduce.client.completion.pollinterval=100",
    "-Dmapreduce.client.progressmonitor.pollinterval=100",
)
MOST_VERSIONS = 50
ALL_VERSIONS = f"--versions={MOST_VERSIONS}"


def _quorum(table):
    return f"{LOOPBACK}:{table.cluster.zookeeper_port}:/hbase"


class Stock:
    """HBase's MapReduce tools."""

    def __init__(self, folder):
        self._log = folder / "stock.log"
        self._hashes = folder / "hashes"
        self._hfiles = folder / "hfiles"

    def _run(self, cluster, tool, *args):
        main_class = f"org.apache.hadoop.hbase.{tool if '.' in tool else f'mapreduce.{tool}'}"
        return measure(cluster.java_command(main_class, *FAIR_LOCAL_RUNNER, *args), self._log)

    def copy(self, source, target, *options):
        peer = (f"--peer.adr={_quorum(target)}", f"--new.name={target.name}")
        return self._run(source.cluster, "CopyTable", ALL_VERSIONS, *peer, *options, source.name)

    def export(self, source, folder):
        return self._run(source.cluster, "Export", source.name, str(folder), str(MOST_VERSIONS))

    def import_export(self, folder, target):
        return self._run(target.cluster, "Import", target.name, folder)

    def import_tsv(self, path, columns, timestamp, target, *keys):
        keys += (f"-Dimporttsv.columns={columns}", f"-Dimporttsv.timestamp={timestamp}")
        return self._run(target.cluster, "ImportTsv", *keys, target.name, str(path))

    def _then_load(self, writing, target):
        loading = self._run(target.cluster, "tool.LoadIncrementalHFiles", str(self._hfiles), target.name)
        shutil.rmtree(self._hfiles)
        return writing.then(loading)

    def bulk_import(self, folder, target):
        output = f"-Dimport.bulk.output={self._hfiles}"
        return self._then_load(self._run(target.cluster, "Import", output, target.name, folder), target)

    def bulk_import_tsv(self, path, columns, timestamp, target):
        output = f"-Dimporttsv.bulk.output={self._hfiles}"
        return self._then_load(self.import_tsv(path, columns, timestamp, target, output), target)

    def export_snapshot(self, name, source, target):
        options = ("-snapshot", name, "-copy-to", f"file://{target.folder}/data", "-mappers", "4")
        # A local disk has no checksums to compare.
        return self._run(source, "snapshot.ExportSnapshot", *options, "-no-checksum-verify")

    def verify(self, source, target):
        shutil.rmtree(self._hashes, ignore_errors=True)
        hashing = self._run(source.cluster, "HashTable", ALL_VERSIONS, source.name, str(self._hashes))
        options = ("--dryrun=true", f"--sourcezkcluster={_quorum(source)}")
        comparing = self._run(
            target.cluster, "SyncTable", *options, str(self._hashes), source.name, target.name
        )
        counters = self._log.read_text()
        if "HASHES_MATCHED=" not in counters or "HASHES_NOT_MATCHED=" in counters:
            raise BenchError("SyncTable did not find the tables equal")
        return hashing.then(comparing)


class Hbferry:
    """hbferry with its defaults, but for the target's info port, and job state in a folder of its own."""

    def __init__(self, folder, extra_arguments):
        self.log = folder / "hbferry.log"
        self._home = folder / "home"
        self._config = folder / "hbferry.conf"
        self._extra_arguments = extra_arguments

    def _command(self, verb, source, target, options):
        self._config.write_text(f"[defaults]\ninfo-port={target.cluster.info_port}\n")
        arguments = (verb, source.url, target.url, *map(str, options), *self._extra_arguments)
        return ["env", f"XDG_STATE_HOME={self._home}", str(BINARY), *arguments, f"--config={self._config}"]

    def run(self, verb, source, target, *options):
        return measure(self._command(verb, source, target, options), self.log)

    def inspect(self, path):
        return measure([str(BINARY), "inspect", str(path), "--json", "--config=/dev/null"], self.log)

    @contextmanager
    def following(self, source, target):
        process = spawn(self._command("sync", source, target, ()), self.log)
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
        require_success(process, self.log)

    def forget_jobs(self):
        shutil.rmtree(self._home, ignore_errors=True)

    def state_bytes(self):
        return sum(file.stat().st_size for file in self._home.rglob("*") if file.is_file())
