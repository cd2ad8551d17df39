"""Passwords and login headers come from the environment or a file, and show nowhere."""

import signal
from pathlib import Path

import pytest

from support.backends import BASIC, HEADERS
from support.cells import cell
from support.endpoints import BASIC_TOKEN, BASIC_USER, LOGIN_HEADERS, PASSWORD
from support.ferry import wait_until
from support.front import METHODS
from support.pairs import OLD, numbered_rows
from support.proxy import ALWAYS
from support.rig import LOOPBACK

pytestmark = pytest.mark.once

SECRETS = (PASSWORD, BASIC_TOKEN, *LOGIN_HEADERS.values())


@pytest.fixture(scope="module")
def table(target):
    return target.table().create().put(numbered_rows(5))


@pytest.fixture
def vault(tmp_path_factory):
    """Outside the home, all of which is searched for secrets."""
    return tmp_path_factory.mktemp("vault")


def assert_no_secret_in(*files):
    assert files
    for file in files:
        content = file.read_bytes()
        assert not [secret for secret in SECRETS if secret.encode() in content], file


def assert_no_secret_at_home(ferry):
    assert_no_secret_in(*(file for file in ferry.home.rglob("*") if file.is_file()))


def test_secrets_are_in_no_argument_log_report_or_state(ferry, reach):
    tables = reach.pair(reach(BASIC), reach(HEADERS))
    tables.source.put([cell("taken", "f:a", OLD, "source"), cell("free", "f:a", OLD, "v")])
    tables.target.put([cell("taken", "f:b", OLD, "own")])
    ferry.env["G_MESSAGES_DEBUG"] = "hbferry"
    state = ferry.home / "job.db"

    follower = tables.start("sync", "--state", state, "--report", "report.jsonl")
    wait_until(lambda: "lag" in follower.stderr, "the first catch-up")
    assert_no_secret_in(Path(f"/proc/{follower.process.pid}/cmdline"))
    ferry.run("status", "--state", state)
    assert follower.signal(signal.SIGTERM).wait(3).report
    tables.run("doctor")

    assert_no_secret_at_home(ferry)


@pytest.mark.parametrize("backend", [BASIC, HEADERS], ids=str)
def test_an_error_page_that_echoes_the_login_is_not_repeated(ferry, reach, table, target, backend):
    def echo(call):
        login = " ".join(call.headers.values())
        call.answer(500, f"Failed\njava.io.IOException: you sent {login}".encode())

    endpoint = reach(backend)
    endpoint.front.before(METHODS, echo, when=lambda call: b"value 1" in call.body, times=ALWAYS)
    run = ferry.copy(table, endpoint.url(target.table().create()), "--retry-for", "300ms", expect=4)
    assert "you sent" in run.stderr
    assert_no_secret_at_home(ferry)


def test_a_named_cluster_takes_its_login_from_files(ferry, reach, table, vault):
    (vault / "password").write_text(f"{PASSWORD}\n")
    (vault / "headers").write_text("".join(f"{name}: {value}\r\n" for name, value in LOGIN_HEADERS.items()))
    ferry.configure(
        f"[cluster basic]\nurl = rest://{LOOPBACK}:{reach(BASIC).port}\n"
        f"user = {BASIC_USER}\npassword-file = {vault}/password\n"
        f"[cluster cloud]\nurl = thrift+http://{LOOPBACK}:{reach(HEADERS).port}\n"
        f"headers-file = {vault}/headers\n"
    )
    copy = table.cluster.table()
    ferry.copy(f"basic:{table.name}", f"cloud:{copy.name}")
    assert copy.scan() == table.scan()
    assert_no_secret_at_home(ferry)


@pytest.mark.parametrize(
    ("backend", "omission", "advice"),
    [
        (BASIC, {"user": None, "password_env": None}, "password-env="),
        (HEADERS, {"headers_env": None}, "headers-"),
    ],
    ids=["basic", "headers"],
)
def test_a_missing_login_is_explained(ferry, reach, table, backend, omission, advice):
    assert advice in ferry.run("doctor", reach(backend).url(table, **omission), expect=2).stderr


def test_a_wrong_password_is_tried_once(ferry, reach, table):
    """More tries could lock the account."""
    endpoint = reach(BASIC)
    ferry.env["GATEWAY_PASSWORD"] = "wrong"
    assert "401" in ferry.run("doctor", endpoint.url(table), expect=2).stderr
    assert len(endpoint.front.calls) == 1


@pytest.mark.parametrize("form", ["rest://alice:{}@{}/t", "rest://{1}/t?user=alice&password={0}"])
def test_a_password_in_the_address_is_refused_and_not_repeated(ferry, reach, form):
    endpoint = reach(BASIC)
    run = ferry.run("doctor", form.format("7Zq4Xv9", f"{LOOPBACK}:{endpoint.port}"), expect=2)
    assert "password-env" in run.stderr
    assert "7Zq4Xv9" not in run.stdout + run.stderr
    assert not endpoint.front.calls


def test_a_value_cannot_add_a_header_of_its_own(ferry, reach, table):
    endpoint = reach(HEADERS)
    ferry.env["CLOUD_ACCESSKEYID"] += "\r\nX-Other: 1"
    ferry.run("doctor", endpoint.url(table), expect=2)
    assert not endpoint.front.calls
    assert_no_secret_at_home(ferry)
