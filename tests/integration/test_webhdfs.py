"""Real HDFS as a file store. A proxy before its NameNode injects the faults."""

import json
import ssl
import urllib.request

import pytest

from support.backends import REST_SPNEGO, authority, realm
from support.front import Front, demand
from support.hdfs import DIRECT, cluster_on_hdfs, hdfs
from support.hfiles import native
from support.proxy import ALWAYS, drop
from support.relay import Relay
from support.rig import LOOPBACK, port_block
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

ROWS = grid(400, size=2000)
LINE = b"key\tvalue\n"
FIELDS = ("--fields", "HBASE_ROW_KEY,f:q")


@pytest.fixture(scope="module")
def rows(source):
    return source.table().create().put(ROWS)


@pytest.fixture
def folder():
    return hdfs().new_folder()


@pytest.fixture
def front():
    with Front(hdfs().web_port) as proxy:
        yield proxy


def cut_midway(relay, direction):
    return relay.before(direction, drop, when=lambda _: len(relay.carried(direction)) > 400_000)


def through(front, path):
    return f"webhdfs://{LOOPBACK}:{front.port}{path}"


def test_an_export_goes_straight_to_hdfs_and_an_import_comes_from_it(ferry, rows, target, folder, tmp_path):
    folder += "/a b+c%41&d=é#?"
    copy = target.table()
    ferry.run("export", rows, hdfs().url(folder))
    assert hdfs().names(folder) == ["_SUCCESS", "_hbferry.json", "part-m-00000"]
    (tmp_path / "fetched").write_bytes(hdfs().read(f"{folder}/part-m-00000"))
    assert ferry.run("inspect", "fetched").summary["cells"] == len(ROWS)
    ferry.run("import", hdfs().url(folder), copy)
    assert_cells(copy, ROWS)


def test_bulkload_has_the_servers_copy_files_unless_they_may_move_them(ferry, rows, folder):
    cluster = cluster_on_hdfs()
    ferry.run("export", rows, hdfs().url(folder), "--format", "hfile")
    for options, left in (((), ["part-m-00000"]), (("--move",), [])):
        copy = cluster.table().create()
        ferry.run("bulkload", hdfs().url(folder), native(copy), "--info-port", cluster.info_port, *options)
        assert_cells(copy, ROWS)
        assert hdfs().names(f"{folder}/f") == left


def test_the_user_is_named_by_the_address_or_the_environment(ferry, rows, folder):
    hdfs().write(f"{folder}/other", b"")
    assert (
        "user=nobody"
        in ferry.run("export", rows, hdfs().url(f"{folder}/a") + "?user.name=nobody", expect=2).stderr
    )
    ferry.env["HADOOP_USER_NAME"] = "somebody"
    assert "user=somebody" in ferry.run("export", rows, hdfs().url(f"{folder}/a"), expect=2).stderr


def test_a_wrong_address_or_path_is_told_at_once(ferry, target, folder):
    with port_block() as closed:
        for url, words in (
            (hdfs().url(folder), "does not exist"),
            (f"webhdfs://{LOOPBACK}:{closed}/data", "cannot reach"),
            (f"webhdfs://{LOOPBACK}:{target.info_port}/data", "NameNode's web port"),
            (hdfs().url(folder) + "?usr=me", "unknown parameter"),
        ):
            assert words in ferry.run("inspect", url, expect=2).stderr


def test_a_standby_name_node_is_passed_over(ferry, front, folder):
    hdfs().write(f"{folder}/in.tsv", LINE)
    refusal = json.dumps({"RemoteException": {"exception": "StandbyException", "message": "in standby"}})
    front.before("GET", lambda call: call.answer(403, refusal.encode()), times=ALWAYS)
    both = f"webhdfs://{LOOPBACK}:{front.port},{LOOPBACK}:{hdfs().web_port}{folder}"
    assert ferry.run("inspect", both, *FIELDS).summary["cells"] == 1
    assert front.calls


def redirect_to(proxy, scheme="http"):
    """A hook that puts a proxy before the DataNode."""

    def hook(call):
        location = call.reply_headers["Location"].replace("http", scheme, 1)
        call.reply_headers["Location"] = location.replace(f":{hdfs().data_port}/", f":{proxy.port}/")

    return {"hook": hook, "when": lambda call: call.status == 307, "times": ALWAYS}


def test_a_login_goes_to_the_name_node_alone(ferry, rows, front, folder):
    ferry.env["TOKEN"] = "secret"
    front.before(("GET", "PUT", "DELETE"), demand({"X-Token": "secret"}), times=ALWAYS)
    with Front(hdfs().data_port) as data_node:
        front.after(("GET", "PUT"), **redirect_to(data_node))
        url = through(front, folder) + "?headers-env=X-Token:TOKEN&user.name=" + hdfs().user
        ferry.run("export", rows, url)
        assert ferry.run("inspect", url).summary["cells"] == len(ROWS)
    assert {call.name for call in data_node.calls} == {"GET", "PUT"}
    assert [call for call in data_node.calls if call.headers["X-Token"]] == []


def test_a_read_that_breaks_off_goes_on_where_it_was(ferry, rows, front, folder):
    ferry.run("export", rows, hdfs().url(folder))
    with Relay(hdfs().data_port) as data_node:
        front.after("GET", **redirect_to(data_node))
        cut = cut_midway(data_node, "reply")
        assert ferry.run("inspect", through(front, folder)).summary["cells"] == len(ROWS)
    assert cut.fired
    assert any("op=OPEN" in call.path and "offset=0" not in call.path for call in front.calls)


def test_a_write_that_breaks_off_fails_and_the_export_resumes(ferry, rows, front, folder):
    with Relay(hdfs().data_port) as data_node:
        front.after("PUT", **redirect_to(data_node))
        cut_midway(data_node, "request")
        assert (
            "cannot write webhdfs://"
            in ferry.run("export", rows, through(front, folder), expect=(2, 4)).stderr
        )
        ferry.run("export", rows, through(front, folder))
    assert ferry.run("inspect", hdfs().url(folder)).summary["cells"] == len(ROWS)


def demand_kerberos(call):
    """A real gateway of the same host judges each token."""
    if token := call.headers["Authorization"]:
        url = f"http://localhost:{REST_SPNEGO.port}/version"
        DIRECT.open(urllib.request.Request(url, headers={"Authorization": token})).close()
    else:
        call.answer(401, headers={"WWW-Authenticate": "Negotiate"})


def test_tls_and_kerberos_guard_an_export_and_no_redirect_leaves_tls(ferry, rows, folder):
    tls = authority().mutual_context()
    tls.verify_mode = ssl.CERT_NONE
    ferry.env["KRB5_CONFIG"] = str(realm().configuration)
    realm().kinit(ferry.env["KRB5CCNAME"])
    assert REST_SPNEGO.port
    with Front(hdfs().web_port, tls=tls) as name_node, Front(hdfs().data_port, tls=tls) as data_node:
        name_node.before(("GET", "PUT", "DELETE"), demand_kerberos, times=ALWAYS)
        url = f"swebhdfs://localhost:{name_node.port}{folder}?user.name={hdfs().user}"
        assert "certificate" in ferry.run("export", rows, url, expect=2).stderr
        url += f"&ca={authority().ca}"
        assert "plain HTTP" in ferry.run("export", rows, url, expect=2).stderr
        name_node.after(("GET", "PUT"), **redirect_to(data_node, "https"))
        ferry.run("export", rows, url)
        assert ferry.run("inspect", url).summary["cells"] == len(ROWS)
    assert [call for call in data_node.calls if call.headers["Authorization"]] == []
