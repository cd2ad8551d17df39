"""Shards cover every row once, with or without a plan, however the regions change between their starts."""

import hashlib
import json

import pytest

from support.cells import cell, in_scan_order
from support.pairs import OLD, deleting, numbered_rows

pytestmark = pytest.mark.once

SHARDS = 3
KEYS = {
    "long prefix": lambda i: f"customer-account-{i * i:012}",
    "hex": lambda i: hashlib.md5(str(i).encode()).hexdigest(),
    "lopsided": lambda i: f"{'az'[i % 50 == 0]}/{i}",
}


def rows_of(key, count=6000):
    return in_scan_order([cell(key(i), "f:a", OLD, "v" * 20) for i in range(count)])


def plan(ferry, table, shards=SHARDS):
    path = ferry.home / "plan.json"
    path.write_text(ferry.run("plan", table, "--shards", shards).stdout)
    return ("--plan", path)


@pytest.mark.parametrize(("shape", "planned"), [*((shape, True) for shape in KEYS), ("long prefix", False)])
def test_shares_are_disjoint_balanced_and_whole_across_a_split(ferry, source, target, shape, planned):
    cells = rows_of(KEYS[shape])
    table, copy = source.table().create().put(cells), target.table()
    how = plan(ferry, table) if planned else ()

    runs = [ferry.start("copy", table, copy, "--shard", f"{i}/{SHARDS}", *how) for i in range(SHARDS - 1)]
    summaries = [run.wait().summary for run in runs]
    table.split(cells[1000].row)
    summaries.append(ferry.copy(table, copy, "--shard", f"{SHARDS - 1}/{SHARDS}", *how).summary)

    assert copy.scan() == cells
    assert sum("hbferry: created" in run.stderr for run in runs) == 1
    assert sum(each["rows"] for each in summaries) == sum(each["written"] for each in summaries) == len(cells)
    assert all(0.7 < each["rows"] * SHARDS / len(cells) < 1.3 for each in summaries), summaries


@pytest.mark.parametrize("planned", [True, False])
def test_status_adds_up_and_each_shard_carries_only_its_own_deletes(ferry, pair, planned):
    cells = numbered_rows(300)
    pair.source.put([*cells, cell("wide", "f:a", OLD, bytes(3 << 20))])
    how = ("--state", "states/", "--memory", "32MB", *(plan(ferry, pair.source, 2) if planned else ()))

    def total():
        return json.loads(ferry.run("status", "--state", "states").stdout.splitlines()[-1])

    pair.run("copy", "--shard", "0/2", *how)
    assert (total()["parts_found"], total()["parts"], total()["share"]) == (1, 2, 0.5)
    pair.run("copy", "--shard", "1/2", *how)
    assert (total()["parts_through"], total()["cells"]) == (2, 301)

    pair.source.delete(deleting(cells[:100]))
    if planned:
        assert pair.catch_up(*how).summary["deleted"] == 100
    else:
        deleted = [pair.catch_up("--shard", f"{i}/2", *how).summary["deleted"] for i in range(2)]
        assert sum(deleted) == 100 and min(deleted) > 30
    pair.assert_equal()


def test_more_shards_than_rows_and_a_plan_that_does_not_fit(ferry, pair):
    pair.source.put(numbered_rows(2))
    how = plan(ferry, pair.source, 5)
    assert pair.run("copy", *how).summary["written"] == 2
    pair.assert_equal()
    assert "5 shards" in pair.run("copy", "--shard", "0/4", *how, expect=2).stderr
    assert "counts from 0" in pair.run("copy", "--shard", "4/4", expect=2).stderr
    assert "no cuts" in ferry.copy(pair.target, pair.source, *how, expect=2).stderr


def test_the_rate_cap_is_for_all_shards_together(ferry, source):
    table = source.table().create().put(numbered_rows(400))
    summary = ferry.run(
        "count", table, "--shard", "0/4", "--max-rate", "200rows", *plan(ferry, table, 4)
    ).summary
    assert summary["seconds"] > 0.7 * summary["rows"] / 50
