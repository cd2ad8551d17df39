#include "engine/survey/walk.h"

#include "core/units.h"

#define HEAD_BYTES (128 * KIB)
#define LARGEST_ROW (64 * MIB)

enum {
    HEAD_ROWS = 100,
    MOST_STEPS = 200,
    UNKNOWN_END_BYTES = 8,
};

void walk_init(Walk *walk, Table *table, const Selection *selection)
{
    /* With a time window or a filter, a server may read a whole region to fill one page. */
    Query query = {.columns = selection->columns, .until = G_MAXINT64, .versions = selection->versions};
    *walk = (Walk){.pager = {table, query, .page_bytes = MIB, .most_bytes = LARGEST_ROW},
                   .selection = selection,
                   .random = g_rand_new_with_seed(1),
                   .sum.counted = TRUE};
}

void walk_clear(Walk *walk)
{
    g_clear_pointer(&walk->random, g_rand_free);
}

GArray *walk_list_ranges(const Walk *walk, const GArray *regions)
{
    GArray *ranges = key_ranges_new();
    for (guint i = 0; i < MAX(regions->len, 1); i++) {
        KeyRange range = key_range_copy(&walk->selection->rows);
        if (regions->len > 0)
            key_range_intersect(&range, &g_array_index(regions, Region, i).range);
        if (key_range_is_empty(&range))
            key_range_clear(&range);
        else
            g_array_append_val(ranges, range);
    }
    return ranges;
}

static void count_page(Walk *walk, Cells cells)
{
    const Selection *selection = walk->selection;
    const Cell *previous = NULL;
    for (const Cell *cell = cells.at; cell < cells.at + cells.len; cell++) {
        if (cell->timestamp < selection->since || cell->timestamp >= selection->until)
            continue;
        walk->sum.rows += previous == NULL || !cell_same_row(previous, cell) ? walk->weight : 0;
        walk->sum.cells += walk->weight;
        walk->sum.bytes += walk->weight * (double)cell_size(cell);
        previous = cell;
    }
}

static gboolean read_head(Walk *walk, KeyRange *range, gboolean *out_more, GError **error)
{
    *out_more = TRUE;
    for (Load head = {0}; *out_more && head.rows < HEAD_ROWS && head.bytes < HEAD_BYTES;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(&walk->pager, range, (PageLimit){HEAD_ROWS, HEAD_BYTES, 0}, batch, &read,
                              error))
            return FALSE;
        *out_more = read.more;
        if (read.wide) {
            g_auto(KeyRange) row = key_range_of_row(key_range_start(range));
            g_auto(KeyRange) skipped = {0};
            if (walk->take_huge_row != NULL)
                walk->take_huge_row(walk->data, key_range_start(&row));
            walk->sum.bytes += walk->weight * (double)walk->pager.most_bytes;
            *out_more = key_range_take_head(range, key_range_stop(&row), &skipped);
            return TRUE;
        }
        load_add(&head, read.load);
        count_page(walk, batch->cells);
        if (batch->cells.len > 0 && walk->take_page != NULL && !walk->take_page(walk->data, batch, error))
            return FALSE;
    }
    return TRUE;
}

GBytes *choose_middle(Table *table, const KeyRange *range)
{
    guint8 unknown_end[UNKNOWN_END_BYTES];
    memset(unknown_end, 0xFF, sizeof unknown_end);
    g_autoptr(GBytes) last = table_try_last_key(table, range);
    Span end = span_of_bytes(last != NULL ? last : range->stop);
    return key_between(key_range_start(range), end.len > 0 ? end : (Span){unknown_end, sizeof unknown_end});
}

gboolean walk_range(Walk *walk, const KeyRange *whole, GError **error)
{
    g_auto(KeyRange) range = key_range_copy(whole);
    gboolean more;
    walk->weight = 1;
    if (!read_head(walk, &range, &more, error))
        return FALSE;
    for (guint step = 0; more && step < MOST_STEPS; step++) {
        g_autoptr(GBytes) middle = choose_middle(walk->pager.table, &range);
        g_auto(KeyRange) low = {0};
        gboolean more_low;
        more = key_range_take_head(&range, span_of_bytes(middle), &low);
        if (!read_head(walk, &low, &more_low, error) || (more && !read_head(walk, &range, &more, error)))
            return FALSE;
        walk->weight *= more_low && more ? 2 : 1;
        if (more_low && (!more || g_rand_boolean(walk->random))) {
            key_range_clear(&range);
            range = key_range_copy(&low);
            more = TRUE;
        }
    }
    walk->sum.counted &= !more && walk->weight == 1;
    return TRUE;
}
