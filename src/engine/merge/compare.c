/* The comparison of `verify`, on what both sides show to an ordinary read. */
#include "engine/merge/column.h"

/* Whether the target's limits explain that it lacks a cell. */
static gboolean target_dropped(const ColumnMerge *column, const Versions *at)
{
    return at->source_seek.newer >= column->kept.versions || is_running_out(column, at->source) ||
           has_expired(column, &column->kept, at->timestamp, at->source_seek.newer);
}

static gboolean source_dropped(const ColumnMerge *column, const Versions *at, Span family)
{
    Retention source = schema_retention(column->rules->source, family);
    return (column->kept.versions > source.versions && at->source_seek.newer >= source.versions) ||
           is_running_out(column, at->target) ||
           has_expired(column, &source, at->timestamp, at->source_seek.newer);
}

static void differ(ColumnMerge *column, const Cell *cell, Reason reason, gboolean explained, guint64 witness)
{
    if (explained)
        plan_add(column->plan, ACTION_ALLOW, cell, LEDGER_NONE);
    else
        column_report(column, cell, reason, LEDGER_NONE)->witness = witness;
}

void compare_merge(ColumnMerge *column)
{
    const MergeRules *rules = column->rules;
    guint64 witness = 0;
    for (gsize i = 0; i < column->target.column.len; i++)
        witness ^= column->target.column.at[i].print;

    for (Versions at = versions_of(column); versions_next(&at);) {
        Span family;
        if (is_same(at.source, at.target))
            plan_add(column->plan, ACTION_EQUAL, at.source, LEDGER_NONE);
        else if (at.source != NULL && at.target != NULL)
            differ(column, at.source, REASON_DIFFERENT_VALUE, FALSE, witness);
        else if (at.source != NULL)
            differ(column, at.source, REASON_MISSING_ON_TARGET, target_dropped(column, &at), witness);
        else if (!rules->one_way && at.target_seek.newer < rules->selection->versions &&
                 selection_covers(rules->selection, at.target, &family))
            differ(column, at.target, REASON_ONLY_ON_TARGET, source_dropped(column, &at, family), witness);
    }
}
