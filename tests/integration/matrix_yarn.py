"""The manual's commands for YARN, on a real ResourceManager and NodeManager. `make matrix` runs this."""

import getpass
import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support import ROOT
from support.ferry import BINARY, Run
from support.hdfs import hdfs
from support.pairs import deleting, numbered_rows
from support.proxy import PUTS
from support.rig import finally_rig, port_block

YARN_RIG = ROOT / "tests/rig/yarn-rig"
SHARDS = 2


@pytest.fixture
def yarn(target):
    """The servers' folder, and the jar of Hadoop Streaming."""
    with port_block() as base, finally_rig("down", f"yarn{base}"):
        folder = target.folder.with_name(f"yarn{base}")
        jar = subprocess.check_output([YARN_RIG, "up", folder, str(base), hdfs().rpc_url], text=True)
        yield folder, jar.strip()


def holders_of(folder):
    """The processes that have a job state in that folder open."""
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link).startswith(f"{folder}/") and os.readlink(link).endswith(".state"):
                yield int(link.parts[2])


@pytest.mark.timeout(900)
def test_a_plan_runs_with_a_killed_task_and_a_sync_takes_over(ferry, pair, target_proxy, yarn):
    folder, jar = yarn
    cells, states, killed = numbered_rows(2000), ferry.home / "shared", []
    pair.source.put(cells)
    (ferry.home / "job.conf").write_text(
        f"{ferry.config_file.read_text()}[migration]\nsource={pair.source.url}\ntarget={target_proxy.url(pair.target)}\n"
    )

    def kill_a_shard(_call):
        killed.append(next(holders_of(states)))
        os.kill(killed[0], signal.SIGKILL)

    target_proxy.after(PUTS, kill_a_shard)
    home = f"/user/{getpass.getuser()}"
    hdfs().ask("PUT", home, "MKDIRS")
    for name in ("shards.txt", "results"):
        hdfs().ask("DELETE", f"{home}/{name}", "DELETE", recursive="true")
    (ferry.home / "conf").symlink_to(ROOT / "conf")
    commands = re.search(r"## YARN\n.*?```sh\n.*?\n(.*?)```", (ROOT / "docs/scaling.md").read_text(), re.S)[1]
    script = f'hadoop() {{ "{YARN_RIG}" hadoop "{folder}" "$@"; }}\n{commands}'
    settings = {"N": str(SHARDS), "STATE": str(states), "STREAMING_JAR": jar}
    env = ferry.env | settings | {"PATH": f"{BINARY.parent}:{ferry.env['PATH']}"}
    run = Run(["bash", "-ec", script], ferry.home / "job", env).wait(timeout=800)

    assert killed and "Status : FAILED" in run.stderr
    results = [line.split("\t") for line in hdfs().read(f"{home}/results/part-00000").decode().splitlines()]
    assert [(shard, json.loads(summary)["status"]) for shard, _, summary in results] == [
        (f"{index}/{SHARDS}", "done") for index in range(SHARDS)
    ]
    assert pair.target.scan() == cells

    # Only cells that the shards' ledgers hold are deleted.
    pair.source.delete(deleting(cells[::20]))
    assert pair.catch_up("--plan", "plan.json", "--state", states).summary["deleted"] == 100
    pair.assert_equal()


def test_the_reducer_fails_the_job_if_cells_were_withheld():
    lines = "0/2\t0\t{}\n1/2\t3\t{}\n"
    done = subprocess.run([ROOT / "conf/yarn/task", "reduce"], input=lines, capture_output=True, text=True)
    assert done.returncode == 3 and "withheld: 1/2" in done.stderr
