#include "cli/steering.h"

#include <signal.h>

const char steering_help[] =
    "Actions:\n"
    "  pause, resume     Hold all reads and writes, and go on\n"
    "  rate RATE         Set the cap, as --max-rate does; 'off' lifts it\n"
    "  workers N         Set the number of readers and of writers\n"
    "  readers N\n"
    "  writers N\n"
    "  sweep             Start a sweep now, in a sync that follows\n"
    "  stop              Stop cleanly, as SIGTERM does\n\n"
    "With several jobs running, name one by its tables or with --state. An action holds for all\n"
    "the tables of a run, and for all the shards of a job that run on this machine.\n";

static gboolean apply_pause(Job *job, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED GError **error)
{
    allowance_set_paused(job->settings->throttle.allowance, TRUE);
    return TRUE;
}

static gboolean apply_resume(Job *job, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED GError **error)
{
    allowance_set_paused(job->settings->throttle.allowance, FALSE);
    return TRUE;
}

static gboolean apply_rate(Job *job, const char *value, GError **error)
{
    g_autoptr(Timetable) timetable = timetable_parse(value, error);
    if (timetable != NULL)
        allowance_set_rate(job->settings->throttle.allowance, timetable);
    return timetable != NULL;
}

static gboolean set_workers(Job *job, _Atomic gint64 *workers, const char *value, GError **error)
{
    gint64 count;
    if (!g_ascii_string_to_signed(value, 10, 1, MOST_WORKERS, &count, NULL))
        return fail(error, FERRY_ERROR_USAGE, "'%s' is not a number from 1 to %d", value, MOST_WORKERS);
    *workers = count;
    job_size_pages(job);
    return TRUE;
}

static gboolean apply_readers(Job *job, const char *value, GError **error)
{
    return set_workers(job, &job->gauges.readers, value, error);
}

static gboolean apply_writers(Job *job, const char *value, GError **error)
{
    return set_workers(job, &job->gauges.writers, value, error);
}

static gboolean apply_workers(Job *job, const char *value, GError **error)
{
    return apply_readers(job, value, error) && apply_writers(job, value, error);
}

static gboolean apply_sweep(Job *job, G_GNUC_UNUSED const char *value, GError **error)
{
    if (job->settings->kind != JOB_SYNC || job->settings->follow.once)
        return fail(error, FERRY_ERROR_USAGE, "only a sync that follows can be asked to sweep");
    job->gauges.sweep_wanted = TRUE;
    return TRUE;
}

static gboolean apply_stop(Job *job, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED GError **error)
{
    job_stop(job, SIGTERM);
    return TRUE;
}

static const Steering steerings[] = {
    {"pause", NULL, apply_pause},    {"resume", NULL, apply_resume},  {"rate", "RATE", apply_rate},
    {"workers", "N", apply_workers}, {"readers", "N", apply_readers}, {"writers", "N", apply_writers},
    {"sweep", NULL, apply_sweep},    {"stop", NULL, apply_stop},
};

const Steering *steering_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(steerings) + 1] = {NULL};
    for (gsize i = 0; i < G_N_ELEMENTS(steerings); i++) {
        if (g_str_equal(steerings[i].name, g_str_equal(name, "max-rate") ? "rate" : name))
            return &steerings[i];
        names[i] = steerings[i].name;
    }
    fail_unknown("action", name, text_nearest(name, names), "see 'hbferry ctl --help'", error);
    return NULL;
}
