#include "cli/snapshot.h"

#include "cli/output.h"
#include "core/units.h"

#include <math.h>
#include <unistd.h>

/* Rates are averaged over about this long. */
#define SMOOTHING (3.0 * G_TIME_SPAN_SECOND)

static const char *const counter_names[COUNTERS] = {
    [COUNT_ROWS] = "rows",
    [COUNT_CELLS] = "cells",
    [COUNT_BYTES] = "bytes",
    [COUNT_WRITTEN] = "written",
    [COUNT_CHECKED] = "checked",
    [COUNT_EQUAL] = "equal",
    [COUNT_DELETED] = "deleted",
    [COUNT_STALE] = "stale",
    [COUNT_ALLOWED] = "allowed",
    [COUNT_REPORTED] = "reported",
    [COUNT_FILES_LOADED] = "files_loaded",
};

enum {
    LIMIT_SOURCE = BRAKE_TURN, /* which is never shown */
    LIMIT_TARGET,
};

const char *const limit_names[] = {
    [BRAKE_NONE] = "nothing",
    [BRAKE_PAUSED] = "paused",
    [BRAKE_RATE_CAP] = "rate-cap",
    [BRAKE_SOURCE_LATENCY] = "source-latency",
    [BRAKE_REGION_MEMSTORE] = "region-memstore",
    [BRAKE_SERVER_MEMSTORE] = "server-memstore",
    [BRAKE_STORE_FILES] = "store-files",
    [BRAKE_WRITE_LATENCY] = "write-latency",
    [LIMIT_SOURCE] = "source",
    [LIMIT_TARGET] = "target",
    NULL,
};

void sampler_init(Sampler *sampler, Job *job)
{
    gint64 now = g_get_monotonic_time();
    *sampler = (Sampler){.job = job, .started = now, .sampled = now};
}

void sampler_sample(Sampler *sampler)
{
    const JobGauges *gauges = &sampler->job->gauges;
    gint64 now = g_get_monotonic_time(), bytes = gauges->counts[COUNT_BYTES],
           rows = gauges->counts[COUNT_ROWS];
    double elapsed = (double)MAX(now - sampler->sampled, 1);
    double weight = MAX(1 - exp(-elapsed / SMOOTHING), elapsed / (double)MAX(now - sampler->started, 1));
    sampler->bytes_per_second += weight * ((double)(bytes - sampler->bytes) * G_TIME_SPAN_SECOND / elapsed -
                                           sampler->bytes_per_second);
    sampler->rows_per_second +=
        weight * ((double)(rows - sampler->rows) * G_TIME_SPAN_SECOND / elapsed - sampler->rows_per_second);
    sampler->sampled = now;
    sampler->bytes = bytes;
    sampler->rows = rows;

    double share = gauges->share;
    if (share < 0 || share < sampler->pass_first_share || sampler->pass_started == 0) {
        sampler->pass_started = share < 0 ? 0 : now;
        sampler->pass_first_share = share;
    }
}

void add_counts(json_t *object, const Job *job)
{
    for (Counter counter = 0; counter < COUNTERS; counter++)
        json_object_set_new(object, counter_names[counter], json_integer(job->gauges.counts[counter]));
    gint64 retries =
        job->throttle != NULL ? job->source->retries + (job->target != NULL ? job->target->retries : 0) : 0;
    json_object_set_new(object, "retries", json_integer(retries));
}

static void add_progress(json_t *snapshot, const Sampler *sampler)
{
    const JobGauges *gauges = &sampler->job->gauges;
    double share = gauges->share, gained = share - sampler->pass_first_share;
    gint64 caught_up = gauges->caught_up;
    double elapsed = (double)(sampler->sampled - sampler->pass_started) / G_TIME_SPAN_SECOND;
    json_object_set_new(snapshot, "share", share >= 0 ? json_real(MIN(share, 1)) : json_null());
    json_object_set_new(snapshot, "seconds_left",
                        share >= 0 && sampler->pass_started > 0 && gained > 0
                            ? json_real(elapsed * MAX(1 - share, 0) / gained)
                            : json_null());
    json_object_set_new(snapshot, "lag_seconds",
                        caught_up > 0 ? json_real((double)(now_ms() - caught_up) / 1000) : json_null());
}

/* With no brake on, the ring tells which side is the slower one. */
static void add_limit(json_t *snapshot, const Job *job)
{
    ThrottleStatus status = job->throttle != NULL ? throttle_status(job->throttle) : (ThrottleStatus){0};
    g_autofree char *text = status.text;
    g_autofree char *cap = rate_describe(status.cap);
    int limit = (int)status.brake;
    if (status.brake == BRAKE_NONE && job->gauges.ring_fill > 0)
        limit = LIMIT_TARGET;
    else if (status.brake == BRAKE_NONE && job->gauges.share >= 0)
        limit = LIMIT_SOURCE;
    json_object_set_new(snapshot, "limited_by", json_string(limit_names[limit]));
    json_object_set_new(snapshot, "limit", json_printable(text != NULL ? text : limit_names[limit]));
    json_object_set_new(snapshot, "max_rate", json_string(cap));
}

json_t *sampler_snapshot(const Sampler *sampler)
{
    const Job *job = sampler->job;
    json_t *snapshot =
        json_pack("{sb so so ss sf sf sf sf sI sI sI}", "running", TRUE, "source",
                  json_printable(job->settings->source->text), "target",
                  json_printable(job->settings->target->text), "phase", job->gauges.phase, "seconds",
                  (double)(g_get_monotonic_time() - sampler->started) / G_TIME_SPAN_SECOND,
                  "bytes_per_second", sampler->bytes_per_second, "rows_per_second", sampler->rows_per_second,
                  "ring_fill", (double)job->gauges.ring_fill, "readers", (json_int_t)job->gauges.readers,
                  "writers", (json_int_t)job->gauges.writers, "conflicts", (json_int_t)job->gauges.conflicts);
    json_object_update_new(
        snapshot,
        json_pack("{ss si si si s[oo]}", "shard_group", job->settings->shard_group, "pid", (int)getpid(),
                  "shard", job->selection->shard.index, "shards", job->selection->shard.count, "run",
                  json_printable(job->settings->whole_source), json_printable(job->settings->whole_target)));
    add_counts(snapshot, job);
    add_progress(snapshot, sampler);
    add_limit(snapshot, job);
    return snapshot;
}

void add_whole_numbers(json_t *total, json_t *other)
{
    const char *key;
    json_t *value;
    json_object_foreach (other, key, value) {
        if (json_is_integer(value))
            json_object_set_new(
                total, key,
                json_integer(json_integer_value(json_object_get(total, key)) + json_integer_value(value)));
    }
}

static void add_running(json_t *total, const json_t *snapshot)
{
    static const char *const rates[] = {"bytes_per_second", "rows_per_second"};
    static const char *const worst[] = {"ring_fill", "seconds_left"};
    static const char *const texts[] = {"running", "phase", "limited_by", "limit", "max_rate"};
    for (gsize i = 0; i < G_N_ELEMENTS(rates); i++)
        json_object_set_new(
            total, rates[i],
            json_real(MAX(json_get_number(total, rates[i]), 0) + json_get_number(snapshot, rates[i])));
    for (gsize i = 0; i < G_N_ELEMENTS(worst); i++) {
        if (json_get_number(snapshot, worst[i]) > json_get_number(total, worst[i]))
            json_object_set(total, worst[i], json_object_get(snapshot, worst[i]));
    }
    /* The first that is at work speaks for all. */
    if (!g_str_equal(json_get_text(total, "limited_by"), limit_names[BRAKE_NONE]))
        return;
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        json_object_set(total, texts[i], json_object_get(snapshot, texts[i]));
}

json_t *snapshots_add_up(const json_t *snapshots, gsize expected)
{
    json_t *total = json_pack("{sb ss ss si}", "running", FALSE, "phase", "not running", "limited_by",
                              limit_names[BRAKE_NONE], "rows", 0);
    double share = 0, lag = -1;
    gsize through = 0;
    for (gsize i = 0; i < json_array_size(snapshots); i++) {
        json_t *snapshot = json_array_get(snapshots, i);
        gboolean is_through =
            json_is_true(json_object_get(snapshot, "ended")) || json_get_number(snapshot, "lag_seconds") >= 0;
        add_whole_numbers(total, snapshot);
        if (json_is_true(json_object_get(snapshot, "running")))
            add_running(total, snapshot);
        through += is_through;
        share += is_through ? 1 : MAX(json_get_number(snapshot, "share"), 0);
        lag = MAX(lag, json_get_number(snapshot, "lag_seconds"));
    }
    for (const char *const *key = (const char *[]){"pid", "shard", "shards", NULL}; *key != NULL; key++)
        json_object_del(total, *key);
    /* Until all have begun, nothing is known of the time that the rest will take. */
    if (json_array_size(snapshots) < expected)
        json_object_del(total, "seconds_left");
    json_object_update_new(
        total, json_pack("{so so sI sI}", "share",
                         through < expected ? json_real(share / (double)expected) : json_null(),
                         "lag_seconds", through >= expected && lag >= 0 ? json_real(lag) : json_null(),
                         "parts", (json_int_t)expected, "parts_through", (json_int_t)through));
    return total;
}

static void append_duration(GString *line, const char *before, double seconds, const char *after)
{
    g_autofree char *duration = format_duration((gint64)(MIN(seconds, 1e9) * G_TIME_SPAN_SECOND));
    if (seconds >= 0)
        g_string_append_printf(line, ", %s%s%s", before, duration, after);
}

char *describe_snapshot(const json_t *snapshot, int bar_width)
{
    GString *line = g_string_new(json_get_text(snapshot, "phase"));
    double share = json_get_number(snapshot, "share");
    if (share >= 0 && bar_width > 0) {
        g_string_append(line, " [");
        for (int i = 0; i < bar_width; i++)
            g_string_append_c(line, i < (int)(share * bar_width) ? '#' : '-');
        g_string_append_c(line, ']');
    }
    if (share >= 0)
        g_string_append_printf(line, " %d%%", (int)(share * 100));
    if (json_get_number(snapshot, "parts") > 0)
        g_string_append_printf(line, ", %.0f of %.0f through", json_get_number(snapshot, "parts_through"),
                               json_get_number(snapshot, "parts"));
    g_autofree char *rate = format_size(MAX(json_get_number(snapshot, "bytes_per_second"), 0));
    g_autofree char *rows = format_count((gint64)json_get_number(snapshot, "rows"));
    if (!json_is_true(json_object_get(snapshot, "running"))) {
        append_duration(line, "caught up to ", json_get_number(snapshot, "lag_seconds"), " ago");
        return g_string_free(line, FALSE);
    }
    g_string_append_printf(line, ", %s/s", rate);
    append_duration(line, "", json_get_number(snapshot, "seconds_left"), " left");
    append_duration(line, "lag ", json_get_number(snapshot, "lag_seconds"), "");
    if (g_str_equal(json_get_text(snapshot, "limited_by"), "paused"))
        g_string_append(line, ", paused");
    else if (!g_str_equal(json_get_text(snapshot, "limited_by"), "nothing"))
        g_string_append_printf(line, ", limit: %s", json_get_text(snapshot, "limit"));
    g_string_append_printf(line, ", %s rows", rows);
    if (json_get_number(snapshot, "reported") > 0) {
        g_autofree char *reported = format_count((gint64)json_get_number(snapshot, "reported"));
        g_string_append_printf(line, ", %s cells reported", reported);
    }
    return g_string_free(line, FALSE);
}
