"""`make demo`: copies a table between two real clusters, into a target that has data of its own."""

import sys
import tempfile

from support.cells import cell, now_ms
from support.clusters import shared_pair
from support.ferry import Ferry
from support.samples import assert_cells

CUSTOMERS = 100_000
DAY_MS = 86_400_000


def customer(number, name, plan, timestamp):
    key = f"customer{number:06}"
    return [cell(key, "info:name", timestamp, name), cell(key, "info:plan", timestamp, plan)]


def show(title, table):
    print(f"\n{title}, first rows:")
    for c in table.stream(stop="customer000004"):
        column = f"{c.family.decode()}:{c.qualifier.decode()}"
        print(f"  {c.row.decode()}  {column}  @{c.timestamp}  {c.value.decode()}")


def main():
    print("Starting two HBase clusters on loopback...", flush=True)
    with (
        shared_pair() as (old, new),
        tempfile.TemporaryDirectory() as home,
        Ferry(home, new.info_port) as ferry,
    ):
        last_month, yesterday = now_ms() - 30 * DAY_MS, now_ms() - DAY_MS
        theirs = [c for n in range(1, CUSTOMERS + 1) for c in customer(n, f"old-{n}", "basic", yesterday)]
        own = customer(0, "only-on-target", "trial", last_month) + customer(2, "same-key", "gold", last_month)
        source = old.table().create({"info": {}}, splits=["customer050000"]).put(theirs)
        target = new.table(source.name).create({"info": {}}).put(own)
        show(f"Source ({CUSTOMERS:,} rows)", source)
        show("Target (2 rows of its own, one under a key that the source uses too)", target)

        print(f"\n$ hbferry copy {source.url} {target.url} --report report.jsonl", flush=True)
        options = {"json": False, "stdout": None, "stderr": None}
        run = ferry.copy(source, target, "--report", "report.jsonl", expect=3, **options)
        print(f"\nExit status {run.exit}: finished, but some cells were withheld. The report names them:")
        print((ferry.home / "report.jsonl").read_text(), end="")

        show("Target afterwards", target)
        assert_cells(target, own + [c for c in theirs if c.row != b"customer000002"])
        print("\nRead back by another client: the target kept its own rows, and has all others exactly.")
        print("Removing the clusters.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
