/* A file's bytes, which go to and from the DataNode that the NameNode redirects to. */
#include "format/bytes.h"
#include "format/webhdfs/attributes.h"
#include "format/webhdfs/client.h"

static gboolean begin_reading(HdfsCall *call, GError **error)
{
    g_autofree char *operation = g_strdup_printf("OPEN&offset=%" G_GINT64_FORMAT, call->offset);
    g_autofree char *at_end = g_strdup_printf("out of the range [0, %" G_GINT64_FORMAT ")", call->offset);
    g_autoptr(GError) failure = NULL;
    call->unread = (Span){0};
    if (hdfs_ask(call, "GET", operation, &failure))
        return TRUE;
    /* A NameNode refuses to open a file at its very end. */
    if ((call->has_ended = strstr(failure->message, at_end) != NULL))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return hdfs_name_the_file(call, error);
}

gpointer hdfs_open(FileStore *store, const char *path, gint64 offset, GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "read", path);
    call->offset = offset;
    return begin_reading(call, error) ? g_steal_pointer(&call) : NULL;
}

gssize hdfs_read(gpointer data, guint8 *buffer, gsize len, GError **error)
{
    HdfsCall *call = data;
    GError *failure = NULL;
    for (guint tries = 1;
         !call->has_ended && call->unread.len == 0 && !http_next(call->web->http, &call->unread, &failure);
         tries++) {
        if (!hdfs_may_try_again(call, tries, g_steal_pointer(&failure), error)) {
            hdfs_name_the_file(call, error);
            return -1;
        }
        if (!begin_reading(call, error))
            return -1;
    }
    Span bytes = {0};
    take_span(&call->unread, MIN(len, call->unread.len), &bytes);
    put_span(buffer, bytes);
    call->offset += (gint64)bytes.len;
    call->has_ended = bytes.len == 0;
    return (gssize)bytes.len;
}

void hdfs_close(gpointer data)
{
    if (((HdfsCall *)data)->has_ended)
        hdfs_call_free(data);
    else
        hdfs_call_drop(data);
}

static HdfsCall *begin_writing(FileStore *store, const char *path, const char *method, const char *operation,
                               GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "write", path);
    if (hdfs_ask(call, method, operation, error))
        return g_steal_pointer(&call);
    hdfs_name_the_file(call, error);
    return NULL;
}

gpointer hdfs_create_like(FileStore *store, const char *path, const FileAttributes *like, GError **error)
{
    g_autofree char *operation = webhdfs_creation(like);
    return begin_writing(store, path, "PUT", operation, error);
}

gpointer hdfs_create(FileStore *store, const char *path, GError **error)
{
    return hdfs_create_like(store, path, &NO_ATTRIBUTES, error);
}

gpointer hdfs_append(FileStore *store, const char *path, gint64 size, GError **error)
{
    HdfsCall *call = begin_writing(store, path, "POST", "APPEND", error);
    if (call != NULL) {
        call->offset = size;
        call->appends = TRUE;
    }
    return call;
}

static gboolean send_part(HdfsCall *call, Span bytes, GError **error)
{
    if (!http_send_part(call->web->http, bytes, error))
        return hdfs_name_the_file(call, error);
    gboolean as_expected =
        bytes.len > 0 ? hdfs_status_of(call) < 200 : hdfs_status_of(call) == (call->appends ? 200 : 201);
    return as_expected || hdfs_fail_with_reply(call, error) || hdfs_name_the_file(call, error);
}

gboolean hdfs_write(gpointer data, Span bytes, GError **error)
{
    HdfsCall *call = data;
    call->offset += (gint64)bytes.len;
    return bytes.len == 0 || send_part(call, bytes, error);
}

static gboolean check_size(HdfsCall *call, GError **error)
{
    FileInfo file;
    return hdfs_get_status(call, &file, error) &&
           (file.size == call->offset || fail(error, FERRY_ERROR_FAILED, "only a part of it has arrived"));
}

gboolean hdfs_finish(gpointer data, GError **error)
{
    g_autoptr(HdfsCall) call = data;
    return send_part(call, (Span){0}, error) && (check_size(call, error) || hdfs_name_the_file(call, error));
}
