"""A wrong port or protocol is refused with an address that works."""

import re
import socket

import pytest

from support.backends import (
    REST,
    REST_HTTPS,
    THRIFT1,
    THRIFT1_HTTP,
    THRIFT2,
    THRIFT2_HTTP,
    THRIFT2_HTTPS,
    authority,
)
from support.rig import LOOPBACK, port_block

pytestmark = pytest.mark.once

SCHEMES = ("thrift", "thrift+http", "thrift+https", "rest", "rest+https")


@pytest.fixture(scope="module")
def table(target):
    return target.table().create()


def start_doctors(ferry, schemes, port, table):
    trust = {scheme: f"?ca={authority().ca}" * scheme.endswith("https") for scheme in schemes}
    return [ferry.start("doctor", f"{s}://localhost:{port}/{table.name}{trust[s]}") for s in schemes]


@pytest.mark.parametrize(
    "backend", [THRIFT2, THRIFT1, THRIFT2_HTTP, THRIFT2_HTTPS, REST, REST_HTTPS], ids=str
)
def test_every_wrong_scheme_is_told_the_right_one(ferry, table, backend):
    wrong = [scheme for scheme in SCHEMES if scheme != backend.scheme]
    for run in start_doctors(ferry, wrong, backend.port, table):
        assert f"{backend.scheme}://localhost:{backend.port}/{table.name}" in run.wait(2).stderr, run


@pytest.mark.parametrize(
    ("backend", "wrong", "right"), [(THRIFT1, 2, 1), (THRIFT2, 1, 2), (THRIFT1_HTTP, 2, 1)], ids=str
)
def test_the_wrong_api_is_told_the_right_one(ferry, reach, table, backend, wrong, right):
    message = ferry.run("doctor", reach(backend).url(table, api=wrong), expect=2).stderr
    assert re.search(rf"api={right}|Thrift{right}", message), message


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        ("zookeeper_port", "hbase://localhost:{}/"),
        ("master_port", "hbase+rpc://localhost:{}/"),
        ("info_port", "{}"),
    ],
)
def test_another_of_the_clusters_ports_is_refused(ferry, table, target, server, advice):
    port = getattr(target, server)
    for run in start_doctors(ferry, SCHEMES, port, table):
        assert advice.format(port) in run.wait(2).stderr, run


def test_a_closed_port_is_named(ferry, table):
    with port_block() as closed:
        for run in start_doctors(ferry, SCHEMES, closed, table):
            assert str(closed) in run.wait(2).stderr


def test_silence_is_given_up_on_long_before_the_timeout(ferry, table):
    with socket.create_server((LOOPBACK, 0)) as silent:
        port = silent.getsockname()[1]
        ferry.configure("timeout=1h\n")
        for run in start_doctors(ferry, SCHEMES, port, table):
            assert str(port) in run.wait(2, timeout=60).stderr
