#include "format/store.h"

#include "format/bytes.h"

enum {
    READ_BYTES = 64 * 1024,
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

GPtrArray *store_list(FileStore *store, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!store->list(store, folder, names, error))
        return NULL;
    g_ptr_array_sort(names, text_compare_indirect);
    return g_steal_pointer(&names);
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
