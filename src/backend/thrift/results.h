/* Reads a list<TResult> into batches. It can stop between any two cells, so that no reply is held whole. */
#pragma once

#include "backend/thrift/wire.h"

typedef struct {
    gboolean raw; /* set by the caller: a cell must say whether it is a marker */
    gsize count;  /* of the list */
    gsize results_left, cells_left;
    gboolean in_result;
    gboolean partial; /* the last result's own flag */
    gsize cells_in_last_result;
    /* private */
    Field field;
    gsize row_len;
    guint8 row[ROW_KEY_MAX];
} Results;

void results_begin(Results *results, Link *link);

/* Appends cells until the batch has grown to `bytes`. Returns TRUE at the list's end, and after a failure. */
gboolean results_read(Results *results, ThriftProtocol *protocol, gsize bytes, Batch *batch);

/* Passes over a field that hbferry has no use for. */
void results_skip_field(ThriftProtocol *protocol, const Field *field);
