#include "format/webhdfs/client.h"

#include "format/webhdfs/attributes.h"

#define FIRST_PAUSE (250 * G_TIME_SPAN_MILLISECOND)

HdfsCall *hdfs_call_new(FileStore *store, const char *verb, const char *path)
{
    Hdfs *hdfs = (Hdfs *)store;
    Web *web = g_async_queue_try_pop(hdfs->idle);
    HdfsCall *call = g_new(HdfsCall, 1);
    *call = (HdfsCall){.hdfs = hdfs,
                       .web = web != NULL ? web : web_new(&hdfs->limits, hdfs->access, 0),
                       .path = g_strdup(path),
                       .verb = verb};
    return call;
}

void hdfs_call_drop(gpointer data)
{
    HdfsCall *call = data;
    web_free(call->web);
    g_free(call->path);
    g_free(call);
}

void hdfs_call_free(HdfsCall *call)
{
    g_async_queue_push_front(call->hdfs->idle, g_steal_pointer(&call->web));
    hdfs_call_drop(call);
}

long hdfs_status_of(const HdfsCall *call)
{
    return http_reply(call->web->http)->status;
}

gboolean hdfs_name_the_file(const HdfsCall *call, GError **error)
{
    if (error != NULL && (*error)->code != FERRY_ERROR_STOPPED && (*error)->code != FERRY_ERROR_USAGE)
        (*error)->code = FERRY_ERROR_FAILED;
    g_prefix_error(error, "cannot %s %s%s: ", call->verb, call->hdfs->store.origin, call->path);
    return FALSE;
}

static json_t *read_json(const HdfsCall *call, GError **error)
{
    g_autoptr(GBytes) body = http_rest(call->web->http, error);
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
    if (strstr(message, "in safe mode") != NULL)
        return " Run the same command again once 'hdfs dfsadmin -safemode wait' has returned";
    return strstr(exception, "Quota") != NULL || strstr(message, "could only be") != NULL
               ? "; make room there, and run the same command again"
               : "";
}

gboolean hdfs_fail_with_reply(const HdfsCall *call, GError **error)
{
    static const char *const passing[] = {"StandbyException", "ObserverRetryOnActiveException",
                                          "RetriableException", NULL};
    long status = hdfs_status_of(call);
    g_autoptr(json_t) reply = read_json(call, NULL);
    const json_t *remote = json_object_get(reply, "RemoteException");
    const char *exception = json_get_text(remote, "exception"), *message = json_get_text(remote, "message");
    if (*exception == '\0')
        return fail(error, status >= 500 ? FERRY_ERROR_TRANSIENT : FERRY_ERROR_GARBLED,
                    "HTTP status %ld; name the NameNode's web port, and check dfs.webhdfs.enabled", status);
    g_autofree char *scrubbed = access_scrub(call->hdfs->access, message);
    scrubbed[strcspn(scrubbed, "\n")] = '\0';
    gboolean passes = strstr(message, "StandbyException") != NULL || g_strv_contains(passing, exception);
    FerryError code =
        g_str_equal(exception, "FileNotFoundException") ? FERRY_ERROR_REJECTED : FERRY_ERROR_FAILED;
    return fail(error, passes ? FERRY_ERROR_TRANSIENT : code, "%.500s%s",
                *scrubbed != '\0' ? scrubbed : exception, advice_on(exception, message));
}

char *hdfs_escape(const char *text)
{
    return g_uri_escape_string(text, "/", FALSE);
}

gboolean hdfs_check_name(const char *path, GError **error)
{
    return g_utf8_validate(path, -1, NULL) ||
           fail(error, FERRY_ERROR_FAILED, "HDFS would garble a name that is not UTF-8; rename the file");
}

static gboolean ask_once(HdfsCall *call, const char *method, const char *operation, GError **error)
{
    const Hdfs *hdfs = call->hdfs;
    gboolean names_user =
        g_str_equal(access_login(hdfs->access), "none") || address_get(hdfs->address, "user.name") != NULL;
    gboolean creates = g_str_has_prefix(operation, "CREATE") || g_str_equal(operation, "APPEND");
    g_autofree char *path = hdfs_escape(call->path), *user = hdfs_escape(hdfs->user);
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
            ? !web_begin_and_follow(call->web, &request, creates, error)
            : !web_begin(call->web, &request, error))
        return FALSE;
    if (creates && hdfs_status_of(call) / 100 == 2)
        return fail(error, FERRY_ERROR_FAILED, "the server names no DataNode to write to");
    return hdfs_status_of(call) < 300 || hdfs_fail_with_reply(call, error);
}

gboolean hdfs_may_try_again(HdfsCall *call, guint tries, GError *failure, GError **error)
{
    const Hdfs *hdfs = call->hdfs;
    guint hosts = hdfs->address->hosts->len;
    if (tries >= hosts * hdfs->rounds ||
        !(error_is(failure, FERRY_ERROR_TRANSIENT) || error_is(failure, FERRY_ERROR_TIMEOUT))) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    g_error_free(failure);
    web_turn_to_next_host(call->web);
    return tries % hosts != 0 ||
           sleep_unless_stopped(hdfs->store.stop, FIRST_PAUSE << (tries / hosts - 1), error);
}

/* `out_reply` is NULL where the caller reads the body. */
static gboolean ask_patiently(HdfsCall *call, const char *method, const char *operation, json_t **out_reply,
                              GError **error)
{
    if (!hdfs_check_name(call->path, error))
        return FALSE;
    for (guint tries = 1;; tries++) {
        GError *failure = NULL;
        call->was_repeated = tries > 1;
        if (ask_once(call, method, operation, &failure) &&
            (out_reply == NULL || (*out_reply = read_json(call, &failure)) != NULL))
            return TRUE;
        if (!hdfs_may_try_again(call, tries, failure, error))
            return FALSE;
    }
}

gboolean hdfs_ask(HdfsCall *call, const char *method, const char *operation, GError **error)
{
    return ask_patiently(call, method, operation, NULL, error);
}

json_t *hdfs_ask_for_json(HdfsCall *call, const char *method, const char *operation, GError **error)
{
    json_t *reply = NULL;
    ask_patiently(call, method, operation, &reply, error);
    return reply;
}

gboolean hdfs_fail_garbled(GError **error)
{
    return fail(error, FERRY_ERROR_FAILED, "the reply is not WebHDFS's");
}

gboolean hdfs_get_status(HdfsCall *call, FileInfo *out_info, GError **error)
{
    GError *failure = NULL;
    g_autoptr(json_t) reply = hdfs_ask_for_json(call, "GET", "GETFILESTATUS", &failure);
    *out_info = (FileInfo){.kind = FILE_MISSING};
    if (error_is(failure, FERRY_ERROR_REJECTED)) {
        g_error_free(failure);
        return TRUE;
    }
    if (failure != NULL) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    return webhdfs_parse_status(json_object_get(reply, "FileStatus"), out_info) || hdfs_fail_garbled(error);
}
