/* One connection to a Thrift2 gateway, and what its failures mean. */
#pragma once

#include "backend/thrift/results.h"

#include "h_t_h_base_service.h"

/* Endpoint.dialect */
enum {
    DIALECT_COMPACT = 1 << 0,
    DIALECT_FRAMED = 1 << 1,
};

typedef struct {
    Connection connection;
    guint turn;
    Link *link;
    ThriftProtocol *protocol;
    HTHBaseServiceIf *client;
    GByteArray *table;
    /* Where a generated call leaves its failure, for session_finish(). */
    HTIOError *complaint;
    HTIllegalArgument *bad_argument;
    GError *failure;
    Field reply_field;
    Results results;
    /* The row that is being read in parts. */
    gboolean scanner_open, reply_pending;
    gint32 scanner, results_per_call;
    gsize reply_bytes;
} Session;

Session *session_open(const Endpoint *endpoint, guint turn, GCancellable *stop, GError **error);
void session_close(Session *session);

/* Finds out which framing and protocol the gateway speaks. */
gboolean session_detect(Endpoint *endpoint, GError **error);

/* A call that every Thrift2 gateway answers without asking its cluster. */
gboolean session_ping(Session *session, GError **error);

/* Turns whatever the last call left behind into a FerryError. */
gboolean session_finish(Session *session, GError **error);

/* For replies that are read by hand: returns whether a return value of this type comes next. */
gboolean session_begin_reply(Session *session, const char *method, ThriftType type);
gboolean session_end_reply(Session *session, GError **error);

GByteArray *thrift_bytes(Span span);

static inline Span span_of_thrift_bytes(const GByteArray *bytes)
{
    return bytes != NULL ? (Span){bytes->data, bytes->len} : (Span){0};
}

/* Sets an optional field of a generated struct. */
#define SET_OPTIONAL(object, field, value) ((object)->field = (value), (object)->__isset_##field = TRUE)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_close)
