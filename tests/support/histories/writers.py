"""The applications on both sides of one row."""

import random

from support.cells import Cell, Kind, now_ms
from support.pairs import OLD

# The VERSIONS of each family, on the source and on the target.
VERSIONS = {b"same": (3, 3), b"single": (1, 1), b"fewer": (3, 2), b"one": (3, 1), b"more": (1, 3)}
MARKERS = [kind for kind in Kind if kind != Kind.PUT]
# So few that writes collide, arrive out of order and land under markers.
OLD_STAMPS = range(OLD + 1, OLD + 7)


class Writers:
    """Each value is unique to its side, so a cell on the target tells who wrote it."""

    def __init__(self, seed, row, value_bytes):
        self.row = row
        self._value_bytes = value_bytes
        self.source_puts = []
        self._random = random.Random(f"{seed} {row}")
        choose = self._random.choice
        families = self._random.sample(list(VERSIONS), choose((1, 1, 2)))
        self._columns = [(family, q) for family in families for q in (b"a", b"b")[: choose((1, 2))]]
        self._share_of_live_stamps = choose((0, 0, 0.3, 1))
        self._target_activity = choose((0, 0.1, 0.25))
        self._target_share_of_puts = choose((0, 0.3, 0.6))
        self._stamps_used = []
        self._latest = 0
        self._serial = 0

    def on_source(self):
        """The source's next write, if it makes one now."""
        if self._random.random() >= 0.3:
            return None
        if self._random.random() >= 0.65:
            return self._marker()
        repeat = self.source_puts and self._random.random() < 0.15
        self.source_puts.append(
            self._random.choice(self.source_puts) if repeat else self._put("s", self._stamp())
        )
        return self.source_puts[-1]

    def on_target(self):
        if self._random.random() >= self._target_activity:
            return None
        if self._random.random() < self._target_share_of_puts:
            return self._put("t", self._stamp())
        return self._marker()

    def racing_on_target(self):
        """A put between the job's read and its write. It is stamped now, as the race rule assumes."""
        if self._random.random() < self._target_activity * self._target_share_of_puts:
            return self._put("t", self._live_stamp())
        return None

    def _live_stamp(self):
        self._latest = max(self._latest + 1, now_ms())
        return self._latest

    def _stamp(self):
        live = self._random.random() < self._share_of_live_stamps
        return self._live_stamp() if live else self._random.choice(OLD_STAMPS)

    def _put(self, side, stamp):
        self._serial += 1
        self._stamps_used.append(stamp)
        value = f"{side}{self._serial}".ljust(self._value_bytes).encode()
        return Cell(self.row, *self._random.choice(self._columns), stamp, value)

    def _marker(self):
        kind = self._random.choices(MARKERS, weights=(4, 2, 2, 1))[0]
        exact = kind in (Kind.DELETE_VERSION, Kind.DELETE_FAMILY_VERSION)
        stamp = self._random.choice(self._stamps_used[-4:]) if exact and self._stamps_used else self._stamp()
        return Cell(self.row, *self._random.choice(self._columns), stamp, kind=kind)


def is_own(cell):
    return cell.value.startswith(b"t")


def covers(marker, cell):
    whole_family = marker.kind in (Kind.DELETE_FAMILY, Kind.DELETE_FAMILY_VERSION)
    if marker.family != cell.family or not (whole_family or marker.qualifier == cell.qualifier):
        return False
    if marker.kind in (Kind.DELETE_VERSION, Kind.DELETE_FAMILY_VERSION):
        return cell.timestamp == marker.timestamp
    return cell.timestamp <= marker.timestamp
