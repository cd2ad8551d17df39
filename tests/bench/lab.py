"""What every section needs: warm servers at rest, loaded tables, and a check of each copy."""

import json
import shutil
from contextlib import ExitStack, closing, contextmanager
from functools import cache

from bench.driver import Driver
from bench.measure import BenchError, median
from bench.scores import Scores
from bench.servers import HOME, server, wait_for_rest
from bench.tools import Hbferry, Stock
from support.cells import now_ms

DAY_MS = 86_400_000
REGIONS = 4
ROWS_COLUMNS_AND_VALUE_BYTES = {
    "ycsb": (500_000, 10, 100),
    "narrow": (2_000_000, 1, 20),
    "blob": (5_000, 1, 100_000),
    "small": (10_000, 10, 100),
    "warmup": (150_000, 10, 100),
    "ycsb10": (5_000_000, 10, 100),
    "ycsb_tenth": (50_000, 10, 100),
    "ycsb_at_once": (500_000, 10, 100),
    "warmup_at_once": (150_000, 10, 100),
}


class Lab(ExitStack):
    def __init__(self, options, folder):
        super().__init__()
        self.options = options
        self.scores = Scores()
        self.stock = Stock(folder)
        self.hbferry = Hbferry(folder, options.hbferry_arguments)
        self._folder = folder
        self._servers = []
        self._loaded_at = now_ms() - DAY_MS
        self._source_checksum = cache(lambda name: self.driver.ask("checksum", self.source.table(name)))

    def start(self):
        self.source = self.enter_context(self._server("source"))
        self.driver = self.enter_context(closing(Driver(self.source, self._folder)))
        self.roomy = self.enter_context(self.target("roomy"))

    @contextmanager
    def _server(self, role):
        with server(role, self.options.keep) as started:
            self._servers.append(started)
            yield started
            self._servers.remove(started)

    @contextmanager
    def target(self, role):
        with self._server(role) as cluster:
            self._warm_up(cluster)
            yield cluster

    def _warm_up(self, cluster):
        """Lets the servers compile the paths that each tool takes."""
        warmed = HOME / cluster.name / "warmed"
        if not warmed.exists():
            source = self.standard_table("warmup")
            for copy in (self.stock.copy, self.hbferry_copy, self.hbferry_copy):
                with self.scratch(cluster) as target:
                    copy(source, target)
            warmed.touch()

    def hbferry_copy(self, source, target, *options):
        return self.hbferry.run("copy", source, target, *options)

    def shape(self, kind):
        rows, columns, value_bytes = ROWS_COLUMNS_AND_VALUE_BYTES[kind]
        rows = max(100, round(rows * self.options.scale))
        return {"rows": rows, "columns": columns, "value_bytes": value_bytes}

    def load(self, table, kind):
        """Tables of one kind that one invocation loads hold the same cells."""
        self.load_each([table], self.shape(kind) | {"one_stamp": kind.endswith("_at_once")})

    def load_each(self, tables, shape):
        staging = self._folder / "staging"
        self.driver.ask_of_each(
            "load", tables, shape=shape | {"loaded_at": self._loaded_at}, folder=str(staging)
        )
        shutil.rmtree(staging, ignore_errors=True)

    def standard_table(self, kind):
        """A source table that no section changes, loaded on first use."""
        table = self.source.table(kind)
        record = HOME / self.source.name / f"{kind}.shape"
        if not record.exists() or json.loads(record.read_text()) != self.shape(kind):
            record.unlink(missing_ok=True)
            self.driver.ask("recreate", table, regions=REGIONS)
            self.load(table, kind)
            record.write_text(json.dumps(self.shape(kind)))
        return table

    @contextmanager
    def scratch(self, cluster, kind=None, regions=REGIONS, name=None):
        """A table under a new name, so that no client holds stale locations for it."""
        table = cluster.table(name)
        self.driver.ask("recreate", table, regions=regions)
        try:
            if kind:
                self.load(table, kind)
            yield table
        finally:
            self.driver.ask("drop", table)

    @contextmanager
    def equal_pair(self, kind):
        """A source that may be changed, and a target of the same name and contents."""
        with (
            self.scratch(self.source, kind) as source,
            self.scratch(self.roomy, kind, name=source.name) as target,
        ):
            yield source, target

    def settle(self):
        """Keeps the flushes and compactions of one run out of the next."""
        for each in self._servers:
            self.driver.ask("settle", cluster=each.zookeeper_port)
        wait_for_rest(self._servers)

    def check(self, source, target, application_cells=0):
        if source.name in ROWS_COLUMNS_AND_VALUE_BYTES:
            expected = self._source_checksum(source.name)
        else:
            expected = self.driver.ask("checksum", source)
        expected = expected | {"application_cells": application_cells}
        found = self.driver.ask("checksum", target)
        if found != expected or not found["cells"]:
            raise BenchError(f"the copy of {source.name} is wrong: expected {expected}, found {found}")

    def in_turn(self, contestants, repeat=3):
        """Calls each function of {label: function} several times, and gives the medians in order."""
        samples = {label: [] for label in contestants}
        order = list(contestants)
        for _ in range(self.options.repeat or repeat):
            for label in order:
                samples[label].append(contestants[label]())
                self.scores.show(label, samples[label][-1])
            order.reverse()
        medians = {label: median(each) for label, each in samples.items()}
        if len(samples[order[0]]) > 1:
            for label, figure in medians.items():
                self.scores.show(f"{label}, median", figure)
        return list(medians.values())

    def timed_copy(self, copy, kind, *options):
        """The cost of copy(source, target, *options) into an empty table of the roomy target."""
        source = self.standard_table(kind)
        with self.scratch(self.roomy) as target:
            self.settle()
            cost = copy(source, target, *options)
            self.check(source, target)
        return cost
