/* The frame that all jobs share: open, run, report, and choose the exit status. */
#include "cli/command.h"
#include "cli/hooks.h"
#include "cli/monitor.h"
#include "cli/output.h"
#include "cli/summary.h"
#include "core/units.h"

#include <malloc.h>

/* Pages come and go all the time. Handing each back to the kernel would cost more than filling it, and an
 * arena for each thread would hold several times the budget. */
static void tune_allocator(gint64 memory)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, (int)MIN(memory / 32, 32 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)MIN(memory / 4, 64 * MIB));
}

static gboolean run(Job *job, Verdict *out_verdict, GError **error)
{
    switch (job->settings->kind) {
    case JOB_SYNC:
        return run_sync(job, error);
    case JOB_VERIFY:
        return run_verify(job, error);
    case JOB_CUTOVER:
        return run_cutover(job, run_hook, out_verdict, error);
    case JOB_EXPORT:
        return run_export(job, error);
    default:
        return job_imports(job) ? run_import(job, error) : run_copy(job, error);
    }
}

static void judge_finished(const Job *job, Outcome *outcome)
{
    JobKind kind = job->settings->kind;
    gboolean clean =
        kind == JOB_CUTOVER ? outcome->verdict.conflicts == 0 : outcome->findings.total + job->bad_lines == 0;
    if (kind == JOB_VERIFY || (kind == JOB_CUTOVER && !outcome->verdict.switched)) {
        outcome->exit_status = clean ? EXIT_DONE : EXIT_DIFFERENT;
        outcome->status = clean ? "equal" : "different";
    } else {
        outcome->exit_status = clean ? EXIT_DONE : EXIT_WITHHELD;
        outcome->status = clean ? "done" : "withheld";
    }
}

static void judge(const Job *job, gboolean opened, const GError *error, Outcome *outcome)
{
    const JobSettings *settings = job->settings;
    int signal = job->stop_signal;
    judge_finished(job, outcome);
    if (error == NULL)
        return;
    if (signal != 0 && (!opened || error_is(error, FERRY_ERROR_STOPPED))) {
        /* Being stopped is how a sync that follows is meant to end, once it has caught up. */
        if (settings->kind != JOB_SYNC || settings->follow.once || job->gauges.caught_up == 0)
            outcome->exit_status = EXIT_SIGNAL + signal;
        outcome->status = "stopped";
        return;
    }
    gboolean refused = error_is(error, FERRY_ERROR_REFUSED) || error_is(error, FERRY_ERROR_USAGE);
    outcome->exit_status = !opened || (refused && !job->has_written) ? EXIT_REFUSED : EXIT_FAILED;
    outcome->status = "failed";
    outcome->error = error;
    print_error(error->message);
}

/* An unfinished verify has only suspicions, and bad input must not cost the user an earlier report. */
static void publish_findings(Job *job, Outcome *outcome, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (*error != NULL && (job->settings->kind == JOB_VERIFY || error_is(*error, FERRY_ERROR_USAGE)))
        return;
    if (job_publish_findings(job, &outcome->findings, &failure)) {
        outcome->has_report = outcome->findings.total > 0 || job->settings->report != NULL;
    } else if (*error == NULL || error_is(*error, FERRY_ERROR_STOPPED)) {
        g_clear_error(error);
        *error = g_steal_pointer(&failure);
    }
}

int command_job(Invocation *invocation)
{
    const Options *options = &invocation->options;
    g_autoptr(GError) error = NULL;
    gint64 started = g_get_monotonic_time();
    if (!invocation_settle_job(invocation, &error))
        return invocation_fail(invocation, error, EXIT_REFUSED);
    tune_allocator(options->job.memory);

    g_autoptr(Job) job = job_new(&options->job);
    Outcome outcome = {.command = invocation->command->name};
    Monitor *monitor = monitor_start(job, !options->quiet);
    gboolean opened = (options->metrics_listen == NULL ||
                       monitor_serve_metrics(monitor, options->metrics_listen, &error)) &&
                      job_open(job, &error);
    if (opened) {
        if (job_keeps_state(job))
            monitor_serve_control(monitor);
        run(job, &outcome.verdict, &error);
        publish_findings(job, &outcome, &error);
    }
    monitor_stop(monitor);

    outcome.duration = g_get_monotonic_time() - started;
    judge(job, opened, error, &outcome);
    if (error == NULL && options->expect_rows >= 0 &&
        job->gauges.counts[COUNT_ROWS] != options->expect_rows) {
        outcome.exit_status = EXIT_DIFFERENT;
        outcome.status = "different";
    }
    if (options->json)
        print_summary_json(job, &outcome);
    else if (opened && !error_is(error, FERRY_ERROR_USAGE))
        print_summary(job, &outcome);
    return outcome.exit_status;
}
