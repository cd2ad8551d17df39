"""A state that an earlier release stored still knows what its job wrote. The stored files never change."""

import sqlite3
from contextlib import closing

from support import ROOT
from support.cells import cell
from support.pairs import reasons

GONE, REMOVED, STAYS, TAKEN = (cell(row, "f:q", 1_700_000_000_000, row) for row in ("a", "b", "c", "d"))
OWN = TAKEN._replace(value=b"own")


def test_format_1(pair, tmp_path):
    """Its job copied the four cells to a target that held OWN."""
    pair.source.put([REMOVED, STAYS, TAKEN])
    pair.target.put([GONE, STAYS, OWN])
    with closing(sqlite3.connect(tmp_path / "old.state")) as state:
        state.executescript((ROOT / "tests/fixtures/state-1.sql").read_text())
        for side, table in (("source", pair.source), ("target", pair.target)):
            identity = f"{table.name} of cluster {table.call('getClusterId')}"
            state.execute("UPDATE job SET value = ? WHERE key = ?", (identity, side))
        state.commit()

    run = pair.sweep("--state", "old.state", expect=3)

    assert pair.target.scan() == [STAYS, OWN]
    assert reasons(run) == {("b", "q"): "deleted-on-target", ("d", "q"): "row-conflict"}
