/* Where files live. Each kind of store is one function table; errors name the path. */
#pragma once

#include "core/error.h"
#include "core/json.h"
#include "core/span.h"
#include "format/hdfs_checksum.h"

#define STANDARD_INPUT "-"
/* Starts the name of a file that is on its way, by Hadoop's DistCp or by ours. */
#define DISTCP_PREFIX ".distcp.tmp."

typedef enum {
    FILE_MISSING,
    FILE_PLAIN,
    FILE_FOLDER,
    FILE_STREAM, /* a pipe or the like, which can be read once, from its start */
} FileKind;

/* What a copy can take over from its original. NULL or below zero where it is unknown, or not to be set. */
typedef struct {
    const char *owner, *group; /* interned */
    gint64 mode, replication, block_size;
    gint64 modified_ms, accessed_ms;
} FileAttributes;

#define NO_ATTRIBUTES ((FileAttributes){NULL, NULL, -1, -1, -1, -1, -1})

typedef struct {
    FileKind kind;
    gint64 size;
    gint64 modified; /* in the store's own unit */
    guint64 id;      /* stays through renames and snapshots; 0 where the server tells none */
    FileAttributes attributes;
} FileInfo;

typedef struct {
    char *name;
    FileInfo info; /* of what a link leads to */
    gboolean is_link;
} FolderEntry;

typedef enum {
    FILE_XATTRS,
    FILE_ACL,
} FileExtra;

typedef struct FileStore FileStore;

/* The head of each store's own type. Safe for any number of threads; a handle is for one at a time. */
struct FileStore {
    GCancellable *stop;
    const char *origin;  /* what a URL has before the path; "" on this machine */
    gboolean is_scratch; /* set by the user of files that need not outlast a crash */

    gboolean (*stat)(FileStore *store, const char *path, FileInfo *out_info, GError **error);
    /* Appends a FolderEntry for each, whose name the caller frees. */
    gboolean (*list_entries)(FileStore *store, const char *path, GArray *entries, GError **error);

    gpointer (*open)(FileStore *store, const char *path, gint64 offset, GError **error);
    /* Gives at least one byte, 0 at the file's end, or -1. */
    gssize (*read)(gpointer reading, guint8 *buffer, gsize len, GError **error);
    void (*close)(gpointer reading);

    /* Replaces what is there. The handle ends with `finish`, which makes the file durable, or `abandon`. */
    gpointer (*create)(FileStore *store, const char *path, GError **error);
    gboolean (*write)(gpointer writing, Span bytes, GError **error);
    gboolean (*finish)(gpointer writing, GError **error);
    void (*abandon)(gpointer writing);

    gboolean (*rename)(FileStore *store, const char *from, const char *to, GError **error);
    /* A file or an empty folder. A missing one is no error. */
    gboolean (*remove)(FileStore *store, const char *path, GError **error);
    /* With its parents. An existing one is no error. */
    gboolean (*make_folder)(FileStore *store, const char *path, GError **error);

    /* As `create`, with what the store knows of the mode, replication and block size. */
    gpointer (*create_like)(FileStore *store, const char *path, const FileAttributes *like, GError **error);
    /* Writes on at the end of a file of `size` bytes. */
    gpointer (*append)(FileStore *store, const char *path, gint64 size, GError **error);
    /* All but the block size. */
    gboolean (*set_attributes)(FileStore *store, const char *path, const FileAttributes *to, GError **error);
    /* With all that is in it. Follows no link. */
    gboolean (*remove_tree)(FileStore *store, const char *path, GError **error);

    /* Only HDFS has the next three. */
    gboolean (*checksum)(FileStore *store, const char *path, HdfsChecksum *out_checksum, GError **error);
    json_t *(*get_extra)(FileStore *store, const char *path, FileExtra extra, GError **error);
    gboolean (*set_extra)(FileStore *store, const char *path, FileExtra extra, const json_t *value,
                          GError **error);

    void (*free)(FileStore *store);
};

/* Whether a word of the command line is written as a path or a store's URL, and so cannot be a table. */
gboolean store_claims(const char *location);

/* The store for a location as typed, and the location's absolute path, which has no slash at its end. */
FileStore *store_open(const char *location, GCancellable *stop, char **out_path, GError **error);
void store_free(FileStore *store);

FileStore *local_store_new(GCancellable *stop);
/* The free bytes of a local folder's disk; G_MAXINT64 if it does not tell. */
gint64 local_room(const char *folder);
FileStore *webhdfs_store_open(const char *url, GCancellable *stop, char **out_path, GError **error);

/* A FolderEntry for each, or only its name. Both are sorted by name. */
GArray *store_list_entries(FileStore *store, const char *folder, GError **error);
GPtrArray *store_list(FileStore *store, const char *folder, GError **error);
GBytes *store_read_all(FileStore *store, const char *path, gsize most_bytes, GError **error);
/* The lines of a UTF-8 file, without the blank ones, and without blanks around the others. */
GPtrArray *store_read_lines(FileStore *store, const char *path, GError **error);
gboolean store_write_all(FileStore *store, const char *path, Span bytes, GError **error);

static inline char *path_join(const char *folder, const char *name)
{
    return g_strconcat(folder, "/", name, NULL);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileStore, store_free)
