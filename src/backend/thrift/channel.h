/* What carries a link's bytes: a socket, SASL on a socket, or HTTP. */
#pragma once

#include "backend/web.h"

typedef struct Channel Channel;

struct Channel {
    /* Borrows the bytes until the next send. */
    gboolean (*send)(Channel *channel, Span bytes, GCancellable *stop, GError **error);
    /* Gives some bytes, valid until the next call. */
    gboolean (*receive)(Channel *channel, Span *out_bytes, GCancellable *stop, GError **error);
    void (*free)(Channel *channel);
    gboolean wants_frames;
    gsize pipeline_depth; /* calls that may be sent before the first answer is awaited */
};

/* Connects to the first host that accepts, starting with the one whose `turn` it is. */
Channel *socket_channel_open(const Connection *owner, guint turn, GCancellable *stop, const char **out_host,
                             GError **error);
Channel *sasl_channel_open(const Connection *owner, guint turn, GCancellable *stop, GError **error);

/* Borrows `web`. */
Channel *http_channel_new(Web *web);
