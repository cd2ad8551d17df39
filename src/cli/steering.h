/* What `hbferry ctl` can do to a running job. */
#pragma once

#include "engine/job.h"

typedef struct {
    const char *name;
    const char *value; /* its placeholder; NULL for an action that takes none */
    gboolean (*apply)(Job *job, const char *value, GError **error);
} Steering;

/* Suggests the nearest for a name that is unknown. */
const Steering *steering_find(const char *name, GError **error);

extern const char steering_help[];
