/* How a running job stands, as one JSON object. The progress line, `hbferry status` and the metrics all show
 * it. */
#pragma once

#include "core/json.h"
#include "engine/job.h"

/* The values of "limited_by", ending in NULL. */
extern const char *const limit_names[];

/* Turns the job's counters into rates. */
typedef struct {
    Job *job;
    gint64 started, sampled;
    gint64 bytes, rows;
    double bytes_per_second, rows_per_second;
    gint64 pass_started;
    double pass_first_share;
} Sampler;

void sampler_init(Sampler *sampler, Job *job);
void sampler_sample(Sampler *sampler);
json_t *sampler_snapshot(const Sampler *sampler);

/* Adds the job's counters to an object. */
void add_counts(json_t *object, const Job *job);

/* Adds each of the other's whole numbers to the total's. */
void add_whole_numbers(json_t *total, json_t *other);

/* One snapshot for an array of them, which has some of the `expected` tables or shards. */
json_t *snapshots_add_up(const json_t *snapshots, gsize expected);

/* One line for people, with a bar if `bar_width` is not 0. */
char *describe_snapshot(const json_t *snapshot, int bar_width);
