/* An export's folder. It is filled under another name, with a manifest that says that it is not complete. */
#include "core/units.h"
#include "engine/files/file_table.h"
#include "engine/files/parts.h"
#include "engine/state/keys.h"

void export_free(Export *export)
{
    g_hash_table_unref(export->resting);
    g_mutex_clear(&export->lock);
    /* It is the job's. */
    export->manifest->selection = NULL;
    manifest_free(export->manifest);
    store_free(export->store);
    g_free(export->path);
    g_free(export->staging);
    g_free(export->purpose);
    g_free(export);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Export, export_free)

const char *export_path(const Export *export)
{
    return export->path != NULL ? export->path : "";
}

const char *export_purpose(const Export *export)
{
    return export->purpose;
}

static gboolean choose_format(Export *export, GError **error)
{
    const FileSettings *files = &export->job->settings->files;
    const FileTable *source = table_files(export->job->source);
    const char *format = source != NULL ? "hfile" : files->read.format;
    const char *name = export->job->settings->target->location;
    const FileFormat *implied = format == NULL && name != NULL ? format_by_extension(name) : NULL;
    const char *codec = files->compress != NULL                            ? files->compress
                        : implied != NULL && g_str_has_suffix(name, ".gz") ? "gzip"
                                                                           : "none";
    export->format = format != NULL    ? format_named(format, error)
                     : implied != NULL ? implied
                                       : &sequence_format;
    if (export->format == NULL)
        return FALSE;
    export->settings = (WriteSettings){codec_named(codec), files->by_record, files->compress == NULL};
    if (export->settings.codec == NULL && !g_str_equal(codec, "none")) {
        g_autoptr(GString) names = g_string_new("none");
        for (const Codec *known = codecs; known->name != NULL; known++)
            g_string_append_printf(names, ", %s", known->name);
        return fail(error, FERRY_ERROR_USAGE, "--compress: '%s' is not one of %s", codec, names->str);
    }
    if (files->by_record && (export->settings.codec == NULL || export->format != &sequence_format))
        return fail(error, FERRY_ERROR_USAGE, "--by-record is for a SequenceFile with --compress");
    export->purpose = g_strdup_printf("export %s %s%s%s%s", export->format->name, codec,
                                      files->by_record ? " record" : "", source != NULL ? source->digest : "",
                                      files->timestamp != NULL ? files->timestamp : "");
    /* Each HFile becomes a store file, of which a region should have few. */
    export->part_size = files->part_size > 0        ? files->part_size
                        : export->format->by_family ? 2048 * MIB
                                                    : 256 * MIB;
    return export->format->check == NULL || export->format->check(&export->settings, error);
}

static gboolean follow_earlier_export(Export *export, const char *location, GError **error)
{
    Selection *selection = export->job->selection;
    g_autofree char *path = NULL;
    g_autoptr(Manifest) earlier = NULL;
    g_autoptr(FileStore) store = store_open(location, export->job->stop, &path, error);
    if (store == NULL || !manifest_read(store, path, &earlier, error))
        return FALSE;
    if (earlier == NULL || !earlier->complete)
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s is not a finished export of hbferry's; give --since instead", path);
    if (!g_str_equal(earlier->source, export->manifest->source))
        return fail(error, FERRY_ERROR_REFUSED, "%s is an export of another table: %s, not %s", path,
                    earlier->source, export->manifest->source);
    g_autoptr(json_t) before = selection_to_json(earlier->selection), now = selection_to_json(selection);
    g_autofree char *text = json_dumps(before, 0);
    if (!json_equal(before, now))
        return fail(error, FERRY_ERROR_REFUSED, "%s holds other rows or columns; select them as it did: %s",
                    path, text);
    selection->since = earlier->next_since;
    return selection->since < selection->until ||
           fail(error, FERRY_ERROR_REFUSED, "%s reaches --until already, so nothing is selected", path);
}

static gboolean is_vacant(FileStore *store, const char *path, gboolean *out_vacant, GError **error)
{
    FileInfo found;
    if (!store->stat(store, path, &found, error))
        return FALSE;
    g_autoptr(GPtrArray) names = found.kind == FILE_FOLDER ? store_list(store, path, error) : NULL;
    *out_vacant = found.kind == FILE_MISSING ||
                  (names != NULL &&
                   (names->len == 0 || (names->len == 1 && g_str_equal(names->pdata[0], MANIFEST_DRAFT))));
    return found.kind != FILE_FOLDER || names != NULL;
}

static gboolean check_folder(Export *export, GError **error)
{
    Job *job = export->job;
    g_autoptr(Manifest) unfinished = NULL;
    gboolean vacant;
    export->store = store_open(job->settings->target->location, job->stop, &export->path, error);
    if (export->store == NULL || !is_vacant(export->store, export->path, &vacant, error))
        return FALSE;
    if (g_str_equal(export->path, STANDARD_INPUT))
        return fail(error, FERRY_ERROR_USAGE, "an export is a folder, and cannot go to standard output");
    if (!vacant)
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s exists, and an export replaces nothing; name a new folder", export->path);
    export->staging = g_strconcat(export->path, STAGING_SUFFIX, NULL);
    if (!is_vacant(export->store, export->staging, &vacant, error) ||
        (!vacant && !manifest_read(export->store, export->staging, &unfinished, error)))
        return FALSE;
    if (!vacant && unfinished == NULL)
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s is in the way of the export's drafts; name another folder", export->staging);
    job->starts_anew = vacant || job->settings->restart || job->settings->forget;
    export->manifest->id = job->starts_anew ? g_uuid_string_random() : g_strdup(unfinished->id);
    return TRUE;
}

Export *export_open(Job *job, const char *source, GError **error)
{
    const JobSettings *settings = job->settings;
    g_autoptr(Export) export = g_new0(Export, 1);
    Manifest *manifest = export->manifest = manifest_new();
    export->job = job;
    export->resting = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, NULL, part_free);
    g_mutex_init(&export->lock);
    manifest->source = g_strdup(source);
    manifest->address = g_strdup(settings->source->text);
    manifest->schema = schema_ref(job->definition);
    manifest->selection = job->selection;
    for (guint i = 0; i < job->source_regions->len; i++) {
        Span start = key_range_start(&g_array_index(job->source_regions, Region, i).range);
        if (start.len > 0 && key_range_contains(&job->selection->rows, start))
            g_ptr_array_add(manifest->split_keys, span_to_bytes(start));
    }
    if (!choose_format(export, error) ||
        (settings->files.since_export != NULL &&
         !follow_earlier_export(export, settings->files.since_export, error)) ||
        (settings->target->location != NULL && !check_folder(export, error)))
        return NULL;
    manifest->format = g_strdup(export->format->name);
    return g_steal_pointer(&export);
}

static char *final_name(const Export *export, const Finished *file, guint number)
{
    const FileFormat *format = export->format;
    Span family = span_of_bytes(file->family);
    return g_strdup_printf("%.*s%spart-m-%05u%s%s", (int)family.len,
                           family.len > 0 ? (const char *)family.data : "", family.len > 0 ? "/" : "", number,
                           format->extensions != NULL ? format->extensions[0] : "",
                           format->is_text && export->settings.codec != NULL ? ".gz" : "");
}

static gboolean has_size(FileStore *store, const char *path, gint64 size)
{
    FileInfo found;
    return store->stat(store, path, &found, NULL) && found.kind == FILE_PLAIN && found.size == size;
}

static gboolean take_up_drafts(Export *export, GError **error)
{
    g_autoptr(GArray) files = finished_load(export->job, error);
    for (guint i = 0; files != NULL && i < files->len; i++) {
        const Finished *file = &g_array_index(files, Finished, i);
        g_autofree char *draft = export_draft_path(export, file->draft), *name = final_name(export, file, i);
        g_autofree char *named = path_join(export->staging, name);
        if (!has_size(export->store, draft, file->size) && !has_size(export->store, named, file->size))
            return fail(error, FERRY_ERROR_REFUSED, "%s is missing or cut short; start over with --restart",
                        draft);
        export->drafts = MAX(export->drafts, file->draft + 1);
    }
    return files != NULL;
}

/* Removes only what an export writes. */
// NOLINTNEXTLINE(misc-no-recursion)
static gboolean remove_files(const Export *export, const char *folder, gboolean drafts_only, GError **error)
{
    FileStore *store = export->store;
    g_autoptr(GPtrArray) names = store_list(store, folder, error);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = path_join(folder, name);
        gboolean is_family = !drafts_only && folder == export->staging &&
                             schema_find_family(export->manifest->schema, span_of_text(name)) != NULL;
        gboolean is_named = g_str_has_prefix(name, "part-m-") || g_str_equal(name, "_SUCCESS");
        if ((is_family && !remove_files(export, path, FALSE, error)) ||
            ((is_family || g_str_has_prefix(name, DRAFT_PREFIX) || (is_named && !drafts_only)) &&
             !store->remove(store, path, error)))
            return FALSE;
    }
    return names != NULL;
}

gboolean export_prepare(Export *export, GError **error)
{
    Job *job = export->job;
    FileStore *store = export->store;
    if (job->settings->dry_run)
        return TRUE;
    g_autofree char *wanted = g_strjoin(" ", export->manifest->id, export->purpose, NULL);
    state_begin(job->state);
    if (job->starts_anew)
        state_set_text(job->state, KEY_EXPORT, wanted);
    g_autofree char *known = state_get_text(job->state, KEY_EXPORT);
    if (!state_commit(job->state, error))
        return FALSE;
    if (!g_str_equal(known, wanted))
        return fail(
            error, FERRY_ERROR_REFUSED,
            "%s holds an unfinished export with other options or another state; repeat its command, or "
            "start over with --restart",
            export->staging);
    /* A mount point would only show at the very end that it cannot be replaced. */
    if (!store->remove(store, export->path, error)) {
        g_prefix_error(error, "name a new folder, which the export can create when it is whole: ");
        return FALSE;
    }
    if (!job->starts_anew)
        return take_up_drafts(export, error);
    return store->make_folder(store, export->staging, error) &&
           manifest_write(export->manifest, store, export->staging, error) &&
           remove_files(export, export->staging, FALSE, error);
}

static gboolean name_file(Export *export, const Finished *file, guint number, GError **error)
{
    FileStore *store = export->store;
    ManifestPart part = {final_name(export, file, number), file->size, file->load.cells, file->hash};
    g_autofree char *draft = export_draft_path(export, file->draft),
                    *named = path_join(export->staging, part.name);
    g_autofree char *folder = g_path_get_dirname(named);
    g_array_append_val(export->manifest->parts, part);
    load_add(&export->manifest->load, file->load);
    return has_size(store, named, file->size) ||
           (store->make_folder(store, folder, error) && store->rename(store, draft, named, error));
}

gboolean export_publish(Export *export, GError **error)
{
    Job *job = export->job;
    Manifest *manifest = export->manifest;
    gint64 count, mark;
    if (!job_load(job, KEY_MARK, &mark, error) || !job_load(job, KEY_EXPORTED_FILES, &count, error) ||
        (count == 0 && !export->format->by_family && !export_add_empty_part(export, error)))
        return FALSE;
    g_autoptr(GArray) files = finished_load(job, error);
    for (guint i = 0; files != NULL && i < files->len; i++) {
        if (!name_file(export, &g_array_index(files, Finished, i), i, error))
            return FALSE;
    }
    manifest->complete = TRUE;
    manifest->next_since = CLAMP(mark, job->selection->since, job->selection->until);
    g_autofree char *success = path_join(export->staging, "_SUCCESS");
    return files != NULL && remove_files(export, export->staging, TRUE, error) &&
           store_write_all(export->store, success, (Span){0}, error) &&
           manifest_write(manifest, export->store, export->staging, error) &&
           export->store->rename(export->store, export->staging, export->path, error);
}
