"""Exports, and what `import`, `inspect` and `verify` make of them and of the stock tool's."""

import csv
import gzip
import hashlib
import json
import os
import shutil
import signal

import pytest

from support import ROOT
from support.cells import Cell, Kind, cell, marker, now_ms, unescape
from support.ferry import Ferry, wait_until
from support.pairs import assert_wrote_nothing
from support.proxy import drop
from support.samples import AWKWARD_CELLS, AWKWARD_FAMILIES, assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

FIXTURES = ROOT / "tests/fixtures"
MANIFEST = "_hbferry.json"
SPLITS = [row_key(1000), row_key(2000)]
GRID = grid(3000, size=100)
KINDS = {"Put": 4, "Delete": 8, "DeleteFamilyVersion": 10, "DeleteColumn": 12, "DeleteFamily": 14}


@pytest.fixture(scope="module")
def table(source):
    return source.table().create({"f": {"VERSIONS": 3, "BLOCKSIZE": 4096}}, SPLITS).put(GRID)


@pytest.fixture(scope="module")
def awkward(source):
    return source.table().create(AWKWARD_FAMILIES).put(AWKWARD_CELLS)


@pytest.fixture(scope="module")
def exported(table, tmp_path_factory):
    with Ferry(tmp_path_factory.mktemp("exported")) as ferry:
        ferry.run("export", table, "out")
        return ferry.home / "out"


def as_cell(line, decode=unescape):
    row, family, qualifier, value = (
        decode(line.get(part, "")) for part in ("row", "family", "qualifier", "value")
    )
    return Cell(row, family, qualifier, int(line["timestamp"]), value, Kind(KINDS[line["type"]]))


def cells_in(ferry, path):
    return [as_cell(json.loads(line)) for line in ferry.run("inspect", path, "--cells").stdout.splitlines()]


def test_an_import_creates_the_table_and_a_second_changes_nothing(
    ferry, exported, table, target, target_proxy
):
    parts = [f"part-m-0000{number}" for number in range(3)]
    assert sorted(os.listdir(exported)) == ["_SUCCESS", MANIFEST, *parts]
    copy = target.table()
    assert ferry.run("import", exported, copy).summary["written"] == len(GRID)
    assert_cells(copy, GRID)
    assert ferry.run("status").summary["phase"] == "copied"
    assert (copy.splits(), copy.families()) == (SPLITS, table.families())
    assert ferry.run("import", exported, target_proxy.url(copy)).summary["equal"] == len(GRID)
    assert_wrote_nothing(target_proxy)

    ferry.run("verify", exported, copy)
    copy.put([GRID[7]._replace(value=b"other"), cell("stray", "f:q", 1)])
    for sides, stray in (((exported, copy), "only-on-target"), ((copy, exported), "missing-on-target")):
        run = ferry.run("verify", *sides, "--recheck-after=0", expect=1)
        assert run.summary["reasons"] == {"different-value": 1, stray: 1}


@pytest.mark.parametrize(
    ("options", "read"),
    [
        (["--format=csv"], csv.DictReader),
        (
            ["--format=tsv", "--compress=gzip"],
            lambda f: csv.DictReader(f, delimiter="\t", quoting=csv.QUOTE_NONE),
        ),
        (["--format=jsonl"], lambda file: map(json.loads, file)),
    ],
    ids=["csv", "tsv", "jsonl"],
)
def test_text_keeps_every_byte_for_other_programs_too(ferry, awkward, options, read):
    ferry.run("export", awkward, "out", *options)
    [part] = (ferry.home / "out").glob("part-*")
    with (gzip.open if part.suffix == ".gz" else open)(part, "rt", encoding="utf-8", newline="") as file:
        lines = list(read(file))
    assert [as_cell(line) for line in lines] == awkward.scan()
    assert "jsonl" in part.name or not any(line["value"].startswith(("=", "@")) for line in lines)
    assert ferry.run("verify", "out", awkward).summary["equal"] == len(AWKWARD_CELLS)


@pytest.mark.parametrize("extension", [".csv", ".jsonl.gz"])
def test_the_name_of_an_export_can_choose_its_format(ferry, awkward, extension):
    ferry.run("export", awkward, f"out{extension}")
    assert [part.name for part in ferry.home.glob("out*/part-*")] == [f"part-m-00000{extension}"]


def test_selection_applies_on_the_way_out_and_on_the_way_in(ferry, awkward, target):
    ferry.run("export", awkward, "out", "--columns=f:q", "--versions=3", "--since=2", "--start-row=t")
    ferry.run("verify", awkward, "out")
    copy = target.table()
    ferry.run("import", "out", copy, "--prefix=versions", "--until=300", "--versions=1", "--rename=f:q=h:r")
    assert_cells(copy, [cell("versions", "h:r", 299, "same")])


def test_rows_beyond_the_memory_go_out_and_come_in(ferry, source, target, source_proxy):
    cells = grid(1, columns=500, size=2000) + grid(5, first=1)
    wide, copy = source.table().create().put(cells), target.table()
    source_proxy.before("getScannerRows", drop, skip=4)
    ferry.run(
        "export", source_proxy.url(wide), "out", "--memory=8MB", "--rename=f:q000001=f:z", "--compress=lz4"
    )
    assert ferry.run("import", "out", copy, "--memory=8MB").summary["rows"] == 6
    assert_cells(copy, [c._replace(qualifier=b"z") if c.qualifier == b"q000001" else c for c in cells])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_export_has_no_name_and_resumes(ferry, table, number):
    command = ("export", table, "out", "--part-size=20KB", "--since=100y")
    run = ferry.start(*command, "--max-rate=80KB")
    wait_until(lambda: len(list(ferry.home.glob("out.partial/_draft-*"))) > 8, "some parts")
    run.signal(number).wait((-number, 128 + number))
    assert not (ferry.home / "out").exists()
    assert "not finished" in ferry.run("inspect", "out.partial", expect=2).stderr
    assert "--restart" in ferry.run(*command, "--compress=gzip", expect=2).stderr

    assert ferry.run(*command).summary["cells"] < len(GRID)
    assert cells_in(ferry, "out") == GRID
    assert not list(ferry.home.glob("out.partial")) + list(ferry.home.glob("out/_draft-*"))
    assert "exists" in ferry.run(*command, expect=2).stderr


def test_a_killed_import_resumes(ferry, exported, target):
    copy = target.table().create()
    run = ferry.start("import", exported, copy, "--max-rate=40KB")
    wait_until(lambda: len(copy.scan()) > 600, "some rows")
    run.kill()
    assert ferry.run("import", exported, copy).summary["cells"] < len(GRID)
    assert_cells(copy, GRID)


def test_each_export_continues_the_last_and_a_sync_takes_over(ferry, pair):
    old, later = cell("a", "f:q", 100, "old"), cell("b", "f:q", now_ms() - 5000, "later")
    own, blocked = cell("c", "f:own", 1, "own"), cell("c", "f:q", 100, "source")
    pair.source.put([old, blocked])
    pair.target.put([own])
    ferry.run("export", pair.source, "first")
    update = old._replace(timestamp=later.timestamp, value=b"new")
    pair.source.put([later, update])
    ferry.run("export", pair.source, "second", "--since-export=first")
    assert cells_in(ferry, "second") == [update, later]
    assert (
        "other rows"
        in ferry.run("export", pair.source, "x", "--since-export=first", "--prefix=a", expect=2).stderr
    )
    assert "another table" in ferry.run("export", pair.target, "x", "--since-export=first", expect=2).stderr

    assert_reported(
        ferry.run("import", "first", pair.target, expect=3), "withheld", {"row-conflict": [blocked]}
    )
    assert ferry.run("import", "second", pair.target).summary["stale"] == 0
    assert_cells(pair.target, [old, update, later, own])

    back_dated = cell("d", "f:q", 100, "back-dated")
    pair.source.put([back_dated]).delete([marker(Kind.DELETE_COLUMN, "b", "f:q", None)])
    pair.catch_up(expect=3)
    assert_cells(pair.target, [old, update, own, back_dated])


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def edit_manifest(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda out: (out / "part-m-00002").unlink(), "part-m-00002 is missing"),
        (lambda out: os.truncate(out / "part-m-00002", 5000), "cut short"),
        (lambda out: flip(out / "part-m-00002", -20), "part-m-00002 has been altered"),
        (lambda out: shutil.copy(out / "part-m-00000", out / "extra"), "extra is not a part"),
        (lambda out: os.truncate(out / MANIFEST, 100), "is not JSON"),
        (lambda out: edit_manifest(out, lambda m: m["parts"].pop()), "edited"),
        (lambda out: edit_manifest(out, lambda m: m.update(format_version=2)), "later version"),
    ],
    ids=["missing", "cut", "altered", "extra", "manifest-cut", "manifest-edited", "later-format"],
)
def test_a_damaged_export_is_refused_before_any_write(ferry, exported, target, damage, advice):
    damage(shutil.copytree(exported, ferry.home / "out"))
    copy = target.table()
    assert advice in ferry.run("import", "out", copy, expect=2).stderr
    assert advice in ferry.run("inspect", "out", expect=2).stderr
    assert not copy.exists()


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ("part-m-00000 part-m-00002", "part-m-00001 is missing"),
        ("part-m-00000 .part-m-00001.crc", "part-m-00001 is missing"),
        ("part-m-00000 part-m-00001._COPYING_", "has not finished"),
        ("part-m-00000 .distcp.tmp.attempt_1", "has not finished"),
    ],
)
def test_a_stock_export_that_lacks_a_part_is_refused(ferry, names, advice):
    (ferry.home / "out").mkdir()
    (ferry.home / "out/_SUCCESS").touch()
    for name in names.split():
        shutil.copy(FIXTURES / "stock-export/zstd-block.seq", ferry.home / "out" / name)
    assert advice in ferry.run("inspect", "out", expect=2).stderr


def unpacked(ferry, path):
    if path.suffix != ".gz":
        return shutil.copyfile(path, ferry.home / path.name)
    (ferry.home / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return ferry.home / path.stem


def without_large_values(cells):
    return [
        c._replace(value=hashlib.sha256(c.value).digest()) if len(c.value) > 100_000 else c for c in cells
    ]


@pytest.fixture(scope="module")
def stock_cells():
    with gzip.open(FIXTURES / "stock-export/cells.jsonl.gz") as file:
        lines = [json.loads(line) for line in file]
    return [as_cell({"value": line.get("value_sha256")} | line, bytes.fromhex) for line in lines]


def test_every_stock_file_is_read_and_a_cut_one_is_named(ferry, stock_cells):
    paths = [unpacked(ferry, path) for path in FIXTURES.glob("stock-export/*.seq*")]
    assert len(paths) == 12
    for path in paths:
        lacking = Kind.DELETE_FAMILY_VERSION if path.name == "v094.seq" else None
        assert without_large_values(cells_in(ferry, path)) == [c for c in stock_cells if c.kind != lacking], (
            path
        )
        os.truncate(path, path.stat().st_size - 3)
        assert f"{path}, at offset " in ferry.run("inspect", path, expect=2).stderr


def test_markers_hide_cells_and_are_replayed_only_on_request(ferry, target, stock_cells):
    path = FIXTURES / "stock-export/zstd-block.seq"
    replayed, plain = target.table(), target.table()
    options = ("--raw", "--on-conflict=overwrite", "--family-option=KEEP_DELETED_CELLS=TRUE")
    ferry.run("import", path, replayed, *options)
    assert without_large_values(replayed.scan(raw=True)) == stock_cells
    with path.open("rb") as stream:
        assert "10 delete markers" in ferry.run("import", "-", plain, stdin=stream).stderr
    assert plain.scan(raw=True) == replayed.scan()


def test_files_that_overlap_are_merged_and_the_later_wins(ferry, exported, target):
    folder = ferry.home / "all"
    for number in range(40):
        shutil.copytree(exported, folder / f"copy{number:02}", copy_function=os.link)
    changed = GRID[4000]._replace(value=b"last")
    (folder / "last.tsv").write_text(
        f"row\tfamily\tqualifier\ttimestamp\ttype\tvalue\n{changed.row.decode()}\tf\tq000000\t1000\tPut\tlast\n"
    )
    copy = target.table()
    assert ferry.run("import", folder, copy).summary["written"] == len(GRID)
    assert_cells(copy, [*GRID[:4000], changed, *GRID[4001:]])


def test_an_export_of_the_first_format_is_imported(ferry, target):
    copy = target.table()
    ferry.run("import", FIXTURES / "export-format-1", copy)
    assert_cells(
        copy, [cell("a", "f:q", 2, "new"), cell("a", "f:q", 1, "old"), cell(b"z\xff", "g:", 3, b"\0")]
    )


def test_a_dry_run_and_a_count_write_nothing_and_an_empty_export_is_whole(ferry, table):
    assert ferry.run("export", table, "out", "--dry-run").summary["cells"] == len(GRID)
    assert ferry.run("count", table, "--start-row", row_key(2990).decode()).summary["rows"] == 10
    assert not list(ferry.home.glob("out*"))
    ferry.run("export", table, "out", "--prefix=none")
    assert ferry.run("inspect", "out").summary["cells"] == 0


@pytest.mark.parametrize(
    ("options", "advice"),
    [("--format=xml", "jsonl"), ("--compress=lzo", "zstd"), ("--format=csv --compress=lz4", "gzip")],
)
def test_a_wrong_format_is_explained(ferry, table, options, advice):
    assert advice in ferry.run("export", table, "out", *options.split(), expect=2).stderr
    assert not list(ferry.home.glob("out*"))


@pytest.mark.parametrize(("command", "option"), [("verify", "--report"), ("import", "--rejects")])
def test_an_output_replaces_no_file_of_another_kind(ferry, table, exported, tmp_path, command, option):
    precious = tmp_path / "precious.csv"
    precious.write_text("id,name\n")
    assert "would be lost" in ferry.run(command, exported, table, option, precious, expect=2).stderr
    assert precious.read_text() == "id,name\n"
