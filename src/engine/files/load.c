/* The first reading of an import's files, before anything is written. */
#include "engine/files/file_table.h"
#include "engine/files/rejects.h"

enum {
    LOOK_AT_ROOM_EVERY = 16 << 20,
};

typedef struct {
    FileTable *files;
    Job *job;
    _Atomic gint64 bytes_read;
    gint64 bytes_to_sort, next_look_at_room;
    Rejects *rejects;
    gboolean has_stamps, fits_options;
    GError *doubt;
} Loading;

/* A file that may be read in place. */
typedef struct {
    InputFile *file;
    Run *run; /* NULL if it has to be sorted */
    Census census;
    gint64 tagged_cells;
} Survey;

static gboolean read_chunk(Loading *loading, CellFile *file, Batch *batch, gint64 *counted, GError **error)
{
    if (!check_not_stopped(loading->job->stop, error) || !cell_file_read(file, batch, error))
        return FALSE;
    loading->bytes_read += file->reader.offset - *counted;
    *counted = file->reader.offset;
    if (loading->files->input->size > 0)
        loading->job->gauges.share = (double)loading->bytes_read / (double)loading->files->input->size;
    return TRUE;
}

static gboolean survey_file(Loading *loading, Survey *survey, GError **error)
{
    g_auto(CellFile) file = input_cell_file(loading->files->input, survey->file);
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(Run) run = run_new();
    gint64 counted = 0;
    if (!reader_start_checksums(&file.reader, error) || !cell_file_choose_format(&file, error))
        return FALSE;
    if (!file.format->seekable)
        return TRUE;
    if (!cell_file_open(&file, error))
        return FALSE;
    for (;;) {
        gint64 offset = file.reader.offset, bytes = survey->census.load.bytes;
        if (!read_chunk(loading, &file, batch, &counted, error) ||
            !census_add(&survey->census, batch->cells, error))
            return FALSE;
        if (survey->census.disorder) {
            loading->bytes_read -= counted;
            return TRUE;
        }
        if (batch->cells.len == 0)
            break;
        run_add_piece(run, (Piece){batch->cells.at->row, survey->file, offset,
                                   (gsize)(survey->census.load.bytes - bytes), batch->cells.len, 0});
        g_bytes_unref(run->last_row);
        run->last_row = span_to_bytes(batch_last(batch)->row);
    }
    survey->run = g_steal_pointer(&run);
    survey->file->is_read_in_place = TRUE;
    survey->tagged_cells = file.tagged_cells;
    return input_end(survey->file, &file, error);
}

static void survey_task(gpointer survey, gpointer data)
{
    Loading *loading = data;
    GError *error = NULL;
    if (!survey_file(loading, survey, &error))
        job_fail(loading->job, error);
}

/* Runs are compressed, so only the first ones tell how much room all will take. */
static gboolean check_room(Loading *loading, GError **error)
{
    gint64 done = loading->bytes_read - (loading->files->input->size - loading->bytes_to_sort);
    if (done < loading->next_look_at_room)
        return TRUE;
    loading->next_look_at_room = done + LOOK_AT_ROOM_EVERY;
    return scratch_check_room(loading->files->runs, done, loading->bytes_to_sort, error);
}

static gboolean sort_file(Loading *loading, InputFile *source, Sorter *sorter, GError **error)
{
    FileTable *files = loading->files;
    g_auto(CellFile) file = input_cell_file(files->input, source);
    g_autoptr(Batch) batch = batch_new();
    gint64 counted = 0, cells_before = files->census.load.cells;
    file.take_bad_line = loading->rejects != NULL ? rejects_add : NULL;
    file.data = loading->rejects;
    if (!input_begin(&file, error))
        return FALSE;
    do {
        if (!check_room(loading, error) || !read_chunk(loading, &file, batch, &counted, error) ||
            !census_add(&files->census, batch->cells, error) || !sorter_add(sorter, batch->cells, error))
            return FALSE;
    } while (batch->cells.len > 0);
    files->tagged_cells += file.tagged_cells;
    if (files->census.load.cells > cells_before) {
        *(file.unstamped ? &files->unstamped : &loading->has_stamps) = TRUE;
        loading->fits_options |= file.doubt == NULL;
    }
    if (loading->doubt == NULL)
        loading->doubt = g_steal_pointer(&file.doubt);
    return input_end(source, &file, error) &&
           (source->info.kind == FILE_STREAM || input_check_unchanged(files->input, source, error));
}

/* In the files' order, so that the later one wins. */
static gboolean gather_runs(Loading *loading, GArray *surveys, gboolean *out_sorted, GError **error)
{
    FileTable *files = loading->files;
    g_autoptr(Sorter) sorter = sorter_new(files->runs, (gsize)loading->job->settings->memory / 2);
    loading->bytes_to_sort = files->input->size - loading->bytes_read;
    g_autoptr(GPtrArray) order = input_order_files(files->input);
    const InputFile *first = (gconstpointer)files->input->files->data;
    for (guint i = 0; i < order->len; i++) {
        Survey *survey = &g_array_index(surveys, Survey, (const InputFile *)order->pdata[i] - first);
        *out_sorted |= survey->run == NULL;
        if (survey->run == NULL
                ? !sort_file(loading, survey->file, sorter, error)
                : !sorter_flush(sorter, error) || !census_join(&files->census, &survey->census, error))
            return FALSE;
        if (survey->run != NULL) {
            loading->has_stamps |= survey->census.load.cells > 0;
            files->tagged_cells += survey->tagged_cells;
            runs_add(files->runs, g_steal_pointer(&survey->run));
        }
    }
    return sorter_flush(sorter, error);
}

static void clear_survey(gpointer data)
{
    Survey *survey = data;
    run_free(survey->run);
    census_clear(&survey->census);
}

static gboolean read_files(Loading *loading, gboolean *out_sorted, GError **error)
{
    GArray *inputs = loading->files->input->files;
    g_autoptr(GArray) surveys = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Survey)), inputs->len);
    g_array_set_clear_func(surveys, clear_survey);
    GThreadPool *pool =
        g_thread_pool_new(survey_task, loading, (gint)loading->job->gauges.readers, TRUE, NULL);
    for (guint i = 0; i < inputs->len; i++) {
        Survey *survey = &g_array_index(surveys, Survey, i);
        *survey = (Survey){.file = &g_array_index(inputs, InputFile, i), .census = census_new()};
        if (survey->file->info.kind == FILE_PLAIN)
            g_thread_pool_push(pool, survey, NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    return job_check(loading->job, error) && gather_runs(loading, surveys, out_sorted, error) &&
           runs_settle(loading->files->runs, error);
}

/* A column's versions and repeats may lie anywhere in the files, so they show only once all is in order.
 * `census` may be NULL. */
static gboolean read_in_order(FileTable *files, Census *census, GError **error)
{
    g_autoptr(Cursor) cursor = cursor_new(files->runs, 0, files->runs->layers->len);
    Cells cells;
    cursor_note_repeats(cursor, &files->runs->repeats);
    if (!cursor_seek(cursor, (Span){0}, error))
        return FALSE;
    do {
        if (!check_not_stopped(files->input->store->stop, error) || !cursor_next(cursor, &cells, error) ||
            (census != NULL && !census_add(census, cells, error)))
            return FALSE;
    } while (cells.len > 0);
    return TRUE;
}

static gboolean find_schema(FileTable *files, gboolean sorted, GError **error)
{
    if (files->input->manifest != NULL) {
        files->schema = schema_ref(files->input->manifest->schema);
        return TRUE;
    }
    g_auto(Census) in_order = census_new();
    gboolean overlap = files->runs->layers->len > 1, recounts = !files->unstamped && (sorted || overlap);
    if ((recounts || overlap) && !read_in_order(files, recounts ? &in_order : NULL, error))
        return FALSE;
    files->schema = schema_ref(recounts ? in_order.schema : files->census.schema);
    for (guint i = 0; files->unstamped && i < files->schema->families->len; i++)
        family_set(files->schema->families->pdata[i], "VERSIONS", "1");
    return TRUE;
}

static void tell_of_repeats(const FileTable *files, Job *job)
{
    const Repeats *repeats = &files->runs->repeats;
    job->repeated_cells += repeats->cells;
    if (repeats->first_lost != NULL)
        g_warning("%s has several values for %s, and only the last counts; cells that gave way like this: "
                  "%" G_GINT64_FORMAT "%s",
                  files->input->path, repeats->first_lost, (gint64)repeats->cells,
                  files->unstamped ? ". If each line is to be a row, make the key unique with --row-key"
                                   : "");
}

static char *digest_input(const Input *input)
{
    const ReadSettings *read = input->settings;
    const char *options[] = {read->format, read->encoding, read->fields,  read->separator,
                             read->family, read->row_key,  read->empty_as};
    g_autoptr(GString) all = g_string_new(NULL);
    g_string_printf(all, "%d%d%d\n", read->header, read->skip_empty, read->lenient);
    for (gsize i = 0; i < G_N_ELEMENTS(options); i++)
        g_string_append_printf(all, "%s\n", options[i] != NULL ? options[i] : "");
    for (guint i = 0; i < read->types->len; i++)
        g_string_append_printf(all, "%s\n", (const char *)read->types->pdata[i]);
    for (guint i = 0; i < input->files->len; i++)
        g_string_append_printf(all, "%" G_GUINT64_FORMAT "\n",
                               g_array_index(input->files, InputFile, i).hash);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

static gboolean check_contents(const Loading *loading, GError **error)
{
    const FileTable *files = loading->files;
    const JobSettings *settings = loading->job->settings;
    if (loading->doubt != NULL && !loading->fits_options)
        return fail(error, FERRY_ERROR_REFUSED, "%s", loading->doubt->message);
    if (files->unstamped && loading->has_stamps)
        return fail(error, FERRY_ERROR_REFUSED,
                    "some files in %s have timestamps and others have none; import each kind by itself",
                    files->input->path);
    if (!files->unstamped && loading->has_stamps && settings->files.timestamp != NULL)
        g_warning("--timestamp has no effect: the files have timestamps of their own");
    if (files->tagged_cells > 0 && settings->kind != JOB_VERIFY && !settings->files.drop_labels &&
        !settings->bulk.as_they_are)
        return fail(error, FERRY_ERROR_REFUSED,
                    "%" G_GINT64_FORMAT " cells in %s have visibility labels or an ACL, which "
                    "cannot be carried; to import them for all to see, add --drop-labels",
                    files->tagged_cells, files->input->path);
    return loading->rejects == NULL || rejects_finish(loading->rejects, files->census.load.cells > 0, error);
}

gboolean file_table_load(FileTable *files, Job *job, GError **error)
{
    gboolean tolerant = job->settings->kind != JOB_VERIFY && !job->settings->files.strict, sorted = FALSE;
    g_autoptr(Rejects) rejects = tolerant ? rejects_new(job, files->input, error) : NULL;
    Loading loading = {.files = files, .job = job, .rejects = rejects};
    job->gauges.phase = "checking files";
    gboolean loaded = (!tolerant || rejects != NULL) && read_files(&loading, &sorted, error) &&
                      check_contents(&loading, error) && find_schema(files, sorted, error);
    if (loaded)
        tell_of_repeats(files, job);
    job->gauges.share = -1;
    g_clear_error(&loading.doubt);
    files->digest = digest_input(files->input);
    return loaded;
}
