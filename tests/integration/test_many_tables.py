"""One run over a namespace: one result for each table, and one status for all."""

import json
import signal
import uuid

import pytest

from support import ROOT
from support.backends import OLD_THRIFT2, REST, THRIFT1
from support.cells import cell
from support.ferry import wait_until
from support.pairs import OLD, deleting, numbered_rows

pytestmark = pytest.mark.once

CONTENTS = {
    "orders": numbered_rows(300),
    "users": numbered_rows(20, ("f:a", "f:b")),
    "tmp_1": numbered_rows(1),
}


class Space:
    def __init__(self, cluster):
        self.cluster = cluster
        self.name = f"n{uuid.uuid4().hex[:10]}"
        self.url = cluster.url(f"{self.name}:*")

    def __getitem__(self, table):
        return self.cluster.table(f"{self.name}:{table}")

    def filled(self, *tables):
        for name in tables:
            self[name].create(splits=["row000100"] * (name == "orders")).put(CONTENTS[name])
        return self


@pytest.fixture(scope="module")
def shop(source):
    return Space(source).filled(*CONTENTS)


def statuses(run):
    return {each["table"].partition(":")[2]: each["status"] for each in run.summary["tables"]}


def test_a_failed_table_stops_no_other_and_the_status_tells(ferry, shop, target, tmp_path):
    new = Space(target)
    new["tmp_1"].create({"other": {}})
    own = cell("row000003", "f:a", OLD, "own")
    new["users"].create().put([own])

    run = ferry.copy(shop, new, "--report", "reports", expect=4)
    assert statuses(run) == {"orders": "done", "tmp_1": "failed", "users": "withheld"}
    assert f"{shop.name}:tmp_1: the target has no family 'f'" in run.stderr
    assert (run.summary["written"], run.summary["withheld"]) == (338, 2)
    assert new["orders"].scan() == CONTENTS["orders"] and new["orders"].splits() == [b"row000100"]
    assert own in new["users"].scan()
    assert len((tmp_path / f"reports/{shop.name}~users.jsonl").read_text().splitlines()) == 2

    skip = ("--exclude", "*:tmp_*")
    ferry.copy(shop, new, *skip, expect=3)
    ferry.copy(shop, new, "--tables", f"{shop.name}:tmp_1", expect=2)
    text = ferry.run("verify", shop, new, *skip, expect=1, json=False).stdout
    assert f"{shop.name}:orders: The tables are equal" in text and f"1 different: {shop.name}:users" in text

    listing = tmp_path / "tables.txt"
    listing.write_bytes(f"\ufeff# first\r\n {shop.name}:orders \r\n\r\n{shop.name}:gone".encode())
    run = ferry.run("verify", shop.cluster.url(""), new, "--tables-from", listing, expect=4)
    assert statuses(run) == {"gone": "failed", "orders": "equal"}

    ferry.run("verify", shop, new, *skip, "--columns", "f:typo", expect=2)
    ferry.run("verify", shop, new, *skip, "--columns", "f:b", "--start-row", "row000004")
    new["users"].drop()
    run = ferry.run("verify", shop, new, *skip, expect=1)
    assert statuses(run) == {"orders": "equal", "users": "different"} and "does not exist" in run.stderr


@pytest.mark.parametrize(
    ("pattern", "goal", "options", "advice"),
    [
        ("{}:*", "t", (), "needs a *"),
        ("{}:x*", "*", (), "matches"),
        ("{}:*", "*", ("--exclude", "tmp_*"), "with its namespace"),
        ("{}:*", "*", ("--tables", "orders"), "with its namespace"),
        ("{}:orders", "t", ("--exclude", "x"), "choose among many"),
        ("*", "one:*", ("--tables", "a:t,b:u"), "different namespaces"),
        ("{}:*", "*", ("--report", "-"), "names a folder"),
    ],
)
def test_a_slip_is_refused_before_any_table(ferry, shop, target, pattern, goal, options, advice):
    run = ferry.copy(shop.cluster.url(pattern.format(shop.name)), target.url(goal), *options, expect=2)
    assert advice in run.stderr and not list(ferry.state_dir.glob("*"))


@pytest.mark.parametrize("backend", [THRIFT1, REST, OLD_THRIFT2, "native"], ids=str)
def test_each_back_end_lists_its_tables(ferry, reach, target, backend):
    cluster = target if backend == "native" else reach(backend).cluster
    stem = f"t{uuid.uuid4().hex[:10]}"
    table = cluster.table(f"{stem}_a").create().put(CONTENTS["users"])
    address = target.native_url(table) if backend == "native" else reach(backend).url(table)
    summary = ferry.run("count", address.replace(table.name, f"{stem}*")).summary
    assert [(each["table"], each["rows"]) for each in summary["tables"]] == [(table.name, 20)]


def test_the_rate_cap_is_for_all_tables_together(ferry, shop):
    summary = ferry.run("count", shop, "--max-rate", "150rows").summary
    assert summary["rows"] == 321 and summary["seconds"] > 1.7


def test_sync_follows_more_tables_than_work_at_once_and_cutover_gives_one_verdict(ferry, source, target):
    old, new = Space(source).filled("orders", "users"), Space(target)

    def equal():
        return all(
            new[name].exists() and new[name].scan() == old[name].scan() for name in ("orders", "users")
        )

    def running():
        lines = ferry.run("status", old, new, expect=(0, 2)).stdout.splitlines()
        return [
            job for job in map(json.loads, lines) if job.get("lag_seconds") is not None and job["running"]
        ]

    follower = ferry.start("sync", old, new, "--tables-at-once", 1)
    wait_until(lambda: len(running()) == 2, "both tables to be followed")
    old["orders"].put([cell("late", "f:a", None, "v")])
    old["users"].delete(deleting(CONTENTS["users"][:1]))
    wait_until(equal, "the changes")
    ferry.run("ctl", "pause")
    assert {job["limited_by"] for job in running()} == {"paused"}
    assert set(statuses(follower.signal(signal.SIGTERM).wait(0)).values()) == {"stopped"}

    hooks = (
        "--quiet-for",
        "300ms",
        "--freeze-cmd",
        "echo freeze $HBFERRY_SOURCE >>log",
        "--switch-cmd",
        "echo switch >>log",
    )
    old["users"].put([cell("taken", "f:a", OLD, "theirs")])
    new["users"].put([cell("taken", "f:a", OLD, "own")])
    run = ferry.run("cutover", old, new, *hooks, "--report", "reports", expect=1)
    assert (run.summary["verdict"], statuses(run)) == ("stay", {"orders": "equal", "users": "different"})
    assert not (ferry.home / "log").exists()

    old["orders"].put([cell("last", "f:a", None, "v")])
    run = ferry.run("cutover", old, new, *hooks, "--accept", "reports")
    assert run.summary["verdict"] == "switch" and new["orders"].scan() == old["orders"].scan()
    assert (ferry.home / "log").read_text().splitlines() == [f"freeze {old.url}", "switch"]


def test_a_namespace_goes_through_files_and_a_missing_table_shows(ferry, shop, target, tmp_path):
    new = Space(target)
    obstacle = tmp_path / f"dump/{shop.name}~tmp_1"
    obstacle.parent.mkdir()
    obstacle.touch()
    ferry.run("export", shop, "dump", expect=4)
    obstacle.unlink()
    assert statuses(ferry.run("import", "dump", new, expect=4)) == {
        "orders": "done",
        "tmp_1": "failed",
        "users": "done",
    }
    assert statuses(ferry.run("export", shop, "dump")) == {"tmp_1": "done"}
    assert "replaces nothing" in ferry.run("export", shop, "dump", expect=2).stderr
    ferry.run("import", "dump", new)
    assert {name: new[name].scan() for name in CONTENTS} == CONTENTS
    ferry.run("verify", shop, "dump")


def test_the_sample_job_file_describes_a_whole_migration(ferry, shop, source, target, tmp_path):
    new = Space(target)
    text = (ROOT / "conf/migration.conf").read_text()
    for sample, real in (
        ("new:shop:", f"new:{new.name}:"),
        ("shop:old_", f"{new.name}:old_"),
        ("shop:", f"{shop.name}:"),
        ("thrift://old-gateway.example.com:9090", source.url("")),
        ("thrift://new-gateway.example.com:9090", f"{target.url('')}\ninfo-port={target.info_port}"),
        ("since = 2y", "stop-row = row000007"),
    ):
        text = text.replace(sample, real)
    job = tmp_path / "job.conf"
    job.write_text(text)
    assert statuses(ferry.run("sync", "--once", "--config", job)) == {"orders": "done", "users": "done"}
    assert new["old_orders"].scan() == CONTENTS["orders"][:7] and new["users"].scan() == CONTENTS["users"]

    job.write_text(text.replace(":orders]", ":order]"))
    assert "no such table" in ferry.run("sync", "--once", "--config", job, expect=2).stderr


def test_schema_prints_definitions_and_applies_them(ferry, source, target, tmp_path):
    old, by_file, direct = Space(source), Space(target), Space(target)
    table = (
        old["t"]
        .create({"f": {"VERSIONS": 7, "TTL": 900}, "g": {}}, splits=[b"\x00\xff", "m"])
        .put([cell("r", "g:q", 1, "v")])
    )
    (tmp_path / "schema.json").write_text(ferry.run("schema", old).stdout + " " * (2 << 20))

    assert ferry.run("schema", "schema.json", by_file, "--dry-run").summary["tables"] == {
        by_file["t"].name: "would be created"
    }
    assert not by_file["t"].exists()
    ferry.run("schema", "schema.json", by_file)
    ferry.run("schema", table, direct["other"])
    for made in (by_file["t"], direct["other"]):
        assert (made.families(), made.splits(), made.scan()) == (table.families(), table.splits(), [])
    assert ferry.run("schema", old, by_file).summary["tables"] == {by_file["t"].name: "exists"}


def test_exports_of_many_tables_are_not_poured_into_one_nor_passed_with_one_missing(
    ferry, shop, target, tmp_path
):
    one = target.table()
    ferry.run("export", shop, "dump")
    assert "different tables" in ferry.run("import", "dump", one, expect=2).stderr and not one.exists()
    (tmp_path / f"dump/{shop.name}~users").rename(tmp_path / "lost")
    assert "users is missing" in ferry.run("inspect", "dump", expect=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("tmp_*", "tmp_*", "tmp_1"),
        ("tmp_*", "*_b", "1_b"),
        ("tmp_*", "*", "tmp_1"),
        ("*1", "*2", "tmp_2"),
        ("t*_*", "x*", "xtmp_1"),
    ],
)
def test_a_star_stands_for_the_same_letters_on_both_sides(ferry, shop, old, new, name):
    addresses = (shop.cluster.url(f"{shop.name}:{old}"), shop.cluster.url(f"elsewhere:{new}"))
    assert list(ferry.run("schema", *addresses, "--dry-run").summary["tables"]) == [f"elsewhere:{name}"]
