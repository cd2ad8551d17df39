"""HFiles as files: reading HBase's, writing some for its loader, and `bulkload`."""

import json
import re
import shutil

import pytest

from support import ROOT
from support.cells import Kind, cell, marker, now_ms
from support.hfiles import assert_gets_find, native, store_files
from support.idl import ttypes
from support.interceptor import HangUp
from support.rpc import Frame
from support.rpc_proxy import RpcProxy
from support.samples import AWKWARD_CELLS, assert_cells, assert_reported, grid, row_key
from support.stock import stock_tools

pytestmark = pytest.mark.once

FIXTURES = ROOT / "tests/fixtures/stock-hfiles"
LOADER = "org.apache.hadoop.hbase.tool.LoadIncrementalHFiles"
HFILE_TOOL = "org.apache.hadoop.hbase.io.hfile.HFilePrettyPrinter"
ENCODINGS = ("NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1")
CODECS = {"gzip": "GZ", "snappy": "SNAPPY", "lz4": "LZ4", "zstd": "ZSTD"}
KEEPS_ALL = {"VERSIONS": 1000, "KEEP_DELETED_CELLS": "TRUE"}
TWO_FAMILIES = {"f": {}, "g": {"COMPRESSION": "GZ"}}
ROWS = grid(300) + [c._replace(family=b"g") for c in grid(300, columns=1)]
SPLITS = [row_key(100), row_key(200)]
TTL_TAG = rb"v\x00\x0b\x00\x09\x08(.{8})"
SPARSE_FILE_BYTES = 1 << 40
DAY_MS = 86_400_000


@pytest.fixture(scope="module")
def stock(target, tmp_path_factory):
    with stock_tools(target, tmp_path_factory.mktemp("stock")) as tools:
        yield tools


@pytest.fixture(scope="module")
def rows(source):
    return source.table().create(TWO_FAMILIES).put(ROWS)


@pytest.fixture
def files(ferry, rows, tmp_path):
    ferry.run("export", rows, tmp_path / "files", "--format", "hfile")
    return tmp_path / "files"


def listed(ferry, path):
    return [json.loads(line) for line in ferry.run("inspect", path, "--cells").stdout.splitlines()]


def test_what_a_flush_writes_in_each_encoding_is_imported_whole(ferry, source, target, tmp_path):
    families = {name: KEEPS_ALL | {"DATA_BLOCK_ENCODING": name, "BLOCKSIZE": 16384} for name in ENCODINGS}
    table, copy = source.table().create(families), target.table().create(dict.fromkeys(ENCODINGS, KEEPS_ALL))
    stamp = now_ms() - 60_000
    for name in map(str.encode, ENCODINGS):
        table.put([c._replace(family=name) for c in AWKWARD_CELLS if c.family == b"f"])
        table.delete([marker(kind, "versions", name + b":q", kind * 3) for kind in Kind if kind != Kind.PUT])
    # More TTLs than a block's dictionary of tags holds, some of them twice.
    columns = [ttypes.TColumnValue(name.encode(), b"q", b"v", stamp) for name in ENCODINGS]
    ttls = [DAY_MS + (number if number % 3 else number // 2) for number in range(400)]
    puts = [
        ttypes.TPut(b"ttl%03d" % number, columns, attributes={b"_ttl": ttl.to_bytes(8, "big")})
        for number, ttl in enumerate(ttls)
    ]
    table.call("putMultiple", table.name.encode(), puts)
    table.flush()
    for file in store_files(table):
        (tmp_path / "in" / file.parent.name).mkdir(parents=True)
        shutil.copy(file, tmp_path / "in" / file.parent.name)

    ferry.run("import", "in", native(copy), "--raw", "--on-conflict", "overwrite", "--bulk", "staging")
    assert copy.scan(raw=True) == table.scan(raw=True)
    for name in ENCODINGS:
        loaded = b"".join(file.read_bytes() for file in store_files(copy, name))
        assert [int.from_bytes(tag, "big") for tag in re.findall(TTL_TAG, loaded, re.S)] == ttls


@pytest.mark.parametrize(("name", "cells"), [("fastdiff-a", 297), ("multilevel-a", 297), ("gz-b", 219)])
def test_stored_files_are_read_and_damage_to_them_is_located(ferry, tmp_path, name, cells):
    whole = (FIXTURES / f"{name}.hfile").read_bytes()
    assert ferry.run("inspect", FIXTURES / f"{name}.hfile").summary["cells"] == cells
    flipped = whole[:50] + bytes([whole[50] ^ 1]) + whole[51:]
    for damaged, words in (
        (flipped, "offset 0: a block does not match its checksum"),
        (whole[:-1], "cut short"),
    ):
        (tmp_path / "damaged").write_bytes(damaged)
        assert words in ferry.run("inspect", "damaged", expect=2).stderr


@pytest.mark.long
def test_hbase_reads_each_codec_of_ours_and_we_read_each_of_its(ferry, source, target, stock, tmp_path):
    cells = grid(40, size=5000) + [cell("large", "f:q", 5, b"compressible" * 50_000)]
    table = target.table().create().put(cells)
    ferry.run("export", table, "seq")
    expected = listed(ferry, "seq")
    for codec, name in CODECS.items():
        ferry.run("export", table, codec, "--format", "hfile", "--compress", codec)
        stock.run(
            HFILE_TOOL,
            "--checkrow",
            "--printmeta",
            "--verbose",
            "--file",
            next((tmp_path / codec).glob("f/*")),
        )
        assert f"compressionCodec={name}" in stock.output and f"kv count -> {len(cells)}" in stock.output

        keys = (
            f"-Dimport.bulk.output={tmp_path / name}",
            f"-Dhbase.mapreduce.hfileoutputformat.compression={name.lower()}",
        )
        stock.run("Import", *keys, table.name, tmp_path / "seq")
        assert listed(ferry, name) == expected
        assert name in ferry.run("inspect", name).stdout


def test_the_stock_loader_takes_an_export(target, files, stock):
    copy = target.table().create(TWO_FAMILIES, SPLITS)
    stock.run(LOADER, files, copy.name)
    assert_cells(copy, ROWS)
    assert_gets_find(copy, ROWS)


def test_bulk_output_is_cut_for_the_table_and_loads_nothing(ferry, target, stock, tmp_path):
    copy = target.table().create(TWO_FAMILIES, SPLITS)
    (tmp_path / "in.tsv").write_text("".join(f"row{n * 7 % 300:07}\ta{n}\tb{n}\n" for n in range(300)))
    columns = "-Dimporttsv.columns=HBASE_ROW_KEY,f:a,g:b"
    cluster = ("--cluster", native(copy).rpartition("/")[0])
    ferry.run(
        "ImportTsv",
        *cluster,
        columns,
        "-Dimporttsv.timestamp=7",
        "-Dimporttsv.bulk.output=out",
        copy.name,
        "in.tsv",
    )
    assert copy.scan() == []
    assert [len(list((tmp_path / "out" / family).iterdir())) for family in "fg"] == [3, 3]
    assert "GZ" in ferry.run("inspect", "out/g").stdout

    stock.run(LOADER, tmp_path / "out", copy.name)
    assert_cells(
        copy, [cell(row_key(n * 7 % 300), c, 7, f"{c[2]}{n}") for n in range(300) for c in ("f:a", "g:b")]
    )
    assert len(store_files(copy)) == 6


def test_the_stock_command_lines_of_a_bulk_import_give_the_same_table(ferry, rows, target, stock, tmp_path):
    ferry.run("export", rows, "seq")
    theirs, ours, mixed = (target.table().create(TWO_FAMILIES, SPLITS) for _ in range(3))
    stock.run("Import", f"-Dimport.bulk.output={tmp_path}/theirs", theirs.name, tmp_path / "seq")
    cluster = ("--cluster", native(ours).rpartition("/")[0])
    ferry.run(LOADER, *cluster, "-Dalways.copy.files=true", "theirs", mixed.name)
    stock.run(LOADER, tmp_path / "theirs", theirs.name)
    ferry.run("Import", *cluster, "-Dimport.bulk.output=ours", ours.name, "seq")
    ferry.run("completebulkload", *cluster, "ours", ours.name)
    for table in (theirs, ours, mixed):
        assert_cells(table, ROWS)


def test_bulkload_cuts_files_that_cross_regions_and_leaves_the_folder_as_it_was(ferry, target, files):
    before = sorted(files.rglob("*"))
    copy = target.table().create(TWO_FAMILIES, SPLITS).put([cell("own", "f:q", 5, "v")])
    run = ferry.run("bulkload", files, native(copy))
    assert (run.summary["files_loaded"], run.summary["written"]) == (6, len(ROWS))
    assert_gets_find(copy, ROWS)
    assert sorted(files.rglob("*")) == before
    assert ferry.run("bulkload", files, native(copy)).summary["equal"] == len(ROWS)


def test_bulkload_creates_a_missing_table(ferry, target, files):
    copy = target.table()
    ferry.run("bulkload", files, native(copy), "--dry-run")
    assert not copy.exists()
    ferry.run("bulkload", files, native(copy))
    assert_cells(copy, ROWS)
    assert copy.families()["g"]["COMPRESSION"] == "GZ"


def test_bulkload_replaces_the_targets_cells_only_if_the_policy_allows(ferry, target, files):
    own = ROWS[0]._replace(value=b"own", timestamp=5)
    copy = target.table().create(TWO_FAMILIES).put([own])
    for policy, conflicts in (
        ("keep", {"row-conflict": [c for c in ROWS if c.row == own.row]}),
        ("keep-column", {"column-conflict": ROWS[:1]}),
    ):
        run = ferry.run("bulkload", files, native(copy), "--on-conflict", policy, expect=2)
        assert_reported(run, "withheld", conflicts)
        assert (copy.scan(raw=True), run.summary["written"]) == ([own], 0)
    ferry.run("bulkload", files, native(copy), "--on-conflict", "newer")
    assert_cells(copy, ROWS)


def test_bulkload_of_markers_into_a_table_in_use_needs_a_policy(ferry, source, target):
    table = source.table().create().delete([marker(Kind.DELETE_FAMILY, "own", "f", 9)])
    copy = target.table().create().put([cell("own", "f:q", 5, "v")])
    ferry.run("export", table, "files", "--format", "hfile", "--raw")
    assert "delete markers" in ferry.run("bulkload", "files", native(copy), expect=2).stderr
    assert (
        "--max-delete"
        in ferry.run(
            "bulkload", "files", native(copy), "--on-conflict", "newer", "--max-delete", 0, expect=2
        ).stderr
    )
    assert len(copy.scan()) == 1
    ferry.run("bulkload", "files", native(copy), "--on-conflict", "newer")
    assert copy.scan() == []


@pytest.mark.parametrize("ahead", [-DAY_MS, DAY_MS], ids=["past", "future"])
def test_bulkload_stops_at_a_row_that_the_target_takes_after_the_check(ferry, source, target, ahead):
    table = source.table().create().put(grid(3, timestamp=now_ms() + ahead))
    ferry.run("export", table, files := "files", "--format", "hfile")
    copy, own = target.table().create(TWO_FAMILIES), cell(ROWS[0].row, "f:own", None, "v")
    with RpcProxy(target) as rpc:
        rpc.before("GetStoreFile", lambda _: copy.put([own]))
        run = ferry.run("bulkload", files, rpc.url(copy), "--writers", 1, expect=4)
    assert "has changed row 'row0000000'" in run.stderr
    assert [c.qualifier for c in copy.scan()] == [b"own"]


@pytest.mark.long
def test_bulkload_does_not_take_its_own_recent_cells_for_changes(ferry, source, target):
    cells = [c._replace(timestamp=now_ms()) for c in ROWS]
    ferry.run("export", source.table().create(TWO_FAMILIES).put(cells), "files", "--format", "hfile")
    copy = target.table().create(TWO_FAMILIES)
    ferry.run("bulkload", "files", native(copy), "--writers", 1, "--clock-skew", "10m")
    assert_cells(copy, cells)


def test_of_store_files_with_the_same_cell_the_one_that_hbase_shows_wins(ferry, source, target, tmp_path):
    table, copied = source.table().create(attributes={"COMPACTION_ENABLED": "false"}), set()
    (tmp_path / "in/f").mkdir(parents=True)
    # Neither their names nor their first rows are in the order of their age.
    for name, rows in (("c", "mz"), ("a", "gmz"), ("b", "hm")):
        table.put([cell(row, "f:q", 5, name) for row in rows]).flush()
        [file] = set(store_files(table, "f")) - copied
        copied.add(file)
        shutil.copy(file, tmp_path / "in/f" / name)
    for command in ("import", "bulkload"):
        copy = target.table().create()
        ferry.run(command, "in", native(copy))
        assert copy.scan() == table.scan(), command


def test_bulkload_refuses_to_evade_what_the_table_asks_of_writes(ferry, target, files):
    read_only = target.table().create(TWO_FAMILIES, attributes={"READONLY": "true"})
    assert "READONLY" in ferry.run("bulkload", files, native(read_only), expect=2).stderr
    assert read_only.scan() == []

    missing = target.table()
    replicated = ("bulkload", files, native(missing), "--family-option", "g:REPLICATION_SCOPE=1")
    assert "'g' is replicated" in ferry.run(*replicated, expect=2).stderr
    text = (files / "_hbferry.json").read_text()
    (files / "_hbferry.json").write_text(text.replace('"COMPRESSION"', '"ENCRYPTION": "AES", "COMPRESSION"'))
    assert "is encrypted" in ferry.run("bulkload", files, native(missing), expect=2).stderr
    ferry.run(*replicated, "--accept-loss", "replication,encryption", "--dry-run")
    assert not missing.exists()


@pytest.mark.long
def test_the_folder_into_which_a_server_may_have_moved_an_only_copy_is_kept(ferry, target, files):
    def refuse(call):
        call.reply = Frame({1: call.request.header[1]}, {1: [0]})

    copy = target.table().create(TWO_FAMILIES)
    with RpcProxy(target) as rpc:
        rpc.before("BulkLoadHFile", refuse)
        ferry.run("bulkload", files, rpc.url(copy), "--move")
    assert (len(rpc.seen("PrepareBulkLoad")), len(rpc.seen("CleanupBulkLoad"))) == (3, 2)
    assert_cells(copy, ROWS)


def test_a_killed_bulkload_goes_on_with_the_next_file(ferry, target, files):
    copy = target.table().create(TWO_FAMILIES)

    def kill(_call):
        run.kill()
        raise HangUp

    with RpcProxy(target) as rpc:
        rpc.before("BulkLoadHFile", kill, skip=1)
        run = ferry.start("bulkload", files, rpc.url(copy), "--writers", 1)
        run.wait(expect=-9)
        assert ferry.run("bulkload", files, rpc.url(copy)).summary["files_loaded"] == 1
    assert_cells(copy, ROWS)


def test_bulkload_refuses_wrong_files_before_it_loads_any(ferry, target, files):
    copy = target.table().create(TWO_FAMILIES)
    (files / "_hbferry.json").unlink()
    (files / "g/notes.txt").write_text("not an HFile")
    assert "notes.txt" in ferry.run("bulkload", files, native(copy), expect=2).stderr
    shutil.copy(next(files.glob("f/*")), files / "g/notes.txt")
    assert "another family" in ferry.run("bulkload", files, native(copy), expect=2).stderr
    assert copy.scan() == []


def test_an_unsorted_import_spills_compressed_runs_and_survives_a_full_disk(ferry, target, tmp_path):
    lines, copy = 3000, target.table().create(splits=SPLITS)
    (tmp_path / "in.tsv").write_text("".join(f"row{n * 7 % lines:07}\t{n:04000}\n" for n in range(lines)))
    command = ("import", "in.tsv", native(copy), "--fields", "HBASE_ROW_KEY,f:q", "--timestamp", 5)
    command += ("--memory", "16MB", "--tmp-dir", tmp_path, "--bulk", "staging", "--readers", 1)

    def disk_of(size):
        return ("env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={size}")

    assert "--tmp-dir" in ferry.run(*command, wrapper=disk_of(50_000), expect=2).stderr
    # The 12 MB of text fit as runs, but not as an HFile.
    run = ferry.run(*command, wrapper=disk_of(6 << 20), expect=4)
    assert "staging" in run.stderr and list((tmp_path / "staging").iterdir()) == []
    ferry.run(*command, "--compress", "gzip", wrapper=disk_of(6 << 20))
    assert_cells(copy, [cell(row_key(n * 7 % lines), "f:q", 5, f"{n:04000}") for n in range(lines)])


def test_an_input_that_the_disk_cannot_sort_is_refused_beforehand(ferry, target, tmp_path):
    size = 100 * shutil.disk_usage(tmp_path).free
    (tmp_path / "in").mkdir()
    for number in range(size // SPARSE_FILE_BYTES + 1):
        with (tmp_path / f"in/{number}.tsv").open("w") as file:
            file.truncate(SPARSE_FILE_BYTES)
    options = ("--fields", "HBASE_ROW_KEY,f:q", "--tmp-dir", tmp_path)
    try:
        assert "sorting needs" in ferry.run("import", "in", target.table(), *options, expect=2).stderr
    finally:
        shutil.rmtree(tmp_path / "in")
