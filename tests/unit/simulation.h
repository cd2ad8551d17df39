/* Region servers that flush, compact and block as HBase's do, in simulated time, under writers that ask a
 * governor. Sizes are bytes of heap. */
#pragma once

#include "engine/throttle/governor.h"

typedef enum {
    SIGHT_NONE,
    SIGHT_METRICS, /* 15 seconds old, and 55 for regions */
    SIGHT_STATUS_PAGE,
} Sight;

typedef struct {
    guint servers, regions, writers;
    guint regions_at_once; /* as the readers keep few regions open */
    double bytes_a_region;
    Limits limits;
    double write_speed; /* of one writer */
    double flush_speed, compaction_speed;
    Sight sight;
    gboolean ungoverned, first_region_stuck; /* its compactions never run */
} Scenario;

typedef struct {
    double seconds;
    guint blocked;        /* writes that met a full region or server */
    guint unfinished;     /* regions */
    guint brakes[BRAKES]; /* refusals */
    gboolean named_stuck;
} Outcome;

Outcome simulate(const Scenario *scenario);
