#include "format/input.h"

#include "format/table_index.h"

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

static const char *name_at(const GArray *entries, guint index)
{
    return g_array_index(entries, FolderEntry, index).name;
}

static gboolean has_name(const GArray *entries, const char *name)
{
    guint at = 0;
    while (at < entries->len && !g_str_equal(name_at(entries, at), name))
        at++;
    return at < entries->len;
}

/* Of a stock export's part or of its .crc file; -1 for any other name. */
static gint64 part_number(const char *name)
{
    gboolean is_crc = *name == '.';
    if (!g_pattern_match_simple(is_crc ? ".part-m-?????.crc" : "part-m-?????", name))
        return -1;
    char *end;
    const char *digits = strrchr(name, '-') + 1;
    gint64 number = g_ascii_strtoll(digits, &end, 10);
    return end - digits == 5 ? number : -1;
}

/* The stock Export writes a part for each number, even an empty one. */
static gboolean check_no_gap(const char *folder, const GArray *entries, GError **error)
{
    gint64 next = 0, highest = -1;
    for (guint i = 0; i < entries->len; i++) {
        gint64 number = part_number(name_at(entries, i));
        highest = MAX(highest, number);
        next += number == next && *name_at(entries, i) != '.';
    }
    return next > highest ||
           fail(error, FERRY_ERROR_REFUSED,
                "%s/part-m-%05" G_GINT64_FORMAT
                " is missing from the export; fetch it again, or remove _SUCCESS to read the rest",
                folder, next);
}

static gboolean check_finished(const char *folder, const GArray *entries, const Manifest *manifest,
                               GError **error)
{
    if (manifest != NULL)
        return manifest->complete || fail(error, FERRY_ERROR_REFUSED,
                                          "the export %s is not finished; run its command again", folder);
    for (guint i = 0; i < entries->len; i++) {
        const char *name = name_at(entries, i);
        if (g_str_has_prefix(name, DISTCP_PREFIX) || g_str_has_suffix(name, "._COPYING_"))
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s/%s shows that a copy into this folder has not finished; finish it, or remove "
                        "that file if it is a leftover",
                        folder, name);
    }
    if (has_name(entries, "_SUCCESS"))
        return check_no_gap(folder, entries, error);
    if (has_name(entries, "_temporary"))
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s holds _temporary and no _SUCCESS, so the job that writes it has not finished",
                    folder);
    if (has_name(entries, "part-m-00000"))
        g_warning("%s has no _SUCCESS; make sure that all its parts are there", folder);
    return TRUE;
}

static gboolean check_tables_are_there(Input *input, const char *folder, const GArray *entries,
                                       GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    if (has_name(entries, TABLE_INDEX_NAME) &&
        !table_list_read(input->store, folder, TABLE_INDEX_NAME, tables, error))
        return FALSE;
    for (guint i = 0; i < tables->len; i++) {
        g_autofree char *name = table_file_name(tables->pdata[i]);
        if (!has_name(entries, name))
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s/%s is missing from the export; fetch it again, or finish the export", folder,
                        name);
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
static gboolean add_path(Input *input, const char *path, const FileInfo *info, int depth, GError **error)
{
    InputFile file = {.info = *info};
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
    g_autoptr(GArray) entries = store_list_entries(input->store, path, error);
    if (entries == NULL || !manifest_read(input->store, path, &manifest, error))
        return FALSE;
    g_ptr_array_add(input->manifests, manifest);
    if (!check_finished(path, entries, manifest, error) ||
        !check_tables_are_there(input, path, entries, error))
        return FALSE;
    guint first = input->files->len;
    for (guint i = 0; i < entries->len; i++) {
        const char *name = name_at(entries, i);
        g_autofree char *inner = path_join(path, name);
        /* Hadoop's rule, but for a manifest's families. */
        gboolean hidden =
            *name == '.' ||
            (*name == '_' && (manifest == NULL || !schema_find_family(manifest->schema, span_of_text(name))));
        if (!hidden &&
            !add_path(input, inner, &g_array_index(entries, FolderEntry, i).info, depth + 1, error))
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
    FileInfo info;
    if (input->store == NULL || !input->store->stat(input->store, input->path, &info, error) ||
        !add_path(input, input->path, &info, 0, error))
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
    if (!reader_end_checksums(&cells->reader, &file->hash, error))
        return FALSE;
    /* HDFS gives out the bytes of an open file, while its listed size and time stand still. */
    if (file->info.kind == FILE_PLAIN && cells->reader.offset != file->info.size)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "%s gave %" G_GINT64_FORMAT " bytes, and is listed with %" G_GINT64_FORMAT
            "; it is still being written or was cut on the way, so run the command again once it rests",
            file->path, cells->reader.offset, file->info.size);
    return file->part == NULL || file->part->hash == file->hash ||
           fail(error, FERRY_ERROR_REFUSED,
                "%s has been altered since the export: its checksum is not the manifest's; fetch it again",
                file->path);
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
