"""Folders from HDFS to HDFS, beside DistCp on the local runner."""

import random
from contextlib import ExitStack
from functools import cache, partial

from bench.measure import BenchError, measure
from bench.tools import FAIR_LOCAL_RUNNER
from support.ferry import BINARY
from support.hdfs import Hdfs
from support.rig import finally_rig, port_block, rig

FILES_BYTES_AND_GOAL = {"small": (200, 10_000, 2), "large": (4, 256 << 20, 1)}
FILES_A_FOLDER = 100
FILES_CHECKED = 20


@cache
def own_hdfs(lab):
    base = lab.enter_context(port_block())
    lab.enter_context(finally_rig("down", f"hdfs{base}"))
    rig("hdfs", f"hdfs{base}", base)
    return Hdfs(base)


def distcp(lab, kind):
    count, size, goal = FILES_BYTES_AND_GOAL[kind]
    hdfs, source, log = own_hdfs(lab), f"/{kind}", lab.hbferry.log
    names = [f"{i // FILES_A_FOLDER}/{i}" for i in range(max(1, round(count * lab.options.scale)))]

    def ours(origin, target):
        return [str(BINARY), "distcp", origin, hdfs.url(target), "--config=/dev/null"]

    def theirs(target):
        places = (hdfs.rpc_url + source, hdfs.rpc_url + target)
        main_class = "org.apache.hadoop.tools.DistCp"
        return lab.source.java_command(main_class, *FAIR_LOCAL_RUNNER, "-Ddfs.replication=1", *places)

    def fingerprint(folder):
        summary = hdfs.get(folder, "GETCONTENTSUMMARY")
        some = random.Random(0).sample(names, min(len(names), FILES_CHECKED))
        return summary, [hdfs.get(f"{folder}/{name}", "GETFILECHECKSUM") for name in some]

    def timed(command):
        cost = measure(command("/copy"), log)
        if fingerprint("/copy") != fingerprint(source):
            raise BenchError(f"the copy of {source} is wrong")
        hdfs.ask("DELETE", "/copy", "DELETE", recursive="true")
        return cost

    with ExitStack() as stack:
        local = log.with_name(kind)
        block = random.Random(0).randbytes(min(size, 1 << 20))
        for name in names:
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            (local / name).write_bytes(name.encode() + block * (size // len(block)))
            stack.callback((local / name).unlink)
        # This also warms the servers up.
        measure(ours(str(local), source), log)
    contestants = {
        "DistCp": partial(timed, theirs),
        "hbferry": partial(timed, partial(ours, hdfs.url(source))),
    }
    stock, hbferry = lab.in_turn(contestants)
    lab.scores.at_least("speed-up", stock.seconds / hbferry.seconds, goal, "x")


SECTIONS = {f"distcp:{kind}": partial(distcp, kind=kind) for kind in FILES_BYTES_AND_GOAL}
