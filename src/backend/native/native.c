#include "backend/native/native.h"

#include "backend/native/calls.h"

#define MAX_REQUEST (8 * MIB)

static void cluster_free(gpointer data)
{
    Cluster *cluster = data;
    g_clear_pointer(&cluster->map, g_array_unref);
    g_mutex_clear(&cluster->lock);
    g_free(cluster);
}

static gboolean check_address(const Address *address, GError **error)
{
    int unused;
    if (!g_strv_contains((const char *[]){"hbase", "hbase+zk", "hbase+rpc", NULL}, address->scheme))
        return fail(
            error, FERRY_ERROR_USAGE,
            "there is no %s://; use hbase:// for ZooKeeper, or hbase+rpc:// for the master's registry",
            address->scheme);
    return address_check_parameters(
               address, (const char *[]){"znode", "user", "labels", KERBEROS_PARAMETERS, NULL}, error) &&
           address_choice(address, "labels", (const char *[]){"ignore", NULL}, &unused, error);
}

static gboolean native_reach(Endpoint *endpoint, GError **error)
{
    if (!check_address(endpoint->address, error))
        return FALSE;
    Cluster *cluster = endpoint->detail = g_new0(Cluster, 1);
    endpoint->free_detail = cluster_free;
    g_mutex_init(&cluster->lock);
    cluster->by_registry = g_str_equal(endpoint->address->scheme, "hbase+rpc");
    cluster->needs_kerberos = kerberos_is_asked_for(endpoint->address);

    /* The first call shows which login the cluster wants. */
    g_autoptr(Session) session = session_new(endpoint);
    g_autoptr(GError) failure = NULL;
    Hb__Empty nothing = HB__EMPTY__INIT;
    if (session_call_master(session, "IsMasterRunning", &nothing, &hb__empty__descriptor, &failure) == NULL) {
        gboolean is_final = error_is(failure, FERRY_ERROR_STOPPED) || error_is(failure, FERRY_ERROR_USAGE);
        return fail(error, is_final ? failure->code : FERRY_ERROR_REFUSED, "%s", failure->message);
    }
    endpoint->capabilities = CAN_SHOW_MARKERS | CAN_DELETE_VERSION | CAN_CHECK_PUT | CAN_CARRY_CELL_TTL;
    endpoint->max_request = MAX_REQUEST;
    endpoint->api = "native";
    endpoint->transport = cluster->by_registry ? "registry" : "zookeeper";
    endpoint->login = cluster->needs_kerberos ? "kerberos" : "none";
    return TRUE;
}

static Connection *native_connect(const Endpoint *endpoint, G_GNUC_UNUSED guint turn,
                                  G_GNUC_UNUSED GError **error)
{
    return (Connection *)session_new(endpoint);
}

static void native_disconnect(Connection *connection)
{
    native_close_row(connection);
    session_free((Session *)connection);
}

const Backend native_backend = {
    .scheme = "hbase",
    .reach = native_reach,
    .connect = native_connect,
    .disconnect = native_disconnect,
    .cluster_id = native_cluster_id,
    .version = native_version,
    .list_tables = native_list_tables,
    .describe = native_describe,
    .list_regions = native_list_regions,
    .create = native_create,
    .region_loads = native_region_loads,
    .web_port = native_web_port,
    .scan = native_scan,
    .get = native_get,
    .last_key = native_last_key,
    .open_row = native_open_row,
    .read_row = native_read_row,
    .close_row = native_close_row,
    .put = native_put,
    .check_and_put = native_check_and_put,
    .delete = native_delete,
    .load_files = native_load_files,
    .count_files = native_count_files,
};
