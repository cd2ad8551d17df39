/* The thread beside the jobs: it takes signals, shows progress, and answers for them to the outside. */
#pragma once

#include "cli/snapshot.h"

typedef struct Monitor Monitor;

Monitor *monitor_start(guint jobs_in_all, gboolean shows_progress);
void monitor_stop(Monitor *monitor);

/* A job is stopped at once if the others have been. Its counts outlast its release. */
void monitor_watch(Monitor *monitor, Job *job);
void monitor_release(Monitor *monitor, Job *job);

gboolean monitor_serve_metrics(Monitor *monitor, const char *where, GError **error);

/* For a job that holds its state's lock. It can do without, so a failure is only a warning. */
void monitor_serve_control(Monitor *monitor, Job *job);
