/* The work between producers and consumers, bounded in bytes. Consumers take the oldest item that the
 * throttle admits, so a braked region does not hold up the others. */
#pragma once

#include "core/batch.h"
#include "engine/throttle/throttle.h"

/* A range with all its source cells, a range with those of a time window, or keys whose rows the consumer
 * reads itself. */
typedef struct {
    gboolean has_range; /* it counts as finished when the item is done */
    KeyRange range;
    double share;
    Batch *batch;
    GArray *keys;     /* Span, ascending, with their bytes in the batch; NULL for an item with cells */
    gboolean wide;    /* the one key names a row that fits no page */
    gboolean careful; /* deletes are likely, so read the source's whole rows at once */
    Load load;
    guint region;
} Item;

Item *item_new(void);
void item_free(Item *item);
void item_add_key(Item *item, Span key);
Span item_first_key(const Item *item);

typedef struct Ring Ring;

Ring *ring_new(gsize capacity, Throttle *throttle, GCancellable *stop);
void ring_free(Ring *ring);

/* Takes the item. Blocks while the ring is full, and returns FALSE if the job has stopped. */
gboolean ring_push(Ring *ring, Item *item);

/* Blocks until an item is admitted, and fills in its ticket. The caller owns the item. Returns NULL when the
 * ring is closed and empty, or the job has stopped. */
Item *ring_pop(Ring *ring, Ticket *ticket);

void ring_set_closed(Ring *ring, gboolean closed);
double ring_fill(Ring *ring);
guint ring_count_for_region(Ring *ring, guint region);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Item, item_free)
