#include "cli/outcome.h"

#include "cli/command.h"

gboolean run_job(Job *job, GError **error)
{
    switch (job->settings->kind) {
    case JOB_SYNC:
        return run_sync(job, error);
    case JOB_VERIFY:
        return run_verify(job, error);
    case JOB_EXPORT:
        return run_export(job, error);
    default:
        if (job->settings->bulk.as_they_are)
            return run_bulkload(job, error);
        return job_imports(job) ? run_import(job, error) : run_copy(job, error);
    }
}

static void judge_finished(const Job *job, Outcome *outcome)
{
    JobKind kind = job->settings->kind;
    gboolean clean =
        kind == JOB_CUTOVER ? job->conflicts_in_the_way == 0 : outcome->findings.total + job->bad_lines == 0;
    if (kind == JOB_VERIFY || (kind == JOB_CUTOVER && !outcome->verdict.switched)) {
        outcome->exit_status = clean ? EXIT_DONE : EXIT_DIFFERENT;
        outcome->status = clean ? "equal" : "different";
    } else {
        outcome->exit_status = clean ? EXIT_DONE : EXIT_WITHHELD;
        outcome->status = clean ? "done" : "withheld";
    }
}

void judge(const Job *job, gboolean opened, const GError *error, Outcome *outcome)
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
    /* One name that is missing is likely a slip. Among many, it is a table that has not been copied. */
    if (settings->kind == JOB_VERIFY && job->target_absent && settings->turns != NULL) {
        outcome->exit_status = EXIT_DIFFERENT;
        outcome->status = "different";
        outcome->error = error;
        return;
    }
    gboolean refused = error_is(error, FERRY_ERROR_REFUSED) || error_is(error, FERRY_ERROR_USAGE) ||
                       error_is(error, FERRY_ERROR_UNREADY);
    outcome->exit_status = !opened || (refused && !job->has_written) ? EXIT_REFUSED : EXIT_FAILED;
    outcome->status = "failed";
    outcome->error = error;
}

/* An unfinished verify has only suspicions, and bad input must not cost the user an earlier report. */
void publish_findings(Job *job, Outcome *outcome, GError **error)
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
