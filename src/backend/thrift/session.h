/* One connection to a Thrift gateway of either API, and what its failures mean. */
#pragma once

#include "backend/thrift/results.h"

#include "h_hbase.h"
#include "h_t_h_base_service.h"

/* Endpoint.dialect */
enum {
    DIALECT_COMPACT = 1 << 0,
    DIALECT_FRAMED = 1 << 1,
    DIALECT_SASL = 1 << 2,
    DIALECT_HTTP = 1 << 3,
    DIALECT_OLD = 1 << 4, /* it cannot say which API it is */
};

/* Endpoint.detail */
typedef struct {
    Access *access; /* over HTTP */
    Address *lender_address;
    Endpoint lender; /* see QUIRK_BORROWS_SCHEMA */
} ThriftDetail;

typedef struct {
    Connection connection;
    guint turn;
    Link *link;
    ThriftProtocol *protocol;
    Web *web;
    HTHBaseServiceIf *client;
    HHbaseIf *client1;
    Schema *schema; /* Thrift1's reads need it, and fetch it once */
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
    const Query *row_query;
} Session;

Session *session_open(const Endpoint *endpoint, guint turn, GCancellable *stop, GError **error);
void session_close(Session *session);

/* One that borrows an HTTP connection. */
Session *session_over_web(const Endpoint *endpoint, Web *web);

/* A call that every gateway answers without asking its cluster. Gives 0 where it is too old to say. */
gboolean session_ask_api(Session *session, int *out_api, GError **error);

static inline gboolean session_ping(Session *session, GError **error)
{
    return session_ask_api(session, &(int){0}, error);
}

/* Turns whatever the last call left behind into a FerryError. */
gboolean session_finish(Session *session, GError **error);

/* The same, after a call that lists regions. */
gboolean session_finish_regions(Session *session, GError **error);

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
