#include "backend/rest/client.h"

gboolean client_begin(Client *client, WebRequest request, GError **error)
{
    g_autofree char *path = *request.path == '/' ? g_strdup(request.path)
                                                 : g_strconcat(client->table_path, "/", request.path, NULL);
    request.path = path;
    if (web_begin(client->web, &request, error))
        return TRUE;
    /* After a stop, a scanner is still to be closed on this host. */
    if (!g_cancellable_is_cancelled(request.stop))
        web_turn_to_next_host(client->web);
    return FALSE;
}

gboolean client_send_json(Client *client, const char *method, const char *path, const json_t *body,
                          GError **error)
{
    g_autofree char *text = json_dumps(body, JSON_COMPACT);
    g_byte_array_append(g_byte_array_set_size(client->body, 0), (const guint8 *)text, (guint)strlen(text));
    /* A stop must not cut it short: a scanner's id would be lost with it. */
    WebRequest request = {method, path, JSON_TYPE, JSON_TYPE, {client->body->data, client->body->len},
                          FALSE,  NULL};
    return check_not_stopped(client->connection.endpoint->stop, error) &&
           client_begin(client, request, error);
}

gboolean client_finish(Client *client, GError **error)
{
    if (client_status(client) / 100 != 2)
        return web_fail(client->web, error);
    g_autoptr(GBytes) body = http_rest(client->web->http, error);
    return body != NULL;
}

GBytes *client_get(Client *client, const char *path, GError **error)
{
    WebRequest request = {
        .method = "GET", .path = path, .accept = JSON_TYPE, .stop = client->connection.endpoint->stop};
    if (!client_begin(client, request, error) ||
        (client_status(client) != 200 && !web_fail(client->web, error)))
        return NULL;
    return http_rest(client->web->http, error);
}

json_t *client_get_json(Client *client, const char *path, GError **error)
{
    g_autoptr(GBytes) body = client_get(client, path, error);
    if (body == NULL)
        return NULL;
    json_t *root = json_loadb(g_bytes_get_data(body, NULL), g_bytes_get_size(body), JSON_ALLOW_NUL, NULL);
    if (root == NULL)
        ferry_set_error(error, FERRY_ERROR_GARBLED, "the reply is not JSON");
    return root;
}

json_t *json_base64(Span bytes)
{
    g_autofree char *text = g_base64_encode(bytes.data, bytes.len);
    return json_string(text);
}

GBytes *json_get_base64(const json_t *object, const char *key)
{
    gsize len;
    guchar *bytes = g_base64_decode(json_get_text(object, key), &len);
    return g_bytes_new_take(bytes, len);
}
