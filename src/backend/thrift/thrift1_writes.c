/* Thrift1 stamps a whole call with one timestamp, so each timestamp takes a call of its own. */
#include "backend/thrift/calls.h"
#include "backend/thrift/request.h"

static int compare_timestamps(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    gint64 first = (*(const Cell *const *)a)->timestamp, second = (*(const Cell *const *)b)->timestamp;
    return (first > second) - (first < second);
}

static void write_row(Link *link, const Cell *const *cells, gsize count, gboolean deletes)
{
    write_binary(link, 1, cells[0]->row);
    write_list(link, 2, count);
    for (gsize i = 0; i < count; i++) {
        Span value = deletes ? (Span){0} : cells[i]->value;
        guint8 *at = link_reserve(link, cell_column_len(cells[i]) + value.len + 3 * (gsize)WIRE_FIELD_ROOM);
        at = wire_put_column(link, wire_put_bool(link, at, 1, deletes), 2, cells[i]);
        link_advance(link, wire_put_stop(wire_put_binary(link, at, 3, value)));
    }
    write_stop(link);
}

/* Writes the call for the first timestamp, and gives the number of its cells. */
static gsize write_call(Session *session, const Cell *const *cells, gsize left, gboolean deletes)
{
    gsize count = 1;
    while (count < left && cells[count]->timestamp == cells[0]->timestamp)
        count++;
    begin_call(session, "mutateRowsTs");
    write_list(session->link, 2, count_rows(cells, count));
    for (gsize at = 0, length; at < count; at += length) {
        length = row_length(cells + at, count - at);
        write_row(session->link, cells + at, length, deletes);
    }
    write_i64(session->link, 3, cells[0]->timestamp);
    write_stop(session->link);
    link_end_message(session->link);
    return count;
}

static gboolean mutate(Session *session, const Cell *const *given, gsize count, gboolean deletes,
                       GError **error)
{
    g_autofree const Cell **cells = g_memdup2((gconstpointer)given, count * sizeof(gpointer));
    /* The sort is stable, which keeps rows together. */
    g_qsort_with_data((gconstpointer)cells, (gint)count, sizeof(gpointer), compare_timestamps, NULL);
    for (gsize at = 0; at < count;) {
        gsize calls = 0;
        for (; at < count && calls < session->link->channel->pipeline_depth; calls++)
            at += write_call(session, cells + at, count - at, deletes);
        gsize request_bytes = session->link->out_len;
        link_send(session->link);
        while (calls-- > 0) {
            GError *cause = NULL;
            session_begin_reply(session, "mutateRowsTs", T_VOID);
            if (!session_end_reply(session, &cause)) {
                session->connection.broken |= calls > 0;
                return fail_to_write(session, request_bytes, cause, error);
            }
        }
    }
    return TRUE;
}

gboolean thrift1_put(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    return mutate((Session *)connection, cells, count, FALSE, error);
}

gboolean thrift1_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    return mutate((Session *)connection, cells, count, TRUE, error);
}
