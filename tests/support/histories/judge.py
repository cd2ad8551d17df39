"""Holds one row to the merge's promises, knowing only what its writers did and what HBase showed."""

from support.cells import Kind
from support.histories.writers import OLD_STAMPS, VERSIONS, covers, is_own


def _place(cell):
    return cell.family, cell.qualifier, cell.timestamp


def _column(cells, like):
    """Newest first."""
    same = (c for c in cells if (c.family, c.qualifier) == (like.family, like.qualifier))
    return sorted(same, key=lambda c: -c.timestamp)


def _spell(cell):
    what = cell.value.decode().rstrip() if cell.kind == Kind.PUT else cell.kind.name
    return f"{cell.family.decode()}:{cell.qualifier.decode()}@{cell.timestamp - OLD_STAMPS[0] + 1}={what}"


def _spell_all(cells):
    return " ".join(map(_spell, sorted(cells))) or "nothing"


class Judge:
    """`tally` counts how often each promise was put to the test."""

    def __init__(self, row, policy, tally):
        self.row = row
        self.fault = None
        self.log = []
        self._policy = policy
        self._tally = tally
        self._target_touched = False
        self._job_has_written = False
        self._changed_since_sweep = False
        self._raced = set()
        self._confirmed = set()
        self._deleted = set()
        # Deleted before the job had confirmed them: it can know of that only while the marker lasts.
        self._deleted_unconfirmed = set()

    def note(self, event):
        if not self.fault:
            self.log.append(event)

    def _require_none(self, cells, fault):
        if cells and not self.fault:
            self.fault = f"{fault}: {_spell_all(cells)}"

    def source_wrote(self, cell):
        self.note(f"source writes {_spell(cell)}")
        self._changed_since_sweep = True
        # The same bytes written again are a new write, not an old one coming back.
        self._deleted.discard(cell)
        self._deleted_unconfirmed.discard(cell)

    def target_wrote(self, cell, visible_before):
        self.note(f"target writes {_spell(cell)}")
        self._changed_since_sweep = self._target_touched = True
        if cell.kind != Kind.PUT:
            gone = {each for each in visible_before if covers(cell, each) and not is_own(each)}
            self._deleted |= gone & self._confirmed
            self._deleted_unconfirmed |= gone - self._confirmed

    def target_raced(self, cell):
        self.target_wrote(cell, ())
        self._raced.add(cell)

    def housekeeping_changed(self, side, visible):
        """Where markers and versions interleave, a flush or compaction can change what a row shows."""
        self.note(f"which leaves the {side} with {_spell_all(visible)}")
        self._changed_since_sweep = True

    def target_lost_markers(self, markers):
        """Even a flush drops one that newer versions hide, and the cell under it must be deleted again."""
        self.note(f"which drops the target's {_spell_all(markers)}")
        self._changed_since_sweep = True

    def target_compacted(self):
        self._tally["deletes whose marker was compacted"] += len(self._deleted)
        self._deleted_unconfirmed.clear()
        # Cells that waited under the job's own markers can be written now.
        self._changed_since_sweep = True

    def pass_ended(self, name, before, after, *, written_to, killed):
        """`before` and `after` are the row's visible cells on the target."""
        self.note(name + (f" -> target has {_spell_all(after)}" if after != before else ""))
        self._judge_own_cells(before, after)
        # What is in sight before the pass was brought back by HBase or by the target's writers.
        self._deleted -= before
        self._deleted_unconfirmed -= before
        self._require_none(
            after & (self._deleted | self._deleted_unconfirmed), "came back after the target deleted it"
        )
        if not self._changed_since_sweep:
            self._tally["passes with nothing to do"] += 1
            if written_to and not self.fault:
                self.fault = "written to, though nothing had changed since the last sweep"
        self._job_has_written |= written_to
        if not killed:
            self._confirmed = after & (self._confirmed | (after - before))
        elif self._changed_since_sweep:
            self._confirmed = set()

    def _judge_own_cells(self, before, after):
        own = set(filter(is_own, before))
        self._tally["own cells"] += len(own)
        if self._raced:
            # These are the newest, and may push older cells past VERSIONS.
            self._require_none(self._raced - after, "a racing write was lost")
            return
        self._require_none(own - after, "an own cell was lost")
        for cell in own:
            self._require_none(_column(before ^ after, cell), "changed in a column with an own cell")
        if self._policy == "keep" and own and not self._job_has_written:
            self._tally["rows of the target's own"] += 1
            self._require_none(before ^ after, "changed in a row of the target's own")

    def swept(self, source, target, target_markers, reported):
        """After a whole sweep. `reported` maps (family, qualifier, timestamp) to a reason."""
        if self._raced or self.fault:
            return
        self._judge_report(source, target, reported)
        if not self._target_touched:
            self._judge_convergence(source, target, target_markers)
        if self.fault:
            reasons = sorted(reported.values())
            self.log.append(f"source has {_spell_all(source)}; target has {_spell_all(target)}; {reasons}")
        self._deleted |= self._deleted_unconfirmed & source
        self._confirmed = set(target)
        self._changed_since_sweep = False

    def round_ended(self):
        self._raced.clear()

    def _judge_report(self, source, target, reported):
        def fell_out_of_source(cell):
            newer = [each for each in _column(source, cell) if each.timestamp > cell.timestamp]
            return len(newer) == VERSIONS[cell.family][0]

        stale = {cell for cell in target - source if not is_own(cell) and not fell_out_of_source(cell)}
        differences = (source - target) | stale
        self._tally["differences"] += len(differences)
        self._require_none(
            [c for c in differences if _place(c) not in reported], "differs but is not reported"
        )
        if (baseless := reported.keys() - set(map(_place, source ^ target))) and not self.fault:
            self.fault = f"reported but does not differ: {[(*place, reported[place]) for place in baseless]}"

    def _judge_convergence(self, source, target, target_markers):
        for cell in source | target:
            wanted, found = _column(source, cell), _column(target, cell)
            if any(covers(marker, each) for marker in target_markers for each in wanted):
                continue  # Waits for a compaction to drop the job's own marker.
            source_limit, target_limit = VERSIONS[cell.family]
            if len(wanted) == source_limit:
                found = found[:source_limit]
            self._tally["columns that must converge"] += 1
            self._require_none(set(wanted[:target_limit]) ^ set(found), "did not converge")
