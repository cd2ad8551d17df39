/* Thrift1's scans and gets. They have no lower bound in time, so that is applied here. */
#include "backend/thrift/calls.h"
#include "backend/thrift/scanner.h"
#include "backend/thrift/thrift1_results.h"
#include "backend/thrift/thrift1_versions.h"

enum {
    /* Where few rows pass, the page's size says nothing of how many to look at. */
    SIFTING_FETCH = 1000,
    STICKINESS_TRIALS = 4,
    /* Beyond this many timestamps in a page, a scan for each costs more than a call for each row. */
    MOST_TIMESTAMPS_TO_SCAN = 4,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HScan, g_object_unref)

static gboolean read_scanner(Reading *reading, GError **error)
{
    Session *session = reading->session;
    h_hbase_client_send_scanner_get_list(session->client1, session->scanner, session->results_per_call, NULL);
    return read_results(reading, "scannerGetList", error);
}

static void add_columns(GPtrArray *names, const Query *query)
{
    for (guint i = 0; query->columns != NULL && i < query->columns->len; i++)
        g_ptr_array_add(names, column_spell(&g_array_index(query->columns, Column, i)));
}

static HScan *new_scan(const Query *query, Span start, Span stop, gint32 cells_per_result)
{
    HScan *scan = g_object_new(H_TYPE_SCAN, NULL);
    SET_OPTIONAL(scan, startRow, thrift_bytes(start));
    SET_OPTIONAL(scan, stopRow, thrift_bytes(stop));
    SET_OPTIONAL(scan, timestamp, query->until);
    SET_OPTIONAL(scan, sortColumns, TRUE);
    SET_OPTIONAL(scan, cacheBlocks, FALSE);
    add_columns(scan->columns, query);
    scan->__isset_columns = scan->columns->len > 0;
    if (query->filter != NULL)
        SET_OPTIONAL(scan, filterString, thrift_bytes(span_of_text(query->filter)));
    else
        SET_OPTIONAL(scan, batchSize, cells_per_result);
    return scan;
}

static gboolean open_scanner(Session *session, const GByteArray *table, const HScan *scan, gboolean raw,
                             GError **error)
{
    GCancellable *stop = session->connection.endpoint->stop;
    g_autoptr(GHashTable) attributes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GByteArray) yes = thrift_bytes(span_of_text("\x01"));
    if (raw)
        g_hash_table_insert(attributes, "_raw_", yes);
    if (!check_not_stopped(stop, error))
        return FALSE;
    /* A stop must not cut this call short: the scanner's id would be lost with it. */
    session->link->stop = NULL;
    h_hbase_if_scanner_open_with_scan(session->client1, &session->scanner, table, scan, attributes,
                                      &session->complaint, &session->failure);
    session->link->stop = stop;
    session->results_per_call = 1;
    session->scanner_open = session_finish(session, error);
    return session->scanner_open;
}

/* Whether the batch's last row may go on in the scanner's next result. Before HBase 1.4 a result also ends
 * inside a row where a region server's reply was full, and Thrift1 does not tell those releases from later
 * ones. */
static gboolean may_be_in_row(const Reading *reading)
{
    gboolean is_old = (reading->session->connection.endpoint->dialect & DIALECT_OLD) != 0;
    return reading->query->filter == NULL && (is_old || reading->cells_in_last_result == CELLS_PER_RESULT) &&
           span_equal(reading->row, batch_last(reading->batch)->row);
}

/* Reads on until a row is whole, the batch is full, or the scanner has ended. */
static gboolean read_until_found(Reading *reading, Page *page, GError **error)
{
    Session *session = reading->session;
    const Batch *batch = reading->batch;
    gboolean more, in_row;
    session->results_per_call = (gint32)results_of_page(page);
    do {
        if (!read_scanner(reading, error))
            return FALSE;
        more = reading->results >= (gsize)session->results_per_call;
        in_row = more && batch->cells.len > 0 && may_be_in_row(reading);
        scanner_resize_calls(session, reading->results, reading->bytes);
    } while (more && !reading->overflowed &&
             (batch->cells.len == 0 || (in_row && cell_same_row(batch->cells.at, batch_last(batch)))));
    page->overflowed = reading->overflowed;
    page->last_row_cut = reading->overflowed ? reading->last_row_cut : in_row;
    return TRUE;
}

static GArray *columns_of(Cells cells)
{
    GArray *columns = columns_new();
    for (const Cell *cell = cells.at; cell < cells.at + cells.len; cell++)
        g_array_append_vals(columns, &(Column){span_to_bytes(cell->family), span_to_bytes(cell->qualifier)},
                            1);
    return columns;
}

/* Unflags the cells of this timestamp whose column has a cell before it. */
static gboolean scan_before(Session *session, const GArray *columns, Cells newest, gint64 timestamp,
                            guint8 *lone, GError **error)
{
    Query earlier = {.columns = columns, .until = timestamp};
    g_autoptr(GBytes) stop = key_after(newest.at[newest.len - 1].row);
    g_autoptr(HScan) scan = new_scan(&earlier, newest.at->row, span_of_bytes(stop), CELLS_PER_RESULT);
    g_autoptr(Batch) found = batch_new();
    Reading reading = {.session = session, .query = &earlier, .batch = found, .most_bytes = G_MAXSIZE};
    SET_OPTIONAL(scan, filterString, thrift_bytes(span_of_text("KeyOnlyFilter()")));
    SET_OPTIONAL(scan, caching, SIFTING_FETCH);
    gboolean read = open_scanner(session, session->table, scan, FALSE, error);
    session->results_per_call = SIFTING_FETCH;
    for (gsize at = 0; read && (read = read_scanner(&reading, error)) && reading.results > 0;
         batch_clear(found)) {
        for (gsize i = 0; i < found->cells.len; i++) {
            while (at + 1 < newest.len && cell_compare_places(&newest.at[at], &found->cells.at[i]) < 0)
                at++;
            if (cell_compare_places(&newest.at[at], &found->cells.at[i]) == 0 &&
                newest.at[at].timestamp == timestamp)
                lone[at] = FALSE;
        }
    }
    scanner_close(session);
    return read;
}

/* Where a page's cells share their timestamps, a scan that ends just before each shows what is older. With no
 * `page` they are a part of a row. */
static gboolean add_versions_of_page(Session *session, const Query *query, Cells newest, Page *page,
                                     Batch *batch, GError **error)
{
    gint64 timestamps[MOST_TIMESTAMPS_TO_SCAN + 1];
    gsize count = 0;
    Cells whole = whole_rows_of(newest, page);
    for (gsize i = 0; i < whole.len && count <= MOST_TIMESTAMPS_TO_SCAN; i++) {
        gsize known = 0;
        while (known < count && timestamps[known] != newest.at[i].timestamp)
            known++;
        timestamps[known] = newest.at[i].timestamp;
        count += known == count;
    }
    gboolean pays = count <= MOST_TIMESTAMPS_TO_SCAN && whole.len > 4 * count;
    g_autofree guint8 *lone = pays ? memset(g_malloc(newest.len), TRUE, newest.len) : NULL;
    g_autoptr(GArray) of_part = pays && page == NULL ? columns_of(whole) : NULL;
    const GArray *columns = of_part != NULL ? of_part : query->columns;
    for (gsize i = 0; pays && i < count; i++) {
        if (timestamps[i] > query->since && !scan_before(session, columns, whole, timestamps[i], lone, error))
            return FALSE;
    }
    return versions_fetch(session, query, newest, lone, page, batch, error);
}

gboolean thrift1_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                      Batch *batch, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(HScan) scan = new_scan(query, key_range_start(range), key_range_stop(range), CELLS_PER_RESULT);
    g_autoptr(Batch) newest = batch_new();
    gboolean with_versions;
    SET_OPTIONAL(scan, caching,
                 query->since > 0 ? SIFTING_FETCH : (gint32)rows_per_fetch(results_of_page(page)));
    if (!versions_are_wanted(session, query, &with_versions, error) ||
        !open_scanner(session, session->table, scan, FALSE, error))
        return FALSE;
    Reading reading = {.session = session,
                       .query = query,
                       .batch = with_versions ? newest : batch,
                       .most_bytes = page->bytes};
    gboolean read = read_until_found(&reading, page, error);
    scanner_close(session);
    return read && backend_check_rows(range, reading.batch, error) &&
           (!with_versions || add_versions_of_page(session, query, newest->cells, page, batch, error));
}

/* Gets take no filter. */
static gboolean scan_each_key(Connection *connection, const Query *query, const Span *keys, Page *page,
                              Batch *batch, GError **error)
{
    g_autoptr(Batch) row = batch_new();
    for (gsize i = 0; i < page->rows && !page->overflowed; i++) {
        g_auto(KeyRange) range = key_range_of_row(keys[i]);
        Page one = {.rows = 1, .bytes = page->bytes};
        batch_clear(row);
        if (!thrift1_scan(connection, query, &range, &one, row, error))
            return FALSE;
        for (gsize c = 0; c < row->cells.len; c++)
            batch_add_copy(batch, &row->cells.at[c]);
        page->last_row_cut = one.overflowed;
        page->overflowed = one.overflowed || batch->bytes >= page->bytes;
    }
    return TRUE;
}

gboolean thrift1_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                     GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    g_autoptr(Batch) newest = batch_new();
    gboolean with_versions;
    page->overflowed = page->last_row_cut = FALSE;
    if (query->filter != NULL)
        return scan_each_key(connection, query, keys, page, batch, error);
    if (!versions_are_wanted(session, query, &with_versions, error))
        return FALSE;
    for (gsize i = 0; i < page->rows; i++)
        g_ptr_array_add(rows, thrift_bytes(keys[i]));
    add_columns(columns, query);

    Reading reading = {.session = session,
                       .query = query,
                       .batch = with_versions ? newest : batch,
                       .most_bytes = page->bytes};
    h_hbase_client_send_get_rows_with_columns_ts(session->client1, session->table, rows, columns,
                                                 query->until, NULL);
    if (!read_results(&reading, "getRowsWithColumnsTs", error))
        return FALSE;
    page->overflowed = reading.overflowed;
    page->last_row_cut = reading.last_row_cut;
    return !with_versions || versions_fetch(session, query, newest->cells, NULL, page, batch, error);
}

gboolean thrift1_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error)
{
    Session *session = (Session *)connection;
    Query query = QUERY_ANY_KEY;
    g_autoptr(HScan) scan = new_scan(&query, key_range_stop(range), key_range_start(range), 0);
    g_autoptr(Batch) batch = batch_new();
    Reading reading = {.session = session, .query = &query, .batch = batch, .most_bytes = G_MAXSIZE};
    SET_OPTIONAL(scan, reversed, TRUE);
    SET_OPTIONAL(scan, caching, 1);
    gboolean read = open_scanner(session, session->table, scan, TRUE, error) && read_scanner(&reading, error);
    scanner_close(session);
    *out_key = read && batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return read;
}

gboolean thrift1_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GBytes) stop = key_after(row);
    g_autoptr(HScan) scan = new_scan(query, row, span_of_bytes(stop), CELLS_PER_ROW_PART);
    session->row_query = query;
    return open_scanner(session, session->table, scan, FALSE, error);
}

/* The row's own scanner stays open meanwhile. */
static gboolean add_versions_of_part(Session *session, Cells newest, Batch *batch, GError **error)
{
    gint32 scanner = session->scanner;
    gboolean was_open = session->scanner_open;
    gboolean added = add_versions_of_page(session, session->row_query, newest, NULL, batch, error);
    session->scanner = scanner;
    session->scanner_open = was_open;
    return added;
}

gboolean thrift1_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(Batch) newest = batch_new();
    gboolean with_versions;
    if (!versions_are_wanted(session, session->row_query, &with_versions, error))
        return FALSE;
    Reading reading = {.session = session,
                       .query = session->row_query,
                       .batch = with_versions ? newest : batch,
                       .most_bytes = G_MAXSIZE};
    do {
        gsize before = batch->bytes;
        batch_clear(newest);
        if (!read_scanner(&reading, error) ||
            (with_versions && !add_versions_of_part(session, newest->cells, batch, error)))
            return FALSE;
        scanner_resize_calls(session, reading.results, MAX(reading.bytes, batch->bytes - before));
    } while (reading.results > 0 && batch->bytes < bytes);
    return TRUE;
}

void thrift1_close_row(Connection *connection)
{
    scanner_close((Session *)connection);
}

/* Every scan needs a scanner, and behind a load balancer its id could name a stranger's on another gateway.
 * Asking for no rows takes nothing from that one. */
gboolean thrift1_check_scanners_stay(Session *session, GError **error)
{
    Query query = QUERY_ALL;
    g_autoptr(HScan) scan = new_scan(&query, (Span){0}, (Span){0}, 1);
    g_autoptr(GByteArray) table = thrift_bytes(span_of_text("hbase:meta"));
    g_autoptr(Batch) batch = batch_new();
    Reading reading = {.session = session, .query = &query, .batch = batch};
    for (int trial = 0; trial < STICKINESS_TRIALS && open_scanner(session, table, scan, FALSE, NULL);
         trial++) {
        session->results_per_call = 0;
        if (!read_scanner(&reading, NULL) && !session->scanner_open)
            return fail(
                error, FERRY_ERROR_REFUSED,
                "this Thrift1 gateway loses a scanner between two calls, as behind a load balancer; list "
                "the gateways themselves, make the balancer sticky, or use Thrift2 or REST");
        scanner_close(session);
    }
    return TRUE;
}
