/* Cuts grown ledger segments, and drops the entries of cells that neither table holds any more. Both are read
 * raw: a hidden version can come back into view, and must then still be known. */
#include "engine/files/stamps.h"
#include "engine/run/passes.h"
#include "engine/state/ledger.h"

typedef struct {
    Job *job;
    Batch *bounds, *kept;
    gboolean met_wide_row;
} Tidying;

static gboolean keep_known(Tidying *tidying, Cells cells, GError **error)
{
    state_begin(tidying->job->state);
    ledger_look_up(tidying->job->state, cells, (Cells){0});
    for (gsize i = 0; i < cells.len; i++) {
        Cell cell = cells.at[i];
        cell.value = (Span){0};
        if (cell.ledger != LEDGER_NONE && cell_compare_places(&cell, &tidying->bounds->cells.at[0]) >= 0 &&
            cell_compare_places(&cell, &tidying->bounds->cells.at[1]) < 0)
            batch_add_copy(tidying->kept, &cell);
    }
    return state_commit(tidying->job->state, error);
}

static gboolean survey_side(Tidying *tidying, Pager *pager, GError **error)
{
    Job *job = tidying->job;
    g_auto(KeyRange) range = {span_to_bytes(tidying->bounds->cells.at[0].row),
                              key_after(tidying->bounds->cells.at[1].row)};
    for (gboolean more = TRUE; more && !tidying->met_wide_row;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        ReadPermit permit;
        if (!throttle_begin_read(job->throttle, job->stop, &permit, error) ||
            !pager_read_range(pager, &range, (PageLimit){.rows = permit.rows, .bytes = permit.bytes}, batch,
                              &read, error))
            return FALSE;
        throttle_end_read(job->throttle, &permit, read.load, FALSE);
        if (pager == &job->held)
            selection_rename(job->selection, batch, NULL);
        cells_fingerprint(batch->cells);
        if (!keep_known(tidying, batch->cells, error))
            return FALSE;
        /* Text without timestamps also stands for its cells as earlier imports stamped them. */
        if (pager == &job->held && job_imports(job) &&
            !(stamps_recall(job, batch->cells, (Cells){0}, error) &&
              keep_known(tidying, batch->cells, error)))
            return FALSE;
        more = read.more;
        tidying->met_wide_row = read.wide;
    }
    return TRUE;
}

gboolean tidy_ledger(Job *job, gint64 deadline, GError **error)
{
    while (job->has_ledger && !job->settings->dry_run && g_get_monotonic_time() < deadline) {
        g_autoptr(Batch) bounds = batch_new(), kept = batch_new();
        Tidying tidying = {job, bounds, kept, FALSE};
        state_begin(job->state);
        gboolean found = ledger_find_untidy(job->state, bounds);
        if (!state_commit(job->state, error))
            return FALSE;
        if (!found)
            break;
        if (!survey_side(&tidying, &job->held, error) || !survey_side(&tidying, &job->found, error))
            return FALSE;

        cells_sort(kept->cells);
        state_begin(job->state);
        if (tidying.met_wide_row)
            ledger_excuse(job->state, bounds);
        else
            ledger_replace(job->state, bounds, kept->cells);
        if (!state_commit(job->state, error))
            return FALSE;
    }
    return TRUE;
}
