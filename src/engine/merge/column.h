/* One column under merge, and the pieces that the policies share. Private to this folder. */
#pragma once

#include "core/standing.h"
#include "engine/merge/merge.h"

typedef struct {
    const MergeRules *rules;
    Markers source, target, held;
    gboolean has_held;
    Retention kept; /* by the target */
    RowFacts facts;
    Plan *plan;
    MergeResult result;
} ColumnMerge;

/* Walks a column's puts towards older timestamps. */
typedef struct {
    Cells left;
    gint64 newer;     /* visible puts passed so far */
    gint64 newer_raw; /* all puts passed so far */
} Seek;

/* The put at exactly this timestamp, or NULL. Timestamps must not rise from call to call. */
static inline Cell *seek_put(Seek *seek, gint64 timestamp)
{
    for (; seek->left.len > 0 && seek->left.at->timestamp >= timestamp; cells_take(&seek->left, 1)) {
        if (cell_is_marker(seek->left.at))
            continue;
        if (seek->left.at->timestamp == timestamp)
            return seek->left.at;
        seek->newer += seek->left.at->standing == STANDING_VISIBLE;
        seek->newer_raw++;
    }
    return NULL;
}

/* Walks the timestamps at which either side has a put, newest first. */
typedef struct {
    Seek source_seek, target_seek;
    gint64 timestamp;
    Cell *source, *target; /* the puts there; one may be NULL */
} Versions;

static inline Versions versions_of(const ColumnMerge *column)
{
    return (Versions){.source_seek.left = column->source.column, .target_seek.left = column->target.column};
}

static inline gint64 next_put_timestamp(Cells left, const Cell *current)
{
    for (gsize i = current != NULL; i < left.len; i++) {
        if (!cell_is_marker(&left.at[i]) && (current == NULL || left.at[i].timestamp < current->timestamp))
            return left.at[i].timestamp;
    }
    return -1;
}

static inline gboolean versions_next(Versions *at)
{
    gint64 of_source = next_put_timestamp(at->source_seek.left, at->source);
    gint64 of_target = next_put_timestamp(at->target_seek.left, at->target);
    at->timestamp = MAX(of_source, of_target);
    if (at->timestamp < 0)
        return FALSE;
    at->source = seek_put(&at->source_seek, at->timestamp);
    at->target = seek_put(&at->target_seek, at->timestamp);
    return TRUE;
}

static inline gboolean is_visible(const Cell *cell)
{
    return cell != NULL && cell->standing == STANDING_VISIBLE;
}

static inline gboolean is_same(const Cell *a, const Cell *b)
{
    return a != NULL && b != NULL && a->print == b->print;
}

/* Whether a delete has yet to remove this target cell. */
static inline gboolean is_undeleted(const Cell *cell)
{
    return cell != NULL && (cell->standing == STANDING_VISIBLE || cell->standing == STANDING_SURPLUS);
}

/* Clocks differ, so a cell counts as expired a little early. */
static inline gboolean has_expired(const ColumnMerge *column, const Retention *retention, gint64 timestamp,
                                   gint64 newer)
{
    return retention_expired(retention, timestamp, newer, column->rules->now + column->rules->clock_skew);
}

/* The same for a cell's own TTL, which the other side may have seen run out already. */
static inline gboolean is_running_out(const ColumnMerge *column, const Cell *cell)
{
    return cell->ttl != 0 && cell->timestamp < column->rules->now + column->rules->clock_skew - cell->ttl;
}

Action *column_report(ColumnMerge *column, const Cell *cell, Reason reason, LedgerState ledger);
/* For a source cell that is past the target's TTL. */
void column_report_expired(ColumnMerge *column, const Versions *at, LedgerState ledger);
void column_put(ColumnMerge *column, const Cell *cell, const Cell *replaced);

/* Deletes, counts or reports a target cell that the source has deleted, as the rules say. */
void column_remove(ColumnMerge *column, Cell *cell, gboolean left_alone);

/* The newest source marker that hides a timestamp of this column, walked like a Seek. */
Cover column_source_cover(const ColumnMerge *column);

/* keep.c: `keep` and `keep-column` */
void keep_survey(ColumnMerge *column);
void keep_merge(ColumnMerge *column);

/* by_timestamp.c: `newer`, `overwrite` and --mirror */
void by_timestamp_survey(ColumnMerge *column);
void by_timestamp_merge(ColumnMerge *column);

/* compare.c: `verify` */
void compare_merge(ColumnMerge *column);
