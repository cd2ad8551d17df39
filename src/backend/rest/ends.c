/* A scanner answers most failures as if the data had ended. Its rows are whole, so a short page does no harm,
 * but an empty one is believed only once it is confirmed. */
#include "backend/rest/scanner.h"

enum {
    LONGEST_KEY_IN_URL = 2000,
};

static gboolean fail_cut_short(GError **error)
{
    return fail(error, FERRY_ERROR_TRANSIENT,
                "the gateway ended a scan although there are more rows; its log has the reason");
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

/* A get does report a region that is offline or forbidden. */
static gboolean check_region_answers(Client *client, Span key, GError **error)
{
    g_autofree char *path = path_of_get(client, key);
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

/* A stateless scan reports its failures, but takes no binary key to start from. */
static gboolean find_tables_last_key(Client *client, const GArray *families, GBytes **out_key, GError **error)
{
    g_autoptr(GString) path = g_string_new(
        "*?reversed=true&limit=1&cacheblocks=false&filter=FirstKeyOnlyFilter()%20AND%20KeyOnlyFilter()");
    for (guint i = 0; i < families->len; i++) {
        Span family = span_of_bytes(g_array_index(families, Column, i).family);
        g_autofree char *name = g_uri_escape_bytes(family.data, family.len, NULL);
        g_string_append_printf(path, "&column=%s", name);
    }
    g_autoptr(json_t) root = client_get_json(client, path->str, error);
    const json_t *rows = json_object_get(root, "Row");
    *out_key = json_array_size(rows) > 0 ? json_get_base64(json_array_get(rows, 0), "key") : NULL;
    return root != NULL &&
           (json_is_array(rows) || fail(error, FERRY_ERROR_GARBLED, "the reply lists no rows"));
}

static GArray *families_of(const Query *query)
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

/* A damaged block stops every scanner alike, and a get may pass it by. So a scanner must come out on the
 * other side: at a row beyond the range, or else at the table's last. */
static gboolean check_range_is_readable(Client *client, const Scan *scan, GError **error)
{
    g_autoptr(GArray) families = families_of(scan->query);
    g_autoptr(GBytes) reached = NULL, last = NULL;
    Query query = QUERY_ALL;
    query.columns = families;
    KeyRange onwards = {scan->range->start, NULL};
    Scan through = {.query = &query, .range = &onwards, .silent_until = scan->range->stop};
    if (key_range_stop(scan->range).len > 0 && !find_first_key(client, through, &reached, error))
        return FALSE;
    if (reached != NULL)
        return TRUE;
    if (!find_tables_last_key(client, families, &last, error))
        return FALSE;
    if (last == NULL || !key_range_contains(&onwards, span_of_bytes(last)))
        return TRUE;
    through.silent_until = last;
    return find_first_key(client, through, &reached, error) && (reached != NULL || fail_cut_short(error));
}

gboolean confirm_end(Client *client, const Scan *scan, GError **error)
{
    g_autoptr(GBytes) key = NULL;
    if (!find_first_key(client, *scan, &key, error))
        return FALSE;
    if (key != NULL)
        return fail_cut_short(error);
    if (scan->query->proves_ends && scan->keys == NULL)
        return check_range_is_readable(client, scan, error);
    return check_region_answers(client, key_range_start(scan->range), error);
}
