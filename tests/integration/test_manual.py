"""Runs the manual's guides as an operator would, and holds its links and quotations to what exists."""

import re

import pytest

from support import ROOT
from support.cells import cell, in_scan_order, now_ms
from support.ferry import BINARY, Run
from support.hdfs import cluster_on_hdfs, hdfs
from support.pairs import Pair, application_writing, numbered_rows

pytestmark = pytest.mark.once

HOOKS = ("stop-writers", "switch-clients", "start-writers")
EXPECTED_EXIT = re.compile(r"#\s*exits (\d+)\s*$")
DAY = 86_400_000
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def as_script(text):
    """One shell script, which stops at the first command whose exit status is not the documented one."""
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)).replace("\\\n", " ").splitlines()
    script = ["set -eux"]
    for line in lines:
        if expected := EXPECTED_EXIT.search(line):
            line = f"status=0; {line[: expected.start()]} || status=$?; test $status = {expected[1]}"
        script.append(line)
    return "\n".join(script)


def follow(pair, text, **variables):
    """Gives the hooks that were called."""
    home = pair.ferry.home
    for name in HOOKS:
        (home / name).write_text(f"#!/bin/sh\necho {name} >>hooks.log\n")
        (home / name).chmod(0o755)
    (home / "hooks.log").touch()
    env = pair.ferry.env | {"OLD": pair.source.url, "NEW": pair.target.url} | variables
    env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
    Run(["bash", "-c", as_script(text)], home / "guide", env).wait(0, timeout=240)
    return (home / "hooks.log").read_text().split()


def test_the_guide_moves_a_table_and_keeps_the_targets_own_rows(pair):
    moving, own = numbered_rows(300, ("f:a", "f:b")), numbered_rows(20, prefix="own")
    pair.source.put(moving)
    pair.target.put(own)

    hooks = follow(pair, (ROOT / "docs/cutover.md").read_text())

    assert pair.target.scan() == in_scan_order(moving + own)
    assert set(moving) <= set(pair.source.scan())
    assert hooks[:2] == ["stop-writers", "switch-clients"]


def assert_example_holds(pair, heading, **variables):
    def version(number, days):
        return cell(f"user{number:05}", "f:name", today - days * DAY, f"{number} as of {days} days ago")

    today = now_ms()
    newest = [version(number, number % 700) for number in range(0, 3000, 3)]
    superseded = [version(number, 710) for number in range(0, 3000, 3)]
    too_old = [version(number, 750) for number in range(1, 3000, 3)]
    others = [version(number, 5) for number in range(2, 3000, 3)]
    pair.source.put(superseded + newest + too_old)
    pair.target.put(others)
    sections = (ROOT / "docs/example.md").read_text().split("\n## ")
    [section] = [each for each in sections if each.startswith(heading)]

    with application_writing(pair.target):
        hooks = follow(pair, section, **variables)

    assert pair.target.scan("user") == in_scan_order(newest + others)
    live = [each.row for each in pair.target.scan("live", "livf")]
    assert live and live == [b"live%06d" % number for number in range(len(live))]
    return hooks


def test_the_example_with_a_link(pair):
    assert assert_example_holds(pair, "With a link") == ["stop-writers", "switch-clients"]


def test_the_example_with_no_link(ferry, source):
    cluster, folder = cluster_on_hdfs(), hdfs().new_folder()
    ferry.use_info_port(cluster.info_port)
    pair = Pair.create(ferry, source, cluster)
    assert_example_holds(
        pair, "With no link", HDFS=hdfs().url(folder), NEW_CLUSTER=cluster.native_url(pair.target)
    )
    assert hdfs().names(f"{folder}/staging") == []


def test_each_message_under_troubleshooting_is_the_programs():
    quoted = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    program = BINARY.read_bytes()
    assert quoted and [message for message in quoted if message.encode() not in program] == []


def test_includes_point_one_way():
    layers = ["core", "backend", "format", "engine", "cli"]
    includes = [
        (path.relative_to(ROOT / "src"), layer)
        for path in ROOT.glob("src/**/*.[ch]")
        for layer in re.findall(rf'^#include "({"|".join(layers)})/', path.read_text(), re.M)
    ]
    upwards = [(path, layer) for path, layer in includes if layers.index(layer) > layers.index(path.parts[0])]
    assert includes and upwards == []


def test_each_link_leads_to_a_page_and_a_heading():
    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        goal = page.parent / path if path else page
        if not anchor or not goal.exists():
            return goal.exists()
        headings = re.findall(r"^#+ (.*)", goal.read_text(), re.M)
        return anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)(.+?)\)", page.read_text())]
    assert links and [each for each in links if not leads_somewhere(*each)] == []


def test_each_option_in_the_manuals_commands_exists():
    known = set(re.findall(r"--[a-z-]+", (ROOT / "docs/options.md").read_text()))
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^(?:\$ |sudo )?hbferry [a-z]+ .*", text, re.M)
    assert commands and set(re.findall(r"(?<= )--[a-z-]+", " ".join(commands))) <= known
