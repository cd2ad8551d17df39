/* A flat map from cell prints to a state of 1 to 7. An entry is the print with the state in its spare bits.
 * Prints are hashes already, so this runs several times faster than a GHashTable in a third of the room. */
#pragma once

#include "core/cell.h"

typedef struct {
    guint64 *slots; /* entries, and 0 where there is none */
    gsize capacity, used;
} PrintMap;

/* Empties the map and makes room for `expected` prints. */
void print_map_reset(PrintMap *map, gsize expected);
void print_map_clear(PrintMap *map);

/* A state of 0 makes the print read as absent. */
void print_map_set(PrintMap *map, guint64 print, guint8 state);

/* 0 for an absent print. */
guint8 print_map_get(const PrintMap *map, guint64 print);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PrintMap, print_map_clear)
