/* A folder of the job's own, where HFiles wait for the region servers. Safe for any number of threads. */
#pragma once

#include "core/schema.h"
#include "format/hfile/reader.h"

typedef struct {
    FileStore *store;
    const Schema *schema;
    const Compression *compression; /* NULL for each family's own */
    gint64 most_bytes;
    gboolean is_shared_disk; /* the servers know its files by their paths on this machine */
    /* private */
    char *root, *folder, *root_for_servers;
} Staging;

/* The folder is `name` inside `location`, or beside it if that is a file, which region servers know as
 * `seen_as` unless that is NULL. What an earlier run has left there is removed. */
Staging *staging_open(const char *location, const char *seen_as, const char *name, GCancellable *stop,
                      GError **error);
void staging_close(Staging *staging);

/* Creates the folder at once, and sets `most_bytes` to what is wanted or, on a local disk, what can be
 * spared. */
gboolean staging_reserve(Staging *staging, gint64 wanted, GError **error);

/* For a path inside the location. */
char *staging_name_for_servers(const Staging *staging, const char *path);

typedef struct {
    char *path;
    GBytes *family, *first_row, *last_row;
    gboolean is_ours; /* and is removed when it is freed */
    Staging *staging;
} StoreFile;

void store_file_free(StoreFile *file);

/* Adds somebody else's file to a queue, unless it has no cell. */
gboolean store_file_adopt(Staging *staging, const char *path, GQueue *files, GError **error);

/* A set of GBytes. */
static inline GHashTable *row_set_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* New files, one for each family that it is given cells of. */
typedef struct FileSet FileSet;

FileSet *file_set_new(Staging *staging);
void file_set_free(FileSet *set);
gboolean file_set_add(FileSet *set, const Cell *cell, GError **error);

/* Moves the files to a queue of StoreFile, which it keeps in the order of their first rows. */
gboolean file_set_finish(FileSet *set, GQueue *files, GError **error);
void store_files_insert(GQueue *files, StoreFile *file);
void store_files_clear(GQueue *files);

/* Calls `visit` for each cell until that fails. */
typedef gboolean (*CellVisitor)(const Cell *cell, const HFileReader *reader, gpointer data, GError **error);
gboolean store_file_visit(const StoreFile *file, CellVisitor visit, gpointer data, GError **error);

/* Adds to `files` a copy, cut at the starts of `regions` and without `left_out`, a set of rows as GBytes.
 * Either may be NULL. */
gboolean store_file_rewrite(const StoreFile *file, const GArray *regions, GHashTable *left_out, GQueue *files,
                            GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Staging, staging_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreFile, store_file_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSet, file_set_free)
