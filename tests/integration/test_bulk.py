"""copy --bulk: what HBase makes of the files, and that the merge's promises hold through them."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.ferry import wait_until
from support.hdfs import cluster_on_hdfs, hdfs
from support.hfiles import assert_gets_find, native, run_hfile_tool, store_files, table_folder
from support.idl import ttypes
from support.interceptor import HangUp
from support.proxy import ALWAYS, PUTS, drop
from support.releases import OLDEST, cluster_of
from support.rpc import decode
from support.rpc_proxy import RpcProxy
from support.samples import AWKWARD_CELLS, assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

ALL = {"VERSIONS": 1000}
STYLES = {
    "plain": ALL,
    "gz": ALL | {"COMPRESSION": "GZ", "BLOOMFILTER": "ROWCOL", "BLOCKSIZE": 200},
    "prefix": ALL | {"BLOOMFILTER": "ROWPREFIX_FIXED_LENGTH", "RowPrefixBloomFilter.prefix_length": 3},
    "tiny": ALL | {"BLOOMFILTER": "NONE", "BLOCKSIZE": 1, "DATA_BLOCK_ENCODING": "FAST_DIFF"},
}
ROWS = grid(300)
# The last call before the target is checked again and a file is loaded.
BEFORE_THE_CHECK = "GetStoreFile"


@pytest.fixture
def staging(tmp_path):
    yield tmp_path / "staging"
    assert list((tmp_path / "staging").glob("*")) == []


@pytest.fixture
def rpc(target):
    with RpcProxy(target) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def rows(source):
    return source.table().create().put(ROWS)


def test_every_style_of_file_passes_hbases_tool_and_reads_back(ferry, source, target, staging):
    long_rows = [
        cell(b"%04d" % number * 100, "f:q", 5, "long keys fill leaves of the index") for number in range(900)
    ]
    one_family = [c for c in AWKWARD_CELLS if c.family == b"f"] + long_rows
    cells = [c._replace(family=name.encode()) for name in STYLES for c in one_family]
    table = source.table().create(dict.fromkeys(STYLES, ALL)).put(cells)
    copy = target.table().create(STYLES, attributes={"hbase.table.sanity.checks": "false"})
    # The other policies send cells from the future by checkAndPut.
    run = ferry.copy(table, native(copy), "--bulk", staging, "--on-conflict", "overwrite")
    assert (run.summary["written"], run.summary["files_loaded"]) == (len(cells), len(STYLES))

    output = run_hfile_tool(copy)
    assert f"Scanned kv count -> {len(cells)}" in output
    printed = dict(re.findall(r"Scanning -> \S+/(\w+)/\w+\n(.*?)Delete Family Bloom", output, re.S))
    expected = {
        "plain": [
            "compression=none",
            "BLOOM_FILTER_TYPE = ROW\n",
            "BloomSize: ",
            f"TIMERANGE = 0....{2**63 - 2}",
        ],
        "gz": ["compression=gz", "BLOOM_FILTER_TYPE = ROWCOL", "BloomSize: "],
        "prefix": ["BLOOM_FILTER_TYPE = ROWPREFIX_FIXED_LENGTH", "BloomSize: "],
        "tiny": ["numDataIndexLevels=2", "Bloom filter:\n    Not present", "Mid-key: Optional[0"],
    }
    for family, facts in expected.items():
        for fact in facts:
            assert fact in printed[family], family
    for after_reading in (copy.major_compact, lambda: None):
        assert_cells(copy, cells)
        assert_gets_find(copy, cells)
        after_reading()


def test_gets_find_rows_in_every_chunk_of_a_large_bloom_filter(ferry, source, target, staging):
    cells = [cell(number.to_bytes(3, "big"), "f:", 5) for number in range(0, 120_000 * 7, 7)]
    copy = target.table().create()
    run = ferry.copy(native(source.table().create().put(cells)), native(copy), "--bulk", staging)
    assert run.summary["files_loaded"] == 1
    assert_gets_find(copy, cells[::97] + cells[99_900:103_000:3] + cells[-1:])


def test_markers_travel_in_files_and_hide_older_cells_of_other_files(ferry, source, target, staging):
    families = {"f": ALL | {"BLOOMFILTER": "ROWCOL", "KEEP_DELETED_CELLS": "FALSE"}}
    kinds = [kind for kind in Kind if kind != Kind.PUT]
    puts = [cell(kind.name, "f:q", stamp, "v") for kind in kinds for stamp in (500, 600)]
    markers = [marker(kind, kind.name, "f:q", 500) for kind in kinds]
    table = source.table().create(families).put(puts).delete(markers)
    older = [cell(kind.name, "f:q", 10, "own") for kind in kinds]
    copy = target.table().create(families).put(older)
    copy.flush()
    copy_raw = ("--raw", "--on-conflict", "overwrite", "--bulk", staging)
    ferry.copy(table, native(copy), *copy_raw, "--columns", "f", "--until", 550, "--start-row", "DELETE")

    spared = [c for c in older if c.row in (b"DELETE_VERSION", b"DELETE_FAMILY_VERSION")]
    assert_cells(copy, spared)
    assert_cells(copy, spared, until=100)

    fresh = target.table().create(families)
    assert ferry.copy(table, native(fresh), *copy_raw).summary["files_loaded"] == 1
    assert fresh.scan(raw=True) == table.scan(raw=True)
    assert_gets_find(fresh, table.scan())


def test_a_cells_own_ttl_still_expires_it(ferry, source, target, staging):
    table, copy = source.table().create().put([cell("lasting", "f:q", 5, "v")]), target.table().create()
    put = ttypes.TPut(b"brief", [ttypes.TColumnValue(b"f", b"q", b"v", now_ms() - 60_000)])
    put.attributes = {b"_ttl": (64_000).to_bytes(8, "big")}
    table.call("put", table.name.encode(), put)
    run = ferry.copy(native(table), native(copy), "--bulk", staging)
    assert run.summary["written"] == run.summary["cells"]
    wait_until(lambda: [c.row for c in copy.scan()] == [b"lasting"], "the cell to expire")


def test_a_missing_table_is_created_and_each_region_gets_its_file(ferry, source, target, staging, rpc):
    table = source.table().create(splits=[row_key(100), row_key(200)]).put(ROWS)
    copy = target.table()
    run = ferry.copy(table, rpc.url(copy), "--bulk", staging)
    assert_cells(copy, ROWS)
    assert (run.summary["files_loaded"], len(store_files(copy)), rpc.seen("putMultiple")) == (3, 3, [])


@pytest.mark.parametrize("renamed", [False, True])
def test_a_server_on_the_same_disk_finds_the_file_in_its_own_folder(
    ferry, rows, target, staging, rpc, renamed
):
    copy, asked, servers_folder = target.table().create(), [], target.folder / "data/staging"

    def look(call):
        path = Path(decode(call.request.body[2][0])[2][0].decode().removeprefix("file:"))
        asked.append((path.is_relative_to(servers_folder), path.samefile(*staging.glob("*/*"))))

    rpc.after("BulkLoadHFile", look)
    ferry.copy(rows, rpc.url(copy), "--bulk", staging, *(["--bulk-as", f"file:{staging}"] if renamed else []))
    assert asked == [(not renamed, True)]
    assert list(servers_folder.glob(f"*__{copy.name}__*")) == []
    assert [file.stat().st_nlink for file in store_files(copy)] == [1]
    assert_cells(copy, ROWS)


@pytest.mark.parametrize("shared", [[], ROWS[:2]], ids=["empty", "in-use"])
def test_the_ledger_knows_loaded_cells(ferry, source, target, staging, shared):
    table, copy = source.table().create().put(ROWS), target.table().create().put(shared)
    ferry.copy(table, native(copy), "--bulk", staging)
    gone_here, gone_there = ROWS[10], ROWS[500]
    for side, gone in ((copy, gone_here), (table, gone_there)):
        side.delete([marker(Kind.DELETE_VERSION, gone.row, b"f:" + gone.qualifier, gone.timestamp)])
    copy.major_compact()
    run = ferry.run("sync", table, native(copy), "--once", "--sweep", expect=3)
    assert_reported(run, "withheld", {"deleted-on-target": [gone_here]})
    assert_cells(copy, set(ROWS) - {gone_here, gone_there})


@pytest.mark.parametrize("policy", ["keep", "keep-column"])
def test_rows_that_change_before_the_load_are_merged_again(ferry, rows, target, staging, rpc, policy):
    copy = target.table().create()
    taken, masked = ROWS[20:22], ROWS[40:42]
    own = [taken[0]._replace(value=b"own"), cell(row_key(30) + b"-between", "f:q", 5, "own")]
    rpc.before(
        BEFORE_THE_CHECK,
        lambda _: copy.put(own).delete([marker(Kind.DELETE_FAMILY, masked[0].row, "f", None)]),
    )
    run = ferry.copy(rows, rpc.url(copy), "--bulk", staging, "--on-conflict", policy, expect=3)

    conflicts = {"row-conflict": taken} if policy == "keep" else {"column-conflict": taken[:1]}
    assert_reported(run, "withheld", conflicts | {"masked": masked})
    landed = set(ROWS).difference(masked, *conflicts.values())
    assert_cells(copy, landed | set(own))
    assert (run.summary["written"], run.summary["files_loaded"]) == (len(landed), 1)

    copy.delete([marker(Kind.DELETE_FAMILY, ROWS[0].row, "f", None)]).major_compact()
    ferry.copy(rows, rpc.url(copy), "--bulk", staging, "--on-conflict", policy, expect=3)
    assert_cells(copy, landed.difference(ROWS[:2]) | set(own))


def test_a_target_that_keeps_changing_gets_the_rows_by_puts(ferry, rows, target, staging, rpc):
    copy, own = target.table().create(), []

    def take_a_row(_call):
        own.append(ROWS[2 * len(own)]._replace(value=b"own"))
        copy.put(own[-1:])

    rpc.before(BEFORE_THE_CHECK, take_a_row, times=ALWAYS)
    run = ferry.copy(rows, rpc.url(copy), "--bulk", staging, expect=3)
    assert run.summary["files_loaded"] == 0
    assert_cells(copy, own + ROWS[2 * len(own) :])


def test_a_load_during_a_flush_still_replaces_cells_of_the_same_timestamp(ferry, rows, target, staging, rpc):
    slow_to_flush = [cell(f"z{number}", "f:q", 5, random.randbytes(1 << 20)) for number in range(16)]
    copy = target.table().create({"f": {"COMPRESSION": "GZ"}})
    copy.put([c._replace(value=b"replaced") for c in ROWS] + slow_to_flush)

    def start_flush(_call):
        flush = pool.submit(copy.flush)
        wait_until(lambda: flush.done() or any(table_folder(copy).glob("*/.tmp/f/*")), "the flush")

    rpc.before("BulkLoadHFile", start_flush)
    with ThreadPoolExecutor() as pool:
        ferry.copy(rows, rpc.url(copy), "--bulk", staging, "--on-conflict", "overwrite")
    assert copy.scan(stop="z") == ROWS


@pytest.mark.long
def test_a_lost_reply_leaves_nothing_in_hbases_staging_folder(ferry, rows, target, staging, rpc):
    copy = target.table().create()
    rpc.after("BulkLoadHFile", drop)
    ferry.copy(rows, rpc.url(copy), "--bulk", staging)
    assert list(target.folder.glob(f"data/staging/*__{copy.name}__*")) == []
    assert_cells(copy, ROWS)


@pytest.mark.parametrize("accepted", [[], ["--accept-loss", "replication"]])
def test_a_replicated_family_gets_puts_which_its_peers_see(ferry, rows, target, staging, rpc, accepted):
    copy = target.table().create({"f": {"REPLICATION_SCOPE": 1}})
    run = ferry.copy(rows, rpc.url(copy), "--bulk", staging, *accepted)
    by_puts = not accepted
    assert (bool(rpc.seen(*PUTS)), "by puts" in run.stderr) == (by_puts, by_puts)
    assert bool(rpc.seen("BulkLoadHFile")) != by_puts
    assert_cells(copy, ROWS)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_around_a_load_resumes_and_leaves_no_file(ferry, source, target, staging, rpc, moment):
    cells = grid(600, size=2000)
    table, copy = source.table().create().put(cells), target.table().create()
    command = ("copy", table, rpc.url(copy), "--bulk", staging, "--max-staging", "1MB", "--readers", 1)

    def kill(_call):
        run.kill()
        raise HangUp

    getattr(rpc, moment)("BulkLoadHFile", kill, skip=1)
    run = ferry.start(*command)
    run.wait(expect=-9)
    assert list(staging.glob("*/*"))
    resumed = ferry.run(*command)
    assert resumed.summary["cells"] < len(cells)
    assert (resumed.summary["equal"] > 0) == (moment == "after")
    assert_cells(copy, cells)


def test_staging_and_store_files_stay_within_their_limits(ferry, source, target, staging, rpc):
    cells, limit, staged, stored = grid(600, size=2000), 6, [], []
    table = source.table().create(splits=[row_key(200), row_key(400)]).put(cells)
    copy = target.table().create(
        attributes={"hbase.hstore.blockingStoreFiles": limit, "hbase.hstore.compaction.min": 4}
    )

    def measure(_call):
        staged.append(sum(size_of(file) for file in staging.glob("*/*")))

    rpc.before("BulkLoadHFile", measure, times=ALWAYS)
    rpc.after("GetStoreFile", lambda call: stored.append(len(call.reply.body[1])), times=ALWAYS)
    rpc.before("BulkLoadHFile", lambda _: stored.append(("load", stored[-1])), times=ALWAYS)
    run = ferry.copy(table, rpc.url(copy), "--bulk", staging, "--max-staging", "2MB")
    assert_cells(copy, cells)
    assert run.summary["files_loaded"] > limit
    assert 0 < max(staged) <= 2 << 20
    assert max(each[1] for each in stored if isinstance(each, tuple)) == limit - 3


def size_of(file):
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def test_a_store_that_is_never_compacted_stops_the_job_before_it_blocks(ferry, source, target, staging):
    table = source.table().create().put(grid(600, size=2000))
    copy = target.table().create(
        attributes={"hbase.hstore.blockingStoreFiles": 6, "hbase.hstore.compaction.min": 99}
    )
    run = ferry.copy(
        table, native(copy), "--bulk", staging, "--max-staging", "1MB", "--retry-for", "1s", expect=4
    )
    assert "flushes block at 6" in run.stderr
    assert len(store_files(copy)) == 4


def test_files_that_the_server_cannot_see_fail_with_advice(ferry, rows, target, staging):
    copy = target.table().create()
    run = ferry.copy(
        rows, native(copy), "--bulk", staging, "--bulk-as", f"file://{staging}-elsewhere", expect=4
    )
    assert "--bulk-as" in run.stderr and run.summary["written"] == 0
    ferry.copy(rows, native(copy), "--bulk", staging)
    assert_cells(copy, ROWS)


def test_what_cannot_work_is_refused_before_the_table_is_created(ferry, rows, target, tmp_path):
    copy = target.table()
    (tmp_path / "file").touch()
    for address, options, words in (
        (f"thrift://127.0.0.1:{target.port}/{copy.name}", ["--bulk", "staging"], "hbase://"),
        (native(copy), ["--bulk", "staging", "--check-put"], "--check-put"),
        (native(copy), ["--bulk", "file/staging"], "Not a directory"),
        (native(copy), ["--bulk", "hdfs://127.0.0.1/staging"], "webhdfs://"),
    ):
        assert words in ferry.copy(rows, address, *options, expect=2).stderr
    assert ferry.copy(rows, native(copy), "--bulk", "staging", "--dry-run").summary["written"] == len(ROWS)
    assert not copy.exists() and not (tmp_path / "staging").exists()


def test_hbase_1_loads_the_files_and_uses_their_bloom_filters(ferry, rows, staging):
    cluster = cluster_of(OLDEST)
    copy = cluster.table().create()
    run = ferry.copy(rows, native(copy), "--bulk", staging, "--info-port", cluster.info_port)
    assert run.summary["files_loaded"] == 1
    assert_cells(copy, ROWS)
    assert_gets_find(copy, ROWS)
    assert "Error reading bloom" not in (cluster.folder / "regionserver.log").read_text(errors="replace")


@pytest.fixture
def on_hdfs(ferry):
    cluster, folder = cluster_on_hdfs(), hdfs().new_folder()
    with RpcProxy(cluster) as proxy:
        copy = cluster.table().create()
        yield copy, proxy, (proxy.url(copy), "--bulk", hdfs().url(folder), "--info-port", cluster.info_port)
    assert hdfs().names(folder) == []


def test_on_hdfs_a_region_that_splits_during_the_load_gets_the_file_in_halves(ferry, rows, on_hdfs):
    copy, rpc, arguments = on_hdfs
    rpc.before("BulkLoadHFile", lambda _: copy.split(row_key(150)))
    run = ferry.copy(rows, *arguments)
    assert (run.summary["files_loaded"], run.summary["written"], rpc.seen("putMultiple")) == (
        2,
        len(ROWS),
        [],
    )
    for after_reading in (copy.major_compact, lambda: None):
        assert_cells(copy, ROWS)
        assert_gets_find(copy, ROWS)
        after_reading()


def test_on_hdfs_a_lost_reply_to_a_load_is_settled_by_reading(ferry, rows, on_hdfs):
    copy, rpc, arguments = on_hdfs
    rpc.after("BulkLoadHFile", drop)
    run = ferry.copy(rows, *arguments)
    assert (run.summary["equal"], len(rpc.seen("BulkLoadHFile"))) == (len(ROWS), 1)
    assert_cells(copy, ROWS)
