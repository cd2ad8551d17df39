/* Sizes a table from a few pages, whatever its keys look like. A walk halves a range again and again, reads
 * the head of both halves, and goes on in one; a half that it leaves is taken to be like the one it enters.
 * The mean over walks is unbiased (Knuth's estimate of the size of a tree). */
#pragma once

#include "engine/pager.h"

typedef struct {
    double rows, cells, bytes;
    gboolean counted; /* no row was left out */
} Extent;

typedef struct {
    Pager pager;
    const Selection *selection;
    GRand *random;
    Extent sum; /* of all walks so far */
    /* Optional: shown each page, and each row that fits none. */
    gboolean (*take_page)(gpointer data, Batch *batch, GError **error);
    void (*take_huge_row)(gpointer data, Span row);
    gpointer data;
    /* private */
    double weight;
} Walk;

void walk_init(Walk *walk, Table *table, const Selection *selection);
void walk_clear(Walk *walk);

/* The selected parts of the regions. */
GArray *walk_list_ranges(const Walk *walk, const GArray *regions);

gboolean walk_range(Walk *walk, const KeyRange *whole, GError **error);

/* A key that parts the rows of a range, if the range starts at its first. NULL if it has just one. */
GBytes *choose_middle(Table *table, const KeyRange *range);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)
