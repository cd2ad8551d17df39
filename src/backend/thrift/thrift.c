#include "backend/thrift/thrift.h"

#include "backend/thrift/calls.h"

static Connection *thrift_connect(const Endpoint *endpoint, guint turn, GError **error)
{
    return (Connection *)session_open(endpoint, turn, endpoint->stop, error);
}

static void thrift_disconnect(Connection *connection)
{
    session_close((Session *)connection);
}

/* The search for a last key is raw, and so meets markers even where it cannot name them. */
static gboolean thrift_is_blank(Connection *connection)
{
    g_autoptr(GBytes) key = NULL;
    return connection->endpoint->backend->last_key(connection, &(KeyRange){0}, &key, NULL) && key == NULL;
}

const Backend thrift2_backend = {
    .scheme = "thrift",
    .default_port = THRIFT_PORT,
    .reach = thrift_reach,
    .connect = thrift_connect,
    .disconnect = thrift_disconnect,
    .cluster_id = thrift_cluster_id,
    .version = thrift_version,
    .list_tables = thrift2_list_tables,
    .describe = thrift2_describe,
    .list_regions = thrift2_list_regions,
    .create = thrift2_create,
    .scan = thrift2_scan,
    .get = thrift2_get,
    .last_key = thrift2_last_key,
    .has_labels = thrift2_has_labels,
    .is_blank = thrift_is_blank,
    .open_row = thrift2_open_row,
    .read_row = thrift2_read_row,
    .close_row = thrift2_close_row,
    .put = thrift2_put,
    .check_and_put = thrift2_check_and_put,
    .delete = thrift2_delete,
};

const Backend thrift1_backend = {
    .scheme = "thrift",
    .default_port = THRIFT_PORT,
    .reach = thrift_reach,
    .connect = thrift_connect,
    .disconnect = thrift_disconnect,
    .cluster_id = thrift_cluster_id,
    .version = thrift_version,
    .list_tables = thrift1_list_tables,
    .describe = thrift1_describe,
    .list_regions = thrift1_list_regions,
    .create = thrift1_create,
    .scan = thrift1_scan,
    .get = thrift1_get,
    .last_key = thrift1_last_key,
    .has_labels = thrift1_has_labels,
    .is_blank = thrift_is_blank,
    .open_row = thrift1_open_row,
    .read_row = thrift1_read_row,
    .close_row = thrift1_close_row,
    .put = thrift1_put,
    .delete = thrift1_delete,
};
