#include "backend/rest/rest.h"

#include "backend/rest/client.h"
#include "core/units.h"

#define MAX_REQUEST (8 * MIB)

static Connection *rest_connect(const Endpoint *endpoint, guint turn, G_GNUC_UNUSED GError **error)
{
    Client *client = g_new0(Client, 1);
    g_autofree char *table = g_uri_escape_string(endpoint->address->table, ":", FALSE);
    client->connection = (Connection){.endpoint = endpoint, .timeout = endpoint->timeout};
    client->web = web_new(&client->connection, endpoint->detail, turn);
    client->table_path = g_strconcat("/", table, NULL);
    client->body = g_byte_array_new();
    return &client->connection;
}

static void rest_disconnect(Connection *connection)
{
    Client *client = (Client *)connection;
    web_free(client->web);
    g_free(client->table_path);
    g_byte_array_unref(client->body);
    g_free(client->scanner_path);
    g_free(client);
}

static gboolean rest_cluster_id(G_GNUC_UNUSED Connection *connection, char **out_id,
                                G_GNUC_UNUSED GError **error)
{
    *out_id = g_strdup("");
    return TRUE;
}

/* The gateway answers this without asking its cluster. */
static gboolean ping(Web *web, GError **error)
{
    g_autofree Client *client = g_new0(Client, 1);
    client->connection = *web->owner;
    client->web = web;
    g_autoptr(json_t) version = client_get_json(client, "/version", error);
    return version != NULL && (json_object_get(version, "REST") != NULL ||
                               fail(error, FERRY_ERROR_GARBLED, "this is no REST gateway of HBase"));
}

static gboolean takes_binary_urls(const char *version)
{
    return strverscmp(version, "2.5.7") >= 0 ||
           (strverscmp(version, "2.4.18") >= 0 && strverscmp(version, "2.5") < 0);
}

static gboolean rest_reach(Endpoint *endpoint, GError **error)
{
    const Address *address = endpoint->address;
    if (!g_strv_contains((const char *[]){"rest", "rest+http", "rest+https", NULL}, address->scheme))
        return fail(error, FERRY_ERROR_USAGE, "use rest:// or rest+https://");
    /* Under these names a table's URLs are the gateway's own pages. */
    if (g_strv_contains((const char *[]){"version", "status", "namespaces", NULL}, address->table))
        return fail(error, FERRY_ERROR_REFUSED,
                    "REST cannot reach a table of this name; use a Thrift gateway");
    if (!address_check_parameters(
            address, (const char *[]){"labels", ACCESS_PARAMETERS, KERBEROS_PARAMETERS, NULL}, error))
        return FALSE;
    Access *access = endpoint->detail = access_new(address, REST_PORT, error);
    endpoint->free_detail = (GDestroyNotify)access_free;
    if (access == NULL || !web_reach(endpoint, access, ping, error))
        return FALSE;

    endpoint->api = "rest";
    endpoint->transport = access->tls ? "https" : "http";
    endpoint->login = access_login(access);
    endpoint->capabilities = CAN_DELETE_VERSION | CAN_CHECK_PUT;
    endpoint->quirks = QUIRK_CHECKS_NO_EMPTY_QUALIFIER;
    endpoint->max_request = MAX_REQUEST;
    g_autofree char *version = NULL;
    Connection *connection = rest_connect(endpoint, 0, NULL);
    if (rest_version(connection, &version, NULL) && takes_binary_urls(version))
        endpoint->dialect = DIALECT_BINARY_URLS;
    if (rest_takes_key_lists((Client *)connection))
        endpoint->dialect |= DIALECT_KEY_LISTS;
    rest_disconnect(connection);
    return TRUE;
}

const Backend rest_backend = {
    .scheme = "rest",
    .default_port = REST_PORT,
    .reach = rest_reach,
    .connect = rest_connect,
    .disconnect = rest_disconnect,
    .cluster_id = rest_cluster_id,
    .version = rest_version,
    .list_tables = rest_list_tables,
    .describe = rest_describe,
    .list_regions = rest_list_regions,
    .create = rest_create,
    .scan = rest_scan,
    .get = rest_get,
    .last_key = rest_last_key,
    .cluster_status = rest_cluster_status,
    .has_labels = rest_has_labels,
    .is_blank = rest_is_blank,
    .open_row = rest_open_row,
    .read_row = rest_read_row,
    .close_row = rest_close_row,
    .put = rest_put,
    .check_and_put = rest_check_and_put,
    .delete = rest_delete,
};
