#include "engine/files/runs.h"

#include "format/text/escape.h"

#include <unistd.h>

enum {
    /* A cursor holds a piece of each layer: a small one of the scratch file, or a block of an input file. */
    MOST_LAYERS = 32,
    MOST_LAYERS_IN_PLACE = 4,
};

static void clear_piece(gpointer data)
{
    g_free((gpointer)((Piece *)data)->first_row.data);
}

Run *run_new(void)
{
    Run *run = g_new0(Run, 1);
    run->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(run->pieces, clear_piece);
    return run;
}

void run_free(Run *run)
{
    if (run == NULL)
        return;
    g_array_unref(run->pieces);
    g_bytes_unref(run->last_row);
    g_free(run);
}

void run_add_piece(Run *run, Piece piece)
{
    piece.first_row.data = g_memdup2(piece.first_row.data, piece.first_row.len);
    g_array_append_val(run->pieces, piece);
}

guint run_find_piece(const Run *run, Span row)
{
    guint low = 0;
    for (guint high = run->pieces->len; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        if (span_compare(g_array_index(run->pieces, Piece, middle).first_row, row) < 0)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static gboolean is_before(const Run *a, const Run *b)
{
    return span_compare(span_of_bytes(a->last_row), g_array_index(b->pieces, Piece, 0).first_row) < 0;
}

/* Runs that overlap count as equal. */
static int compare_runs(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return is_before(b, a) - is_before(a, b);
}

void repeats_note(Repeats *repeats, const Cell *earlier, const Cell *later)
{
    repeats->cells++;
    if (g_atomic_pointer_get(&repeats->first_lost) != NULL || span_equal(earlier->value, later->value))
        return;
    g_autofree char *row = span_excerpt(later->row), *family = span_excerpt(later->family),
                    *qualifier = span_excerpt(later->qualifier);
    char *place = g_strdup_printf("row '%s', column '%s:%s'", row, family, qualifier);
    if (!g_atomic_pointer_compare_and_exchange(&repeats->first_lost, NULL, place))
        g_free(place);
}

Runs *runs_new(const Input *input, const char *scratch_folder, GCancellable *stop)
{
    Runs *runs = g_new(Runs, 1);
    *runs = (Runs){.input = input,
                   .layers = g_ptr_array_new_with_free_func((GDestroyNotify)run_free),
                   .scratch_folder = scratch_folder,
                   .stop = stop,
                   .scratch = -1,
                   .beside = g_tree_new_full(compare_runs, NULL, (GDestroyNotify)run_free, NULL)};
    return runs;
}

void runs_free(Runs *runs)
{
    if (runs->scratch >= 0)
        close(runs->scratch);
    g_ptr_array_unref(runs->layers);
    g_tree_unref(runs->beside);
    g_free(runs->repeats.first_lost);
    g_free(runs);
}

static gboolean move_into_layer(gpointer key, G_GNUC_UNUSED gpointer value, gpointer data)
{
    Run *run = key, *layer = data;
    g_array_append_vals(layer->pieces, run->pieces->data, run->pieces->len);
    g_array_set_clear_func(run->pieces, NULL);
    g_bytes_unref(layer->last_row);
    layer->last_row = g_bytes_ref(run->last_row);
    return FALSE;
}

static void end_layer(Runs *runs)
{
    if (g_tree_nnodes(runs->beside) == 0)
        return;
    Run *layer = run_new();
    g_tree_foreach(runs->beside, move_into_layer, layer);
    g_tree_remove_all(runs->beside);
    g_ptr_array_add(runs->layers, layer);
}

void runs_add(Runs *runs, Run *run)
{
    if (run->pieces->len == 0) {
        run_free(run);
        return;
    }
    if (g_tree_lookup_node(runs->beside, run) != NULL)
        end_layer(runs);
    g_tree_insert(runs->beside, run, NULL);
}

static gboolean merge_layers(Runs *runs, guint first, guint count, GError **error)
{
    g_autoptr(Cursor) cursor = cursor_new(runs, first, count);
    g_auto(RunWriter) writer = {.runs = runs};
    Cells cells;
    cursor_note_repeats(cursor, &runs->repeats);
    if (!cursor_seek(cursor, (Span){0}, error))
        return FALSE;
    do {
        if (!cursor_next(cursor, &cells, error) || !run_writer_add(&writer, cells, error))
            return FALSE;
    } while (cells.len > 0);
    Run *merged = run_writer_finish(&writer, error);
    if (merged == NULL)
        return FALSE;
    for (guint i = 0; i < count; i++)
        scratch_release(runs, runs->layers->pdata[first + i]);
    g_ptr_array_remove_range(runs->layers, first, count);
    g_ptr_array_insert(runs->layers, (gint)first, merged);
    return TRUE;
}

/* A layer with a large piece weighs as much as several others. */
static guint weight_of(const Run *layer)
{
    for (guint i = 0; i < layer->pieces->len; i++) {
        if (g_array_index(layer->pieces, Piece, i).size > 2 * CHUNK_BYTES)
            return MOST_LAYERS / MOST_LAYERS_IN_PLACE;
    }
    return 1;
}

static guint count_that_fit(const Runs *runs, guint first)
{
    guint count = 0;
    for (guint weight = 0; first + count < runs->layers->len; count++) {
        if ((weight += weight_of(runs->layers->pdata[first + count])) > MOST_LAYERS)
            break;
    }
    return count;
}

gboolean runs_settle(Runs *runs, GError **error)
{
    end_layer(runs);
    /* Goes round, so that each cell is rewritten once in a round. */
    for (guint at = 0; count_that_fit(runs, 0) < runs->layers->len; at++) {
        if (at + 1 >= runs->layers->len)
            at = 0;
        if (!merge_layers(runs, at, count_that_fit(runs, at), error))
            return FALSE;
    }
    return TRUE;
}
