/* Every read is a scanner that is opened, read once and closed: only there do binary keys travel safely in
 * every release. Such a scanner answers most failures as if the data had ended. Its rows are whole, so a
 * short page does no harm, but an empty one is believed only once it is confirmed. */
#include "backend/rest/client.h"

enum {
    /* Behind a load balancer a request finds the gateway that has its scanner only by luck. */
    SCANNER_SEARCHES = 24,
    LONGEST_KEY_IN_URL = 2000,
};

#define CLOSE_TIMEOUT (2 * G_TIME_SPAN_SECOND)

typedef struct {
    const Query *query;
    const KeyRange *range;
    const Span *keys; /* if not NULL, only these rows of the range */
    gsize key_count;
    gboolean keys_only;
    gsize rows;
} Scan;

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

static void close_scanner(Client *client)
{
    g_autofree char *path = g_steal_pointer(&client->scanner_path);
    gint64 timeout = client->connection.timeout;
    client->connection.timeout = MIN(timeout, CLOSE_TIMEOUT);
    if (path != NULL &&
        ask_scanner(client, (WebRequest){.method = "DELETE", .path = path, .accept = "*/*"}, NULL))
        client_finish(client, NULL);
    client->connection.timeout = timeout;
}

/* Leaves the reader at the first cell, or ended. Only the scanner's id is taken from its URL, whose host may
 * be one that the login is not meant for. */
static gboolean open_scanner(Client *client, const Scan *scan, GError **error)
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

    g_autofree char *path = g_strdup_printf("%s?n=%zu", client->scanner_path, scan->rows);
    WebRequest request = {
        .method = "GET", .path = path, .accept = CELL_SET_TYPE, .stop = client->connection.endpoint->stop};
    if (!ask_scanner(client, request, error))
        return FALSE;
    if (client_status(client) == 410) {
        g_clear_pointer(&client->scanner_path, g_free);
        return backend_fail_disabled(error);
    }
    cell_set_begin(&client->reader, client->web->http);
    return client_status(client) == 200 || client_status(client) == 204 || web_fail(client->web, error);
}

static gboolean scan_once(Client *client, const Scan *scan, Page *page, Batch *batch, GError **error)
{
    CellSetReader *reader = &client->reader;
    gboolean read = open_scanner(client, scan, error) && cell_set_read(reader, page->bytes, batch, error);
    page->overflowed = read && !reader->ended;
    page->last_row_cut = page->overflowed && cell_set_is_in_row(reader);
    close_scanner(client);
    return read;
}

static gboolean find_first_key(Client *client, Scan scan, GBytes **out_key, GError **error)
{
    g_autoptr(Batch) batch = batch_new();
    scan.keys_only = TRUE;
    scan.rows = 1;
    if (!scan_once(client, &scan, &(Page){.bytes = G_MAXSIZE}, batch, error))
        return FALSE;
    *out_key = batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return TRUE;
}

/* Only a scanner tells. Any other failure is left to the reads that follow. */
gboolean rest_check_enabled(Client *client, GError **error)
{
    Query query = QUERY_ALL;
    g_auto(KeyRange) range = key_range_of_row((Span){(const guint8 *)"", 1});
    g_autoptr(GBytes) key = NULL;
    return find_first_key(client, (Scan){.query = &query, .range = &range}, &key, NULL) ||
           client_status(client) != 410 || backend_fail_disabled(error);
}

/* A get of a key near the start of a range. Where URLs take only text, that is as much of it as is plain. */
static char *path_of_get(const Client *client, Span key)
{
    key.len = MIN(key.len, LONGEST_KEY_IN_URL);
    if (client->connection.endpoint->dialect & DIALECT_BINARY_URLS) {
        g_autofree char *text = g_base64_encode(key.len > 0 ? key.data : (const guint8 *)"", MAX(key.len, 1));
        g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
        return g_strdup_printf("multiget?e=b64&nocache=1&row=%.*s&filter=KeyOnlyFilter()",
                               (int)strcspn(text, "="), text);
    }
    int plain = 0;
    while ((gsize)plain < key.len && key.data[plain] != 0 &&
           strchr(G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z "-_.", key.data[plain]) != NULL)
        plain++;
    return g_strdup_printf("multiget?nocache=1&row=%.*s~", plain, plain > 0 ? (const char *)key.data : "");
}

/* A second scanner, of keys alone, must find nothing either; and a get, which does report a region that is
 * offline or forbidden, must go through. */
static gboolean confirm_end(Client *client, const Scan *scan, GError **error)
{
    g_autoptr(GBytes) key = NULL;
    if (!find_first_key(client, *scan, &key, error))
        return FALSE;
    if (key != NULL)
        return fail(error, FERRY_ERROR_TRANSIENT,
                    "the gateway ended a scan although there are more rows; its log has the reason");
    g_autofree char *path = path_of_get(client, key_range_start(scan->range));
    WebRequest request = {
        .method = "GET", .path = path, .accept = CELL_SET_TYPE, .stop = client->connection.endpoint->stop};
    if (!client_begin(client, request, error))
        return FALSE;
    if (client_status(client) == 200)
        return TRUE;
    g_autoptr(GBytes) body = http_rest(client->web->http, error);
    const char *text = body != NULL ? g_bytes_get_data(body, NULL) : NULL;
    return text != NULL && ((client_status(client) == 404 && g_str_has_prefix(text, "No rows found")) ||
                            web_fail_with(client->web, text, error));
}

gboolean rest_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                   Batch *batch, GError **error)
{
    Client *client = (Client *)connection;
    Scan scan = {.query = query, .range = range, .rows = page->rows};
    return scan_once(client, &scan, page, batch, error) && backend_check_rows(range, batch, error) &&
           (batch->cells.len > 0 || confirm_end(client, &scan, error));
}

gboolean rest_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                  GError **error)
{
    Client *client = (Client *)connection;
    page->overflowed = FALSE;
    for (gsize done = 0; done < page->rows && !page->overflowed;) {
        gsize before = batch->cells.len, left = page->rows - done;
        g_auto(KeyRange) range = {span_to_bytes(keys[done]), key_after(keys[page->rows - 1])};
        Scan scan = {query, &range, keys + done, left, FALSE, left};
        if (!scan_once(client, &scan, page, batch, error))
            return FALSE;
        if (batch->cells.len == before)
            return confirm_end(client, &scan, error);
        if (!key_range_contains(&range, batch_last(batch)->row))
            return fail(error, FERRY_ERROR_GARBLED, "the reply has rows that were not asked for");
        while (done < page->rows && span_compare(keys[done], batch_last(batch)->row) <= 0)
            done++;
    }
    return TRUE;
}

/* Moves `key` to the first row from `start` on, if there is one before the range's stop. */
static gboolean advance(Client *client, const KeyRange *range, GBytes *start, GBytes **key,
                        gboolean *out_found, GError **error)
{
    Query query = QUERY_ALL;
    KeyRange rest = {start, range->stop};
    GBytes *found = NULL;
    if (!key_range_is_empty(&rest) &&
        !find_first_key(client, (Scan){.query = &query, .range = &rest}, &found, error))
        return FALSE;
    *out_found = found != NULL;
    if (found != NULL) {
        g_bytes_unref(*key);
        *key = found;
    }
    return TRUE;
}

/* A scanner cannot run backwards. So this bisects for the bytes that all the range's keys start with, and
 * then for the highest byte that follows them. */
gboolean rest_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error)
{
    Client *client = (Client *)connection;
    g_autoptr(GBytes) first = NULL;
    gboolean found;
    *out_key = NULL;
    if (!advance(client, range, range->start, &first, &found, error))
        return FALSE;
    if (!found)
        return TRUE;
    g_autoptr(GBytes) last = g_bytes_ref(first);
    Span key = span_of_bytes(first);
    gsize shared = 0;
    for (gsize most = key.len; shared < most;) {
        gsize middle = (shared + most + 1) / 2;
        g_auto(KeyRange) kin = key_range_of_prefix((Span){key.data, middle});
        found = FALSE;
        if (key_range_stop(&kin).len > 0 && !advance(client, range, kin.stop, &last, &found, error))
            return FALSE;
        shared = found ? shared : middle;
        most = found ? middle - 1 : most;
    }

    g_autoptr(GByteArray) guess = g_byte_array_append(g_byte_array_new(), key.data, (guint)shared);
    g_byte_array_append(guess, (const guint8[]){0, 0xFF}, 2);
    for (guint bit = 0x80; bit > 0; bit >>= 1) {
        guess->data[shared] |= bit;
        g_autoptr(GBytes) start = g_bytes_new(guess->data, MIN(shared + 1, ROW_KEY_MAX));
        if (!advance(client, range, start, &last, &found, error))
            return FALSE;
        guess->data[shared] ^= found ? 0 : bit;
    }
    Span beyond = {guess->data, guess->len};
    *out_key = key_range_contains(range, beyond) && beyond.len <= ROW_KEY_MAX ? span_to_bytes(beyond)
                                                                              : g_bytes_ref(last);
    return TRUE;
}

gboolean rest_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Client *client = (Client *)connection;
    g_auto(KeyRange) range = key_range_of_row(row);
    Scan scan = {.query = query, .range = &range, .rows = 1};
    if (!open_scanner(client, &scan, error))
        return FALSE;
    if (client_status(client) == 200)
        return TRUE;
    close_scanner(client);
    gboolean confirmed = confirm_end(client, &scan, error);
    client->reader.ended = TRUE;
    return confirmed;
}

gboolean rest_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    return cell_set_read(&((Client *)connection)->reader, bytes, batch, error);
}

void rest_close_row(Connection *connection)
{
    close_scanner((Client *)connection);
}
