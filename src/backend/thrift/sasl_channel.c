/* Thrift's SASL transport: a handshake of tagged frames, and then a frame for each protected message. */
#include "backend/sasl.h"
#include "backend/thrift/channel.h"
#include "core/units.h"

/* A protected reply comes as one token, and must be held whole. */
#define LARGEST_TOKEN (1024 * MIB)
#define LARGEST_HANDSHAKE_TOKEN MIB

typedef enum {
    STATUS_NONE = 0,
    STATUS_START = 1,
    STATUS_OK = 2,
    STATUS_BAD = 3,
    STATUS_ERROR = 4,
    STATUS_COMPLETE = 5,
} Status;

typedef struct {
    Channel channel;
    Channel *socket;
    Sasl *sasl;
    Span unread;
    GByteArray *frame;
    GBytes *message;
} SaslChannel;

static void sasl_channel_free(Channel *channel)
{
    SaslChannel *self = (SaslChannel *)channel;
    if (self->socket != NULL)
        self->socket->free(self->socket);
    sasl_free(self->sasl);
    g_byte_array_unref(self->frame);
    g_bytes_unref(self->message);
    g_free(self);
}

static gboolean send_frame(SaslChannel *self, Status status, Span token, GCancellable *stop, GError **error)
{
    guint32 len = GUINT32_TO_BE((guint32)token.len);
    g_byte_array_append(g_byte_array_set_size(self->frame, 0), &(guint8){status}, status != STATUS_NONE);
    g_byte_array_append(self->frame, (const guint8 *)&len, sizeof len);
    g_byte_array_append(self->frame, token.data, (guint)token.len);
    return self->socket->send(self->socket, (Span){self->frame->data, self->frame->len}, stop, error);
}

/* Replaces the frame's bytes. */
static gboolean read_exactly(SaslChannel *self, gsize len, GCancellable *stop, GError **error)
{
    for (g_byte_array_set_size(self->frame, 0); self->frame->len < len;) {
        if (self->unread.len == 0 && !self->socket->receive(self->socket, &self->unread, stop, error))
            return FALSE;
        gsize part = MIN(self->unread.len, len - self->frame->len);
        g_byte_array_append(self->frame, self->unread.data, (guint)part);
        self->unread = (Span){self->unread.data + part, self->unread.len - part};
    }
    return TRUE;
}

static gboolean read_frame(SaslChannel *self, gsize limit, Span *out_token, GCancellable *stop,
                           GError **error)
{
    guint32 len;
    if (!read_exactly(self, sizeof len, stop, error))
        return FALSE;
    memcpy(&len, self->frame->data, sizeof len);
    len = GUINT32_FROM_BE(len);
    if (len > limit)
        return fail(error, FERRY_ERROR_GARBLED, "the reply is not valid SASL: a frame of impossible length");
    if (!read_exactly(self, len, stop, error))
        return FALSE;
    *out_token = (Span){self->frame->data, len};
    return TRUE;
}

static gboolean sasl_send(Channel *channel, Span bytes, GCancellable *stop, GError **error)
{
    SaslChannel *self = (SaslChannel *)channel;
    g_autoptr(GBytes) token = sasl_wrap(self->sasl, bytes, error);
    return token != NULL && send_frame(self, STATUS_NONE, span_of_bytes(token), stop, error);
}

static gboolean sasl_receive(Channel *channel, Span *out_bytes, GCancellable *stop, GError **error)
{
    SaslChannel *self = (SaslChannel *)channel;
    do {
        Span token;
        g_clear_pointer(&self->message, g_bytes_unref);
        if (!read_frame(self, LARGEST_TOKEN, &token, stop, error) ||
            (self->message = sasl_unwrap(self->sasl, token, error)) == NULL)
            return FALSE;
        *out_bytes = span_of_bytes(self->message);
    } while (out_bytes->len == 0);
    return TRUE;
}

static gboolean read_challenge(SaslChannel *self, Span *out_challenge, GCancellable *stop, GError **error)
{
    if (!read_exactly(self, 1, stop, error))
        return FALSE;
    Status status = self->frame->data[0];
    if (status < STATUS_OK || status > STATUS_COMPLETE)
        return fail(error, FERRY_ERROR_GARBLED, "the reply is not valid SASL: it starts wrongly");
    if (!read_frame(self, LARGEST_HANDSHAKE_TOKEN, out_challenge, stop, error))
        return FALSE;
    return (status != STATUS_BAD && status != STATUS_ERROR) ||
           fail(error, FERRY_ERROR_DOUBTFUL,
                "the gateway turns the Kerberos login down (%.*s); check service= against its principal",
                (int)MIN(out_challenge->len, 200),
                out_challenge->len > 0 ? (const char *)out_challenge->data : "");
}

static gboolean shake_hands(SaslChannel *self, GCancellable *stop, GError **error)
{
    if (!send_frame(self, STATUS_START, span_of_text("GSSAPI"), stop, error))
        return FALSE;
    for (Span challenge = {0}; !self->sasl->complete;) {
        g_autoptr(GBytes) answer = sasl_step(self->sasl, challenge, error);
        if (answer == NULL ||
            !send_frame(self, self->sasl->complete ? STATUS_COMPLETE : STATUS_OK, span_of_bytes(answer), stop,
                        error) ||
            !read_challenge(self, &challenge, stop, error))
            return FALSE;
    }
    return TRUE;
}

Channel *sasl_channel_open(const Connection *owner, guint turn, GCancellable *stop, GError **error)
{
    const char *host = NULL;
    SaslChannel *self = g_new0(SaslChannel, 1);
    Channel *opened = NULL;
    self->frame = g_byte_array_new();
    self->socket = socket_channel_open(owner, turn, stop, &host, error);
    if (self->socket != NULL)
        self->sasl = sasl_new(owner->endpoint->address, host, error);
    if (self->sasl != NULL && shake_hands(self, stop, error)) {
        self->channel =
            (Channel){sasl_send, sasl_receive, sasl_channel_free, FALSE, self->socket->pipeline_depth};
        if (self->sasl->layer != SASL_LAYER_NONE)
            return &self->channel;
        /* With nothing to unwrap, the frames are ordinary ones, which the link reads as they come. */
        opened = g_steal_pointer(&self->socket);
        opened->wants_frames = TRUE;
    }
    sasl_channel_free(&self->channel);
    return opened;
}
