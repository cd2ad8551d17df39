#include "backend/http.h"

#include "core/units.h"

#include <curl/curl.h>

#define LARGEST_WHOLE_BODY (64 * MIB)
#define BUFFER_BYTES (256 * KIB)
#define GET_CONNECT_TIMEOUT (1500 * G_TIME_SPAN_MILLISECOND)

struct HttpClient {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    HttpRequest request;
    HttpReply reply;
    GString *piece;
    gboolean piece_given, under_way;
    gboolean heard; /* since the last look */
    Span unsent;
    gboolean body_ends, wants_part;
    int sendings;
    gint64 asked_ms;
    CURLcode result;
    char detail[CURL_ERROR_SIZE];
};

static gpointer start_curl(G_GNUC_UNUSED gpointer unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

static size_t take_body(char *data, G_GNUC_UNUSED size_t one, size_t len, void *user)
{
    HttpClient *client = user;
    g_string_append_len(client->piece, data, (gssize)len);
    return len;
}

static size_t give_body(char *room, G_GNUC_UNUSED size_t one, size_t len, void *user)
{
    HttpClient *client = user;
    client->wants_part = client->unsent.len == 0 && !client->body_ends;
    if (client->unsent.len == 0)
        return client->wants_part ? CURL_READFUNC_PAUSE : 0;
    len = MIN(len, client->unsent.len);
    memcpy(room, client->unsent.data, len);
    client->unsent = (Span){client->unsent.data + len, client->unsent.len - len};
    return len;
}

static void clear_reply(HttpReply *reply)
{
    g_free(reply->location);
    g_free(reply->challenge);
    g_free(reply->content_type);
    *reply = (HttpReply){0};
}

static void keep_header(char **place, const char *value)
{
    char *joined = *place != NULL ? g_strconcat(*place, ", ", value, NULL) : g_strdup(value);
    g_free(*place);
    *place = joined;
}

/* A date has whole seconds, and was read at some moment between the request and now. */
static gint64 least_clock_lead(const HttpClient *client, gint64 date)
{
    return CLAMP(0, date - now_ms(), date + 1000 - client->asked_ms);
}

static size_t take_header(char *data, G_GNUC_UNUSED size_t one, size_t len, void *user)
{
    HttpClient *client = user;
    g_autofree char *line = g_strndup(data, len);
    char *colon = strchr(line, ':');
    client->heard = TRUE;
    if (colon == NULL)
        return len;
    *colon = '\0';
    const char *value = g_strstrip(colon + 1);
    if (g_ascii_strcasecmp(line, "Location") == 0)
        keep_header(&client->reply.location, value);
    else if (g_ascii_strcasecmp(line, "WWW-Authenticate") == 0)
        keep_header(&client->reply.challenge, value);
    else if (g_ascii_strcasecmp(line, "Content-Type") == 0)
        keep_header(&client->reply.content_type, value);
    else if (g_ascii_strcasecmp(line, "Date") == 0 && curl_getdate(value, NULL) > 0)
        client->reply.clock_ahead = least_clock_lead(client, (gint64)curl_getdate(value, NULL) * 1000);
    return len;
}

/* libcurl would quietly send a request again whose connection died. A second fetch from a scanner skips rows,
 * and a second schema disables the table that the first one made. */
static int allow_one_sending(void *user, G_GNUC_UNUSED char *peer, G_GNUC_UNUSED char *local,
                             G_GNUC_UNUSED int peer_port, G_GNUC_UNUSED int local_port)
{
    return ++((HttpClient *)user)->sendings > 1 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void apply_options(CURL *easy, const HttpOptions *options)
{
    if (g_strcmp0(options->proxy, "env") != 0) {
        curl_easy_setopt(easy, CURLOPT_PROXY, options->proxy != NULL ? options->proxy : "");
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
    /* A named CA is the only one that is trusted. */
    if (options->ca != NULL) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_SSLCERT, options->certificate);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, options->key);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, options->gzip ? "gzip" : NULL);
}

HttpClient *http_client_new(const HttpOptions *options)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_curl, NULL);
    HttpClient *client = g_new(HttpClient, 1);
    *client = (HttpClient){.multi = curl_multi_init(), .easy = curl_easy_init(), .piece = g_string_new(NULL)};
    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_COOKIEFILE, "");
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "hbferry");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->detail);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(easy, CURLOPT_READDATA, client);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, allow_one_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, client);
    apply_options(easy, options != NULL ? options : &(HttpOptions){0});
    return client;
}

static void end_transfer(HttpClient *client, CURLcode result)
{
    if (client->under_way)
        curl_multi_remove_handle(client->multi, client->easy);
    client->under_way = FALSE;
    client->result = result;
}

void http_client_free(HttpClient *client)
{
    if (client == NULL)
        return;
    end_transfer(client, CURLE_OK);
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    clear_reply(&client->reply);
    g_string_free(client->piece, TRUE);
    g_free(client);
}

const HttpReply *http_reply(const HttpClient *client)
{
    return &client->reply;
}

static void wake(G_GNUC_UNUSED GCancellable *stop, gpointer multi)
{
    curl_multi_wakeup(multi);
}

/* Runs the transfer until some of the reply's body has come, more of ours is wanted, or it has ended. */
static void perform(HttpClient *client)
{
    const HttpRequest *request = &client->request;
    gulong waker = request->stop != NULL
                       ? g_cancellable_connect(request->stop, G_CALLBACK(wake), client->multi, NULL)
                       : 0;
    gint64 deadline = g_get_monotonic_time() + request->timeout;
    for (curl_off_t sent_before = 0, sent = 0; client->under_way; sent_before = sent) {
        int running, queued;
        curl_multi_perform(client->multi, &running);
        curl_easy_getinfo(client->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
        const CURLMsg *done = curl_multi_info_read(client->multi, &queued);
        gint64 now = g_get_monotonic_time();
        if (client->heard || sent > sent_before)
            deadline = now + request->timeout;
        client->heard = FALSE;
        if (done != NULL)
            end_transfer(client, done->data.result);
        else if (g_cancellable_is_cancelled(request->stop))
            end_transfer(client, CURLE_ABORTED_BY_CALLBACK);
        else if (client->piece->len > 0 || client->wants_part)
            break;
        else if (now >= deadline)
            end_transfer(client, CURLE_OPERATION_TIMEDOUT);
        else
            curl_multi_poll(client->multi, NULL, 0, (int)MIN((deadline - now) / 1000 + 1, 1000), NULL);
    }
    g_cancellable_disconnect(request->stop, waker);
}

static gboolean check_result(HttpClient *client, GError **error)
{
    const char *detail = *client->detail != '\0' ? client->detail : curl_easy_strerror(client->result);
    g_autofree char *waited = NULL;
    switch (client->result) {
    case CURLE_OK:
        return TRUE;
    case CURLE_ABORTED_BY_CALLBACK:
        return client->sendings > 1 ? fail(error, FERRY_ERROR_TRANSIENT, "the gateway closed the connection")
                                    : fail(error, FERRY_ERROR_STOPPED, "stopped");
    case CURLE_OPERATION_TIMEDOUT:
        waited = format_duration(client->request.timeout);
        return fail(error, FERRY_ERROR_TIMEOUT, "timed out: no answer for %s", waited);
    case CURLE_PEER_FAILED_VERIFICATION:
        return fail(
            error, FERRY_ERROR_REFUSED,
            "the server's certificate is not accepted (%s); use the host name that it is made out to, "
            "and name a private CA with ?ca=FILE",
            detail);
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return fail(error, FERRY_ERROR_USAGE, "%s; ca=, cert= and key= take PEM files", detail);
    case CURLE_URL_MALFORMAT:
        return fail(error, FERRY_ERROR_USAGE, "%s", detail);
    /* Its own words would show the proxy's password. */
    case CURLE_COULDNT_RESOLVE_PROXY:
        return fail(error, FERRY_ERROR_TRANSIENT, "the proxy's name is malformed or unknown");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return fail(error, FERRY_ERROR_GARBLED, "the reply is not HTTP");
    default:
        if (strstr(detail, "certificate") != NULL || strstr(detail, "unknown ca") != NULL)
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s; the server wants a client certificate that it trusts: ?cert=FILE&key=FILE",
                        detail);
        return fail(error, FERRY_ERROR_TRANSIENT, "%s", detail);
    }
}

static void set_request(HttpClient *client, const HttpRequest *request)
{
    CURL *easy = client->easy;
    client->request = *request;
    curl_slist_free_all(client->headers);
    client->headers = curl_slist_append(NULL, "Expect:");
    for (guint i = 0; request->headers != NULL && i < request->headers->len; i++)
        client->headers = curl_slist_append(client->headers, request->headers->pdata[i]);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(request->connect_timeout / 1000));
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->in_parts) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    } else if (request->body.data != NULL) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data);
    }
}

static gboolean await_reply(HttpClient *client, GError **error)
{
    perform(client);
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &client->reply.status);
    /* A proxy that wants a login for a tunnel says so in a reply that libcurl counts apart. */
    long tunnel_status = 0;
    curl_easy_getinfo(client->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status == 407)
        client->reply.status = tunnel_status;
    client->reply.never_connected = client->result == CURLE_COULDNT_CONNECT ||
                                    client->result == CURLE_COULDNT_RESOLVE_HOST ||
                                    client->result == CURLE_COULDNT_RESOLVE_PROXY ||
                                    (client->result == CURLE_OPERATION_TIMEDOUT && client->sendings == 0);
    client->reply.sent = client->sendings > 0;
    /* A server may turn a request down, and hang up on the rest of it. A reply that breaks off is read as far
     * as it came. */
    return client->reply.status >= 300 || client->piece->len > 0 || check_result(client, error);
}

gboolean http_begin(HttpClient *client, const HttpRequest *request, GError **error)
{
    /* A reader that knows where its message ends has not waited for the end of the body. */
    if (client->under_way && client->piece_given) {
        g_string_truncate(client->piece, 0);
        client->request.timeout = MIN(client->request.timeout, G_TIME_SPAN_SECOND);
        perform(client);
    }
    end_transfer(client, CURLE_OK);
    clear_reply(&client->reply);
    g_string_truncate(client->piece, 0);
    client->piece_given = client->body_ends = client->wants_part = FALSE;
    client->unsent = (Span){0};
    client->sendings = 0;
    client->asked_ms = now_ms();
    *client->detail = '\0';

    set_request(client, request);
    client->under_way = TRUE;
    curl_multi_add_handle(client->multi, client->easy);
    return await_reply(client, error);
}

gboolean http_send_part(HttpClient *client, Span part, GError **error)
{
    client->unsent = part;
    client->body_ends = part.len == 0;
    client->wants_part = FALSE;
    if (client->under_way)
        curl_easy_pause(client->easy, CURLPAUSE_CONT);
    gboolean sent = await_reply(client, error);
    client->unsent = (Span){0};
    return sent;
}

gboolean http_next(HttpClient *client, Span *out_piece, GError **error)
{
    if (client->piece_given) {
        g_string_truncate(client->piece, 0);
        perform(client);
    }
    client->piece_given = TRUE;
    *out_piece = (Span){(const guint8 *)client->piece->str, client->piece->len};
    return out_piece->len > 0 || check_result(client, error);
}

GBytes *http_rest(HttpClient *client, GError **error)
{
    g_autoptr(GString) body = g_string_new(NULL);
    for (Span piece; http_next(client, &piece, error);) {
        if (piece.len == 0)
            return g_string_free_to_bytes(g_steal_pointer(&body));
        if (g_string_append_len(body, (const char *)piece.data, (gssize)piece.len)->len >
            LARGEST_WHOLE_BODY) {
            ferry_set_error(error, FERRY_ERROR_GARBLED, "the reply is over 64 MB");
            break;
        }
    }
    return NULL;
}

GBytes *http_get(HttpClient *client, const char *url, gint64 timeout, GCancellable *stop, GError **error)
{
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    g_ptr_array_add(headers, "Accept: application/json");
    HttpRequest request = {"GET", url, headers, {0}, timeout, GET_CONNECT_TIMEOUT, stop, FALSE};
    if (!http_begin(client, &request, error))
        return NULL;
    if (client->reply.status == 200)
        return http_rest(client, error);
    ferry_set_error(error, FERRY_ERROR_FAILED, "HTTP status %ld", client->reply.status);
    return NULL;
}
