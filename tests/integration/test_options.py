"""Flags, the configuration file and --help agree, and mistakes get a suggestion."""

import re

import pytest

from support import ROOT
from support.cells import cell
from support.samples import assert_cells

VERSIONS = [cell("r", "f:q", stamp, "v") for stamp in (3, 2, 1)]
COPY_OPTIONS = """since until versions start-row stop-row prefix columns rename filter raw on-conflict
    check-put dry-run family-option max-rate memory readers writers timeout retry-for report json config"""


@pytest.fixture(scope="module")
def table(source):
    return source.table().create().put(VERSIONS)


def test_help_lists_the_commands_and_each_has_its_own(ferry):
    overview = ferry.run("--help", json=False).stdout
    for command in ("copy", "sync", "verify", "cutover"):
        assert command in overview
        assert f"hbferry {command}" in ferry.run(command, "--help", json=False).stdout


def test_help_for_copy_lists_its_options(ferry):
    listed = re.findall(r"--([a-z-]+)", ferry.run("copy", "--help", json=False).stdout)
    assert set(COPY_OPTIONS.split()) <= set(listed)


def test_the_file_gives_defaults_and_names_clusters_and_flags_win(ferry, table, source, target):
    clusters = {"old": source, "new": target}
    sections = (
        f"[cluster {name}]\nurl={cluster.url('').rstrip('/')}\n" for name, cluster in clusters.items()
    )
    ferry.configure("versions=1\n" + "".join(sections))
    by_file, by_flag = target.table(), target.table()
    ferry.copy(f"old:{table.name}", f"new:{by_file.name}")
    ferry.copy(f"old:{table.name}", f"new:{by_flag.name}", "--versions=2")
    assert_cells(by_file, VERSIONS[:1])
    assert_cells(by_flag, VERSIONS[:2])


def test_config_names_another_file(ferry, table, target):
    ferry.configure("versions=1\n")
    (ferry.home / "other.conf").write_text("[defaults]\nuntil=3\ninfo-port=0\n")
    copy = target.table()
    ferry.copy(table, copy, "--config", "other.conf")
    assert_cells(copy, VERSIONS[1:])


def test_the_sample_files_are_accepted(ferry, table, target):
    samples = sorted(ROOT.glob("conf/*.conf"))
    assert samples
    for sample in samples:
        ferry.copy(table, target.table(), "--config", sample, "--dry-run", "--info-port", 0)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("--verions 1", "--versions"),
        ("--dryrun", "--dry-run"),
        ("--max-rat=1MB", "--max-rate"),
        ("--on-conflict kep-column", "keep-column"),
        ("--versions 0", "versions"),
        ("--readers many", "readers"),
        ("--readers 99999999999999999999", "readers"),
        ("--memory 12parsecs", "memory"),
        ("--memory 1", "memory"),
        ("--max-rate -5MB", "max-rate"),
        ("--timeout soon", "timeout"),
        ("--since yesterday", "since"),
        (r"--prefix \xZZ", "prefix"),
        ("--rename f", "rename"),
        ("--config absent.conf", "absent.conf"),
        ("--versions", "versions"),
        ("--one-way", "one-way"),
        ("a-third-table", "a-third-table"),
    ],
)
def test_a_wrong_flag_is_explained(ferry, table, target, mistake, advice):
    copy = target.table()
    run = ferry.copy(table, copy, *mistake.split(), json=False, expect=2)
    assert advice in run.stderr
    assert not run.stdout and not copy.exists()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("memroy=64MB\n", "memory"),
        ("readers=many\n", "readers"),
        ("[default]\nreaders=2\n", "defaults"),
        ("[cluster old]\nulr=thrift://localhost\n", "url"),
        ("neither key nor section\n", "hbferry.conf"),
    ],
)
def test_a_wrong_file_is_explained(ferry, table, target, text, advice):
    ferry.configure(text)
    message = ferry.copy(table, target.table(), expect=2).stderr
    assert advice in message and "hbferry.conf" in message


def test_a_mistyped_command_gets_a_suggestion(ferry):
    assert re.search(r"mean.*copy", ferry.run("cpoy", json=False, expect=2).stderr)


def test_a_mistyped_cluster_gets_a_suggestion(ferry, table, target):
    ferry.configure(f"[cluster production]\nurl={target.url('').rstrip('/')}\n")
    assert "production" in ferry.copy(table, "prodution:t", expect=2).stderr


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda url: url.replace("thrift:", "thirft:"), "thrift"),
        (lambda url: url.rpartition("/")[0], "table"),
        (lambda url: url + "?framd=true", "framed"),
        (lambda url: url + "?protocol=json", "compact"),
        (lambda url: re.sub(r":\d+", ":99999", url), "99999"),
    ],
    ids=["scheme", "no-table", "parameter", "value", "port"],
)
def test_a_wrong_address_is_explained(ferry, table, target, change, advice):
    assert advice in ferry.copy(change(table.url), target.table(), expect=2).stderr
