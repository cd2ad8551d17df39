#include "engine/pipeline/row_stream.h"

gboolean row_stream_open(RowStream *stream, Span row)
{
    stream->buffer = batch_new();
    stream->family_markers = batch_new();
    stream->ended = stream->pager == NULL;
    if (stream->ended)
        return TRUE;
    stream->connection = table_borrow(stream->pager->table, &stream->error);
    return stream->connection != NULL && stream->connection->endpoint->backend->open_row(
                                             stream->connection, &stream->pager->query, row, &stream->error);
}

static void release(RowStream *stream)
{
    if (stream->connection != NULL) {
        stream->connection->endpoint->backend->close_row(stream->connection);
        table_give_back(stream->pager->table, g_steal_pointer(&stream->connection));
    }
}

void row_stream_clear(RowStream *stream)
{
    release(stream);
    g_clear_pointer(&stream->buffer, batch_free);
    g_clear_pointer(&stream->family_markers, batch_free);
    g_clear_error(&stream->error);
}

int lane_compare(const Lane *lane, const Cell *a, const Cell *b)
{
    if (lane->route == NULL)
        return cell_compare_columns(a, b);
    return lane->route->from.qualifier == NULL ? span_compare(a->qualifier, b->qualifier) : 0;
}

static gboolean is_in_lane(const RowStream *stream, const Cell *cell)
{
    const Lane *lane = &stream->lane;
    if (lane->route != NULL && cell_is_family_marker(cell))
        return span_equal(cell->family, span_of_bytes(stream->is_target ? lane->route->to.family
                                                                        : lane->route->from.family));
    return lane->route ==
           (stream->is_target ? selection_route_to : selection_route_from)(lane->selection, cell);
}

static gboolean read_more(RowStream *stream)
{
    g_autoptr(Batch) fresh = batch_new();
    if (!stream->connection->endpoint->backend->read_row(stream->connection, stream->pager->page_bytes / 4,
                                                         fresh, &stream->error))
        return FALSE;
    for (gsize i = 0; i < fresh->cells.len; i++) {
        if (is_in_lane(stream, &fresh->cells.at[i]))
            batch_add_copy(stream->buffer, &fresh->cells.at[i]);
    }
    stream->ended = fresh->cells.len == 0;
    if (stream->ended)
        release(stream);
    return TRUE;
}

static void keep_only(RowStream *stream, Cells cells)
{
    Batch *kept = batch_new();
    for (gsize i = 0; i < cells.len; i++)
        batch_add_copy(kept, &cells.at[i]);
    batch_free(stream->buffer);
    stream->buffer = kept;
}

/* The newest put keeps its value, which a checked put may have to name. */
static void shed_values(RowStream *stream)
{
    Cells cells = stream->buffer->cells;
    gboolean passed_a_put = FALSE;
    for (gsize i = 0; i < cells.len; i++) {
        if (passed_a_put)
            cell_shed_value(&cells.at[i]);
        passed_a_put |= !cell_is_marker(&cells.at[i]);
    }
    keep_only(stream, cells);
}

gboolean row_stream_fill(RowStream *stream)
{
    gsize part_bytes = stream->ended ? 0 : stream->pager->page_bytes / 2, shed_at = 2 * part_bytes;
    while (!stream->ended) {
        const Batch *buffer = stream->buffer;
        if (buffer->bytes >= part_bytes &&
            lane_compare(&stream->lane, buffer->cells.at, batch_last(buffer)) < 0)
            break;
        if (buffer->bytes >= shed_at) {
            shed_values(stream);
            shed_at =
                stream->buffer->bytes + MAX(2 * part_bytes, stream->buffer->cells.len * sizeof(Cell) / 2);
        }
        if (!read_more(stream))
            return FALSE;
    }
    return TRUE;
}

const Cell *row_stream_frontier(const RowStream *stream)
{
    return stream->ended ? NULL : batch_last(stream->buffer);
}

Batch *row_stream_take(RowStream *stream, const Cell *frontier)
{
    Batch *part = batch_new();
    Cells left = stream->buffer->cells, markers = stream->family_markers->cells;
    for (gsize i = 0; i < markers.len; i++)
        batch_add_copy(part, &markers.at[i]);
    for (; left.len > 0 && (frontier == NULL || lane_compare(&stream->lane, left.at, frontier) < 0);
         cells_take(&left, 1)) {
        if (cell_is_family_marker(left.at)) {
            const Cell *carried = batch_last(stream->family_markers);
            if (carried != NULL && !span_equal(carried->family, left.at->family))
                batch_clear(stream->family_markers);
            batch_add_copy(stream->family_markers, left.at);
        }
        batch_add_copy(part, left.at);
    }
    keep_only(stream, left);
    return part;
}

gboolean row_stream_seek(RowStream *stream, const Cell *wanted, const Cell **out_found)
{
    *out_found = NULL;
    for (;;) {
        Cells cells = stream->buffer->cells;
        for (; stream->passed < cells.len; stream->passed++) {
            const Cell *cell = &cells.at[stream->passed];
            int order = lane_compare(&stream->lane, cell, wanted);
            if (order < 0 || (order == 0 && (cell->timestamp > wanted->timestamp || cell_is_marker(cell))))
                continue;
            *out_found = order == 0 && cell->timestamp == wanted->timestamp ? cell : NULL;
            return TRUE;
        }
        if (stream->ended)
            return TRUE;
        batch_clear(stream->buffer);
        stream->passed = 0;
        if (!read_more(stream))
            return FALSE;
    }
}
