#include "core/print_map.h"

void print_map_reset(PrintMap *map, gsize expected)
{
    g_free(map->slots);
    map->capacity = (gsize)1 << g_bit_storage(expected * 2 + 8);
    map->slots = g_new0(guint64, map->capacity);
    map->used = 0;
}

void print_map_clear(PrintMap *map)
{
    g_free(map->slots);
    *map = (PrintMap){0};
}

static guint64 *find_slot(const PrintMap *map, guint64 print)
{
    gsize mask = map->capacity - 1, at = (print >> 3) & mask;
    while (map->slots[at] != 0 && (map->slots[at] & ~PRINT_SPARE_BITS) != print)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(PrintMap *map)
{
    g_auto(PrintMap) old = *map;
    map->slots = NULL;
    print_map_reset(map, old.used);
    for (gsize i = 0; i < old.capacity; i++) {
        if (old.slots[i] != 0)
            *find_slot(map, old.slots[i] & ~PRINT_SPARE_BITS) = old.slots[i];
    }
    map->used = old.used;
}

void print_map_set(PrintMap *map, guint64 print, guint8 state)
{
    if (map->used * 2 >= map->capacity)
        grow(map);
    guint64 *slot = find_slot(map, print);
    map->used += *slot == 0;
    *slot = print | state;
}

guint8 print_map_get(const PrintMap *map, guint64 print)
{
    return map->used > 0 ? (guint8)(*find_slot(map, print) & PRINT_SPARE_BITS) : 0;
}
