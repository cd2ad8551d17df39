/* The passes that the commands are made of, with their bookkeeping in the state. */
#pragma once

#include "engine/pipeline/pass.h"
#include "engine/state/keys.h"

/* For a full pass in slices: begin, pass_run() until it is finished, end. */
Pass *full_pass_begin(Job *job, const char *purpose, GError **error);
gboolean full_pass_end(Job *job, GError **error);
gboolean full_pass_run(Job *job, const char *purpose, GError **error);

/* Merges the rows of QUEUE_NAMED_ROWS, and empties it. */
gboolean named_rows_run(Job *job, GError **error);

typedef struct {
    Job *job;
    SeenCells seen;
    /* Of the last catch-up. */
    gint64 rows_changed, duration, scan_time;
} Follower;

void follower_init(Follower *follower, Job *job);
void follower_clear(Follower *follower);
gboolean follower_catch_up(Follower *follower, GError **error);

/* Cuts and cleans the ledger's untidy parts until the deadline (monotonic). No pass may be running. */
gboolean tidy_ledger(Job *job, gint64 deadline, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Follower, follower_clear)
