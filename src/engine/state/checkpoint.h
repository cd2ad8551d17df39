/* Where a job stands: the key ranges that its full pass has finished, and rows that wait for a later step.
 * Every call is inside a transaction. */
#pragma once

#include "core/key_range.h"
#include "engine/state/state.h"

void checkpoint_finish_range(State *state, const KeyRange *range);
void checkpoint_clear_ranges(State *state);

/* The unfinished parts of `whole`, in order. */
GArray *checkpoint_ranges_left(State *state, const KeyRange *whole);

/* These numbers are stored in job states. */
typedef enum {
    QUEUE_FULL_PASS_DELETES = 1,
    QUEUE_CATCH_UP_DELETES = 2,
    QUEUE_NAMED_ROWS = 3,
} RowQueue;

void queue_add(State *state, RowQueue queue, Span row, gint64 deletes);
void queue_clear(State *state, RowQueue queue);

/* Appends to `rows` (GBytes) the first `limit` keys of a range. */
void queue_read(State *state, RowQueue queue, const KeyRange *range, gsize limit, GPtrArray *rows);

/* The cells that the queue's rows would delete; G_MAXINT64 in the middle of a recount. */
gint64 queue_count_deletes(State *state, RowQueue queue);

/* Rows that are not added again between these two calls leave the queue. */
void queue_begin_recount(State *state, RowQueue queue);
void queue_end_recount(State *state, RowQueue queue);
