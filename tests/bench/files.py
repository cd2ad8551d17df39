"""Exports and imports beside Export, Import and ImportTsv, and the cost of each format."""

import json
import random
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench.measure import BenchError
from bench.native import natively

FAMILIES = {"f": {"VERSIONS": 3}}
HEX_SPLITS = ("4", "8", "c")
TIMESTAMP = 1_700_000_000_000
FORMATS = {
    "seq": (),
    **{codec: ("--compress", codec) for codec in ("lz4", "snappy", "zstd", "deflate", "gzip", "bzip2")},
    **{name: ("--format", name) for name in ("tsv", "csv", "jsonl")},
}


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def as_files(path, cluster):
    return SimpleNamespace(url=str(path), cluster=cluster)


def check_export(lab, path, kind):
    """Gives the cost of reading it."""
    shape = lab.shape(kind)
    cost = lab.hbferry.inspect(path)
    if (cells := json.loads(lab.hbferry.log.read_text())["cells"]) != shape["rows"] * shape["columns"]:
        raise BenchError(f"the export of {kind} has {cells} cells")
    return cost


def judge(lab, tool, costs, goals):
    stock, *ours = costs
    for way, cost, goal in zip(("", ", native"), ours, goals, strict=True):
        lab.scores.at_least(f"{tool}'s time / ours{way}", stock.seconds / cost.seconds, goal, "x")


def export(lab):
    table = lab.standard_table("ycsb")

    def timed(run):
        with scratch_folder() as folder:
            lab.settle()
            cost = run(folder / "out")
            check_export(lab, folder / "out", "ycsb")
        return cost

    def ours(reach, out):
        return lab.hbferry.run("export", reach, as_files(out, table.cluster))

    costs = lab.in_turn(
        {
            "Export": lambda: timed(partial(lab.stock.export, table)),
            "hbferry export": lambda: timed(partial(ours, table)),
            "hbferry export, native": lambda: timed(partial(ours, natively(table))),
        }
    )
    judge(lab, "Export", costs, (2.2, 4.5))


def import_export(lab):
    """Both tools read what the stock Export wrote, with its checksums."""
    with scratch_folder() as folder:
        lab.stock.export(lab.standard_table("ycsb"), folder / "out")
        files = as_files(folder / "out", lab.roomy)
        contestants = {
            "Import": lambda _, target: lab.stock.import_export(files.url, target),
            "hbferry import": lambda _, target: lab.hbferry.run("import", files, target),
            "hbferry import, native": lambda _, target: lab.hbferry.run("import", files, natively(target)),
        }
        costs = lab.in_turn(
            {label: partial(lab.timed_copy, run, "ycsb") for label, run in contestants.items()}
        )
    judge(lab, "Import", costs, (1.7, 2.5))


def write_text(path, rows, columns, value_bytes):
    """The shape of ycsb in hexadecimal digits, in no order. The format follows the name."""
    values = random.Random(1)
    names = ["HBASE_ROW_KEY", *(f"c{column}" for column in range(columns))]
    line = {
        ".tsv": "\t".join(["%s"] * len(names)),
        ".csv": ",".join(["%s"] * columns + ['"%s"']),
        ".jsonl": json.dumps(dict.fromkeys(names, "%s")),
    }[path.suffix] + "\n"
    with path.open("w") as file:
        for _ in range(rows):
            digits = values.randbytes(columns * value_bytes // 2).hex()
            fields = (digits[at : at + value_bytes] for at in range(0, len(digits), value_bytes))
            file.write(line % (values.randbytes(8).hex(), *fields))
    return ",".join([names[0], *(f"f:{name}" for name in names[1:])])


class TextImports:
    """Times imports of the same rows, and checks that each leaves the same table."""

    def __init__(self, lab):
        self._lab = lab
        self._checksums = []

    def timed(self, run):
        lab = self._lab
        table = lab.roomy.table().create(FAMILIES, HEX_SPLITS)
        try:
            lab.settle()
            cost = run(table)
            self._checksums.append(lab.driver.ask("checksum", table))
        finally:
            lab.driver.ask("drop", table)
        if self._checksums[-1] != self._checksums[0] or not self._checksums[0]["cells"]:
            raise BenchError(f"the imports differ: {self._checksums}")
        return cost

    def by_hbferry(self, path, *options, reach=lambda table: table):
        files = as_files(path, self._lab.roomy)
        return lambda: self.timed(
            lambda table: self._lab.hbferry.run(
                "import", files, reach(table), "--timestamp", TIMESTAMP, *options
            )
        )


def import_tsv(lab):
    imports = TextImports(lab)
    with scratch_folder() as folder:
        path = folder / "ycsb.tsv"
        fields = write_text(path, **lab.shape("ycsb"))
        costs = lab.in_turn(
            {
                "ImportTsv": lambda: imports.timed(partial(lab.stock.import_tsv, path, fields, TIMESTAMP)),
                "hbferry import": imports.by_hbferry(path, "--fields", fields),
                "hbferry import, native": imports.by_hbferry(path, "--fields", fields, reach=natively),
            }
        )
    judge(lab, "ImportTsv", costs, (1.7, 2.5))


def import_other_text(lab):
    imports = TextImports(lab)
    shape = lab.shape("ycsb")
    with scratch_folder() as folder:
        fields = write_text(folder / "ycsb.csv", **shape)
        write_text(folder / "ycsb.jsonl", **shape)
        write_text(folder / "thrice.tsv", **shape | {"rows": 3 * shape["rows"]})
        contestants = {
            "CSV": imports.by_hbferry(folder / "ycsb.csv", "--fields", fields),
            "JSON Lines": imports.by_hbferry(folder / "ycsb.jsonl", "--family", "f"),
            "TSV, three times the rows": TextImports(lab).by_hbferry(
                folder / "thrice.tsv", "--fields", fields
            ),
        }
        lab.in_turn(contestants, repeat=1)


def formats(lab):
    """On a smaller table, since bzip2 would take minutes."""
    table = lab.standard_table("warmup")
    lab.settle()
    for name, options in FORMATS.items():
        with scratch_folder() as folder:
            out = folder / "out"
            lab.scores.show(
                f"export {name}", lab.hbferry.run("export", table, as_files(out, table.cluster), *options)
            )
            size = sum(part.stat().st_size for part in out.iterdir())
            lab.scores.show(f"inspect its {size >> 20} MB", check_export(lab, out, "warmup"))


SECTIONS = {
    "files:export": export,
    "files:import": import_export,
    "files:tsv": import_tsv,
    "files:text": import_other_text,
    "files:formats": formats,
}
