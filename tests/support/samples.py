"""Made-up table contents, and comparisons whose failures stay short."""

import random

from support.cells import cell, escape, in_scan_order


def row_key(number):
    return b"row%07d" % number


def grid(rows, columns=2, size=20, *, first=0, timestamp=1000, key=row_key):
    """Rows of equal shape in family f, with values that differ from cell to cell."""
    values = random.Random(first)
    return [
        cell(key(row), f"f:q{column:06}", timestamp, values.randbytes(size))
        for row in range(first, first + rows)
        for column in range(columns)
    ]


def _brief(cells):
    shown = (c._replace(row=c.row[:40], value=c.value[:40]) for c in in_scan_order(cells)[:8])
    return "".join(f"\n  {c}" for c in shown)


def assert_cells(table, expected, **scan):
    """The table holds these cells and no others, in all versions."""
    __tracebackhide__ = True
    actual, expected = set(table.stream(**scan)), set(expected)
    if actual != expected:
        missing, stray = expected - actual, actual - expected
        raise AssertionError(f"{len(missing)} missing:{_brief(missing)}\n{len(stray)} stray:{_brief(stray)}")


def assert_reported(run, kind, reasons):
    """The report and the summary name these cells and no others. `reasons` maps each reason to its cells."""
    __tracebackhide__ = True
    expected = sorted(
        (kind, reason, escape(c.row), escape(c.family), escape(c.qualifier), c.timestamp)
        for reason, cells in reasons.items()
        for c in cells
    )
    fields = ("kind", "reason", "row", "family", "qualifier", "timestamp")
    actual = sorted(tuple(line[field] for field in fields) for line in run.report)
    assert actual == expected, f"reported {actual[:10]}, expected {expected[:10]}"
    assert run.summary[kind] == len(expected), run
    assert run.summary["reasons"] == {reason: len(cells) for reason, cells in reasons.items()}, run
