/* `copy` and `verify`, which are one full pass each. */
#include "engine/report.h"
#include "engine/run/commands.h"
#include "engine/run/passes.h"

#include <glib/gstdio.h>

gboolean run_copy(Job *job, GError **error)
{
    job->gauges.phase = job->settings->dry_run ? "rehearsing" : "copying";
    return full_pass_run(job, PURPOSE_COPY, error) && tidy_ledger(job, G_MAXINT64, error);
}

/* Writers may be running, and a sync may be on its way with the very cell that is missing. */
static gboolean look_again(Job *job, GError **error)
{
    state_begin(job->state);
    gboolean suspects = findings_count(job->state).total > 0;
    if (suspects)
        findings_suspect(job->state, QUEUE_NAMED_ROWS);
    if (!state_commit(job->state, error))
        return FALSE;
    if (!suspects)
        return TRUE;

    job->gauges.phase = "rereading differences";
    gint64 equal = job->gauges.counts[COUNT_EQUAL], allowed = job->gauges.counts[COUNT_ALLOWED];
    if (!sleep_unless_stopped(job->stop, job->settings->recheck_after, error) || !named_rows_run(job, error))
        return FALSE;
    job->gauges.counts[COUNT_EQUAL] = equal;
    job->gauges.counts[COUNT_ALLOWED] = allowed;
    state_begin(job->state);
    findings_keep_lasting(job->state);
    return state_commit(job->state, error);
}

gboolean run_verify(Job *job, GError **error)
{
    job->gauges.phase = "comparing";
    return full_pass_run(job, PURPOSE_SWEEP, error) && look_again(job, error);
}

gboolean job_publish_findings(Job *job, FindingCounts *out_counts, GError **error)
{
    state_begin(job->state);
    *out_counts = findings_count(job->state);
    if (!state_commit(job->state, error))
        return FALSE;
    job->gauges.conflicts = out_counts->total;
    if (out_counts->total > 0 || job->settings->report != NULL)
        return report_write(job->state, job->report_path, error);
    g_remove(job->report_path);
    return TRUE;
}
