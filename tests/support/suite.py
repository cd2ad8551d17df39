"""What `make test` runs once everything is built. Every stage runs, and the last line counts them all."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from xml.etree import ElementTree

from support import ROOT
from support.backends import EACH_ONCE, start_all
from support.clusters import shared_pair

BUILDS = ("build", "build/sanitize")
LINTS = ("lint-python", "lint-shell", "lint-c")
# The tests mostly wait for HBase, so more of them than cores can run.
WORKERS = 4


def outcome(passed):
    return "passed" if passed else "failed"


def start_lint():
    """It takes minutes of CPU time, which it gets while the tests wait for their servers."""
    command = ["nice", "-n", "19", "make", "--no-print-directory", "-s", "-k", *LINTS]
    with (ROOT / "build/lint.log").open("w") as log:
        return subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)


def lint(process):
    status = process.wait()
    print((ROOT / "build/lint.log").read_text(), end="")
    return Counter([outcome(status == 0)])


def unit_program(path):
    done = subprocess.run(
        [path, "--tap", "--keep-going"], stdout=subprocess.PIPE, text=True, errors="replace", timeout=300
    )
    results = re.findall(r"^(?:not )?ok .*", done.stdout, re.MULTILINE)
    counts = Counter(outcome(line.startswith("ok") and "# SKIP" not in line) for line in results)
    if done.returncode != 0 or not results:
        counts["failed"] = max(counts["failed"], 1)
    print(done.stdout if counts["failed"] else f"{path}: {counts['passed']} ok", flush=True)
    return counts


def unit_tests(build):
    sources = sorted(ROOT.glob("tests/unit/test_*.c"))
    programs = (f"{build}/tests/{source.stem.replace('_', '-')}" for source in sources)
    return sum(map(unit_program, programs), Counter()) or Counter(["failed"])


def integration_tests(build):
    results = ROOT / build / "integration.xml"
    results.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "tests/integration", "-q", f"--junitxml={results}"]
    command += [f"--numprocesses={WORKERS}", "--dist=loadfile", "--durations=5"]
    if build.endswith("sanitize"):
        start_all(EACH_ONCE)
        command += ["-m", "not long and not unsanitized"]
    else:
        command += ["-m", "not long and (unsanitized or not once)"]
    status = subprocess.call(command, env=os.environ | {"HBFERRY": f"{build}/hbferry"})
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    counts = Counter(outcome(not {part.tag for part in c} & {"failure", "error", "skipped"}) for c in cases)
    if status != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main():
    os.chdir(ROOT)
    total = Counter()

    def stage(run, subject, *args):
        print(f"== {run.__name__.replace('_', ' ')}: {subject}", flush=True)
        began = time.monotonic()
        counts = run(*args or [subject])
        print(f"== {'FAILED' if counts['failed'] else 'ok'} in {time.monotonic() - began:.0f} s", flush=True)
        total.update(counts)

    linting = start_lint()
    for build in BUILDS:
        stage(unit_tests, build)
    print("== starting two HBase clusters", flush=True)
    try:
        with shared_pair():
            for build in BUILDS:
                stage(integration_tests, build)
    except subprocess.CalledProcessError as error:
        print(error)
        total["failed"] += 1
    stage(lint, " ".join(LINTS), linting)
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
