"""What someone who watches a copy sees, and what their Ctrl-C does."""

import fcntl
import os
import pty
import re
import signal
import struct
import termios
from contextlib import suppress

import pytest

from support.ferry import wait_until
from support.proxy import ALWAYS, drop, stall
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(3000, size=200)


@pytest.fixture(scope="module")
def table(source):
    return source.table().create().put(CELLS)


def run_on_terminal(ferry, *arguments, columns):
    """Returns the run, and all that it drew on standard error."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    ferry.env["TERM"] = "xterm"
    run = ferry.start(*arguments, stderr=terminal)
    os.close(terminal)
    drawn = b""
    # Reading fails once the process has closed its side.
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    return run.wait(), drawn.decode()


def test_a_terminal_gets_one_line_with_share_rate_and_time_left(ferry, table, target):
    run, drawn = run_on_terminal(ferry, "copy", table, target.table(), "--max-rate", "750rows", columns=80)
    frames = [frame for frame in re.sub(r"\x1b\[[\d;?]*\w", "", drawn).split("\r") if "%" in frame]
    shares = [float(re.search(r"([\d.]+) ?%", frame)[1]) for frame in frames]
    assert len(set(shares)) >= 3 and shares == sorted(shares) and shares[-1] <= 100, drawn
    assert any("/s" in frame and "left" in frame for frame in frames), drawn
    assert all(len(frame) <= 80 and "\n" not in frame for frame in frames), drawn
    assert run.summary["written"] == len(CELLS)


def test_a_log_gets_plain_lines(ferry, table, target):
    run = ferry.start("copy", table, target.table(), "--max-rate", "50rows")
    wait_until(lambda: re.search(r"%.*/s.*\n", run.stderr), "a line of progress")
    run.signal(signal.SIGINT).wait(expect=130)
    assert not re.search(r"[\r\x1b]", run.stderr)


def test_the_result_alone_goes_to_standard_output(ferry, table, target):
    run = ferry.copy(table, target.table(), json=False)
    assert re.search(r"\b3,?000 rows", run.stdout), run
    assert "%" not in run.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_copy_and_the_same_command_finishes_it(ferry, table, target, number):
    copy = target.table().create()
    run = ferry.start("copy", table, copy, "--max-rate", "200rows")
    wait_until(copy.scan, "the first rows")
    summary = run.signal(number).wait(expect=128 + number).summary
    landed = copy.scan()
    assert summary["status"] == "stopped"
    assert set(landed) < set(CELLS)
    assert summary["written"] <= len(landed)
    ferry.copy(table, copy)
    assert_cells(copy, CELLS)


@pytest.mark.parametrize("fault", [stall(), drop], ids=["in-a-call", "between-retries"])
def test_ctrl_c_does_not_wait_for_a_gateway_in_trouble(ferry, table, target, target_proxy, fault):
    rule = target_proxy.before("putMultiple", fault, times=ALWAYS)
    run = ferry.start("copy", table, target_proxy.url(target.table()), "--timeout", "1h", "--retry-for", "1h")
    wait_until(lambda: rule.fired, "a write")
    run.signal(signal.SIGINT).wait(expect=130, timeout=30)
