/* REST's CellSet in Protocol Buffers. It is read as it comes, and can stop between any two cells, which
 * protobuf-c cannot. */
#pragma once

#include "backend/http.h"
#include "core/batch.h"
#include "core/key_range.h"

#define CELL_SET_TYPE "application/x-protobuf"

typedef struct {
    HttpClient *http;
    gboolean ended;
    /* private */
    Span unread;
    GError *error;
    guint64 position, row_end;
    gboolean row_is_kept;
    gsize row_len;
    guint8 row[ROW_KEY_MAX];
} CellSetReader;

void cell_set_begin(CellSetReader *reader, HttpClient *http);

/* Appends cells until the batch has grown to `bytes`, or the set has ended. */
gboolean cell_set_read(CellSetReader *reader, gsize bytes, Batch *batch, GError **error);

/* Whether the last row that was read has more cells. */
static inline gboolean cell_set_is_in_row(const CellSetReader *reader)
{
    return reader->position < reader->row_end;
}

/* Replaces the message with these cells, of which those of one row are adjacent. */
void cell_set_write(GByteArray *message, const Cell *const *cells, gsize count);
