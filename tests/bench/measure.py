"""What a process costs, and the statistics that the sections print."""

import os
import shlex
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class BenchError(Exception):
    """A tool failed or left a wrong copy, so its time means nothing."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def then(self, other):
        """The cost of two programs run one after the other."""
        return Cost(
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.peak_mb, other.peak_mb),
        )

    def __str__(self):
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s CPU {self.peak_mb:6.0f} MB"


def spawn(command, log):
    with log.open("wb") as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def require_success(process, log):
    if process.returncode != 0:
        tail = log.read_text(errors="replace")[-2000:]
        raise BenchError(f"{shlex.join(process.args)} exited with {process.returncode}:\n{tail}")


def measure(command, log):
    """Runs a command to its end, with all its output in `log`."""
    usage = log.with_suffix(".usage")
    started = time.monotonic()
    # GNU time stands between, because a child of Python starts with Python's peak memory.
    process = spawn(["time", "-f", "%U %S %M", "-o", str(usage), *command], log)
    process.wait()
    seconds = time.monotonic() - started
    require_success(process, log)
    user, system, peak_kb = map(float, usage.read_text().split())
    return Cost(seconds, user + system, peak_kb / 1024)


def share_of_a_core(pids, seconds):
    """How busy the processes are, together, over the next `seconds`."""

    def ticks():
        fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
        return sum(int(each[11]) + int(each[12]) for each in fields)

    before = ticks()
    time.sleep(seconds)
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds


def median(samples):
    """Field by field, for named tuples of numbers or of such tuples."""
    if not isinstance(samples[0], tuple):
        return statistics.median(samples)
    return type(samples[0])(*map(median, zip(*samples, strict=True)))


def percentile(values, percent):
    return sorted(values)[len(values) * percent // 100]
