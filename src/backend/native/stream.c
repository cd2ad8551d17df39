#include "backend/native/stream.h"

#include "core/keyvalue.h"
#include "core/units.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    BUFFER_BYTES = 32 * KIB,
    LARGEST_HANDSHAKE_TOKEN = MIB,
    /* A server protects each reply as a whole. */
    LARGEST_WRAPPED_REPLY = 512 * MIB,
    SWITCH_TO_SIMPLE_LOGIN = -88,
};

struct Stream {
    const Caller *caller;
    GSocketConnection *socket;
    Sasl *sasl; /* NULL unless it protects the messages */
    GBytes *unwrapped;
    Span plain, received; /* what is left of `unwrapped`, and of `buffer` */
    guint8 buffer[BUFFER_BYTES];
};

static gboolean fail_with_io_error(const Caller *caller, const GError *cause, GError **error)
{
    if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        return fail(error, FERRY_ERROR_STOPPED, "stopped");
    if (!g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
        return fail(error, FERRY_ERROR_TRANSIENT, "%s", cause->message);
    g_autofree char *waited = format_duration(caller->connection.timeout);
    return fail(error, FERRY_ERROR_TIMEOUT, "timed out: no answer for %s", waited);
}

Stream *stream_adopt(const Caller *caller, GSocketConnection *socket)
{
    Stream *stream = g_new0(Stream, 1);
    stream->caller = caller;
    stream->socket = socket;
    g_socket_set_timeout(g_socket_connection_get_socket(socket), 0);
    g_socket_set_blocking(g_socket_connection_get_socket(socket), FALSE);
    g_socket_set_option(g_socket_connection_get_socket(socket), IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    return stream;
}

Stream *stream_open(const Caller *caller, const Server *server, GError **error)
{
    g_autoptr(GSocketClient) client = g_socket_client_new();
    g_autoptr(GSocketConnectable) address = g_network_address_new(server->host, server->port);
    g_autoptr(GError) cause = NULL;
    g_socket_client_set_enable_proxy(client, FALSE);
    g_socket_client_set_timeout(client, (guint)MAX(caller->connection.timeout / G_TIME_SPAN_SECOND, 1));
    GSocketConnection *socket = g_socket_client_connect(client, address, caller->stop, &cause);
    if (socket != NULL)
        return stream_adopt(caller, socket);
    if (cause->domain == G_RESOLVER_ERROR)
        g_prefix_error(&cause, "this machine must know each server by the name that its cluster gives it: ");
    fail_with_io_error(caller, cause, error);
    return NULL;
}

void stream_free(Stream *stream)
{
    if (stream == NULL)
        return;
    g_object_unref(stream->socket);
    sasl_free(stream->sasl);
    g_bytes_unref(stream->unwrapped);
    g_free(stream);
}

/* Takes the failure of a call on the socket. Returns whether to make that call again. */
static gboolean wait_for(const Stream *stream, GIOCondition condition, GError *failure, GError **error)
{
    g_autoptr(GError) cause = failure;
    if (g_error_matches(cause, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK)) {
        g_clear_error(&cause);
        if (g_socket_condition_timed_wait(g_socket_connection_get_socket(stream->socket), condition,
                                          stream->caller->connection.timeout, stream->caller->stop, &cause))
            return TRUE;
    }
    return fail_with_io_error(stream->caller, cause, error);
}

static gsize advance(Span *span, gsize most)
{
    gsize len = MIN(span->len, most);
    if (len > 0)
        *span = (Span){span->data + len, span->len - len};
    return len;
}

static gboolean send_all(Stream *stream, Span head, Span tail, GError **error)
{
    while (head.len + tail.len > 0) {
        GOutputVector parts[] = {{head.data, head.len}, {tail.data, tail.len}};
        GError *cause = NULL;
        gssize sent = g_socket_send_message(g_socket_connection_get_socket(stream->socket), NULL, parts, 2,
                                            NULL, 0, 0, stream->caller->stop, &cause);
        if (sent >= 0)
            advance(&tail, (gsize)sent - advance(&head, (gsize)sent));
        else if (!wait_for(stream, G_IO_OUT, cause, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean send_token(Stream *stream, GBytes *token, GError **error)
{
    guint8 length[4];
    store_big_endian(length, g_bytes_get_size(token), sizeof length);
    return send_all(stream, (Span){length, sizeof length}, span_of_bytes(token), error);
}

gboolean stream_write(Stream *stream, Span head, Span tail, GError **error)
{
    if (stream->sasl == NULL)
        return send_all(stream, head, tail, error);
    g_autofree guint8 *joined = g_malloc(head.len + tail.len);
    span_put(span_put(joined, head), tail);
    g_autoptr(GBytes) token = sasl_wrap(stream->sasl, (Span){joined, head.len + tail.len}, error);
    return token != NULL && send_token(stream, token, error);
}

static gsize take(Span *from, guint8 *into, gsize len)
{
    span_put(into, (Span){from->data, MIN(from->len, len)});
    return advance(from, len);
}

/* Long stretches go straight to their place. */
static gboolean receive_all(Stream *stream, guint8 *into, gsize len, GError **error)
{
    for (gsize done = take(&stream->received, into, len); done < len;
         done += take(&stream->received, into + done, len - done)) {
        gboolean direct = len - done >= BUFFER_BYTES;
        GError *cause = NULL;
        gssize got = g_socket_receive(g_socket_connection_get_socket(stream->socket),
                                      (gchar *)(direct ? into + done : stream->buffer),
                                      direct ? len - done : BUFFER_BYTES, stream->caller->stop, &cause);
        if (got == 0)
            return fail(error, FERRY_ERROR_TRANSIENT, "the server closed the connection");
        if (got < 0 && !wait_for(stream, G_IO_IN, cause, error))
            return FALSE;
        if (got > 0 && direct)
            done += (gsize)got;
        else if (got > 0)
            stream->received = (Span){stream->buffer, (gsize)got};
    }
    return TRUE;
}

static GBytes *receive_token(Stream *stream, gsize most, GError **error)
{
    guint8 length[4];
    if (!receive_all(stream, length, sizeof length, error))
        return NULL;
    gsize len = load_big_endian(length, sizeof length);
    if ((gint32)len == SWITCH_TO_SIMPLE_LOGIN) {
        ferry_set_error(error, FERRY_ERROR_REFUSED,
                        "the cluster does not use Kerberos, and so cannot prove who it is; take the "
                        "Kerberos parameters out of the address if that is as it should be");
        return NULL;
    }
    if (len > most) {
        (void)fail_garbled(error, "a token of impossible length");
        return NULL;
    }
    g_autofree guint8 *token = g_malloc0(len + 1);
    return receive_all(stream, token, len, error) ? g_bytes_new_take(g_steal_pointer(&token), len) : NULL;
}

gboolean stream_read(Stream *stream, void *into, gsize len, GError **error)
{
    if (stream->sasl == NULL)
        return receive_all(stream, into, len, error);
    for (gsize done = take(&stream->plain, into, len); done < len;
         done += take(&stream->plain, (guint8 *)into + done, len - done)) {
        g_autoptr(GBytes) token = receive_token(stream, LARGEST_WRAPPED_REPLY, error);
        g_bytes_unref(stream->unwrapped);
        stream->unwrapped = token != NULL ? sasl_unwrap(stream->sasl, span_of_bytes(token), error) : NULL;
        stream->plain = span_of_bytes(stream->unwrapped);
        if (stream->unwrapped == NULL)
            return FALSE;
    }
    return TRUE;
}

gboolean stream_read_length(Stream *stream, gsize most, gsize *out_len, GError **error)
{
    guint8 length[4];
    if (!stream_read(stream, length, sizeof length, error))
        return FALSE;
    *out_len = load_big_endian(length, sizeof length);
    return *out_len <= most || fail_garbled(error, "an impossible length");
}

/* A status, and then a token, or else an exception's class and message. */
static GBytes *receive_challenge(Stream *stream, GError **error)
{
    gsize failed;
    if (!stream_read_length(stream, 1, &failed, error))
        return NULL;
    g_autoptr(GBytes) token = receive_token(stream, LARGEST_HANDSHAKE_TOKEN, error);
    if (token == NULL || !failed)
        return g_steal_pointer(&token);
    g_autoptr(GBytes) message = receive_token(stream, LARGEST_HANDSHAKE_TOKEN, NULL);
    g_autofree char *reason = span_escape(span_of_bytes(message != NULL ? message : token));
    ferry_set_error(error, FERRY_ERROR_DOUBTFUL,
                    "the server turns down the Kerberos login (%.300s); check service= and the clocks",
                    reason);
    return NULL;
}

gboolean stream_log_in(Stream *stream, const char *host, GError **error)
{
    g_autoptr(Sasl) sasl = sasl_new(stream->caller->connection.endpoint->address, host, error);
    g_autoptr(GBytes) challenge = sasl != NULL ? g_bytes_new(NULL, 0) : NULL;
    while (challenge != NULL) {
        g_autoptr(GBytes) answer = sasl_step(sasl, span_of_bytes(challenge), error);
        if (answer == NULL || !send_token(stream, answer, error))
            return FALSE;
        if (sasl->complete) {
            stream->sasl = sasl->layer != SASL_LAYER_NONE ? g_steal_pointer(&sasl) : NULL;
            return TRUE;
        }
        g_bytes_unref(challenge);
        challenge = receive_challenge(stream, error);
    }
    return FALSE;
}
