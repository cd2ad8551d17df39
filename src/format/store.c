#include "format/store.h"

#include "format/bytes.h"

enum {
    READ_BYTES = 64 * 1024,
    LARGEST_LIST = 64 << 20,
};

static gboolean is_webhdfs(const char *location)
{
    return g_str_has_prefix(location, "webhdfs://") || g_str_has_prefix(location, "swebhdfs://");
}

gboolean store_claims(const char *location)
{
    if (strstr(location, "://") != NULL)
        return g_str_has_prefix(location, "file://") || g_str_has_prefix(location, "hdfs://") ||
               is_webhdfs(location);
    /* What is left of tables is NAME:TABLE. */
    return location[strcspn(location, ":/")] != ':' || g_str_has_prefix(location, "file:/");
}

FileStore *store_open(const char *location, GCancellable *stop, char **out_path, GError **error)
{
    if (is_webhdfs(location))
        return webhdfs_store_open(location, stop, out_path, error);
    if (g_str_has_prefix(location, "file:///"))
        location += strlen("file://");
    else if (g_str_has_prefix(location, "file:/") && !g_str_has_prefix(location, "file://"))
        location += strlen("file:");

    if (*location == '\0') {
        ferry_set_error(error, FERRY_ERROR_USAGE, "the path is empty");
        return NULL;
    }
    if (strstr(location, "://") != NULL) {
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "files cannot be reached by %.*s://; give a local path, or for HDFS the NameNode's "
                        "web port, as in webhdfs://namenode:9870/path",
                        (int)strcspn(location, ":"), location);
        return NULL;
    }
    *out_path =
        g_str_equal(location, STANDARD_INPUT) ? g_strdup(location) : g_canonicalize_filename(location, NULL);
    return local_store_new(stop);
}

void store_free(FileStore *store)
{
    if (store != NULL)
        store->free(store);
}

static void clear_entry(gpointer entry)
{
    g_free(((FolderEntry *)entry)->name);
}

static int compare_entries(gconstpointer a, gconstpointer b)
{
    return strcmp(((const FolderEntry *)a)->name, ((const FolderEntry *)b)->name);
}

GArray *store_list_entries(FileStore *store, const char *folder, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(FolderEntry));
    g_array_set_clear_func(entries, clear_entry);
    if (!store->list_entries(store, folder, entries, error))
        return NULL;
    g_array_sort(entries, compare_entries);
    return g_steal_pointer(&entries);
}

GPtrArray *store_list(FileStore *store, const char *folder, GError **error)
{
    g_autoptr(GArray) entries = store_list_entries(store, folder, error);
    if (entries == NULL)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < entries->len; i++)
        g_ptr_array_add(names, g_steal_pointer(&g_array_index(entries, FolderEntry, i).name));
    return names;
}

GBytes *store_read_all(FileStore *store, const char *path, gsize most_bytes, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    gpointer reading = store->open(store, path, 0, error);
    if (reading == NULL)
        return NULL;
    gssize got = 1;
    while (got > 0 && bytes->len <= most_bytes) {
        got = store->read(reading, buffer_room(bytes, READ_BYTES), READ_BYTES, error);
        bytes->len += (gsize)MAX(got, 0);
    }
    store->close(reading);
    if (got > 0)
        ferry_set_error(error, FERRY_ERROR_REFUSED, "%s is over its limit of %zu MB", path, most_bytes >> 20);
    return got == 0 ? g_string_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

GPtrArray *store_read_lines(FileStore *store, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = store_read_all(store, path, LARGEST_LIST, error);
    if (bytes == NULL)
        return NULL;
    Span all = span_of_bytes(bytes);
    g_autofree char *text = g_strndup(all.len > 0 ? (const char *)all.data : "", all.len);
    if (!g_utf8_validate_len(text, all.len, NULL)) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "%s is not UTF-8 text; save it as that", path);
        return NULL;
    }
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = skip_byte_order_mark(text), *line; (line = strsep(&rest, "\r\n")) != NULL;) {
        if (*g_strstrip(line) != '\0')
            g_ptr_array_add(lines, g_strdup(line));
    }
    return lines;
}

gboolean store_write_all(FileStore *store, const char *path, Span bytes, GError **error)
{
    gpointer writing = store->create(store, path, error);
    if (writing == NULL)
        return FALSE;
    if (store->write(writing, bytes, error))
        return store->finish(writing, error);
    store->abandon(writing);
    return FALSE;
}
