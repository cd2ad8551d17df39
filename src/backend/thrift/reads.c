/* Scans and gets. A page of a range is one call that leaves no scanner behind, so it survives a restarted
 * gateway and cannot leak. Only a row that is read in parts holds a scanner, for its consistent view. */
#include "backend/thrift/calls.h"
#include "backend/thrift/scanner.h"
#include "core/units.h"

static void add_columns(GPtrArray *wire_columns, const Query *query)
{
    for (guint i = 0; query->columns != NULL && i < query->columns->len; i++) {
        const Column *column = &g_array_index(query->columns, Column, i);
        HTColumn *wire = g_object_new(H_TYPE_T_COLUMN, NULL);
        wire->family = thrift_bytes(span_of_bytes(column->family));
        if (column->qualifier != NULL && !query->raw)
            SET_OPTIONAL(wire, qualifier, thrift_bytes(span_of_bytes(column->qualifier)));
        g_ptr_array_add(wire_columns, wire);
    }
}

/* TScan and TGet name these fields alike but are different types. */
#define APPLY_QUERY(request, query)                                                                          \
    G_STMT_START                                                                                             \
    {                                                                                                        \
        add_columns((request)->columns, query);                                                              \
        (request)->__isset_columns = (request)->columns->len > 0;                                            \
        (request)->timeRange->minStamp = (query)->since;                                                     \
        (request)->timeRange->maxStamp = (query)->until;                                                     \
        (request)->__isset_timeRange = (query)->since > 0 || (query)->until < G_MAXINT64;                    \
        SET_OPTIONAL(request, maxVersions, (gint32)(query)->versions);                                       \
        SET_OPTIONAL(request, cacheBlocks, FALSE);                                                           \
        if ((query)->filter != NULL)                                                                         \
            SET_OPTIONAL(request, filterString, thrift_bytes(span_of_text((query)->filter)));                \
        (request)->__isset_attributes = (query)->raw;                                                        \
        g_hash_table_insert((request)->attributes, g_strdup("_raw_"), thrift_bytes(span_of_text("\x01")));   \
    }                                                                                                        \
    G_STMT_END

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HTScan, g_object_unref)

static HTScan *new_scan(Session *session, const Query *query, Span start, Span stop, gint32 cells_per_result)
{
    HTScan *scan = g_object_new(H_TYPE_T_SCAN, NULL);
    APPLY_QUERY(scan, query);
    session->results.raw = query->raw && !borrows_schema(&session->connection);
    SET_OPTIONAL(scan, startRow, thrift_bytes(start));
    SET_OPTIONAL(scan, stopRow, thrift_bytes(stop));
    /* Filters that judge whole rows cannot work on parts of them. */
    if (query->filter == NULL && cells_per_result > 0)
        SET_OPTIONAL(scan, batchSize, cells_per_result);
    return scan;
}

static gboolean begin_results(Session *session, const char *method)
{
    if (!session_begin_reply(session, method, T_LIST))
        return FALSE;
    results_begin(&session->results, session->link);
    return TRUE;
}

static gboolean read_page(Session *session, const char *method, Page *page, Batch *batch, GError **error)
{
    page->overflowed = page->last_row_cut = FALSE;
    if (!begin_results(session, method))
        return session_end_reply(session, error);
    batch_expect(batch, MIN(MIN(session->results.count, page->rows) * page->cells_per_row,
                            page->bytes / 2 / sizeof(Cell)));
    if (!results_read(&session->results, session->protocol, page->bytes, batch)) {
        Span unread_row = {session->results.row, session->results.row_len};
        page->overflowed = session->connection.broken = TRUE;
        page->last_row_cut = span_equal(batch_last(batch)->row, unread_row);
        return TRUE;
    }
    return session_end_reply(session, error);
}

static gboolean scan_page(Session *session, HTScan *scan, gint32 results, Page *page, Batch *batch,
                          GError **error)
{
    SET_OPTIONAL(scan, limit, (gint32)page->rows);
    SET_OPTIONAL(scan, caching,
                 borrows_schema(&session->connection) ? (gint32)rows_per_fetch((gsize)results) : results);
    /* A streaming read reopens every store file, which a page is too short to repay. */
    SET_OPTIONAL(scan, readType, H_T_READ_TYPE_PREAD);
    h_t_h_base_service_client_send_get_scanner_results(session->client, session->table, scan, results, NULL);
    return read_page(session, "getScannerResults", page, batch, error);
}

gboolean thrift2_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                      Batch *batch, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(HTScan) scan =
        new_scan(session, query, key_range_start(range), key_range_stop(range), CELLS_PER_RESULT);
    /* A gateway of that age ignores a scan's limit. Before HBase 1.4 it also ends a result inside a row where
     * a region server's reply was full, so only a result beyond a row shows that the row is whole. */
    gboolean is_old = borrows_schema(connection);
    gsize results =
        1 + (is_old ? results_of_page(page) : page->rows * (1 + page->cells_per_row * 2 / CELLS_PER_RESULT));
    if (!scan_page(session, scan, (gint32)MIN(results, G_MAXINT32), page, batch, error))
        return FALSE;
    if (batch->cells.len == 0)
        return TRUE;
    if (!backend_check_rows(range, batch, error))
        return FALSE;

    /* A row that fills its last result exactly looks unfinished. It is doubted only if that costs little. */
    gboolean may_go_on =
        is_old || session->results.partial || session->results.cells_in_last_result == CELLS_PER_RESULT;
    gboolean only_row = cell_same_row(batch->cells.at, batch_last(batch));
    if (!page->overflowed)
        page->last_row_cut =
            may_go_on && (session->results.count >= results || (session->results.partial && !only_row));
    return TRUE;
}

gboolean thrift2_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error)
{
    Query query = QUERY_ANY_KEY;
    g_autoptr(HTScan) scan =
        new_scan((Session *)connection, &query, key_range_stop(range), key_range_start(range), 0);
    g_autoptr(Batch) batch = batch_new();
    Page page = {.rows = 1, .bytes = MIB};
    SET_OPTIONAL(scan, reversed, TRUE);
    if (!scan_page((Session *)connection, scan, 1, &page, batch, error))
        return FALSE;
    *out_key = batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return TRUE;
}

/* One TGet is written again and again with another key, since making each anew costs microseconds. */
static void send_gets(Session *session, const Query *query, const Span *keys, gsize count)
{
    ThriftProtocol *protocol = session->protocol;
    Link *link = session->link;
    HTGet *get = g_object_new(H_TYPE_T_GET, NULL);
    APPLY_QUERY(get, query);
    session->results.raw = query->raw;
    get->row = g_byte_array_new();

    thrift_protocol_write_message_begin(protocol, "getMultiple", T_CALL, 0, NULL);
    guint8 *at = link_reserve(link, session->table->len + 2 * WIRE_FIELD_ROOM);
    at = wire_put_binary(link, at, 1, span_of_thrift_bytes(session->table));
    link_advance(link, wire_put_list(link, at, 2, count));
    for (gsize i = 0; i < count; i++) {
        g_byte_array_append(g_byte_array_set_size(get->row, 0), keys[i].data, (guint)keys[i].len);
        thrift_struct_write(THRIFT_STRUCT(get), protocol, NULL);
    }
    link_advance(link, wire_put_stop(link_reserve(link, 1)));
    link_end_message(link);
    link_send(link);
    g_object_unref(get);
}

gboolean thrift2_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                     GError **error)
{
    Session *session = (Session *)connection;
    send_gets(session, query, keys, page->rows);
    if (!read_page(session, "getMultiple", page, batch, error))
        return FALSE;
    return session->results.count == page->rows ||
           fail(error, FERRY_ERROR_GARBLED, "the reply has %zu rows for %zu keys", session->results.count,
                page->rows);
}

/* A load balancer may send each call elsewhere, so over HTTP the row is one reply, which is read in parts. */
static gboolean ask_for_whole_row(Session *session, HTScan *scan, GError **error)
{
    h_t_h_base_service_client_send_get_scanner_results(session->client, session->table, scan, 1, NULL);
    session->reply_pending = begin_results(session, "getScannerResults");
    return session->reply_pending || session_end_reply(session, error);
}

gboolean thrift2_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GBytes) stop = key_after(row);
    g_autoptr(HTScan) scan =
        new_scan(session, query, row, span_of_bytes(stop), session->web != NULL ? 0 : CELLS_PER_ROW_PART);
    if (!check_not_stopped(connection->endpoint->stop, error))
        return FALSE;
    if (session->web != NULL)
        return ask_for_whole_row(session, scan, error);

    /* A stop must not cut this call short: the scanner's id would be lost with it. */
    session->link->stop = NULL;
    h_t_h_base_service_if_open_scanner(session->client, &session->scanner, session->table, scan,
                                       &session->complaint, &session->failure);
    session->link->stop = connection->endpoint->stop;
    session->results_per_call = 1;
    session->reply_pending = FALSE;
    session->scanner_open = session_finish(session, error);
    return session->scanner_open;
}

gboolean thrift2_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    Session *session = (Session *)connection;
    while (batch->bytes < bytes && (session->scanner_open || session->reply_pending)) {
        gsize before = batch->bytes;
        if (!session->reply_pending) {
            h_t_h_base_service_client_send_get_scanner_rows(session->client, session->scanner,
                                                            session->results_per_call, NULL);
            if (!begin_results(session, "getScannerRows"))
                return session_end_reply(session, error);
            session->reply_bytes = 0;
        }
        session->reply_pending = !results_read(&session->results, session->protocol, bytes, batch);
        session->reply_bytes += batch->bytes - before;
        if (session->reply_pending)
            break;
        if (!session_end_reply(session, error))
            return FALSE;
        if (session->results.count == 0)
            break;
        scanner_resize_calls(session, session->results.count, session->reply_bytes);
    }
    return TRUE;
}

static void discard_reply(Session *session)
{
    g_autoptr(Batch) unwanted = batch_new();
    while (!results_read(&session->results, session->protocol, MIB, unwanted))
        batch_clear(unwanted);
    session_end_reply(session, NULL);
}

void thrift2_close_row(Connection *connection)
{
    Session *session = (Session *)connection;
    if (session->reply_pending && !connection->broken)
        discard_reply(session);
    session->reply_pending = FALSE;
    scanner_close(session);
}
