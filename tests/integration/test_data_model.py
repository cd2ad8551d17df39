"""Settings that change what HBase shows: TTL, MIN_VERSIONS, KEEP_DELETED_CELLS, NEW_VERSION_BEHAVIOR."""

import pytest

from support.cells import Kind, cell, marker, now_ms
from support.pairs import OLD, Pair, reasons

pytestmark = pytest.mark.once

HOUR_MS = 3_600_000


@pytest.mark.parametrize("policy", ["keep", "newer"])
def test_a_cell_that_expires_on_both_sides_during_the_copy_is_no_loss(ferry, source, target, policy):
    tables = Pair.create(ferry, source, target, {"f": {"TTL": 7200}})
    lasting = cell("lasting", "f:a", now_ms() + 2 * HOUR_MS, "v")
    tables.source.put([cell("expiring", "f:a", now_ms() - 3 * HOUR_MS // 2, "v"), lasting])

    summary = tables.run("copy", "--on-conflict", policy, "--clock-skew", "1h").summary

    assert (summary["allowed"], tables.target.scan()) == (1, [lasting])


def test_a_cell_that_only_min_versions_keeps_is_a_loss_where_the_target_has_none(ferry, source, target):
    hour = {"TTL": 3600}
    kept = hour | {"MIN_VERSIONS": 1}
    tables = Pair.create(ferry, source, target, {"f": kept, "g": kept}, {"f": hour, "g": kept})
    cells = [cell("row", "f:lost", OLD, "v"), cell("row", "g:kept", OLD, "v")]
    tables.source.put(cells)

    run = tables.run("copy", expect=3)

    assert (reasons(run), tables.target.scan()) == ({("row", "lost"): "expired"}, cells[1:])
    assert "'f' has a shorter TTL or a lower MIN_VERSIONS" in run.stderr and "'g'" not in run.stderr


@pytest.mark.parametrize("options", [(), ("--mirror",)], ids=["keep", "mirror"])
def test_a_version_that_stays_hidden_by_write_order_is_deleted(ferry, source, target, options):
    tables = Pair.create(ferry, source, target, {"f": {"NEW_VERSION_BEHAVIOR": "true", "VERSIONS": 1}})
    pushed_out, other = tables.synced(
        [cell("row", "f:a", OLD, "old"), cell("row", "f:b", OLD, "v")], *options
    )
    newer = pushed_out._replace(timestamp=OLD + 1)
    tables.source.put([newer]).delete([newer._replace(kind=Kind.DELETE_VERSION)])

    tables.sweep(*options)

    assert tables.source.scan() == tables.target.scan() == [other]


def test_until_shows_a_family_that_keeps_deleted_cells_as_it_was_then(ferry, source, target):
    tables = Pair.create(ferry, source, target, {"f": {}, "g": {"KEEP_DELETED_CELLS": "TRUE"}})
    cells = [cell("row", "f:a", OLD, "v"), cell("row", "g:a", OLD, "v")]
    tables.source.put(cells).delete([marker(Kind.DELETE_FAMILY, "row", name, OLD + 9) for name in "fg"])

    assert tables.run("copy").summary["cells"] == 0
    tables.run("copy", "--until", OLD + 5)

    assert tables.target.scan() == cells[1:]
