"""Every command by every way, on tables of odd shapes, beside the stock tool. One run each."""

import json
import re
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench.files import as_files, scratch_folder
from bench.link import far_away
from bench.measure import BenchError, Cost
from support import ROOT
from support.cells import now_ms
from support.rig import LOOPBACK

RESULTS = ROOT / "build/bench-wide.json"
STOCK, NATIVE, BULK = "stock", "hbase://", "--bulk"
BACK_ENDS = ("Thrift2", NATIVE, "REST", "Thrift1")
FORMATS = ("tsv", "csv", "jsonl", "hfile")
WAYS = (*BACK_ENDS, BULK)
WAYS_OF_COMMANDS = {
    "copy": WAYS,
    # Through the others it is a sweep, which reads what verify does.
    "sync": ("Thrift2", NATIVE),
    "verify": BACK_ENDS,
    "export": BACK_ENDS + FORMATS,
    "import": WAYS + FORMATS,
}
GATEWAYS = {"REST": ("rest", "rest"), "Thrift1": ("thrift", "thrift")}


@dataclass(frozen=True)
class Input:
    title: str
    rows: int = 100_000
    columns: int = 10
    versions: int = 1
    prefix_bytes: int = 0
    regions: int = 4
    tables: int = 1
    others_rows: int = 0
    is_far: bool = False
    one_stamp: bool = True
    commands: tuple = tuple(WAYS_OF_COMMANDS)
    ways: tuple = WAYS


# A format sees only the shape of the cells.
INPUTS = {
    "tenfold": Input("ten times ycsb", rows=5_000_000, one_stamp=False, ways=("Thrift2", NATIVE, BULK)),
    "one-region": Input("ycsb in one region", rows=500_000, regions=1),
    "regions": Input("500 regions", regions=500),
    "prefix": Input("keys with a prefix of 200 bytes", prefix_bytes=200, ways=WAYS + FORMATS),
    "columns": Input("rows of 100,000 columns", rows=12, columns=100_000, ways=WAYS + FORMATS),
    "versions": Input("50 versions", rows=2_000, versions=50, ways=WAYS + FORMATS),
    "full": Input("a full target", others_rows=210_000, commands=("copy", "import")),
    "tables": Input("200 tables", rows=500, regions=1, tables=200),
    "far": Input("a round trip of 30 ms", rows=200_000, is_far=True),
}


def read_results():
    """{input: {command: {way: [our cost, the stock tool's in the same run]}}}"""
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def record(name, command, way, costs):
    results = read_results()
    results.setdefault(name, {}).setdefault(command, {})[way] = costs
    RESULTS.write_text(json.dumps(results))


def gateway_port(cluster, way):
    return cluster.shared_gateway(way, GATEWAYS[way][0]) if way in GATEWAYS else cluster.port


def stem_of(tables):
    return tables[0].name.rpartition("_")[0]


def address(way, tables, *, is_target=False):
    """Of the one table, or a pattern for all."""
    cluster, name = tables[0].cluster, tables[0].name
    if len(tables) > 1:
        name = "*" if is_target else f"{stem_of(tables)}_*"
    if way in GATEWAYS:
        url = f"{GATEWAYS[way][1]}://{LOOPBACK}:{gateway_port(cluster, way)}/{name}"
    else:
        url = cluster.gateway_url(name) if way == "Thrift2" else cluster.native_url(name)
    return SimpleNamespace(url=url, cluster=cluster)


def warm_up_gateways(lab):
    for way in GATEWAYS:
        if not (warmed := lab.roomy.folder / f"{way}.warmed").exists():
            with lab.scratch(lab.source, "warmup_at_once") as source:
                for _ in range(2):
                    with lab.scratch(lab.roomy) as target:
                        lab.hbferry_copy(address(way, [source]), address(way, [target]))
            warmed.touch()


class Trial:
    """All jobs on one input. Of many tables, the stock tool does one, and its time counts for each."""

    def __init__(self, lab, name, folder):
        self._lab = lab
        self._name = name
        self._given = given = INPUTS[name]
        self._folder = folder
        self._shape = {"value_bytes": 100, "rows": max(1, round(given.rows * lab.options.scale))} | {
            name: getattr(given, name) for name in ("columns", "versions", "prefix_bytes", "one_stamp")
        }
        self.costs = {}

    def _wants(self, command, way):
        if way == STOCK:
            return any(self._wants(command, each) for each in self._given.ways)
        is_chosen = re.search(self._lab.options.only, f"{command} {way}")
        return way in WAYS_OF_COMMANDS[command] and is_chosen and command in self._given.commands

    @contextmanager
    def _tables(self, cluster, count, stem=None):
        stem = stem or cluster.table().name
        tables = [cluster.table(f"{stem}_{number}") for number in range(count)]
        self._lab.driver.ask_of_each("recreate", tables, regions=self._given.regions, shape=self._shape)
        try:
            yield tables
        finally:
            self._lab.driver.ask_of_each("drop", tables)

    def _checksums(self, tables):
        return [Counter(each) for each in self._lab.driver.ask_of_each("checksum", tables)]

    @contextmanager
    def _target(self, way):
        """Tables that must hold the source's cells in the end, beside any of their own."""
        count = 1 if way == STOCK else self._given.tables
        # The tables of an export keep their names.
        stem = stem_of(self._source) if count > 1 else None
        with self._tables(self._lab.roomy, count, stem) as tables:
            if self._given.others_rows:
                self._lab.load_each(tables, self._shape | {"rows": self._given.others_rows})
            own = self._checksums(tables[:1])[0]
            yield tables
            for found in self._checksums(tables):
                if any((found[key] - own[key] - self._expected[key]) % 2**64 for key in found):
                    raise BenchError(f"by {way}: expected {self._expected} and {own}, found {found}")

    def _time(self, command, way, far_cluster, run):
        link = nullcontext()
        if self._given.is_far and far_cluster is not None:
            own_ports = range(far_cluster.zookeeper_port, far_cluster.port + 1)
            link = far_away([*own_ports, *(gateway_port(far_cluster, each) for each in GATEWAYS)])
        if command in ("copy", "verify", "import") or command not in self.costs:
            self._lab.settle()
        with link:
            cost = run()
        if way == STOCK:
            times = self._given.tables
            cost = Cost(cost.seconds * times, cost.cpu_seconds * times, cost.peak_mb)
        self.costs.setdefault(command, {})[way] = cost
        self._lab.scores.show(f"{command} {way}", cost)
        if way != STOCK:
            record(self._name, command, way, [cost, self.costs[command][STOCK]])

    def _staging(self, way):
        return (BULK, self._folder / "staging") if way == BULK else ()

    def _copy_and_compare(self, way):
        stock, ours, source = self._lab.stock, self._lab.hbferry.run, self._source
        with self._target(way) as target:
            if way == STOCK:
                pair = (source[0], target[0])
                copy, verify = partial(stock.copy, *pair), partial(stock.verify, *pair)
                sync = partial(copy, f"--starttime={now_ms()}")
            else:
                pair = (address(way, source), address(way, target, is_target=True))
                copy = partial(ours, "copy", *pair, *self._staging(way))
                sync, verify = partial(ours, "sync", *pair, "--once"), partial(ours, "verify", *pair)
            self._time("copy", way, self._lab.roomy, copy)
            if self._wants("sync", way):
                self._time("sync", way, self._lab.roomy, sync)
            if self._wants("verify", way):
                # SyncTable runs beside the target, and only hashes cross the link.
                self._time("verify", way, None if way == STOCK else self._lab.roomy, verify)

    def _export(self, way, out):
        if way == STOCK:
            return self._lab.stock.export(self._source[0], out)
        options = ("--format", way) if way in FORMATS else ()
        files = as_files(out, self._lab.source)
        return self._lab.hbferry.run("export", address(way, self._source), files, *options)

    def _export_and_import(self, way):
        out = Path(tempfile.mkdtemp(dir=self._folder)) / (f"out.{way}" if way in FORMATS else "out")
        if self._wants("export", way):
            self._time("export", way, self._lab.source, partial(self._export, way, out))
        else:
            self._export(way, out)
        if self._wants("import", way):
            with self._target(way) as target:
                if way == STOCK:
                    run = partial(self._lab.stock.import_export, str(out), target[0])
                else:
                    pair = (as_files(out, self._lab.roomy), address(way, target, is_target=True))
                    run = partial(self._lab.hbferry.run, "import", *pair, *self._staging(way))
                self._time("import", way, self._lab.roomy, run)
        shutil.rmtree(out)

    def _try_way(self, way):
        self._lab.hbferry.forget_jobs()
        if any(self._wants(command, way) for command in ("copy", "sync", "verify")):
            self._copy_and_compare(way)
        if any(self._wants(command, way) for command in ("export", "import")):
            self._export_and_import(way)

    def run(self):
        with self._tables(self._lab.source, self._given.tables) as self._source:
            self._lab.load_each(self._source, self._shape)
            self._expected = self._checksums(self._source[:1])[0]
            self._try_way(STOCK)
            failures = []
            for way in self._given.ways:
                try:
                    self._try_way(way)
                except BenchError as error:
                    failures.append(str(error))
            if failures:
                raise BenchError("\n".join(failures))


def measure_input(lab, name):
    warm_up_gateways(lab)
    with scratch_folder() as folder:
        trial = Trial(lab, name, folder)
        trial.run()
    for command, costs in trial.costs.items():
        stock = costs.pop(STOCK)
        slowest = max(costs, key=costs.get)
        lab.scores.at_least(
            f"{command}, slowest way: {slowest}", stock.seconds / costs[slowest].seconds, 1, "x"
        )


SECTIONS = {f"wide:{name}": partial(measure_input, name=name) for name in INPUTS}
