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
    gint64 round;  /* the state says of each file in which round it was loaded */
    Pager changes; /* the target's cells since the rehearsal */
} Loading;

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

static gboolean list_changed_rows(Pager *changes, const KeyRange *rows, GHashTable *changed, GError **error)
{
    g_auto(KeyRange) left = key_range_copy(rows);
    for (gboolean more = TRUE; more;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(changes, &left, (PageLimit){0}, batch, &read, error))
            return FALSE;
        for (Cells cells = batch->cells; cells.len > 0;)
            g_hash_table_add(changed, span_to_bytes(cells_take_row(&cells, cells.at->row).at->row));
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
    if (policy_has_ledger(loading->job->settings->policy) &&
        !list_changed_rows(&loading->changes, rows, changed, error))
        return FALSE;
    for (const GList *link = files->head; link != NULL && g_hash_table_size(changed) > 0; link = link->next) {
        if (!store_file_visit(link->data, check_row_is_unchanged, changed, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean load_file(Loading *loading, const InputFile *input, GError **error)
{
    Job *job = loading->job;
    g_auto(LoadRun) run = load_run_of(check_target, loading);
    g_autofree char *key = g_strdup_printf(KEY_LOADED " %016" G_GINT64_MODIFIER "x", input->hash);
    GQueue files = G_QUEUE_INIT;
    gint64 loaded_in;
    if (!job_load(job, key, &loaded_in, error))
        return FALSE;
    if (loaded_in == loading->round)
        return TRUE;
    gboolean loaded = input_check_unchanged(loading->files->input, input, error) &&
                      store_file_adopt(job->staging, input->path, &files, error) &&
                      loader_load(job->loader, &files, &run, error);
    job_count(job, COUNT_FILES_LOADED, run.files_loaded);
    if (loaded && run.gave_up)
        return fail(
            error, FERRY_ERROR_FAILED,
            "the reply to the load of %s is lost. Run the same command again; if the file is gone, a server "
            "has taken it, and its log tells whether it is in the table or in HBase's staging folder",
            input->path);
    return loaded && job_store(job, key, loading->round, error);
}

static void load_task(gpointer input, gpointer data)
{
    Loading *loading = data;
    Job *job = loading->job;
    GError *error = NULL;
    if (!check_not_stopped(job->stop, &error) || !load_file(loading, input, &error))
        job_fail(job, error);
    job->gauges.share =
        job->gauges.share + (double)((InputFile *)input)->info.size / (double)loading->files->input->size;
}

/* A server would take a file for the family that its folder names, and serve its cells under their own. */
static gboolean check_folders(const Job *job, const Input *input, GError **error)
{
    for (guint i = 0; i < input->files->len; i++) {
        const char *path = g_array_index(input->files, InputFile, i).path;
        g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(folder);
        GQueue found = G_QUEUE_INIT;
        if (!store_file_adopt(job->staging, path, &found, error))
            return FALSE;
        g_autoptr(StoreFile) file = g_queue_pop_head(&found);
        if (file != NULL && !span_equal(span_of_bytes(file->family), span_of_text(name)) &&
            schema_find_family(job->target_schema, span_of_text(name)) != NULL)
            return fail(
                error, FERRY_ERROR_REFUSED,
                "%s holds cells of another family than its folder's; to rename them, use 'hbferry import "
                "--bulk --rename'",
                path);
    }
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
    GThreadPool *pool = g_thread_pool_new(load_task, loading, (gint)job->gauges.writers, TRUE, NULL);
    for (guint i = 0; i < input->files->len; i++)
        g_thread_pool_push(pool, &g_array_index(input->files, InputFile, i), NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    job->gauges.share = -1;
    return job_check(job, error) && job_store(job, KEY_LOADED, loading->round, error);
}

gboolean run_bulkload(Job *job, GError **error)
{
    Loading loading = {.job = job, .files = table_files(job->source)};
    Query since_now = job->found.query;
    /* The files' own cells must not pass for changes. */
    since_now.since = MAX(now_ms() - job->settings->clock_skew / 1000,
                          MIN(loading.files->census.newest, G_MAXINT64 - 2) + 1);
    loading.changes = (Pager){.table = job->target,
                              .query = since_now,
                              .page_bytes = job->found.page_bytes,
                              .most_bytes = job->found.most_bytes};
    gboolean loads = !job->settings->dry_run;
    gboolean done = (!loads || check_folders(job, loading.files->input, error)) &&
                    check_markers(job, loading.files, error) && rehearse(job, error) &&
                    (!loads || load_files(&loading, error));
    /* The rehearsal has counted what the whole load writes. */
    if (!done)
        job->gauges.counts[COUNT_WRITTEN] = job->gauges.counts[COUNT_DELETED] = 0;
    job->gauges.counts[COUNT_CHECKED] = 0;
    return done;
}
