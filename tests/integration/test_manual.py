"""Runs the commands of docs/cutover.md, in order, as an operator would."""

import re

from support import ROOT
from support.cells import in_scan_order
from support.ferry import BINARY, Run
from support.pairs import numbered_rows

HOOKS = ("stop-writers", "switch-clients", "start-writers")
EXPECTED_EXIT = re.compile(r"#\s*exits (\d+)\s*$")


def guide_as_script():
    """One shell script, which stops at the first command whose exit status is not the documented one."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/cutover.md").read_text(), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    script = ["set -eux"]
    for line in lines:
        if expected := EXPECTED_EXIT.search(line):
            line = f"status=0; {line[: expected.start()]} || status=$?; test $status = {expected[1]}"
        script.append(line)
    return "\n".join(script)


def test_the_guide_moves_a_table_and_keeps_the_targets_own_rows(pair):
    home = pair.ferry.home
    moving, own = numbered_rows(300, ("f:a", "f:b")), numbered_rows(20, prefix="own")
    pair.source.put(moving)
    pair.target.put(own)
    for name in HOOKS:
        (home / name).write_text(f"#!/bin/sh\necho {name} >>hooks.log\n")
        (home / name).chmod(0o755)
    env = pair.ferry.env | {"OLD": pair.source.url, "NEW": pair.target.url}
    env["PATH"] = f"{BINARY.parent}:{env['PATH']}"

    Run(["bash", "-c", guide_as_script()], home / "guide", env).wait(0)

    assert pair.target.scan() == in_scan_order(moving + own)
    assert set(moving) <= set(pair.source.scan())
    assert (home / "hooks.log").read_text().split()[:2] == ["stop-writers", "switch-clients"]
