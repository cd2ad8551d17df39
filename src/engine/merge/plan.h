/* What the merge decided for each cell. */
#pragma once

#include "core/cell.h"

/* These numbers are stored in job states. */
typedef enum {
    LEDGER_NONE = 0,
    LEDGER_UNSURE = 1, /* the job's, but perhaps not on the target through no delete of the target's */
    LEDGER_PRESENT = 2,
    LEDGER_WITHHELD_BY_KEEP = 3,
    LEDGER_WITHHELD_BY_KEEP_COLUMN = 4,
} LedgerState;

typedef enum {
    ACTION_EQUAL,
    ACTION_PUT,
    ACTION_CHECKED_PUT,
    ACTION_DELETE, /* of exactly this target cell, or the replay of this marker */
    ACTION_REPORT,
    ACTION_ALLOW, /* a difference that TTL or VERSIONS explains */
    ACTION_STALE, /* the source deleted it, and this command deletes nothing */
    ACTION_NOTE,  /* only the ledger changes */
} ActionKind;

/* These numbers are stored in job states. */
typedef enum {
    REASON_NONE = 0,
    REASON_ROW_CONFLICT = 1,
    REASON_COLUMN_CONFLICT = 2,
    REASON_MASKED = 3,
    REASON_DELETED_ON_TARGET = 4,
    REASON_TARGET_NEWER = 5,
    REASON_DELETE_WITHHELD = 6,
    REASON_BEYOND_VERSIONS = 7,
    REASON_EXPIRED = 8,
    REASON_TOO_LARGE = 9,
    REASON_REFUSED = 10,
    REASON_RENAME_COLLISION = 11,
    REASON_MISSING_ON_TARGET = 12,
    REASON_ONLY_ON_TARGET = 13,
    REASON_DIFFERENT_VALUE = 14,
    REASON_CELL_TTL = 15,
    REASON_COUNT,
} Reason;

#define REASON_BIT(reason) (1u << (reason))

typedef enum {
    FINDING_WITHHELD,
    FINDING_REJECTED,
    FINDING_DIFFERENCE,
    FINDING_KINDS,
} FindingKind;

typedef struct {
    const char *name;
    FindingKind kind;
    const char *meaning;
} ReasonInfo;

extern const ReasonInfo reason_info[REASON_COUNT];

typedef struct {
    const Cell *cell;
    const Cell *replaced; /* a put's predecessor at the same timestamp */
    union {
        const Cell *expected; /* of a checked put */
        guint64 witness;      /* of a difference: a hash of the target's column */
    };
    guint8 kind;   /* ActionKind */
    guint8 reason; /* Reason */
    guint8 ledger; /* the cell's LedgerState once the action is done */
    guint8 failed; /* the write did not happen: `reason` says why, or else its check failed */
} Action;

/* Actions in the order of their rows and columns. */
typedef struct {
    Action *at;
    gsize len, capacity;
} Plan;

static inline Action *plan_add(Plan *plan, ActionKind kind, const Cell *cell, LedgerState ledger)
{
    if (plan->len == plan->capacity) {
        plan->capacity = MAX(64, plan->capacity * 2);
        plan->at = g_renew(Action, plan->at, plan->capacity);
    }
    plan->at[plan->len] = (Action){.cell = cell, .kind = (guint8)kind, .ledger = (guint8)ledger};
    return &plan->at[plan->len++];
}

static inline gboolean action_writes(const Action *action)
{
    return action->kind == ACTION_PUT || action->kind == ACTION_CHECKED_PUT || action->kind == ACTION_DELETE;
}

/* Drops all but the deletes among the actions from `first` on. */
void plan_keep_deletes(Plan *plan, gsize first);
void plan_clear(Plan *plan);

typedef struct {
    guint64 print;
    LedgerState state;
} LedgerChange;

enum {
    ACTION_MAX_CHANGES = 3,
};

/* What the ledger must say before any write of the plan is sent, and after all are answered. */
gsize action_changes_ahead(const Action *action, LedgerChange *out_changes);
gsize action_changes_after(const Action *action, LedgerChange *out_changes);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)
