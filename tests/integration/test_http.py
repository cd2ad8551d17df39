"""Gateways behind what clouds put in front of them: balancers, proxies, paths and redirects."""

import re

import pytest

from support.backends import HEADERS, REST, REST_HTTPS, THRIFT1_HTTP, THRIFT2_HTTP, THRIFT2_HTTPS, authority
from support.endpoints import LOGIN_HEADERS
from support.front import METHODS, Front
from support.proxy import ALWAYS, drop
from support.relay import Relay
from support.rig import LOOPBACK, port_block
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(500, size=1500)
WIDE = grid(1, 400, 10_000, first=2000)
SMALL_BATCHES = ("--memory", "8MB")
each_api = pytest.mark.parametrize("backend", [THRIFT2_HTTP, REST], ids=str)


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


@pytest.fixture
def copy(target):
    return target.table().create()


def balancer(plain, secure):
    """Two real gateways, which know nothing of each other's scanners, take the requests in turn."""
    return Front(plain.port, (secure.port, authority().client_context()))


def test_thrift_holds_no_scanner_behind_a_balancer(ferry, reach, target, copy):
    table, endpoint = target.table().create().put(CELLS + WIDE), reach(THRIFT2_HTTP)
    with endpoint.stand_behind(balancer(THRIFT2_HTTP, THRIFT2_HTTPS)) as front:
        run = ferry.copy(endpoint.url(table), endpoint.url(copy), *SMALL_BATCHES)
    assert_cells(copy, CELLS + WIDE)
    assert len({call.gateway for call in front.calls}) == 2
    assert not any(b"openScanner" in call.body[:40] for call in front.calls)
    assert run.summary["retries"] == 0


@pytest.mark.long
def test_rest_does_not_take_another_gateways_404_for_the_end(ferry, reach, table, copy):
    endpoint = reach(REST)
    with endpoint.stand_behind(balancer(REST, REST_HTTPS)) as front:
        ferry.copy(endpoint.url(table), copy, *SMALL_BATCHES)
    assert any(call.status == 404 and "/scanner/" in call.path for call in front.calls)
    assert_cells(copy, CELLS)


def test_thrift1_is_refused_where_its_scanners_go_astray(ferry, reach, table, copy):
    def lose_the_id(call):
        call.body = re.sub(rb"(scannerGetList.{7}).{4}", rb"\1" + b"\x7f" * 4, call.body, flags=re.DOTALL)

    endpoint = reach(THRIFT1_HTTP, front=True)
    endpoint.front.before("POST", lose_the_id, times=ALWAYS)
    assert "sticky" in ferry.copy(endpoint.url(table), copy, expect=2).stderr


def test_a_silent_gateway_is_passed_over(ferry, reach, table, copy):
    endpoint = reach(REST, front=True)
    front = endpoint.front
    silence = front.before("PUT", lambda _: front.closing.wait(), times=ALWAYS)
    ferry.copy(table, endpoint.url(copy, ports=[front.port, REST.port]), "--timeout", "1s", "--writers", 1)
    assert silence.fired
    assert_cells(copy, CELLS)


@each_api
def test_listed_gateways_share_the_work_and_stand_in_for_each_other(ferry, reach, table, copy, backend):
    endpoint = reach(backend)
    with Relay(endpoint.port) as dying, Relay(endpoint.port) as living, port_block() as closed:
        died = dying.before("request", lambda _: dying.die(), when=lambda piece: len(piece.data) > 10_000)
        ports = [closed, dying.port, living.port]
        ferry.copy(endpoint.url(table, ports=ports), endpoint.url(copy, ports=ports), *SMALL_BATCHES)
    assert died.fired
    assert_cells(copy, CELLS)


@each_api
def test_lost_requests_lost_replies_and_a_proxys_errors_are_retried(ferry, reach, table, copy, backend):
    endpoint = reach(backend, front=True)
    front = endpoint.front

    def writes_cells(call):
        return len(call.body) > 5000

    rules = [
        front.before(METHODS, drop, when=writes_cells),
        front.after(METHODS, drop, when=writes_cells, skip=1),
        front.after(METHODS, drop, when=lambda call: len(call.reply) > 20_000),
        *(
            front.before(METHODS, lambda c, s=status: c.answer(s, b"<html/>"), when=writes_cells, skip=skip)
            for skip, status in enumerate((429, 502, 503, 504), start=2)
        ),
    ]
    ferry.copy(endpoint.url(table), endpoint.url(copy), *SMALL_BATCHES)
    assert all(rule.fired for rule in rules)
    assert_cells(copy, CELLS)


@each_api
def test_a_gateway_may_stand_under_a_path(ferry, reach, table, copy, backend):
    def strip_prefix(call):
        if call.path.startswith("/gateway/hbase"):
            call.path = call.path.removeprefix("/gateway/hbase") or "/"
        else:
            call.answer(404)

    endpoint = reach(backend, front=True)
    endpoint.front.before(METHODS, strip_prefix, times=ALWAYS)
    ferry.copy(*(endpoint.url(each, path="/gateway/hbase") for each in (table, copy)))
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("backend", [THRIFT2_HTTP, REST_HTTPS], ids=str)
def test_a_proxy_carries_every_request(ferry, reach, table, copy, backend):
    endpoint = reach(backend)
    with Front(endpoint.port) as proxy, port_block() as closed:
        through = {"ports": [closed], "proxy": f"http://{LOOPBACK}:{proxy.port}"}
        ferry.copy(endpoint.url(table, **through), endpoint.url(copy, **through))
    assert_cells(copy, CELLS)
    assert {call.name for call in proxy.calls} == {"CONNECT" if backend.transport == "https" else "POST"}


def test_a_proxy_that_wants_a_login_for_a_tunnel_is_named(ferry, table):
    with Front(THRIFT2_HTTP.port) as proxy:
        proxy.before("CONNECT", lambda call: call.answer(407), times=ALWAYS)
        url = f"thrift+https://{LOOPBACK}:{proxy.port}/{table.name}?proxy=http://{LOOPBACK}:{proxy.port}"
        assert "the proxy wants a login" in ferry.run("doctor", url, expect=2).stderr


def test_the_proxy_variables_count_only_when_asked_for(ferry, reach, table, copy):
    endpoint = reach(REST)
    with Front(endpoint.port) as proxy:
        ferry.env["http_proxy"] = f"http://{LOOPBACK}:{proxy.port}"
        ferry.run("doctor", endpoint.url(table))
        assert not proxy.calls
        ferry.copy(endpoint.url(table, proxy="env"), copy)
    assert proxy.calls
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("moment", ["at-once", "mid-run"])
def test_a_redirect_takes_the_login_to_no_other_host(ferry, reach, table, copy, moment):
    endpoint = reach(HEADERS)
    with Front(THRIFT2_HTTP.port) as elsewhere:
        place = f"http://localhost:{elsewhere.port}/"
        endpoint.front.before(
            METHODS,
            lambda call: call.answer(307, headers={"Location": place}),
            when=lambda call: moment == "at-once" or len(call.body) > 5000,
            times=ALWAYS,
        )
        run = ferry.copy(table, endpoint.url(copy), expect=2 if moment == "at-once" else 4)
    assert place in run.stderr
    assert not elsewhere.calls
    assert all(call.headers[name] for call in endpoint.front.calls for name in LOGIN_HEADERS)
