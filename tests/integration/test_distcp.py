"""hbferry distcp on real HDFS, beside Hadoop's own DistCp."""

import json
import os
import random
import signal
import struct
import zlib

import pytest

from support.ferry import wait_until
from support.hdfs import hdfs
from support.stock import tool_server

pytestmark = pytest.mark.once

DISTCP = "org.apache.hadoop.tools.DistCp"
MB = 1 << 20
TREE = {"a": b"one", "same": b"same", "empty": b"", "d/b c+é": b"two", "d/e/x.tmp": b"three", "bare": None}
STALE = {"a": b"ONE", "same": b"same", "d/b c+é": b"tw", "d/extra": b"x", "old/deep/file": b"y"}
NOISE = random.Random(1).randbytes(2 * MB + 513)


def plant(folder, tree):
    """A tree is {name: bytes, or None for a folder}."""
    for name, data in tree.items():
        if isinstance(folder, str) and data is None:
            hdfs().ask("PUT", f"{folder}/{name}", "MKDIRS")
        elif isinstance(folder, str):
            hdfs().write(f"{folder}/{name}", data, permission="644")
        else:
            (folder / name if data is None else (folder / name).parent).mkdir(parents=True, exist_ok=True)
            if data is not None:
                (folder / name).write_bytes(data)
    return folder


def contents(folder):
    if isinstance(folder, str):
        return {
            n: hdfs().read(f"{folder}/{n}") if s["type"] == "FILE" else None for n, s in hdfs().walk(folder)
        }
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in folder.rglob("*")}


def files(folder):
    return {name: data for name, data in contents(folder).items() if data is not None}


def attributes(folder, *more):
    keys = ("permission", "owner", "group", "replication", *more)
    return {name: [status[key] for key in keys] for name, status in hdfs().walk(folder)}


@pytest.fixture(scope="module")
def stock(target, tmp_path_factory):
    with tool_server(target, tmp_path_factory.mktemp("distcp")) as tools:
        yield lambda *words: tools.run(DISTCP, "-Ddfs.replication=1", "-m", 2, *words)


@pytest.fixture(scope="module")
def tree():
    return plant(hdfs().new_folder() + "/tree", TREE)


@pytest.fixture
def both(ferry, stock):
    """Runs a command line by each tool. `@` starts a path on HDFS, and OUT is each tool's own folder."""

    class Both:
        ours, theirs = hdfs().new_folder(), hdfs().new_folder()

        def run(self, *words, expect=0):
            def spell(url, out):
                return [url(w[1:].replace("OUT", out)) if str(w).startswith("@") else w for w in words]

            stock(*spell(lambda path: hdfs().rpc_url + path, self.theirs))
            summary = ferry.run("distcp", *spell(hdfs().url, self.ours), expect=expect).summary
            assert contents(self.ours) == contents(self.theirs)
            assert attributes(self.ours) == attributes(self.theirs)
            return summary

        def __iter__(self):
            return iter((self.ours, self.theirs))

    return Both()


@pytest.mark.parametrize(
    ("words", "counts"),
    [
        ("-atomic -tmp @OUT/work @TREE @OUT/new", {"files": 5}),
        ("-strategy dynamic -bandwidth 5 @TREE/d @TREE/[as]* @OUT/new", {"files": 4}),
        ("@TREE @OUT", {"files": 2, "skipped": 1, "withheld": 2, "exit": 3}),
        ("-update -delete @TREE @OUT/tree", {"files": 4, "skipped": 1, "deleted": 2}),
        ("-update -skipcrccheck @TREE @OUT/tree", {"files": 3, "skipped": 2}),
        ("-overwrite -filters FILTERS @TREE @OUT/tree", {"files": 4}),
    ],
)
@pytest.mark.long
def test_the_same_trees_result(both, tree, tmp_path, words, counts):
    for out in both:
        plant(f"{out}/tree", {} if words.endswith("new") else STALE)
        plant(out, {"work": None})
    (tmp_path / "filters").write_text(".*\\.tmp\n.*/bare\n")
    words = words.replace("TREE", tree).replace("FILTERS", str(tmp_path / "filters")).split()
    assert counts.items() <= both.run(*words, expect=counts.get("exit", 0)).items()


@pytest.mark.long
def test_attributes_are_kept_alike(both):
    source = plant(hdfs().new_folder(), {"d/plain": b"x"})
    hdfs().write(f"{source}/d/f", NOISE, blocksize=MB, replication=2, permission="640")
    for path in (f"{source}/d/f", f"{source}/d"):
        hdfs().ask(
            "PUT", path, "SETXATTR", flag="CREATE", **{"xattr.name": "user.k", "xattr.value": "0x00ff"}
        )
        hdfs().ask("PUT", path, "MODIFYACLENTRIES", aclspec="user:carol:rw-,group:audit:r--")
        hdfs().ask("PUT", path, "SETOWNER", owner="bob", group="staff")
        hdfs().ask("PUT", path, "SETTIMES", modificationtime=1_500_000_000_123)
    hdfs().ask("PUT", f"{source}/d", "MODIFYACLENTRIES", aclspec="default:user:dave:r-x")

    def everything(folder):
        kinds = ("GETXATTRS", "GETACLSTATUS")
        extras = [hdfs().get(f"{folder}/{n}", kind) for n in ("d", "d/f", "d/plain") for kind in kinds]
        return attributes(folder, "modificationTime", "blockSize"), extras

    both.run("-prbugpcaxt", f"@{source}", "@OUT")
    assert everything(both.ours) == everything(both.theirs) == everything(source)


def test_append_sends_only_the_new_end_of_a_true_prefix(both):
    source = plant(hdfs().new_folder(), {"grown": NOISE[:5000], "rewritten": b"abcdef"})
    for out in both:
        plant(out, {"grown": NOISE[:1300], "rewritten": b"xyz"})
    assert both.run("-update", "-append", f"@{source}", "@OUT")["bytes"] == 3700 + 6
    assert contents(both.ours) == contents(source)


@pytest.mark.long
def test_a_snapshot_diff_renames_and_deletes_and_needs_an_unchanged_target(ferry, both):
    start = {"x": b"1", "y": b"2", "d/kept": b"3", "gone/saved": b"4", "gone/lost": b"5", "log": b"6"}
    source = plant(hdfs().new_folder(), start)
    for folder in (source, *(plant(out, start | {"d/own": b"7"}) for out in both)):
        hdfs().ask("PUT", folder, "ALLOWSNAPSHOT")
        hdfs().ask("PUT", folder, "CREATESNAPSHOT", snapshotname="s1")
    for old, new in (("x", "t"), ("y", "x"), ("t", "y"), ("d", "e"), ("gone/saved", "e/saved")):
        hdfs().ask("PUT", f"{source}/{old}", "RENAME", destination=f"{source}/{new}")
    hdfs().ask("DELETE", f"{source}/gone", "DELETE", recursive="true")
    hdfs().ask("POST", f"{source}/log", "APPEND", b"more")
    plant(source, {"new/file": b"8"})
    hdfs().ask("PUT", source, "CREATESNAPSHOT", snapshotname="s2")
    plant(source, {"later": b"9"})

    summary = both.run("-update", "-diff", "s1", "s2", f"@{source}", "@OUT")
    assert (summary["files"], summary["renamed"]) == (2, 4)
    assert files(both.ours) == files(f"{source}/.snapshot/s2") | {"e/own": b"7"}
    again = ("distcp", "-update", "-diff", "s1", "s2", hdfs().url(source), hdfs().url(both.ours))
    assert "has changed since" in ferry.run(*again, expect=2).stderr


def test_from_a_local_list_and_back(ferry, both, tmp_path):
    local = plant(tmp_path / "in", TREE | {"big": NOISE})
    (tmp_path / "list").write_text(f"file://{local}/d\nfile://{local}/big\n")
    both.run("-f", f"file://{tmp_path}/list", "@OUT")

    (tmp_path / "list").write_text(f"\ufeff{hdfs().url(both.ours)} \r\n\r\n")
    ferry.run("distcp", "-f", "list", "back")
    assert contents(tmp_path / "back") == contents(both.theirs)


def test_update_compares_across_stores_and_block_sizes(ferry, tmp_path):
    local, first, second = plant(tmp_path / "in", {"big": NOISE}), hdfs().new_folder(), hdfs().new_folder()
    hdfs().write(f"{first}/big", NOISE, blocksize=MB)
    hdfs().write(f"{second}/big", NOISE)

    def update(*words):
        return ferry.run("distcp", "-update", *words).summary

    # Reading the file from HDFS at this bandwidth would outlast the test, so its checksum must have sufficed.
    assert update("-bandwidth", 0.01, local, hdfs().url(first))["skipped"] == 1
    assert update(hdfs().url(first), hdfs().url(second))["skipped"] == 1
    assert update("-pb", hdfs().url(first), hdfs().url(second))["files"] == 1
    plant(local, {"big": NOISE[:-1] + bytes([NOISE[-1] ^ 1])})
    assert update(hdfs().url(first), local)["files"] == 1
    assert contents(local) == {"big": NOISE}


def test_a_folder_of_several_pages_is_listed_whole(ferry, tmp_path):
    names = {f"{i:04} &+": None for i in range(1003)}
    folder = hdfs().new_folder()
    ferry.run("distcp", plant(tmp_path / "in", names), hdfs().url(folder))
    ferry.run("distcp", hdfs().url(folder), "back")
    assert contents(tmp_path / "back") == names


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_partial_file_never_has_its_final_name(ferry, tmp_path, stop):
    local, folder = plant(tmp_path / "in", {"big": NOISE}), plant(hdfs().new_folder(), {"big": b"before"})
    run = ferry.start("distcp", "-update", "-bandwidth", 0.01, local, hdfs().url(folder))
    wait_until(lambda: len(hdfs().names(folder)) == 2, "the partial file")
    run.signal(stop).wait(-stop if stop == signal.SIGKILL else 128 + stop)
    assert hdfs().read(f"{folder}/big") == b"before"
    assert len(hdfs().names(folder)) == 1 + (stop == signal.SIGKILL)
    ferry.run("distcp", "-update", local, hdfs().url(folder))
    assert contents(folder) == {"big": NOISE}


def test_the_same_command_resumes_a_new_target_and_names_what_differs(ferry, tmp_path):
    tree = {"big": NOISE, "d/a": b"one"}
    source, out = plant(tmp_path / "in", tree), tmp_path / "out"
    run = ferry.start("distcp", "-bandwidth", 0.01, source, out)
    wait_until((out / "d/a").exists, "the small file")
    run.kill()
    assert "has not finished" in ferry.run("inspect", out, expect=2).stderr
    plant(out, {"d/a": b"ONE"})
    summary = ferry.run("distcp", source, out, expect=3).summary
    assert (summary["files"], summary["skipped"], summary["withheld"]) == (1, 0, 1)
    assert files(out) == tree | {"d/a": b"ONE"}
    ferry.run("distcp", source, out)
    assert files(out / "in") == tree


def test_what_hdfs_would_garble_or_hide_is_not_copied(ferry, tmp_path):
    crc = b"crc\0" + struct.pack(">II", 512, zlib.crc32(b"one"))
    tree = {os.fsdecode(b"caf\xe9"): b"", "whole": b"one", "damaged": b"ONE"}
    local, folder = (
        plant(tmp_path / "in", tree | {".whole.crc": crc, ".damaged.crc": crc}),
        hdfs().new_folder(),
    )
    run = ferry.run("distcp", "-i", local, hdfs().url(folder), expect=3)
    assert "not UTF-8" in run.stderr and "does not match Hadoop's checksums" in run.stderr
    assert contents(folder) == {"whole": b"one"}

    raw = (hdfs().url(f"/.reserved/raw{folder}"), hdfs().url(f"/.reserved/raw{folder}-copy"))
    for words in (raw, ("-px", raw[0], hdfs().url(f"{folder}-copy"))):
        assert "lose their keys" in ferry.run("distcp", *words, expect=2).stderr
    key = {"name": "raw.key", "value": "0x01"}
    hdfs().ask(
        "PUT",
        f"/.reserved/raw{folder}/whole",
        "SETXATTR",
        flag="CREATE",
        **{f"xattr.{k}": v for k, v in key.items()},
    )
    ferry.run("distcp", "-px", *raw)
    assert hdfs().get(f"/.reserved/raw{folder}-copy/whole", "GETXATTRS", encoding="hex") == [key]


def test_a_failure_stops_deletes_and_commits_unless_it_is_ignored(ferry, tmp_path):
    source, out = plant(tmp_path / "in", {"good": b"1"}), plant(tmp_path / "out", {"extra": b"2"})
    (source / "broken").symlink_to("nowhere")
    assert "broken link" in ferry.run("distcp", "-atomic", source, out / "new", expect=4).stderr
    assert contents(out) == {"extra": b"2"}
    ferry.run("distcp", "-overwrite", "-delete", source, out, expect=4)
    assert "extra" in contents(out)
    ferry.run("distcp", "-overwrite", "-delete", "-i", "-log", "logs", "-v", source, out, expect=3)
    assert contents(out) == {"good": b"1"}
    [log] = (tmp_path / "logs").iterdir()
    assert sorted(line.split(" - ")[0] for line in log.read_text().splitlines()) == [
        f"DELETE: {out}/extra",
        f"FAIL: {source}/broken",
        f"FILE_COPIED: {source}/good",
    ]


def test_delete_spares_what_is_filtered_or_behind_a_link(ferry, tmp_path):
    source, outside = plant(tmp_path / "in", {"a": b"1"}), plant(tmp_path / "outside", {"mine": b"2"})
    out = plant(tmp_path / "out", {"d/x.keep": b"3", "d/y": b"4", "e": None})
    for link in ("link", "e/link"):
        (out / link).symlink_to(outside)
    (tmp_path / "filters").write_text("\ufeff.*\\.keep\r\n")
    words = ("distcp", "-update", "-delete", "-filters", "filters", source, out)
    before = contents(out)
    assert ferry.run(*words, "--dry-run").summary["deleted"] == 3 and contents(out) == before
    ferry.run(*words)
    assert contents(out) == {"a": b"1", "d": None, "d/x.keep": b"3"} and contents(outside) == {"mine": b"2"}


@pytest.mark.parametrize("seed", range(5))
def test_any_local_tree_becomes_its_source(ferry, tmp_path, seed):
    chance = random.Random(seed)

    def any_tree():
        paths = ([*chance.choices("pq", k=chance.randrange(3)), chance.choice("abc")] for _ in range(12))
        return {
            "/".join(p): NOISE[chance.randrange(2) :][: chance.choice([0, 1, 1 << 18, 300_000])]
            for p in paths
        }

    source, out = plant(tmp_path / "in", any_tree()), plant(tmp_path / "out", any_tree())
    for path in source.rglob("*"):
        path.chmod(chance.choice([0o700, 0o750]))
        os.utime(path, (chance.randrange(10**9),) * 2)
    words = ("distcp", "-update", "-append", "-delete", "-p", source, out)
    ferry.run(*words)
    assert contents(out) == contents(source)
    for name in contents(source):
        assert len({(s.st_mode, s.st_mtime) for s in ((source / name).stat(), (out / name).stat())}) == 1
    assert ferry.run(*words).summary["files"] == 0


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("-delete in out", "-update or -overwrite"),
        ("-updat in out", "--update"),
        ("-update -append -skipcrccheck in out", "-skipcrccheck"),
        ("-atomic in out", "exists"),
        ("-bandwidth fast in out", "megabytes"),
        ("absent out", "does not exist"),
        ("in out/f", "must be one file"),
        ("-update in out/sub out", "same name"),
        ("-update in in/clash", "lies in one"),
        ("-update -delete out/sub out", "would delete it"),
        ("-update -delete in/clash out", "--allow-empty-source"),
        ("-update in out/sub", "is a folder"),
        ("-update -diff a b in out", "HDFS"),
        ("-px in out", "HDFS"),
        ("-pa in out", "HDFS"),
        ("-filters in/f in out", "no regular expression"),
        ("in hdfs://127.0.0.1/x", "webhdfs://"),
    ],
)
def test_what_would_go_wrong_is_refused_before_any_write(ferry, tmp_path, words, advice):
    folders = [
        plant(tmp_path / "in", {"f": b"*.tmp", "clash": None}),
        plant(tmp_path / "out", {"f": b"2", "sub/clash": b"3"}),
    ]
    before = list(map(contents, folders))
    assert advice in json.loads(ferry.run("distcp", *words.split(), expect=2).stdout)["error"]
    assert list(map(contents, folders)) == before
