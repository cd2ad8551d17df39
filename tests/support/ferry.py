"""Runs the hbferry binary as a user would, in a home of its own."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from support import ROOT

BINARY = Path(os.environ.get("HBFERRY", ROOT / "build/hbferry")).resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|runtime error:|-(CRITICAL|WARNING) \*\*")
PATIENCE = 120


def wait_until(condition, what, timeout=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return result


def direct_environment():
    """This process's, without the proxy, Kerberos and HBase settings that would lead to other servers."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("KRB5", "HBASE_CONF_DIR"))
    }


class Run:
    """One process. Its output goes to files, so it can be read while the process runs."""

    def __init__(self, command, folder, env, **streams):
        self.command = command
        self._out, self._err = folder / "stdout", folder / "stderr"
        folder.mkdir()
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | streams
            self.process = subprocess.Popen(
                command, env=env, cwd=folder.parent, start_new_session=True, **streams
            )

    @property
    def stdout(self):
        return self._out.read_text(errors="replace")

    @property
    def stderr(self):
        return self._err.read_bytes().decode(errors="replace")

    @property
    def exit(self):
        """None while it runs; minus the signal's number if one killed it."""
        return self.process.poll()

    @cached_property
    def summary(self):
        return json.loads(self.stdout)

    @property
    def report(self):
        """The lines of the report that the summary names, as that file is now."""
        path = self.summary["report"]
        if path is None:
            return []
        return [json.loads(line) for line in (self._out.parents[1] / path).read_text().splitlines()]

    def signal(self, number):
        self.process.send_signal(number)
        return self

    def kill(self):
        if self.exit is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        return self

    def wait(self, expect=0, timeout=PATIENCE):
        """`expect` is an exit status, a tuple of them, or None for any."""
        __tracebackhide__ = True
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self.kill()}") from None
        self.assert_no_sanitizer_report()
        if expect is not None:
            allowed = expect if isinstance(expect, tuple) else (expect,)
            assert self.exit in allowed, f"expected exit {expect}: {self}"
        return self

    def assert_no_sanitizer_report(self):
        assert not SANITIZER_REPORT.search(self.stderr), f"sanitizer or GLib report: {self}"

    def __repr__(self):
        return f"{shlex.join(self.command)}\nexit {self.exit}\n{self.stdout}\n{self.stderr[-6000:]}"


class Ferry:
    """Arguments may be tables, which stand for their addresses, or anything that str() spells.

    `info_port` is where the throttle asks for the target's figures. It is always set, 0 for nowhere,
    because HBase's usual port may be some other server's on this machine.
    """

    def __init__(self, home, info_port=0):
        self.home = Path(home)
        self.state_dir = self.home / "state/hbferry"
        self.config_file = self.home / "config/hbferry/hbferry.conf"
        self.env = direct_environment() | {
            # No realm and no ticket, until a test gives it the rig's.
            "KRB5_CONFIG": os.devnull,
            "KRB5CCNAME": f"FILE:{self.home}/tickets",
            "XDG_STATE_HOME": str(self.state_dir.parent),
            "XDG_CONFIG_HOME": str(self.config_file.parents[1]),
            "UBSAN_OPTIONS": "print_stacktrace=1",
            # Lets LeakSanitizer see the blocks of older GLibs.
            "G_SLICE": "always-malloc",
        }
        self._runs = []
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.use_info_port(info_port)

    def use_info_port(self, port):
        """Starts the configuration file anew."""
        self.config_file.write_text(f"[defaults]\ninfo-port={port}\n")

    def configure(self, text):
        """Adds to the configuration file, which so far ends in its [defaults] section."""
        with self.config_file.open("a") as file:
            file.write(text)

    def start(self, *args, json=True, wrapper=(), **streams):
        """Starts hbferry in the background, under the `wrapper` command if one is given."""
        words = [str(getattr(arg, "url", arg)) for arg in (*wrapper, BINARY, *args)]
        folder = self.home / f"run{len(self._runs)}"
        self._runs.append(Run(words + ["--json"] * json, folder, self.env, **streams))
        return self._runs[-1]

    def run(self, *args, expect=0, timeout=PATIENCE, **options):
        __tracebackhide__ = True
        return self.start(*args, **options).wait(expect, timeout)

    def copy(self, *args, **options):
        __tracebackhide__ = True
        return self.run("copy", *args, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for run in self._runs:
            run.kill()
        for run in self._runs:
            run.assert_no_sanitizer_report()
