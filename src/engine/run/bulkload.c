/* `bulkload`: an import that only rehearses its merge, and then has the servers load the files as they are.
 */
#include "core/units.h"
#include "engine/files/file_table.h"
#include "engine/run/commands.h"
#include "engine/run/passes.h"

/* Each of these, were it loaded, would replace, hide or revive something. */
#define CONFLICTS                                                                                            \
    (REASON_BIT(REASON_ROW_CONFLICT) | REASON_BIT(REASON_COLUMN_CONFLICT) | REASON_BIT(REASON_MASKED) |      \
     REASON_BIT(REASON_TARGET_NEWER))

typedef struct {
    Job *job;
    const FileTable *files;
    gint64 round;   /* the state says of each file in which round it was loaded */
    gint64 began;   /* by the earliest clock that a server may have */
    GArray *queued; /* Queued */
} Loading;

/* Files of one family whose rows overlap make a chain. They are loaded in order, since the last one wins. */
typedef struct {
    const InputFile *input;
    StoreFile *file;
    guint rank, chain;
} Queued;

static gboolean check_markers(Job *job, const FileTable *files, GError **error)
{
    gboolean has_rows = FALSE;
    if (files->census.markers == 0 || !policy_has_ledger(job->settings->policy))
        return TRUE;
    return table_has_rows(job->target, &(KeyRange){0}, &has_rows, error) &&
           (!has_rows ||
            fail(error, FERRY_ERROR_REFUSED,
                 "the files hold delete markers, which can wipe the target's own cells. Allow that with "
                 "--on-conflict newer or overwrite, or leave them out with 'hbferry import --bulk'"));
}

static gboolean rehearse(Job *job, GError **error)
{
    job->gauges.phase = "checking the target";
    state_begin(job->state);
    state_set_text(job->state, KEY_OPEN_PASS, "");
    if (!state_commit(job->state, error) || !full_pass_run(job, PURPOSE_COPY, error))
        return FALSE;
    state_begin(job->state);
    state_set_int(job->state, KEY_COPIED, FALSE);
    FindingCounts found = findings_count(job->state);
    gint64 conflicts = 0;
    for (Reason reason = 0; reason < REASON_COUNT; reason++)
        conflicts += CONFLICTS & REASON_BIT(reason) ? found.by_reason[reason] : 0;
    return state_commit(job->state, error) &&
           (conflicts == 0 ||
            fail(error, FERRY_ERROR_REFUSED,
                 "%" G_GINT64_FORMAT
                 " cells of the files meet the target's own, and files are loaded whole. Load "
                 "the rest with 'hbferry import --bulk', or all with --on-conflict overwrite",
                 conflicts));
}

/* A row too wide to tell counts as foreign. */
static gboolean has_foreign_cell(Job *job, Cells row, gboolean *out_has, GError **error)
{
    g_autoptr(Batch) in_files = batch_new();
    gsize count = 1, matched = 0;
    if (!pager_read_keys(&job->held, &row.at->row, &count, in_files, error))
        return FALSE;
    for (gsize i = 0; i < in_files->cells.len && matched < row.len; i++)
        matched += cell_compare(&in_files->cells.at[i], &row.at[matched]) == 0;
    *out_has = matched < row.len;
    return TRUE;
}

/* The rows in which the target has cells of a span of time that are not the files' own. */
static gboolean list_changed_rows(const Loading *loading, const KeyRange *rows, gint64 since, gint64 until,
                                  GHashTable *changed, GError **error)
{
    Job *job = loading->job;
    Pager changes = {.table = job->target,
                     .query = job->found.query,
                     .page_bytes = job->found.page_bytes,
                     .most_bytes = job->found.most_bytes};
    changes.query.since = since;
    changes.query.until = until;
    g_auto(KeyRange) left = key_range_copy(rows);
    for (gboolean more = since < until; more;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(&changes, &left, (PageLimit){0}, batch, &read, error))
            return FALSE;
        for (Cells cells = batch->cells; cells.len > 0;) {
            Cells row = cells_take_row(&cells, cells.at->row);
            gboolean is_changed = since > loading->files->census.newest;
            if (!is_changed && !has_foreign_cell(job, row, &is_changed, error))
                return FALSE;
            if (is_changed)
                g_hash_table_add(changed, span_to_bytes(row.at->row));
        }
        more = read.more;
        if (read.wide) {
            g_autoptr(GBytes) after = key_after(key_range_start(&left));
            g_auto(KeyRange) head = {0};
            g_hash_table_add(changed, span_to_bytes(key_range_start(&left)));
            more = key_range_take_head(&left, span_of_bytes(after), &head);
        }
    }
    return TRUE;
}

static gboolean check_row_is_unchanged(const Cell *cell, G_GNUC_UNUSED const HFileReader *reader,
                                       gpointer changed, GError **error)
{
    g_autoptr(GBytes) row = g_bytes_new_static(cell->row.data, cell->row.len);
    g_autofree char *key = g_hash_table_contains(changed, row) ? span_escape(cell->row) : NULL;
    return key == NULL ||
           fail(error, FERRY_ERROR_FAILED,
                "the target has changed row '%.200s' since it was checked; the same command checks it again",
                key);
}

/* No row can be left out of these files, so a changed one ends the job. */
static gboolean check_target(const KeyRange *rows, const GQueue *files, G_GNUC_UNUSED GHashTable *left_out,
                             gpointer data, GError **error)
{
    Loading *loading = data;
    g_autoptr(GHashTable) changed = row_set_new();
    if (!policy_has_ledger(loading->job->settings->policy))
        return TRUE;
    /* What is newer than all of the files is a change. Before that, only what a server has stamped since. */
    gint64 past_files = MAX(loading->began, MIN(loading->files->census.newest, G_MAXINT64 - 2) + 1);
    gint64 past_now = now_ms() + loading->job->settings->clock_skew / 1000 + 1;
    if (!list_changed_rows(loading, rows, past_files, G_MAXINT64, changed, error) ||
        !list_changed_rows(loading, rows, loading->began, MIN(past_files, past_now), changed, error))
        return FALSE;
    for (const GList *link = files->head; link != NULL && g_hash_table_size(changed) > 0; link = link->next) {
        if (!store_file_visit(link->data, check_row_is_unchanged, changed, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean load_file(Loading *loading, const InputFile *input, gboolean is_alone, GError **error)
{
    Job *job = loading->job;
    g_auto(LoadRun) run = load_run_of(check_target, loading);
    g_autofree char *key = g_strdup_printf(KEY_LOADED " %016" G_GINT64_MODIFIER "x", input->hash);
    GQueue files = G_QUEUE_INIT;
    gint64 loaded_in;
    run.replaces_nothing = is_alone && policy_has_ledger(job->settings->policy);
    if (!job_load(job, key, &loaded_in, error))
        return FALSE;
    if (loaded_in == loading->round)
        return TRUE;
    gboolean loaded = input_check_unchanged(loading->files->input, input, error) &&
                      store_file_adopt(job->staging, input->path, &files, error) &&
                      loader_load(job->loader, &files, &run, error);
    job_count(job, COUNT_FILES_LOADED, run.files_loaded);
    if (loaded && run.gave_up && run.lacks_precedence)
        return fail(error, FERRY_ERROR_FAILED,
                    "a server has loaded %s during a flush, so it may not have replaced cells of the same "
                    "timestamp. 'hbferry import' of that file, or of a copy if it is gone, replaces them",
                    input->path);
    if (loaded && run.gave_up)
        return fail(
            error, FERRY_ERROR_FAILED,
            "the load of %s has broken off. Run the same command again; if the file is gone, a server "
            "has taken it, and its log tells whether it is in the table or in HBase's staging folder",
            input->path);
    return loaded && job_store(job, key, loading->round, error);
}

static void load_chain(gpointer head, gpointer data)
{
    Loading *loading = data;
    Job *job = loading->job;
    const Queued *first = head, *end = first;
    while (end < &g_array_index(loading->queued, Queued, loading->queued->len) && end->chain == first->chain)
        end++;
    for (const Queued *next = first; next < end; next++) {
        GError *error = NULL;
        if (!check_not_stopped(job->stop, &error) ||
            !load_file(loading, next->input, end == first + 1, &error)) {
            job_fail(job, error);
            return;
        }
        job->gauges.share =
            job->gauges.share + (double)next->input->info.size / (double)loading->files->input->size;
    }
}

/* A server would take a file for the family that its folder names, and serve its cells under their own. */
static gboolean check_folder(const Job *job, const StoreFile *file, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(file->path), *name = g_path_get_basename(folder);
    return span_equal(span_of_bytes(file->family), span_of_text(name)) ||
           schema_find_family(job->target_schema, span_of_text(name)) == NULL ||
           fail(error, FERRY_ERROR_REFUSED,
                "%s holds cells of another family than its folder's; to rename them, use 'hbferry import "
                "--bulk --rename'",
                file->path);
}

static void queued_clear(gpointer data)
{
    store_file_free(((Queued *)data)->file);
}

static int compare_places(gconstpointer a, gconstpointer b)
{
    const StoreFile *first = ((const Queued *)a)->file, *second = ((const Queued *)b)->file;
    int order = g_bytes_compare(first->family, second->family);
    return order != 0 ? order
                      : span_compare(span_of_bytes(first->first_row), span_of_bytes(second->first_row));
}

static int compare_turns(gconstpointer a, gconstpointer b)
{
    const Queued *first = a, *second = b;
    return first->chain != second->chain ? (int)first->chain - (int)second->chain
                                         : (int)first->rank - (int)second->rank;
}

static void form_chains(GArray *queued)
{
    const StoreFile *furthest = NULL;
    g_array_sort(queued, compare_places);
    for (guint i = 0, chain = 0; i < queued->len; i++) {
        Queued *next = &g_array_index(queued, Queued, i);
        gboolean overlaps =
            furthest != NULL && g_bytes_equal(furthest->family, next->file->family) &&
            span_compare(span_of_bytes(next->file->first_row), span_of_bytes(furthest->last_row)) <= 0;
        if (!overlaps ||
            span_compare(span_of_bytes(next->file->last_row), span_of_bytes(furthest->last_row)) > 0)
            furthest = next->file;
        next->chain = chain += !overlaps;
    }
    g_array_sort(queued, compare_turns);
}

static gboolean queue_files(Loading *loading, GError **error)
{
    g_autoptr(GPtrArray) order = input_order_files(loading->files->input);
    for (guint i = 0; i < order->len; i++) {
        const InputFile *input = order->pdata[i];
        GQueue found = G_QUEUE_INIT;
        if (!store_file_adopt(loading->job->staging, input->path, &found, error))
            return FALSE;
        Queued queued = {.input = input, .file = g_queue_pop_head(&found), .rank = i};
        if (queued.file == NULL)
            continue;
        g_array_append_val(loading->queued, queued);
        if (!check_folder(loading->job, queued.file, error))
            return FALSE;
    }
    form_chains(loading->queued);
    return TRUE;
}

static gboolean load_files(Loading *loading, GError **error)
{
    Job *job = loading->job;
    const Input *input = loading->files->input;
    g_autofree char *manifest = path_join(input->path, MANIFEST_NAME);
    if (!job_load(job, KEY_LOADED, &loading->round, error))
        return FALSE;
    loading->round += 1 + job->settings->restart;
    job->has_written = TRUE;
    job->gauges.phase = "loading";
    job->gauges.share = 0;
    /* It would keep a second run from loading what the first has left. */
    if (!job_store(job, KEY_LOADED, loading->round - 1, error) ||
        (job->settings->bulk.move && input->manifest != NULL &&
         !input->store->remove(input->store, manifest, error)))
        return FALSE;
    GThreadPool *pool = g_thread_pool_new(load_chain, loading, (gint)job->gauges.writers, TRUE, NULL);
    for (guint i = 0; i < loading->queued->len; i++) {
        Queued *next = &g_array_index(loading->queued, Queued, i);
        if (i == 0 || next[-1].chain != next->chain)
            g_thread_pool_push(pool, next, NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    job->gauges.share = -1;
    return job_check(job, error) && job_store(job, KEY_LOADED, loading->round, error);
}

gboolean run_bulkload(Job *job, GError **error)
{
    g_autoptr(GArray) queued = g_array_new(FALSE, FALSE, sizeof(Queued));
    g_array_set_clear_func(queued, queued_clear);
    Loading loading = {.job = job,
                       .files = table_files(job->source),
                       .began = now_ms() - job->settings->clock_skew / 1000,
                       .queued = queued};
    gboolean loads = !job->settings->dry_run;
    gboolean done = (!loads || queue_files(&loading, error)) && check_markers(job, loading.files, error) &&
                    rehearse(job, error) && (!loads || load_files(&loading, error));
    /* The rehearsal has counted what the whole load writes. */
    if (!done)
        job->gauges.counts[COUNT_WRITTEN] = job->gauges.counts[COUNT_DELETED] = 0;
    job->gauges.counts[COUNT_CHECKED] = 0;
    return done;
}
