/* What a job asks of each table. */
#include "engine/setup/setup.h"

/* `keep` reads every family, since a row of the target's own may show in any. */
static Query target_query(Job *job, const Schema *definition)
{
    const Selection *selection = job->selection;
    Query query = QUERY_ALL;
    job->target_columns = columns_new();
    for (guint i = 0; job->settings->policy != POLICY_KEEP && i < definition->families->len; i++) {
        Column column = {g_bytes_ref(((Family *)definition->families->pdata[i])->name), NULL};
        g_array_append_val(job->target_columns, column);
    }
    query.columns = job->target_columns;
    if (job->settings->policy != POLICY_COMPARE) {
        query.raw = table_can(job->target, CAN_SHOW_MARKERS);
        return query;
    }

    query.since = selection->since;
    query.until = selection->until;
    if (selection->renames->len == 0 && selection->columns->len > 0)
        query.columns = selection->columns;
    if (!job->settings->one_way) {
        query.filter = selection->filter;
        query.versions = selection->versions;
    }
    return query;
}

/* Under NEW_VERSION_BEHAVIOR a version that was once pushed out stays hidden, which a raw read does not tell.
 * Only a policy that goes by markers must have one all the same. */
static gboolean confirms_deletes_raw(const Job *job)
{
    gboolean needs_markers =
        job->settings->policy == POLICY_NEWER || job->settings->policy == POLICY_OVERWRITE;
    for (guint i = 0; !needs_markers && i < job->source_schema->families->len; i++) {
        const Family *family = job->source_schema->families->pdata[i];
        if (family->retention.by_write_order &&
            selection_has_family(job->selection, span_of_bytes(family->name)))
            return FALSE;
    }
    return table_can(job->source, CAN_SHOW_MARKERS);
}

void set_up_pagers(Job *job, const Schema *definition)
{
    const Selection *selection = job->selection;
    Query selected = {.columns = selection->columns,
                      .since = selection->since,
                      .until = selection->until,
                      /* A raw read that reaches its version limit skips the column's markers too. */
                      .versions = selection->raw ? G_MAXINT32 : selection->versions,
                      .filter = selection->filter,
                      .raw = selection->raw,
                      .proves_ends = TRUE};
    Query held = QUERY_ALL;
    held.raw = confirms_deletes_raw(job);
    job->source->shard = selection->shard;
    if (job->target != NULL)
        job->target->shard = selection->shard;
    job->selected = (Pager){.table = job->source, .query = selected};
    job->held = (Pager){.table = job->source, .query = held};
    if (job->target != NULL)
        job->found = (Pager){.table = job->target, .query = target_query(job, definition)};
    job_size_pages(job);
}

/* Only the server can parse a filter. */
gboolean check_filter(Job *job, GError **error)
{
    if (job->selection->filter == NULL)
        return TRUE;
    g_auto(KeyRange) range = key_range_of_row((Span){(const guint8 *)"", 1});
    g_autoptr(GError) failure = NULL;
    for (g_auto(Attempt) attempt = {.table = job->source, .hands_back_rejection = TRUE};
         attempt_next(&attempt, &failure);) {
        g_autoptr(Batch) batch = batch_new();
        Page page = {.rows = 1, .bytes = 1};
        if (attempt.backend->scan(attempt.connection, &job->selected.query, &range, &page, batch,
                                  &attempt.error))
            return TRUE;
        if (error_is(attempt.error, FERRY_ERROR_REFUSED))
            return fail(error, FERRY_ERROR_REFUSED, "%s", attempt.error->message);
        /* The parser's complaints come as I/O errors that claim to be worth a retry. */
        if (!attempt.connection->broken && attempt.backoff.failures > 0)
            attempt.error->code = FERRY_ERROR_REJECTED;
    }
    return fail(error, FERRY_ERROR_USAGE,
                "--filter: %s. A filter looks like \"PrefixFilter('abc') AND ValueFilter(=, 'binary:x')\"",
                failure->message);
}
