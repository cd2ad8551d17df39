/* One run of the pipeline: producers, the ring and consumers. */
#pragma once

#include "core/print_map.h"
#include "engine/job.h"
#include "engine/pipeline/range_queue.h"

/* Beyond this many, it is quicker to let fresh cells age than to check each. */
#define MOST_FRESH_CELLS 256

/* Few enough that the rows of one page keep several consumers busy. */
#define KEYS_PER_ITEM 500

typedef enum {
    PASS_FULL,    /* the ranges that the state does not list as finished */
    PASS_CHANGES, /* the rows with a cell or marker in a time window */
    PASS_QUEUED,  /* the rows of a queue */
} PassKind;

/* Windows overlap. This remembers the cells that the next one will show again, so that they are merged once.
 */
typedef struct {
    GMutex lock;
    PrintMap last, next;
    gint64 next_window; /* where the next window starts */
} SeenCells;

typedef struct {
    PassKind kind;
    Deletes deletes;
    RowQueue deferred;      /* rows with deletes wait here; 0 to send the deletes */
    gint64 delete_budget;   /* when they are sent */
    gboolean in_background; /* one reader, and little work in flight */
    gint64 window;          /* PASS_CHANGES: its start, in ms */
    SeenCells *seen;        /* PASS_CHANGES */
    RowQueue queue;         /* PASS_QUEUED */
    gboolean counts_reads;  /* PASS_QUEUED: its rows have not been counted yet */
} PassSettings;

typedef struct {
    Job *job;
    PassSettings settings;
    Ring *ring;
    RangeQueue *ranges;
    Pager changes;
    gboolean merges_windows; /* PASS_CHANGES: rows without markers need no second read of the source */
    Selection window;        /* the job's, from the window's start on; it borrows the job's parts */
    KeyRange queue_left;
    gint64 deadline;
    _Atomic gint64 rows_changed, deletes_sent;
    _Atomic gint64 scan_time; /* summed over the producers */
} Pass;

Pass *pass_new(Job *job, const PassSettings *settings, GError **error);
void pass_free(Pass *pass);

/* Reads until the pass is finished or the deadline (monotonic) has come, and merges all that was read. */
gboolean pass_run(Pass *pass, gint64 deadline, GError **error);
gboolean pass_is_finished(Pass *pass);

static inline guint pass_readers(const Pass *pass)
{
    return pass->settings.in_background || pass->settings.kind == PASS_QUEUED
               ? 1
               : (guint)pass->job->gauges.readers;
}

/* Takes the item, and blocks while the ring is full. */
gboolean pass_push(Pass *pass, Item *item, GError **error);

/* The crews' tasks, in producer.c and consumer.c. */
gboolean produce_next(gpointer pass);
gboolean consume_next(gpointer pass);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, pass_free)
