"""What is particular to hbase:// addresses. `make matrix` also runs most other tests by them."""

import os
import socket

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.clusters import started
from support.proxy import ALWAYS, PUTS, cut, drop, rewrite, stall
from support.rig import LOOPBACK
from support.rpc import decode, encode
from support.rpc_proxy import RpcProxy, exception, throw
from support.samples import AWKWARD_CELLS, AWKWARD_FAMILIES, assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

CELLS = grid(3000, size=600)
SPLITS = [row_key(1000), row_key(1001)]
QUOTA_ROWS = 300


def url(table):
    return table.cluster.native_url(table)


@pytest.fixture(scope="module")
def table(source):
    return source.table().create(splits=SPLITS).put(CELLS)


@pytest.fixture
def reads(source):
    with RpcProxy(source) as proxy:
        yield proxy


@pytest.fixture
def writes(target):
    with RpcProxy(target) as proxy:
        yield proxy


def test_awkward_cells_and_every_kind_of_marker_arrive_exactly(ferry, source, target):
    kinds = [kind for kind in Kind if kind != Kind.PUT]
    hidden = [cell(f"marked{kind}", "f:q", stamp, "v") for kind in kinds for stamp in (1, 2, 3)]
    table = source.table().create(AWKWARD_FAMILIES, splits=[b"\x80,"]).put(AWKWARD_CELLS + hidden)
    table.delete([marker(kind, f"marked{kind}", "f:q", 2) for kind in kinds])
    copy = target.table(f"native{table.name}:copy")
    ferry.copy(url(table), url(copy), "--raw", "--on-conflict", "overwrite")
    assert_cells(copy, table.scan(raw=True), raw=True)
    assert (copy.splits(), copy.families()) == (table.splits(), table.families())


def test_a_row_in_parts_arrives_and_leaves_no_scanner_or_cached_block(ferry, source, target, reads):
    cells = grid(20) + grid(1, 3000, 1000, first=20) + grid(20, first=21)
    table, copy = source.table().create().put(cells), target.table()
    ferry.copy(reads.url(table), url(copy), "--memory", "8MB")
    assert_cells(copy, cells)
    scans = reads.seen("Scan")
    assert any(1 in call.reply.body[7] for call in scans), "no reply had a partial row"
    assert {decode(scan)[8][0] for call in scans for scan in call.request.body[2]} == {0}
    assert reads.open_scanners == set()


def test_heartbeats_do_not_end_a_scan(ferry, source, target, reads):
    def hurry(call):
        call.request.header[7] = [100]

    def is_empty_heartbeat(call):
        return call.reply.body is not None and call.reply.body[9] == [1] and not call.reply.block

    wanted = [cell("a" * 16 + "x", "f:q", 1, "v")]
    slow_to_refuse = [cell(f"{'a' * 16}{number:03}", "f:q", 1, "v") for number in range(100)]
    table, copy = source.table().create().put(slow_to_refuse + wanted), target.table()
    haste = reads.before("Scan", hurry, times=ALWAYS)
    heartbeat = reads.after("Scan", lambda _call: haste.cancel(), when=is_empty_heartbeat)
    slow_filter = "RowFilter(=, 'regexstring:^a*a*a*a*a*a*a*x')"
    ferry.copy(reads.url(table), url(copy), "--filter", slow_filter, "--timeout", "5s")
    assert_cells(copy, wanted)
    assert heartbeat.fired


def test_no_multi_is_large_enough_to_crash_a_server_with_backpressure(ferry, source, target, writes):
    cells = CELLS + grid(3, 1, 3 << 20, first=5000)
    table, copy = source.table().create().put(cells), target.table().create()
    ferry.copy(url(table), writes.url(copy))
    assert_cells(copy, cells)
    sizes = {"Multi": [0], "Mutate": [0]}
    for call in writes.seen(*PUTS):
        sizes[call.method].append(len(bytes(call.request)))
    assert 500_000 < max(sizes["Multi"]) < 1_000_000 < max(sizes["Mutate"])


def test_checked_puts_go_in_batches_and_each_has_its_own_outcome(ferry, source, target, writes):
    cells = grid(200, 1, timestamp=now_ms() + 3_600_000)
    rival = cells[150]._replace(timestamp=1, value=b"application")
    table, copy = source.table().create().put(cells), target.table().create()
    writes.before("checkAndPut", lambda _call: copy.put([rival]), when=lambda call: rival.row in call.rows)
    run = ferry.copy(url(table), writes.url(copy), expect=3)
    assert_cells(copy, [*cells[:150], rival, *cells[151:]])
    assert_reported(run, "withheld", {"row-conflict": [cells[150]]})
    assert len(writes.seen("checkAndPut")) < 20


def fail_one_action(call):
    """The call succeeds, but for its last row, which never reaches the server."""
    group = decode(call.request.body[1][0])
    group[3].pop()
    call.request.body[1] = [encode(group)]

    def send(_reply):
        outcomes = decode(call.reply.body[1][0])
        outcomes[1].append({1: [len(group[3])], 3: [exception("RegionTooBusyException")]})
        call.reply.body[1] = [encode(outcomes)]
        call.client.sendall(call.reply_bytes())

    call.send = send


def test_writes_shrink_to_fit_a_quota(ferry, table, target, writes):
    copy = target.table().create(splits=SPLITS)
    refusal = throw("quotas.RpcThrottlingException")
    writes.before("putMultiple", refusal, when=lambda call: len(set(call.rows)) > QUOTA_ROWS, times=ALWAYS)
    ferry.copy(table, writes.url(copy), "--retry-for", "30s")
    assert_cells(copy, CELLS)
    assert max(len(set(call.rows)) for call in writes.seen("putMultiple")) > QUOTA_ROWS


def test_passing_troubles_lose_nothing(ferry, table, target, reads, writes):
    def is_multi(call):
        return call.method == "Multi"

    copy = target.table().create(splits=SPLITS)
    rules = [
        reads.after("meta", cut, skip=1),
        reads.after("Scan", cut, when=lambda call: call.reply.block),
        reads.before("Scan", throw("exceptions.RegionMovedException"), skip=2),
        reads.before("Scan", stall(), skip=3),
        writes.before("putMultiple", fail_one_action, when=is_multi),
        writes.before("putMultiple", throw("CallQueueTooBigException"), when=is_multi, skip=1),
        writes.after("putMultiple", drop, skip=3),
    ]
    ferry.copy(reads.url(table), writes.url(copy), "--timeout", "2s")
    assert_cells(copy, CELLS)
    assert [rule.fired for rule in rules] == [1] * len(rules)


def miscount(call):
    call.reply.body[1][0] += 1


def misnumber(call):
    call.reply.header[1][0] += 1


@pytest.mark.parametrize("damage", [miscount, misnumber, rewrite(lambda reply: b"\xff" * len(reply))])
def test_a_reply_that_makes_no_sense_ends_the_job_with_nothing_of_it_written(
    ferry, table, target, reads, damage
):
    reads.after("Scan", damage, when=lambda call: call.reply.block, times=ALWAYS)
    copy = target.table()
    assert "not valid HBase RPC" in ferry.copy(reads.url(table), url(copy), expect=4).stderr
    assert_cells(copy, [])


FILTERS = [
    "ColumnPaginationFilter(2, 1)",
    "ColumnRangeFilter('a', false, 'c', true) AND TimestampsFilter(1, 3)",
    "ColumnRangeFilter('', true, 'b', false) OR ColumnValueFilter('g', 'b', >=, 'binary:r2')",
    "DependentColumnFilter('f', 'a') AND FamilyFilter(!=, 'binary:g')",
    "DependentColumnFilter('f', 'a', true, =, 'substring:R1')",
    "(PrefixFilter('r1') OR RowFilter(>, 'binary:r3')) AND FirstKeyOnlyFilter()",
    "PrefixFilter('r1') OR RowFilter(<=, 'binary:r2') AND MultipleColumnPrefixFilter('a', 'it''s')",
    "SKIP ValueFilter(!=, 'regexstring:^r2.c$')",
    "SingleColumnValueExcludeFilter('f', 'a', <, 'binaryprefix:r2')",
    "SingleColumnValueFilter('g', 'c', =, 'regexstringnocase:R[13]', true, false)",
    "InclusiveStopFilter('r2') AND QualifierFilter(=, 'binary:b') AND ColumnPrefixFilter('b')",
]


def test_filters_mean_what_they_mean_to_hbases_own_parser(ferry, source, target):
    columns = ("f:a", "f:b", "f:c", "f:it's", "g:b", "g:c")
    cells = [
        cell(f"r{row}", column, (row + number) % 3 + 1, f"r{row}-{column[2:]}")
        for row in range(5)
        for number, column in enumerate(columns)
    ]
    table = source.table().create({"f": {}, "g": {}}).put(cells)
    empty = target.table().create({"f": {}, "g": {}})
    for text in FILTERS:
        expected = table.scan(filter=text)
        assert 0 < len(expected) < len(cells), text
        run = ferry.run(
            "verify",
            url(table),
            url(empty),
            "--one-way",
            "--recheck-after",
            "1ms",
            "--filter",
            text,
            "--report",
            "r",
            expect=1,
        )
        found = [(line["row"], f"{line['family']}:{line['qualifier']}") for line in run.report]
        assert found == [(c.row.decode(), (c.family + b":" + c.qualifier).decode()) for c in expected], text


@pytest.mark.parametrize(
    "text",
    [
        "Prefix('a')",
        "PrefixFilter('a'",
        "ValueFilter(<, 'substring:a')",
        "(" * 999,
        "ColumnCountGetFilter(1)",
    ],
)
def test_a_wrong_filter_is_refused(ferry, table, target, text):
    copy = target.table()
    assert "--filter" in ferry.copy(url(table), url(copy), "--filter", text, expect=2).stderr
    assert not copy.exists()


@pytest.fixture
def closed_port():
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        yield closed.getsockname()[1]


def test_a_cluster_is_found_by_any_of_its_hosts_or_its_registry(ferry, table, target, closed_port):
    copy = target.table()
    ferry.copy(
        f"hbase://{LOOPBACK}:{closed_port},{LOOPBACK}:{table.cluster.zookeeper_port}/{table.name}",
        f"hbase+rpc://{LOOPBACK}:{closed_port},{LOOPBACK}:{target.master_port}/{copy.name}",
    )
    assert_cells(copy, CELLS)
    assert "same table" in ferry.copy(url(table), table, expect=2).stderr


def test_hbase_conf_dir_names_the_cluster(ferry, table, target, tmp_path):
    copy = target.table()
    assert "HBASE_CONF_DIR" in ferry.copy(f"hbase:///{table.name}", copy, expect=2).stderr
    (tmp_path / "hbase-site.xml").write_text(f"""\ufeff<?xml version="1.0"?>
        <?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
        <configuration> <!-- <property><name>hbase.zookeeper.quorum</name><value>old</value></property> -->
          <property><name>host</name><value>{LOOPBACK}</value><description>R&amp;D</description></property>
          <property>
            <value>
              ${{host}},
            </value>
            <name> hbase.zookeeper.quorum </name>
          </property>
          <property><name>hbase.zookeeper.property.clientPort</name><value>${{env.ZK_PORT}}</value></property>
        </configuration>""")
    ferry.env |= {"HBASE_CONF_DIR": str(tmp_path), "ZK_PORT": str(table.cluster.zookeeper_port)}
    ferry.copy(f"hbase:///{table.name}", copy)
    assert_cells(copy, CELLS)
    ferry.configure("[cluster here]\nurl = hbase://\nznode = /elsewhere\n")
    assert "no HBase under /elsewhere" in ferry.copy(f"here:{table.name}", copy, expect=2).stderr


def test_a_wrong_address_names_the_next_step(ferry, table, target, closed_port):
    advice = {
        f"hbase://{LOOPBACK}:{closed_port}/t": "quorum and its client port",
        f"hbase://{LOOPBACK}:{table.cluster.master_port}/t": "quorum and its client port",
        f"hbase+rpc://{LOOPBACK}:{table.cluster.zookeeper_port}/t": "a master's RPC port",
        f"{url(table)}?znode=/elsewhere": "zookeeper.znode.parent",
        f"{url(table)}?znode=hbase": "a path such as /hbase",
        f"{url(table)}?zonde=/hbase": "it takes znode",
        f"{url(table)}x": "does not exist",
    }
    for address, words in advice.items():
        assert words in ferry.copy(address, url(target.table()), expect=2).stderr


def test_doctor_names_the_way_in_and_the_figures(ferry, table, target, closed_port):
    found = ferry.run("doctor", url(table), url(target.table()), "--info-port", closed_port).summary
    assert (found["source"]["api"], found["source"]["version"]) == ("native", table.cluster.release)
    assert found["figures"] == "the region servers' RPC"
    assert "cell-tags" not in [finding["kind"] for finding in found["findings"]]


def test_stock_command_lines_run_as_typed_on_a_cluster_node(ferry, table, target):
    here, there = table.cluster.zookeeper_port, target.zookeeper_port
    assert "HBASE_CONF_DIR" in ferry.run("RowCounter", table.name, expect=2).stderr
    keys = (f"-Dhbase.zookeeper.quorum={LOOPBACK}", f"-Dhbase.zookeeper.property.clientPort={here}")
    assert ferry.run("RowCounter", *keys, table.name).summary["rows"] == 3000

    ferry.env["HBASE_CONF_DIR"] = str(table.cluster.folder / "server")
    copy = target.table().create()
    ferry.run(
        "CopyTable", f"--peer.adr={LOOPBACK},localhost:{there}:/hbase", f"--new.name={copy.name}", table.name
    )
    assert_cells(copy, CELLS)
    for peer, status in {
        f"{LOOPBACK}:{there},localhost:{there}:/hbase": 0,
        f"hbase+zk://{LOOPBACK}:{there}/hbase": 0,
        f"hbase+rpc://{LOOPBACK}:{target.master_port}": 0,
        f"{LOOPBACK}:{there}:/elsewhere": 2,
        f"{LOOPBACK}:{there}": 2,
    }.items():
        ferry.run("VerifyReplication", f"--peerTableName={copy.name}", peer, table.name, expect=status)
    elsewhere = ferry.run("RowCounter", "-Dzookeeper.znode.parent=/elsewhere", table.name, expect=2)
    assert "no HBase under /elsewhere" in elsewhere.stderr


if os.environ.get("HBFERRY_MATRIX"):

    def test_a_server_with_backpressure_survives_a_copy(ferry, source):
        cells = grid(60_000, 1, 1000) + grid(5, 1, 3 << 20, first=60_000)
        table = source.table().create().put(cells)
        with started({"hbase.client.backpressure.enabled": "true"}) as (fragile,):
            ferry.copy(url(table), url(copy := fragile.table()))
            assert_cells(copy, cells)
