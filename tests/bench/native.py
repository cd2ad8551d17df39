"""The same work by hbase:// addresses."""

from functools import partial
from types import SimpleNamespace

from bench import copying

SPEEDUP_GOALS = {"ycsb": 2, "narrow": 3.5, "blob": 2.5, "small": 15}


def natively(table):
    return SimpleNamespace(name=table.name, cluster=table.cluster, url=table.cluster.native_url(table))


SECTIONS = {
    f"native:{kind}": partial(copying.copy, kind=kind, goal=goal, reach=natively)
    for kind, goal in SPEEDUP_GOALS.items()
} | {"native:verify": partial(copying.verify, goal=4, reach=natively)}
