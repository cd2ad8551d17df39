/* One connection to a REST gateway, and the entries of its function table. Private to this folder. */
#pragma once

#include "backend/rest/cell_set.h"
#include "backend/web.h"
#include "core/json.h"

#define JSON_TYPE "application/json"

/* Endpoint.dialect */
enum {
    DIALECT_BINARY_URLS = 1 << 0, /* row keys in base64 */
    DIALECT_KEY_LISTS = 1 << 1,   /* a scanner can pick out several rows */
};

typedef struct {
    Connection connection;
    Web *web;
    char *table_path;
    GByteArray *body;
    char *scanner_path; /* of the one that is open */
    CellSetReader reader;
} Client;

/* `path` follows the table's unless it starts with a slash. The reply may have any status. */
gboolean client_begin(Client *client, WebRequest request, GError **error);
gboolean client_send_json(Client *client, const char *method, const char *path, const json_t *body,
                          GError **error);

static inline long client_status(const Client *client)
{
    return http_reply(client->web->http)->status;
}

/* Reads the reply to its end, and fails unless it tells of success. */
gboolean client_finish(Client *client, GError **error);

/* The body of a 200 reply. */
GBytes *client_get(Client *client, const char *path, GError **error);
json_t *client_get_json(Client *client, const char *path, GError **error);

json_t *json_base64(Span bytes);
GBytes *json_get_base64(const json_t *object, const char *key);

/* admin.c */
gboolean rest_version(Connection *connection, char **out_version, GError **error);
gboolean rest_list_tables(Connection *connection, GPtrArray *names, GError **error);
gboolean rest_describe(Connection *connection, Schema **out_schema, GError **error);
gboolean rest_list_regions(Connection *connection, GArray *regions, GError **error);
gboolean rest_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                     GError **error);
GBytes *rest_cluster_status(Connection *connection, GError **error);
gboolean rest_has_labels(Connection *connection, gboolean *out_has_labels, GError **error);
gboolean rest_is_blank(Connection *connection);

/* reads.c */
gboolean rest_takes_key_lists(Client *client);
gboolean rest_check_enabled(Client *client, GError **error);
gboolean rest_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                   Batch *batch, GError **error);
gboolean rest_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                  GError **error);
gboolean rest_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);
gboolean rest_open_row(Connection *connection, const Query *query, Span row, GError **error);
gboolean rest_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error);
void rest_close_row(Connection *connection);

/* writes.c */
gboolean rest_put(Connection *connection, const Cell *const *cells, gsize count, GError **error);
gboolean rest_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error);
gboolean rest_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error);
