/* `newer`, `overwrite` and --mirror, which have no ledger and go by timestamps alone. */
#include "engine/merge/column.h"

void by_timestamp_survey(ColumnMerge *column)
{
    Cover markers = {.left = column->source};
    for (Versions at = versions_of(column); versions_next(&at);) {
        const Cell *marker = cover_find(&markers, at.timestamp);
        if (marker != NULL && marker->timestamp == at.timestamp && is_visible(at.target) &&
            !is_same(at.source, at.target))
            column->facts.marker_ties = TRUE;
    }
}

static Reason reason_to_withhold_markers(const ColumnMerge *column)
{
    if (column->facts.marker_ties)
        return REASON_TARGET_NEWER;
    return column->rules->deletes == DELETES_WITHHELD ? REASON_DELETE_WITHHELD : REASON_NONE;
}

static void replay_markers(ColumnMerge *column)
{
    Reason withheld = reason_to_withhold_markers(column);
    Cells target = column->target.column;
    for (gsize i = 0; i < column->source.column.len; i++) {
        const Cell *marker = &column->source.column.at[i];
        if (!cell_is_marker(marker))
            continue;
        while (target.len > 0 && cell_compare(target.at, marker) < 0)
            cells_take(&target, 1);
        if (target.len > 0 && is_same(target.at, marker))
            plan_add(column->plan, ACTION_EQUAL, marker, LEDGER_NONE);
        else if (withheld != REASON_NONE)
            column_report(column, marker, withheld, LEDGER_NONE);
        else
            plan_add(column->plan, ACTION_DELETE, marker, LEDGER_NONE);
    }

    Cover markers = {.left = column->source};
    for (Versions at = versions_of(column); withheld == REASON_NONE && versions_next(&at);) {
        if (is_visible(at.target) && cover_find(&markers, at.timestamp) != NULL) {
            at.target->standing = STANDING_DELETED;
            column->result.deletes++;
        }
    }
}

/* A mirror removes all that the source lacks; the others, what a source marker hides. */
static void remove_deleted(ColumnMerge *column)
{
    const MergeRules *rules = column->rules;
    Seek held_seek = {.left = column->held.column};
    Cover source_markers = column_source_cover(column);
    for (Versions at = versions_of(column); versions_next(&at);) {
        const Cell *held = seek_put(&held_seek, at.timestamp);
        const Cell *marker = cover_find(&source_markers, at.timestamp);
        Span family;
        if (!is_undeleted(at.target) || at.source != NULL || is_visible(held) ||
            !selection_covers(rules->selection, at.target, &family))
            continue;
        column->result.needs_held |= is_visible(at.target);
        if (marker == NULL && rules->policy != POLICY_MIRROR)
            continue;
        if (rules->policy == POLICY_NEWER && marker->timestamp == at.timestamp && !is_same(held, at.target))
            column_report(column, at.target, REASON_TARGET_NEWER, LEDGER_NONE);
        else
            column_remove(column, at.target, FALSE);
    }
}

/* A put that the source does not show travels only with --raw, and only if it stays hidden. */
static void merge_hidden(ColumnMerge *column, const Versions *at, gint64 slots_filled)
{
    const Cell *cell = at->source, *target = at->target;
    gboolean would_show =
        cell->standing != STANDING_DELETED && slots_filled < column->kept.versions &&
        !retention_expired(&column->kept, cell->timestamp, slots_filled, column->rules->now);
    Reason withheld = cell->standing == STANDING_DELETED ? reason_to_withhold_markers(column) : REASON_NONE;
    if (is_same(cell, target))
        plan_add(column->plan, ACTION_EQUAL, cell, LEDGER_NONE);
    else if (withheld != REASON_NONE)
        column_report(column, cell, withheld, LEDGER_NONE);
    else if (is_visible(target) && column->rules->policy == POLICY_NEWER)
        column_report(column, cell, REASON_TARGET_NEWER, LEDGER_NONE);
    else if (would_show)
        plan_add(column->plan, ACTION_ALLOW, cell, LEDGER_NONE);
    else
        column_put(column, cell, NULL);
}

static Reason reason_to_withhold(const ColumnMerge *column, const Versions *at, gint64 slots_filled,
                                 gboolean covered)
{
    if (has_expired(column, &column->kept, at->timestamp, slots_filled))
        return REASON_EXPIRED;
    if (at->source_seek.newer >= column->kept.versions)
        return REASON_BEYOND_VERSIONS;
    if (covered)
        return REASON_MASKED;
    if (slots_filled >= column->kept.versions ||
        (is_visible(at->target) && column->rules->policy == POLICY_NEWER))
        return REASON_TARGET_NEWER;
    return REASON_NONE;
}

void by_timestamp_merge(ColumnMerge *column)
{
    if (column->rules->selection->raw)
        replay_markers(column);
    else if (column->rules->deletes != DELETES_COUNTED && column->target.column.len > 0)
        remove_deleted(column);

    Cover target_markers = {.left = column->target};
    gint64 slots_filled = 0;
    for (Versions at = versions_of(column); versions_next(&at);) {
        gboolean fills_slot = is_visible(at.target);
        if (at.source != NULL && !is_visible(at.source)) {
            merge_hidden(column, &at, slots_filled);
        } else if (fills_slot && is_same(at.source, at.target) && slots_filled < column->kept.versions) {
            plan_add(column->plan, ACTION_EQUAL, at.source, LEDGER_NONE);
        } else if (at.source != NULL) {
            gboolean covered = cover_find(&target_markers, at.timestamp) != NULL;
            Reason reason = reason_to_withhold(column, &at, slots_filled, covered);
            if (reason == REASON_EXPIRED)
                column_report_expired(column, &at, LEDGER_NONE);
            else if (reason != REASON_NONE)
                column_report(column, at.source, reason, LEDGER_NONE);
            else
                column_put(column, at.source, NULL);
            fills_slot |= reason == REASON_NONE;
        }
        slots_filled += fills_slot;
    }
}
