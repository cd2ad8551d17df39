/* Schemas, regions and the cluster's status. */
#include "backend/rest/client.h"

/* Releases wrap it in JSON in different ways, so it is picked out. */
gboolean rest_version(Connection *connection, char **out_version, GError **error)
{
    g_autoptr(GBytes) body = client_get((Client *)connection, "/version/cluster", error);
    if (body == NULL)
        return FALSE;
    const char *text = g_bytes_get_data(body, NULL);
    text += strcspn(text, "0123456789");
    *out_version = g_strndup(text, strspn(text, G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z ".-"));
    return TRUE;
}

gboolean rest_list_tables(Connection *connection, GPtrArray *names, GError **error)
{
    g_autoptr(json_t) root = client_get_json((Client *)connection, "/", error);
    const json_t *tables = json_object_get(root, "table");
    for (gsize i = 0; i < json_array_size(tables); i++)
        g_ptr_array_add(names, g_strdup(json_get_text(json_array_get(tables, i), "name")));
    return root != NULL;
}

static gboolean exists(Client *client, const char *path, gboolean *out_exists, GError **error)
{
    WebRequest request = {
        .method = "GET", .path = path, .accept = "text/plain", .stop = client->connection.endpoint->stop};
    if (!client_begin(client, request, error))
        return FALSE;
    *out_exists = client_status(client) != 404;
    if (*out_exists)
        return client_finish(client, error);
    /* A proxy that has lost its way answers 404 too, and a schema sent on its word would disable a table. */
    g_autoptr(GBytes) body = http_rest(client->web->http, error);
    return body != NULL && (g_str_has_prefix(g_bytes_get_data(body, NULL), "Not found") ||
                            fail(error, FERRY_ERROR_DOUBTFUL, "HTTP status 404, and not from the gateway"));
}

gboolean rest_has_labels(Connection *connection, gboolean *out_has_labels, GError **error)
{
    return exists((Client *)connection, "/" LABELS_TABLE "/exists", out_has_labels, error);
}

static Schema *schema_of(json_t *root)
{
    Schema *schema = schema_new();
    const json_t *families = json_object_get(root, "ColumnSchema");
    const char *key;
    json_t *value;
    json_object_foreach (root, key, value) {
        if (json_is_string(value) && !g_str_equal(key, "name"))
            g_hash_table_insert(schema->attributes, g_strdup(key), g_strdup(json_string_value(value)));
    }
    for (gsize i = 0; i < json_array_size(families); i++) {
        json_t *settings = json_array_get(families, i);
        Family *family = schema_add_family(schema, span_of_text(json_get_text(settings, "name")));
        json_object_foreach (settings, key, value) {
            if (json_is_string(value) && !g_str_equal(key, "name"))
                family_set(family, key, json_string_value(value));
        }
    }
    return schema;
}

gboolean rest_describe(Connection *connection, Schema **out_schema, GError **error)
{
    Client *client = (Client *)connection;
    gboolean is_there;
    *out_schema = NULL;
    if (!exists(client, "exists", &is_there, error))
        return FALSE;
    if (!is_there)
        return TRUE;
    g_autoptr(json_t) root = client_get_json(client, "schema", error);
    if (root == NULL || !rest_check_enabled(client, error))
        return FALSE;
    if (json_array_size(json_object_get(root, "ColumnSchema")) == 0)
        return fail(error, FERRY_ERROR_GARBLED, "the table's schema has no family");
    *out_schema = schema_of(root);
    return TRUE;
}

gboolean rest_list_regions(Connection *connection, GArray *regions, GError **error)
{
    Client *client = (Client *)connection;
    g_autoptr(json_t) root = client_get_json(client, "regions", error);
    if (root == NULL && client_status(client) == 500) {
        g_clear_error(error);
        return backend_fail_unplaced(error);
    }
    const json_t *list = json_object_get(root, "Region");
    for (gsize i = 0; i < json_array_size(list); i++) {
        const json_t *listed = json_array_get(list, i);
        const char *place = json_get_text(listed, "location"), *colon = strrchr(place, ':');
        Region region = {{json_get_base64(listed, "startKey"), json_get_base64(listed, "endKey")},
                         g_strndup(place, colon != NULL ? (gsize)(colon - place) : strlen(place)),
                         colon != NULL ? (guint16)g_ascii_strtoull(colon + 1, NULL, 10) : 0,
                         0,
                         json_integer_value(json_object_get(listed, "id"))};
        backend_add_region(regions, region);
    }
    return root != NULL;
}

static json_t *describe(GHashTable *attributes, Span name)
{
    json_t *object = json_object();
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, attributes); g_hash_table_iter_next(&entries, &key, &value);) {
        if (*(const char *)value != '\0')
            json_object_set_new(object, key, json_string(value));
    }
    json_object_set_new(object, "name", json_stringn((const char *)name.data, name.len));
    return object;
}

static gboolean ensure_namespace(Client *client, GError **error)
{
    const char *wanted = client->connection.endpoint->address->namespace_name;
    if (g_str_equal(wanted, "default"))
        return TRUE;
    g_autoptr(json_t) root = client_get_json(client, "/namespaces", error);
    const json_t *names = json_object_get(root, "Namespace");
    for (gsize i = 0; i < json_array_size(names); i++) {
        if (g_strcmp0(json_string_value(json_array_get(names, i)), wanted) == 0)
            return TRUE;
    }
    g_autofree char *name = g_uri_escape_string(wanted, NULL, FALSE);
    g_autofree char *path = g_strconcat("/namespaces/", name, NULL);
    g_autoptr(json_t) properties = json_pack("{s:{}}", "properties");
    return root != NULL && client_send_json(client, "POST", path, properties, error) &&
           client_finish(client, error);
}

/* A schema that is sent to an existing table disables it. So the table is looked for once more just before,
 * and the call is a POST, which for all that keeps the table's other families. */
gboolean rest_create(Connection *connection, const Schema *schema, G_GNUC_UNUSED const GPtrArray *split_keys,
                     GError **error)
{
    Client *client = (Client *)connection;
    g_autoptr(json_t) root = describe(schema->attributes, span_of_text(connection->endpoint->address->table));
    json_t *families = json_array();
    gboolean is_there;
    json_object_set_new(root, "ColumnSchema", families);
    for (guint i = 0; i < schema->families->len; i++) {
        const Family *family = schema->families->pdata[i];
        json_array_append_new(families, describe(family->attributes, span_of_bytes(family->name)));
    }
    if (!ensure_namespace(client, error) || !exists(client, "exists", &is_there, error))
        return FALSE;
    return is_there ||
           (client_send_json(client, "POST", "schema", root, error) && client_finish(client, error));
}

GBytes *rest_cluster_status(Connection *connection, GError **error)
{
    return client_get((Client *)connection, "/status/cluster", error);
}

/* A marker is in a store file, or came by a write since its region was opened. */
gboolean rest_is_blank(Connection *connection)
{
    g_autoptr(json_t) root = client_get_json((Client *)connection, "/status/cluster", NULL);
    g_autofree char *prefix = g_strconcat(connection->endpoint->address->table, ",", NULL);
    const json_t *nodes = json_object_get(root, "LiveNodes");
    for (gsize n = 0; n < json_array_size(nodes); n++) {
        const json_t *regions = json_object_get(json_array_get(nodes, n), "Region");
        for (gsize r = 0; r < json_array_size(regions); r++) {
            const json_t *region = json_array_get(regions, r);
            g_autoptr(GBytes) name = json_get_base64(region, "name");
            Span start = {g_bytes_get_data(name, NULL), MIN(g_bytes_get_size(name), strlen(prefix))};
            if (span_equal(start, span_of_text(prefix)) &&
                (json_get_number(region, "storefiles") != 0 ||
                 json_get_number(region, "writeRequestsCount") != 0))
                return FALSE;
        }
    }
    return json_array_size(nodes) > 0;
}
