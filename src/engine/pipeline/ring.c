#include "engine/pipeline/ring.h"

/* A stop and a lifted brake send no signal, so no wait is longer than this. */
#define LONGEST_WAIT (50 * G_TIME_SPAN_MILLISECOND)

struct Ring {
    GMutex lock;
    GCond not_full, has_work;
    GQueue items;
    gsize bytes, capacity;
    gboolean closed;
    Throttle *throttle;
    GCancellable *stop;
};

/* Even an empty item takes room, or there could be any number of them. */
static gsize item_bytes(const Item *item)
{
    return item->batch->bytes + (item->keys != NULL ? item->keys->len * sizeof(Span) : 0) + (gsize)32 * 1024;
}

Ring *ring_new(gsize capacity, Throttle *throttle, GCancellable *stop)
{
    Ring *ring = g_new0(Ring, 1);
    g_mutex_init(&ring->lock);
    g_cond_init(&ring->not_full);
    g_cond_init(&ring->has_work);
    ring->capacity = capacity;
    ring->throttle = throttle;
    ring->stop = stop;
    return ring;
}

void ring_free(Ring *ring)
{
    g_queue_clear_full(&ring->items, (GDestroyNotify)item_free);
    g_mutex_clear(&ring->lock);
    g_cond_clear(&ring->not_full);
    g_cond_clear(&ring->has_work);
    g_free(ring);
}

gboolean ring_push(Ring *ring, Item *item)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
    while (ring->bytes > 0 && ring->bytes + item_bytes(item) > ring->capacity) {
        if (g_cancellable_is_cancelled(ring->stop)) {
            item_free(item);
            return FALSE;
        }
        g_cond_wait_until(&ring->not_full, &ring->lock, g_get_monotonic_time() + LONGEST_WAIT);
    }
    ring->bytes += item_bytes(item);
    g_queue_push_tail(&ring->items, item);
    g_cond_signal(&ring->has_work);
    return TRUE;
}

Item *ring_pop(Ring *ring, Ticket *ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
    while (!g_cancellable_is_cancelled(ring->stop) && (ring->items.length > 0 || !ring->closed)) {
        gint64 wait = LONGEST_WAIT;
        for (GList *link = ring->items.head; link != NULL; link = link->next) {
            Item *item = link->data;
            gint64 delay = throttle_admit(ring->throttle, item_first_key(item), item->load, ticket);
            if (delay == 0) {
                g_queue_delete_link(&ring->items, link);
                ring->bytes -= item_bytes(item);
                g_cond_broadcast(&ring->not_full);
                if (ring->closed)
                    g_cond_broadcast(&ring->has_work);
                return item;
            }
            wait = MIN(wait, delay);
        }
        g_cond_wait_until(&ring->has_work, &ring->lock, g_get_monotonic_time() + wait);
    }
    return NULL;
}

void ring_set_closed(Ring *ring, gboolean closed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
    ring->closed = closed;
    g_cond_broadcast(&ring->has_work);
}

double ring_fill(Ring *ring)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
    return MIN((double)ring->bytes / (double)ring->capacity, 1);
}

guint ring_count_for_region(Ring *ring, guint region)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
    guint count = 0;
    for (const GList *link = ring->items.head; link != NULL; link = link->next)
        count += ((const Item *)link->data)->region == region;
    return count;
}
