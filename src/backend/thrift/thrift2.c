#include "backend/thrift/thrift2.h"

#include "backend/thrift/calls.h"
#include "core/units.h"

/* A framed gateway's limit is set in whole MB, and it hangs up on a request that breaks it. */
#define MAX_FRAMED_REQUEST (MIB - 64 * KIB)
#define MAX_UNFRAMED_REQUEST (8 * MIB)

static gboolean thrift2_reach(Endpoint *endpoint, GError **error)
{
    if (!session_detect(endpoint, error))
        return FALSE;
    /* Every gateway that can describe a table (1.7.1, 2.2 and later) has all of these. */
    endpoint->capabilities = CAN_SHOW_MARKERS | CAN_DELETE_VERSION | CAN_CHECK_PUT;
    endpoint->max_request = endpoint->dialect & DIALECT_FRAMED ? MAX_FRAMED_REQUEST : MAX_UNFRAMED_REQUEST;
    return TRUE;
}

static Connection *thrift2_connect(const Endpoint *endpoint, guint turn, GError **error)
{
    return (Connection *)session_open(endpoint, turn, endpoint->stop, error);
}

static void thrift2_disconnect(Connection *connection)
{
    session_close((Session *)connection);
}

const Backend thrift2_backend = {
    .scheme = "thrift",
    .reach = thrift2_reach,
    .connect = thrift2_connect,
    .disconnect = thrift2_disconnect,
    .cluster_id = thrift2_cluster_id,
    .describe = thrift2_describe,
    .list_regions = thrift2_list_regions,
    .create = thrift2_create,
    .scan = thrift2_scan,
    .get = thrift2_get,
    .last_key = thrift2_last_key,
    .open_row = thrift2_open_row,
    .read_row = thrift2_read_row,
    .close_row = thrift2_close_row,
    .put = thrift2_put,
    .check_and_put = thrift2_check_and_put,
    .delete = thrift2_delete,
};
