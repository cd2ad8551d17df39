/* --bulk: the plans of a run of slices, on their way through HFiles. The ledger is written ahead as for puts.
 * Confirming it and finishing the ranges wait for the load, so a kill only costs the work. One thread's. */
#pragma once

#include "engine/pipeline/worker.h"

Stage *stage_new(Job *job);
void stage_free(Stage *stage);

/* The most that the next page should hold; 0 when it is time to load. */
gsize stage_page_bytes(const Stage *stage);

/* Takes over the rows of the worker's plan that need nothing but plain writes, and the slice's promise. */
gboolean stage_take_rows(Stage *stage, Worker *worker, Slice *slice, GError **error);

/* What finishing a range records. */
typedef struct {
    KeyRange range;
    double share;
    gsize cells;
} Progress;

void stage_hold_back(Stage *stage, const Progress *progress);

/* Loads the files. Rows that the target has changed meanwhile are merged again, with puts. */
gboolean stage_load(Stage *stage, Worker *worker, GError **error);

/* consumer.c */
gboolean worker_merge_leftovers(Worker *worker, GError **error);
gboolean worker_record_progress(Worker *worker, const Progress *progress, gsize count, GError **error);

/* A reader does a consumer's work itself, which keeps the cells in order. No item means the load. */
gboolean consume_through_stage(Pass *pass, Stage *stage, Item *item, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stage, stage_free)
