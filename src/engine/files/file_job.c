#include "engine/files/file_job.h"

gboolean file_job_load(Job *job, Table *table, GError **error)
{
    FileTable *files = table_files(table);
    files->stamp = job->settings->files.stamp;
    if (!file_table_load(files, job, error))
        return FALSE;
    return !files->unstamped || job->settings->files.timestamp != NULL ||
           g_str_equal(table->role, "source") ||
           fail(error, FERRY_ERROR_USAGE,
                "%s has no timestamps; name it first and the table second, or give --timestamp",
                files->input->path);
}

/* An export says nothing about what it left out. */
static void narrow_to_export(Selection *selection, const FileTable *files)
{
    const Manifest *manifest = files->input->manifest;
    if (files->unstamped)
        selection->versions = 1;
    if (manifest == NULL)
        return;
    const Selection *exported = manifest->selection;
    key_range_intersect(&selection->rows, &exported->rows);
    selection->since = MAX(selection->since, exported->since);
    selection->until = MIN(selection->until, exported->until);
    selection->versions = MIN(selection->versions, exported->versions);
    gboolean takes_columns = selection->columns->len == 0 && exported->renames->len == 0;
    for (guint i = 0; takes_columns && i < exported->columns->len; i++) {
        Column column = g_array_index(exported->columns, Column, i);
        g_bytes_ref(column.family);
        if (column.qualifier != NULL)
            g_bytes_ref(column.qualifier);
        g_array_append_val(selection->columns, column);
    }
    if (exported->filter != NULL && selection->filter == NULL)
        g_warning("%s holds only what passed a filter, so the rest will count as a difference",
                  files->input->path);
}

static gboolean settle_verify(Job *job, GError **error)
{
    Selection *selection = job->selection;
    for (Table **side = (Table *[]){job->source, job->target, NULL}; *side != NULL; side++) {
        if (table_files(*side) != NULL)
            narrow_to_export(selection, table_files(*side));
    }
    /* Files that have no manifest know only the families of which they hold a cell. */
    const FileTable *target = table_files(job->target);
    g_autoptr(Schema) wanted = target != NULL && target->input->manifest == NULL &&
                                       selection_check(selection, job->source_schema, NULL)
                                   ? selection_target_schema(selection, job->source_schema)
                                   : schema_new();
    for (guint i = 0; i < wanted->families->len; i++) {
        Span name = span_of_bytes(((Family *)wanted->families->pdata[i])->name);
        if (schema_find_family(job->target_schema, name) == NULL)
            schema_add_family(job->target_schema, name);
    }
    /* Nor do they know how many versions their table kept, so no limit of theirs explains a difference. */
    for (Table **side = (Table *[]){job->source, job->target, NULL}; *side != NULL; side++) {
        const FileTable *files = table_files(*side);
        for (guint i = 0; files != NULL && files->input->manifest == NULL && i < files->schema->families->len;
             i++)
            ((Family *)files->schema->families->pdata[i])->retention.versions = G_MAXINT32;
    }
    return (!key_range_is_empty(&selection->rows) && selection->since < selection->until) ||
           fail(error, FERRY_ERROR_REFUSED, "the selection and the export's own have nothing in common");
}

gboolean file_job_settle(Job *job, GError **error)
{
    const FileTable *files = table_files(job->source);
    if (files == NULL && table_files(job->target) == NULL)
        return TRUE;
    if (files == NULL)
        return settle_verify(job, error);
    if (files->schema->families->len == 0 && (job->target_absent || !job_imports(job)))
        return fail(error, FERRY_ERROR_REFUSED, "%s holds no cell", files->input->path);
    if (!job_imports(job))
        return settle_verify(job, error);

    if (files->census.load.cells == 0)
        g_warning("%s holds no cell", files->input->path);
    if (files->census.markers > 0 && !job->selection->raw && !job->settings->bulk.as_they_are)
        g_warning("the files hold %" G_GINT64_FORMAT
                  " delete markers. The cells that they hide are left out, but "
                  "nothing is deleted from the target; to replay them, add --raw --on-conflict newer",
                  files->census.markers);
    job->selection->raw &= files->census.markers > 0;
    return TRUE;
}
