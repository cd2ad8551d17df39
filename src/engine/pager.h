/* Reads one table in pages of whole rows, and learns how many rows make a page. Threads can share one. */
#pragma once

#include "engine/table.h"

typedef struct {
    Table *table;
    Query query;
    _Atomic gsize page_bytes; /* what a page should hold */
    _Atomic gsize most_bytes; /* a row beyond this must be read in parts */
    /* private */
    _Atomic gsize row_bytes, row_cells, confidence;
} Pager;

enum {
    /* Region servers warn of, or refuse, batches of more than 5,000 gets or writes. */
    BATCH_MOST_ROWS = 4000,
    PAGE_MOST_ROWS = 16000,
    /* A gateway holds a whole reply in its heap, so pages start small and grow with what has been seen. */
    PAGE_FIRST_ROWS = 4,
    PAGE_GROWTH = 32,
    /* When fewer than one in so many of a range's rows are wanted, asking by key is cheaper than a scan. */
    SPARSE_RATIO = 4,
};

/* Tighter bounds for one page; 0 for none. */
typedef struct {
    gsize rows, bytes;
    gsize trusted_rows; /* until more is known of this range; a page of so many is not yet full */
} PageLimit;

typedef struct {
    KeyRange covered; /* the batch has every row in it */
    Load load;
    gboolean more; /* something is left of the range */
    gboolean full; /* the page is as large as pages get */
    gboolean wide; /* the batch is empty, and the rest of the range starts with a row that fits no page */
} PageRead;

void page_read_clear(PageRead *read);

/* Fills an empty batch from the head of a range, and moves the range's start past it. */
gboolean pager_read_range(Pager *pager, KeyRange *range, PageLimit limit, Batch *batch, PageRead *out_read,
                          GError **error);

/* Fills an empty batch with the rows of the first of some ascending keys, and lowers `count` to their number:
 * to 0 if the first row fits no page. */
gboolean pager_read_keys(Pager *pager, const Span *keys, gsize *count, Batch *batch, GError **error);

/* Starts from what another pager of the same table has learnt. */
void pager_learn_from(Pager *pager, const Pager *other);

/* How many rows the next page would ask for. */
gsize pager_rows_per_page(const Pager *pager, PageLimit limit);

/* Whether the pager's query finds any row in a range. */
gboolean pager_finds_rows(const Pager *model, const KeyRange *range, gboolean *out_has_rows, GError **error);

/* Whether a range holds any row that an ordinary read finds. */
gboolean table_has_rows(Table *table, const KeyRange *range, gboolean *out_has_rows, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageRead, page_read_clear)
