/* HDFS through a NameNode's web port, HttpFS or Knox. A file's bytes go to and from the DataNode that the
 * NameNode redirects to. */
#include "backend/web.h"
#include "core/json.h"
#include "format/bytes.h"
#include "format/store.h"
#include "format/webhdfs_json.h"

#define TIMEOUT G_TIME_SPAN_MINUTE
#define FIRST_PAUSE (250 * G_TIME_SPAN_MILLISECOND)

enum {
    HTTP_PORT = 9870,
    HTTPS_PORT = 9871,
    /* With doubling pauses, half a minute: enough for a standby NameNode to take over. */
    MOST_ROUNDS = 8,
};

typedef struct {
    FileStore store;
    Address *address;
    Access *access;
    char *user;
    Connection limits;
    GAsyncQueue *idle;
    guint rounds;
} Hdfs;

/* One file or folder, and the connection that deals with it. */
typedef struct {
    Hdfs *hdfs;
    Web *web;
    char *path;
    const char *verb; /* for errors */
    gint64 offset;
    Span unread;
    gboolean has_ended, appends;
} Handle;

static Handle *handle_new(FileStore *store, const char *verb, const char *path)
{
    Hdfs *hdfs = (Hdfs *)store;
    Web *web = g_async_queue_try_pop(hdfs->idle);
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){.hdfs = hdfs,
                       .web = web != NULL ? web : web_new(&hdfs->limits, hdfs->access, 0),
                       .path = g_strdup(path),
                       .verb = verb};
    return handle;
}

/* Hangs up, if the handle still has its connection. */
static void handle_drop(gpointer data)
{
    Handle *handle = data;
    web_free(handle->web);
    g_free(handle->path);
    g_free(handle);
}

/* For a handle with no transfer under way. */
static void handle_free(Handle *handle)
{
    g_async_queue_push_front(handle->hdfs->idle, g_steal_pointer(&handle->web));
    handle_drop(handle);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Handle, handle_free)

static long status_of(const Handle *handle)
{
    return http_reply(handle->web->http)->status;
}

static gboolean name_the_file(const Handle *handle, GError **error)
{
    if (error != NULL && (*error)->code != FERRY_ERROR_STOPPED && (*error)->code != FERRY_ERROR_USAGE)
        (*error)->code = FERRY_ERROR_FAILED;
    g_prefix_error(error, "cannot %s %s%s: ", handle->verb, handle->hdfs->store.origin, handle->path);
    return FALSE;
}

static json_t *read_json(const Handle *handle, GError **error)
{
    g_autoptr(GBytes) body = http_rest(handle->web->http, error);
    if (body == NULL)
        return NULL;
    Span text = span_of_bytes(body);
    json_t *json = text.len > 0 ? json_loadb((const char *)text.data, text.len, 0, NULL) : json_object();
    if (json == NULL)
        ferry_set_error(error, FERRY_ERROR_FAILED,
                        "the reply is not WebHDFS's; name the NameNode's web port");
    return json;
}

static const char *advice_on(const char *exception, const char *message)
{
    if (g_str_equal(exception, "AccessControlException"))
        return "; ?user.name=NAME or HADOOP_USER_NAME says whom to act as";
    return strstr(exception, "Quota") != NULL || strstr(message, "could only be") != NULL
               ? "; make room there, and run the same command again"
               : "";
}

static gboolean fail_with_reply(const Handle *handle, GError **error)
{
    long status = status_of(handle);
    g_autoptr(json_t) reply = read_json(handle, NULL);
    const char *exception, *message = "";
    if (json_unpack(reply, "{s:{s:s,s?s}}", "RemoteException", "exception", &exception, "message",
                    &message) != 0)
        return fail(error, status >= 500 ? FERRY_ERROR_TRANSIENT : FERRY_ERROR_GARBLED,
                    "HTTP status %ld; name the NameNode's web port, and check dfs.webhdfs.enabled", status);
    g_autofree char *scrubbed = access_scrub(handle->hdfs->access, message);
    scrubbed[strcspn(scrubbed, "\n")] = '\0';
    gboolean passes =
        strstr(message, "StandbyException") != NULL ||
        g_strv_contains((const char *[]){"StandbyException", "RetriableException", NULL}, exception);
    FerryError code =
        g_str_equal(exception, "FileNotFoundException") ? FERRY_ERROR_REJECTED : FERRY_ERROR_FAILED;
    return fail(error, passes ? FERRY_ERROR_TRANSIENT : code, "%.500s%s",
                *scrubbed != '\0' ? scrubbed : exception, advice_on(exception, message));
}

static char *escape(const char *text)
{
    return g_uri_escape_string(text, "/", FALSE);
}

static gboolean ask_once(Handle *handle, const char *method, const char *operation, GError **error)
{
    const Hdfs *hdfs = handle->hdfs;
    gboolean names_user =
        g_str_equal(access_login(hdfs->access), "none") || address_get(hdfs->address, "user.name") != NULL;
    gboolean creates = g_str_has_prefix(operation, "CREATE") || g_str_equal(operation, "APPEND");
    g_autofree char *path = escape(handle->path), *user = escape(hdfs->user);
    g_autofree char *target =
        g_strconcat("/webhdfs/v1", path, "?op=", operation, names_user ? "&user.name=" : NULL, user, NULL);
    WebRequest request = {.method = method,
                          .path = target,
                          .content_type = "application/octet-stream",
                          .accept = "*/*",
                          .body = *method == 'P' ? span_of_text("") : (Span){0},
                          /* A job that is stopping still gets one try at cleaning up. */
                          .stop = g_str_equal(method, "DELETE") ? NULL : hdfs->store.stop};
    if (creates || g_str_has_prefix(operation, "OPEN") || g_str_equal(operation, "GETFILECHECKSUM")
            ? !web_begin_and_follow(handle->web, &request, creates, error)
            : !web_begin(handle->web, &request, error))
        return FALSE;
    if (creates && status_of(handle) / 100 == 2)
        return fail(error, FERRY_ERROR_FAILED, "the server names no DataNode to write to");
    return status_of(handle) < 300 || fail_with_reply(handle, error);
}

/* Decides on a failure, which it takes. Each round tries every NameNode. */
static gboolean may_try_again(Handle *handle, guint tries, GError *failure, GError **error)
{
    const Hdfs *hdfs = handle->hdfs;
    guint hosts = hdfs->address->hosts->len;
    if (tries >= hosts * hdfs->rounds ||
        !(error_is(failure, FERRY_ERROR_TRANSIENT) || error_is(failure, FERRY_ERROR_TIMEOUT))) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    g_error_free(failure);
    web_turn_to_next_host(handle->web);
    return tries % hosts != 0 ||
           sleep_unless_stopped(hdfs->store.stop, FIRST_PAUSE << (tries / hosts - 1), error);
}

/* A missing file is FERRY_ERROR_REJECTED. */
static gboolean ask(Handle *handle, const char *method, const char *operation, GError **error)
{
    for (guint tries = 1;; tries++) {
        GError *failure = NULL;
        if (ask_once(handle, method, operation, &failure))
            return TRUE;
        if (!may_try_again(handle, tries, failure, error))
            return FALSE;
    }
}

static json_t *ask_for_json(Handle *handle, const char *method, const char *operation, GError **error)
{
    return ask(handle, method, operation, error) ? read_json(handle, error) : NULL;
}

static gboolean fail_garbled(GError **error)
{
    return fail(error, FERRY_ERROR_FAILED, "the reply is not WebHDFS's");
}

static gboolean get_status(Handle *handle, FileInfo *out_info, GError **error)
{
    GError *failure = NULL;
    g_autoptr(json_t) reply = ask_for_json(handle, "GET", "GETFILESTATUS", &failure);
    *out_info = (FileInfo){.kind = FILE_MISSING};
    if (error_is(failure, FERRY_ERROR_REJECTED)) {
        g_error_free(failure);
        return TRUE;
    }
    if (failure != NULL) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    return webhdfs_parse_status(json_object_get(reply, "FileStatus"), out_info) || fail_garbled(error);
}

static gboolean hdfs_stat(FileStore *store, const char *path, FileInfo *out_info, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "look at", path);
    return get_status(handle, out_info, error) || name_the_file(handle, error);
}

static gboolean take_entries(const json_t *listing, GArray *entries, GError **error)
{
    const json_t *statuses = json_object_get(json_object_get(listing, "FileStatuses"), "FileStatus");
    for (gsize i = 0; i < json_array_size(statuses); i++) {
        json_t *status = json_array_get(statuses, i);
        const char *name = json_string_value(json_object_get(status, "pathSuffix"));
        FolderEntry entry = {0};
        /* Names become parts of paths. */
        if (name == NULL || strchr(name, '/') != NULL || g_str_equal(name, ".") || g_str_equal(name, "..") ||
            !webhdfs_parse_status(status, &entry.info))
            return fail_garbled(error);
        if (*name == '\0')
            return fail(error, FERRY_ERROR_FAILED, "it is a file");
        entry.name = g_strdup(name);
        g_array_append_val(entries, entry);
    }
    return json_is_array(statuses) || fail_garbled(error);
}

static gboolean list_at_once(Handle *handle, GArray *entries, GError **error)
{
    g_autoptr(json_t) reply = ask_for_json(handle, "GET", "LISTSTATUS", error);
    return reply != NULL && take_entries(reply, entries, error);
}

static gboolean list_in_pages(Handle *handle, GArray *entries, GError **error)
{
    g_autoptr(GString) operation = g_string_new("LISTSTATUS_BATCH");
    for (guint first = entries->len;;) {
        g_autoptr(json_t) reply = ask_for_json(handle, "GET", operation->str, error);
        /* Hadoop has pages from 2.8 on. */
        if (reply == NULL && status_of(handle) == 400 && entries->len == first) {
            g_clear_error(error);
            return list_at_once(handle, entries, error);
        }
        const json_t *page = json_object_get(reply, "DirectoryListing");
        guint before = entries->len;
        if (reply == NULL || !take_entries(json_object_get(page, "partialListing"), entries, error))
            return FALSE;
        if (json_get_number(page, "remainingEntries") == 0)
            return TRUE;
        if (entries->len == before)
            return fail_garbled(error);
        g_autofree char *last = escape(g_array_index(entries, FolderEntry, entries->len - 1).name);
        g_string_printf(operation, "LISTSTATUS_BATCH&startAfter=%s", last);
    }
}

static gboolean hdfs_list_entries(FileStore *store, const char *path, GArray *entries, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "list", path);
    return list_in_pages(handle, entries, error) || name_the_file(handle, error);
}

static gboolean hdfs_list(FileStore *store, const char *path, GPtrArray *names, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(FolderEntry));
    gboolean listed = hdfs_list_entries(store, path, entries, error);
    for (guint i = 0; i < entries->len; i++)
        g_ptr_array_add(names, g_array_index(entries, FolderEntry, i).name);
    return listed;
}

static gboolean begin_reading(Handle *handle, GError **error)
{
    g_autofree char *operation = g_strdup_printf("OPEN&offset=%" G_GINT64_FORMAT, handle->offset);
    handle->unread = (Span){0};
    return ask(handle, "GET", operation, error) || name_the_file(handle, error);
}

static gpointer hdfs_open(FileStore *store, const char *path, gint64 offset, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "read", path);
    handle->offset = offset;
    return begin_reading(handle, error) ? g_steal_pointer(&handle) : NULL;
}

static gssize hdfs_read(gpointer data, guint8 *buffer, gsize len, GError **error)
{
    Handle *handle = data;
    GError *failure = NULL;
    for (guint tries = 1; handle->unread.len == 0 && !http_next(handle->web->http, &handle->unread, &failure);
         tries++) {
        if (!may_try_again(handle, tries, g_steal_pointer(&failure), error)) {
            name_the_file(handle, error);
            return -1;
        }
        if (!begin_reading(handle, error))
            return -1;
    }
    Span bytes = {0};
    take_span(&handle->unread, MIN(len, handle->unread.len), &bytes);
    put_span(buffer, bytes);
    handle->offset += (gint64)bytes.len;
    handle->has_ended = bytes.len == 0;
    return (gssize)bytes.len;
}

static void hdfs_close(gpointer data)
{
    if (((Handle *)data)->has_ended)
        handle_free(data);
    else
        handle_drop(data);
}

static Handle *begin_writing(FileStore *store, const char *path, const char *method, const char *operation,
                             GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "write", path);
    if (ask(handle, method, operation, error))
        return g_steal_pointer(&handle);
    name_the_file(handle, error);
    return NULL;
}

static gpointer hdfs_create(FileStore *store, const char *path, GError **error)
{
    return begin_writing(store, path, "PUT", "CREATE&overwrite=true", error);
}

static gpointer hdfs_create_like(FileStore *store, const char *path, const FileAttributes *like,
                                 GError **error)
{
    g_autofree char *operation = webhdfs_creation(like);
    return begin_writing(store, path, "PUT", operation, error);
}

static gpointer hdfs_append(FileStore *store, const char *path, gint64 size, GError **error)
{
    Handle *handle = begin_writing(store, path, "POST", "APPEND", error);
    if (handle != NULL) {
        handle->offset = size;
        handle->appends = TRUE;
    }
    return handle;
}

static gboolean send_part(Handle *handle, Span bytes, GError **error)
{
    if (!http_send_part(handle->web->http, bytes, error))
        return name_the_file(handle, error);
    gboolean as_expected =
        bytes.len > 0 ? status_of(handle) < 200 : status_of(handle) == (handle->appends ? 200 : 201);
    return as_expected || fail_with_reply(handle, error) || name_the_file(handle, error);
}

static gboolean hdfs_write(gpointer data, Span bytes, GError **error)
{
    Handle *handle = data;
    handle->offset += (gint64)bytes.len;
    return bytes.len == 0 || send_part(handle, bytes, error);
}

static gboolean check_size(Handle *handle, GError **error)
{
    FileInfo file;
    return get_status(handle, &file, error) &&
           (file.size == handle->offset || fail(error, FERRY_ERROR_FAILED, "only a part of it has arrived"));
}

static gboolean hdfs_finish(gpointer data, GError **error)
{
    g_autoptr(Handle) handle = data;
    return send_part(handle, (Span){0}, error) && (check_size(handle, error) || name_the_file(handle, error));
}

static gboolean change(FileStore *store, const char *verb, const char *path, const char *method,
                       const char *operation, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, verb, path);
    g_autoptr(json_t) reply = ask_for_json(handle, method, operation, error);
    /* DELETE says no for a missing file. */
    gboolean declined = json_is_false(json_object_get(reply, "boolean")) && !g_str_equal(method, "DELETE");
    return (reply != NULL && (!declined || fail(error, FERRY_ERROR_FAILED, "the server declines"))) ||
           name_the_file(handle, error);
}

static gboolean hdfs_rename(FileStore *store, const char *from, const char *to, GError **error)
{
    g_autofree char *escaped = escape(to);
    g_autofree char *operation = g_strconcat("RENAME&renameoptions=OVERWRITE&destination=", escaped, NULL);
    return change(store, "rename", from, "PUT", operation, error);
}

static gboolean hdfs_remove(FileStore *store, const char *path, GError **error)
{
    return change(store, "remove", path, "DELETE", "DELETE&recursive=false", error);
}

static gboolean hdfs_remove_tree(FileStore *store, const char *path, GError **error)
{
    return change(store, "remove", path, "DELETE", "DELETE&recursive=true", error);
}

/* Takes the operations. */
static gboolean change_attributes(FileStore *store, const char *path, GPtrArray *operations, GError **error)
{
    gboolean done = TRUE;
    for (guint i = 0; done && i < operations->len; i++)
        done = change(store, "set the attributes of", path, "PUT", operations->pdata[i], error);
    g_ptr_array_unref(operations);
    return done;
}

static gboolean hdfs_set_attributes(FileStore *store, const char *path, const FileAttributes *to,
                                    GError **error)
{
    return change_attributes(store, path, webhdfs_attribute_changes(to), error);
}

static gboolean hdfs_set_extra(FileStore *store, const char *path, FileExtra extra, const json_t *value,
                               GError **error)
{
    return change_attributes(
        store, path, extra == FILE_ACL ? webhdfs_acl_changes(value) : webhdfs_xattr_changes(value), error);
}

static json_t *hdfs_get_extra(FileStore *store, const char *path, FileExtra extra, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "read the attributes of", path);
    json_t *reply =
        ask_for_json(handle, "GET", extra == FILE_ACL ? "GETACLSTATUS" : "GETXATTRS&encoding=hex", error);
    if (reply == NULL)
        name_the_file(handle, error);
    return reply;
}

static gboolean hdfs_checksum(FileStore *store, const char *path, HdfsChecksum *out_checksum, GError **error)
{
    g_autoptr(Handle) handle = handle_new(store, "get the checksum of", path);
    g_autoptr(json_t) reply = ask_for_json(handle, "GET", "GETFILECHECKSUM", error);
    const json_t *checksum = json_object_get(reply, "FileChecksum");
    *out_checksum =
        hdfs_checksum_parse(json_get_text(checksum, "algorithm"), json_get_text(checksum, "bytes"));
    return reply != NULL || name_the_file(handle, error);
}

static gboolean hdfs_make_folder(FileStore *store, const char *path, GError **error)
{
    return change(store, "create the folder", path, "PUT", "MKDIRS", error);
}

static void hdfs_free(FileStore *store)
{
    Hdfs *hdfs = (Hdfs *)store;
    g_async_queue_unref(hdfs->idle);
    access_free(hdfs->access);
    address_free(hdfs->address);
    g_free(hdfs->user);
    g_free(hdfs);
}

/* One round, so that a wrong address is told at once. */
static gboolean reach(Hdfs *hdfs, const char *path, GError **error)
{
    g_autoptr(Handle) handle = handle_new(&hdfs->store, "reach", path);
    FileInfo info;
    hdfs->rounds = 1;
    gboolean reached = get_status(handle, &info, error);
    if (!reached && web_wants_kerberos(handle->web)) {
        g_clear_error(error);
        hdfs->access->negotiates = TRUE;
        reached = get_status(handle, &info, error);
    }
    hdfs->rounds = MOST_ROUNDS;
    return reached || name_the_file(handle, error);
}

FileStore *webhdfs_store_open(const char *url, GCancellable *stop, char **out_path, GError **error)
{
    static const char *const known[] = {"user.name", ACCESS_PARAMETERS, KERBEROS_PARAMETERS, NULL};
    g_autofree char *typed_path = NULL;
    g_autoptr(Address) address = address_parse_with_path(url, &typed_path, error);
    if (address == NULL || !address_check_parameters(address, known, error))
        return NULL;
    Access *access =
        access_new(address, g_str_equal(address->scheme, "webhdfs") ? HTTP_PORT : HTTPS_PORT, error);
    if (access == NULL)
        return NULL;
    const char *user = address_get(address, "user.name");
    if (user == NULL)
        user = g_getenv("HADOOP_USER_NAME");

    Hdfs *hdfs = g_new(Hdfs, 1);
    *hdfs = (Hdfs){.store = {.stop = stop,
                             .origin = address->text,
                             .stat = hdfs_stat,
                             .list = hdfs_list,
                             .open = hdfs_open,
                             .read = hdfs_read,
                             .close = hdfs_close,
                             .create = hdfs_create,
                             .write = hdfs_write,
                             .finish = hdfs_finish,
                             .abandon = handle_drop,
                             .rename = hdfs_rename,
                             .remove = hdfs_remove,
                             .make_folder = hdfs_make_folder,
                             .list_entries = hdfs_list_entries,
                             .create_like = hdfs_create_like,
                             .append = hdfs_append,
                             .set_attributes = hdfs_set_attributes,
                             .remove_tree = hdfs_remove_tree,
                             .checksum = hdfs_checksum,
                             .get_extra = hdfs_get_extra,
                             .set_extra = hdfs_set_extra,
                             .free = hdfs_free},
                   .access = access,
                   .user = g_strdup(user != NULL && *user != '\0' ? user : g_get_user_name()),
                   .limits = {.timeout = TIMEOUT},
                   .idle = g_async_queue_new_full((GDestroyNotify)web_free)};
    hdfs->address = g_steal_pointer(&address);
    g_autoptr(FileStore) store = &hdfs->store;
    g_autofree char *path = g_canonicalize_filename(typed_path + strspn(typed_path, "/"), "/");
    if (!reach(hdfs, path, error))
        return NULL;
    *out_path = g_steal_pointer(&path);
    return g_steal_pointer(&store);
}
