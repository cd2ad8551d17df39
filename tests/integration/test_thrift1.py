"""Thrift1 reads one version, has no lower bound on time, and writes one timestamp a call."""

import pytest

from support.backends import THRIFT1, THRIFT2
from support.cells import Kind, cell
from support.pairs import OLD, deleting, reasons
from support.relay import Relay
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

FAMILIES = {"f": {"VERSIONS": 5}, "g": {}}
HISTORY = [cell(row, c, t, f"at {t}") for row in "ab" for c in ("f:", "f:x") for t in (9, 10, 11, 12)]
SINGLES = [cell("a", f"g:{t}", t, "v") for t in (9, 10, 11, 12)]


@pytest.fixture(scope="module")
def table(target):
    return target.table().create(FAMILIES).put(HISTORY + SINGLES)


@pytest.fixture
def thrift1(reach):
    return reach(THRIFT1)


@pytest.fixture
def relay(thrift1):
    with Relay(thrift1.port) as running:
        yield thrift1.stand_behind(running)


def stamped(*times):
    return [each for each in HISTORY if each.timestamp in times]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("--versions 2", stamped(11, 12) + SINGLES),
        ("--until 11", stamped(9, 10) + SINGLES[:2]),
        ("--since 10 --until 12", stamped(10, 11) + SINGLES[1:3]),
        ("--since 10 --until 12 --versions 1", stamped(11) + SINGLES[1:3]),
        ("--columns f: --prefix b", HISTORY[8:12]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_versions_and_time_windows_are_exact(ferry, thrift1, table, target, selection, expected):
    copy = target.table().create(FAMILIES)
    run = ferry.copy(thrift1.url(table), copy, *selection.split())
    assert_cells(copy, expected)
    assert ("reads all rows" in run.stderr) == ("--since" in selection), run


def test_a_long_run_of_rows_outside_the_window_is_not_the_end(ferry, thrift1, target):
    recent = grid(3, first=20_000, timestamp=2000)
    table, copy = target.table().create({"f": {}}).put(grid(5000, 1, 1) + recent), target.table()
    assert ferry.copy(thrift1.url(table), copy, "--since", 2000).summary["rows"] == 3
    assert_cells(copy, recent)


def test_older_versions_are_asked_for_only_where_the_family_keeps_them(ferry, thrift1, relay, table, target):
    copy = target.table().create(FAMILIES)
    ferry.copy(thrift1.url(table), copy, "--columns", "g")
    assert b"getVer" not in relay.carried("request")
    ferry.copy(thrift1.url(table), copy)
    assert_cells(copy, HISTORY + SINGLES)


def test_one_scan_finds_the_older_versions_under_a_shared_timestamp(ferry, thrift1, relay, target):
    newest = grid(300) + grid(300, first=300, timestamp=2000)
    older = [each._replace(timestamp=each.timestamp - 1) for each in newest[::37] + newest[-1:]]
    table, copy = target.table().create().put(newest + older), target.table().create()
    ferry.copy(thrift1.url(table), copy)
    assert_cells(copy, newest + older)
    assert relay.carried("request").count(b"getVerTs") < 2 * len(older)


def test_cells_that_share_a_timestamp_share_a_call(ferry, thrift1, relay, target):
    cells = [c._replace(timestamp=1000 + n % 3) for n, c in enumerate(grid(1000))]
    table, copy = target.table().create().put(cells), target.table().create()
    ferry.copy(table, thrift1.url(copy))
    assert_cells(copy, cells, raw=True)
    assert 3 <= relay.carried("request").count(b"mutateRowsTs") < len(cells) / 10


def test_a_row_with_a_timestamp_of_its_own_takes_the_call_for_one_row(ferry, thrift1, relay, target):
    cells = [c._replace(timestamp=1000 + n // 2) for n, c in enumerate(grid(200))]
    table, copy = target.table().create().put(cells), target.table().create()
    ferry.copy(table, thrift1.url(copy))
    assert_cells(copy, cells, raw=True)
    assert relay.carried("request").count(b"mutateRowTs") == 200


def test_a_wide_row_flows_in_parts(ferry, thrift1, target):
    cells = grid(10) + grid(1, 600, 10_000, first=10) + grid(1, 600, 5, first=10, timestamp=7)
    table, copy = target.table().create().put(cells), target.table().create()
    assert ferry.copy(thrift1.url(table), thrift1.url(copy), "--memory", "8MB").summary["rows"] == 11
    assert_cells(copy, cells)


def test_a_wide_row_with_few_older_versions_takes_few_calls(ferry, thrift1, relay, target):
    newest = grid(1, 3000, 500)
    cells = newest + [each._replace(timestamp=7, value=b"older") for each in newest[::1000]]
    table, copy = target.table().create().put(cells), target.table().create()
    ferry.copy(thrift1.url(table, ports=[relay.port]), copy, "--memory", "8MB")
    assert_cells(copy, cells)
    assert 3 <= relay.carried("request").count(b"getVerTs") < 100


def test_a_delete_that_would_take_older_versions_too_is_withheld(reach, thrift1):
    tables = reach.pair(reach(THRIFT2), thrift1)
    newest, oldest, column = (
        tables.synced([cell(row, "f:q", OLD - age, str(age)) for age in range(2)])
        for row in ("newest", "oldest", "column")
    )
    tables.source.delete([each._replace(kind=Kind.DELETE_VERSION) for each in (newest[0], oldest[1])])
    tables.source.delete(deleting(column[:1]))

    assert reasons(tables.sweep(expect=3)) == {("newest", "q"): "delete-withheld"}
    assert_cells(tables.target, [*newest, oldest[0]])


def test_a_created_table_has_the_common_settings_and_one_region(ferry, thrift1, target):
    settings = {"VERSIONS": "7", "COMPRESSION": "GZ", "BLOOMFILTER": "ROWCOL", "TTL": "864000"}
    table, copy = target.table().create({"f": settings}, splits=["m"]), target.table()
    run = ferry.copy(thrift1.url(table), thrift1.url(copy), "--family-option", "MIN_VERSIONS=0")
    assert copy.families()["f"].items() >= settings.items()
    assert copy.splits() == [] and "split" in run.stderr


def test_a_ttl_is_not_created_without_its_min_versions(ferry, thrift1, target):
    table = target.table().create({"f": {"VERSIONS": 2, "MIN_VERSIONS": 1, "TTL": 864_000}})
    copy = target.table()
    assert "MIN_VERSIONS" in ferry.copy(table, thrift1.url(copy), expect=2).stderr
    assert not copy.exists()
    ferry.copy(table, thrift1.url(copy), "--family-option", "MIN_VERSIONS=0")
    assert copy.families()["f"]["TTL"] == "864000"


def test_min_versions_that_the_source_hides_must_be_given(ferry, thrift1, target):
    past_the_ttl = [cell("a", "f:x", 9, "kept")]
    table = target.table().create({"f": {"VERSIONS": 2, "MIN_VERSIONS": 1, "TTL": 864_000}}).put(past_the_ttl)
    copy = target.table()
    assert "MIN_VERSIONS" in ferry.copy(thrift1.url(table), copy, expect=2).stderr
    assert not copy.exists()
    ferry.copy(thrift1.url(table), copy, "--family-option", "MIN_VERSIONS=1")
    assert_cells(copy, past_the_ttl)


def test_a_missing_namespace_is_named(ferry, thrift1, table, target):
    copy = target.table(f"{target.table().name}:copy")
    assert "namespace" in ferry.copy(table, thrift1.url(copy), expect=2).stderr.lower()
    assert not copy.exists()


@pytest.mark.long
def test_a_framed_compact_gateway_is_detected(ferry, table, target):
    copy = target.table()
    with target.gateway(framed=True, compact=True, api="thrift") as gateway:
        ferry.copy(gateway.url(table.name), gateway.url(copy.name))
    assert_cells(copy, HISTORY + SINGLES)
