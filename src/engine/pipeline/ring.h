/* The work between producers and consumers, bounded in bytes. Consumers take the oldest item that the
 * throttle admits, so a braked region does not hold up the others. */
#pragma once

#include "engine/item.h"
#include "engine/throttle/throttle.h"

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
