#include "backend/thrift/request.h"

void begin_call(Session *session, const char *method)
{
    thrift_protocol_write_message_begin(session->protocol, method, T_CALL, 0, NULL);
    write_binary(session->link, 1, span_of_thrift_bytes(session->table));
}

gsize count_rows(const Cell *const *cells, gsize count)
{
    gsize rows = 0;
    for (gsize at = 0; at < count; at += row_length(cells + at, count - at))
        rows++;
    return rows;
}

/* A framed gateway answers an oversized request only by hanging up, and an old one an oversized cell. If it
 * is alive, that was the reason. */
gboolean fail_to_write(const Session *session, gsize request_bytes, GError *cause, GError **error)
{
    const Endpoint *endpoint = session->connection.endpoint;
    gboolean framed = (endpoint->dialect & DIALECT_FRAMED) != 0;
    gboolean may_be_size =
        framed ? request_bytes > endpoint->max_request
               : (endpoint->dialect & DIALECT_OLD) && request_bytes > endpoint->max_request / 8;
    if (may_be_size && session->link->error != NULL && error_is(cause, FERRY_ERROR_TRANSIENT)) {
        g_autoptr(Session) fresh = session_open(endpoint, session->turn, endpoint->stop, NULL);
        if (fresh != NULL && session_ping(fresh, NULL)) {
            g_error_free(cause);
            return fail(error, FERRY_ERROR_REJECTED,
                        "the gateway hangs up on a request of %zu bytes; raise its %s", request_bytes,
                        framed ? "hbase.regionserver.thrift.framed.max_frame_size_in_mb"
                               : "hbase.client.keyvalue.maxsize");
        }
    }
    g_propagate_error(error, cause);
    return FALSE;
}
