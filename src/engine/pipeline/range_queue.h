/* The key ranges that producers share. A producer takes one for a page at a time, and cuts it in two when
 * another has nothing to do. */
#pragma once

#include "engine/pipeline/ring.h"

typedef struct {
    KeyRange range;
    double share;     /* of the whole pass */
    GBytes *last_key; /* of its rows, once that has been asked */
    gboolean probed;
    gsize last_page_rows;
    GBytes *fence; /* where keys stop looking like the last page's, or NULL */
} WorkRange;

/* Both take the range that they are given. The caller of the second has taken over the old one. */
WorkRange *work_range_new(KeyRange range, double share);
void work_range_shorten(WorkRange *work, KeyRange head, double share);
void work_range_free(WorkRange *work);

typedef struct RangeQueue RangeQueue;

/* Cuts `ranges` (KeyRange) at the starts of `regions`. Together they get `share`. */
RangeQueue *range_queue_new(const GArray *ranges, const GArray *regions, double share, Ring *ring,
                            Throttle *throttle);
void range_queue_free(RangeQueue *queue);

/* Blocks until there is a range whose region of the target can use more work, and cuts it at that region's
 * end. Returns NULL when all is read, at the deadline (monotonic), and on a stop. */
WorkRange *range_queue_take(RangeQueue *queue, gint64 deadline, GCancellable *stop, Placement *out_placement);

/* Ends a take, with what is left of the range, if anything. */
void range_queue_give_back(RangeQueue *queue, WorkRange *rest);
void range_queue_add(RangeQueue *queue, WorkRange *work);

/* Tells waiting producers that the ring has changed. */
void range_queue_wake(RangeQueue *queue);

/* Whether there are fewer ranges than `producers`. */
gboolean range_queue_is_short(RangeQueue *queue, guint producers);
gboolean range_queue_is_finished(RangeQueue *queue);
