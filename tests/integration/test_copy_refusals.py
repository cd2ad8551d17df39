"""What cannot go well is refused with status 2, before anything is written."""

import shlex

import pytest

from support.cells import cell, now_ms
from support.proxy import WRITES
from support.rig import LOOPBACK, port_block
from support.samples import assert_cells

FAMILIES = {"f": {"VERSIONS": 3}, "extra": {}}
RECENT = cell("r", "f:q", now_ms() - 60_000, "recent")
CELLS = [RECENT, cell("r", "f:q", 1000, "ancient"), cell("r", "extra:q", 1000, "v")]


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(FAMILIES).put(CELLS)


@pytest.fixture
def refusal(ferry, target_proxy):
    """Runs a copy that must be refused without a write, and returns its message."""

    def run(origin, copy, *options):
        refused = ferry.copy(origin, target_proxy.url(copy), *options, expect=2)
        assert not target_proxy.seen(*WRITES)
        return refused.stderr

    return run


def test_a_missing_source_is_named(refusal, source, target):
    missing = source.table()
    assert missing.name in refusal(missing, target.table())


def test_a_family_that_the_target_lacks_is_named(ferry, refusal, table, target):
    copy = target.table().create()
    assert "extra" in refusal(table, copy)
    ferry.copy(table, copy, "--columns", "f")
    assert_cells(copy, CELLS[:2])


@pytest.mark.parametrize("options", ["--columns f,absent", "--columns absent:q", "--rename absent=f"])
def test_a_family_that_the_source_lacks_is_named(refusal, table, target, options):
    assert "absent" in refusal(table, target.table(), *options.split())


@pytest.mark.parametrize(
    "options",
    [
        "--rename f=extra",
        "--since 20 --until 10",
        "--start-row b --stop-row a",
        "--filter 'NoSuchFilter('",
        "--filter 'KeyOnlyFilter()'",
        "--filter 'PageFilter(5)'",
    ],
)
def test_a_selection_that_makes_no_sense_creates_no_table(refusal, table, target, options):
    assert refusal(table, target.table(), *shlex.split(options))


def test_a_copy_onto_itself_is_seen_through_another_address(ferry, table, source_proxy):
    run = ferry.copy(table, source_proxy.url(f"default:{table.name}"), "--on-conflict", "overwrite", expect=2)
    assert "same table" in run.stderr
    assert not source_proxy.seen(*WRITES)


def test_the_same_name_on_another_cluster_is_another_table(ferry, table, target):
    copy = target.table(table.name).create(FAMILIES)
    ferry.copy(table, copy)
    assert_cells(copy, CELLS)


def test_a_disabled_table_is_refused_on_either_side(refusal, table, target):
    disabled = target.table().create(FAMILIES)
    disabled.call("disableTable", disabled.thrift_name)
    assert "disabled" in refusal(table, disabled)
    assert "disabled" in refusal(disabled, target.table())
    assert disabled.call("isTableDisabled", disabled.thrift_name)


def test_an_unreachable_gateway_is_named(refusal, target):
    with port_block() as closed:
        assert str(closed) in refusal(f"thrift://{LOOPBACK}:{closed}/t", target.table())


def test_a_report_that_cannot_be_written_is_noticed_first(refusal, table, target):
    assert "no/such/folder" in refusal(table, target.table(), "--report", "no/such/folder/report.jsonl")


def test_a_filter_on_a_column_that_is_not_selected_would_pass_every_row(ferry, source, target):
    table, copy = source.table().create({"f": {}, "g": {}}), target.table()
    selection = ("--columns", "g", "--filter", "SingleColumnValueFilter('f', 'a', =, 'binary:x')")
    assert "every row would pass" in ferry.copy(table, copy, *selection, expect=2).stderr
    assert not copy.exists()
