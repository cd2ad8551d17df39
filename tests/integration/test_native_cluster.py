"""hbase:// on a Kerberos cluster with two region servers.

The first server only authenticates. The second encrypts, and after its death it signs.
"""

import shutil

import pytest
from test_scenario import AWKWARD, ROWS, migrate

from support.backends import Backend, realm
from support.clusters import in_parallel
from support.ferry import wait_until
from support.pairs import Pair, application_writing
from support.rig import LOOPBACK
from support.samples import AWKWARD_FAMILIES, assert_cells, grid, row_key
from support.spread import SecureCluster, running

pytestmark = pytest.mark.long

SPLITS = [row_key(2000), row_key(4000), row_key(6000)]
CELLS = grid(8000, size=200)


@pytest.fixture(scope="module")
def cluster():
    with running(SecureCluster) as started:
        yield started


@pytest.fixture(autouse=True)
def realm_is_known(ferry):
    ferry.env["KRB5_CONFIG"] = str(realm().configuration)


@pytest.fixture(scope="module")
def table(cluster):
    return spread_out(cluster.table().create(splits=SPLITS).put(CELLS))


def spread_out(table):
    for row, port in zip([row_key(0), *SPLITS], table.cluster.server_ports * 2, strict=True):
        table.cluster.place(table, row, port)
    return table


def url(table, **changes):
    return table.cluster.native_url(table, **changes)


def start_slowly(ferry, table, copy):
    """A job that cannot end before it is told to speed up."""
    run = ferry.start("sync", url(table), url(copy), "--max-rate", "300rows", "--memory", "8MB")
    wait_until(lambda: run.exit is not None or copy.scan(), "the first rows")
    return run


def finish(ferry, run, table, copy):
    ferry.run("ctl", "rate", "off")
    wait_until(lambda: run.exit is not None or copy.scan() == table.scan(), "the copy to be whole", 120)
    ferry.run("ctl", "stop")
    run.wait(0)
    assert_cells(copy, table.scan())


def shake(table):
    table.move(row_key(0))
    table.split(row_key(7000))
    table.merge(row_key(4000))


def test_regions_move_split_and_merge_on_both_sides_of_a_job(ferry, cluster):
    table = spread_out(cluster.table().create(splits=SPLITS).put(CELLS))
    copy = spread_out(cluster.table().create(splits=SPLITS))
    run = start_slowly(ferry, table, copy)
    with application_writing(table):
        in_parallel(lambda: shake(table), lambda: shake(copy))
    finish(ferry, run, table, copy)
    assert copy.splits() == [row_key(2000), row_key(6000), row_key(7000)]
    ferry.run("verify", url(table), url(copy))


def test_a_job_outlives_the_server_that_has_half_of_each_table_and_meta(ferry, cluster, table):
    copy = spread_out(cluster.table().create(splits=SPLITS))
    cluster.place(cluster.table("hbase:meta"), b"", cluster.second_port)
    run = start_slowly(ferry, table, copy)
    cluster.kill_second()
    wait_until(lambda: run.exit is not None or "trying again" in run.stderr, "the job to miss the server")
    # The master learns of the death from the successor, long before ZooKeeper would tell it.
    cluster.start_second("integrity")
    finish(ferry, run, table, copy)
    assert_cells(copy, CELLS)
    ferry.run("verify", url(spread_out(table)), url(copy))


def test_the_migration_of_every_back_end(ferry, cluster):
    source = cluster.table().create(AWKWARD_FAMILIES, splits=[b"row000010"]).put(AWKWARD + ROWS)
    tables = Pair(ferry, source, cluster.table())
    tables.addresses = [url(tables.source), url(tables.target)]
    migrate(tables, [Backend("native", "zookeeper", "kerberos")] * 2)


def test_each_server_gives_its_figures_though_no_port_is_named(ferry, cluster, table):
    copy = spread_out(cluster.table().create(splits=SPLITS))
    run = ferry.copy(url(table), url(copy), "--info-port", 0, "--max-rate", "3MB")
    assert "no memstore figures" not in run.stderr
    assert_cells(copy, CELLS)


def test_a_ticket_is_all_that_a_login_needs(ferry, table, target):
    bare, copy = url(table, keytab=None, principal=None), target.table()
    assert "kinit" in ferry.copy(bare, copy, expect=2).stderr
    realm().kinit(ferry.env["KRB5CCNAME"])
    ferry.copy(bare, copy)
    assert_cells(copy, CELLS)
    registry = f"hbase+rpc://localhost:{table.cluster.master_port}/{table.name}"
    assert ferry.run("doctor", registry).summary["source"]["login"] == "kerberos"


def test_the_clusters_own_configuration_folder_is_enough(ferry, table, target, tmp_path):
    shutil.copy(table.cluster.folder / "server/hbase-site.xml", tmp_path)
    ferry.env["HBASE_CONF_DIR"] = str(tmp_path)
    realm().kinit(ferry.env["KRB5CCNAME"])
    copy = target.table()
    ferry.copy(f"hbase:///{table.name}", copy)
    assert_cells(copy, CELLS)


def test_no_login_falls_below_what_the_address_asks_for(ferry, table, source, target):
    assert "offers only qop=auth" in ferry.copy(url(table, qop="auth-conf"), target.table(), expect=2).stderr
    open_cluster = f"hbase://{LOOPBACK}:{source.zookeeper_port}/t?{url(table).partition('?')[2]}"
    assert "does not use Kerberos" in ferry.copy(open_cluster, target.table(), expect=2).stderr
