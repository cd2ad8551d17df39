#include "backend/thrift/link.h"

enum {
    FRAME_HEADER = 4,
    /* Generated code reads only names, descriptors and complaints. */
    MAX_GENERATED_READ = 16 * 1024 * 1024,
    MAX_STACK_BYTES = 256 * 1024,
    BINARY_PROTOCOL_ID = 0x80,
    COMPACT_PROTOCOL_ID = 0x82,
    SASL_ERROR_STATUS = 4,
};

typedef ThriftTransportClass LinkClass;

GType link_get_type(void);
G_DEFINE_TYPE(Link, link, THRIFT_TYPE_TRANSPORT)

void link_fail_garbled(Link *link, const char *what)
{
    if (link->error == NULL)
        ferry_set_error(&link->error, FERRY_ERROR_GARBLED, "the reply is not valid Thrift: %s", what);
    link->at = link->end;
}

static gboolean receive(Link *link)
{
    Span bytes;
    if (!link->channel->receive(link->channel, &bytes, link->stop, &link->error))
        return FALSE;
    link->at = link->end = bytes.data;
    link->received_end = bytes.data + bytes.len;
    return TRUE;
}

static const char *name_wrong_start(Span start)
{
    if (start.len >= 4 && memcmp(start.data, "HTTP", 4) == 0)
        return "it is HTTP";
    return start.data[0] == SASL_ERROR_STATUS ? "it is SASL" : "it starts wrongly";
}

static gboolean read_frame_header(Link *link)
{
    guint32 size = 0;
    for (int i = 0; i < FRAME_HEADER; i++) {
        if (link->end == link->received_end && !receive(link))
            return FALSE;
        size = size << 8 | *link->end++;
    }
    link->at = link->end;
    link->frame_left = size;
    if (size == 0 || size > G_MAXINT32)
        link_fail_garbled(link, "a frame of impossible length");
    return link->error == NULL;
}

/* Makes at least one more byte ready. */
static gboolean fill(Link *link)
{
    if (link->error != NULL || (link->framed && link->frame_left == 0 && !read_frame_header(link)) ||
        (link->end == link->received_end && !receive(link)))
        return FALSE;
    gsize ready = (gsize)(link->received_end - link->end);
    if (link->framed) {
        ready = MIN(ready, link->frame_left);
        link->frame_left -= ready;
    }
    link->end += ready;

    /* c_glib takes anything else for a message with no name, and crashes on it. */
    if (link->awaits_reply && *link->at != (link->compact ? COMPACT_PROTOCOL_ID : BINARY_PROTOCOL_ID))
        link_fail_garbled(link, name_wrong_start((Span){link->at, ready}));
    link->awaits_reply = FALSE;
    return link->error == NULL;
}

void link_read_slowly(Link *link, guint8 *into, gsize len)
{
    while (len > 0 && (link->at < link->end || fill(link))) {
        gsize part = MIN(len, (gsize)(link->end - link->at));
        if (into != NULL) {
            memcpy(into, link->at, part);
            into += part;
        }
        link->at += part;
        len -= part;
    }
    if (into != NULL)
        memset(into, 0, len);
}

guint8 *link_reserve(Link *link, gsize len)
{
    gsize header = link->framed && link->out_len == link->message_start ? FRAME_HEADER : 0;
    if (link->out_len + header + len > link->out_capacity) {
        link->out_capacity = (link->out_len + header + len) * 5 / 4 + 256;
        link->out = g_realloc(link->out, link->out_capacity);
    }
    link->out_len += header;
    return link->out + link->out_len;
}

static void write_frame_header(Link *link)
{
    guint32 size = GUINT32_TO_BE((guint32)(link->out_len - link->message_start - FRAME_HEADER));
    memcpy(link->out + link->message_start, &size, sizeof size);
    link->message_start = link->out_len;
}

static void frame_each_byte(Link *link)
{
    gsize len = link->out_len - link->message_start - FRAME_HEADER;
    g_autofree guint8 *message = g_memdup2(link->out + link->out_len - len, len);
    link->out_len = link->message_start;
    for (gsize i = 0; i < len; i++) {
        *link_reserve(link, 1) = message[i];
        link->out_len++;
        write_frame_header(link);
    }
}

void link_end_message(Link *link)
{
    if (link->framed && link->byte_frames)
        frame_each_byte(link);
    else if (link->framed)
        write_frame_header(link);
}

void link_send(Link *link)
{
    if (link->at < link->received_end)
        link_fail_garbled(link, "it is longer than it says");
    if (link->error == NULL)
        link->channel->send(link->channel, (Span){link->out, link->out_len}, link->stop, &link->error);
    link->out_len = link->message_start = link->frame_left = 0;
    link->awaits_reply = TRUE;
    link->stack_at_send = (gintptr)__builtin_frame_address(0);
}

static gboolean pass_on_error(const Link *link, GError **error)
{
    if (link->error != NULL && error != NULL && *error == NULL)
        *error = g_error_copy(link->error);
    return link->error == NULL;
}

static gboolean transport_check_length(ThriftTransport *transport, glong len, GError **error)
{
    if (len < 0 || len > MAX_GENERATED_READ)
        link_fail_garbled((Link *)transport, "an impossible length");
    return pass_on_error((Link *)transport, error);
}

static gint32 transport_read(ThriftTransport *transport, gpointer into, guint32 len, GError **error)
{
    /* c_glib skips nested fields by recursion, with no limit and no hook but this one. */
    if (ABS((gintptr)__builtin_frame_address(0) - ((Link *)transport)->stack_at_send) > MAX_STACK_BYTES)
        link_fail_garbled((Link *)transport, "fields nested too deeply");
    if (!transport_check_length(transport, len, error))
        return -1;
    link_read_slowly((Link *)transport, into, len);
    return pass_on_error((Link *)transport, error) ? (gint32)len : -1;
}

static gboolean transport_write(ThriftTransport *transport, gpointer data, guint32 len,
                                G_GNUC_UNUSED GError **error)
{
    Link *link = (Link *)transport;
    if (len > 0)
        link_advance(link, (guint8 *)memcpy(link_reserve(link, len), data, len) + len);
    return TRUE;
}

static gboolean transport_flush(ThriftTransport *transport, GError **error)
{
    link_end_message((Link *)transport);
    link_send((Link *)transport);
    return pass_on_error((Link *)transport, error);
}

static gboolean transport_end(G_GNUC_UNUSED ThriftTransport *transport, G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static void link_finalize(GObject *object)
{
    Link *link = (Link *)object;
    link->channel->free(link->channel);
    g_clear_error(&link->error);
    g_free(link->out);
    G_OBJECT_CLASS(link_parent_class)->finalize(object);
}

static void link_class_init(LinkClass *class)
{
    G_OBJECT_CLASS(class)->finalize = link_finalize;
    class->read = class->read_all = transport_read;
    class->write = transport_write;
    class->flush = transport_flush;
    class->read_end = class->write_end = transport_end;
    class->checkReadBytesAvailable = transport_check_length;
}

static void link_init(Link *link)
{
    link->at = link->end = link->received_end = (const guint8 *)"";
}

Link *link_new(Channel *channel, GCancellable *stop)
{
    Link *link = g_object_new(link_get_type(), NULL);
    link->channel = channel;
    link->stop = stop;
    return link;
}
