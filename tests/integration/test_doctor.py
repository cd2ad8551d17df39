"""doctor says what it reached, what will not travel, and what a copy costs. It writes nothing."""

import hashlib
import time
from email.utils import formatdate

import pytest

from support.backends import OLD_REST, OLDEST, REST, THRIFT1, THRIFT2
from support.cells import cell, now_ms
from support.clusters import NEWEST
from support.front import METHODS
from support.pairs import OLD, Pair, assert_wrote_nothing, numbered_rows
from support.proxy import ALWAYS, Proxy

pytestmark = pytest.mark.once

CELLS = numbered_rows(50)
# No gateway shows a cell's own TTL or labels, so doctor can never rule them out.
ALWAYS_FOUND = {"cell-tags"}


def findings(run):
    """As {kind: the details}, without those that every table draws."""
    found = {}
    for each in run.summary["findings"]:
        found[each["kind"]] = f"{found.get(each['kind'], '')}{each['detail']}\n"
    assert found.keys() >= ALWAYS_FOUND, run
    return {kind: details for kind, details in found.items() if kind not in ALWAYS_FOUND}


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


def test_an_ordinary_table_draws_no_finding_and_nothing_is_written(ferry, table, target, target_proxy):
    missing = target.table()
    run = ferry.run("doctor", target_proxy.url(table), target_proxy.url(missing))
    assert findings(run) == {}
    assert (run.summary["source"]["exists"], run.summary["target"]["exists"]) == (True, False)
    assert str(target.info_port) in run.summary["figures"]
    assert_wrote_nothing(target_proxy)
    assert not missing.exists() and not list(ferry.state_dir.glob("*"))


def test_a_closed_info_port_means_no_figures(ferry, table, target):
    assert ferry.run("doctor", table, target.table(), "--info-port", 0).summary["figures"] == "none"


@pytest.mark.parametrize(
    ("backend", "release"), [(THRIFT2, NEWEST), (REST, NEWEST), (OLD_REST, OLDEST)], ids=str
)
def test_the_release_is_named(reach, backend, release):
    tables = reach.pair(reach(backend), reach(backend))
    assert tables.run("doctor").summary["target"]["version"] == release
    assert release in tables.run("doctor", json=False).stdout


@pytest.mark.parametrize("backend", [THRIFT2, THRIFT1, REST], ids=str)
def test_a_target_that_keeps_less_is_found(ferry, reach, target, backend):
    families = {"versions": {"VERSIONS": 3}, "lasting": {}, "lacking": {}, "same": {"TTL": 10**6}}
    smaller = {"versions": {"VERSIONS": 2}, "lasting": {"TTL": 3600}, "same": {"TTL": 10**6}}
    tables = reach.between(Pair.create(ferry, target, target, families, smaller), *map(reach, [backend] * 2))
    found = findings(tables.run("doctor"))
    assert found.keys() == {"fewer-versions", "shorter-ttl", "missing-family"}
    assert "versions" in found["fewer-versions"]
    assert "lasting" in found["shorter-ttl"]
    assert "lacking" in found["missing-family"]


@pytest.mark.parametrize("stamp", [OLD // 1000, OLD * 1000, now_ms() + 86_400_000], ids=["s", "us", "future"])
def test_odd_timestamps_are_found(ferry, target, stamp):
    table = target.table().create().put([*CELLS, cell("odd", "f:q", stamp, "v")])
    assert findings(ferry.run("doctor", table)).keys() == {"odd-timestamps"}


def test_a_cell_too_large_for_the_targets_gateway_is_found(ferry, target):
    table = target.table().create().put([*CELLS, cell("bulky", "f:q", OLD, bytes(3 << 20))])
    assert findings(ferry.run("doctor", table, target.table())) == {}
    with Proxy(target.port, frame_size=1 << 20) as framed:
        assert "bulky" in findings(ferry.run("doctor", table, framed.url(target.table())))["oversized-cell"]


@pytest.mark.parametrize("backend", [THRIFT2, REST], ids=str)
def test_the_new_version_behavior_is_found(ferry, reach, target, backend):
    table = target.table().create({"f": {"NEW_VERSION_BEHAVIOR": "true"}})
    assert findings(ferry.run("doctor", reach(backend).url(table))).keys() == {"new-version-behavior"}


def test_phoenix_is_found(ferry, table, target_proxy):
    def add_coprocessor(call):
        spec = b"|org.apache.phoenix.coprocessor.ScanRegionObserver|805306366|"
        call.result.success.attributes[b"coprocessor$1"] = spec

    target_proxy.after("getTableDescriptor", add_coprocessor, times=ALWAYS)
    assert findings(ferry.run("doctor", target_proxy.url(table))).keys() == {"phoenix"}


def test_a_target_in_use_and_its_overlapping_keys_are_found(ferry, table, target):
    shared = target.table().create().put([cell("another key", "f:a", OLD, "own")])
    found = findings(ferry.run("doctor", table, shared))
    assert found.keys() == {"purge-deletes"}
    assert "hbase.hstore.time.to.purge.deletes" in found["purge-deletes"]

    shared.put([CELLS[7]._replace(value=b"own")])
    assert findings(ferry.run("doctor", table, shared)).keys() == {"purge-deletes", "overlapping-keys"}


def test_a_clock_that_is_off_is_found(ferry, reach, table):
    def ten_minutes_late(call):
        call.reply_headers["Date"] = formatdate(time.time() - 600, usegmt=True)

    endpoint = reach(REST, front=True)
    endpoint.front.after(METHODS, ten_minutes_late, times=ALWAYS)
    assert findings(ferry.run("doctor", endpoint.url(table))).keys() == {"clock-skew"}


def test_the_estimate_is_near_what_a_copy_then_takes(ferry, target):
    cells = numbered_rows(20_000, ("f:a", "f:b"), value_bytes=200)
    table, copy = target.table().create().put(cells), target.table()
    table.flush()
    estimate = ferry.run("doctor", table, copy).summary["estimate"]
    summary = ferry.copy(table, copy).summary
    state_bytes = sum(file.stat().st_size for file in ferry.state_dir.iterdir())
    for name, actual in (("cells", len(cells)), ("bytes", summary["bytes"]), ("state_bytes", state_bytes)):
        assert actual / 3 < estimate[name] < actual * 3, name
    assert estimate["seconds"] > 0


@pytest.mark.parametrize(
    "key",
    [
        lambda i: f"customer-account-{i * i:012}",
        lambda i: hashlib.md5(str(i).encode()).hexdigest(),
        lambda i: f"{'az'[i % 50 == 0]}/{i}",
    ],
    ids=["thinning", "hex", "lopsided"],
)
def test_the_estimate_holds_for_keys_of_any_shape(ferry, target, key):
    table = target.table().create().put([cell(key(i), "f:q", OLD + i % 4, "v") for i in range(12_000)])
    estimate = ferry.run("doctor", table).summary["estimate"]
    assert 6_000 < estimate["rows"] < 24_000 and not estimate["counted"]
    assert ferry.run("doctor", table, "--since", OLD + 3).summary["estimate"]["rows"] < estimate["rows"] / 2


def test_a_small_selection_is_counted_and_a_cap_sets_the_time(ferry, table):
    estimate = ferry.run(
        "doctor", table, "--stop-row", CELLS[20].row.decode(), "--max-rate", "1rows"
    ).summary["estimate"]
    rows = {each.row for each in CELLS[:20]}
    assert (estimate["counted"], estimate["cells"], estimate["rows"]) == (True, 20, len(rows))
    assert estimate["seconds"] == pytest.approx(len(rows), rel=0.01)


def test_a_missing_source_is_refused(ferry, target):
    assert "does not exist" in ferry.run("doctor", target.table(), expect=2).stderr
