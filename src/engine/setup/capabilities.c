/* What a job may not ask of the back ends that it has. docs/gateways.md has the table. */
#include "engine/setup/setup.h"

/* A gateway hands cells on without their labels, and so only the cluster as a whole can be judged. */
static gboolean check_labels(Table *source, GError **error)
{
    int ignored;
    if (source->endpoint.backend->has_labels == NULL)
        return TRUE;
    if (!address_choice(source->endpoint.address, "labels", (const char *[]){"ignore", NULL}, &ignored,
                        error))
        return FALSE;
    if (ignored >= 0)
        return TRUE;
    for (g_auto(Attempt) attempt = {.table = source}; attempt_next(&attempt, error);) {
        gboolean has_labels = FALSE;
        if (attempt.backend->has_labels(attempt.connection, &has_labels, &attempt.error))
            return !has_labels ||
                   fail(error, FERRY_ERROR_REFUSED,
                        "the source's cluster uses visibility labels, which a gateway hides, so a labelled "
                        "cell's copy would be open to every reader; use an hbase:// address, which tells "
                        "whether this table has any, or add labels=ignore to the source's address");
    }
    g_prefix_error(error, "looking for " LABELS_TABLE ", which labels=ignore skips: ");
    return FALSE;
}

gboolean check_capabilities(const Job *job, GError **error)
{
    const JobSettings *settings = job->settings;
    gboolean follows = settings->kind == JOB_SYNC || settings->kind == JOB_CUTOVER;
    gboolean misses_deletes =
        follows && settings->follow.rows_from == NULL && job_needs_sweeps_for_deletes(job);
    const struct {
        gboolean applies;
        const char *why;
    } refusals[] = {
        {job->selection->raw && !table_can(job->source, CAN_SHOW_MARKERS),
         "--raw copies delete markers, and the source's gateway cannot show them; leave --raw out, or use "
         "Thrift2 of HBase 2.2 or later"},
        {job->selection->raw && settings->kind != JOB_EXPORT && !table_can(job->target, CAN_SHOW_MARKERS),
         "--raw replays delete markers, and the target's gateway cannot write every kind exactly; leave "
         "--raw out, or use Thrift2 of HBase 2.2 or later"},
        {settings->check_put && !table_can(job->target, CAN_CHECK_PUT),
         "--check-put cannot work through Thrift1, whose checked puts lose their timestamps; use a Thrift2 "
         "or REST gateway of the target"},
        {misses_deletes && (settings->policy == POLICY_NEWER || settings->policy == POLICY_OVERWRITE),
         "this policy carries deletes by their markers, and the source's gateway cannot show them; use the "
         "default policy or --mirror, or add --accept-loss deletes"},
        {misses_deletes && settings->kind == JOB_SYNC && !settings->follow.once &&
             settings->follow.sweep_every == 0,
         "the source's gateway cannot show delete markers, so only sweeps carry deletes; give --sweep-every "
         "a time, or add --accept-loss deletes"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
        if (refusals[i].applies)
            return fail(error, FERRY_ERROR_REFUSED, "%s", refusals[i].why);
    }
    if (settings->kind != JOB_VERIFY && !check_labels(job->source, error))
        return FALSE;

    if (misses_deletes)
        g_message("the source's gateway cannot show delete markers, so deletes arrive with sweeps");
    if ((job->source->endpoint.quirks & QUIRK_READS_ALL_TIMES) && (follows || job->selection->since > 0))
        g_message("Thrift1 cannot scan from a time on, so %s reads all rows, and hbferry filters them",
                  follows ? "each catch-up" : "--since");
    return TRUE;
}

gboolean note_blank_target(Job *job, GError **error)
{
    gboolean has_rows = TRUE;
    if (table_can(job->target, CAN_SHOW_MARKERS) || !job_keeps_state(job))
        return TRUE;
    if (!table_has_rows(job->target, &(KeyRange){0}, &has_rows, error))
        return FALSE;
    job->target_was_blank = !has_rows && table_try_is_blank(job->target);
    return TRUE;
}
