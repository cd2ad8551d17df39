"""What the ledger costs in space and time."""

PASSES = 100
ONE_ROW_IN = 10
# "About 8 bytes", "flat" and "linear" each get this much room.
SLACK = 1.25


def size(lab):
    lab.hbferry.forget_jobs()
    lab.timed_copy(lab.hbferry_copy, "ycsb")
    shape = lab.shape("ycsb")
    per_cell = lab.hbferry.state_bytes() / (shape["rows"] * shape["columns"])
    lab.scores.at_most("state for each cell", per_cell, 8 * SLACK, "bytes")


def growth(lab):
    """Each pass rewrites a tenth of the rows. At three versions a column, the table stops growing.

    The ledger keeps a surplus version for as long as either table does, so both compact now and then.
    """
    lab.hbferry.forget_jobs()
    sizes = {}
    with lab.scratch(lab.source, "small") as source, lab.scratch(lab.roomy) as target:
        lab.hbferry_copy(source, target)
        for number in range(1, PASSES + 1):
            rows = {"one_row_in": ONE_ROW_IN, "first_row": number % ONE_ROW_IN}
            lab.driver.ask("update", source, shape=lab.shape("small"), **rows)
            lab.hbferry.run("sync", source, target, "--once", "--clock-skew", "0s")
            for table in (source, target) if number % ONE_ROW_IN == 0 else ():
                lab.driver.ask("compact", table)
            sizes[number] = lab.hbferry.state_bytes()
        lab.check(source, target)
        cells = lab.driver.ask("checksum", source)["cells"]
    full = 3 * ONE_ROW_IN
    for number in (full, (full + PASSES) // 2, PASSES):
        lab.scores.show(
            f"state after pass {number}", f"{sizes[number] / cells:7.2f} bytes for each live cell"
        )
    lab.scores.at_most(f"after pass {PASSES} / after pass {full}", sizes[PASSES] / sizes[full], SLACK, "x")


def slowdown(lab):
    without, default = lab.in_turn(
        {
            "hbferry copy --no-ledger": lambda: lab.timed_copy(lab.hbferry_copy, "ycsb", "--no-ledger"),
            "hbferry copy": lambda: lab.timed_copy(lab.hbferry_copy, "ycsb"),
        }
    )
    lab.scores.at_most("slowed by the ledger", 100 * (default.seconds / without.seconds - 1), 5, "%")


def _sweep_cost(lab, kind):
    with lab.equal_pair(kind) as (source, target):
        lab.hbferry.run("sync", source, target, "--once")

        def sweep():
            lab.settle()
            return lab.hbferry.run("sync", source, target, "--once", "--sweep")

        (cost,) = lab.in_turn({f"sweep of {lab.shape(kind)['rows']:,} rows": sweep}, repeat=1)
        lab.check(source, target)
    return cost


def sweep(lab):
    usual, tenfold = _sweep_cost(lab, "ycsb"), _sweep_cost(lab, "ycsb10")
    lab.scores.at_most("time at ten times the size", tenfold.seconds / usual.seconds, 10 * SLACK, "x")
    lab.scores.at_most("memory at ten times the size", tenfold.peak_mb / usual.peak_mb, SLACK, "x")


SECTIONS = {"ledger:size": size, "ledger:growth": growth, "ledger:slowdown": slowdown, "sweep": sweep}
