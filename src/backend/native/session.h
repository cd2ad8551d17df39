/* One thread's channels to a cluster, and what all threads know of where things are in it. */
#pragma once

#include "backend/native/channel.h"

#define CLIENT_SERVICE "ClientService"

typedef struct {
    Server meta, master; /* port 0 while there is none */
    char id[128];
} Landmarks;

typedef struct {
    KeyRange range;
    GBytes *name;
    Server server; /* port 0 while it has none */
    gint64 start_code, id;
} Location;

/* An endpoint's detail. What a failed call has relied on is forgotten, and looked up for the next. */
typedef struct {
    gboolean by_registry;
    _Atomic gboolean needs_kerberos;
    GMutex lock;
    gboolean has_landmarks;
    Landmarks landmarks;
    GArray *map; /* Location, by start key; never changed, only replaced */
} Cluster;

typedef struct Scanner Scanner;

typedef struct {
    Caller caller;
    Cluster *cluster;
    GQueue channels; /* the last one used is the first */
    GArray *map;     /* the cluster's, as of this call */
    Scanner *row;    /* of a row that is read in parts */
} Session;

Session *session_new(const Endpoint *endpoint);
void session_free(Session *session);

/* The reply, valid until the next call. Its cells wait in session_channel(). */
gconstpointer session_call(Session *session, const Server *server, const Call *call, GError **error);
gconstpointer session_call_master(Session *session, const char *method, gconstpointer request,
                                  const ProtobufCMessageDescriptor *reply, GError **error);

/* Makes the server's channel the session's current one. */
Channel *session_connect(Session *session, const Server *server, const char *service, GError **error);

static inline Channel *session_channel(const Session *session)
{
    return session->channels.head->data;
}

/* Draws the consequences of a failure, which it takes and passes on. Returns FALSE. */
gboolean session_fail(Session *session, GError *failure, GError **error);
gboolean session_fail_with_exception(Session *session, const Hb__Exception *exception, GError **error);

/* landmarks.c */
gboolean session_find_landmarks(Session *session, Landmarks *out_landmarks, GError **error);
void session_forget_landmarks(Session *session);
void server_set(Server *server, const char *host, guint port);

/* regions.c */

/* Sets the session's map. A fresh one is read from hbase:meta even if one is known. */
gboolean session_load_map(Session *session, gboolean fresh, GError **error);
/* The region of a row, in the session's map. */
const Location *session_locate(Session *session, Span row, GError **error);
/* The map that these rows of hbase:meta make. */
GArray *map_of_meta_rows(Cells rows, GError **error);

static inline Hb__RegionName location_name(const Location *location)
{
    Hb__RegionName name = HB__REGION_NAME__INIT;
    name.name = wire_bytes(span_of_bytes(location->name));
    return name;
}

static inline Hb__TableName session_table_name(const Session *session)
{
    Hb__TableName name = HB__TABLE_NAME__INIT;
    name.space = session->caller.connection.endpoint->address->namespace_name;
    name.name = session->caller.connection.endpoint->address->table_name;
    return name;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)
