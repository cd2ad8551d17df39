"""What `make deb` packs works away from the source tree, and what is generated is current."""

import os
import shutil
import subprocess

import pytest

from support import ROOT
from support.pairs import numbered_rows

pytestmark = pytest.mark.unsanitized


def output(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done
    return done.stdout + done.stderr


def outside_make():
    return {k: v for k, v in os.environ.items() if k != "MAKEFLAGS"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    output("make", "-s", "-C", ROOT, "deb", env=outside_make())
    package = max(ROOT.glob("build/hbferry_*.deb"), key=os.path.getmtime)
    assert "libglib2.0" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, root)
    return root / "usr"


def test_the_packaged_program_copies_a_table(prefix, pair):
    pair.source.put(numbered_rows(10))
    output(prefix / "bin/hbferry", "copy", *pair.addresses, env=pair.ferry.env, cwd="/")
    assert pair.target.scan() == numbered_rows(10)
    version = output(prefix / "bin/hbferry", "--version").split()[1]
    assert f"## {version}" in (prefix / "share/doc/hbferry/CHANGELOG.md").read_text()
    assert (
        "ExecStart=/usr/bin/hbferry sync" in (prefix / "lib/systemd/system/hbferry-sync@.service").read_text()
    )


@pytest.mark.long
def test_the_sources_as_packed_build_without_java_and_leave_a_program_that_copies(pair, tmp_path):
    env = outside_make()
    output("make", "-s", "-C", ROOT, "dist", env=env)
    output("tar", "-xf", max(ROOT.glob("build/hbferry-*.tar.gz"), key=os.path.getmtime), "-C", tmp_path)
    [tree] = tmp_path.glob("hbferry-*")
    (traps := tmp_path / "traps").mkdir()
    for name in ("java", "javac", "mvn"):
        (traps / name).symlink_to(shutil.which("false"))
    env["PATH"] = f"{traps}:{env['PATH']}"
    output("make", "-s", "-j2", "-C", tree, "install", f"PREFIX={tmp_path}/local", env=env)
    shutil.rmtree(tree)

    pair.source.put(numbered_rows(10))
    output(tmp_path / "local/bin/hbferry", "copy", *pair.addresses, env=pair.ferry.env, cwd="/")
    assert pair.target.scan() == numbered_rows(10)


def test_the_man_page_renders_without_a_warning(prefix):
    source = output("gzip", "-dc", prefix / "share/man/man1/hbferry.1.gz")
    page = output("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=source)
    assert "warning:" not in page and "--on-conflict POLICY" in page and "\\xNN" in page


@pytest.mark.parametrize(
    ("line", "choices"), [("cu", "cutover"), ("sync --swe", "--sweep --sweep-every"), ("copy --swe", "")]
)
def test_bash_completes_commands_and_their_own_options(prefix, line, choices):
    script = '. "$0"; COMP_WORDS=(hbferry "$@"); COMP_CWORD=$#; _hbferry; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/hbferry"
    assert output("bash", "-c", script, completion, *line.split()).strip() == choices


def test_zsh_completes_an_option(prefix):
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath+=($0); autoload compinit; compinit -u -D; hbferry() { echo got \$2; }"
        zpty -w shell $'hbferry sync --sweep-e\t'; zpty -r shell line '*got --*y*'; print -r -- $line"""
    assert "got --sweep-every" in output(
        "zsh", "-fc", script, prefix / "share/zsh/vendor-completions", timeout=60
    )


def test_the_option_reference_is_current(ferry):
    assert ferry.run("help", "options", json=False).stdout == (ROOT / "docs/options.md").read_text(), (
        "run make docs"
    )
