/* The merge decision: from one row of the source, the target and the ledger to a plan. It does no I/O and
 * reads no clock. docs/conflicts.md states the rules. */
#pragma once

#include "core/selection.h"
#include "engine/merge/plan.h"

typedef enum {
    POLICY_KEEP,
    POLICY_KEEP_COLUMN,
    POLICY_NEWER,
    POLICY_OVERWRITE,
    POLICY_MIRROR,
    POLICY_COMPARE,
} Policy;

/* What becomes of a cell that the source has deleted. */
typedef enum {
    DELETES_COUNTED,
    DELETES_CARRIED,
    DELETES_WITHHELD,
} Deletes;

typedef enum {
    LACKS_EXACT_DELETES = 1 << 0, /* a delete takes all older versions along */
    LACKS_CHECKS = 1 << 1,
    LACKS_CHECKS_OF_EMPTY_QUALIFIERS = 1 << 2,
    LACKS_CELL_TTLS = 1 << 3,
    LACKS_HIDDEN_CELLS = 1 << 4, /* it shows neither markers nor surplus versions */
} Lack;

typedef struct {
    Policy policy;
    Deletes deletes;
    gboolean one_way;
    guint accepted; /* REASON_BITs that are allowed instead of reported */
    const Selection *selection;
    const Schema *source, *target;
    gboolean source_is_live; /* a table, whose TTL goes on removing cells; not files */
    gint64 now, clock_skew;  /* ms */
    gint64 check_from;       /* cells stamped at or after this go by checked put */
    guint target_lacks;      /* Lack */
} MergeRules;

static inline gboolean merge_can_check(const MergeRules *rules, const Cell *cell)
{
    return !(rules->target_lacks & LACKS_CHECKS) &&
           (cell->qualifier.len > 0 || !(rules->target_lacks & LACKS_CHECKS_OF_EMPTY_QUALIFIERS));
}

/* One row's cells under their target names, fingerprinted, judged and looked up in the ledger. */
typedef struct {
    Cells source; /* as selected */
    Cells target; /* raw */
    Cells held;   /* a second, raw read of the source's whole row */
    gboolean has_held;
} MergeRow;

/* What a decision needs to know of the whole row, when it is shown only a part. */
typedef struct {
    gboolean has_own, has_jobs;
    gboolean marker_ties; /* a source marker has the timestamp of one of the target's own cells */
} RowFacts;

typedef struct {
    gboolean needs_held; /* nothing was planned: come back with `held` */
    gsize deletes;       /* the target's cells that the plan removes */
} MergeResult;

static inline gboolean policy_has_ledger(Policy policy)
{
    return policy == POLICY_KEEP || policy == POLICY_KEEP_COLUMN;
}

static inline gboolean policy_overwrites(Policy policy)
{
    return policy == POLICY_OVERWRITE || policy == POLICY_MIRROR;
}

/* For a put that the target took, and does not show. */
static inline void action_set_masked(Action *action, Policy policy)
{
    action->failed = TRUE;
    action->reason = REASON_MASKED;
    action->ledger = policy == POLICY_KEEP ? LEDGER_WITHHELD_BY_KEEP : LEDGER_WITHHELD_BY_KEEP_COLUMN;
}

static inline gboolean merge_uses_facts(const MergeRules *rules)
{
    return rules->policy == POLICY_KEEP || (rules->policy == POLICY_NEWER && rules->selection->raw);
}

/* Adds what these cells show to `facts`. */
void merge_survey(const MergeRules *rules, const MergeRow *row, RowFacts *facts);

/* Appends to the plan. `facts` is NULL for a whole row. Target cells that the plan deletes change their
 * standing. A delete can uncover an older version, so unless markers are replayed, send the deletes alone
 * and merge the row again. */
MergeResult merge_row(const MergeRules *rules, const MergeRow *row, const RowFacts *facts, Plan *plan);
