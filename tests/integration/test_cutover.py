"""cutover says "switch" only when the target is ready, and never leaves the writers frozen."""

import os
import signal

import pytest

from support.cells import Kind, cell, in_scan_order, now_ms
from support.ferry import wait_until
from support.pairs import OLD, READS, Pair, application_writing, deleting, numbered_rows
from support.proxy import ALWAYS, WRITES, drop, stall

pytestmark = pytest.mark.once

NO_GO = (1, 4)


class Hooks:
    """Commands that note their turn in a file. A held one then waits for the test to release it."""

    def __init__(self, pair):
        self._pair = pair
        self._log = pair.ferry.home / "hooks.log"

    def start(self, *options, hold=(), **commands):
        self._log.write_text("")
        arguments = []
        for name in ("freeze", "switch", "unfreeze"):
            wait = f"until [ -e {name}.released ]; do sleep 0.05; done" if name in hold else "true"
            arguments += [f"--{name}-cmd", f"echo {name} | tee -a hooks.log; {commands.get(name, wait)}"]
        self.run = self._pair.start("cutover", *arguments, "--quiet-for", "500ms", *options)
        return self.run

    @property
    def called(self):
        return self._log.read_text().split()

    def wait_for(self, name):
        wait_until(lambda: name in self.called or self.run.exit is not None, f"the {name} hook")
        assert name in self.called, self.run

    def release(self, name):
        self._log.with_name(f"{name}.released").touch()

    def assert_switched(self):
        assert self.run.wait(0).summary["verdict"] == "switch"
        assert self.called == ["freeze", "switch"]

    def assert_backed_out(self, expect=NO_GO):
        assert self.run.wait(expect, timeout=40).summary["verdict"] == "stay"
        assert self.called == ["freeze", "unfreeze"]


@pytest.fixture
def hooks(pair):
    return Hooks(pair)


def test_every_write_is_on_the_target_by_the_switch(pair, hooks):
    cells = numbered_rows(200)
    own = cell("own", "f:a", OLD, "the target's")
    pair.source.put(cells)
    pair.target.put([own])

    with application_writing(pair.source):
        hooks.start(hold=("freeze", "switch"))
        hooks.wait_for("freeze")
        assert set(cells) <= set(pair.target.scan()), "the bulk of the work comes before the freeze"
    pair.source.put([cell("back-dated", "f:a", OLD, "x")]).delete(deleting(cells[:1]))
    hooks.release("freeze")
    hooks.wait_for("switch")

    assert pair.target.scan() == in_scan_order([own, *pair.source.scan()])
    hooks.release("switch")
    hooks.assert_switched()


def test_a_sweep_too_long_for_the_freeze_runs_after_the_switch(pair, hooks, source_proxy):
    cells = pair.through(source_proxy).synced(numbered_rows(20))

    def reads_old_values(call):
        return any(each.value == cells[0].value for row in call.result.success for each in row.columnValues)

    source_proxy.after("getScannerResults", stall(10), when=reads_old_values)
    hooks.start("--max-freeze", "12s", hold=("freeze", "switch"))
    hooks.wait_for("freeze")
    back_dated = cell("back-dated", "f:a", OLD, "x")
    pair.source.put([back_dated]).delete([cells[-1]._replace(kind=Kind.DELETE_VERSION)])
    hooks.release("freeze")
    hooks.wait_for("switch")
    assert pair.target.scan() == cells
    own = cell("row000001", "f:a", OLD + 1, "written after the switch")
    pair.target.put([own]).delete(deleting(cells[:1]))
    hooks.release("switch")

    assert hooks.run.wait((0, 3)).summary["verdict"] == "switch"
    assert hooks.called == ["freeze", "switch"]
    assert pair.target.scan() == [back_dated, own, *cells[1:-1]]


def test_what_the_target_cannot_keep_is_a_conflict_until_it_is_accepted(ferry, source, target):
    tables = Pair.create(ferry, source, target, None, {"f": {"VERSIONS": 1, "TTL": 3600}})
    newest = cell("row", "f:a", now_ms() - 5000, "new")
    tables.source.put([newest, newest._replace(timestamp=newest.timestamp - 1), cell("old", "f:a", OLD, "v")])
    hooks = Hooks(tables)

    summary = hooks.start().wait(1).summary
    assert (summary["reasons"], summary["conflicts"]) == ({"beyond-versions": 1, "expired": 1}, 2)
    assert hooks.called == []

    hooks.start("--accept-loss", "versions,ttl")
    hooks.assert_switched()
    assert tables.target.scan() == [newest]


def test_a_source_that_is_not_quiet_is_not_switched_from(pair, hooks):
    with application_writing(pair.source):
        hooks.start("--max-freeze", "8s", "--quiet-for", "3s")
        hooks.assert_backed_out()
    assert "quiet" in hooks.run.stderr


def test_a_writer_that_back_dates_its_cells_is_noticed_too(pair, hooks):
    with application_writing(pair.source, timestamp=OLD):
        hooks.start("--max-freeze", "8s", "--quiet-for", "3s")
        hooks.assert_backed_out()
    assert "quiet" in hooks.run.stderr


def test_a_failing_freeze_hook_is_undone(pair, hooks):
    pair.source.put(numbered_rows(3))
    hooks.start(freeze="exit 7")
    hooks.assert_backed_out()
    assert "--freeze-cmd" in hooks.run.stderr


def test_a_freeze_hook_that_hangs_is_an_overrun(pair, hooks):
    pair.source.put(numbered_rows(3))
    hooks.start("--max-freeze", "2s", hold=("freeze",))
    try:
        hooks.assert_backed_out()
    finally:
        hooks.release("freeze")
    assert "--max-freeze" in hooks.run.stderr


@pytest.mark.parametrize(
    ("fault", "options"),
    [(stall(), ("--max-freeze", "3s")), (drop, ("--retry-for", "1s"))],
    ids=["overrun", "failure"],
)
def test_a_target_lost_during_the_freeze_unfreezes_the_writers(pair, hooks, target_proxy, fault, options):
    pair.through(target_proxy=target_proxy).source.put(numbered_rows(3))
    hooks.start(*options, hold=("freeze",))
    hooks.wait_for("freeze")
    outage = target_proxy.before(READS + WRITES, fault, times=ALWAYS)
    pair.source.put([cell("last", "f:a", None, "x")])
    hooks.release("freeze")
    hooks.assert_backed_out()

    outage.cancel()
    hooks.start()
    hooks.assert_switched()
    pair.assert_equal()


def test_a_signal_during_the_freeze_unfreezes_the_writers(pair, hooks):
    pair.source.put(numbered_rows(3))
    hooks.start("--quiet-for", "60s")
    hooks.wait_for("freeze")

    hooks.run.signal(signal.SIGTERM)

    hooks.assert_backed_out(128 + signal.SIGTERM)


def test_a_cutover_killed_while_frozen_says_so_and_finishes(pair, hooks):
    pair.source.put(numbered_rows(3))
    hooks.start("--quiet-for", "60s")
    hooks.wait_for("freeze")
    hooks.run.kill()
    pair.source.put([cell("last", "f:a", None, "x")])

    hooks.start()

    hooks.assert_switched()
    assert "frozen" in hooks.run.stderr
    pair.assert_equal()


def test_a_failed_switch_is_tried_again_and_never_undone(pair, hooks):
    pair.source.put(numbered_rows(3))
    assert "--switch-cmd" in hooks.start(switch="exit 7").wait(4).stderr
    assert hooks.called == ["freeze", "switch"]

    # The operator has let the writers go on meanwhile.
    with application_writing(pair.source):
        assert "not quiet" in hooks.start("--max-freeze", "8s", "--quiet-for", "3s").wait(4).stderr
    assert hooks.called == ["freeze"]

    hooks.start()
    hooks.assert_switched()
    assert pair.target.scan() == pair.source.scan()


def test_the_writers_start_again_when_nobody_reads_the_messages_any_more(pair):
    pair.source.put(numbered_rows(3))
    reading, writing = os.pipe()
    commands = ("--freeze-cmd", "touch frozen", "--unfreeze-cmd", "echo starting; touch unfrozen")
    run = pair.start("cutover", *commands, "--quiet-for", "1m", stderr=writing)
    os.close(writing)
    wait_until((pair.ferry.home / "frozen").exists, "the freeze")
    os.close(reading)
    run.signal(signal.SIGINT).wait(130)
    assert (pair.ferry.home / "unfrozen").exists()


def test_nothing_is_switched_to_a_selection_without_cells(pair, hooks):
    pair.source.put(numbered_rows(3))
    assert "no selected cell" in hooks.start("--prefix", "mistyped").wait(2).stderr
    assert hooks.called == []


def test_a_dry_run_in_the_configuration_stops_a_cutover(pair, hooks):
    pair.source.put(numbered_rows(3))
    pair.ferry.configure("dry-run=true\n")
    assert "dry run" in hooks.start().wait(2).stderr
    assert (hooks.called, pair.target.scan()) == ([], [])


def test_a_failing_unfreeze_hook_is_named(pair, hooks):
    pair.source.put(numbered_rows(3))
    assert "--unfreeze-cmd" in hooks.start(freeze="exit 7", unfreeze="exit 8").wait(4).stderr


@pytest.mark.parametrize(("answer", "verdict"), [("yes", "switch"), ("no", "stay")])
def test_with_no_freeze_hook_the_operator_is_asked(pair, answer, verdict):
    pair.source.put(numbered_rows(3))
    keyboard, terminal = os.openpty()
    with open(keyboard, "w") as typing, open(terminal) as stdin:
        run = pair.start("cutover", "--quiet-for", "100ms", stdin=stdin)
        wait_until(lambda: "'yes'" in run.stderr, "the question")
        print(answer, file=typing, flush=True)

        assert run.wait(0 if verdict == "switch" else NO_GO).summary["verdict"] == verdict


def test_a_conflict_blocks_the_switch_until_it_is_accepted(pair, hooks):
    def add_conflict(row):
        pair.source.put([cell(row, "f:a", OLD, "the source's")])
        pair.target.put([cell(row, "f:a", OLD, "the target's")])

    def assert_stays(*options):
        assert hooks.start(*options).wait(1).summary["verdict"] == "stay"
        assert hooks.called in ([], ["freeze", "unfreeze"])

    add_conflict(b"first\xff")
    assert_stays("--report", "first.jsonl")
    add_conflict("second")
    assert_stays("--accept", "first.jsonl", "--report", "both.jsonl")

    hooks.start("--accept", "both.jsonl")

    hooks.assert_switched()
    assert [each.value for each in pair.target.scan()] == [b"the target's"] * 2


def test_a_conflict_that_arises_during_the_freeze_unfreezes_the_writers(pair, hooks):
    pair.source.put(numbered_rows(3))
    hooks.start(hold=("freeze",))
    hooks.wait_for("freeze")
    pair.target.put([cell("row000000", "f:a", None, "the target's")])
    pair.source.put([cell("row000000", "f:a", None, "the source's")])
    hooks.release("freeze")

    hooks.assert_backed_out(1)


def test_an_unreadable_list_of_accepted_conflicts_is_refused_before_the_freeze(hooks):
    assert "absent.jsonl" in hooks.start("--accept", "absent.jsonl").wait(2).stderr
    assert hooks.called == []


def test_with_no_freeze_hook_and_nobody_to_ask_it_is_refused(pair):
    assert "--freeze-cmd" in pair.run("cutover", expect=2).stderr


def test_a_job_past_its_cutover_carries_stragglers_but_deletes_nothing(pair, hooks):
    cells = numbered_rows(10)
    pair.source.put(cells)
    hooks.start()
    hooks.assert_switched()
    straggler = cell("straggler", "f:a", OLD, "x")
    pair.source.put([straggler]).delete(deleting(cells[:5]))

    for options in ((), ("--sweep",), ("--restart",)):
        assert pair.catch_up(*options, expect=(0, 3)).summary["deleted"] == 0

    assert pair.target.scan(raw=True) == [*cells, straggler]


def test_a_mirror_past_its_cutover_spares_the_applications_new_rows(pair, hooks):
    cells = numbered_rows(10)
    pair.source.put(cells)
    hooks.start("--mirror")
    hooks.assert_switched()
    own = cell("written after the switch", "f:a", now_ms(), "x")
    pair.target.put([own])

    assert "switched over" in pair.sweep("--mirror", expect=2).stderr

    assert pair.target.scan() == [*cells, own]
