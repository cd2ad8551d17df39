/* One row of one table, read in parts that end between columns. It does not retry: a row that is lost
 * part-way must be read again from its start. */
#pragma once

#include "engine/pager.h"

/* Renames put a row's columns out of order, but keep the order among the cells of one route. So a wide row is
 * read once for each route, as a lane. */
typedef struct {
    const Selection *selection;
    const Rename *route;
} Lane;

typedef struct {
    Pager *pager; /* NULL for a stream that is always empty */
    Lane lane;
    gboolean is_target;
    Connection *connection;
    Batch *buffer; /* the lane's cells, under this table's names, that have not been taken */
    Batch *family_markers;
    gsize passed; /* of the buffer, by row_stream_seek() */
    gboolean ended;
    GError *error;
} RowStream;

/* Failures are left in `stream->error`. */
gboolean row_stream_open(RowStream *stream, Span row);
void row_stream_clear(RowStream *stream);

/* Reads on until the buffer has a part's worth of whole columns, or the row has ended. A column that alone
 * is larger sheds its values. */
gboolean row_stream_fill(RowStream *stream);

/* The first cell of the column that may be incomplete; NULL once the row has ended. */
const Cell *row_stream_frontier(const RowStream *stream);

/* Orders the cells of a lane, under either table's names. */
int lane_compare(const Lane *lane, const Cell *a, const Cell *b);

/* The cells before `frontier` (NULL for all), after the markers of the family that they continue. */
Batch *row_stream_take(RowStream *stream, const Cell *frontier);

/* Reads on to a cell of the lane, and gives the put at its timestamp, or NULL. Only goes forward. */
gboolean row_stream_seek(RowStream *stream, const Cell *wanted, const Cell **out_found);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowStream, row_stream_clear)
