"""Whole-table work beside the stock tools: copy and verify."""

from functools import partial

SPEEDUP_GOALS = {"ycsb": 1.25, "narrow": 1.8, "blob": 2.2, "small": 10}


def copy(lab, kind, goal, reach=lambda table: table):
    def our_copy(source, target):
        return lab.hbferry_copy(reach(source), reach(target))

    stock, ours = lab.in_turn(
        {
            "CopyTable": lambda: lab.timed_copy(lab.stock.copy, kind),
            "hbferry copy": lambda: lab.timed_copy(our_copy, kind),
        }
    )
    lab.scores.at_least("CopyTable's time / ours", stock.seconds / ours.seconds, goal, "x")
    if kind == "ycsb":
        lab.scores.at_least("CopyTable's CPU time / ours", stock.cpu_seconds / ours.cpu_seconds, 6, "x")
        lab.scores.at_least("CopyTable's memory / ours", stock.peak_mb / ours.peak_mb, 5, "x")


def verify(lab, goal=2, reach=lambda table: table):
    with lab.equal_pair("ycsb") as (source, target):
        lab.check(source, target)

        def at_rest(tool):
            lab.settle()
            return tool(source, target)

        stock, ours = lab.in_turn(
            {
                "HashTable + SyncTable": lambda: at_rest(lab.stock.verify),
                "hbferry verify": lambda: at_rest(
                    lambda *tables: lab.hbferry.run("verify", *map(reach, tables))
                ),
            }
        )
    lab.scores.at_least("the stock tools' time / ours", stock.seconds / ours.seconds, goal, "x")


SECTIONS = {f"copy:{kind}": partial(copy, kind=kind, goal=goal) for kind, goal in SPEEDUP_GOALS.items()}
SECTIONS["verify"] = verify
