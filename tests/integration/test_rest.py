"""The REST gateway's traps: a scanner that hides errors, keys in URLs, and a schema that disables."""

import base64
import gzip
import itertools
import json
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.backends import OLD_REST, REST, THRIFT2
from support.cells import Kind, cell, now_ms
from support.ferry import wait_until
from support.front import METHODS
from support.pairs import OLD, deleting, numbered_rows
from support.proxy import ALWAYS, drop
from support.rig import LOOPBACK
from support.samples import assert_cells, assert_reported, grid, row_key

pytestmark = pytest.mark.once

CELLS = grid(1000, columns=4)
# Each means something else in the path of a URL, or to the gateway's routing.
KEYS = [
    *(b"a/b", b"a%2Fb", b"glob*", b"*", b"a,b", b"a?b#c", b"a b+c", b"a;b=c", b".", b"..", b"a\\b"),
    *(b"schema", b"scanner", b"regions", b"multiget", b"exists", "cl\u00e9".encode(), b"\x00", b"\xff\xfe"),
]
each_release = pytest.mark.parametrize("backend", [REST, OLD_REST], ids=str)


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


@pytest.fixture
def rest(reach):
    return reach(REST, front=True)


def is_fetch(call):
    return call.name == "GET" and "/scanner/" in call.path


def scanner_of(call):
    return call.path.partition("?")[0]


def open_scanners(front):
    opened = {c.reply_headers["Location"].rpartition("/")[2] for c in front.calls if c.status == 201}
    return opened - {scanner_of(call).rpartition("/")[2] for call in front.seen("DELETE")}


def test_no_page_ends_inside_a_row(ferry, rest, table, target):
    """A scanner's batch counts cells, so any that a page could reach would cut a row in two."""
    own = cell(row_key(2), "f:z", 1000, "own")
    copy = target.table().create().put([own])
    run = ferry.copy(rest.url(table), copy, "--stop-row", row_key(100).decode(), expect=3)
    assert run.summary["rows"] == 100
    assert_reported(run, "withheld", {"row-conflict": CELLS[8:12]})
    assert_cells(copy, [*CELLS[:8], own, *CELLS[12:400]])
    assert {json.loads(call.body)["batch"] for call in rest.front.seen("POST")} == {2**31 - 1}
    assert not open_scanners(rest.front)


@pytest.mark.parametrize("rows_before_the_error", [0, 2])
def test_a_scanner_that_ends_early_is_not_the_end(ferry, rest, table, target, rows_before_the_error):
    """Every third scanner goes as one does whose exception the gateway has swallowed."""
    turns = itertools.count()

    def swallow(call):
        if rows_before_the_error:
            call.path = f"{scanner_of(call)}?n={rows_before_the_error}"
        else:
            call.answer(204)

    swallowed = rest.front.before(
        "GET", swallow, when=lambda call: is_fetch(call) and next(turns) % 3 == 2, times=ALWAYS
    )
    copy = target.table().create()
    assert ferry.copy(rest.url(table), copy, "--readers", 1).summary["rows"] == 1000
    assert swallowed.fired > 1
    assert_cells(copy, CELLS)


def test_an_error_that_the_gateway_always_swallows_is_not_success(ferry, reach, target):
    """The region server refuses to read one row, and the gateway says each time that the table ends there."""
    unreadable = grid(1, 1, 200_000, first=50)
    table = target.table().create(attributes={"hbase.table.max.rowsize": 100_000})
    table.put(grid(50) + unreadable + grid(50, first=51))
    run = ferry.copy(reach(REST).url(table), target.table().create(), "--retry-for", "1s", expect=(2, 4))
    assert table.name in run.stderr


@pytest.mark.parametrize(("damaged", "options"), [(20, ()), (90, ()), (90, ("--since", 2000))])
def test_a_place_that_stops_every_scanner_is_not_the_end(ferry, rest, target, damaged, options):
    """As a damaged block does, which a get passes by."""

    def stop_there(call):
        model = json.loads(call.body)
        start, stop = (base64.b64decode(model[key]) for key in ("startRow", "endRow"))
        if start < row_key(damaged) < (stop or b"\xff"):
            model["endRow"] = base64.b64encode(row_key(damaged)).decode()
            call.body = json.dumps(model).encode()

    table = target.table().create(splits=[row_key(50)]).put(grid(95) + grid(5, first=95, timestamp=2000))
    rest.front.before("POST", stop_there, times=ALWAYS)
    run = ferry.copy(rest.url(table), target.table().create(), "--retry-for", "1ms", *options, expect=4)
    assert "more rows" in run.stderr


def binary_key(number):
    return b"\xfe" + row_key(number)


@pytest.mark.parametrize("key", [row_key, binary_key])
def test_a_fetch_that_a_proxy_repeats_skips_no_rows(ferry, rest, target, key):
    def fetch_first(call):
        with closing(HTTPConnection(LOOPBACK, REST.port)) as gateway:
            gateway.request("GET", call.path, headers={"Accept": call.headers["Accept"]})
            gateway.getresponse().read()

    cells = grid(200, key=key)
    table, copy = target.table().create().put(cells), target.table().create()
    repeated = rest.front.before("GET", fetch_first, when=lambda c: is_fetch(c) and c.path[-4:] != "?n=1")
    ferry.copy(rest.url(table), copy, "--readers", 1)
    assert repeated.fired
    assert_cells(copy, cells)


def test_new_rows_that_always_sort_first_do_not_hold_a_copy_up(ferry, rest, target):
    table, copy = target.table().create().put(grid(20, first=1000)), target.table().create()
    numbers = itertools.count(999, -1)
    rest.front.after("GET", lambda _: table.put(grid(1, first=next(numbers))), when=is_fetch, times=ALWAYS)
    assert ferry.copy(rest.url(table), copy, "--readers", 1).summary["retries"] == 0
    assert set(copy.scan()) >= set(grid(20, first=1000))


@pytest.mark.parametrize(("side", "key"), [("source", row_key), ("target", binary_key)])
def test_an_unreadable_table_of_hbase_1_is_not_taken_for_empty(ferry, reach, target, side, key):
    """Each read names a missing family, and so fails as finally as one that is denied."""

    def spoil(call):
        if call.name == "POST":
            call.body = json.dumps(json.loads(call.body) | {"column": ["bm8="]}).encode()
        elif "/*?" in call.path:
            call.path += "&column=no"
        else:
            call.path = call.path.replace("/multiget?", "/multiget/no?")

    old = reach(OLD_REST, front=True)
    own, theirs = (grid(20, key=key, size=size) for size in (5, 6))
    unreadable, other = old.cluster.table().create().put(own), target.table().create().put(theirs)
    old.front.before(("GET", "POST"), spoil, times=ALWAYS)
    tables = (old.url(unreadable), other) if side == "source" else (other, old.url(unreadable))
    run = ferry.copy(*tables, "--retry-for", "1ms", expect=(2, 4))
    assert "fails to scan" in run.stderr
    assert_cells(unreadable, own)


def test_a_firewall_may_turn_down_keys_in_urls(ferry, rest, table, target):
    blocked = rest.front.before("GET", lambda c: c.answer(403), when=lambda c: "%00" in c.path, times=ALWAYS)
    copy = target.table().create()
    ferry.copy(rest.url(table), copy)
    assert blocked.fired
    assert_cells(copy, CELLS)


def test_a_region_without_a_server_is_waited_for(ferry, rest, table):
    failed = rest.front.before("GET", lambda c: c.answer(500), when=lambda c: "/regions" in c.path, times=5)
    ferry.run("verify", rest.url(table), table.cluster.table().create().put(CELLS))
    assert failed.fired == 5


def test_a_forgotten_scanner_is_not_the_end(ferry, rest, table, target):
    lost = rest.front.before("GET", lambda call: call.answer(404), when=is_fetch, skip=4, times=2)
    copy = target.table().create()
    ferry.copy(rest.url(table), copy)
    assert lost.fired == 2
    assert_cells(copy, CELLS)


def test_a_wide_row_flows_in_parts_and_ctrl_c_leaves_no_scanner(ferry, rest, target):
    cells = grid(10) + grid(1, 600, 10_000, first=10) + grid(10, first=11)
    table, copy = target.table().create().put(cells), target.table().create()
    command = ("copy", rest.url(table), rest.url(copy), "--memory", "8MB")
    run = ferry.start(*command, "--max-rate", "1MB")
    wait_until(lambda: copy.scan(row_key(10), row_key(11)), "a first part")
    run.signal(signal.SIGINT).wait(130)
    assert not open_scanners(rest.front)
    ferry.run(*command)
    assert_cells(copy, cells)


@each_release
def test_any_row_key_is_read_checked_and_deleted(reach, backend):
    """Where a key cannot be put in a URL the cell may be reported, but no other row may be touched."""
    tables = reach.pair(reach(backend), reach(backend))
    cells = [cell(key, column, OLD, key) for key in KEYS for column in ("f:a", b"f:,/\xff")]
    bystanders = [cell(key, "f:a", OLD, "own") for key in (b"a", b"glob", b"globe", "\ufffd\ufffd".encode())]
    tables.target.put(bystanders)
    tables.source.put(cells)

    assert tables.run("copy", "--check-put").summary["checked"] == len(cells)
    assert_cells(tables.target, cells + bystanders)

    tables.source.delete(deleting(cells[1:]))
    assert tables.sweep().summary["deleted"] == len(cells) - 1
    assert_cells(tables.target, cells[:1] + bystanders)


def test_a_delete_takes_one_version_and_spares_the_older(reach):
    tables = reach.pair(reach(THRIFT2), reach(REST))
    versions = tables.synced([cell("r", "f:q", OLD - age, str(age)) for age in range(3)])
    for gone in (1, 0):
        tables.source.delete([versions.pop(gone)._replace(kind=Kind.DELETE_VERSION)])
        tables.sweep()
        assert_cells(tables.target, versions)


def test_a_checked_put_loses_to_the_applications_write(reach, rest):
    tables = reach.pair(reach(THRIFT2), rest)
    future, rival = cell("r", "f:q", now_ms() + 3_600_000, "source"), cell("r", "f:q", OLD, "application")
    tables.source.put([future])
    rest.front.before(METHODS, lambda _: tables.target.put([rival]), when=lambda c: "check=put" in c.path)
    assert_reported(tables.run("copy", expect=3), "withheld", {"row-conflict": [future]})
    assert_cells(tables.target, [rival])


def test_the_selection_is_applied(ferry, reach, target):
    cells = [cell(row, c, t, "v") for row in "abc" for c in ("f:", "f:x", "g:y") for t in (9, 10, 11, 12)]
    table, copy = target.table().create({name: {"VERSIONS": 5} for name in "fg"}).put(cells), target.table()
    selection = "--prefix b --columns f:,g --since 10 --until 12 --versions 1"
    ferry.copy(reach(REST).url(table), copy, *selection.split())
    assert_cells(copy, [cell("b", "f:", 11, "v"), cell("b", "g:y", 11, "v")])


def schemas_sent(front):
    return [call for call in front.seen("PUT", "POST", "DELETE") if call.path.endswith("/schema")]


def test_an_existing_table_is_never_sent_a_schema(ferry, rest, table, target):
    copy = target.table().create({"f": {"VERSIONS": 9}, "x": {}})
    before = copy.descriptor()
    # Nor when the gateway fails to describe it at first.
    rest.front.before("GET", lambda c: c.answer(503), when=lambda c: c.path.endswith("/schema"))
    ferry.copy(table, rest.url(copy), "--family-option", "COMPRESSION=GZ")
    assert not schemas_sent(rest.front)
    assert copy.descriptor() == before
    assert_cells(copy, CELLS)


def test_a_table_is_created_once_although_the_reply_is_lost(ferry, rest, target):
    families = {"f": {"VERSIONS": 7, "COMPRESSION": "GZ", "BLOOMFILTER": "ROWCOL", "TTL": 864_000}}
    cells = numbered_rows(5)
    table, copy = target.table().create(families).put(cells), target.table(f"{target.table().name}:copy")
    lost = rest.front.after(("PUT", "POST"), drop, when=lambda call: call.path.endswith("/schema"))
    ferry.copy(rest.url(table), rest.url(copy))
    assert lost.fired and len(schemas_sent(rest.front)) == 1
    assert copy.families()["f"].items() >= table.families()["f"].items()
    assert_cells(copy, cells)


def test_gzip_packs_cells_both_ways(ferry, rest, target):
    cells = numbered_rows(500, value_bytes=2000)
    table, copy = target.table().create().put(cells), target.table().create()
    ferry.copy(rest.url(table, gzip="true"), rest.url(copy, gzip="true"))
    assert_cells(copy, cells)
    sent = [call.body for call in rest.front.calls if call.headers["Content-Encoding"] == "gzip"]
    assert sum(len(gzip.decompress(body)) for body in sent) > 1_000_000
    assert sum(len(call.body) + len(call.reply) for call in rest.front.calls) < 300_000


def test_an_oversized_cell_is_named_and_the_rest_lands(ferry, rest, table, target):
    """As behind a proxy with a limit on requests."""
    oversized = cell(row_key(500), "f:big", 1000, bytes(2 << 20))
    table, copy = target.table().create().put([*CELLS, oversized]), target.table().create()
    rest.front.before(METHODS, lambda c: c.answer(413), when=lambda c: len(c.body) > 1 << 20, times=ALWAYS)
    assert_reported(ferry.copy(table, rest.url(copy), expect=3), "rejected", {"too-large": [oversized]})
    assert_cells(copy, CELLS)


LIES = (
    b"\x0a\xff\xff\xff\xff\x07row",
    b"\x0a" + b"\xff" * 40,
    b"\x0a\x06\x0a\x01r\x12\x7f\x00",
    b"<html>Please log in</html>",
)


def test_a_malformed_page_gives_a_clean_error(ferry, rest, table, target):
    lies = itertools.cycle(LIES)

    def garble(call):
        call.reply = next(lies)

    rest.front.after("GET", garble, when=lambda c: is_fetch(c) and c.status == 200, skip=1, times=ALWAYS)
    copy = target.table().create()
    run = ferry.copy(rest.url(table), copy, expect=4)
    assert "not a valid cell set" in run.stderr
    assert set(copy.scan(raw=True)) <= set(CELLS)
