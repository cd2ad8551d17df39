#include "format/input.h"

enum {
    /* Deeper than any layout, and so a loop of links. */
    MOST_DEPTH = 16,
};

static void clear_file(gpointer data)
{
    g_free(((InputFile *)data)->path);
}

void input_free(Input *input)
{
    store_free(input->store);
    g_free(input->path);
    g_array_unref(input->files);
    g_ptr_array_unref(input->manifests);
    g_free(input);
}

static gboolean match_manifest(Input *input, const char *folder, const Manifest *manifest, guint first,
                               GError **error)
{
    g_autoptr(GHashTable) unseen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < manifest->parts->len; i++) {
        ManifestPart *part = &g_array_index(manifest->parts, ManifestPart, i);
        g_hash_table_insert(unseen, part->name, part);
    }
    for (guint i = first; i < input->files->len; i++) {
        InputFile *file = &g_array_index(input->files, InputFile, i);
        if (!g_hash_table_steal_extended(unseen, file->path + strlen(folder) + 1, NULL,
                                         (gpointer *)&file->part))
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s is not a part of its export; move it out of the folder", file->path);
        if (file->info.size != file->part->size)
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s has %" G_GINT64_FORMAT " bytes, and was exported with %" G_GINT64_FORMAT
                        "; it is cut short or altered, so fetch it again",
                        file->path, file->info.size, file->part->size);
    }
    g_autofree gpointer *missing = g_hash_table_get_keys_as_array(unseen, NULL);
    return missing[0] == NULL ||
           fail(error, FERRY_ERROR_REFUSED, "%s/%s is missing from the export; fetch it again", folder,
                (const char *)missing[0]);
}

static gboolean has_name(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static gboolean check_finished(const char *folder, GPtrArray *names, const Manifest *manifest, GError **error)
{
    if (manifest != NULL)
        return manifest->complete || fail(error, FERRY_ERROR_REFUSED,
                                          "the export %s is not finished; run its command again", folder);
    if (has_name(names, "_temporary") && !has_name(names, "_SUCCESS"))
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s holds _temporary and no _SUCCESS, so the job that writes it has not finished",
                    folder);
    if (has_name(names, "part-m-00000") && !has_name(names, "_SUCCESS"))
        g_warning("%s has no _SUCCESS; make sure that all its parts are there", folder);
    return TRUE;
}

static gboolean check_tables_are_there(Input *input, const char *folder, GPtrArray *names, GError **error)
{
    if (!has_name(names, TABLE_INDEX_NAME))
        return TRUE;
    g_autofree char *path = path_join(folder, TABLE_INDEX_NAME);
    g_autoptr(GBytes) index = store_read_all(input->store, path, (gsize)16 << 20, error);
    if (index == NULL)
        return FALSE;
    g_autofree char *text = g_strndup(g_bytes_get_data(index, NULL), g_bytes_get_size(index));
    g_auto(GStrv) tables = g_strsplit_set(g_strdelimit(text, ":", '~'), "\r\n", -1);
    for (char **table = tables; *table != NULL; table++) {
        if (**table != '\0' && !has_name(names, *table))
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s/%s is missing from the export; fetch it again, or finish the export", folder,
                        *table);
    }
    return TRUE;
}

gboolean input_check_one_table(const Input *input, GError **error)
{
    const Manifest *first = NULL;
    for (guint i = 0; i < input->manifests->len; i++) {
        const Manifest *manifest = input->manifests->pdata[i];
        first = first != NULL ? first : manifest;
        if (manifest != NULL && !g_str_equal(manifest->source, first->source))
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s holds exports of different tables, %s and %s; name one's folder, or end the "
                        "address in /* for all",
                        input->path, first->address, manifest->address);
    }
    return TRUE;
}

// NOLINTNEXTLINE(misc-no-recursion)
static gboolean add_path(Input *input, const char *path, int depth, GError **error)
{
    InputFile file = {0};
    if (!input->store->stat(input->store, path, &file.info, error))
        return FALSE;
    if (file.info.kind == FILE_MISSING)
        return fail(error, FERRY_ERROR_REFUSED, "%s does not exist", path);
    if (file.info.kind != FILE_FOLDER) {
        file.path = g_strdup(path);
        input->size += file.info.size;
        g_array_append_val(input->files, file);
        return TRUE;
    }
    if (depth == MOST_DEPTH)
        return fail(error, FERRY_ERROR_REFUSED, "%s lies over %d folders deep", path, MOST_DEPTH);

    Manifest *manifest = NULL;
    g_autoptr(GPtrArray) names = store_list(input->store, path, error);
    if (names == NULL || !manifest_read(input->store, path, &manifest, error))
        return FALSE;
    g_ptr_array_add(input->manifests, manifest);
    if (!check_finished(path, names, manifest, error) || !check_tables_are_there(input, path, names, error))
        return FALSE;
    guint first = input->files->len;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *inner = path_join(path, name);
        /* Hadoop's rule, but for a manifest's families. */
        gboolean hidden =
            *name == '.' ||
            (*name == '_' && (manifest == NULL || !schema_find_family(manifest->schema, span_of_text(name))));
        if (!hidden && !add_path(input, inner, depth + 1, error))
            return FALSE;
    }
    return manifest == NULL || match_manifest(input, path, manifest, first, error);
}

Input *input_open(const char *location, const ReadSettings *settings, GCancellable *stop, GError **error)
{
    g_autoptr(Input) input = g_new0(Input, 1);
    input->settings = settings;
    input->files = g_array_new(FALSE, FALSE, sizeof(InputFile));
    input->manifests = g_ptr_array_new_with_free_func((GDestroyNotify)manifest_free);
    g_array_set_clear_func(input->files, clear_file);
    input->store = store_open(location, stop, &input->path, error);
    if (input->store == NULL || !add_path(input, input->path, 0, error))
        return NULL;
    input->manifest = input->manifests->len > 0 ? input->manifests->pdata[0] : NULL;
    if (input->files->len > 0 || input->manifest != NULL)
        return g_steal_pointer(&input);
    ferry_set_error(error, FERRY_ERROR_REFUSED,
                    "%s holds no file, apart from any whose name starts with _ or .", input->path);
    return NULL;
}

CellFile input_cell_file(const Input *input, const InputFile *file)
{
    return (CellFile){.reader = {.store = input->store, .path = file->path},
                      .info = file->info,
                      .settings = input->settings};
}

gboolean input_begin(CellFile *cells, GError **error)
{
    return reader_start_checksums(&cells->reader, error) && cell_file_open(cells, error);
}

gboolean input_end(InputFile *file, CellFile *cells, GError **error)
{
    file->precedence = cells->precedence;
    return reader_end_checksums(&cells->reader, &file->hash, error) &&
           (file->part == NULL || file->part->hash == file->hash ||
            fail(error, FERRY_ERROR_REFUSED,
                 "%s has been altered since the export: its checksum is not the manifest's; fetch it again",
                 file->path));
}

static int compare_precedence(const void *a, const void *b)
{
    const InputFile *first = *(InputFile *const *)a, *second = *(InputFile *const *)b;
    if (first->precedence != second->precedence)
        return first->precedence < second->precedence ? -1 : 1;
    return (first > second) - (first < second);
}

static gboolean share_folder(const InputFile *a, const InputFile *b)
{
    g_autofree char *first = g_path_get_dirname(a->path), *second = g_path_get_dirname(b->path);
    return g_str_equal(first, second);
}

GPtrArray *input_order_files(const Input *input)
{
    GPtrArray *order = g_ptr_array_new();
    for (guint i = 0; i < input->files->len; i++)
        g_ptr_array_add(order, &g_array_index(input->files, InputFile, i));
    for (guint start = 0, end = 0; start < order->len; start = end) {
        while (end < order->len && share_folder(order->pdata[start], order->pdata[end]))
            end++;
        qsort(order->pdata + start, end - start, sizeof(gpointer), compare_precedence);
    }
    return order;
}

gboolean input_check_unchanged(const Input *input, const InputFile *file, GError **error)
{
    FileInfo now;
    return input->store->stat(input->store, file->path, &now, error) &&
           ((now.size == file->info.size && now.modified == file->info.modified) ||
            fail(error, FERRY_ERROR_FAILED,
                 "%s has changed while it was read; run the command again once it rests", file->path));
}
