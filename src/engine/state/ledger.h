/* The third side of the merge: what the job knows of each cell, in 8 bytes a cell.
 *
 * Entries are stored in segments, each for a range of places (row, family, qualifier) that overlaps no other.
 * An entry does not tell its place, so a segment can be cut or cleaned only by someone who has read the cells
 * in its range: see tidy.c. Every call is inside a transaction. */
#pragma once

#include "core/batch.h"
#include "core/key_range.h"
#include "core/print_map.h"
#include "engine/merge/plan.h"
#include "engine/state/state.h"

/* Sets `ledger` in each cell of two ordered runs. */
void ledger_look_up(State *state, Cells source, Cells target);

gboolean ledger_overlaps(State *state, const KeyRange *rows);

/* Stands for entries that say `present` before their time. */
typedef gint64 Promise;
#define NO_PROMISE 0

/* `own_rows` may be NULL. It promises that nobody reads or changes the ledger of these rows until the plan is
 * confirmed, or else until ledger_recover(). */
Promise ledger_write_ahead(State *state, const Plan *plan, const KeyRange *own_rows);
void ledger_confirm(State *state, const Plan *plan, Promise promise);

/* The same for puts that have outlived their plan. `prints` has those that were written; NULL, with a
 * promise, stands for all. */
void ledger_confirm_prints(State *state, const KeyRange *rows, const PrintMap *prints, Promise promise);

/* The job now has a cell on the target, so an empty target has been emptied. */
void ledger_note_delivery(State *state);

/* Before a run's first use: makes the cells that were in flight when the last run ended `unsure`. */
void ledger_recover(State *state);

gint64 ledger_count_entries(State *state);
void ledger_mark_all_untidy(State *state);

/* Adds the start and stop places of the first run of untidy segments to an empty batch, as two cells.
 * Returns FALSE if all is tidy. */
gboolean ledger_find_untidy(State *state, Batch *out_bounds);

/* Replaces the segments within such bounds by the entries of these ordered cells. */
void ledger_replace(State *state, const Batch *bounds, Cells cells);

/* Leaves them as they are, and counts them as tidy. */
void ledger_excuse(State *state, const Batch *bounds);
