"""`status`, `ctl` and the metrics, against jobs that are running."""

import json
import os
import socket
import stat
import subprocess
import time
import urllib.error
import urllib.request
from datetime import datetime, timedelta, timezone

import pytest

from support.cells import cell
from support.ferry import wait_until
from support.proxy import ALWAYS
from support.relay import Relay
from support.rig import LOOPBACK
from support.samples import assert_cells, grid

pytestmark = pytest.mark.once

CELLS = grid(3000, 1, 100)
SLOW = ("--max-rate", "100rows")


@pytest.fixture(scope="module")
def table(source):
    return source.table().create().put(CELLS)


def status(ferry, *arguments):
    run = ferry.run("status", *arguments, expect=(0, 2))
    return run.summary if run.exit == 0 else {}


def wait_for_status(ferry, condition, what, *arguments):
    def look():
        job = status(ferry, *arguments)
        return job if job.get("running") and condition(job) else None

    return wait_until(look, what)


def start_slow_copy(ferry, table, copy, *options):
    run = ferry.start("copy", table, copy, *SLOW, *options)
    return run, wait_for_status(ferry, lambda job: job["written"] > 0, "the first writes", table, copy)


def test_a_paused_job_begins_no_batch_and_goes_on_at_the_new_rate(ferry, table, target, target_proxy):
    copy = target.table()
    run, job = start_slow_copy(ferry, table, target_proxy.url(copy))
    assert (job["phase"], job["max_rate"]) == ("copying", "100 rows/s")
    wait_for_status(ferry, lambda job: job["limited_by"] == "rate-cap", "the cap to be named")
    assert ferry.run("ctl", "pause").summary["limited_by"] == "paused"
    puts = len(target_proxy.seen("putMultiple"))
    assert ferry.run("ctl", "rate", "off").summary["max_rate"] == "off"
    time.sleep(2)
    # Each writer finishes the batch that it has in hand, however long the target takes over it.
    assert len(target_proxy.seen("putMultiple")) <= puts + job["writers"]
    assert len(copy.scan()) < len(CELLS)
    assert "paused" in ferry.run("status", json=False).stdout
    ferry.run("ctl", "resume")
    run.wait(0, timeout=25)
    assert_cells(copy, CELLS)


def test_workers_can_be_added_and_taken_away(ferry, table, target):
    run, _ = start_slow_copy(ferry, table, target.table())

    def writers():
        tasks = f"/proc/{run.process.pid}/task"
        names = subprocess.run(f"cat {tasks}/*/comm", shell=True, capture_output=True, text=True).stdout
        return names.split().count("writer")

    job = ferry.run("ctl", "workers", 9).summary
    assert (job["readers"], job["writers"]) == (9, 9)
    wait_until(lambda: writers() == 9, "nine writers")
    ferry.run("ctl", "writers", 1)
    wait_until(lambda: writers() == 1, "one writer")


@pytest.mark.parametrize(("options", "writers"), [((), 16), (("--writers", 3), 3)])
def test_a_far_target_gets_more_writers_unless_their_number_is_given(ferry, table, target, options, writers):
    with Relay(target.port) as link:
        link.before("request", lambda _: time.sleep(0.02), times=ALWAYS)
        copy = target.table().create()
        run, _ = start_slow_copy(ferry, table, f"thrift://{LOOPBACK}:{link.port}/{copy.name}", *options)
        wait_until(lambda: link.carried("request").count(b"putMultiple") > 20, "twenty writes")
        wait_until(lambda: status(ferry).get("writers") == writers, f"{writers} writers")
        ferry.run("ctl", "rate", "off")
        run.wait()
    assert_cells(copy, CELLS)


def test_a_throttled_job_keeps_its_place_and_status_reads_it_when_stopped(ferry, table, target):
    copy = target.table()
    run, _ = start_slow_copy(ferry, table, copy)
    wait_for_status(ferry, lambda job: job["written"] >= 200, "200 rows")
    ferry.run("ctl", "stop")
    run.wait(143)
    stopped = status(ferry)
    assert (stopped["running"], stopped["phase"], stopped["target"]) == (False, "unfinished", copy.url)
    assert 0 < stopped["share"] < 1
    assert "no such job is running" in ferry.run("ctl", "resume", expect=2).stderr

    assert ferry.copy(table, copy).summary["rows"] <= len(CELLS) - 150
    assert status(ferry)["phase"] == "copied"
    assert_cells(copy, CELLS)


def test_a_sweep_can_be_asked_for(ferry, source, target):
    table, copy = source.table().create().put(grid(5)), target.table()
    run = ferry.start("sync", table, copy)
    wait_for_status(ferry, lambda job: job["lag_seconds"] is not None, "the first catch-up")
    back_dated = cell("late", "f:q", 5, "only a sweep finds this")
    table.put([back_dated])
    ferry.run("ctl", "sweep")
    wait_until(lambda: back_dated in copy.scan(), "the back-dated cell")
    ferry.run("ctl", "stop")
    run.wait(0)


def test_the_socket_is_the_owners_alone_in_a_folder_of_any_depth(ferry, table, target):
    state = ferry.home / ("deep" * 40) / "job.state"
    run = ferry.start("copy", table, target.table(), *SLOW, "--state", state)
    wait_for_status(ferry, lambda _job: True, "the job", "--state", state)
    found = os.stat(f"{state}.sock")
    assert (stat.S_ISSOCK(found.st_mode), stat.S_IMODE(found.st_mode)) == (True, 0o600)
    run.kill()
    assert status(ferry, "--state", state)["running"] is False


def test_with_two_jobs_ctl_must_be_told_which(ferry, table, target):
    first, second = target.table(), target.table()
    start_slow_copy(ferry, table, first)
    start_slow_copy(ferry, table, second)
    assert "several jobs" in ferry.run("ctl", "pause", expect=2).stderr
    ferry.run("ctl", table, second, "pause")
    jobs = map(json.loads, ferry.run("status").stdout.splitlines())
    assert [job["target"] for job in jobs if job["limited_by"] == "paused"] == [second.url]


def test_wrong_orders_are_refused_and_the_job_goes_on(ferry, table, target):
    run, _ = start_slow_copy(ferry, table, target.table())
    for words, complaint in [
        (["pasue"], "did you mean 'pause'"),
        (["rate"], "rate RATE"),
        (["rate", "fast"], "not a rate"),
        (["workers", "0"], "from 1 to 256"),
        (["sweep"], "only a sync"),
    ]:
        assert complaint in ferry.run("ctl", *words, expect=2).stderr
    assert run.exit is None


def test_a_timetable_goes_by_local_time(ferry, table, target):
    ferry.env["TZ"] = "EAST-9"
    local = datetime.now(timezone(timedelta(hours=9)))
    before, after = (f"{local + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))
    ferry.start("copy", table, target.table(), "--max-rate", f"{after}=off, {before}=70rows")
    assert wait_for_status(ferry, lambda job: job["rows"] > 0, "rows")["max_rate"] == "70 rows/s"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as holder:
        return holder.getsockname()[1]


def test_metrics_are_served_on_loopback(ferry, source, target):
    table, copy, port = source.table().create().put(grid(10)), target.table().create(), free_port()
    copy.put([cell(CELLS[0].row, "f:own", 1, "the target's")])
    ferry.start("sync", table, copy, "--metrics-listen", port)
    wait_for_status(ferry, lambda job: job["lag_seconds"] is not None, "the first catch-up")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = direct.open(f"http://{LOOPBACK}:{port}/metrics").read().decode()
    samples = {line.split()[0]: float(line.split()[1]) for line in text.splitlines() if line[0] != "#"}

    assert (samples["hbferry_cells_written_total"], samples["hbferry_conflicts"]) == (18, 2)
    assert {"hbferry_lag_seconds", "hbferry_ring_fill", "hbferry_bytes_per_second"} <= samples.keys()
    assert sum(value for name, value in samples.items() if name.startswith("hbferry_throttle_reason")) == 1
    with pytest.raises(urllib.error.HTTPError, match="404"):
        direct.open(f"http://{LOOPBACK}:{port}/")
    with open("/proc/net/tcp") as sockets:
        listening = [line.split()[1] for line in sockets if line.split()[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{port:04X}")] == [f"0100007F:{port:04X}"]


def test_a_metrics_port_that_is_taken_is_refused_before_any_write(ferry, table, target):
    copy = target.table()
    with socket.create_server((LOOPBACK, 0)) as holder:
        run = ferry.copy(table, copy, "--metrics-listen", holder.getsockname()[1], expect=2)
    assert "--metrics-listen" in run.stderr
    assert not copy.exists()
