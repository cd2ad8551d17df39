"""The same command line, run by HBase's own tool and by hbferry, gives the same table."""

import random
import shlex
import shutil

import pytest

from support.cells import Kind, cell, marker
from support.ferry import Ferry
from support.samples import AWKWARD_CELLS, assert_cells
from support.stock import class_name, stock_tools

pytestmark = pytest.mark.once

FAMILIES = {name: {"VERSIONS": 1000, "KEEP_DELETED_CELLS": "TRUE"} for name in "fgh"}
JUNE_2021, JULY_2022 = 1622476800000, 1657209600000
STAMPS = (JUNE_2021 - 1, JUNE_2021, JULY_2022 - 1, JULY_2022)
CELLS = [
    cell(row, column, stamp, f"{column} at {stamp}")
    for row in (b"a1", b"a2", b"b\xfe1", b"b\\2", b"c'1", b"d1")
    for column in ("f:x", "f:y", "g:x")
    for stamp in STAMPS
] + [cell("e-only-g", "g:z", 5, "v")]
MARKERS = [
    marker(Kind.DELETE_VERSION, "a1", "f:x", JULY_2022),
    marker(Kind.DELETE_COLUMN, "a2", "f:y", JUNE_2021),
    marker(Kind.DELETE_FAMILY, "d1", "g", JUNE_2021),
    marker(Kind.DELETE_FAMILY, "d1", "g", 7),
    marker(Kind.DELETE_FAMILY_VERSION, "d1", "f", JULY_2022),
]
COMPRESS = "mapreduce.output.fileoutputformat.compress"
RAW = "-Dhbase.mapreduce.include.deleted.rows=true"
CODECS = ("deflate", "gzip", "bzip2", "snappy", "lz4", "zstd")


@pytest.fixture(scope="module")
def stock(source, tmp_path_factory):
    with stock_tools(source, tmp_path_factory.mktemp("stock")) as tools:
        yield tools


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(FAMILIES, splits=["b"]).put(CELLS).delete(MARKERS)


@pytest.fixture
def ferry(tmp_path, source):
    with Ferry(tmp_path, source.info_port) as runner:
        runner.configure(f"cluster=here\n[cluster here]\nurl={source.url('')}\n")
        yield runner


def two_tables(cluster):
    return cluster.table().create(FAMILIES), cluster.table().create(FAMILIES)


def assert_same(theirs, ours):
    __tracebackhide__ = True
    expected = theirs.scan(raw=True)
    assert expected
    assert_cells(ours, expected, raw=True)


def cells_in(ferry, path):
    return sorted(ferry.run("inspect", path, "--cells", json=False).stdout.splitlines())


@pytest.mark.long
def test_the_stock_import_reads_every_codec_that_we_write(ferry, stock, source, tmp_path):
    choices = [()] + [("--compress", codec, *way) for codec in CODECS for way in ((), ("--by-record",))]
    values = random.Random(1)
    sample = [
        *AWKWARD_CELLS[::9],
        cell("large", "g:random", 5, values.randbytes(300_000)),
        cell("large", "g:regular", 5, b"pattern" * 160_000),
    ]
    cells = [c._replace(row=b"%02d" % n + c.row) for n in range(len(choices)) for c in sample]
    original, copy = two_tables(source)
    original.put(cells)
    (tmp_path / "all").mkdir()
    for n, options in enumerate(choices):
        ferry.run("export", original, f"out{n}", "--prefix", f"{n:02}", *options)
        shutil.copy(tmp_path / f"out{n}/part-m-00000", tmp_path / f"all/part{n}")
    stock.run("Import", copy.name, tmp_path / "all")
    assert_cells(copy, cells)


def test_the_export_of_a_published_migration_works_as_typed(ferry, stock, table, tmp_path):
    words = shlex.split(
        f"""-D {COMPRESS}=true -D {COMPRESS}.codec=org.apache.hadoop.io.compress.GzipCodec
        -D {COMPRESS}.type=BLOCK -Dmapreduce.task.timeout=1800000 -D hbase.export.scanner.batch=2000"""
    )
    times = (1, JUNE_2021, JULY_2022)
    stock.run("Export", *words, table.name, "theirs/", *times)
    run = ferry.run(class_name("Export"), *words, table.name, "out/", *times)
    assert f"hbferry export here:{table.name} out/ --versions=1 --since={JUNE_2021} --until=" in run.stderr
    assert "ignoring -Dmapreduce.task.timeout" in run.stderr
    assert len(cells_in(ferry, "out")) == 1 + 6 * 3
    assert cells_in(ferry, "out") == cells_in(ferry, stock.folder / "theirs")
    for folder in ("out", stock.folder / "theirs"):
        for facts in ferry.run("inspect", folder).summary["files"]:
            assert (facts["compression"], facts["codec"][-9:]) == ("block", "GzipCodec")


@pytest.mark.parametrize(
    ("keys", "arguments"),
    [
        (["-Dhbase.mapreduce.scan.column.family=g", "-Dhbase.mapreduce.scan.row.stop=b\\xFE2"], []),
        ([f"-D{COMPRESS}=true"], [2, 0, JULY_2022, "^[2']"]),
        ([], [3, 0, 2**63 - 1, "b\\2"]),
    ],
    ids=["family-and-stop", "pattern", "prefix"],
)
def test_export(ferry, stock, table, tmp_path, keys, arguments):
    stock.run("Export", *keys, table.name, tmp_path / "theirs", *arguments)
    ferry.run("Export", *keys, table.name, "ours", *arguments)
    assert len(cells_in(ferry, "theirs")) > 1
    assert cells_in(ferry, "ours") == cells_in(ferry, "theirs")


def test_a_raw_export_of_each_is_imported_by_the_other(ferry, stock, table, source, tmp_path):
    stock.run("Export", RAW, table.name, tmp_path / "theirs", 1000)
    ferry.run("Export", RAW, table.name, "ours", 1000)
    assert cells_in(ferry, "ours") == cells_in(ferry, "theirs")
    theirs, ours = two_tables(source)
    for each in (theirs, ours):
        each.put([cell("a1", "h:x", JULY_2022 - 1, "replaced"), cell("d1", "g:own", 9, "deleted")])
    rename = "-DHBASE_IMPORTER_RENAME_CFS=f:h"
    stock.run("Import", rename, theirs.name, tmp_path / "ours")
    ferry.run("Import", rename, ours.name, "theirs")
    assert_same(theirs, ours)
    assert len(ours.scan(raw=True)) == len(CELLS + MARKERS) + 1

    # Only Hadoop's .crc file can tell this.
    part = tmp_path / "theirs/part-m-00000"
    part.write_bytes(part.read_bytes().replace(b"g:x at", b"G:x at", 1))
    assert f"{part}, at offset" in ferry.run("Import", ours.name, "theirs", expect=2).stderr


@pytest.mark.parametrize(
    "flags",
    [
        [],
        [
            "--versions=2",
            f"--starttime={JUNE_2021}",
            "--families=f:h,g",
            "--startrow=a2",
            "--stoprow=b\\xFE2",
        ],
        ["--all.cells", "--versions=1000"],
    ],
    ids=["defaults", "selection", "all-cells"],
)
def test_copy_table(ferry, stock, table, source, flags):
    theirs, ours = two_tables(source)
    stock.run("CopyTable", *flags, f"--new.name={theirs.name}", table.name)
    ferry.run("CopyTable", *flags, f"--new.name={ours.name}", table.name)
    assert_same(theirs, ours)


@pytest.mark.parametrize(
    ("keys", "text", "bad_lines"),
    [
        (
            [
                "-Dimporttsv.columns=f:a,HBASE_ROW_KEY,g,f:b",
                "-Dimporttsv.timestamp=77",
                "-Dimporttsv.separator=|",
            ],
            b'a|key|g|b\n"1|r1||x \r\n\xff|r2|short\nno separator\n1|r3|2|3|extra\nlast|r1|wins|',
            2,
        ),
        (
            ["-Dimporttsv.columns=HBASE_ROW_KEY,HBASE_TS_KEY,f:a,f:b,HBASE_ATTRIBUTES_KEY"]
            + ["-Dimporttsv.skip.empty.columns=true"],
            b"r1\t5\ta\t\tk=>v\nr1\t6\t\tb\tk=>v\nr2\tsoon\ta\tb\tk=>v\nr3\t5\ta\n",
            2,
        ),
    ],
    ids=["fixed-time", "special-columns"],
)
def test_import_tsv(ferry, stock, source, tmp_path, keys, text, bad_lines):
    (tmp_path / "input.txt").write_bytes(text)
    theirs, ours = two_tables(source)
    assert stock.run("ImportTsv", *keys, theirs.name, tmp_path / "input.txt")["Bad Lines"] == bad_lines
    assert ferry.run("ImportTsv", *keys, ours.name, "input.txt", expect=3).summary["bad_lines"] == bad_lines
    assert_same(theirs, ours)


@pytest.mark.parametrize(
    "words", [[], ["--range=a2,e", f"--endtime={JUNE_2021}", "f:y"]], ids=["all", "some"]
)
def test_row_counter(ferry, stock, table, words):
    rows = stock.run("RowCounter", table.name, *words)["ROWS"]
    assert ferry.run("RowCounter", table.name, *words, f"--expectedCount={rows}").summary["rows"] == rows
    ferry.run("RowCounter", table.name, *words, f"--expectedCount={rows + 1}", expect=1)


def test_row_counter_ends_the_family_at_the_first_colon(ferry, table):
    assert [ferry.run("RowCounter", table.name, column).summary["rows"] for column in ("g:", "g:z:")] == [
        7,
        0,
    ]


def test_verify_replication(ferry, stock, table, target):
    peer = target.table(table.name).create(FAMILIES)
    peer.put(c for c in table.scan(versions=1) if c.row != b"a2")
    peer.put(
        [cell("d1", "f:x", JULY_2022 + 1, "changed"), cell("z", "f:x", 1, "stray"), cell("a1", "g:x", 2**50)]
    )
    flags = ["--families=f", "--recompareSleep=1"]
    counters = stock.run("VerifyReplication", *flags, f"127.0.0.1:{target.zookeeper_port}:/hbase", table.name)
    run = ferry.run(class_name("VerifyReplication"), *flags, target.url(""), table.name, expect=1)
    assert {line["row"] for line in run.report} == {"a2", "d1", "z"}
    assert counters["BADROWS"] == 3


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("Export t", "usage"),
        ("Export t out many", "whole number"),
        ("Export -Dhbase.export.visibility.labels=secret t out", "visibility.labels"),
        ("Export -Dhbase.mapreduce.scan.row.strat=a t out", "row.strat"),
        ("Export -Dhbase.mapreduce.scan.row.start=\\xfe t out", "upper case"),
        (
            f"Export -D{COMPRESS}=true -D{COMPRESS}.codec=com.hadoop.compression.lzo.LzoCodec t out",
            "LzoCodec",
        ),
        ("Import -DHBASE_IMPORTER_RENAME_CFS=a t in", "OLD:NEW"),
        ("Import -Dimport.filter.class=org.example.Mine t in", "PrefixFilter"),
        ("ImportTsv t in", "importtsv.columns"),
        ("ImportTsv -Dimporttsv.columns=HBASE_ROW_KEY,f -Dimporttsv.mapper.class=Mine t in", "mapper.class"),
        ("Import -Dimport.bulk.output= t in", "is empty"),
        ("ImportTsv -Dimporttsv.columns=HBASE_ROW_KEY,f -Dimporttsv.bulk.output= t in", "is empty"),
        ("Import -Dhbase.client.zookeeper.quorum=127.0.0.1 t in", "zookeeper.quorum"),
        ("Import -Dhbase.client.bootstrap.servers=127.0.0.1 t in", "bootstrap.servers"),
        ("CopyTable --new.name=u --families= t", "is empty"),
        ("CopyTable t", "--new.name"),
        ("CopyTable --new.name=u --snapshot t", "--snapshot"),
        ("CopyTable --new.nmae=u t", "new.nmae"),
        ("RowCounter t --range=a,b;c,d", "one by one"),
        ("RowCounter t --cluster thrift://user:secret@127.0.0.1", "password"),
    ],
)
def test_what_would_change_the_result_is_refused(ferry, line, advice):
    message = ferry.run(*line.split(), json=False, expect=2).stderr
    assert advice in message and "running" not in message and "user:secret" not in message


def test_a_missing_table_is_not_created_and_an_added_option_wins(ferry, table, source):
    copy = source.table()
    assert "does not exist" in ferry.run("CopyTable", f"--new.name={copy.name}", table.name, expect=2).stderr
    own = cell("a1", "f:x", 1, "own")
    copy.create(FAMILIES).put([own])
    ferry.run("CopyTable", f"--new.name={copy.name}", "--on-conflict", "keep", table.name, expect=3)
    assert copy.scan("a1", "a2") == [own]
