"""The same work by hbase:// addresses."""

from functools import partial
from types import SimpleNamespace

from bench import copying

SPEEDUP_GOALS = {"ycsb": 2, "narrow": 3.5, "blob": 2.5, "small": 15}
WARMING_COPIES = 2


def natively(table):
    return SimpleNamespace(name=table.name, cluster=table.cluster, url=table.cluster.native_url(table))


def copy(lab, kind):
    """The lab warms the servers through gateways, whose calls take other paths in them."""
    for _ in range(WARMING_COPIES):
        with lab.scratch(lab.roomy) as target:
            lab.scores.show(
                "warming copy", lab.hbferry_copy(natively(lab.standard_table(kind)), natively(target))
            )
    copying.copy(lab, kind, SPEEDUP_GOALS[kind], natively)


SECTIONS = {f"native:{kind}": partial(copy, kind=kind) for kind in SPEEDUP_GOALS}
SECTIONS["native:verify"] = partial(copying.verify, goal=4, reach=natively)
