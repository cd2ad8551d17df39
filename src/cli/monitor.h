/* The thread beside a job: it takes signals, shows progress, and answers for the job to the outside. */
#pragma once

#include "cli/snapshot.h"

typedef struct Monitor Monitor;

Monitor *monitor_start(Job *job, gboolean shows_progress);
void monitor_stop(Monitor *monitor);

gboolean monitor_serve_metrics(Monitor *monitor, const char *where, GError **error);

/* For a job that holds its state's lock. It can do without, so a failure is only a warning. */
void monitor_serve_control(Monitor *monitor);
