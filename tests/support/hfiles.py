"""A table's store files, and HBase's own view of them."""

import subprocess
from itertools import groupby

from support.cells import Cell
from support.client import ALL_VERSIONS
from support.idl import ttypes


def native(table):
    return table.cluster.native_url(table)


def table_folder(table):
    """For a cluster on a local disk."""
    return table.cluster.folder / "data/data/default" / table.name


def store_files(table, family="*"):
    return sorted(f for f in table_folder(table).glob(f"[0-9a-f]*/{family}/[0-9a-f]*") if f.suffix == "")


def run_hfile_tool(table):
    """Checks the order and family of each cell in a table of one region, and gives what the tool prints."""
    region = f"{table.name},,1.{store_files(table)[0].parents[1].name}."
    tool = "org.apache.hadoop.hbase.io.hfile.HFilePrettyPrinter"
    options = ("--checkrow", "--checkfamily", "--printmeta", "--verbose", "--region", region)
    done = subprocess.run(table.cluster.java_command(tool, *options), capture_output=True, check=True)
    complaints = done.stderr.decode(errors="replace")
    assert "WARNING, " not in complaints and "Exception" not in complaints and " ERROR " not in complaints
    assert "checksum" not in complaints.lower().replace("checksumtype", "")
    return done.stdout.decode(errors="replace")


def _get_all(table, gets):
    results = (
        r
        for at in range(0, len(gets), 2000)
        for r in table.call("getMultiple", table.name.encode(), gets[at : at + 2000])
    )
    return {Cell(r.row, c.family, c.qualifier, c.timestamp, c.value) for r in results for c in r.columnValues}


def assert_gets_find(table, cells):
    """Gets go through the index and the bloom filter, which scans pass by. `cells` are whole rows."""
    __tracebackhide__ = True
    cells = sorted(cells)
    rows = [ttypes.TGet(row, maxVersions=ALL_VERSIONS) for row, _ in groupby(c.row for c in cells)]
    columns = [
        ttypes.TGet(row, [ttypes.TColumn(family, qualifier)], maxVersions=ALL_VERSIONS)
        for (row, family, qualifier), _ in groupby(c[:3] for c in cells)
    ]
    for gets in (rows, columns):
        wrong = _get_all(table, gets) ^ set(cells)
        assert not wrong, f"{len(wrong)} cells differ, such as {str(min(wrong))[:300]}"
