/* The measuring part of throttling: fetches figures from the servers that are being written to, and keeps the
 * list of regions fresh. */
#pragma once

#include "engine/settings.h"
#include "engine/table.h"
#include "engine/throttle/governor.h"

typedef struct Probe Probe;

/* Calls the governor only while it holds `lock`. */
Probe *probe_start(const ThrottleSettings *settings, Table *target, Governor *governor, GMutex *lock);

/* The table's `stop` must be cancelled first. */

/* A REST target is its own --status-url. */
static inline gboolean probe_has_rest_status(const ThrottleSettings *settings, const Table *target)
{
    return settings->status_url != NULL || target->endpoint.backend->cluster_status != NULL;
}

void probe_free(Probe *probe);
