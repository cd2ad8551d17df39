/* How a job has ended. */
#pragma once

#include "engine/run/commands.h"

typedef struct {
    const char *command;
    const char *status; /* done, withheld, equal, different, failed or stopped */
    int exit_status;
    gint64 duration;
    FindingCounts findings;
    gboolean has_report;
    Verdict verdict;
    const GError *error;
} Outcome;

/* Any job but a cutover. */
gboolean run_job(Job *job, GError **error);

/* After a run that ended with `error`, which a failure here may replace. */
void publish_findings(Job *job, Outcome *outcome, GError **error);

void judge(const Job *job, gboolean opened, const GError *error, Outcome *outcome);
