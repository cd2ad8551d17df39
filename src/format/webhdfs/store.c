/* HDFS as a file store: its function table, and the calls on names and attributes. */
#include "format/webhdfs/attributes.h"
#include "format/webhdfs/client.h"

#define TIMEOUT G_TIME_SPAN_MINUTE

enum {
    HTTP_PORT = 9870,
    HTTPS_PORT = 9871,
    /* With doubling pauses, half a minute: enough for a standby NameNode to take over. */
    MOST_ROUNDS = 8,
};

static gboolean hdfs_stat(FileStore *store, const char *path, FileInfo *out_info, GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "look at", path);
    return hdfs_get_status(call, out_info, error) || hdfs_name_the_file(call, error);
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
            return hdfs_fail_garbled(error);
        if (*name == '\0')
            return fail(error, FERRY_ERROR_FAILED, "it is a file");
        entry.name = g_strdup(name);
        g_array_append_val(entries, entry);
    }
    return json_is_array(statuses) || hdfs_fail_garbled(error);
}

static gboolean list_at_once(HdfsCall *call, GArray *entries, GError **error)
{
    g_autoptr(json_t) reply = hdfs_ask_for_json(call, "GET", "LISTSTATUS", error);
    return reply != NULL && take_entries(reply, entries, error);
}

static gboolean list_in_pages(HdfsCall *call, GArray *entries, GError **error)
{
    g_autoptr(GString) operation = g_string_new("LISTSTATUS_BATCH");
    for (guint first = entries->len;;) {
        g_autoptr(json_t) reply = hdfs_ask_for_json(call, "GET", operation->str, error);
        /* Hadoop has pages from 2.8 on. */
        if (reply == NULL && hdfs_status_of(call) == 400 && entries->len == first) {
            g_clear_error(error);
            return list_at_once(call, entries, error);
        }
        const json_t *page = json_object_get(reply, "DirectoryListing");
        guint before = entries->len;
        if (reply == NULL || !take_entries(json_object_get(page, "partialListing"), entries, error))
            return FALSE;
        if (json_get_number(page, "remainingEntries") == 0)
            return TRUE;
        if (entries->len == before)
            return hdfs_fail_garbled(error);
        g_autofree char *last = hdfs_escape(g_array_index(entries, FolderEntry, entries->len - 1).name);
        g_string_printf(operation, "LISTSTATUS_BATCH&startAfter=%s", last);
    }
}

static gboolean hdfs_list_entries(FileStore *store, const char *path, GArray *entries, GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "list", path);
    return list_in_pages(call, entries, error) || hdfs_name_the_file(call, error);
}

static gboolean is_declined(const json_t *reply)
{
    return json_is_false(json_object_get(reply, "boolean"));
}

static gboolean change(FileStore *store, const char *verb, const char *path, const char *method,
                       const char *operation, GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, verb, path);
    g_autoptr(json_t) reply = hdfs_ask_for_json(call, method, operation, error);
    /* These two say no where there is nothing to do: for a missing file, and for an erasure-coded one. */
    gboolean may_decline = g_str_equal(method, "DELETE") || g_str_has_prefix(operation, "SETREPLICATION");
    return (reply != NULL &&
            (may_decline || !is_declined(reply) || fail(error, FERRY_ERROR_FAILED, "the server declines"))) ||
           hdfs_name_the_file(call, error);
}

static gboolean hdfs_remove(FileStore *store, const char *path, GError **error)
{
    return change(store, "remove", path, "DELETE", "DELETE&recursive=false", error);
}

static FileKind kind_of(FileStore *store, const char *path)
{
    FileInfo info;
    return hdfs_stat(store, path, &info, NULL) ? info.kind : FILE_STREAM;
}

static gboolean hdfs_rename(FileStore *store, const char *from, const char *to, GError **error)
{
    g_autofree char *escaped = hdfs_escape(to);
    g_autofree char *operation = g_strconcat("RENAME&renameoptions=OVERWRITE&destination=", escaped, NULL);
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "rename", from);
    g_autoptr(GError) failure = NULL;
    g_autoptr(json_t) reply =
        hdfs_check_name(to, &failure) ? hdfs_ask_for_json(call, "PUT", operation, &failure) : NULL;
    if (reply != NULL && !is_declined(reply))
        return TRUE;
    if (reply != NULL || error_is(failure, FERRY_ERROR_REJECTED)) {
        FileKind old = kind_of(store, from), new = kind_of(store, to);
        /* The first try has worked, and its reply was lost. */
        if (call->was_repeated && old == FILE_MISSING && (new == FILE_PLAIN || new == FILE_FOLDER))
            return TRUE;
        /* HttpFS does not know the option, and replaces nothing. */
        if (reply != NULL && old == FILE_PLAIN && new == FILE_PLAIN)
            return hdfs_remove(store, to, error) && change(store, "rename", from, "PUT", operation, error);
    }
    ferry_set_error(error, failure != NULL ? (FerryError)failure->code : FERRY_ERROR_FAILED, "%s",
                    failure != NULL ? failure->message : "the server declines");
    return hdfs_name_the_file(call, error);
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
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "read the attributes of", path);
    json_t *reply =
        hdfs_ask_for_json(call, "GET", extra == FILE_ACL ? "GETACLSTATUS" : "GETXATTRS&encoding=hex", error);
    if (reply == NULL)
        hdfs_name_the_file(call, error);
    return reply;
}

static gboolean hdfs_checksum(FileStore *store, const char *path, HdfsChecksum *out_checksum, GError **error)
{
    g_autoptr(HdfsCall) call = hdfs_call_new(store, "get the checksum of", path);
    g_autoptr(json_t) reply = hdfs_ask_for_json(call, "GET", "GETFILECHECKSUM", error);
    const json_t *checksum = json_object_get(reply, "FileChecksum");
    *out_checksum =
        hdfs_checksum_parse(json_get_text(checksum, "algorithm"), json_get_text(checksum, "bytes"));
    return reply != NULL || hdfs_name_the_file(call, error);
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
    g_autoptr(HdfsCall) call = hdfs_call_new(&hdfs->store, "reach", path);
    FileInfo info;
    hdfs->rounds = 1;
    gboolean reached = hdfs_get_status(call, &info, error);
    if (!reached && web_wants_kerberos(call->web)) {
        g_clear_error(error);
        hdfs->access->negotiates = TRUE;
        reached = hdfs_get_status(call, &info, error);
    }
    hdfs->rounds = MOST_ROUNDS;
    return reached || hdfs_name_the_file(call, error);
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
                             .open = hdfs_open,
                             .read = hdfs_read,
                             .close = hdfs_close,
                             .create = hdfs_create,
                             .write = hdfs_write,
                             .finish = hdfs_finish,
                             .abandon = hdfs_call_drop,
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
