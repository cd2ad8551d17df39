"""Logins at a real KDC: SASL at each level of protection, SPNEGO, and tickets that run out."""

import pytest

from support.backends import (
    REST_SPNEGO,
    SASL_AUTHENTICATION,
    SASL_INTEGRITY,
    SASL_PRIVACY,
    THRIFT2_SPNEGO,
    realm,
)
from support.cells import cell
from support.ferry import wait_until
from support.pairs import Pair
from support.realm import BRIEF_USER
from support.relay import Relay
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(20)
FROM_CACHE = {"keytab": None, "principal": None}
each_login = pytest.mark.parametrize("backend", [SASL_PRIVACY, THRIFT2_SPNEGO, REST_SPNEGO], ids=str)


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(CELLS)


@pytest.fixture
def copy(target):
    return target.table().create()


@each_login
def test_kerberos_is_detected_and_the_ticket_cache_is_used(ferry, reach, table, copy, backend):
    endpoint = reach(backend)
    realm().kinit(ferry.env["KRB5CCNAME"])
    ferry.copy(endpoint.url(table, **FROM_CACHE), endpoint.url(copy, **FROM_CACHE))
    assert_cells(copy, CELLS)


@each_login
def test_a_missing_ticket_is_explained(ferry, reach, table, backend):
    message = ferry.run("doctor", reach(backend).url(table, **FROM_CACHE), expect=2).stderr
    assert "kinit" in message and "keytab=" in message


@pytest.mark.parametrize("backend", [SASL_PRIVACY, REST_SPNEGO], ids=str)
@pytest.mark.parametrize("mistake", [{"keytab": "absent.keytab"}, {"principal": "nobody"}, {"service": "no"}])
def test_a_wrong_login_is_refused(ferry, reach, table, backend, mistake):
    message = ferry.run("doctor", reach(backend).url(table, **mistake), expect=2).stderr
    assert "Kerberos" in message


@pytest.mark.parametrize("backend", [SASL_AUTHENTICATION, SASL_INTEGRITY, SASL_PRIVACY], ids=str)
def test_large_messages_pass_and_only_privacy_hides_them(ferry, reach, target, copy, backend):
    """The gateway offers a buffer of 64 KiB, and does not keep to it."""
    cells = grid(2, 1, 1_500_000)
    endpoint, table = reach(backend), target.table().create().put(cells)
    with endpoint.stand_behind(Relay(endpoint.port)) as relay:
        ferry.copy(endpoint.url(table), endpoint.url(copy))
    assert_cells(copy, cells)
    for direction in ("request", "reply"):
        assert (cells[0].value[:20] in relay.carried(direction)) == (backend != SASL_PRIVACY)


@pytest.mark.parametrize(
    ("backend", "least", "expect"),
    [
        (SASL_AUTHENTICATION, "auth-int", 2),
        (SASL_INTEGRITY, "auth-conf", 2),
        (SASL_INTEGRITY, "auth-int", 0),
        (SASL_PRIVACY, "auth", 0),
    ],
    ids=str,
)
def test_less_protection_than_the_address_asks_for_is_refused(ferry, reach, table, backend, least, expect):
    run = ferry.run("doctor", reach(backend).url(table, qop=least), expect=expect)
    assert ("qop" in run.stderr) == bool(expect)


def test_a_reply_that_was_changed_on_the_way_is_not_believed(ferry, reach, table, copy):
    def flip_a_bit(piece):
        piece.data = piece.data.replace(CELLS[5].value, CELLS[5].value[::-1])

    endpoint = reach(SASL_INTEGRITY)
    with endpoint.stand_behind(Relay(endpoint.port)) as relay:
        changed = relay.before("reply", flip_a_bit, when=lambda piece: CELLS[5].value in piece.data, times=2)
        ferry.copy(endpoint.url(table), copy)
    assert changed.fired == 2
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("origin", ["keytab", "cache"])
@pytest.mark.long
def test_a_job_outlives_its_first_ticket(ferry, reach, target, copy, origin):
    """SASL on one side and SPNEGO on the other both log in again after that ticket has expired."""
    sasl, spnego = reach(SASL_PRIVACY), reach(THRIFT2_SPNEGO)
    login = {"keytab": realm().keytab(BRIEF_USER), "principal": BRIEF_USER}
    tables = Pair(ferry, target.table().create().put(CELLS), copy)
    with sasl.stand_behind(Relay(sasl.port)) as relay:
        if origin == "cache":
            realm().kinit(ferry.env["KRB5CCNAME"], BRIEF_USER, "-r", "1h")
            login = FROM_CACHE
        tables.addresses = [sasl.url(tables.source, **login), spnego.url(copy, **login)]
        tables.wait_until_equal(follower := tables.start("sync"))

        younger_ticket = f"FILE:{ferry.home}/hourglass"
        realm().kinit(younger_ticket, BRIEF_USER)
        wait_until(lambda: not realm().has_ticket(younger_ticket), "the first ticket to expire")
        relay.hang_up()
        tables.source.put([cell("later", "f:q", None, "v")])
        tables.wait_until_equal(follower)
