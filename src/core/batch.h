/* Cells and the bytes they point to, freed as a whole. There is no allocation per cell. */
#pragma once

#include "core/cell.h"

typedef struct {
    Cells cells;
    gsize bytes; /* the memory in use, index included */
    /* private */
    gsize capacity;
    GPtrArray *blocks;
    guint8 *free_at;
    gsize free_len;
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
void batch_clear(Batch *batch);

/* Makes room in the index, which saves moving it as it grows. */
void batch_expect(Batch *batch, gsize cells);

/* The slow halves of the two functions below. */
guint8 *batch_reserve_block(Batch *batch, gsize len);
void batch_grow_index(Batch *batch);

/* Room that stays where it is until the batch is cleared. */
static inline guint8 *batch_reserve(Batch *batch, gsize len)
{
    batch->bytes += len;
    if (G_UNLIKELY(len >= batch->free_len))
        return batch_reserve_block(batch, len);
    batch->free_at += len;
    batch->free_len -= len;
    return batch->free_at - len;
}

/* Appends a cell whose bytes the batch holds already. Pointers to earlier cells may move. */
static inline void batch_add(Batch *batch, const Cell *cell)
{
    if (G_UNLIKELY(batch->cells.at == NULL || batch->cells.len == batch->capacity))
        batch_grow_index(batch);
    batch->cells.at[batch->cells.len++] = *cell;
    batch->bytes += sizeof(Cell);
}

Span batch_keep(Batch *batch, Span span);

/* Appends a cell with a copy of its bytes. */
void batch_add_copy(Batch *batch, const Cell *cell);

static inline Cell *batch_last(const Batch *batch)
{
    return batch->cells.len > 0 ? &batch->cells.at[batch->cells.len - 1] : NULL;
}

void batch_drop_last_row(Batch *batch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
