#include "backend/native/scanner.h"

#include "backend/native/filter.h"

#define CLOSE_TIMEOUT (2 * G_TIME_SPAN_SECOND)

/* The server takes each mention of a family in addition to the others, so a whole family must come alone. */
static gboolean wants_whole_family(const Query *query, GBytes *family)
{
    for (guint i = 0; i < query->columns->len; i++) {
        const Column *column = &g_array_index(query->columns, Column, i);
        if (column->qualifier == NULL && g_bytes_equal(column->family, family))
            return TRUE;
    }
    return query->raw;
}

static void add_columns(WireQuery *wire, const Query *query)
{
    gsize count = wire->scan.n_columns = query->columns->len;
    Hb__Column *columns = (gpointer)batch_reserve(wire->arena, count * sizeof(Hb__Column));
    ProtobufCBinaryData *qualifiers = (gpointer)batch_reserve(wire->arena, count * sizeof *qualifiers);
    wire->scan.columns = (gpointer)batch_reserve(wire->arena, count * sizeof(gpointer));
    for (gsize i = 0; i < count; i++) {
        const Column *column = &g_array_index(query->columns, Column, i);
        hb__column__init(wire->scan.columns[i] = &columns[i]);
        columns[i].family = wire_bytes(span_of_bytes(column->family));
        qualifiers[i] = wire_bytes(span_of_bytes(column->qualifier));
        columns[i].qualifiers = &qualifiers[i];
        columns[i].n_qualifiers = column->qualifier != NULL && !wants_whole_family(query, column->family);
    }
}

gboolean wire_query_init(WireQuery *wire, const Query *query, GError **error)
{
    *wire = (WireQuery){HB__SCAN__INIT, HB__GET__INIT, batch_new(), .time_range = HB__TIME_RANGE__INIT};
    Hb__Scan *scan = &wire->scan;
    if (query->columns != NULL)
        add_columns(wire, query);
    if (query->filter != NULL) {
        g_autofree char *class_name = NULL;
        wire->filter_message = filter_compile(query->filter, &class_name, error);
        if (wire->filter_message == NULL)
            return FALSE;
        wire->filter =
            wire_pair(batch_keep(wire->arena, span_of_text(class_name)), span_of_bytes(wire->filter_message));
        scan->filter = &wire->filter;
    }
    wire->raw = wire_pair(span_of_text("_raw_"), span_of_text("\xFF"));
    wire->attributes[0] = &wire->raw;
    wire->time_range.since = (guint64)query->since;
    wire->time_range.until = (guint64)query->until;

    wire->get.columns = scan->columns;
    wire->get.n_columns = scan->n_columns;
    wire->get.filter = scan->filter;
    wire->get.attributes = scan->attributes = wire->attributes;
    wire->get.n_attributes = scan->n_attributes = query->raw ? 1 : 0;
    wire->get.versions = scan->versions = (guint32)MIN(query->versions, G_MAXINT32);
    if (query->since > 0 || query->until < G_MAXINT64)
        wire->get.time_range = scan->time_range = &wire->time_range;
    return TRUE;
}

void wire_query_clear(WireQuery *wire)
{
    batch_free(wire->arena);
    g_bytes_unref(wire->filter_message);
}

static const Hb__ScanResponse *call(Scanner *scanner, const Hb__ScanRequest *request, GError **error)
{
    Call scan = {CLIENT_SERVICE, "Scan", &request->base, &hb__scan_response__descriptor, {0}};
    return session_call(scanner->session, &scanner->server, &scan, error);
}

static gboolean fetch(Scanner *scanner, Hb__ScanRequest *request, gsize rows, GError **error)
{
    request->row_limit = (guint32)MIN(rows, G_MAXINT32);
    request->results = rows > 0 ? request->row_limit : G_MAXINT32;
    request->has_sequence = TRUE;
    request->sequence = scanner->sequence++;
    const Hb__ScanResponse *reply = call(scanner, request, error);
    /* After a failure the server has closed the scanner, or is out of reach and leaves that to the lease. */
    scanner->is_open &= g_cancellable_is_cancelled(scanner->session->caller.stop);
    if (reply == NULL)
        return FALSE;
    if (reply->n_inline_results > 0 || reply->n_partial != reply->n_cells_per_result)
        return fail_garbled(error, "a scan's results are not in its cell block");
    /* So a server answers for a scanner that it has closed, which is not the region's end. */
    if (!reply->has_more_in_region || !(reply->has_scanner || request->has_scanner))
        return fail(error, FERRY_ERROR_TRANSIENT, "the server has lost the scanner");

    scanner->id = request->has_scanner ? scanner->id : reply->scanner;
    scanner->ended = !reply->more || !reply->more_in_region;
    scanner->is_open = !scanner->ended;
    for (gsize i = 0; i < reply->n_cells_per_result; i++) {
        scanner->cells_left += reply->cells_per_result[i];
        scanner->partial = reply->partial[i];
    }
    scanner->partial &= !scanner->ended;
    return scanner->cells_left > 0 || session_channel(scanner->session)->block_left == 0 ||
           fail_garbled(error, "it has cells of no result");
}

gboolean scanner_open(Scanner *scanner, Session *session, const Location *region, Hb__Scan *scan, gsize rows,
                      GError **error)
{
    Hb__RegionName name = location_name(region);
    Hb__ScanRequest request = HB__SCAN_REQUEST__INIT;
    request.region = &name;
    request.scan = scan;
    *scanner = (Scanner){.session = session, .server = region->server};
    return fetch(scanner, &request, rows, error);
}

static Hb__ScanRequest next_request(const Scanner *scanner)
{
    Hb__ScanRequest request = HB__SCAN_REQUEST__INIT;
    request.has_scanner = TRUE;
    request.scanner = scanner->id;
    return request;
}

gboolean scanner_read(Scanner *scanner, gsize rows, gsize bytes, Batch *batch, GError **error)
{
    Hb__ScanRequest request = next_request(scanner);
    if (scanner->cells_left == 0 && !scanner->ended && !fetch(scanner, &request, rows, error))
        return FALSE;
    return channel_read_cells(session_channel(scanner->session), &scanner->cells_left, bytes, batch, error);
}

void scanner_end(Scanner *scanner)
{
    if (!scanner->is_open)
        return;
    Caller *caller = &scanner->session->caller;
    gint64 timeout = caller->connection.timeout;
    Hb__ScanRequest request = next_request(scanner);
    request.close = TRUE;
    scanner->is_open = FALSE;
    /* A stop must not leave the scanner behind, nor wait long for its server. */
    caller->stop = NULL;
    caller->connection.timeout = MIN(timeout, CLOSE_TIMEOUT);
    call(scanner, &request, NULL);
    caller->stop = caller->connection.endpoint->stop;
    caller->connection.timeout = timeout;
}
