/* A consumer at work on one item. Private to this folder. */
#pragma once

#include "engine/pipeline/pass.h"
#include "engine/state/ledger.h"

typedef struct Stage Stage;

typedef struct {
    Pass *pass;
    Job *job;
    MergeRules rules;
    Ticket ticket;
    Plan plan;
    Item *again;                     /* keys of rows to merge once more, from fresh reads; NULL for none */
    guint64 deleted, deleted_before; /* sums of the prints of this round's deletes, and of the last's */
    Stage *stage;                    /* NULL unless its ranges go through files */
} Worker;

typedef struct Refill Refill;

/* Rows that are merged, written and recorded together. Its cells are prepared. */
typedef struct {
    MergeRow cells;
    Cells collided;

    /* Whose earlier findings it replaces: a range's, some keys', or nobody's. */
    const KeyRange *range;
    const Span *keys;
    gsize key_count;
    Promise promise;
    gboolean has_read_target; /* of a range */
    gboolean is_window;       /* its source cells are only those of the pass's time window */

    /* For a part of a wide row. */
    const RowFacts *facts;
    gint64 *deferred_so_far;
    Refill *refill;
    gboolean needs_held;
} Slice;

/* step.c */

/* Each turns what a read returned into what the merge takes. `collided` is a GArray of Cell. */
void prepare_source(const Worker *worker, Batch *batch, GArray *collided);
void prepare_window(const Worker *worker, Batch *batch, GArray *collided);
void prepare_held(const Worker *worker, Batch *batch);
void prepare_target(const Worker *worker, Batch *batch);

/* Waits for the throttle, and starts the clock of the race rule. Call it before each read of the target. */
gboolean worker_begin_step(Worker *worker, Span key, Cells source, GError **error);
gboolean worker_look_up(Worker *worker, const MergeRow *cells, GError **error);
gboolean worker_merge_slice(Worker *worker, Slice *slice, GError **error);
void worker_merge_again(Worker *worker, Span row);

/* Each round of merging a row again follows a delete or a lost race, so few are ever needed. */
#define MOST_ROUNDS 50

/* Ends a round. One that has deleted something new does not count: a target that shows no hidden cell
 * uncovers its surplus versions one by one. */
gboolean worker_round_counts(Worker *worker);
gboolean fail_unsettled(Span row, GError **error);

/* writer.c: sends the writes among these actions, and marks those that failed. */
gboolean worker_write(Worker *worker, Action *actions, gsize count, GError **error);

/* read_back.c: marks the plan's puts that a marker hides, on a target that cannot show markers. */
gboolean worker_read_back(Worker *worker, gboolean is_wide, GError **error);

/* wide_row.c */
gboolean worker_merge_wide_row(Worker *worker, Span row, gboolean careful, gboolean counts_reads,
                               GError **error);

/* Writes a plan some of whose source cells have shed their values. */
gboolean refill_and_write(Refill *refill, Worker *worker, GError **error);
