/* Calls to one service of one server, one at a time. */
#pragma once

#include "backend/native/hbase.pb-c.h"
#include "backend/native/stream.h"

typedef struct {
    const char *service, *method;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply;
    Span block;
} Call;

typedef enum {
    CONDITIONS_UNKNOWN,
    CONDITIONS_SINGLE,
    CONDITIONS_BATCHED,
} Conditions;

typedef struct {
    Server server;
    const char *service;
    gsize block_left; /* of the last reply's cells; there is no next call until they have been read */
    gboolean failed;
    Conditions conditions;
    /* private */
    const Caller *caller;
    Stream *stream;
    guint32 call_id;
    Batch *arena; /* holds the last reply's message */
} Channel;

/* Takes the stream, on which nothing has been said. */
Channel *channel_new(const Caller *caller, Stream *stream, const Server *server, const char *service);
void channel_free(Channel *channel);
gboolean channel_introduce(Channel *channel, gboolean with_kerberos, GError **error);

/* The reply's message, valid until the next call. */
gconstpointer channel_call(Channel *channel, const Call *call, GError **error);

/* Appends the reply's cells, of which `*count` are left, until the batch has grown to `bytes`. If it stops
 * for that reason, the last cell is the first beyond the limit. Cells point into the block as it came. */
gboolean channel_read_cells(Channel *channel, gsize *count, gsize bytes, Batch *batch, GError **error);

gboolean fail_with_exception(const Hb__Exception *exception, GError **error);

static inline ProtobufCBinaryData wire_bytes(Span span)
{
    return (ProtobufCBinaryData){span.len, span.len > 0 ? (guint8 *)span.data : (guint8 *)""};
}

static inline Span span_of_wire(ProtobufCBinaryData bytes)
{
    return (Span){bytes.data, bytes.len};
}

static inline Hb__Pair wire_pair(Span name, Span value)
{
    Hb__Pair pair = HB__PAIR__INIT;
    pair.name = wire_bytes(name);
    pair.value = wire_bytes(value);
    pair.has_value = TRUE;
    return pair;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)
