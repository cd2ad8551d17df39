#include "backend/rest/scanner.h"

enum {
    /* Behind a load balancer a request finds the gateway that has its scanner only by luck. */
    SCANNER_SEARCHES = 24,
};

#define CLOSE_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static json_t *filter_of_keys(const Scan *scan)
{
    json_t *ranges = json_array();
    for (gsize i = 0; i < scan->key_count; i++)
        json_array_append_new(ranges,
                              json_pack("{s:o, s:b, s:o, s:b}", "startRow", json_base64(scan->keys[i]),
                                        "startRowInclusive", TRUE, "stopRow", json_base64(scan->keys[i]),
                                        "stopRowInclusive", TRUE));
    return json_pack("{s:s, s:o}", "type", "MultiRowRangeFilter", "ranges", ranges);
}

static json_t *describe_scan(const Scan *scan)
{
    const Query *query = scan->query;
    json_t *columns = json_array();
    json_t *model = json_pack("{s:o, s:o, s:o, s:I, s:I, s:i, s:i, s:i, s:b}", "startRow",
                              json_base64(key_range_start(scan->range)), "endRow",
                              json_base64(key_range_stop(scan->range)), "column", columns, "startTime",
                              (json_int_t)query->since, "endTime", (json_int_t)query->until, "maxVersions",
                              scan->keys_only ? 1 : (int)query->versions, "batch", G_MAXINT32, "caching",
                              (int)rows_per_fetch(scan->rows), "cacheBlocks", FALSE);
    for (guint i = 0; query->columns != NULL && i < query->columns->len; i++) {
        g_autoptr(GByteArray) name = column_spell(&g_array_index(query->columns, Column, i));
        json_array_append_new(columns, json_base64((Span){name->data, name->len}));
    }

    g_autoptr(json_t) filters = json_array();
    if (scan->key_count > 1)
        json_array_append_new(filters, filter_of_keys(scan));
    if (scan->silent_until != NULL)
        json_array_append_new(filters, json_pack("{s:s, s:s, s:{s:s, s:o}}", "type", "RowFilter", "op",
                                                 "GREATER_OR_EQUAL", "comparator", "type", "BinaryComparator",
                                                 "value", json_base64(span_of_bytes(scan->silent_until))));
    for (int i = 0; i < 2 && scan->keys_only; i++)
        json_array_append_new(filters,
                              json_pack("{s:s}", "type", i == 0 ? "FirstKeyOnlyFilter" : "KeyOnlyFilter"));
    if (json_array_size(filters) > 0) {
        g_autoptr(json_t) all =
            json_pack("{s:s, s:s, s:O}", "type", "FilterList", "op", "MUST_PASS_ALL", "filters", filters);
        g_autofree char *text =
            json_dumps(json_array_size(filters) > 1 ? all : json_array_get(filters, 0), JSON_COMPACT);
        json_object_set_new(model, "filter", json_string(text));
    }
    return model;
}

static gboolean ask_scanner(Client *client, WebRequest request, GError **error)
{
    for (int search = 0; search < SCANNER_SEARCHES; search++) {
        if (!client_begin(client, request, error))
            return FALSE;
        if (client_status(client) != 404 && !(client_status(client) == 410 && *request.method == 'D'))
            return TRUE;
        g_autoptr(GBytes) body = http_rest(client->web->http, NULL);
    }
    return fail(error, FERRY_ERROR_TRANSIENT, "the gateway has lost the scanner, or the table is gone");
}

void close_scanner(Client *client)
{
    g_autofree char *path = g_steal_pointer(&client->scanner_path);
    gint64 timeout = client->connection.timeout;
    client->connection.timeout = MIN(timeout, CLOSE_TIMEOUT);
    if (path != NULL &&
        ask_scanner(client, (WebRequest){.method = "DELETE", .path = path, .accept = "*/*"}, NULL))
        client_finish(client, NULL);
    client->connection.timeout = timeout;
}

static gboolean next_piece(gpointer http, Span *out_piece, GError **error)
{
    return http_next(http, out_piece, error);
}

/* Only the scanner's id is taken from its URL, whose host may be one that the login is not meant for. */
gboolean create_scanner(Client *client, const Scan *scan, GError **error)
{
    if (scan->query->filter != NULL)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "a REST scanner does not take the language of --filter; select by rows, columns or time, or "
            "use a Thrift gateway");
    g_autoptr(json_t) model = describe_scan(scan);
    if (!client_send_json(client, "POST", "scanner", model, error) || !client_finish(client, error))
        return FALSE;
    const char *location = http_reply(client->web->http)->location;
    const char *slash = location != NULL ? strrchr(location, '/') : NULL;
    if (slash == NULL || !g_regex_match_simple("^/\\w+\\z", slash, G_REGEX_RAW, 0))
        return fail(error, FERRY_ERROR_GARBLED, "the gateway names no scanner");
    client->scanner_path = g_strconcat("scanner", slash, NULL);
    return TRUE;
}

gboolean open_scanner(Client *client, const Scan *scan, GError **error)
{
    if (!create_scanner(client, scan, error))
        return FALSE;
    g_autofree char *path = g_strdup_printf("%s?n=%zu", client->scanner_path, scan->rows);
    WebRequest request = {
        .method = "GET", .path = path, .accept = CELL_SET_TYPE, .stop = client->connection.endpoint->stop};
    if (!ask_scanner(client, request, error))
        return FALSE;
    if (client_status(client) == 410) {
        g_clear_pointer(&client->scanner_path, g_free);
        return backend_fail_disabled(error);
    }
    cell_set_begin(&client->reader, next_piece, client->web->http);
    return client_status(client) == 200 || client_status(client) == 204 || web_fail(client->web, error);
}

gboolean scan_once(Client *client, const Scan *scan, Page *page, Batch *batch, GError **error)
{
    CellSetReader *reader = &client->reader;
    gboolean read = open_scanner(client, scan, error) && cell_set_read(reader, page->bytes, batch, error);
    page->overflowed = read && !reader->ended;
    page->last_row_cut = page->overflowed && cell_set_is_in_row(reader);
    close_scanner(client);
    return read;
}

gboolean find_first_key(Client *client, Scan scan, GBytes **out_key, GError **error)
{
    g_autoptr(Batch) batch = batch_new();
    scan.keys_only = TRUE;
    scan.rows = 1;
    if (!scan_once(client, &scan, &(Page){.bytes = G_MAXSIZE}, batch, error))
        return FALSE;
    *out_key = batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return TRUE;
}
