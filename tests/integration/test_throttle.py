"""The throttle against regions that really fill up, from each source of figures."""

import itertools
import json
import socket
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.cells import cell
from support.ferry import wait_until
from support.proxy import ALWAYS, stall
from support.rig import LOOPBACK
from support.samples import assert_cells, grid, row_key

pytestmark = pytest.mark.once

NO_SPLITS = "org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SPLIT = 2200
CELLS = grid(SPLIT + 300, 1, 10_000)
FIRST_REGION, SECOND_REGION = CELLS[:SPLIT], CELLS[SPLIT:]
# The first region gets 22 MB. It can flush three times, and never compacts.
NEVER_COMPACTS = {
    "MEMSTORE_FLUSHSIZE": 2 << 20,
    "SPLIT_POLICY": NO_SPLITS,
    "hbase.hregion.memstore.block.multiplier": 3,
    "hbase.hstore.blockingStoreFiles": 2,
    "hbase.hstore.compaction.min": 100,
    "hbase.hstore.compaction.max": 100,
}
BLANK_BEANS = 5


@pytest.fixture(scope="module")
def table(source):
    return source.table().create().put(CELLS)


def wait_for_limit(ferry, reason):
    def look():
        run = ferry.run("status", expect=(0, 2))
        return run.summary if run.exit == 0 and run.summary.get("limited_by") == reason else None

    return wait_until(look, f"the job to be limited by {reason}")


def assert_takes_writes(copy):
    # A blocked region would turn this away until its flush is forced, 90 s after it was put off.
    application = threading.Thread(target=copy.put, args=([cell("app", "f:q", 1, "x")],), daemon=True)
    application.start()
    application.join(20)
    assert not application.is_alive()


def assert_full_region_is_spared(ferry, table, target, *options, natively=False):
    copy = target.table().create(splits=[row_key(SPLIT)], attributes=NEVER_COMPACTS)
    address = target.native_url(copy) if natively else copy
    run = ferry.run("copy", table, address, "--retry-for", "6s", *options, expect=4)
    assert "stays blocked: no room in the store files of region ['', 'row0002200')" in run.stderr
    assert 0 < len(copy.scan(stop=row_key(SPLIT))) < SPLIT
    assert_cells(copy, SECOND_REGION, start=row_key(SPLIT))
    assert_takes_writes(copy)
    return copy


def test_a_region_that_cannot_flush_is_spared_and_named_and_the_other_finishes(ferry, table, target):
    copy = assert_full_region_is_spared(ferry, table, target)
    ferry.start("copy", table, copy)
    assert "store files of region ['', 'row0002200')" in wait_for_limit(ferry, "store-files")["limit"]


def test_by_native_rpc_the_servers_give_their_figures_with_no_web_port(ferry, table, target):
    assert_full_region_is_spared(ferry, table, target, "--info-port", 0, natively=True)


@pytest.mark.long
def test_a_rest_gateway_is_the_second_source_of_figures(ferry, table, target):
    with target.gateway(api="rest") as rest:
        url = f"http://{LOOPBACK}:{rest.port}"
        # A gateway takes many seconds over its first request.
        DIRECT.open(f"{url}/status/cluster", timeout=120).close()
        assert_full_region_is_spared(ferry, table, target, "--info-port", 0, "--status-url", url)


@contextmanager
def metrics_alone(info_port, change):
    """Passes on /jmx and /conf, with change(bean) applied to the server's bean, and hides the status page.

    The bean is missing for the first seconds, as it can be after a table is created.
    """
    asked = itertools.count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(("/jmx", "/conf")):
                return self.send_error(404)
            body = json.load(DIRECT.open(f"http://{LOOPBACK}:{info_port}{self.path}"))
            if self.path.endswith("sub=Server"):
                body["beans"] = [change(bean) for bean in body["beans"]] if next(asked) > BLANK_BEANS else []
            elif self.path.endswith("sub=Regions"):
                body["beans"] = []
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.mark.exclusive
def test_the_metrics_alone_hold_a_job_back_and_let_it_go(ferry, table, target):
    """Alone, because /jmx is empty for a moment whenever another test opens a region."""
    claimed = {"maxStoreFileCount": 17}
    copy = target.table().create(attributes={"MEMSTORE_FLUSHSIZE": 4 << 20, "SPLIT_POLICY": NO_SPLITS})
    with metrics_alone(target.info_port, lambda bean: bean | claimed) as port:
        run = ferry.start("copy", table, copy, "--info-port", port, "--max-rate", "3MB")
        wait_for_limit(ferry, "store-files")
        ferry.run("ctl", "rate", "off")
        time.sleep(2)
        assert len(copy.scan()) < len(CELLS)
        wait_for_limit(ferry, "store-files")
        claimed["maxStoreFileCount"] = 1
        run.wait(0)
    assert "no memstore figures" not in run.stderr
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("port", ["closed", "another-servers"])
def test_missing_figures_are_mentioned_once(ferry, source, table, target, port):
    copy = target.table()
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        number = closed.getsockname()[1] if port == "closed" else source.info_port
        run = ferry.copy(table, copy, "--info-port", number, "--max-rate", "5MB")
    assert run.stderr.count("no memstore figures") == 1, run
    assert_cells(copy, CELLS)


def test_a_stalled_region_holds_up_no_other_and_gets_no_more_writes(ferry, table, target, target_proxy):
    def to_first_region(call):
        return call.args.tputs[0].row < row_key(SPLIT)

    copy = target.table().create(splits=[row_key(SPLIT)])
    rule = target_proxy.before("putMultiple", stall(), when=to_first_region, times=ALWAYS)
    patience = ("--timeout", "10s", "--retry-for", "1s")
    run = ferry.start("copy", table, target_proxy.url(copy), "--info-port", 0, "--memory", "16MB", *patience)
    assert "region ['', 'row0002200')" in wait_for_limit(ferry, "write-latency")["limit"]
    run.wait(4)
    assert "region ['', 'row0002200')" in run.stderr and "stays blocked" in run.stderr
    assert_cells(copy, SECOND_REGION)
    assert (
        len({call.args.tputs[0].row for call in target_proxy.seen("putMultiple") if to_first_region(call)})
        <= 4
    )

    rule.cancel()
    assert ferry.copy(table, target_proxy.url(copy)).summary["rows"] == len(FIRST_REGION)
    assert_cells(copy, CELLS)


def test_a_source_that_slows_down_gets_rest_and_keeps_its_cache(ferry, table, target, source_proxy):
    slowness = source_proxy.before("getScannerResults", stall(1.5), skip=20, times=ALWAYS)
    copy = target.table()
    run = ferry.start("copy", source_proxy.url(table), copy, "--memory", "8MB")
    wait_for_limit(ferry, "source-latency")
    slowness.cancel()
    run.wait(0)
    assert {call.args.tscan.cacheBlocks for call in source_proxy.seen("getScannerResults")} == {False}
    assert_cells(copy, CELLS)


def test_shards_that_write_one_region_together_spare_it(ferry, table, target):
    copy = target.table().create(attributes=NEVER_COMPACTS)
    runs = [ferry.start("copy", table, copy, "--shard", f"{i}/3", "--retry-for", "4s") for i in range(3)]
    for run in runs:
        assert "no room in the store files" in run.wait(4).stderr
    assert_takes_writes(copy)
