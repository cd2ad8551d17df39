"""A missing target is made like the source; an existing one is never changed."""

import pytest

from support.cells import cell, now_ms
from support.proxy import ALWAYS, drop, fail
from support.samples import assert_cells

FAMILIES = {
    "f": {
        "VERSIONS": 7,
        "COMPRESSION": "GZ",
        "BLOOMFILTER": "ROWCOL",
        "BLOCKSIZE": 8192,
        "IN_MEMORY": "true",
    },
    "g": {"TTL": 864_000, "MIN_VERSIONS": 1, "VERSIONS": 2, "KEEP_DELETED_CELLS": "TRUE"},
    # More entries than c_glib keeps of a map with binary keys.
    "h": {"DATA_BLOCK_ENCODING": "FAST_DIFF"} | {f"note{n}": n for n in range(100)},
}
SPLITS = [b"\x00", b"a\x00b", b"m", b"\x80\xfe", b"\xff\xff"]
CELLS = [cell(row, f"{family}:q", now_ms() - 60_000, "v") for row in SPLITS for family in FAMILIES]


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(FAMILIES, SPLITS, {"MAX_FILESIZE": 2**33}).put(CELLS)


def test_a_missing_target_gets_the_namespace_settings_and_split_points(ferry, table, target):
    copy = target.table(f"{target.table().name}:copy")
    ferry.copy(table, copy)
    assert copy.families() == table.families()
    assert copy.splits() == SPLITS
    assert copy.attributes()["MAX_FILESIZE"] == str(2**33)
    assert copy.attributes()["hbferry.id"]
    assert_cells(copy, CELLS)


def test_a_namespaced_table_is_copied_into_a_namespace_that_exists(ferry, source, target):
    namespace, cells = source.table().name, [cell("r", "f:q", 1, "v")]
    table = source.table(f"{namespace}:orders").create().put(cells)
    target.table(f"{namespace}:other").create()
    copy = target.table(table.name)
    ferry.copy(table, copy)
    assert_cells(copy, cells)


def test_family_options_override_the_sources_settings(ferry, table, target):
    copy = target.table()
    ferry.copy(table, copy, "--family-option", "COMPRESSION=NONE", "--family-option", "g:VERSIONS=9")
    expected = {name: settings | {"COMPRESSION": "NONE"} for name, settings in table.families().items()}
    expected["g"]["VERSIONS"] = "9"
    assert copy.families() == expected
    assert_cells(copy, CELLS)


def test_a_renamed_family_keeps_its_settings(ferry, table, target):
    copy = target.table()
    ferry.copy(table, copy, "--columns", "f", "--rename", "f=z")
    assert copy.families() == {"z": table.families()["f"]}


@pytest.mark.parametrize(
    "option", ["COMPRESSION=ZIPPY", "nofamily:VERSIONS=2", "VERSIONS=many", "VERSIONS=0", "VERSIONS"]
)
def test_a_wrong_family_option_creates_nothing(ferry, table, target, option):
    copy = target.table()
    ferry.copy(table, copy, "--family-option", option, expect=2)
    assert not copy.exists()


def test_an_existing_table_is_not_altered_or_disabled(ferry, table, target, target_proxy):
    copy = target.table().create({name: {"VERSIONS": 10} for name in "fghx"}, splits=["q"])
    before = copy.descriptor()
    ferry.copy(table, target_proxy.url(copy), "--family-option", "COMPRESSION=GZ")
    assert (copy.descriptor(), copy.splits()) == (before, [b"q"])
    assert not target_proxy.seen("createTable", "modifyTable", "modifyColumnFamily", "disableTable")
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("call", ["createNamespace", "createTable"])
def test_creation_survives_a_lost_reply(ferry, table, target, target_proxy, call):
    lost = target_proxy.after(call, drop)
    copy = target.table(f"{target.table().name}:copy")
    ferry.copy(table, target_proxy.url(copy))
    assert lost.fired
    assert_cells(copy, CELLS)


def test_phoenix_coprocessors_draw_a_warning_and_stay_behind(ferry, table, source_proxy, target):
    def add_coprocessor(call):
        spec = b"|org.apache.phoenix.coprocessor.ScanRegionObserver|805306366|"
        call.result.success.attributes[b"coprocessor$1"] = spec

    source_proxy.after("getTableDescriptor", add_coprocessor, times=ALWAYS)
    copy = target.table()
    run = ferry.copy(source_proxy.url(table), copy)
    assert "phoenix" in run.stderr.lower()
    assert "coprocessor$1" not in copy.attributes()
    assert_cells(copy, CELLS)


@pytest.mark.once
def test_what_belongs_to_the_sources_cluster_stays_behind(ferry, source, source_proxy, target):
    left = {
        b"OWNER": b"somebody",
        b"hbase.regionserver.region.split.policy": b"org.example.Policy",
        b"hbase.coprocessor.region.classes": b"org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint",
    }
    taken = {
        b"SPLIT_POLICY": b"org.apache.hadoop.hbase.regionserver.ConstantSizeRegionSplitPolicy",
        b"team": b"org.example.Billing",
    }

    def add_settings(call):
        call.result.success.attributes |= left | taken
        for family in call.result.success.columns:
            family.attributes[b"REPLICATION_SCOPE"] = b"1"
            family.configuration = {"hbase.example.class": "org.example.Engine", "hbase.example.size": "7"}

    source_proxy.after("getTableDescriptor", add_settings, times=ALWAYS)
    table, copy = source.table().create({"f": {}, "g": {}}), target.table()
    run = ferry.copy(source_proxy.url(table), copy, "--family-option", "g:REPLICATION_SCOPE=1")

    made = copy.descriptor()
    assert {key: made.attributes[key] for key in left | taken if key in made.attributes} == taken
    assert [family.configuration for family in made.columns] == [{"hbase.example.size": "7"}] * 2
    assert [family.attributes[b"REPLICATION_SCOPE"] for family in made.columns] == [b"0", b"1"]
    assert "org.example.Policy" in run.stderr and "REPLICATION_SCOPE" in run.stderr


@pytest.mark.once
def test_a_table_that_another_job_has_just_created_is_checked_and_not_claimed(
    ferry, table, target, target_proxy
):
    copy = target.table()
    target_proxy.before("createTable", lambda _: copy.create(attributes={"hbferry.id": "other"}))
    run = ferry.copy(table, target_proxy.url(copy), expect=2)
    assert "no family 'g'" in run.stderr and "created" not in run.stderr and copy.scan() == []


def test_a_namespace_or_table_that_another_job_is_still_creating_is_waited_for(
    ferry, source, target, target_proxy
):
    def not_yet(call):
        call.result.success = False

    cells = [cell("r", "f:q", 1, "v")]
    table, copy = source.table().create().put(cells), target.table()
    missing = fail("org.apache.hadoop.hbase.NamespaceNotFoundException: n", can_retry=False)
    creating = target_proxy.before("createTable", missing, times=2)
    enabling = target_proxy.after("isTableEnabled", not_yet, times=2)
    ferry.copy(table, target_proxy.url(copy))
    assert (creating.fired, enabling.fired, copy.scan()) == (2, 2, cells)
