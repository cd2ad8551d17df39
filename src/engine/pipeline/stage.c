#include "engine/pipeline/stage.h"

#include "core/units.h"
#include "engine/pipeline/stage_notes.h"
#include "engine/state/keys.h"

/* A file's rows are checked against the target only when it is loaded, and a kill loses it. */
#define LONGEST_LIFE (2 * G_TIME_SPAN_MINUTE)
#define LARGEST_STAGE (1024 * MIB)

enum {
    /* For tags, checksums, indexes and the bloom filter. */
    OVERHEAD_PER_CELL = 4,
    OVERHEAD_PER_SLICE = 1024,
    PAGES_AT_LEAST = 4,
};

/* The rows that one slice has staged. */
typedef struct {
    KeyRange rows;
    Promise promise;
    gint64 cells;
    gboolean is_watched, had_target_cells;
    NotePlace notes;
} Part;

struct Stage {
    Job *job;
    FileSet *files;
    StageNotes *notes;
    GArray *parts, *progress;
    gint64 bytes, most_bytes, opened;
    gint64 share;
    gboolean is_full;
};

static void part_clear(gpointer data)
{
    key_range_clear(&((Part *)data)->rows);
}

static void progress_clear(gpointer data)
{
    key_range_clear(&((Progress *)data)->range);
}

Stage *stage_new(Job *job)
{
    Stage *stage = g_new(Stage, 1);
    /* Half of each reader's share is for the copy that it makes to cut a file or leave rows out. */
    gint64 share = job->staging->most_bytes / (2 * job->gauges.readers);
    *stage = (Stage){.job = job,
                     .files = file_set_new(job->staging),
                     .notes = stage_notes_new(job->state_path),
                     .parts = g_array_new(FALSE, FALSE, sizeof(Part)),
                     .progress = g_array_new(FALSE, FALSE, sizeof(Progress)),
                     .most_bytes = MIN(share, LARGEST_STAGE),
                     .opened = g_get_monotonic_time()};
    g_array_set_clear_func(stage->parts, part_clear);
    g_array_set_clear_func(stage->progress, progress_clear);
    return stage;
}

void stage_free(Stage *stage)
{
    file_set_free(stage->files);
    stage_notes_free(stage->notes);
    g_array_unref(stage->parts);
    g_array_unref(stage->progress);
    g_free(stage);
}

gsize stage_page_bytes(const Stage *stage)
{
    gboolean is_due = stage->is_full || g_get_monotonic_time() - stage->opened > LONGEST_LIFE;
    return is_due ? 0 : (gsize)MAX(stage->most_bytes / PAGES_AT_LEAST, 1);
}

/* Where write order decides what a marker hides, a file could not tell it. */
static gboolean fits_a_file(const Job *job, const Action *action)
{
    return action->kind == ACTION_PUT ||
           (action->kind == ACTION_DELETE && cell_is_marker(action->cell) &&
            !schema_retention(job->target_schema, action->cell->family).by_write_order);
}

static gsize count_row(const Action *actions, gsize count)
{
    gsize length = 1;
    while (length < count && cell_same_row(actions[length].cell, actions->cell))
        length++;
    return length;
}

static int compare_cells(gconstpointer a, gconstpointer b)
{
    return cell_compare((*(Action *const *)a)->cell, (*(Action *const *)b)->cell);
}

/* The row's writes in HBase's order, or none if any of them needs a call. */
static void choose_writes(const Job *job, Action *actions, gsize count, GPtrArray *writes)
{
    gboolean has_marker = FALSE;
    writes->len = 0;
    for (gsize i = 0; i < count; i++) {
        if (fits_a_file(job, &actions[i])) {
            g_ptr_array_add(writes, &actions[i]);
            has_marker |= actions[i].kind == ACTION_DELETE;
        } else if (action_writes(&actions[i])) {
            writes->len = 0;
            return;
        }
    }
    if (has_marker)
        g_ptr_array_sort(writes, compare_cells);
}

static gboolean take_writes(Stage *stage, const GPtrArray *writes, GError **error)
{
    for (guint i = 0; i < writes->len; i++) {
        Action *action = writes->pdata[i];
        if (!file_set_add(stage->files, action->cell, error))
            return FALSE;
        stage_notes_add_print(stage->notes, action->cell->print);
        /* As far as this step goes, nothing has become of the cell. */
        *action = (Action){.cell = action->cell, .kind = ACTION_NOTE, .ledger = action->cell->ledger};
    }
    return TRUE;
}

static gint64 measure(const Plan *plan)
{
    gsize bytes = OVERHEAD_PER_SLICE;
    for (gsize i = 0; i < plan->len; i++) {
        if (action_writes(&plan->at[i]))
            bytes += keyvalue_size(plan->at[i].cell) + OVERHEAD_PER_CELL +
                     TTL_TAG_BYTES * (plan->at[i].cell->ttl != 0);
    }
    return (gint64)bytes;
}

gboolean stage_take_rows(Stage *stage, Worker *worker, Slice *slice, GError **error)
{
    Plan *plan = &worker->plan;
    gint64 bytes = measure(plan);
    stage->is_full = stage->bytes + 3 * bytes > stage->most_bytes;
    if (stage->bytes + bytes > stage->most_bytes)
        return TRUE;
    stage->bytes += bytes;

    g_autoptr(GPtrArray) writes = g_ptr_array_new();
    Part part = {.promise = slice->promise, .is_watched = slice->has_read_target};
    Cells target = slice->cells.target;
    Span first = {0}, last = {0};
    for (gsize at = 0, length; at < plan->len; at += length) {
        length = count_row(&plan->at[at], plan->len - at);
        choose_writes(stage->job, &plan->at[at], length, writes);
        if (writes->len == 0)
            continue;
        last = plan->at[at].cell->row;
        first = first.len > 0 ? first : last;
        cells_take_before(&target, last);
        Cells seen = cells_take_row(&target, last);
        part.had_target_cells |= seen.len > 0;
        part.cells += writes->len;
        stage_notes_add_row(stage->notes, last, cells_digest(seen), writes->len);
        if (!take_writes(stage, writes, error))
            return FALSE;
    }
    if (part.cells == 0)
        return TRUE;
    slice->promise = NO_PROMISE;
    if (!stage_notes_store(stage->notes, &part.notes, error))
        return FALSE;
    part.rows = (KeyRange){span_to_bytes(first), key_after(last)};
    g_array_append_val(stage->parts, part);
    return TRUE;
}

void stage_hold_back(Stage *stage, const Progress *progress)
{
    Progress kept = {key_range_copy(&progress->range), progress->share, progress->cells};
    g_array_append_val(stage->progress, kept);
    stage->share += (gint64)(progress->share * SHARE_UNITS);
    stage->job->gauges.staged += (gint64)(progress->share * SHARE_UNITS);
    stage->job->gauges.share = stage->job->gauges.share + progress->share;
}

static gboolean check_part(Stage *stage, const Part *part, const KeyRange *rows, GHashTable *changed,
                           GError **error)
{
    g_auto(KeyRange) shared = key_range_copy(&part->rows);
    key_range_intersect(&shared, rows);
    if (!part->is_watched || key_range_is_empty(&shared))
        return TRUE;
    NotedRows noted;
    return stage_notes_load(stage->notes, part->notes, &noted, error) &&
           noted_rows_check(noted, &shared, &stage->job->found, changed, error);
}

static gboolean check_target(const KeyRange *rows, G_GNUC_UNUSED const GQueue *files, GHashTable *changed,
                             gpointer data, GError **error)
{
    Stage *stage = data;
    gboolean is_watched = FALSE, has_cells = FALSE;
    for (guint i = 0; i < stage->parts->len; i++) {
        is_watched |= g_array_index(stage->parts, Part, i).is_watched;
        has_cells |= g_array_index(stage->parts, Part, i).had_target_cells;
    }
    /* Mostly the whole range was empty and still is, which one call shows. */
    if (is_watched && !has_cells && !pager_finds_rows(&stage->job->found, rows, &has_cells, error))
        return FALSE;
    for (guint i = 0; has_cells && i < stage->parts->len; i++) {
        if (!check_part(stage, &g_array_index(stage->parts, Part, i), rows, changed, error))
            return FALSE;
    }
    return TRUE;
}

/* Sorts the part's rows into those that are in, whose prints it lists, and those to merge again. */
static gboolean review_part(Stage *stage, const Part *part, const LoadRun *run, Worker *worker,
                            PrintMap *loaded, GError **error)
{
    NotedRows noted;
    if (!stage_notes_load(stage->notes, part->notes, &noted, error))
        return FALSE;
    for (gsize i = 0; i < noted.count; i++) {
        g_autoptr(GBytes) key = g_bytes_new_static(noted.keys[i].data, noted.keys[i].len);
        if (run->gave_up || g_hash_table_contains(run->changed, key)) {
            worker_merge_again(worker, noted.keys[i]);
            continue;
        }
        job_count(stage->job, COUNT_WRITTEN, (gint64)(noted.rows[i].prints.len / sizeof(guint64)));
        noted_row_list_prints(&noted.rows[i], loaded);
    }
    return TRUE;
}

static gboolean settle_part(Stage *stage, const Part *part, const LoadRun *run, Worker *worker,
                            GError **error)
{
    Job *job = stage->job;
    g_auto(PrintMap) loaded = {0};
    gboolean is_whole = !run->gave_up && g_hash_table_size(run->changed) == 0 &&
                        (part->promise != NO_PROMISE || !job->has_ledger);
    if (is_whole)
        job_count(job, COUNT_WRITTEN, part->cells);
    else if (!review_part(stage, part, run, worker, &loaded, error))
        return FALSE;
    if (job->has_ledger) {
        state_begin(job->state);
        ledger_confirm_prints(job->state, &part->rows, is_whole ? NULL : &loaded, part->promise);
        if (is_whole || loaded.used > 0)
            ledger_note_delivery(job->state);
        if (!state_commit(job->state, error))
            return FALSE;
    }
    return worker_merge_leftovers(worker, error);
}

gboolean stage_load(Stage *stage, Worker *worker, GError **error)
{
    g_auto(LoadRun) run = load_run_of(check_target, stage);
    GQueue files = G_QUEUE_INIT;
    gboolean going =
        file_set_finish(stage->files, &files, error) && loader_load(stage->job->loader, &files, &run, error);
    store_files_clear(&files);
    job_count(stage->job, COUNT_FILES_LOADED, run.files_loaded);
    for (guint i = 0; going && i < stage->parts->len; i++)
        going = settle_part(stage, &g_array_index(stage->parts, Part, i), &run, worker, error);
    stage->job->gauges.staged -= stage->share;
    return going && worker_record_progress(worker, (const Progress *)(gpointer)stage->progress->data,
                                           stage->progress->len, error);
}
