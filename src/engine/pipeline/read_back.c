/* A put under a delete marker is accepted and stays invisible. Where markers cannot be seen beforehand, the
 * only way to know is to look afterwards. */
#include "engine/pipeline/worker.h"

enum {
    /* A gateway's word that a table is blank can be seconds old, so the first cells are read back regardless.
     */
    CELLS_BEFORE_TRUST = 100 * 1000,
    SHOWN = 1,
};

static gboolean is_done_put(const Action *action)
{
    return !action->failed && (action->kind == ACTION_PUT || action->kind == ACTION_CHECKED_PUT);
}

static gboolean is_needed(const Job *job)
{
    const JobSettings *settings = job->settings;
    gboolean is_plain_put = settings->policy == POLICY_OVERWRITE && settings->kind == JOB_COPY;
    return !table_can(job->target, CAN_SHOW_MARKERS) && job_keeps_state(job) && !is_plain_put &&
           (!job->target_was_blank || job->cells_read_back < CELLS_BEFORE_TRUST);
}

static void note_shown(PrintMap *shown, Cells cells)
{
    cells_fingerprint(cells);
    for (gsize i = 0; i < cells.len; i++)
        print_map_set(shown, cells.at[i].print, SHOWN);
}

static gboolean stream_row(const Attempt *attempt, const Query *query, Span row, gsize bytes, PrintMap *shown,
                           GError **error)
{
    g_autoptr(Batch) part = batch_new();
    gboolean read = attempt->backend->open_row(attempt->connection, query, row, error);
    do {
        batch_clear(part);
        read = read && attempt->backend->read_row(attempt->connection, bytes, part, error);
        note_shown(shown, read ? part->cells : (Cells){0});
    } while (read && part->cells.len > 0);
    attempt->backend->close_row(attempt->connection);
    return read;
}

/* Only the columns that were written, since each part of the row comes here. */
static gboolean read_wide_row(Worker *worker, Span row, PrintMap *shown, GError **error)
{
    g_autoptr(GArray) columns = columns_new();
    for (gsize i = 0; i < worker->plan.len; i++) {
        const Cell *cell = worker->plan.at[i].cell;
        if (is_done_put(&worker->plan.at[i]) && span_equal(cell->row, row))
            g_array_append_vals(columns,
                                &(Column){span_to_bytes(cell->family), span_to_bytes(cell->qualifier)}, 1);
    }
    Query query = QUERY_ALL;
    query.columns = columns;
    for (g_auto(Attempt) attempt = {.table = worker->job->target}; attempt_next(&attempt, error);) {
        if (stream_row(&attempt, &query, row, worker->job->found.page_bytes, shown, &attempt.error))
            return TRUE;
    }
    return FALSE;
}

/* Reads the rows that have a written cell which has not been shown yet. */
static gboolean read_rows(Worker *worker, Pager *pager, gboolean is_wide, PrintMap *shown, GError **error)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(Span));
    for (gsize i = 0; i < worker->plan.len; i++) {
        const Action *action = &worker->plan.at[i];
        if (is_done_put(action) && print_map_get(shown, action->cell->print) != SHOWN &&
            (keys->len == 0 || !span_equal(g_array_index(keys, Span, keys->len - 1), action->cell->row)))
            g_array_append_vals(keys, &action->cell->row, 1);
    }
    for (gsize at = 0, count; at < keys->len; at += MAX(count, 1)) {
        g_autoptr(Batch) batch = batch_new();
        const Span *first = &g_array_index(keys, Span, at);
        count = is_wide ? 0 : keys->len - at;
        if ((count > 0 && !pager_read_keys(pager, first, &count, batch, error)) ||
            (count == 0 && !read_wide_row(worker, *first, shown, error)))
            return FALSE;
        note_shown(shown, batch->cells);
    }
    return TRUE;
}

gboolean worker_read_back(Worker *worker, gboolean is_wide, GError **error)
{
    Job *job = worker->job;
    Plan *plan = &worker->plan;
    if (!is_needed(job))
        return TRUE;
    g_auto(PrintMap) shown = {0};
    /* Most cells are their column's newest, and older versions cost Thrift1 a call for each row. */
    Pager newest = {.table = job->target,
                    .query = job->found.query,
                    .page_bytes = job->found.page_bytes,
                    .most_bytes = job->found.most_bytes};
    newest.query.versions = 1;
    pager_learn_from(&newest, &job->selected);
    if ((!is_wide && !read_rows(worker, &newest, FALSE, &shown, error)) ||
        !read_rows(worker, &job->found, is_wide, &shown, error))
        return FALSE;

    job->cells_read_back += (gint64)shown.used;
    for (gsize i = 0; i < plan->len; i++) {
        Action *action = &plan->at[i];
        if (!is_done_put(action) || print_map_get(&shown, action->cell->print) == SHOWN)
            continue;
        job->target_was_blank = FALSE;
        action_set_masked(action, job->settings->policy);
    }
    return TRUE;
}
