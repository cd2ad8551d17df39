"""Runs the chosen sections. A missed goal is printed; only a failed tool or a wrong copy is an error."""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from bench import bulk, copying, distcp, files, following, gateways, ledger, native, throttling, wide
from bench.lab import Lab
from bench.measure import BenchError
from bench.servers import kept_servers, remove_kept

SECTIONS = copying.SECTIONS | native.SECTIONS | following.SECTIONS | ledger.SECTIONS | throttling.SECTIONS
SECTIONS |= gateways.SECTIONS | files.SECTIONS | bulk.SECTIONS | distcp.SECTIONS | wide.SECTIONS


def sections_named(word):
    """A section's full name, or the part before its colon for all of that kind."""
    if names := [name for name in SECTIONS if word in (name, name.partition(":")[0])]:
        return names
    raise argparse.ArgumentTypeError(f"{word} is not one of {', '.join(SECTIONS)}")


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", type=sections_named, help=", ".join(SECTIONS))
    parser.add_argument("--repeat", type=int, help="runs of each tool (default 3, or 1 in the long sections)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows; the goals are for 1")
    parser.add_argument("--hbferry-arguments", type=shlex.split, default=[], help="added to every command")
    parser.add_argument(
        "--only", default="", help="a pattern for the wide sections' jobs, such as 'copy REST'"
    )
    parser.add_argument("--keep", action="store_true", help="leave the clusters up for later invocations")
    parser.add_argument("--down", action="store_true", help="only remove the clusters that --keep left")
    return parser.parse_args()


def run_sections(lab, names):
    """Gives the names of the sections that failed."""
    failed = []
    for name in names:
        lab.scores.begin(name)
        try:
            SECTIONS[name](lab)
        except BenchError as error:
            print(f"  FAILED: {error}", flush=True)
            failed.append(name)
    lab.scores.summarize()
    return failed


def main():
    options = parse_options()
    if options.down:
        for kept in kept_servers():
            remove_kept(kept.role)
        return None
    names = [name for group in options.sections for name in group] or SECTIONS
    with tempfile.TemporaryDirectory() as folder, Lab(options, Path(folder)) as lab:
        print("Starting and warming up the clusters", flush=True)
        lab.start()
        failed = run_sections(lab, names)
    for kept in kept_servers():
        print(f"Kept {kept.role}: {kept.url('TABLE')}, info port {kept.info_port}, rig name {kept.name}")
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(str(error))
