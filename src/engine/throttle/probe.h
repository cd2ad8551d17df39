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
void probe_free(Probe *probe);
