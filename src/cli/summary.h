/* The result of a job, for people and for scripts. */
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

void print_summary(const Job *job, const Outcome *outcome);
void print_summary_json(const Job *job, const Outcome *outcome);
