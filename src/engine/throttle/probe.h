/* The measuring part of throttling: fetches figures from the servers that are being written to, and keeps the
 * list of regions fresh. */
#pragma once

#include "backend/http.h"
#include "engine/settings.h"
#include "engine/table.h"
#include "engine/throttle/governor.h"

#define BEANS "/jmx?qry=Hadoop:service=HBase,name=RegionServer,sub="
#define SERVER_BEAN BEANS "Server"
#define STATUS_PAGE "/rs-status?filter=operation"

typedef struct Probe Probe;

/* Calls the governor only while it holds `lock`. */
Probe *probe_start(const ThrottleSettings *settings, Table *target, Governor *governor, GMutex *lock);

/* The table's `stop` must be cancelled first. */
void probe_free(Probe *probe);

/* A REST target is its own --status-url. */
static inline gboolean probe_has_rest_status(const ThrottleSettings *settings, const Table *target)
{
    return settings->status_url != NULL || target->endpoint.backend->cluster_status != NULL;
}

static inline gboolean probe_has_region_loads(const Table *target)
{
    return target->endpoint.backend->region_loads != NULL;
}

/* The port that the server itself names, or else --info-port. */
gint64 find_info_port(const ThrottleSettings *settings, Table *target, const ServerName *server);

gboolean fetch_region_loads(Table *target, const ServerName *server, Figures *figures, GError **error);
GBytes *fetch_info_page(HttpClient *http, const ServerName *server, gint64 port, const char *path,
                        GCancellable *stop, GError **error);
GBytes *fetch_rest_status(HttpClient *http, const ThrottleSettings *settings, Table *target, GError **error);
