#include "core/batch.h"

enum {
    BLOCK_BYTES = 32 * 1024,
};

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->blocks = g_ptr_array_new_with_free_func(g_free);
    return batch;
}

void batch_free(Batch *batch)
{
    if (batch == NULL)
        return;
    g_ptr_array_unref(batch->blocks);
    g_free(batch->cells.at);
    g_free(batch);
}

void batch_clear(Batch *batch)
{
    g_ptr_array_set_size(batch->blocks, 0);
    batch->cells.len = batch->bytes = batch->free_len = 0;
    batch->free_at = NULL;
}

guint8 *batch_reserve_block(Batch *batch, gsize len)
{
    gboolean shared = len <= BLOCK_BYTES / 8;
    guint8 *block = g_malloc(shared ? BLOCK_BYTES : len);
    g_ptr_array_add(batch->blocks, block);
    if (shared) {
        batch->free_at = block + len;
        batch->free_len = BLOCK_BYTES - len;
    }
    return block;
}

Span batch_keep(Batch *batch, Span span)
{
    guint8 *copy = batch_reserve(batch, span.len);
    if (span.len > 0)
        memcpy(copy, span.data, span.len);
    return (Span){copy, span.len};
}

void batch_grow_index(Batch *batch)
{
    batch_expect(batch, MAX(64, batch->capacity + batch->capacity / 2));
}

void batch_expect(Batch *batch, gsize cells)
{
    if (cells > batch->capacity) {
        batch->capacity = cells;
        batch->cells.at = g_renew(Cell, batch->cells.at, cells);
    }
}

void batch_add_copy(Batch *batch, const Cell *cell)
{
    const Cell *last = batch_last(batch);
    Cell copy = *cell;
    copy.row = last != NULL && cell_same_row(last, cell) ? last->row : batch_keep(batch, cell->row);
    copy.family = batch_keep(batch, cell->family);
    copy.qualifier = batch_keep(batch, cell->qualifier);
    if (!cell_is_shed(cell))
        copy.value = batch_keep(batch, cell->value);
    batch_add(batch, &copy);
}

void batch_drop_last_row(Batch *batch)
{
    Cells all = batch->cells;
    if (all.len > 0)
        batch->cells = cells_take_before(&all, all.at[all.len - 1].row);
}
