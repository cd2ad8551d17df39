#include "backend/web.h"

#define PROBE_TIMEOUT (7 * G_TIME_SPAN_SECOND)
#define LONGEST_CONNECT (10 * G_TIME_SPAN_SECOND)

enum {
    QUICKEST_GZIP = 1,
};

Web *web_new(const Connection *owner, const Access *access, guint turn)
{
    Web *web = g_new(Web, 1);
    *web = (Web){http_client_new(&access->options), owner, access, turn, FALSE, NULL};
    return web;
}

void web_free(Web *web)
{
    if (web == NULL)
        return;
    http_client_free(web->http);
    g_bytes_unref(web->packed_body);
    g_free(web);
}

static GBytes *pack(Span body)
{
    g_autoptr(GZlibCompressor) gzip = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, QUICKEST_GZIP);
    g_autoptr(GOutputStream) packed = g_memory_output_stream_new_resizable();
    g_autoptr(GOutputStream) plain = g_converter_output_stream_new(packed, G_CONVERTER(gzip));
    g_output_stream_write_all(plain, body.data, body.len, NULL, NULL, NULL);
    g_output_stream_close(plain, NULL, NULL);
    return g_memory_output_stream_steal_as_bytes(G_MEMORY_OUTPUT_STREAM(packed));
}

/* A Thrift gateway wants a new token with every request. libcurl would fetch one only after a refusal, and
 * only for the one identity of the process. */
static gboolean add_token(const Web *web, GNetworkAddress *host, GPtrArray *headers, GError **error)
{
    g_autoptr(KerberosLogin) login = kerberos_login_new(
        web->access->address, "HTTP", g_network_address_get_hostname(host), KERBEROS_SPNEGO, error);
    g_autoptr(GBytes) token = login != NULL ? kerberos_login_step(login, NULL, 0, error) : NULL;
    if (token == NULL)
        return FALSE;
    g_autofree char *text = g_base64_encode(g_bytes_get_data(token, NULL), g_bytes_get_size(token));
    g_ptr_array_add(headers, g_strconcat("Authorization: Negotiate ", text, NULL));
    return TRUE;
}

static GNetworkAddress *current_host(const Web *web)
{
    const GPtrArray *hosts = web->access->address->hosts;
    return hosts->pdata[web->turn % hosts->len];
}

static char *url_of(const Web *web, const char *prefix, const char *path)
{
    g_autofree char *place = address_place(current_host(web), web->access->default_port);
    return g_strconcat(web->access->tls ? "https://" : "http://", place, prefix, path, NULL);
}

static gboolean begin_at(Web *web, const char *url, gboolean logs_in, gboolean in_parts,
                         const WebRequest *request, GError **error)
{
    const Access *access = web->access;
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    if (logs_in)
        g_ptr_array_extend(headers, access->headers, (GCopyFunc)(GCallback)g_strdup, NULL);
    g_ptr_array_add(headers, g_strconcat("Accept: ", request->accept, NULL));
    if (request->content_type != NULL)
        g_ptr_array_add(headers, g_strconcat("Content-Type: ", request->content_type, NULL));
    if (web->packed_body != NULL)
        g_ptr_array_add(headers, g_strdup("Content-Encoding: gzip"));
    gint64 timeout = web->owner->timeout;
    HttpRequest sent = {
        request->method, url,
        headers,         web->packed_body != NULL ? span_of_bytes(web->packed_body) : request->body,
        timeout,         MIN(timeout * 3 / 4, LONGEST_CONNECT),
        request->stop,   in_parts};
    return (!logs_in || !access->negotiates || add_token(web, current_host(web), headers, error)) &&
           http_begin(web->http, &sent, error);
}

static gboolean challenges_with(const Web *web, const char *scheme)
{
    const HttpReply *reply = http_reply(web->http);
    g_autofree char *challenge = g_ascii_strdown(reply->challenge != NULL ? reply->challenge : "", -1);
    return reply->status == 401 && strstr(challenge, scheme) != NULL;
}

gboolean web_wants_kerberos(const Web *web)
{
    return !web->access->negotiates && address_get(web->access->address, "user") == NULL &&
           challenges_with(web, "negotiate");
}

static gboolean fail_to_log_in(const Web *web, GError **error)
{
    long status = http_reply(web->http)->status;
    const char *login = access_login(web->access);
    if (!g_str_equal(login, "none"))
        return fail(error, web->access->negotiates ? FERRY_ERROR_DOUBTFUL : FERRY_ERROR_FAILED,
                    "the gateway turns the %s login down (HTTP %ld); check it", login, status);
    return fail(error, FERRY_ERROR_FAILED, "the gateway wants a login (HTTP %ld); add %s to the address",
                status,
                challenges_with(web, "basic")
                    ? "?user=NAME&password-env=VARIABLE"
                    : "?headers-file=FILE, ?headers-env=HEADER:VARIABLE or ?user=NAME&password-env=VARIABLE");
}

static gboolean check_status(const Web *web, GError **error)
{
    const HttpReply *reply = http_reply(web->http);
    if (reply->status == 401)
        return fail_to_log_in(web, error);
    if (reply->status == 407)
        return fail(
            error, FERRY_ERROR_FAILED,
            "the proxy wants a login (HTTP 407); put it in the proxy's URL in http_proxy or https_proxy, "
            "and give proxy=env");
    if (reply->status / 100 != 3 || reply->location == NULL)
        return TRUE;
    g_autofree char *where = access_scrub(web->access, reply->location);
    return fail(
        error, FERRY_ERROR_FAILED,
        "the gateway redirects to %.*s, and hbferry follows no redirect; name that host in the address",
        (int)MIN(strcspn(where, "?#"), 200), where);
}

static gboolean begin_at_any_host(Web *web, const WebRequest *request, GError **error)
{
    const GPtrArray *hosts = web->access->address->hosts;
    g_autoptr(GBytes) last_body = g_steal_pointer(&web->packed_body);
    if (request->may_pack && web->access->options.gzip)
        web->packed_body = pack(request->body);
    for (guint tried = 1;; tried++, web->turn++) {
        g_autoptr(GError) failure = NULL;
        g_autofree char *url = url_of(web, web->access->path, request->path);
        if (begin_at(web, url, TRUE, FALSE, request, &failure))
            return TRUE;
        if (web->settled || tried == hosts->len || !http_reply(web->http)->never_connected) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
    }
}

gboolean web_begin(Web *web, const WebRequest *request, GError **error)
{
    web->settled = begin_at_any_host(web, request, error);
    return web->settled && check_status(web, error);
}

static char *composed_path(const char *target)
{
    g_autofree char *path = g_uri_unescape_segment(target, target + strcspn(target, "?"), NULL);
    return path != NULL ? g_utf8_normalize(path, -1, G_NORMALIZE_NFC) : NULL;
}

/* Java joins letters and their accents in a redirect, which then names another file than was asked for. */
static char *location_as_asked(const char *location, const char *asked)
{
    const char *host = strstr(location, "://");
    const char *target = host != NULL ? host + strlen("://") + strcspn(host + strlen("://"), "/?") : "";
    g_autofree char *given = composed_path(target), *wanted = composed_path(asked);
    if (given == NULL || g_strcmp0(given, wanted) != 0)
        return g_strdup(location);
    return g_strdup_printf("%.*s%.*s%s", (int)(target - location), location, (int)strcspn(asked, "?"), asked,
                           target + strcspn(target, "?"));
}

gboolean web_begin_and_follow(Web *web, const WebRequest *request, gboolean in_parts, GError **error)
{
    const HttpReply *reply = http_reply(web->http);
    if (!begin_at_any_host(web, request, error))
        return FALSE;
    if (reply->status / 100 != 3 || reply->location == NULL)
        return check_status(web, error);
    g_autofree char *url = location_as_asked(reply->location, request->path), *home = url_of(web, "", "/");
    if (!g_str_has_prefix(url, "https://") && !g_str_has_prefix(url, "http://"))
        return fail(error, FERRY_ERROR_FAILED, "the server redirects to something else than an HTTP address");
    if (web->access->tls && !g_str_has_prefix(url, "https://"))
        return fail(error, FERRY_ERROR_FAILED, "the server redirects from TLS to plain HTTP");
    return begin_at(web, url, g_str_has_prefix(url, home), in_parts, request, error) &&
           check_status(web, error);
}

gboolean web_fail_with(Web *web, const char *body, GError **error)
{
    const HttpReply *reply = http_reply(web->http);
    long status = reply->status;
    g_autofree char *scrubbed = access_scrub(web->access, body);
    /* REST puts the exception on the second line. */
    const char *exception =
        strstr(scrubbed, "Exception") != NULL && *scrubbed != '<' ? strchr(scrubbed, '\n') : NULL;
    FerryError code = FERRY_ERROR_DOUBTFUL;
    if (status == 400 || status == 413)
        code = FERRY_ERROR_REJECTED;
    else if (status == 403)
        code = FERRY_ERROR_FAILED;
    else if (status == 429)
        code = FERRY_ERROR_BUSY;
    else if (status == 408 || (status >= 502 && status <= 504))
        code = FERRY_ERROR_TRANSIENT;
    if (exception != NULL)
        return backend_fail_by_wording(exception + 1, code, error);
    if (status == 403)
        return fail(
            error, code,
            "the gateway forbids the request (HTTP 403); check the login (headers-file=, headers-env=, "
            "user=), and that the gateway is not read-only");
    return fail(error, code, "the gateway answers with HTTP status %ld%s", status,
                status == 413 ? ": the request exceeds limit of a proxy" : "");
}

gboolean web_fail(Web *web, GError **error)
{
    g_autoptr(GBytes) body = http_rest(web->http, NULL);
    return web_fail_with(web, body != NULL ? g_bytes_get_data(body, NULL) : "", error);
}

static gboolean fail_to_reach(const Web *web, const GError *cause, GError **error)
{
    const HttpReply *reply = http_reply(web->http);
    if (error_is(cause, FERRY_ERROR_STOPPED) || error_is(cause, FERRY_ERROR_USAGE))
        return fail(error, (FerryError)cause->code, "%s", cause->message);
    if (reply->never_connected)
        return fail(error, FERRY_ERROR_FAILED, "%s; check the host and port, and that the gateway runs",
                    cause->message);
    if (error_is(cause, FERRY_ERROR_TIMEOUT))
        return fail(error, FERRY_ERROR_FAILED,
                    "%s; a Thrift gateway on a plain socket can stay silent like this, so try thrift://%s",
                    cause->message, strstr(web->access->address->text, "://") + strlen("://"));
    /* In TLS 1.3 a client is turned down after its handshake, and a reset can overtake the reason. */
    if (web->access->tls && reply->sent && reply->status == 0 && error_is(cause, FERRY_ERROR_TRANSIENT))
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s; the server may want a client certificate that it trusts: ?cert=FILE&key=FILE",
                    cause->message);
    gboolean is_final = error_is(cause, FERRY_ERROR_REFUSED) || error_is(cause, FERRY_ERROR_FAILED) ||
                        reply->status == 401 || strstr(cause->message, "Kerberos") != NULL;
    return fail(error, is_final ? FERRY_ERROR_REFUSED : FERRY_ERROR_GARBLED, "%s", cause->message);
}

gboolean web_reach(Endpoint *endpoint, Access *access, gboolean (*probe)(Web *web, GError **error),
                   GError **error)
{
    Connection owner = {endpoint, MIN(endpoint->timeout, PROBE_TIMEOUT), FALSE};
    g_autoptr(GError) cause = NULL;
    for (guint turn = 0;;) {
        g_autoptr(Web) web = web_new(&owner, access, turn);
        g_clear_error(&cause);
        if (probe(web, &cause)) {
            endpoint->clock_ahead = http_reply(web->http)->clock_ahead;
            return TRUE;
        }
        gboolean is_down = error_is(cause, FERRY_ERROR_TRANSIENT) || error_is(cause, FERRY_ERROR_TIMEOUT);
        if (web_wants_kerberos(web))
            access->negotiates = TRUE;
        else if (!is_down || (turn = web->turn + 1) >= access->address->hosts->len)
            return fail_to_reach(web, cause, error);
    }
}
