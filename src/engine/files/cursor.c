/* Merges layers of runs as it reads them. */
#include "engine/files/runs.h"

/* The way through one layer. */
typedef struct {
    const Run *layer;
    guint next;          /* the piece after the one in the batch */
    const Piece *loaded; /* or NULL */
    Batch *batch;
    Cells left;
    GString *bytes;
    const InputFile *open_file;
    CellFile file;
} Strand;

struct Cursor {
    const Runs *runs;
    Strand *strands;
    guint count;
    Strand **queue; /* those with cells left, the one with the least cell last */
    guint queued;
    Strand *lent; /* whose cells the caller has */
    Repeats *repeats;
};

Cursor *cursor_new(const Runs *runs, guint first, guint count)
{
    Cursor *cursor = g_new(Cursor, 1);
    *cursor = (Cursor){runs, g_new0(Strand, count), count, g_new(Strand *, count), 0, NULL, NULL};
    for (guint i = 0; i < count; i++) {
        const Run *layer = runs->layers->pdata[first + i];
        cursor->strands[i] = (Strand){.layer = layer, .batch = batch_new(), .bytes = g_string_new(NULL)};
    }
    return cursor;
}

void cursor_note_repeats(Cursor *cursor, Repeats *repeats)
{
    cursor->repeats = repeats;
}

void cursor_free(Cursor *cursor)
{
    for (guint i = 0; i < cursor->count; i++) {
        batch_free(cursor->strands[i].batch);
        buffer_free(cursor->strands[i].bytes);
        cell_file_clear(&cursor->strands[i].file);
    }
    g_free(cursor->strands);
    g_free(cursor->queue);
    g_free(cursor);
}

static gboolean read_in_place(const Input *input, Strand *strand, const Piece *piece, GError **error)
{
    if (g_steal_pointer(&strand->open_file) != piece->file) {
        cell_file_clear(&strand->file);
        strand->file = input_cell_file(input, piece->file);
        if (!input_check_unchanged(input, piece->file, error) || !cell_file_open(&strand->file, error))
            return FALSE;
    }
    reader_seek(&strand->file.reader, piece->offset);
    if (!cell_file_read(&strand->file, strand->batch, error))
        return FALSE;
    strand->open_file = piece->file;
    return (strand->batch->cells.len == piece->cells &&
            span_equal(strand->batch->cells.at->row, piece->first_row)) ||
           fail_at(&strand->file.reader, piece->offset, error, "the file has changed since it was checked");
}

static gboolean load_next(const Runs *runs, Strand *strand, GError **error)
{
    const Piece *piece = &g_array_index(strand->layer->pieces, Piece, strand->next++);
    if (g_steal_pointer(&strand->loaded) != piece) {
        batch_clear(strand->batch);
        if (!(piece->file != NULL ? read_in_place(runs->input, strand, piece, error)
                                  : scratch_read(runs, piece, strand->bytes, error)))
            return FALSE;
        if (piece->file == NULL)
            scratch_decode(span_of_buffer(strand->bytes), strand->batch);
    }
    strand->loaded = piece;
    strand->left = strand->batch->cells;
    return TRUE;
}

/* Of equal cells, the later layer's comes first. */
static gboolean comes_before(const Strand *a, const Strand *b)
{
    int order = cell_compare(a->left.at, b->left.at);
    return order < 0 || (order == 0 && a > b);
}

static gboolean enqueue(Cursor *cursor, Strand *strand, GError **error)
{
    if (strand->left.len == 0 && strand->next == strand->layer->pieces->len)
        return TRUE;
    if (strand->left.len == 0 && !load_next(cursor->runs, strand, error))
        return FALSE;
    guint low = 0;
    for (guint high = cursor->queued; low < high;) {
        guint middle = (low + high) / 2;
        if (comes_before(strand, cursor->queue[middle]))
            low = middle + 1;
        else
            high = middle;
    }
    memmove(cursor->queue + low + 1, cursor->queue + low, (cursor->queued++ - low) * sizeof(Strand *));
    cursor->queue[low] = strand;
    return TRUE;
}

gboolean cursor_seek(Cursor *cursor, Span row, GError **error)
{
    cursor->queued = 0;
    cursor->lent = NULL;
    for (Strand *strand = cursor->strands; strand < cursor->strands + cursor->count; strand++) {
        strand->next = run_find_piece(strand->layer, row);
        if (!load_next(cursor->runs, strand, error))
            return FALSE;
        cells_take_before(&strand->left, row);
        if (!enqueue(cursor, strand, error))
            return FALSE;
    }
    return TRUE;
}

static gsize count_before(Cells cells, const Cell *limit)
{
    gsize count = 1;
    /* Rows seldom lie in two layers, so most cells need no comparing. */
    gboolean row_is_before = span_compare(cells.at->row, limit->row) < 0;
    while (count < cells.len && ((row_is_before && cells.at[count].row.data == cells.at->row.data) ||
                                 cell_compare(&cells.at[count], limit) < 0))
        count++;
    return count;
}

gboolean cursor_next(Cursor *cursor, Cells *out_cells, GError **error)
{
    *out_cells = (Cells){0};
    if (cursor->lent != NULL && !enqueue(cursor, g_steal_pointer(&cursor->lent), error))
        return FALSE;
    if (cursor->queued == 0)
        return TRUE;
    Strand *first = cursor->lent = cursor->queue[--cursor->queued];
    while (cursor->queued > 0 &&
           cell_compare(cursor->queue[cursor->queued - 1]->left.at, first->left.at) == 0) {
        Strand *loser = cursor->queue[--cursor->queued];
        if (cursor->repeats != NULL)
            repeats_note(cursor->repeats, loser->left.at, first->left.at);
        cells_take(&loser->left, 1);
        if (!enqueue(cursor, loser, error))
            return FALSE;
    }
    *out_cells =
        cells_take(&first->left, cursor->queued > 0
                                     ? count_before(first->left, cursor->queue[cursor->queued - 1]->left.at)
                                     : first->left.len);
    return TRUE;
}
