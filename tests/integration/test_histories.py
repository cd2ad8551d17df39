"""The merge's promises under seeded random histories. `make soak` runs many more of them."""

import os
from collections import Counter
from functools import partial

import pytest

from support.clusters import NEWEST
from support.histories.passes import KILLS
from support.histories.trial import Trial
from support.releases import RELEASES, SeenThroughNewest
from support.rpc_proxy import RpcProxy
from support.spread import RestlessCluster, running

pytestmark = pytest.mark.once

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


@pytest.fixture
def new_trial(ferry, source, target, target_proxy):
    return partial(Trial, ferry, source, target, target_proxy)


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


def play_and_judge(trial):
    trial.play()
    if faults := trial.faults():
        pytest.fail(describe(faults), pytrace=False)
    assert [promise for promise in PROMISES if not trial.tally[promise]] == []


@pytest.mark.parametrize(("seed", "policy"), TRIALS)
def test_random_histories_keep_every_promise(new_trial, seed, policy):
    trial = new_trial(seed=seed, count=PER_TABLE, policy=policy)

    play_and_judge(trial)

    assert [kill for kill in KILLS if not trial.tally[kill]] == []


@pytest.mark.long
@pytest.mark.parametrize(("seed", "policy"), TRIALS[::5])
def test_so_do_rows_that_are_merged_in_parts(new_trial, target_proxy, seed, policy):
    scanners = target_proxy.before("openScanner", lambda _call: None)
    little_memory_each = ("--memory", "8MB", "--readers", 16, "--writers", 16)

    play_and_judge(
        new_trial(
            seed=seed, count=PER_TABLE // 8, policy=policy, value_bytes=24_000, options=little_memory_each
        )
    )

    assert scanners.fired


@pytest.mark.unsanitized
def test_the_judge_convicts_a_policy_that_promises_nothing(new_trial):
    trial = new_trial(seed=1, count=500, policy="overwrite")
    for _ in range(6):
        trial.round("sweep")

    assert "an own cell was lost" in describe(trial.faults())


if os.environ.get("HBFERRY_MATRIX"):

    @pytest.fixture(scope="module", params=(*RELEASES, "two servers"))
    def native_clusters(request, source, target):
        if request.param == "two servers":
            with running(RestlessCluster) as cluster:
                yield cluster, cluster
        else:
            yield (source, target) if request.param == NEWEST else [SeenThroughNewest(request.param)] * 2

    @pytest.mark.parametrize(("seed", "policy"), TRIALS)
    def test_so_does_native_rpc(ferry, native_clusters, seed, policy):
        ferry.use_info_port(0)
        with RpcProxy(native_clusters[1]) as proxy:
            trial = Trial(ferry, *native_clusters, proxy, seed=seed, count=PER_TABLE, policy=policy)
            play_and_judge(trial)
        assert [kill for kill in KILLS if not trial.tally[kill]] == []
