/* What a reader hands on, to the ring or to an export. */
#pragma once

#include "core/batch.h"
#include "core/key_range.h"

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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Item, item_free)
