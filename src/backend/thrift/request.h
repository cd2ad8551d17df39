/* For the calls that are written by hand. */
#pragma once

#include "backend/thrift/session.h"

static inline void write_binary(Link *link, guint8 id, Span span)
{
    link_advance(link, wire_put_binary(link, link_reserve(link, span.len + WIRE_FIELD_ROOM), id, span));
}

static inline void write_list(Link *link, guint8 id, gsize count)
{
    link_advance(link, wire_put_list(link, link_reserve(link, WIRE_FIELD_ROOM), id, count));
}

static inline void write_i64(Link *link, guint8 id, gint64 value)
{
    link_advance(link, wire_put_i64(link, link_reserve(link, WIRE_FIELD_ROOM), id, value));
}

static inline void write_stop(Link *link)
{
    link_advance(link, wire_put_stop(link_reserve(link, 1)));
}

/* Writes the table too, which is the first argument of all. */
void begin_call(Session *session, const char *method);

gsize count_rows(const Cell *const *cells, gsize count);

/* Takes `cause`, and tells a refusal from a lost connection. Returns FALSE. */
gboolean fail_to_write(const Session *session, gsize request_bytes, GError *cause, GError **error);
