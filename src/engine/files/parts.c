/* Writes an export's pages into parts. A part holds one unbroken range of keys, which counts as done when the
 * part is on disk. */
#include "engine/files/parts.h"

#include "core/standing.h"
#include "core/units.h"
#include "engine/files/runs.h"
#include "engine/state/keys.h"
#include "format/text/cell_list.h"

#include <xxhash.h>

/* A slow export saves its place this often. */
#define LONGEST_PART (5 * G_TIME_SPAN_MINUTE)

enum {
    /* What is encoded at a time stays in the processor's cache until it is written. */
    STEP_CELLS = 2048,
};

typedef struct {
    const Family *family; /* NULL for all */
    gpointer handle, encoder;
    XXH3_state_t *hash;
    Finished record;
} PartFile;

typedef struct {
    Export *export;
    KeyRange range;
    double share;
    gint64 size, rows, began;
    GArray *files; /* PartFile */
    GString *out;
} Part;

char *export_draft_path(const Export *export, gint64 draft)
{
    return g_strdup_printf("%s/" DRAFT_PREFIX "%" G_GINT64_FORMAT, export->staging, draft);
}

void part_free(gpointer data)
{
    Part *part = data;
    for (guint i = 0; i < part->files->len; i++) {
        PartFile *file = &g_array_index(part->files, PartFile, i);
        if (file->encoder != NULL)
            part->export->format->end(file->encoder, NULL);
        if (file->handle != NULL)
            part->export->store->abandon(file->handle);
        XXH3_freeState(file->hash);
    }
    key_range_clear(&part->range);
    g_array_unref(part->files);
    buffer_free(part->out);
    g_free(part);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Part, part_free)

static Part *part_new(Export *export, Span start)
{
    return g_memdup2(&(Part){.export = export,
                             .range = key_range_of(start, start),
                             .began = g_get_monotonic_time(),
                             .files = g_array_new(FALSE, FALSE, sizeof(PartFile)),
                             .out = g_string_new(NULL)},
                     sizeof(Part));
}

static gboolean write_out(Part *part, PartFile *file, GError **error)
{
    Span bytes = span_of_buffer(part->out);
    part->out->len = 0;
    part->size += (gint64)bytes.len;
    file->record.size += (gint64)bytes.len;
    XXH3_64bits_update(file->hash, bytes.data, bytes.len);
    return bytes.len == 0 || part->export->store->write(file->handle, bytes, error);
}

static PartFile *find_file(Part *part, const Family *family, GError **error)
{
    Export *export = part->export;
    for (guint i = 0; i < part->files->len; i++) {
        if (g_array_index(part->files, PartFile, i).family == family)
            return &g_array_index(part->files, PartFile, i);
    }
    PartFile file = {.family = family, .record.draft = export->drafts++};
    g_autofree char *path = export_draft_path(export, file.record.draft);
    if ((file.handle = export->store->create(export->store, path, error)) == NULL)
        return NULL;
    file.hash = XXH3_createState();
    XXH3_64bits_reset(file.hash);
    file.encoder = export->format->begin(&export->settings, family, part->out);
    return &g_array_index(g_array_append_val(part->files, file), PartFile, part->files->len - 1);
}

static gsize step_length(Cells cells)
{
    gsize count = MIN(cells.len, STEP_CELLS);
    while (count < cells.len && cell_same_row(&cells.at[count], &cells.at[count - 1]))
        count++;
    return count;
}

static gboolean add_cells(Part *part, Cells cells, GError **error)
{
    const Export *export = part->export;
    for (Cells left = cells; left.len > 0;) {
        if (schema_find_family(export->manifest->schema,
                               cells_take_family(&left, left.at->family).at->family) == NULL)
            return fail(error, FERRY_ERROR_FAILED,
                        "the source has gained a family; run the same command again");
    }
    while (cells.len > 0) {
        gboolean by_family = export->format->by_family;
        Cells step =
            by_family ? cells_take_family(&cells, cells.at->family) : cells_take(&cells, step_length(cells));
        PartFile *file = find_file(
            part, by_family ? schema_find_family(export->manifest->schema, step.at->family) : NULL, error);
        if (file == NULL)
            return FALSE;
        export->format->encode(file->encoder, step, part->out);
        load_add(&file->record.load, load_of(step));
        if ((export->format->check_cells != NULL && !export->format->check_cells(file->encoder, error)) ||
            !write_out(part, file, error))
            return FALSE;
    }
    return TRUE;
}

static char *record_key(gint64 number)
{
    return g_strdup_printf(KEY_EXPORTED_FILES " %" G_GINT64_FORMAT, number);
}

static void record_file(State *state, const Part *part, const PartFile *file, gint64 rows)
{
    const Finished *record = &file->record;
    gint64 number = state_get_int(state, KEY_EXPORTED_FILES);
    g_autofree char *start = span_escape(key_range_start(&part->range));
    g_autofree char *family = span_escape(span_of_bytes(file->family != NULL ? file->family->name : NULL));
    g_autoptr(json_t) entry =
        json_pack("[I s s I I I I I]", (json_int_t)record->draft, start, family, (json_int_t)record->size,
                  (json_int_t)XXH3_64bits_digest(file->hash), (json_int_t)record->load.bytes,
                  (json_int_t)record->load.cells, (json_int_t)rows);
    g_autofree char *key = record_key(number), *text = json_dumps(entry, JSON_COMPACT);
    state_set_text(state, key, text);
    state_set_int(state, KEY_EXPORTED_FILES, number + 1);
}

static void clear_finished(gpointer data)
{
    g_bytes_unref(((Finished *)data)->start);
    g_bytes_unref(((Finished *)data)->family);
}

static int compare_finished(gconstpointer a, gconstpointer b)
{
    return span_compare(span_of_bytes(((const Finished *)a)->start),
                        span_of_bytes(((const Finished *)b)->start));
}

GArray *finished_load(Job *job, GError **error)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Finished));
    g_array_set_clear_func(all, clear_finished);
    state_begin(job->state);
    for (gint64 i = 0, count = state_get_int(job->state, KEY_EXPORTED_FILES); i < count; i++) {
        g_autofree char *key = record_key(i), *text = state_get_text(job->state, key);
        g_autoptr(json_t) entry = json_loads(text, 0, NULL);
        json_int_t draft, size, hash, bytes, cells, rows;
        const char *start, *family;
        if (json_unpack(entry, "[I s s I I I I I]", &draft, &start, &family, &size, &hash, &bytes, &cells,
                        &rows) != 0) {
            state_fail_damaged(job->state, "the list of exported files");
            break;
        }
        Finished file = {draft,         span_unescape(start, NULL), span_unescape(family, NULL), size,
                         (guint64)hash, {bytes, cells, rows}};
        g_array_append_val(all, file);
    }
    g_array_sort(all, compare_finished);
    return state_commit(job->state, error) ? g_steal_pointer(&all) : NULL;
}

static gboolean finish_part(Part *part, GError **error)
{
    const Export *export = part->export;
    State *state = export->job->state;
    gint64 cells = 0;
    for (guint i = 0; i < part->files->len; i++) {
        PartFile *file = &g_array_index(part->files, PartFile, i);
        cells += file->record.load.cells;
        export->format->end(g_steal_pointer(&file->encoder), part->out);
        if (!write_out(part, file, error) || !export->store->finish(g_steal_pointer(&file->handle), error))
            return FALSE;
    }
    state_begin(state);
    for (guint i = 0; i < part->files->len; i++)
        record_file(state, part, &g_array_index(part->files, PartFile, i), i == 0 ? part->rows : 0);
    if (!key_range_is_empty(&part->range))
        checkpoint_finish_range(state, &part->range);
    state_set_int(state, KEY_SHARE, state_get_int(state, KEY_SHARE) + (gint64)(part->share * SHARE_UNITS));
    state_set_int(state, KEY_PASS_CELLS, state_get_int(state, KEY_PASS_CELLS) + cells);
    return state_commit(state, error);
}

gboolean export_add_empty_part(Export *export, GError **error)
{
    g_autoptr(Part) part = part_new(export, (Span){0});
    return find_file(part, NULL, error) != NULL && finish_part(part, error);
}

static void withhold_from_text(const Job *job, Batch *batch, GArray *withheld)
{
    gboolean keeps_ttls = !(job->settings->accepted_losses & REASON_BIT(REASON_CELL_TTL));
    gsize kept = 0;
    for (gsize i = 0; i < batch->cells.len; i++) {
        if ((batch->cells.at[i].ttl != 0 && keeps_ttls) || !cell_list_fits(&batch->cells.at[i]))
            g_array_append_val(withheld, batch->cells.at[i]);
        else
            batch->cells.at[kept++] = batch->cells.at[i];
    }
    batch->cells.len = kept;
}

/* Applies what a scan cannot, and reports the cells that a rename displaces or the format cannot hold. */
static gboolean select_cells(Job *job, const Selection *selection, Batch *batch, GError **error)
{
    g_autoptr(GArray) left_out = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_auto(Plan) reports = {0};
    if (selection->raw) {
        cells_judge(batch->cells, job->source_schema, now_ms());
        selection_narrow_raw(selection, batch);
    }
    selection_rename(selection, batch, left_out);
    guint collided = left_out->len;
    if (job->export->format->is_text)
        withhold_from_text(job, batch, left_out);
    if (left_out->len == 0)
        return TRUE;
    for (guint i = 0; i < left_out->len; i++) {
        const Cell *cell = &g_array_index(left_out, Cell, i);
        Reason of_text = cell_list_fits(cell) ? REASON_CELL_TTL : REASON_TOO_LARGE;
        plan_add(&reports, ACTION_REPORT, cell, LEDGER_NONE)->reason =
            i < collided ? REASON_RENAME_COLLISION : of_text;
    }
    state_begin(job->state);
    findings_add(job->state, &reports);
    return state_commit(job->state, error);
}

static gboolean sort_wide_row(Job *job, Attempt *attempt, Span row, Runs *runs, Load *load, GError **error)
{
    g_autoptr(Sorter) sorter = sorter_new(runs, job->selected.most_bytes);
    g_autoptr(Batch) batch = batch_new();
    /* A part does not show all the markers that tell which versions are live, so a raw row keeps them all. */
    Selection selection = *job->selection;
    selection.versions = G_MAXINT32;
    gboolean more =
        attempt->backend->open_row(attempt->connection, &job->selected.query, row, &attempt->error);
    gboolean going = TRUE;
    for (ReadPermit permit; more && going;) {
        batch_clear(batch);
        if (!(going = throttle_begin_read(job->throttle, job->stop, &permit, error)))
            break;
        more = attempt->backend->read_row(attempt->connection, job->selected.page_bytes, batch,
                                          &attempt->error) &&
               batch->cells.len > 0;
        Load read = more ? load_of(batch->cells) : (Load){0};
        throttle_end_read(job->throttle, &permit, (Load){read.bytes, read.cells, 0}, FALSE);
        load_add(load, read);
        going =
            !more || (select_cells(job, &selection, batch, error) && sorter_add(sorter, batch->cells, error));
    }
    attempt->backend->close_row(attempt->connection);
    return going && sorter_flush(sorter, error) && runs_settle(runs, error);
}

/* It goes through the scratch file, since a read that fails starts over, and renames reorder its columns. */
static gboolean add_wide_row(Job *job, Part *part, Span row, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = job->source}; attempt_next(&attempt, error);) {
        g_autoptr(Runs) runs = runs_new(NULL, job->settings->files.scratch, job->stop);
        Load load = {0};
        if (!sort_wide_row(job, &attempt, row, runs, &load, error))
            return FALSE;
        if (attempt.error != NULL)
            continue;
        load.rows = load.cells > 0;
        job_count_read(job, (Cells){0}, load);
        if (part == NULL)
            return TRUE;

        g_autoptr(Cursor) cursor = cursor_new(runs, 0, runs->layers->len);
        Cells cells = {.len = 1};
        gboolean going = cursor_seek(cursor, row, error);
        while (going && cells.len > 0) {
            going = cursor_next(cursor, &cells, error) && add_cells(part, cells, error);
            job_count(job, COUNT_WRITTEN, (gint64)cells.len);
        }
        part->rows += load.rows;
        return going;
    }
    return FALSE;
}

static Part *take_resting(Export *export, GBytes *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&export->lock);
    g_autoptr(GBytes) end_of_table = g_bytes_new(NULL, 0);
    Part *part = NULL;
    g_hash_table_steal_extended(export->resting, key != NULL ? key : end_of_table, NULL, (gpointer *)&part);
    return part;
}

static gboolean add_item(Export *export, Part *part, Item *item, GError **error)
{
    Job *job = export->job;
    if (item->wide)
        return add_wide_row(job, part, item_first_key(item), error);
    job_count_read(job, item->batch->cells, item->load);
    if (!select_cells(job, job->selection, item->batch, error))
        return FALSE;
    if (part == NULL)
        return TRUE;
    job_count(job, COUNT_WRITTEN, (gint64)item->batch->cells.len);
    part->rows += (gint64)cells_count_rows(item->batch->cells);
    return add_cells(part, item->batch->cells, error);
}

gboolean export_take(Export *export, Item *taken, GError **error)
{
    g_autoptr(Item) item = taken;
    Job *job = export->job;
    Span start = key_range_start(&item->range);
    /* The empty key is also that of a part which has reached the table's end. */
    g_autoptr(Part) part = start.len > 0 ? take_resting(export, item->range.start) : NULL;
    if (part == NULL && !job->settings->dry_run)
        part = part_new(export, start);
    if (!add_item(export, part, item, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&export->lock);
    job->gauges.share = job->gauges.share + item->share;
    if (part == NULL)
        return TRUE;
    g_bytes_unref(part->range.stop);
    part->range.stop = span_to_bytes(key_range_stop(&item->range));
    part->share += item->share;
    if (part->size < export->part_size && g_get_monotonic_time() - part->began < LONGEST_PART) {
        GBytes *key = part->range.stop;
        g_hash_table_insert(export->resting, key, g_steal_pointer(&part));
        return TRUE;
    }
    g_clear_pointer(&locker, g_mutex_locker_free);
    return finish_part(part, error);
}

gboolean export_end_range(Export *export, const KeyRange *range, GError **error)
{
    g_autoptr(Part) part = take_resting(export, range->stop);
    return part == NULL || finish_part(part, error);
}

gboolean export_save_place(Export *export, GError **error)
{
    GHashTableIter parts;
    gpointer part;
    for (g_hash_table_iter_init(&parts, export->resting); g_hash_table_iter_next(&parts, NULL, &part);
         g_hash_table_iter_remove(&parts)) {
        if (!finish_part(part, error))
            return FALSE;
    }
    return TRUE;
}
