/* REST's CellSet in Protocol Buffers. It is read as it comes, and can stop between any two cells, which
 * protobuf-c cannot. */
#pragma once

#include "core/batch.h"
#include "core/error.h"
#include "core/key_range.h"

#define CELL_SET_TYPE "application/x-protobuf"

/* Gives more of the message, valid until the next call; nothing at its end. */
typedef gboolean (*NextPiece)(gpointer source, Span *out_piece, GError **error);

typedef struct {
    gboolean ended;
    /* private */
    NextPiece next;
    gpointer source;
    Span unread;
    GError *error;
    guint64 position, row_end;
    gboolean row_is_kept;
    gsize row_len;
    guint8 row[ROW_KEY_MAX];
} CellSetReader;

void cell_set_begin(CellSetReader *reader, NextPiece next, gpointer source);

/* Appends cells until the batch has grown to `bytes`, or the set has ended. */
gboolean cell_set_read(CellSetReader *reader, gsize bytes, Batch *batch, GError **error);

/* Whether the last row that was read has more cells. */
static inline gboolean cell_set_is_in_row(const CellSetReader *reader)
{
    return reader->position < reader->row_end;
}

/* Replaces the message with these cells, of which those of one row are adjacent. */
void cell_set_write(GByteArray *message, const Cell *const *cells, gsize count);
