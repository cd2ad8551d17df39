/* Thrift1 stamps a whole call with one timestamp, so each timestamp takes a call of its own. */
#include "backend/thrift/calls.h"
#include "backend/thrift/request.h"

static int compare_timestamps(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    gint64 first = (*(const Cell *const *)a)->timestamp, second = (*(const Cell *const *)b)->timestamp;
    return (first > second) - (first < second);
}

/* A row's key as field `id`, and its mutations as the next. */
static void write_row(Link *link, guint8 id, const Cell *const *cells, gsize count, gboolean deletes)
{
    write_binary(link, id, cells[0]->row);
    write_list(link, id + 1, count);
    for (gsize i = 0; i < count; i++) {
        Span value = deletes ? (Span){0} : cells[i]->value;
        guint8 *at = link_reserve(link, cell_column_len(cells[i]) + value.len + 3 * (gsize)WIRE_FIELD_ROOM);
        at = wire_put_column(link, wire_put_bool(link, at, 1, deletes), 2, cells[i]);
        link_advance(link, wire_put_stop(wire_put_binary(link, at, 3, value)));
    }
}

/* For cells of one timestamp. Gives the method's name. A lone row has one of its own, which the gateway sends
 * on without handing it to the threads that send batches. */
static const char *write_call(Session *session, const Cell *const *cells, gsize count, gboolean deletes)
{
    Link *link = session->link;
    gsize rows = count_rows(cells, count);
    const char *method = rows == 1 ? "mutateRowTs" : "mutateRowsTs";
    begin_call(session, method);
    if (rows == 1) {
        write_row(link, 2, cells, count, deletes);
    } else {
        write_list(link, 2, rows);
        for (gsize at = 0, length; at < count; at += length) {
            length = row_length(cells + at, count - at);
            write_row(link, 1, cells + at, length, deletes);
            write_stop(link);
        }
    }
    write_i64(link, rows == 1 ? 4 : 3, cells[0]->timestamp);
    write_stop(link);
    link_end_message(link);
    return method;
}

static gsize count_of_timestamp(const Cell *const *cells, gsize left)
{
    gsize count = 1;
    while (count < left && cells[count]->timestamp == cells[0]->timestamp)
        count++;
    return count;
}

static gboolean mutate(Session *session, const Cell *const *given, gsize count, gboolean deletes,
                       GError **error)
{
    gsize depth = session->link->channel->pipeline_depth;
    g_autofree const char **methods = g_new(const char *, depth);
    g_autofree const Cell **cells = g_memdup2((gconstpointer)given, count * sizeof(gpointer));
    /* The sort is stable, which keeps rows together. */
    g_qsort_with_data((gconstpointer)cells, (gint)count, sizeof(gpointer), compare_timestamps, NULL);
    for (gsize at = 0; at < count;) {
        gsize calls = 0;
        for (gsize length; at < count && calls < depth; at += length) {
            length = count_of_timestamp(cells + at, count - at);
            methods[calls++] = write_call(session, cells + at, length, deletes);
        }
        gsize request_bytes = session->link->out_len;
        link_send(session->link);
        for (gsize i = 0; i < calls; i++) {
            GError *cause = NULL;
            session_begin_reply(session, methods[i], T_VOID);
            if (!session_end_reply(session, &cause)) {
                session->connection.broken |= i + 1 < calls;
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
