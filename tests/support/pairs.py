"""A source and a target table with the commands that run between them."""

import itertools
import threading
from contextlib import contextmanager

from support.cells import Kind, cell, marker, now_ms
from support.ferry import wait_until
from support.proxy import WRITES

# A day ago: far outside the window of any catch-up pass.
OLD = now_ms() - 86_400_000
READS = ("getScannerResults", "getMultiple", "openScanner", "getScannerRows")


def numbered_rows(count, columns=("f:a",), prefix="row", value_bytes=0):
    return [
        cell(f"{prefix}{number:06}", column, OLD, f"value {number}".ljust(value_bytes))
        for number in range(count)
        for column in columns
    ]


def deleting(cells):
    """Markers for the cells' columns, stamped by the server as an application's are."""
    return [marker(Kind.DELETE_COLUMN, c.row, c.family + b":" + c.qualifier, None) for c in cells]


def reasons(run):
    """The report as {(row, qualifier): reason}."""
    return {(line["row"], line["qualifier"]): line["reason"] for line in run.report}


class Pair:
    def __init__(self, ferry, source, target):
        self.ferry = ferry
        self.source = source
        self.target = target
        self.addresses = [source.url, target.url]

    @classmethod
    def create(cls, ferry, source_cluster, target_cluster, source_families=None, target_families=None):
        source = source_cluster.table().create(source_families)
        return cls(ferry, source, target_cluster.table().create(target_families or source_families))

    def through(self, source_proxy=None, target_proxy=None):
        if source_proxy:
            self.addresses[0] = source_proxy.url(self.source)
        if target_proxy:
            self.addresses[1] = target_proxy.url(self.target)
        return self

    def start(self, command, *options, **how):
        return self.ferry.start(command, *self.addresses, *options, **how)

    def run(self, command, *options, expect=0, **how):
        __tracebackhide__ = True
        return self.start(command, *options, **how).wait(expect)

    def catch_up(self, *options, **how):
        __tracebackhide__ = True
        return self.run("sync", "--once", *options, **how)

    def sweep(self, *options, **how):
        __tracebackhide__ = True
        return self.catch_up("--sweep", *options, **how)

    def synced(self, cells, *options):
        """Puts the cells on the source and has the job carry them over."""
        self.source.put(cells)
        self.catch_up(*options)
        return cells

    def assert_equal(self):
        __tracebackhide__ = True
        assert self.target.scan() == self.source.scan()

    def wait_until_equal(self, follower, timeout=60):
        def equal():
            assert follower.exit is None, f"ended by itself: {follower}"
            return self.target.scan() == self.source.scan()

        wait_until(equal, "the target to equal the source", timeout)

    @contextmanager
    def unchanged(self):
        """Fails if the block leaves any trace in either table."""
        before = self.source.scan(raw=True), self.target.scan(raw=True)
        yield
        assert (self.source.scan(raw=True), self.target.scan(raw=True)) == before


def assert_wrote_nothing(proxy):
    assert [call.name for call in proxy.seen(*WRITES)] == []


@contextmanager
def application_writing(table, timestamp=None):
    """Adds a row and updates a hot one about fifty times a second, until the block ends."""
    stop, errors = threading.Event(), []

    def write():
        try:
            for number in itertools.count():
                table.put(
                    [
                        cell(f"live{number:06}", "f:a", timestamp, "new"),
                        cell("hot", "f:a", timestamp, str(number)),
                    ]
                )
                if stop.wait(0.02):
                    return
        except Exception as error:
            errors.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
    assert errors == []
