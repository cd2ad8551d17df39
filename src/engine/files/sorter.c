/* Gathers cells until half its memory is full. A second thread then sorts and writes them, while the other
 * half fills. */
#include "engine/files/runs.h"

/* One stretch of a row, in order and encoded. */
typedef struct {
    guint64 prefix; /* of the key */
    gsize at, len;
} Entry;

typedef struct {
    GString *bytes;
    GArray *entries;
    gsize cells;
} Heap;

struct Sorter {
    Runs *runs;
    gsize most_bytes;
    Heap filling, spilling;
    GThread *spiller;
};

static Heap heap_new(void)
{
    return (Heap){g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(Entry)), 0};
}

static void heap_clear(Heap *heap)
{
    buffer_free(heap->bytes);
    g_array_unref(heap->entries);
}

Sorter *sorter_new(Runs *runs, gsize memory)
{
    return g_memdup2(&(Sorter){runs, memory / 2, heap_new(), heap_new(), NULL}, sizeof(Sorter));
}

static gboolean join_spiller(Sorter *sorter, GError **error)
{
    GError *failure = sorter->spiller != NULL ? g_thread_join(g_steal_pointer(&sorter->spiller)) : NULL;
    if (failure != NULL)
        g_propagate_error(error, failure);
    return failure == NULL;
}

void sorter_free(Sorter *sorter)
{
    join_spiller(sorter, NULL);
    heap_clear(&sorter->filling);
    heap_clear(&sorter->spilling);
    g_free(sorter);
}

static int compare_cells(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return cell_compare(a, b);
}

/* Sorts, and keeps the last of equal keys. GLib's sort is stable. */
static Cells put_in_order(Cells cells, Repeats *repeats)
{
    gsize kept = 1;
    while (kept < cells.len && cell_compare(&cells.at[kept - 1], &cells.at[kept]) < 0)
        kept++;
    if (kept >= cells.len)
        return cells;
    g_qsort_with_data(cells.at, (gint)cells.len, sizeof(Cell), compare_cells, NULL);
    kept = 0;
    for (gsize i = 0; i < cells.len; i++) {
        if (i + 1 == cells.len || cell_compare(&cells.at[i], &cells.at[i + 1]) != 0)
            cells.at[kept++] = cells.at[i];
        else
            repeats_note(repeats, &cells.at[i], &cells.at[i + 1]);
    }
    return (Cells){cells.at, kept};
}

static Span entry_bytes(const Heap *heap, const Entry *entry)
{
    return (Span){(const guint8 *)heap->bytes->str + entry->at, entry->len};
}

static int compare_entries(gconstpointer a, gconstpointer b, gpointer heap)
{
    const Entry *first = a, *second = b;
    if (first->prefix != second->prefix)
        return first->prefix < second->prefix ? -1 : 1;
    return span_compare(scratch_row(entry_bytes(heap, first).data),
                        scratch_row(entry_bytes(heap, second).data));
}

static gboolean write_row(RunWriter *writer, const Heap *heap, const Entry *entries, gsize count,
                          Batch *batch, GError **error)
{
    if (count == 1)
        return run_writer_add_encoded(writer, entry_bytes(heap, entries), error);
    batch_clear(batch);
    for (gsize i = 0; i < count; i++)
        scratch_decode(entry_bytes(heap, &entries[i]), batch);
    return run_writer_add(writer, put_in_order(batch->cells, &writer->runs->repeats), error);
}

/* Returns any error. */
static gpointer spill(gpointer data)
{
    Sorter *sorter = data;
    Heap *heap = &sorter->spilling;
    g_auto(RunWriter) writer = {.runs = sorter->runs};
    g_autoptr(Batch) batch = batch_new();
    GError *error = NULL;
    g_array_sort_with_data(heap->entries, compare_entries, heap);
    for (guint at = 0, count; at < heap->entries->len; at += count) {
        const Entry *entries = &g_array_index(heap->entries, Entry, at);
        for (count = 1;
             at + count < heap->entries->len && compare_entries(entries, entries + count, heap) == 0;)
            count++;
        if (!write_row(&writer, heap, entries, count, batch, &error))
            return error;
    }
    Run *run = run_writer_finish(&writer, &error);
    if (run != NULL)
        runs_add(sorter->runs, run);
    heap->bytes->len = heap->cells = 0;
    g_array_set_size(heap->entries, 0);
    return error;
}

static gboolean start_spiller(Sorter *sorter, GError **error)
{
    if (!join_spiller(sorter, error))
        return FALSE;
    if (sorter->filling.entries->len > 0) {
        Heap empty = sorter->spilling;
        sorter->spilling = sorter->filling;
        sorter->filling = empty;
        sorter->spiller = g_thread_new("sorter", spill, sorter);
    }
    return TRUE;
}

gboolean sorter_add(Sorter *sorter, Cells cells, GError **error)
{
    Heap *heap = &sorter->filling;
    heap->cells += cells.len;
    while (cells.len > 0) {
        Cells row = put_in_order(cells_take_row(&cells, cells.at->row), &sorter->runs->repeats);
        Entry entry = {.at = heap->bytes->len};
        memcpy(&entry.prefix, row.at->row.data, MIN(row.at->row.len, sizeof entry.prefix));
        entry.prefix = GUINT64_FROM_BE(entry.prefix);
        scratch_encode(row, heap->bytes);
        entry.len = heap->bytes->len - entry.at;
        g_array_append_val(heap->entries, entry);
    }
    /* Sorting doubles the entries, and all the cells may prove to be of one row. */
    gsize bytes = heap->bytes->len + 2 * sizeof(Entry) * heap->entries->len + heap->cells * sizeof(Cell) / 2;
    return bytes < sorter->most_bytes || start_spiller(sorter, error);
}

gboolean sorter_flush(Sorter *sorter, GError **error)
{
    return start_spiller(sorter, error) && join_spiller(sorter, error);
}
