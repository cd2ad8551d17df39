"""The fault campaign of `make soak`. One job copies into a cluster that suffers, and another out of it."""

import os
from contextlib import ExitStack

import pytest

from support import ROOT
from support.campaign.applications import Applications
from support.campaign.bulk import BulkFaults, BulkMigration
from support.campaign.faults import Faults
from support.campaign.migration import Migration
from support.ferry import BINARY, Ferry
from support.pairs import Pair
from support.relay import Relay
from support.rig import LOOPBACK
from support.rpc_proxy import RpcProxy
from support.spread import SpreadCluster, running

# The rig's name for the gateway, its settings, and the scheme of its address.
WAYS = {
    "thrift2": ("thrift2", {}, "thrift"),
    "thrift2-http": ("thrift2", {"hbase.regionserver.thrift.http": True}, "thrift+http"),
    "thrift1": ("thrift", {}, "thrift"),
    "rest": ("rest", {}, "rest"),
    "native": None,
}
FAULTS = int(os.environ.get("HBFERRY_FAULTS", 1000))
BULK_FAULTS = FAULTS // 10
FAULTS_EACH = (FAULTS - BULK_FAULTS) // len(WAYS)
SEED = int(os.environ.get("HBFERRY_SEED", 1))
AUDITS = 4
FAMILIES = {"f": {"VERSIONS": 2}}
# Threads open connections as they need them, and the tables grow.
SPARE_FILES, SPARE_MEGABYTES = 16, 24


def open_way(stack, cluster, way):
    """Gives the gateway, the proxy before it, and a function from a table to its address there."""
    if WAYS[way] is None:
        proxy = stack.enter_context(RpcProxy(cluster))
        return None, proxy, proxy.url
    api, settings, scheme = WAYS[way]
    gateway = stack.enter_context(cluster.gateway(settings, api=api))
    proxy = stack.enter_context(Relay(gateway.port))
    return gateway, proxy, lambda table: f"{scheme}://{LOOPBACK}:{proxy.port}/{table.name}"


def start_migration(stack, home, clusters, fragile_side, address):
    ferry = stack.enter_context(Ferry(home, clusters[1].info_port))
    pair = Pair.create(ferry, *clusters, FAMILIES)
    pair.addresses[fragile_side] = address((pair.source, pair.target)[fragile_side])
    migration = Migration(pair, stack.enter_context(Applications(pair, f"{SEED} {fragile_side}")))
    migration.wait_for_progress()
    return migration


def assert_flat(usages):
    half = len(usages) // 2
    (early_files, early_memory), (late_files, late_memory) = (
        map(max, zip(*part, strict=True)) for part in (usages[:half], usages[half:])
    )
    print(f"{early_files} then {late_files} files, {early_memory:.0f} then {late_memory:.0f} MB")
    assert late_files <= early_files + SPARE_FILES
    # A sanitizer keeps what is freed.
    if BINARY.parent == ROOT / "build":
        assert late_memory <= early_memory + SPARE_MEGABYTES


@pytest.mark.timeout(600 + 20 * FAULTS_EACH)
@pytest.mark.parametrize("way", WAYS)
def test_followers_lose_nothing(source, target, tmp_path, way):
    with running(SpreadCluster) as fragile, ExitStack() as stack:
        gateway, proxy, address = open_way(stack, fragile, way)
        inbound = start_migration(stack, tmp_path / "in", (source, fragile), 1, address)
        outbound = start_migration(stack, tmp_path / "out", (fragile, target), 0, address)
        migrations, tables = (inbound, outbound), (inbound.pair.target, outbound.pair.source)
        faults = Faults(f"{SEED} {way}", fragile, gateway, proxy, tables, migrations)

        for audit in range(1, AUDITS + 1):
            # In the last stretch each job stays one process, so that a leak would add up.
            is_last, usages = audit == AUDITS, []
            while (due := FAULTS_EACH * audit // AUDITS - faults.tally.total()) > 0:
                faults.strike(due, spares_jobs=is_last)
                for migration in migrations:
                    migration.wait_for_progress()
                usages.append([migration.usage() for migration in migrations])
            for each in zip(*usages, strict=True) if is_last else ():
                assert_flat(each)
            for migration in migrations:
                migration.audit(faults.losing_replies)
                migration.wait_for_progress()

    print(dict(faults.tally))
    assert [kind for kind in faults.kinds if not faults.tally[kind]] == []


@pytest.mark.timeout(600 + 20 * BULK_FAULTS)
def test_bulk_loads_lose_nothing(source, tmp_path):
    with running(SpreadCluster) as fragile, ExitStack() as stack:
        _, proxy, address = open_way(stack, fragile, "native")
        pair = Pair.create(stack.enter_context(Ferry(tmp_path, fragile.info_port)), source, fragile, FAMILIES)
        pair.addresses = [source.native_url(pair.source), address(pair.target)]
        migration = BulkMigration(pair, stack.enter_context(Applications(pair, SEED, for_files=True)))
        faults = BulkFaults(f"{SEED} bulk", fragile, None, proxy, [pair.target], [migration])

        for audit in range(1, AUDITS + 1):
            while (due := BULK_FAULTS * audit // AUDITS - faults.tally.total()) > 0:
                faults.strike(due, spares_jobs=False)
                migration.wait_for_progress()
            migration.audit(faults.losing_replies)

    print(dict(faults.tally), migration.files_loaded, "files")
    assert [kind for kind in faults.kinds if not faults.tally[kind]] == []
    assert migration.files_loaded > 0
