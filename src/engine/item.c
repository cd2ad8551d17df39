#include "engine/item.h"

Item *item_new(void)
{
    Item *item = g_new0(Item, 1);
    item->batch = batch_new();
    return item;
}

void item_free(Item *item)
{
    key_range_clear(&item->range);
    batch_free(item->batch);
    g_clear_pointer(&item->keys, g_array_unref);
    g_free(item);
}

void item_add_key(Item *item, Span key)
{
    Span copy = batch_keep(item->batch, key);
    if (item->keys == NULL)
        item->keys = g_array_new(FALSE, FALSE, sizeof(Span));
    g_array_append_val(item->keys, copy);
}

Span item_first_key(const Item *item)
{
    return item->keys != NULL ? g_array_index(item->keys, Span, 0) : key_range_start(&item->range);
}
