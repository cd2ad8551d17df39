/* A buffered ThriftTransport over a channel, framed or not. c_glib's own have no time-outs, die of SIGPIPE,
 * and read frames in quadratic time. */
#pragma once

#include "backend/thrift/channel.h"

#include <thrift/c_glib/transport/thrift_transport.h>

typedef struct {
    ThriftTransport parent;
    gboolean framed, compact;
    gboolean byte_frames; /* send every byte in a frame of its own; see admin.c */
    Channel *channel;
    GCancellable *stop;
    const guint8 *at, *end; /* message bytes that are ready */
    GError *error;          /* the first failure; all later reads give zeros */
    /* private */
    const guint8 *received_end;
    gsize frame_left;
    gboolean awaits_reply;
    gintptr stack_at_send;
    guint8 *out;
    gsize out_len, out_capacity, message_start;
} Link;

/* Takes the channel. */
Link *link_new(Channel *channel, GCancellable *stop);

/* Reads `len` bytes, or skips them if `into` is NULL. Check `link->error` afterwards. */
void link_read_slowly(Link *link, guint8 *into, gsize len);

static inline void link_read(Link *link, void *into, gsize len)
{
    if (G_LIKELY(len <= (gsize)(link->end - link->at))) {
        memcpy(into, link->at, len);
        link->at += len;
    } else {
        link_read_slowly(link, into, len);
    }
}

/* Marks the reply as nonsense. */
void link_fail_garbled(Link *link, const char *what);

/* Room for up to `len` more bytes of the message; link_advance() says how far it was filled. */
guint8 *link_reserve(Link *link, gsize len);

static inline void link_advance(Link *link, const guint8 *filled_to)
{
    link->out_len = (gsize)(filled_to - link->out);
}

/* Closes a message. Several can be sent together. */
void link_end_message(Link *link);
void link_send(Link *link);
