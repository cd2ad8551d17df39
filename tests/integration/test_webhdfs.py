"""Real HDFS as a file store. A proxy before its NameNode injects the faults."""

import http.client
import json
import ssl
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from support.backends import REST_SPNEGO, authority, realm
from support.ferry import wait_until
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
    folder += "/a b+c%41&d=é#?;"
    copy = target.table()
    ferry.run("export", rows, hdfs().url(folder))
    assert hdfs().names(folder) == ["_SUCCESS", "_hbferry.json", "part-m-00000"]
    assert {status["permission"] for _, status in hdfs().walk(folder)} == {"644"}
    (tmp_path / "fetched").write_bytes(hdfs().read(f"{folder}/part-m-00000"))
    assert ferry.run("inspect", "fetched").summary["cells"] == len(ROWS)
    ferry.run("import", hdfs().url(folder), copy)
    assert_cells(copy, ROWS)


def test_a_name_keeps_its_separate_accents_through_a_redirect(ferry, folder, tmp_path):
    joined, apart = "\u00e9", "e\u0301"
    hdfs().write(f"{folder}/{joined}", b"another file")
    (tmp_path / apart).write_bytes(LINE)
    ferry.run("distcp", apart, hdfs().url(folder))
    assert hdfs().names(folder) == [apart, joined]
    ferry.run("distcp", hdfs().url(f"{folder}/{apart}"), "back")
    assert (tmp_path / "back").read_bytes() == LINE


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


def refuse(exception, message):
    reply = json.dumps({"RemoteException": {"exception": exception, "message": message}})
    return lambda call: call.answer(403, reply.encode())


def asks(operation):
    return lambda call: f"op={operation}" in call.path


def break_off_at_the_end(call):
    """All of the body arrives, but not the word that it is all."""
    call.reply_headers["Transfer-Encoding"] = "chunked"
    call.reply = b"%x\r\n%s\r\nno size\r\n" % (len(call.reply), call.reply)


@pytest.mark.parametrize("exception", ["StandbyException", "ObserverRetryOnActiveException"])
def test_a_standby_name_node_is_passed_over(ferry, front, folder, exception):
    hdfs().write(f"{folder}/in.tsv", LINE)
    front.before("GET", refuse(exception, None), times=ALWAYS)
    both = f"webhdfs://{LOOPBACK}:{front.port},{LOOPBACK}:{hdfs().web_port}{folder}"
    assert ferry.run("inspect", both, *FIELDS).summary["cells"] == 1
    assert front.calls


def test_safe_mode_is_explained(ferry, rows, front, folder):
    front.before("PUT", refuse("SafeModeException", "Name node is in safe mode.\nMore."), times=ALWAYS)
    assert "-safemode wait" in ferry.run("export", rows, through(front, folder), expect=2).stderr


def test_a_rename_whose_reply_is_lost_counts_as_done(ferry, rows, front, folder):
    lost = front.after("PUT", drop, when=lambda call: ".partial?op=RENAME" in call.path)
    ferry.run("export", rows, through(front, folder))
    assert lost.fired and "_SUCCESS" in hdfs().names(folder)


def test_a_server_that_renames_as_httpfs_does_takes_an_export(ferry, rows, front, folder):
    def drop_option(call):
        call.path = call.path.replace("&renameoptions=OVERWRITE", "")

    front.before("PUT", drop_option, times=ALWAYS)
    ferry.run("export", rows, through(front, folder))
    assert ferry.run("inspect", hdfs().url(folder)).summary["cells"] == len(ROWS)


def test_erasure_coded_files_have_no_replication_to_give_or_take(ferry, front, folder):
    def erasure_code(call):
        call.reply = call.reply.replace(b'"replication":2', b'"replication":7,"ecBit":true')

    hdfs().write(f"{folder}/in/coded", b"", replication=2)
    hdfs().write(f"{folder}/in/plain", b"", replication=3)
    front.after("GET", erasure_code, times=ALWAYS)
    declined = front.after("PUT", lambda c: c.answer(200, b'{"boolean":false}'), when=asks("SETREPLICATION"))
    ferry.run("distcp", "-pr", through(front, f"{folder}/in"), through(front, f"{folder}/out"))
    copies = {name: status["replication"] for name, status in hdfs().walk(f"{folder}/out")}
    assert declined.fired and copies["plain"] == 3 and copies["coded"] != 7


def test_a_server_without_file_ids_gets_no_diff_and_loses_no_source(ferry, front, folder):
    def hide_ids(call):
        call.reply = call.reply.replace(b"fileId", b"hidden")

    hdfs().write(f"{folder}/in/file", b"")
    front.after("GET", hide_ids, times=ALWAYS)
    places = (through(front, f"{folder}/in"), through(front, folder))
    assert "would delete it" in ferry.run("distcp", "-update", "-delete", *places, expect=2).stderr
    assert "ids" in ferry.run("distcp", "-update", "-diff", "a", "b", *places, expect=2).stderr


def test_a_file_that_is_being_written_is_refused(ferry, folder):
    path = f"{folder}/in.tsv"
    query = f"op=CREATE&user.name={hdfs().user}&namenoderpcaddress={urlsplit(hdfs().rpc_url).netloc}"
    with closing(http.client.HTTPConnection(LOOPBACK, hdfs().data_port)) as writer:
        writer.request("PUT", f"/webhdfs/v1{path}?{query}", LINE * 30_000, {"Content-Length": "999999"})

        def shows_bytes():
            try:
                return hdfs().read(path)
            except OSError:
                return False

        wait_until(shows_bytes, "the first bytes")
        assert "still being written" in ferry.run("inspect", hdfs().url(path), *FIELDS, expect=2).stderr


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


def test_replies_that_break_off_at_their_end_are_made_good(ferry, front, folder):
    hdfs().write(f"{folder}/in.tsv", LINE)
    with Front(hdfs().data_port) as data_node:
        front.after("GET", **redirect_to(data_node))
        listing = front.after("GET", break_off_at_the_end, when=asks("LISTSTATUS"))
        data_node.after("GET", break_off_at_the_end)
        assert ferry.run("inspect", through(front, folder), *FIELDS).summary["cells"] == 1
    assert listing.fired and any(f"offset={len(LINE)}" in call.path for call in front.calls)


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
