/* Halves the largest piece of the table until all are small beside a share, and then lines them up. */
#include "engine/survey/cuts.h"

#include "engine/survey/walk.h"

enum {
    PIECES_A_SHARE = 12,
    MOST_HALVINGS_A_SHARE = 64,
};

typedef struct {
    KeyRange range;
    double bytes;
    gboolean is_one_row;
} Piece;

static void piece_clear(gpointer piece)
{
    key_range_clear(&((Piece *)piece)->range);
}

static gboolean weigh(Walk *walk, Piece *piece, GError **error)
{
    walk->sum = (Extent){0};
    gboolean walked = walk_range(walk, &piece->range, error);
    piece->bytes = walk->sum.bytes;
    return walked;
}

/* The middle of the rows, which can be far from that of the range. */
static gboolean find_middle(Walk *walk, const KeyRange *range, GBytes **out_middle, GError **error)
{
    g_auto(KeyRange) rest = key_range_copy(range);
    g_auto(PageRead) read = {0};
    g_autoptr(Batch) first = batch_new();
    if (!pager_read_range(&walk->pager, &rest, (PageLimit){.rows = 1}, first, &read, error))
        return FALSE;
    *out_middle = read.more ? choose_middle(walk->pager.table, &rest) : NULL;
    return TRUE;
}

static gboolean halve(Walk *walk, GArray *pieces, guint at, GError **error)
{
    Piece *piece = &g_array_index(pieces, Piece, at);
    g_autoptr(GBytes) middle = NULL;
    if (!find_middle(walk, &piece->range, &middle, error))
        return FALSE;
    piece->is_one_row = middle == NULL || !key_range_contains(&piece->range, span_of_bytes(middle));
    if (piece->is_one_row)
        return TRUE;
    Piece low = {0};
    key_range_take_head(&piece->range, span_of_bytes(middle), &low.range);
    g_array_insert_val(pieces, at, low);
    return weigh(walk, &g_array_index(pieces, Piece, at), error) &&
           weigh(walk, &g_array_index(pieces, Piece, at + 1), error);
}

static double add_up(const GArray *pieces)
{
    double bytes = 0;
    for (guint i = 0; i < pieces->len; i++)
        bytes += g_array_index(pieces, Piece, i).bytes;
    return bytes;
}

static gboolean refine(Walk *walk, GArray *pieces, guint shares, GError **error)
{
    for (guint halvings = 0; halvings < shares * MOST_HALVINGS_A_SHARE;) {
        double small_enough = add_up(pieces) / (shares * PIECES_A_SHARE);
        guint before = halvings;
        for (guint i = pieces->len; i-- > 0;) {
            const Piece *piece = &g_array_index(pieces, Piece, i);
            if (piece->bytes <= small_enough || piece->is_one_row)
                continue;
            halvings++;
            if (!halve(walk, pieces, i, error))
                return FALSE;
        }
        if (halvings == before)
            break;
    }
    return TRUE;
}

/* A cut is never the empty key, which stands for the table's end as well as its beginning. */
static GPtrArray *line_up(const GArray *pieces, guint shares)
{
    GPtrArray *cuts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    double total = add_up(pieces), before = 0;
    Span start = {0};
    for (guint at = 0; cuts->len + 1 < shares;) {
        const Piece *piece = at < pieces->len ? &g_array_index(pieces, Piece, at) : NULL;
        start = piece != NULL ? key_range_start(&piece->range) : start;
        if (piece == NULL || before + piece->bytes / 2 >= total * (cuts->len + 1) / shares) {
            g_ptr_array_add(cuts, start.len > 0 ? span_to_bytes(start) : key_after(start));
        } else {
            before += piece->bytes;
            at++;
        }
    }
    return cuts;
}

GPtrArray *choose_cuts(Table *table, const Selection *selection, guint shares, GError **error)
{
    g_auto(Walk) walk = {0};
    walk_init(&walk, table, selection);
    g_autoptr(GArray) regions = table_list_regions(table, error);
    if (regions == NULL)
        return NULL;
    g_autoptr(GArray) ranges = walk_list_ranges(&walk, regions);
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(pieces, piece_clear);
    for (guint i = 0; i < ranges->len; i++) {
        Piece piece = {.range = key_range_copy(&g_array_index(ranges, KeyRange, i))};
        if (!weigh(&walk, &g_array_index(g_array_append_val(pieces, piece), Piece, i), error))
            return NULL;
    }
    return refine(&walk, pieces, shares, error) ? line_up(pieces, shares) : NULL;
}
