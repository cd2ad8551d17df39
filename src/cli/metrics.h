/* --metrics-listen: a job's snapshot in Prometheus's text format. */
#pragma once

#include "core/json.h"

typedef struct MetricsServer MetricsServer;

/* Called from the server's own thread. */
typedef json_t *(*SnapshotSource)(gpointer data);

/* `where` is [HOST:]PORT. */
MetricsServer *metrics_listen(const char *where, SnapshotSource source, gpointer data, GError **error);
void metrics_close(MetricsServer *server);
