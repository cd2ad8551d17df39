#include "engine/pipeline/range_queue.h"

#define LONGEST_WAIT (50 * G_TIME_SPAN_MILLISECOND)

enum {
    /* More than this for one region would fill the ring with work that a stall there cannot use. */
    REGION_BACKLOG = 2,
    SHUFFLE_SEED = 1,
};

struct RangeQueue {
    GMutex lock;
    GCond changed;
    GQueue waiting;
    guint taken;
    Ring *ring;
    Throttle *throttle;
};

void work_range_free(WorkRange *work)
{
    key_range_clear(&work->range);
    g_bytes_unref(work->last_key);
    g_bytes_unref(work->fence);
    g_free(work);
}

void work_range_shorten(WorkRange *work, KeyRange head, double share)
{
    g_clear_pointer(&work->last_key, g_bytes_unref);
    work->probed = FALSE;
    work->range = head;
    work->share = share;
}

WorkRange *work_range_new(KeyRange range, double share)
{
    WorkRange *work = g_new(WorkRange, 1);
    *work = (WorkRange){.range = range, .share = share};
    return work;
}

static GPtrArray *cut_at_regions(const GArray *ranges, const GArray *regions)
{
    GPtrArray *pieces = g_ptr_array_new();
    guint next = 0;
    for (guint i = 0; i < ranges->len; i++) {
        KeyRange rest = key_range_copy(&g_array_index(ranges, KeyRange, i));
        for (; next < regions->len; next++) {
            Span border = key_range_start(&g_array_index(regions, Region, next).range);
            KeyRange head;
            if (!key_before_stop(border, key_range_stop(&rest)))
                break;
            if (span_compare(border, key_range_start(&rest)) > 0 && key_range_take_head(&rest, border, &head))
                g_ptr_array_add(pieces, work_range_new(head, 0));
        }
        g_ptr_array_add(pieces, work_range_new(rest, 0));
    }
    return pieces;
}

RangeQueue *range_queue_new(const GArray *ranges, const GArray *regions, double share, Ring *ring,
                            Throttle *throttle)
{
    RangeQueue *queue = g_new(RangeQueue, 1);
    *queue = (RangeQueue){.ring = ring, .throttle = throttle};
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->changed);

    /* Neighbouring regions often share a server. */
    g_autoptr(GPtrArray) pieces = cut_at_regions(ranges, regions);
    g_autoptr(GRand) random = g_rand_new_with_seed(SHUFFLE_SEED);
    for (guint count = pieces->len; pieces->len > 0;) {
        WorkRange *work =
            g_ptr_array_steal_index_fast(pieces, (guint)g_rand_int_range(random, 0, (gint32)pieces->len));
        work->share = share / count;
        g_queue_push_tail(&queue->waiting, work);
    }
    return queue;
}

void range_queue_free(RangeQueue *queue)
{
    g_queue_clear_full(&queue->waiting, (GDestroyNotify)work_range_free);
    g_mutex_clear(&queue->lock);
    g_cond_clear(&queue->changed);
    g_free(queue);
}

static void cut_at_region_end(RangeQueue *queue, WorkRange *work)
{
    g_autoptr(GBytes) border = throttle_region_end(queue->throttle, key_range_start(&work->range));
    KeyRange head;
    if (!key_range_take_head(&work->range, span_of_bytes(border), &head)) {
        key_range_clear(&head);
        return;
    }
    double head_part =
        work->last_key != NULL
            ? key_fraction(key_range_start(&head), span_of_bytes(work->last_key), span_of_bytes(border))
            : 0.5;
    g_queue_push_tail(&queue->waiting, work_range_new(work->range, work->share * (1 - head_part)));
    work_range_shorten(work, head, work->share * head_part);
}

static WorkRange *take_eligible(RangeQueue *queue, Placement *out_placement)
{
    gboolean has_room = ring_fill(queue->ring) < 0.5;
    for (GList *link = queue->waiting.head; link != NULL; link = link->next) {
        WorkRange *work = link->data;
        *out_placement = throttle_place(queue->throttle, key_range_start(&work->range));
        if (out_placement->held && !has_room)
            continue;
        if (ring_count_for_region(queue->ring, out_placement->region) <
            (out_placement->held ? 1 : REGION_BACKLOG)) {
            g_queue_delete_link(&queue->waiting, link);
            queue->taken++;
            cut_at_region_end(queue, work);
            return work;
        }
    }
    return NULL;
}

WorkRange *range_queue_take(RangeQueue *queue, gint64 deadline, GCancellable *stop, Placement *out_placement)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    while (!g_cancellable_is_cancelled(stop) && g_get_monotonic_time() < deadline &&
           queue->waiting.length + queue->taken > 0) {
        WorkRange *work = take_eligible(queue, out_placement);
        if (work != NULL)
            return work;
        g_cond_wait_until(&queue->changed, &queue->lock, g_get_monotonic_time() + LONGEST_WAIT);
    }
    return NULL;
}

/* At the head, so that few regions are written at a time and their memstores flush into large files. */
void range_queue_add(RangeQueue *queue, WorkRange *work)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    g_queue_push_head(&queue->waiting, work);
    g_cond_signal(&queue->changed);
}

void range_queue_give_back(RangeQueue *queue, WorkRange *rest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    if (rest != NULL)
        g_queue_push_head(&queue->waiting, rest);
    if (--queue->taken + queue->waiting.length == 0)
        g_cond_broadcast(&queue->changed);
}

void range_queue_wake(RangeQueue *queue)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    g_cond_signal(&queue->changed);
}

gboolean range_queue_is_short(RangeQueue *queue, guint producers)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    return queue->waiting.length + queue->taken < producers;
}

gboolean range_queue_is_finished(RangeQueue *queue)
{
    return range_queue_is_short(queue, 1);
}
