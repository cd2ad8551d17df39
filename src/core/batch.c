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

static guint8 *add_block(Batch *batch, gsize len)
{
    guint8 *block = g_malloc(len);
    g_ptr_array_add(batch->blocks, block);
    return block;
}

guint8 *batch_reserve(Batch *batch, gsize len)
{
    batch->bytes += len;
    if (len > BLOCK_BYTES / 8)
        return add_block(batch, len);
    if (len > batch->free_len || batch->free_at == NULL) {
        batch->free_at = add_block(batch, BLOCK_BYTES);
        batch->free_len = BLOCK_BYTES;
    }
    batch->free_at += len;
    batch->free_len -= len;
    return batch->free_at - len;
}

Span batch_keep(Batch *batch, Span span)
{
    guint8 *copy = batch_reserve(batch, span.len);
    if (span.len > 0)
        memcpy(copy, span.data, span.len);
    return (Span){copy, span.len};
}

void batch_add(Batch *batch, const Cell *cell)
{
    if (batch->cells.at == NULL || batch->cells.len == batch->capacity) {
        batch->capacity = MAX(64, batch->capacity + batch->capacity / 2);
        batch->cells.at = g_renew(Cell, batch->cells.at, batch->capacity);
    }
    batch->cells.at[batch->cells.len++] = *cell;
    batch->bytes += sizeof(Cell);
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
