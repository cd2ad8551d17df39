"""A server must prove its name by a trusted chain, and may ask the client for a certificate."""

import pytest

from support.backends import CERTIFICATE, REST_HTTPS, THRIFT2_HTTPS
from support.certificates import Authority
from support.relay import Relay
from support.rig import LOOPBACK
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(20)
each_api = pytest.mark.parametrize("backend", [THRIFT2_HTTPS, REST_HTTPS], ids=str)


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


@each_api
def test_the_cells_travel_encrypted(ferry, reach, table, target, backend):
    endpoint, copy = reach(backend), target.table().create()
    with endpoint.stand_behind(Relay(endpoint.port)) as relay:
        ferry.copy(endpoint.url(table), endpoint.url(copy))
    assert_cells(copy, CELLS)
    assert CELLS[0].value not in relay.carried("request") + relay.carried("reply")


@each_api
def test_a_chain_that_is_not_trusted_is_refused(ferry, reach, table, stranger, backend):
    for ca in (None, stranger.ca):
        message = ferry.run("doctor", reach(backend).url(table, ca=ca), expect=2).stderr
        assert "certificate" in message and "ca=" in message


@each_api
def test_a_trusted_certificate_for_another_name_is_refused(ferry, reach, table, backend):
    endpoint = reach(backend)
    endpoint.host = LOOPBACK
    message = ferry.run("doctor", endpoint.url(table), expect=2).stderr
    assert "certificate" in message and "name" in message


def test_a_missing_or_foreign_client_certificate_is_named(ferry, reach, table, stranger):
    endpoint = reach(CERTIFICATE)
    for cert, key in ((None, None), (stranger.client_certificate, stranger.client_key)):
        assert "cert=" in ferry.run("doctor", endpoint.url(table, cert=cert, key=key), expect=2).stderr
    assert not endpoint.front.calls


@pytest.mark.parametrize("parameter", ["ca", "cert", "key"])
def test_a_file_that_is_missing_is_named(ferry, reach, table, parameter):
    address = reach(CERTIFICATE).url(table, **{parameter: "absent.pem"})
    assert "absent.pem" in ferry.run("doctor", address, expect=2).stderr
