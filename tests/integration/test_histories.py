"""The merge's promises under seeded random histories. `make soak` runs many more of them."""

import os
from collections import Counter

import pytest

from support.histories.passes import KILLS
from support.histories.trial import Trial

HISTORIES = int(os.environ.get("HBFERRY_HISTORIES", 400))
FIRST_SEED = int(os.environ.get("HBFERRY_SEED", 1))
PER_TABLE = min(500, HISTORIES // 2)
POLICIES = ("keep", "keep-column")
TRIALS = [(seed, POLICIES[seed % 2]) for seed in range(FIRST_SEED, FIRST_SEED + HISTORIES // PER_TABLE)]
PROMISES = (
    "own cells",
    "deletes whose marker was compacted",
    "differences",
    "columns that must converge",
    "passes with nothing to do",
)


def describe(faults):
    """How many histories broke each promise, with the shortest of each."""
    counts, shortest = Counter(), {}
    for judge in faults:
        promise = judge.fault.partition(":")[0]
        counts[promise] += 1
        shortest.setdefault(promise, judge)
    return "\n".join(
        "\n    ".join([f"{counts[promise]} like row {judge.row.decode()}: {judge.fault}", *judge.log])
        for promise, judge in shortest.items()
    )


@pytest.mark.parametrize(("seed", "policy"), TRIALS)
def test_random_histories_keep_every_promise(ferry, source, target, target_proxy, seed, policy):
    trial = Trial(ferry, source, target, target_proxy, seed=seed, count=PER_TABLE, policy=policy)
    trial.play()

    if faults := trial.faults():
        pytest.fail(describe(faults), pytrace=False)
    assert [untried for untried in (*PROMISES, *KILLS) if not trial.tally[untried]] == []


@pytest.mark.unsanitized
def test_the_judge_convicts_a_policy_that_promises_nothing(ferry, source, target, target_proxy):
    trial = Trial(ferry, source, target, target_proxy, seed=1, count=500, policy="overwrite")
    for _ in range(6):
        trial.round("sweep")

    assert "an own cell was lost" in describe(trial.faults())
