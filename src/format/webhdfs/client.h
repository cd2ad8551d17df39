/* WebHDFS's requests, with their errors and retries, to a NameNode's web port or to HttpFS. Private to this
 * folder. */
#pragma once

#include "backend/web.h"
#include "format/store.h"

typedef struct {
    FileStore store;
    Address *address;
    Access *access;
    char *user;
    Connection limits;
    GAsyncQueue *idle; /* Web */
    guint rounds;      /* of tries at every NameNode */
} Hdfs;

/* One file or folder, and the connection that deals with it. */
typedef struct {
    Hdfs *hdfs;
    Web *web;
    char *path;
    const char *verb;      /* for errors */
    gboolean was_repeated; /* an earlier try of the last request may have taken effect */
    gint64 offset;
    Span unread;
    gboolean has_ended, appends;
} HdfsCall;

HdfsCall *hdfs_call_new(FileStore *store, const char *verb, const char *path);
/* Keeps the connection, on which no transfer may be under way. */
void hdfs_call_free(HdfsCall *call);
/* Hangs up. */
void hdfs_call_drop(gpointer data);

/* A missing file is FERRY_ERROR_REJECTED. The first leaves the reply's body to be read. */
gboolean hdfs_ask(HdfsCall *call, const char *method, const char *operation, GError **error);
json_t *hdfs_ask_for_json(HdfsCall *call, const char *method, const char *operation, GError **error);
gboolean hdfs_get_status(HdfsCall *call, FileInfo *out_info, GError **error);
long hdfs_status_of(const HdfsCall *call);

/* Decides on a failure, which it takes, and waits before the next round. */
gboolean hdfs_may_try_again(HdfsCall *call, guint tries, GError *failure, GError **error);

gboolean hdfs_check_name(const char *path, GError **error);
char *hdfs_escape(const char *text);

/* These return FALSE. The last makes an error that is set already into the store's final one. */
gboolean hdfs_fail_with_reply(const HdfsCall *call, GError **error);
gboolean hdfs_fail_garbled(GError **error);
gboolean hdfs_name_the_file(const HdfsCall *call, GError **error);

/* contents.c: FileStore's calls of the same names. */

gpointer hdfs_open(FileStore *store, const char *path, gint64 offset, GError **error);
gssize hdfs_read(gpointer data, guint8 *buffer, gsize len, GError **error);
void hdfs_close(gpointer data);
gpointer hdfs_create(FileStore *store, const char *path, GError **error);
gpointer hdfs_create_like(FileStore *store, const char *path, const FileAttributes *like, GError **error);
gpointer hdfs_append(FileStore *store, const char *path, gint64 size, GError **error);
gboolean hdfs_write(gpointer data, Span bytes, GError **error);
gboolean hdfs_finish(gpointer data, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HdfsCall, hdfs_call_free)
