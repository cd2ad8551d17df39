#include "engine/bulk/staging.h"

#include "core/units.h"
#include "format/hfile/writer.h"

enum {
    /* Small enough to stay in the processor's cache. */
    WRITE_BYTES = 192 * KIB,
    LEAST_ROOM = 16 * MIB,
};

/* What is left is of no use to a later run, so failing to remove it is no reason to stop. */
static void remove_leftovers(const Staging *staging)
{
    FileStore *store = staging->store;
    g_autoptr(GPtrArray) names = store_list(store, staging->folder, NULL);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = path_join(staging->folder, names->pdata[i]);
        store->remove(store, path, NULL);
    }
}

Staging *staging_open(const char *location, const char *seen_as, const char *name, GCancellable *stop,
                      GError **error)
{
    char *root;
    FileStore *store = store_open(location, stop, &root, error);
    if (store == NULL)
        return NULL;
    FileInfo found;
    if (store->stat(store, root, &found, NULL) && found.kind == FILE_PLAIN) {
        g_autofree char *file = root;
        root = g_path_get_dirname(file);
    }
    Staging *staging = g_new(Staging, 1);
    store->is_scratch = TRUE;
    /* A server looks for a bare path in the file system that holds its tables. */
    *staging = (Staging){.store = store,
                         .is_shared_disk = seen_as == NULL && *store->origin == '\0',
                         .root = root,
                         .folder = g_build_filename(root, name, NULL),
                         .root_for_servers = seen_as != NULL          ? g_strdup(seen_as)
                                             : *store->origin == '\0' ? g_strconcat("file://", root, NULL)
                                                                      : g_strdup(root)};
    remove_leftovers(staging);
    return staging;
}

void staging_close(Staging *staging)
{
    if (staging == NULL)
        return;
    staging->store->remove(staging->store, staging->folder, NULL);
    store_free(staging->store);
    g_free(staging->root);
    g_free(staging->folder);
    g_free(staging->root_for_servers);
    g_free(staging);
}

gboolean staging_reserve(Staging *staging, gint64 wanted, GError **error)
{
    if (!staging->store->make_folder(staging->store, staging->folder, error))
        return FALSE;
    gint64 room = *staging->store->origin == '\0' ? local_room(staging->folder) : G_MAXINT64;
    staging->most_bytes = MIN(wanted, room / 2);
    return staging->most_bytes >= MIN(wanted, LEAST_ROOM) ||
           fail(error, FERRY_ERROR_REFUSED,
                "the disk of %s is full; make room there, or give --bulk another folder", staging->root);
}

char *staging_name_for_servers(const Staging *staging, const char *path)
{
    return g_build_path("/", staging->root_for_servers, path + strlen(staging->root), NULL);
}

void store_file_free(StoreFile *file)
{
    if (file == NULL)
        return;
    if (file->is_ours)
        file->staging->store->remove(file->staging->store, file->path, NULL);
    g_free(file->path);
    g_bytes_unref(file->family);
    g_bytes_unref(file->first_row);
    g_bytes_unref(file->last_row);
    g_free(file);
}

static int compare_first_rows(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return span_compare(span_of_bytes(((const StoreFile *)a)->first_row),
                        span_of_bytes(((const StoreFile *)b)->first_row));
}

void store_files_insert(GQueue *files, StoreFile *file)
{
    g_queue_insert_sorted(files, file, compare_first_rows, NULL);
}

void store_files_clear(GQueue *files)
{
    g_queue_clear_full(files, (GDestroyNotify)store_file_free);
}

typedef struct {
    StoreFile *file;
    Span family;
    gpointer handle;
    HFileWriter *writer;
    GString *out;
} OpenFile;

struct FileSet {
    Staging *staging;
    GArray *open; /* OpenFile */
};

static void open_file_clear(gpointer data)
{
    OpenFile *open = data;
    if (open->handle != NULL)
        open->file->staging->store->abandon(open->handle);
    store_file_free(open->file);
    hfile_writer_free(open->writer);
    buffer_free(open->out);
}

FileSet *file_set_new(Staging *staging)
{
    FileSet *set = g_new(FileSet, 1);
    *set = (FileSet){staging, g_array_new(FALSE, FALSE, sizeof(OpenFile))};
    g_array_set_clear_func(set->open, open_file_clear);
    return set;
}

void file_set_free(FileSet *set)
{
    g_array_unref(set->open);
    g_free(set);
}

/* A server may keep the name, and wants it to look like those of its own files. */
static char *new_path(const Staging *staging)
{
    return g_strdup_printf("%s/%08x%08x%08x%08x", staging->folder, g_random_int(), g_random_int(),
                           g_random_int(), g_random_int());
}

static OpenFile *begin_file(FileSet *set, const Cell *first, GError **error)
{
    Staging *staging = set->staging;
    FileStore *store = staging->store;
    HFileStyle style = hfile_style_of(schema_find_family(staging->schema, first->family));
    if (staging->compression != NULL)
        style.compression = staging->compression;
    StoreFile *file = g_new(StoreFile, 1);
    *file = (StoreFile){
        new_path(staging), span_to_bytes(first->family), span_to_bytes(first->row), NULL, TRUE, staging};
    OpenFile open = {file, span_of_bytes(file->family), NULL, hfile_writer_new(&style), g_string_new(NULL)};
    if (store->make_folder(store, staging->folder, error))
        open.handle = store->create(store, file->path, error);
    if (open.handle == NULL) {
        open_file_clear(&open);
        return NULL;
    }
    g_array_append_val(set->open, open);
    return &g_array_index(set->open, OpenFile, set->open->len - 1);
}

static gboolean flush(const FileSet *set, OpenFile *open, GError **error)
{
    Span bytes = span_of_buffer(open->out);
    open->out->len = 0;
    return set->staging->store->write(open->handle, bytes, error);
}

gboolean file_set_add(FileSet *set, const Cell *cell, GError **error)
{
    OpenFile *open = NULL;
    for (guint i = 0; open == NULL && i < set->open->len; i++) {
        if (span_equal(g_array_index(set->open, OpenFile, i).family, cell->family))
            open = &g_array_index(set->open, OpenFile, i);
    }
    return (open != NULL || (open = begin_file(set, cell, error)) != NULL) &&
           hfile_writer_add(open->writer, cell, open->out, error) &&
           (open->out->len < WRITE_BYTES || flush(set, open, error));
}

gboolean file_set_finish(FileSet *set, GQueue *files, GError **error)
{
    for (guint i = 0; i < set->open->len; i++) {
        OpenFile *open = &g_array_index(set->open, OpenFile, i);
        hfile_writer_finish(open->writer, open->out);
        if (!flush(set, open, error) || !set->staging->store->finish(g_steal_pointer(&open->handle), error))
            return FALSE;
        open->file->last_row = span_to_bytes(hfile_writer_last_row(open->writer));
        store_files_insert(files, g_steal_pointer(&open->file));
    }
    g_array_set_size(set->open, 0);
    return TRUE;
}

static HFileReader *open_reader(FileReader *bytes, GError **error)
{
    FileInfo info;
    return bytes->store->stat(bytes->store, bytes->path, &info, error)
               ? hfile_reader_open(bytes, info.size, error)
               : NULL;
}

gboolean store_file_adopt(Staging *staging, const char *path, GQueue *files, GError **error)
{
    g_auto(FileReader) bytes = {.store = staging->store, .path = path};
    g_autoptr(HFileReader) reader = open_reader(&bytes, error);
    const Cell *first;
    if (reader == NULL || !hfile_reader_next(reader, &first, error))
        return FALSE;
    if (first != NULL) {
        StoreFile file = {g_strdup(path),
                          span_to_bytes(first->family),
                          span_to_bytes(first->row),
                          span_to_bytes(hfile_reader_facts(reader)->last_row),
                          FALSE,
                          staging};
        store_files_insert(files, g_memdup2(&file, sizeof file));
    }
    return TRUE;
}

gboolean store_file_visit(const StoreFile *file, CellVisitor visit, gpointer data, GError **error)
{
    g_auto(FileReader) bytes = {.store = file->staging->store, .path = file->path};
    g_autoptr(HFileReader) reader = open_reader(&bytes, error);
    for (const Cell *cell; reader != NULL && hfile_reader_next(reader, &cell, error);) {
        if (cell == NULL)
            return TRUE;
        if (!visit(cell, reader, data, error))
            break;
    }
    return FALSE;
}

typedef struct {
    const StoreFile *file;
    const GArray *regions;
    guint next_region;
    GHashTable *left_out;
    FileSet *set;
    GQueue *files;
} Rewrite;

static gboolean copy_cell(const Cell *cell, const HFileReader *reader, gpointer data, GError **error)
{
    Rewrite *rewrite = data;
    if (hfile_reader_tags(reader) != 0)
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s crosses a region's border, and cutting it would drop its cells' labels, ACLs or MOB "
                    "references; load it with HBase's own tool",
                    rewrite->file->path);
    for (; rewrite->regions != NULL && rewrite->next_region < rewrite->regions->len; rewrite->next_region++) {
        const Region *next = &g_array_index(rewrite->regions, Region, rewrite->next_region);
        if (span_compare(cell->row, key_range_start(&next->range)) < 0)
            break;
        if (!file_set_finish(rewrite->set, rewrite->files, error))
            return FALSE;
    }
    g_autoptr(GBytes) row =
        rewrite->left_out != NULL ? g_bytes_new_static(cell->row.data, cell->row.len) : NULL;
    return (row != NULL && g_hash_table_contains(rewrite->left_out, row)) ||
           file_set_add(rewrite->set, cell, error);
}

gboolean store_file_rewrite(const StoreFile *file, const GArray *regions, GHashTable *left_out, GQueue *files,
                            GError **error)
{
    g_autoptr(FileSet) set = file_set_new(file->staging);
    Rewrite rewrite = {file, regions, 0, left_out, set, files};
    return store_file_visit(file, copy_cell, &rewrite, error) && file_set_finish(set, files, error);
}
