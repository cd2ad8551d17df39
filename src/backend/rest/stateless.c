#include "backend/rest/stateless.h"

enum {
    /* Two of them, escaped, stay under the 4 KB that the strictest servers and proxies allow. */
    LONGEST_KEY_IN_URL = 500,
    CELL_SET_LENGTH_BYTES = 2,
};

GArray *query_families(const Query *query)
{
    GArray *families = g_array_new(FALSE, FALSE, sizeof(Column));
    for (guint i = 0; query->columns != NULL && i < query->columns->len; i++) {
        Column family = {g_array_index(query->columns, Column, i).family, NULL};
        if (i == 0 ||
            !g_bytes_equal(family.family, g_array_index(families, Column, families->len - 1).family))
            g_array_append_val(families, family);
    }
    return families;
}

/* Where URLs take only text, a key near this one: as much of it as is plain. */
static char *plain_key_near(Span key)
{
    int plain = 0;
    while ((gsize)plain < MIN(key.len, LONGEST_KEY_IN_URL) && key.data[plain] != 0 &&
           strchr(G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z "-_.", key.data[plain]) != NULL)
        plain++;
    return g_strdup_printf("%.*s~", plain, plain > 0 ? (const char *)key.data : "");
}

static char *path_of_get(const Client *client, Span key)
{
    if (!(client->connection.endpoint->dialect & DIALECT_BINARY_URLS)) {
        g_autofree char *plain = plain_key_near(key);
        return g_strconcat("multiget?nocache=1&row=", plain, NULL);
    }
    g_autofree char *text =
        g_base64_encode(key.len > 0 ? key.data : (const guint8 *)"", CLAMP(key.len, 1, LONGEST_KEY_IN_URL));
    g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
    return g_strdup_printf("multiget?e=b64&nocache=1&row=%.*s&filter=KeyOnlyFilter()",
                           (int)strcspn(text, "="), text);
}

static gboolean ask_for_cells(Client *client, const char *path, GError **error)
{
    WebRequest request = {
        .method = "GET", .path = path, .accept = CELL_SET_TYPE, .stop = client->connection.endpoint->stop};
    return client_begin(client, request, error);
}

static gboolean check_get_passes(Client *client, Span key, GError **error)
{
    g_autofree char *path = path_of_get(client, key);
    if (!ask_for_cells(client, path, error))
        return FALSE;
    if (client_status(client) == 200)
        return TRUE;
    g_autoptr(GBytes) body = http_rest(client->web->http, error);
    const char *text = body != NULL ? g_bytes_get_data(body, NULL) : NULL;
    return text != NULL && ((client_status(client) == 404 && g_str_has_prefix(text, "No rows found")) ||
                            web_fail_with(client->web, text, error));
}

static void add_parameter(GString *path, const char *name, Span value)
{
    g_autofree char *escaped = value.len > 0 ? g_uri_escape_bytes(value.data, value.len, NULL) : NULL;
    if (escaped != NULL)
        g_string_append_printf(path, "&%s=%s", name, escaped);
}

static char *path_of_scan(const Query *query, const KeyRange *range, gboolean reversed)
{
    g_autoptr(GArray) families = query_families(query);
    GString *path =
        g_string_new("*?limit=1&cacheblocks=false&filter=FirstKeyOnlyFilter()%20AND%20KeyOnlyFilter()");
    g_string_append_printf(path, "&starttime=%" G_GINT64_FORMAT "&endtime=%" G_GINT64_FORMAT "%s",
                           query->since, query->until, reversed ? "&reversed=true" : "");
    add_parameter(path, "startrow", key_range_start(range));
    add_parameter(path, "endrow", key_range_stop(range));
    for (guint i = 0; i < families->len; i++)
        add_parameter(path, "column", span_of_bytes(g_array_index(families, Column, i).family));
    return g_string_free(path, FALSE);
}

static gboolean give_once(gpointer unread, Span *out_piece, G_GNUC_UNUSED GError **error)
{
    *out_piece = *(Span *)unread;
    ((Span *)unread)->len = 0;
    return TRUE;
}

/* In Protocol Buffers, since HBase 1 closes the JSON of a failed scan as if it had found nothing. */
static gboolean find_key(Client *client, const Query *query, const KeyRange *range, gboolean reversed,
                         GBytes **out_key, GError **error)
{
    g_autofree char *path = path_of_scan(query, range, reversed);
    if (!ask_for_cells(client, path, error))
        return FALSE;
    /* That is all it says of any failure. A get may be told whether waiting will help. */
    if (client_status(client) == 500)
        return check_get_passes(client, key_range_start(range), error) &&
               fail(error, FERRY_ERROR_TRANSIENT, "the gateway fails to scan; its log has the reason");
    if (client_status(client) != 200)
        return web_fail(client->web, error);
    g_autoptr(GBytes) body = http_rest(client->web->http, error);
    if (body == NULL)
        return FALSE;

    g_autoptr(Batch) batch = batch_new();
    Span whole = span_of_bytes(body);
    gsize skipped = MIN(whole.len, CELL_SET_LENGTH_BYTES);
    Span unread = {whole.data + skipped, whole.len - skipped};
    cell_set_begin(&client->reader, give_once, &unread);
    if (!cell_set_read(&client->reader, G_MAXSIZE, batch, error))
        return FALSE;
    *out_key = batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return TRUE;
}

static gboolean fits_in_url(Span key)
{
    gsize ascii = 0;
    while (ascii < key.len && key.data[ascii] < 0x80)
        ascii++;
    return ascii == key.len && key.len <= LONGEST_KEY_IN_URL;
}

gboolean stateless_proves_empty(Client *client, const Scan *scan, gboolean *out_is_empty, GError **error)
{
    g_autoptr(GBytes) key = NULL;
    *out_is_empty = FALSE;
    if (scan->key_count > 1 || !fits_in_url(key_range_start(scan->range)) ||
        !fits_in_url(key_range_stop(scan->range)))
        return TRUE;
    if (find_key(client, scan->query, scan->range, FALSE, &key, error)) {
        *out_is_empty = key == NULL;
        return TRUE;
    }
    /* A firewall may turn down the control characters of a key. */
    if (client_status(client) != 400 && client_status(client) != 403)
        return FALSE;
    g_clear_error(error);
    return TRUE;
}

gboolean stateless_last_key(Client *client, const Query *query, GBytes **out_key, GError **error)
{
    Query any_time = QUERY_ALL;
    any_time.columns = query->columns;
    return find_key(client, &any_time, &(KeyRange){0}, TRUE, out_key, error);
}

/* The get of an older release answers any final failure, and on HBase 1 even a denial, with "no rows". */
gboolean stateless_check_region(Client *client, Span key, GError **error)
{
    if (client->connection.endpoint->dialect & DIALECT_BINARY_URLS)
        return check_get_passes(client, key, error);
    g_autofree char *start = plain_key_near(key), *stop = g_strconcat(start, "~", NULL);
    g_auto(KeyRange) range = key_range_of(span_of_text(start), span_of_text(stop));
    g_autoptr(GBytes) found = NULL;
    return find_key(client, &QUERY_ALL, &range, FALSE, &found, error);
}
