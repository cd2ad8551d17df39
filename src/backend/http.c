#include "backend/http.h"

#include "core/units.h"

#include <curl/curl.h>

#define LARGEST_BODY (64 * MIB)
#define CONNECT_TIMEOUT_MS 1500L

struct HttpClient {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    GCancellable *stop;
    GPollFD stopped;
};

static gpointer start_curl(G_GNUC_UNUSED gpointer unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

static size_t take_body(char *data, G_GNUC_UNUSED size_t one, size_t len, void *body)
{
    return g_byte_array_append(body, (const guint8 *)data, (guint)len)->len <= LARGEST_BODY ? len : 0;
}

HttpClient *http_client_new(GCancellable *stop)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_curl, NULL);
    HttpClient *client = g_new(HttpClient, 1);
    *client = (HttpClient){curl_multi_init(),
                           curl_easy_init(),
                           curl_slist_append(NULL, "Accept: application/json"),
                           stop,
                           {.fd = -1}};
    g_cancellable_make_pollfd(stop, &client->stopped);
    curl_easy_setopt(client->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(client->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(client->easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, take_body);
    return client;
}

void http_client_free(HttpClient *client)
{
    g_cancellable_release_fd(client->stop);
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    g_free(client);
}

static CURLcode perform(HttpClient *client)
{
    struct curl_waitfd stopped = {.fd = client->stopped.fd, .events = CURL_WAIT_POLLIN};
    int running = 1, queued;
    curl_multi_add_handle(client->multi, client->easy);
    while (curl_multi_perform(client->multi, &running) == CURLM_OK && running > 0 &&
           !g_cancellable_is_cancelled(client->stop))
        curl_multi_poll(client->multi, &stopped, 1, 1000, NULL);
    const CURLMsg *done = curl_multi_info_read(client->multi, &queued);
    CURLcode result = done != NULL ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(client->multi, client->easy);
    return result;
}

GBytes *http_get(HttpClient *client, const char *url, gint64 timeout, GError **error)
{
    g_autoptr(GByteArray) body = g_byte_array_sized_new(1);
    long status = 0;
    curl_easy_setopt(client->easy, CURLOPT_URL, url);
    curl_easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, (long)(timeout / 1000));
    curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, body);
    CURLcode result = perform(client);
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    if (result == CURLE_OK && status == 200)
        return g_byte_array_free_to_bytes(g_steal_pointer(&body));
    if (result != CURLE_OK)
        ferry_set_error(error, FERRY_ERROR_TRANSIENT, "%s", curl_easy_strerror(result));
    else
        ferry_set_error(error, FERRY_ERROR_FAILED, "HTTP status %ld", status);
    return NULL;
}
