"""A state that cannot be written or read stops the job with a clear error, and harms neither table."""

import random

import pytest

from support.cells import cell
from support.pairs import OLD, deleting, numbered_rows

pytestmark = pytest.mark.once

PAGE = 4096
COLUMNS = [f"f:{number}" for number in range(10)]


def disk_of(size):
    """Writes past this size fail, as on a full disk, where no signal comes either."""
    return ("env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={size}")


def test_a_full_disk_stops_the_job_until_there_is_room(pair):
    cells = numbered_rows(3000, COLUMNS)
    own = cell("own", "f:a", OLD, "the target's")
    pair.source.put(cells)
    pair.target.put([own])

    with pair.unchanged():
        assert "job.db" in pair.run("copy", "--state", "job.db", wrapper=disk_of(1024), expect=2).stderr
    part_way = pair.run("copy", "--state", "job.db", wrapper=disk_of(32 * PAGE), expect=(2, 4))
    assert "job.db" in part_way.stderr

    # Whatever landed is in the ledger, so it goes when the source deletes it.
    landed = [each for each in pair.target.scan() if each != own]
    assert part_way.exit == 4 or not landed
    pair.source.delete(deleting(landed[::2]))
    for _ in ("resume", "sweep"):
        pair.sweep("--state", "job.db", "--max-delete", len(cells))
    assert pair.target.scan() == [own, *pair.source.scan()]


def test_a_state_in_a_place_that_cannot_be_written_is_refused(pair):
    pair.source.put(numbered_rows(3))
    (pair.ferry.home / "file").touch()

    with pair.unchanged():
        assert "file/job.db" in pair.run("copy", "--state", "file/job.db", expect=2).stderr


def not_a_database(_data):
    return b"Some other file that was named by mistake.\n" * 200


def truncated(data):
    return data[: len(data) // 2]


def pages_overwritten(data):
    return data[:PAGE] + random.Random(1).randbytes(len(data) - PAGE)


def bits_flipped(data):
    """In the body of each page, which SQLite itself does not check."""
    damaged = bytearray(data)
    for offset in range(PAGE + PAGE * 3 // 4, len(data), PAGE):
        damaged[offset] ^= 0x10
    return bytes(damaged)


@pytest.mark.parametrize("damage", [not_a_database, truncated, pages_overwritten, bits_flipped])
def test_a_damaged_state_is_named_and_nothing_deleted_returns(pair, damage):
    cells = pair.synced(numbered_rows(400, COLUMNS), "--state", "job.db")
    pair.target.delete(deleting(cells[10:]))
    pair.target.major_compact()
    state = pair.ferry.home / "job.db"
    state.write_bytes(damage(state.read_bytes()))

    with pair.unchanged():
        assert "job.db" in pair.sweep("--state", "job.db", expect=(2, 4)).stderr

    state.unlink()
    pair.catch_up("--state", "job.db")
    assert pair.target.scan() == cells
