#include "backend/thrift/channel.h"
#include "backend/thrift/thrift.h"
#include "core/units.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    IN_BYTES = 128 * 1024,
    GATHER_MICROSECONDS = 300,
    PIPELINE_DEPTH = 64,
};

typedef struct {
    Channel channel;
    const Connection *owner;
    GSocketConnection *connection;
    GSocket *socket;
    gsize reply_bytes, last_received;
    guint8 in[IN_BYTES];
} SocketChannel;

static gboolean fail_with_io_error(const Connection *owner, const GError *cause, GError **error)
{
    if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        return fail(error, FERRY_ERROR_STOPPED, "stopped");
    if (!g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
        return fail(error, FERRY_ERROR_TRANSIENT, "%s", cause->message);
    g_autofree char *waited = format_duration(owner->timeout);
    return fail(error, FERRY_ERROR_TIMEOUT, "timed out: no answer for %s", waited);
}

/* After a call that would have blocked, waits for the socket. Returns whether to try the call again. */
static gboolean wait_for(SocketChannel *self, GIOCondition condition, GError *failure, GCancellable *stop,
                         GError **error)
{
    g_autoptr(GError) cause = failure;
    if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK)) {
        g_clear_error(&cause);
        if (g_socket_condition_timed_wait(self->socket, condition, self->owner->timeout, stop, &cause))
            return TRUE;
    }
    return fail_with_io_error(self->owner, cause, error);
}

static gboolean socket_receive(Channel *channel, Span *out_bytes, GCancellable *stop, GError **error)
{
    SocketChannel *self = (SocketChannel *)channel;
    GError *failure = NULL;
    gssize received;
    /* A gateway writes a long reply 8 KB at a time, and waking for each piece costs more than reading it. */
    if (self->reply_bytes > IN_BYTES && self->last_received < IN_BYTES / 4)
        g_usleep(GATHER_MICROSECONDS);
    while ((received = g_socket_receive_with_blocking(self->socket, (gchar *)self->in, IN_BYTES, FALSE, stop,
                                                      &failure)) < 0) {
        if (!wait_for(self, G_IO_IN, g_steal_pointer(&failure), stop, error))
            return FALSE;
    }
    self->last_received = (gsize)received;
    self->reply_bytes += (gsize)received;
    *out_bytes = (Span){self->in, (gsize)received};
    return received > 0 || fail(error, FERRY_ERROR_TRANSIENT, "the gateway closed the connection");
}

static gboolean socket_send(Channel *channel, Span bytes, GCancellable *stop, GError **error)
{
    SocketChannel *self = (SocketChannel *)channel;
    self->reply_bytes = 0;
    for (gsize sent = 0; sent < bytes.len;) {
        GError *failure = NULL;
        gssize part = g_socket_send_with_blocking(self->socket, (const gchar *)bytes.data + sent,
                                                  bytes.len - sent, FALSE, stop, &failure);
        if (part >= 0)
            sent += (gsize)part;
        else if (!wait_for(self, G_IO_OUT, failure, stop, error))
            return FALSE;
    }
    return TRUE;
}

static void socket_free(Channel *channel)
{
    g_object_unref(((SocketChannel *)channel)->connection);
    g_free(channel);
}

Channel *socket_channel_open(const Connection *owner, guint turn, GCancellable *stop, const char **out_host,
                             GError **error)
{
    const GPtrArray *hosts = owner->endpoint->address->hosts;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GSocketClient) client = g_socket_client_new();
    GSocketConnection *connection = NULL;
    g_socket_client_set_enable_proxy(client, FALSE);
    g_socket_client_set_timeout(client, (guint)((owner->timeout - 1) / G_TIME_SPAN_SECOND + 1));
    for (guint i = 0; connection == NULL; i++) {
        GNetworkAddress *host = hosts->pdata[(turn + i) % hosts->len];
        guint16 port = g_network_address_get_port(host);
        *out_host = g_network_address_get_hostname(host);
        g_autoptr(GSocketConnectable) peer = g_network_address_new(*out_host, port != 0 ? port : THRIFT_PORT);
        g_clear_error(&cause);
        connection = g_socket_client_connect(client, peer, stop, &cause);
        if (connection == NULL && i + 1 == hosts->len) {
            fail_with_io_error(owner, cause, error);
            return NULL;
        }
    }

    SocketChannel *self = g_new0(SocketChannel, 1);
    self->channel = (Channel){socket_send, socket_receive, socket_free, FALSE, PIPELINE_DEPTH};
    self->owner = owner;
    self->connection = connection;
    self->socket = g_socket_connection_get_socket(connection);
    g_socket_set_timeout(self->socket, 0);
    g_socket_set_option(self->socket, IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    return &self->channel;
}
