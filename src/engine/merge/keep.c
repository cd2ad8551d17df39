/* The three-way merge of `keep` and `keep-column`. */
#include "engine/merge/column.h"

static gboolean is_jobs(const Cell *target, const Cell *source, const Cell *held)
{
    return target->ledger != LEDGER_NONE || is_same(target, source) ||
           (is_visible(held) && is_same(target, held));
}

static RowFacts find_owners(const ColumnMerge *column)
{
    RowFacts found = {0};
    Seek held = {.left = column->held.column};
    for (Versions at = versions_of(column); versions_next(&at);) {
        if (at.source != NULL && at.source->ledger == LEDGER_PRESENT)
            found.has_jobs = TRUE;
        if (at.target == NULL)
            continue;
        if (is_jobs(at.target, at.source, seek_put(&held, at.timestamp)))
            found.has_jobs = TRUE;
        /* Where write order counts, a cell that looks hidden may be in plain sight. */
        else if (is_visible(at.target) ||
                 (column->kept.by_write_order && at.target->standing != STANDING_EXPIRED))
            found.has_own = TRUE;
    }
    return found;
}

void keep_survey(ColumnMerge *column)
{
    RowFacts found = find_owners(column);
    column->facts.has_own |= found.has_own;
    column->facts.has_jobs |= found.has_jobs;
}

/* Removes the job's cells that the source has deleted, as opposed to those that only fell out of its TTL,
 * its version limit or the selection. */
static void remove_deleted(ColumnMerge *column, gboolean left_alone)
{
    const MergeRules *rules = column->rules;
    Seek held = {.left = column->held.column};
    Cover source_markers = column_source_cover(column);
    for (Versions at = versions_of(column); versions_next(&at);) {
        Span family;
        /* A marker at a timestamp that the source still uses would hide the new value too. */
        if (!is_undeleted(at.target) || at.target->ledger == LEDGER_NONE || at.source != NULL ||
            is_visible(seek_put(&held, at.timestamp)) ||
            !selection_covers(rules->selection, at.target, &family))
            continue;
        Retention source = schema_retention(rules->source, family);
        gint64 newer = column->has_held ? held.newer : at.source_seek.newer;
        gint64 limit = column->has_held ? source.versions : MIN(source.versions, rules->selection->versions);
        if (cover_find(&source_markers, at.timestamp) != NULL ||
            (newer < limit && !has_expired(column, &source, at.timestamp, newer) &&
             !is_running_out(column, at.target)))
            column_remove(column, at.target, left_alone);
    }
}

/* The state of a walk down the column. */
typedef struct {
    ColumnMerge *column;
    Versions at;
    Reason conflict;
    LedgerState withheld; /* as this policy writes it; the other's are reconsidered */
    Cover any_marker, targets_marker;
    gint64 slots_filled; /* versions that the target will show, so far */
    gboolean target_deleted;
} Walk;

static gboolean is_targets_marker(const Cell *marker)
{
    return marker->ledger == LEDGER_NONE;
}

static void merge_equal(Walk *walk)
{
    ColumnMerge *column = walk->column;
    const Cell *cell = walk->at.source;
    gboolean may_be_uncovered = walk->at.target_seek.newer_raw >= column->kept.versions ||
                                (column->rules->target_lacks & LACKS_HIDDEN_CELLS);
    if (walk->slots_filled >= column->kept.versions)
        column_report(column, cell, REASON_BEYOND_VERSIONS, LEDGER_UNSURE);
    /* A delete uncovered this cell, and a compaction that does not see the marker would drop it. */
    else if (cell->ledger == LEDGER_UNSURE && may_be_uncovered && walk->conflict == REASON_NONE)
        column_put(column, cell, NULL);
    else
        plan_add(column->plan, ACTION_EQUAL, cell, LEDGER_PRESENT);
}

/* Reports a source cell that a delete on the target stands in the way of. Returns whether one does. */
static gboolean respect_deletes(Walk *walk, gboolean fits)
{
    ColumnMerge *column = walk->column;
    const Cell *cell = walk->at.source, *target = walk->at.target;
    gboolean covered = column->target.family.len + column->target.column.len > 0 &&
                       cover_find(&walk->any_marker, cell->timestamp) != NULL;
    gboolean by_target = covered && cover_find(&walk->targets_marker, cell->timestamp) != NULL;

    if ((cell->ledger == LEDGER_PRESENT && (covered || target == NULL)) ||
        (by_target && is_same(cell, target)))
        column_report(column, cell, fits || covered ? REASON_DELETED_ON_TARGET : REASON_BEYOND_VERSIONS,
                      LEDGER_PRESENT);
    else if (by_target || (cell->ledger == walk->withheld && !is_visible(target)))
        column_report(column, cell, fits || covered ? REASON_MASKED : REASON_BEYOND_VERSIONS, walk->withheld);
    else if (covered) /* by the job's own marker: try again once a compaction has dropped it */
        return column_report(column, cell, REASON_MASKED, cell->ledger) != NULL;
    else
        return FALSE;
    walk->target_deleted = TRUE;
    return TRUE;
}

/* For a source cell that the target does not show. Returns whether it is written. */
static gboolean merge_unequal(Walk *walk)
{
    ColumnMerge *column = walk->column;
    const Cell *cell = walk->at.source, *target = walk->at.target;
    gint64 newer =
        is_visible(target) ? walk->slots_filled : MAX(walk->slots_filled, walk->at.source_seek.newer);
    gboolean fits = newer < column->kept.versions;

    if (has_expired(column, &column->kept, cell->timestamp, newer)) {
        column_report_expired(column, &walk->at, cell->ledger);
    } else if (target == NULL && cell->ledger == LEDGER_PRESENT && is_running_out(column, cell)) {
        plan_add(column->plan, ACTION_ALLOW, cell, cell->ledger);
    } else if (walk->conflict != REASON_NONE) {
        /* The cell that looks like the target's own may be a version that is not selected. */
        column->result.needs_held |= selection_narrows_rows(column->rules->selection);
        column_report(column, cell, walk->conflict,
                      cell->ledger == LEDGER_PRESENT ? LEDGER_PRESENT : walk->withheld);
    } else if (respect_deletes(walk, fits)) {
        return FALSE;
    } else if (fits) {
        column_put(column, cell, target);
        return TRUE;
    } else if (walk->target_deleted) {
        column_report(column, cell, REASON_BEYOND_VERSIONS, walk->withheld);
    } else {
        column_report(column, cell, REASON_BEYOND_VERSIONS,
                      is_same(cell, target) ? LEDGER_UNSURE : cell->ledger);
    }
    return FALSE;
}

void keep_merge(ColumnMerge *column)
{
    gboolean whole_rows = column->rules->policy == POLICY_KEEP;
    Walk walk = {
        .column = column,
        .at = versions_of(column),
        .withheld = whole_rows ? LEDGER_WITHHELD_BY_KEEP : LEDGER_WITHHELD_BY_KEEP_COLUMN,
        .any_marker = {.left = column->target},
        .targets_marker = {.left = column->target, .counts = is_targets_marker},
    };
    if (whole_rows && column->facts.has_own && !column->facts.has_jobs)
        walk.conflict = REASON_ROW_CONFLICT;
    else if (column->target.column.len > 0 && find_owners(column).has_own)
        walk.conflict = REASON_COLUMN_CONFLICT;
    if (column->target.column.len > 0)
        remove_deleted(column, walk.conflict != REASON_NONE);

    while (versions_next(&walk.at)) {
        const Cell *source = walk.at.source, *target = walk.at.target;
        gboolean written = FALSE;
        if (is_visible(target) && is_same(source, target))
            merge_equal(&walk);
        else if (source != NULL)
            written = merge_unequal(&walk);
        /* The job pushes this cell out, which must not pass for a delete by the target. */
        if (is_visible(target) && !is_same(source, target) && walk.slots_filled >= column->kept.versions &&
            target->ledger == LEDGER_PRESENT)
            plan_add(column->plan, ACTION_NOTE, target, LEDGER_UNSURE);
        walk.slots_filled += written || is_visible(target);
    }
}
