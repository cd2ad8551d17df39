"""Many histories in one pair of tables, in rounds: the writers, then housekeeping, then a pass."""

import random
from collections import Counter, defaultdict

from support.cells import Kind
from support.histories.judge import Judge
from support.histories.passes import COMMANDS, KILLS, Passes
from support.histories.writers import VERSIONS, Writers
from support.pairs import Pair
from support.rpc_proxy import RpcProxy

WRITES_A_ROUND = 2
# The judge must know when markers vanish, so HBase may not compact on its own.
NO_MINOR_COMPACTIONS = {"hbase.hstore.compaction.min": 1000, "hbase.hstore.blockingStoreFiles": 1000}


def _create(cluster, side, count):
    families = {name: {"VERSIONS": limits[side]} for name, limits in VERSIONS.items()}
    return cluster.table().create(families, [_row(count // 2)], NO_MINOR_COMPACTIONS)


def _row(number):
    return f"h{number:05}".encode()


def _by_row(cells):
    rows = defaultdict(set)
    for cell in cells:
        rows[cell.row].add(cell)
    return rows


def _markers(table):
    return _by_row(cell for cell in table.stream(raw=True) if cell.kind != Kind.PUT)


def _apply(table, writes):
    table.put([cell for cell in writes if cell.kind == Kind.PUT])
    table.delete([cell for cell in writes if cell.kind != Kind.PUT])


class Trial:
    def __init__(
        self, ferry, source, target, target_proxy, *, seed, count, policy, value_bytes=0, options=()
    ):
        self.tally = Counter()
        self._random = random.Random(seed)
        self._pair = Pair(ferry, _create(source, 0, count), _create(target, 1, count))
        if isinstance(target_proxy, RpcProxy):
            self._pair.addresses[0] = source.native_url(self._pair.source)
        self._passes = Passes(
            self._pair, target_proxy, ("--on-conflict", policy, "--max-delete", 1_000_000, *options)
        )
        self._writers = [Writers(seed, _row(number), value_bytes) for number in range(count)]
        self._judges = {each.row: Judge(each.row, policy, self.tally) for each in self._writers}
        self._interrupted = False

    def play(self):
        """Kills a pass at every step of the protocol, with writes and whole passes in between."""
        self.round("copy", kill=self._random.choice((None, *KILLS[:3])))
        self.round("sweep")
        for kill in self._random.sample(KILLS, len(KILLS)):
            # Deletes come from markers that only a sweep is sure to find.
            command = "sweep" if kill.call == "deleteMultiple" else self._random.choice(("sweep", "catch-up"))
            self.round(command, kill=kill)
            self.round(self._random.choice(list(COMMANDS)), race=self._random.random() < 0.3)
            if self._random.random() < 0.6:
                self.round("sweep")
                self._pass("sweep")
        self._pass("sweep")
        self._housekeep("target", "major_compact")
        for command in ("sweep", "sweep", "catch-up", "copy"):
            self._pass(command)

    def round(self, command, kill=None, race=False):
        for _ in range(WRITES_A_ROUND):
            self._write()
        for side in ("source", "target"):
            luck = self._random.random()
            if luck < 0.25:
                self._housekeep(side, "major_compact")
            elif luck < 0.45:
                self._housekeep(side, "flush")
        self._pass(command, kill, race)

    def faults(self):
        """The histories that broke a promise, shortest first."""
        return sorted((j for j in self._judges.values() if j.fault), key=lambda judge: len(judge.log))

    def _next_writes(self, choose):
        return [cell for writers in self._writers if (cell := choose(writers))]

    def _write(self):
        on_source, on_target = self._next_writes(Writers.on_source), self._next_writes(Writers.on_target)
        visible = _by_row(self._pair.target.stream())
        _apply(self._pair.source, on_source)
        _apply(self._pair.target, on_target)
        for cell in on_source:
            self._judges[cell.row].source_wrote(cell)
        for cell in on_target:
            self._judges[cell.row].target_wrote(cell, visible[cell.row])

    def _race(self):
        cells = self._next_writes(Writers.racing_on_target)
        self._pair.target.put(cells)
        for cell in cells:
            self._judges[cell.row].target_raced(cell)

    def _housekeep(self, side, chore):
        table = getattr(self._pair, side)
        before, markers_before = _by_row(table.stream()), _markers(table)
        getattr(table, chore)()
        after, markers_after = _by_row(table.stream()), _markers(table)
        for row, judge in self._judges.items():
            judge.note(f"{side}: {chore}")
            if before[row] != after[row]:
                judge.housekeeping_changed(side, after[row])
            if side == "target" and markers_before[row] != markers_after[row]:
                judge.target_lost_markers(markers_before[row] - markers_after[row])
            if (side, chore) == ("target", "major_compact"):
                judge.target_compacted()

    def _pass(self, command, kill=None, race=False):
        before = _by_row(self._pair.target.stream())
        run = self._passes.run(command, kill, self._race if race else None)
        after = _by_row(self._pair.target.stream())
        name = command if run else f"{command} killed at {kill.call} {kill.moment}"
        for row, judge in self._judges.items():
            written_to = row in self._passes.rows_written
            judge.pass_ended(name, before[row], after[row], written_to=written_to, killed=not run)
        if not run:
            self.tally[kill] += 1
            self._interrupted = True
        elif command == "sweep":
            # A sweep that resumes another leaves out the ranges that were finished, changed since or not.
            if not self._interrupted:
                self._judge_sweep(run, after)
            self._interrupted = False
        for judge in self._judges.values():
            judge.round_ended()

    def _judge_sweep(self, run, target):
        source = _by_row(self._pair.source.stream())
        markers = _markers(self._pair.target)
        reported = defaultdict(dict)
        for line in run.report:
            place = line["family"].encode(), line["qualifier"].encode(), line["timestamp"]
            reported[line["row"].encode()][place] = line["reason"]
        assert run.exit == (3 if reported else 0), run
        for row, judge in self._judges.items():
            judge.swept(source[row], target[row], markers[row], reported[row])
