/* Walks a row column by column for the policies. */
#include "engine/merge/column.h"

Action *column_report(ColumnMerge *column, const Cell *cell, Reason reason, LedgerState ledger)
{
    gboolean accepted = (column->rules->accepted & REASON_BIT(reason)) != 0;
    Action *action = plan_add(column->plan, accepted ? ACTION_ALLOW : ACTION_REPORT, cell, ledger);
    action->reason = (guint8)reason;
    return action;
}

void column_report_expired(ColumnMerge *column, const Versions *at, LedgerState ledger)
{
    const MergeRules *rules = column->rules;
    Span family;
    selection_covers(rules->selection, at->source, &family);
    Retention source = schema_retention(rules->source, family);
    /* A large table always has cells that run out while they are on their way. Those are no loss. */
    if (rules->source_is_live && has_expired(column, &source, at->timestamp, at->source_seek.newer))
        plan_add(column->plan, ACTION_ALLOW, at->source, ledger);
    else
        column_report(column, at->source, REASON_EXPIRED, ledger);
}

void column_put(ColumnMerge *column, const Cell *cell, const Cell *replaced)
{
    /* HBase would swap this timestamp for the time of day. */
    if (cell->timestamp == G_MAXINT64)
        column_report(column, cell, REASON_REFUSED, cell->ledger);
    else if (cell->ttl != 0 && (column->rules->target_lacks & LACKS_CELL_TTLS) &&
             !(column->rules->accepted & REASON_BIT(REASON_CELL_TTL)))
        column_report(column, cell, REASON_CELL_TTL, cell->ledger);
    else
        plan_add(column->plan, ACTION_PUT, cell, LEDGER_PRESENT)->replaced =
            is_same(cell, replaced) ? NULL : replaced;
}

void column_remove(ColumnMerge *column, Cell *cell, gboolean left_alone)
{
    if (column->rules->deletes == DELETES_COUNTED) {
        if (is_visible(cell))
            plan_add(column->plan, ACTION_STALE, cell, cell->ledger);
    } else if (left_alone || column->rules->deletes == DELETES_WITHHELD) {
        if (is_visible(cell)) {
            column->result.needs_held = TRUE;
            column_report(column, cell, REASON_DELETE_WITHHELD, cell->ledger);
        }
    } else {
        column->result.needs_held = TRUE;
        column->result.deletes++;
        /* It stays the job's: a flush can drop the marker and leave the cell, if newer versions hide both. */
        plan_add(column->plan, ACTION_DELETE, cell, LEDGER_UNSURE);
        cell->standing = STANDING_DELETED;
    }
}

Cover column_source_cover(const ColumnMerge *column)
{
    Cover cover = {.left = column->held};
    const Rename *route = column->target.column.len > 0
                              ? selection_route_to(column->rules->selection,
                                                   &column->target.column.at[column->target.column.len - 1])
                              : NULL;
    /* A column that was renamed into this family brought its own family's markers along. */
    if (route != NULL && route->to.qualifier != NULL)
        cover.left.family = (Cells){0};
    return cover;
}

/* All of a column's puts go in one check, against the newest cell that the target showed. */
static void guard_against_races(ColumnMerge *column, gsize first)
{
    Plan *plan = column->plan;
    gboolean racy = FALSE;
    for (gsize i = first; i < plan->len; i++)
        racy |= plan->at[i].kind == ACTION_PUT && plan->at[i].cell->timestamp >= column->rules->check_from;
    /* Unless every cell was to be checked, such a cell has been left to age instead. */
    if (!racy || (column->rules->check_from > 0 && !merge_can_check(column->rules, plan->at[first].cell)))
        return;

    const Cell *newest = NULL;
    for (gsize i = 0; i < column->target.column.len && newest == NULL; i++)
        newest = is_visible(&column->target.column.at[i]) ? &column->target.column.at[i] : NULL;
    for (gsize i = first; i < plan->len; i++) {
        if (plan->at[i].kind == ACTION_PUT) {
            plan->at[i].kind = ACTION_CHECKED_PUT;
            plan->at[i].expected = newest;
        }
    }
}

static void apply_policy(ColumnMerge *column)
{
    if (policy_has_ledger(column->rules->policy))
        keep_merge(column);
    else if (column->rules->policy == POLICY_COMPARE)
        compare_merge(column);
    else
        by_timestamp_merge(column);
}

static gboolean shows_older_put(Cells cells, gint64 timestamp)
{
    for (gsize i = cells.len; i-- > 0 && cells.at[i].timestamp <= timestamp;) {
        if (is_visible(&cells.at[i]))
            return TRUE;
    }
    return FALSE;
}

/* Whether the column's deletes are right even if each hides all that is older: nothing below the newest of
 * them may be meant to stay, or to come. Below a time in the future, the application's writes are to come. */
static gboolean may_delete_downwards(const ColumnMerge *column, gsize first)
{
    for (const Action *action = column->plan->at + first; action < column->plan->at + column->plan->len;
         action++) {
        gint64 timestamp = action->cell->timestamp;
        if (action->kind == ACTION_DELETE)
            return timestamp <= column->rules->now + column->rules->clock_skew &&
                   !shows_older_put(column->target.column, timestamp) &&
                   !shows_older_put(column->source.column, timestamp) &&
                   !shows_older_put(column->held.column, timestamp);
    }
    return TRUE;
}

static void withhold_deletes(ColumnMerge *column, gsize first)
{
    const MergeRules *rules = column->rules;
    MergeRules withholding = *rules;
    withholding.deletes = DELETES_WITHHELD;
    /* Such a target shows no hidden cell. */
    for (gsize i = 0; i < column->target.column.len; i++)
        column->target.column.at[i].standing = STANDING_VISIBLE;
    column->plan->len = first;
    column->rules = &withholding;
    apply_policy(column);
    column->rules = rules;
}

static void merge_column(ColumnMerge *column)
{
    gsize first = column->plan->len, deletes = column->result.deletes;
    apply_policy(column);
    if ((column->rules->target_lacks & LACKS_EXACT_DELETES) && column->result.deletes > deletes &&
        !may_delete_downwards(column, first)) {
        column->result.deletes = deletes;
        withhold_deletes(column, first);
    }
    guard_against_races(column, first);
}

static const Cell *first_of(Cells a, Cells b)
{
    if (a.len == 0 || b.len == 0)
        return a.len > 0 ? a.at : b.at;
    return cell_compare_columns(a.at, b.at) <= 0 ? a.at : b.at;
}

static void walk_family(ColumnMerge *column, MergeRow family, void (*visit)(ColumnMerge *))
{
    column->source.family = family_marker_run(family.source);
    column->target.family = family_marker_run(family.target);
    column->held.family = family_marker_run(family.held);
    while (family.source.len > 0 || family.target.len > 0) {
        Span qualifier = first_of(family.source, family.target)->qualifier;
        while (family.held.len > 0 && span_compare(family.held.at->qualifier, qualifier) < 0)
            cells_take(&family.held, 1);
        column->source.column = cells_take_column(&family.source, qualifier);
        column->target.column = cells_take_column(&family.target, qualifier);
        column->held.column = cells_take_column(&family.held, qualifier);
        visit(column);
    }
}

static void walk_row(ColumnMerge *column, MergeRow row, void (*visit)(ColumnMerge *))
{
    column->has_held = row.has_held;
    while (row.source.len > 0 || row.target.len > 0) {
        Span name = first_of(row.source, row.target)->family;
        while (row.held.len > 0 && span_compare(row.held.at->family, name) < 0)
            cells_take(&row.held, 1);
        MergeRow family = {.source = cells_take_family(&row.source, name),
                           .target = cells_take_family(&row.target, name),
                           .held = cells_take_family(&row.held, name)};
        column->kept = schema_retention(column->rules->target, name);
        walk_family(column, family, visit);
    }
}

void merge_survey(const MergeRules *rules, const MergeRow *row, RowFacts *facts)
{
    ColumnMerge column = {.rules = rules, .facts = *facts};
    walk_row(&column, *row, policy_has_ledger(rules->policy) ? keep_survey : by_timestamp_survey);
    *facts = column.facts;
}

MergeResult merge_row(const MergeRules *rules, const MergeRow *row, const RowFacts *facts, Plan *plan)
{
    ColumnMerge column = {.rules = rules, .plan = plan};
    gsize first = plan->len;
    if (facts != NULL)
        column.facts = *facts;
    else if (row->target.len > 0 && merge_uses_facts(rules))
        merge_survey(rules, row, &column.facts);

    walk_row(&column, *row, merge_column);
    if (column.result.needs_held && !row->has_held) {
        plan->len = first;
        return (MergeResult){.needs_held = TRUE};
    }
    return (MergeResult){.deletes = column.result.deletes};
}
