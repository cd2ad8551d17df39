/* Puts, checked puts and deletes. */
#include "backend/thrift/calls.h"
#include "backend/thrift/request.h"

static gboolean share_timestamp(const Cell *const *cells, gsize count)
{
    for (gsize i = 1; i < count; i++) {
        if (cells[i]->timestamp != cells[0]->timestamp)
            return FALSE;
    }
    return TRUE;
}

/* A TPut of one row's cells. The gateway pays for each field, so a shared timestamp is sent once. */
static void write_put(Link *link, const Cell *const *cells, gsize count)
{
    gboolean shared = share_timestamp(cells, count);
    write_binary(link, 1, cells[0]->row);
    write_list(link, 2, count);
    for (gsize i = 0; i < count; i++) {
        guint8 *at = link_reserve(link, cell_size(cells[i]) + 4 * (gsize)WIRE_FIELD_ROOM);
        at = wire_put_binary(link, at, 1, cells[i]->family);
        at = wire_put_binary(link, at, 2, cells[i]->qualifier);
        at = wire_put_binary(link, at, 3, cells[i]->value);
        link_advance(link, wire_put_stop(shared ? at : wire_put_i64(link, at, 4, cells[i]->timestamp)));
    }
    if (shared)
        write_i64(link, 3, cells[0]->timestamp);
    write_stop(link);
}

gboolean thrift2_put(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    Session *session = (Session *)connection;
    Link *link = session->link;
    begin_call(session, "putMultiple");
    write_list(link, 2, count_rows(cells, count));
    for (gsize at = 0, length; at < count; at += length) {
        length = row_length(cells + at, count - at);
        write_put(link, cells + at, length);
    }
    write_stop(link);
    link_end_message(link);
    gsize request_bytes = link->out_len;
    link_send(link);

    GError *cause = NULL;
    session_begin_reply(session, "putMultiple", T_VOID);
    return session_end_reply(session, &cause) || fail_to_write(session, request_bytes, cause, error);
}

static void write_check_and_put(Session *session, const CheckedPut *put)
{
    Link *link = session->link;
    begin_call(session, "checkAndPut");
    write_binary(link, 2, put->cells[0]->row);
    write_binary(link, 3, put->cells[0]->family);
    write_binary(link, 4, put->cells[0]->qualifier);
    /* To HBase, expecting an empty value is expecting none. */
    write_binary(link, 5, put->expected != NULL ? put->expected->value : (Span){0});
    link_advance(link, wire_put_field(link, link_reserve(link, WIRE_FIELD_ROOM), 6, T_STRUCT));
    write_put(link, put->cells, put->count);
    write_stop(link);
    link_end_message(link);
}

gboolean thrift2_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error)
{
    Session *session = (Session *)connection;
    gsize depth = session->link->channel->pipeline_depth;
    for (gsize first = 0; first < count; first += depth) {
        gsize end = MIN(count, first + depth);
        for (gsize i = first; i < end; i++)
            write_check_and_put(session, &puts[i]);
        gsize request_bytes = session->link->out_len;
        link_send(session->link);

        for (gsize i = first; i < end; i++) {
            GError *cause = NULL;
            /* A repeat of a put that was applied fails its own check. */
            if (session_begin_reply(session, "checkAndPut", T_BOOL))
                puts[i].applied |= wire_read_bool(session->link, &session->reply_field);
            if (!session_end_reply(session, &cause)) {
                connection->broken |= i + 1 < end;
                return fail_to_write(session, request_bytes, cause, error);
            }
        }
    }
    return TRUE;
}

static HTDeleteType delete_type(const Cell *cell)
{
    switch (cell->type) {
    case CELL_DELETE_COLUMN:
        return H_T_DELETE_TYPE_DELETE_COLUMNS;
    case CELL_DELETE_FAMILY:
        return H_T_DELETE_TYPE_DELETE_FAMILY;
    case CELL_DELETE_FAMILY_VERSION:
        return H_T_DELETE_TYPE_DELETE_FAMILY_VERSION;
    default:
        return H_T_DELETE_TYPE_DELETE_COLUMN;
    }
}

gboolean thrift2_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) deletes = g_ptr_array_new_with_free_func(g_object_unref);
    g_autoptr(GPtrArray) undone = g_ptr_array_new_with_free_func(g_object_unref);
    HTDelete *delete = NULL;

    /* A TDelete gets its first column as it is made: with none it would delete the whole row. */
    for (gsize i = 0; i < count; i++) {
        const Cell *cell = cells[i];
        /* Of several family markers in one TDelete only the last would survive. */
        if (delete == NULL || !cell_same_row(cell, cells[i - 1]) || delete->deleteType != delete_type(cell) ||
            cell_is_family_marker(cell)) {
            delete = g_object_new(H_TYPE_T_DELETE, NULL);
            delete->row = thrift_bytes(cell->row);
            delete->__isset_columns = TRUE;
            SET_OPTIONAL(delete, deleteType, delete_type(cell));
            g_ptr_array_add(deletes, delete);
        }
        HTColumn *column = g_object_new(H_TYPE_T_COLUMN, NULL);
        column->family = thrift_bytes(cell->family);
        if (!cell_is_family_marker(cell))
            SET_OPTIONAL(column, qualifier, thrift_bytes(cell->qualifier));
        SET_OPTIONAL(column, timestamp, cell->timestamp);
        g_ptr_array_add(delete->columns, column);
    }
    h_t_h_base_service_if_delete_multiple(session->client, &undone, session->table, deletes,
                                          &session->complaint, &session->failure);
    return session_finish(session, error) &&
           (undone->len == 0 ||
            fail(error, FERRY_ERROR_TRANSIENT, "the gateway left %u deletes undone", undone->len));
}
