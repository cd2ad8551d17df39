/* Reads Thrift1's rows and cells into batches. */
#pragma once

#include "backend/thrift/session.h"

/* The reading of one list<TRowResult>. It is read to its end even if the batch is full, since the scanner
 * must be closed on the same connection. */
typedef struct {
    Session *session;
    const Query *query;
    Batch *batch;
    gsize most_bytes;
    gsize results, bytes, cells_in_last_result;
    gboolean overflowed, last_row_cut;
    Batch *passing; /* for cells that may not be kept */
    Span row;
} Reading;

/* Reads the reply to `method`, and leaves out the cells from before the query's `since`. */
gboolean read_results(Reading *reading, const char *method, GError **error);

/* Reads a TCell's value and timestamp. */
void read_cell_contents(Session *session, Batch *batch, Cell *cell);
