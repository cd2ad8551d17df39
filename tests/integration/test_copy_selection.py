"""Each selection option copies just the cells that it names."""

import shlex

import pytest

from support.cells import cell, now_ms
from support.samples import assert_cells, assert_reported

T = 1_600_000_000_000  # 2020-09-13T12:26:40Z
DAY = 86_400_000
ROWS = [
    b"\x00",
    b"a",
    b"a\x00",
    b"a\xff",
    b"a\xff\xff",
    b"a\xff\xffz",
    b"b",
    b"b,1",
    b"c",
    b"\xff",
    b"\xff\xff",
]
CELLS = [
    cell(row, column, stamp, b"%d-%s" % (stamp - T, column))
    for row in ROWS
    for column in (b"f:", b"f:a", b"f:b", b"g:a", b"g:\x00\xfe", b"h:x")
    for stamp in (T - 1, T, T + 1)
]
FAMILIES = {name: {"VERSIONS": 5} for name in "fgh"}

SELECTIONS = {
    f"--since {T}": lambda c: c.timestamp >= T,
    f"--until {T}": lambda c: c.timestamp < T,
    f"--since {T} --until {T + 1}": lambda c: c.timestamp == T,
    "--since 2020-09-13T12:26:40Z": lambda c: c.timestamp >= T,
    "--until 2020-09-13T14:26:40.001+02:00": lambda c: c.timestamp <= T,
    "--versions 1": lambda c: c.timestamp == T + 1,
    "--versions 2": lambda c: c.timestamp >= T,
    f"--versions 1 --until {T + 1}": lambda c: c.timestamp == T,
    r"--start-row 'a\x00'": lambda c: c.row >= b"a\x00",
    r"--stop-row 'a\x00'": lambda c: c.row < b"a\x00",
    r"--start-row 'a\xFF' --stop-row c": lambda c: b"a\xff" <= c.row < b"c",
    "--prefix a": lambda c: c.row.startswith(b"a"),
    r"--prefix 'a\xff\xff'": lambda c: c.row.startswith(b"a\xff\xff"),
    r"--prefix '\xFF'": lambda c: c.row.startswith(b"\xff"),
    r"--prefix a --start-row 'a\x01' --stop-row z": lambda c: c.row.startswith(b"a\xff"),
    "--prefix nothing": lambda c: False,
    "--columns g": lambda c: c.family == b"g",
    "--columns f:": lambda c: (c.family, c.qualifier) == (b"f", b""),
    r"--columns 'h,g:\x00\xFE'": lambda c: c.family == b"h" or c.qualifier == b"\x00\xfe",
    "--columns f,f:a": lambda c: c.family == b"f",
    "--filter \"ValueFilter(=, 'binaryprefix:0-')\"": lambda c: c.timestamp == T,
    "--filter \"PrefixFilter('b') AND ColumnPrefixFilter('a')\"": lambda c: (
        c.row.startswith(b"b") and c.qualifier == b"a"
    ),
    "--filter \"SingleColumnValueFilter('h', 'x', =, 'binary:1-h:x')\"": lambda c: True,
    "--filter \"SingleColumnValueFilter('h', 'x', =, 'binary:other')\"": lambda c: False,
    f"--prefix b --columns f:a,h --since {T} --versions 1": lambda c: (
        c.row.startswith(b"b") and c.timestamp == T + 1 and c.value.endswith((b"f:a", b"h:x"))
    ),
}


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(FAMILIES, splits=[b"a\xff"]).put(CELLS)


@pytest.mark.parametrize("options", SELECTIONS)
def test_only_the_selected_cells_are_copied(ferry, table, target, options):
    copy = target.table()
    expected = list(filter(SELECTIONS[options], CELLS))
    run = ferry.copy(table, copy, *shlex.split(options))
    assert_cells(copy, expected)
    assert run.summary["written"] == len(expected)


@pytest.mark.parametrize(
    "parts",
    [
        (f"--until {T}", f"--since {T} --until {T + 1}", f"--since {T + 1}"),
        ("--columns f:a", "--columns f", "--columns g,h"),
        ("--stop-row b", "--start-row b"),
    ],
    ids=["times", "columns", "rows"],
)
def test_adjoining_selections_add_up_to_the_table(ferry, table, target, parts):
    copy = target.table().create(FAMILIES)
    written = sum(ferry.copy(table, copy, *part.split()).summary["written"] for part in parts)
    assert_cells(copy, CELLS)
    assert written == len(CELLS)


def test_an_age_counts_back_from_now(ferry, source, target):
    old, middle, recent = (cell("r", "f:q", now_ms() - days * DAY, str(days)) for days in (800, 700, 1))
    table, copy = source.table().create().put([old, middle, recent]), target.table()
    ferry.copy(table, copy, "--since", "2y", "--until", "2d")
    assert_cells(copy, [middle])


def renamed(c, names):
    column = c.family + b":" + c.qualifier
    return cell(c.row, names.get(column, names.get(c.family, c.family) + b":" + c.qualifier), *c[3:])


@pytest.mark.parametrize("renames", ["f=z", "f=g,g=f", "f:a=h:new", "f=z,f:a=a:b", "f:a=f:b,f:b=f:a"])
def test_renamed_cells_land_under_their_new_names_and_are_found_there_again(ferry, table, target, renames):
    names = dict(pair.encode().split(b"=") for pair in renames.split(","))
    expected = [renamed(c, names) for c in CELLS]
    copy = target.table()
    ferry.copy(table, copy, "--rename", renames)
    assert_cells(copy, expected)
    assert copy.families().keys() == {c.family.decode() for c in expected}
    assert ferry.copy(table, copy, "--rename", renames, "--no-ledger").summary["equal"] == len(CELLS)


def test_columns_are_selected_by_their_source_names(ferry, table, target):
    copy = target.table()
    ferry.copy(table, copy, "--columns", "h", "--rename", "h=f")
    assert_cells(copy, [c._replace(family=b"f") for c in CELLS if c.family == b"h"])


def test_a_cell_in_the_way_of_a_rename_is_rejected_by_name(ferry, source, target):
    moved, displaced = cell("r", "f:a", 5, "moved"), cell("r", "f:b", 6, "displaced")
    table, copy = source.table().create().put([moved, displaced]), target.table()
    run = ferry.copy(table, copy, "--rename", "f:a=f:b", expect=3)
    assert_cells(copy, [moved._replace(qualifier=b"b")])
    assert_reported(run, "rejected", {"rename-collision": [displaced]})
