/* What each command does with an open job. */
#pragma once

#include "engine/job.h"

gboolean run_copy(Job *job, GError **error);
gboolean run_import(Job *job, GError **error);
gboolean run_bulkload(Job *job, GError **error);
gboolean run_export(Job *job, GError **error);
gboolean run_verify(Job *job, GError **error);

/* A sync that follows ends only by failing or being stopped. */
gboolean run_sync(Job *job, GError **error);

typedef struct {
    gboolean switched;
    gint64 conflicts; /* that stood in the way, or that the sweep after the switch found */
    gint64 frozen_for;
} Verdict;

/* How a cutover reaches the applications. Each returns once the step has taken effect. */
typedef enum {
    HOOK_FREEZE,
    HOOK_SWITCH,
    HOOK_UNFREEZE,
} Hook;

typedef gboolean (*HookRunner)(Job *job, Hook hook, GCancellable *stop, GError **error);

/* Cuts the jobs over together, with one freeze and one verdict. The first one's settings rule. */
gboolean run_cutover(const GPtrArray *jobs, HookRunner run_hook, Verdict *out_verdict, GError **error);

/* Counts the findings and writes the report. Where none was asked for, it is there only while it has lines.
 */
gboolean job_publish_findings(Job *job, FindingCounts *out_counts, GError **error);
