/* The result of a job, and of many, for people and for scripts. */
#pragma once

#include "cli/outcome.h"
#include "core/json.h"

/* `label` names one job among many, or is NULL. */
void print_summary(const Job *job, const Outcome *outcome, const char *label);
json_t *summary_json(const Job *job, const Outcome *outcome);

/* Of an array of summaries, each with its "table". */
json_t *summaries_add_up(json_t *summaries, gint64 duration);
void print_total(const json_t *total);
