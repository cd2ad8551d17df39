/* HTTP requests that a stop cuts short, and whose replies are read piece by piece. No redirect is followed.
 */
#pragma once

#include "core/error.h"
#include "core/span.h"

/* Any may be NULL. */
typedef struct {
    const char *ca, *certificate, *key; /* PEM files */
    const char *proxy;                  /* a URL, or "env" for the usual variables */
    gboolean gzip;
} HttpOptions;

typedef struct {
    const char *method, *url;
    const GPtrArray *headers; /* "Name: value"; may be NULL */
    Span body;                /* borrowed until the reply has ended */
    gint64 timeout;           /* microseconds of silence */
    gint64 connect_timeout;
    GCancellable *stop;
    gboolean in_parts; /* the body follows, by http_send_part() */
} HttpRequest;

typedef struct {
    long status;
    char *location, *challenge, *content_type; /* NULL where the header is missing */
    gint64 clock_ahead;       /* ms by which its Date is at least ahead of this machine, or behind */
    gboolean never_connected; /* after a failure: nothing was sent */
    gboolean sent;            /* the connection was made, with its TLS */
} HttpReply;

/* Keeps its connections and cookies between requests. Used by one thread at a time. */
typedef struct HttpClient HttpClient;

/* `options` may be NULL. */
HttpClient *http_client_new(const HttpOptions *options);
void http_client_free(HttpClient *client);

/* Waits for the reply's head, and gives up what is left of the last reply. */
gboolean http_begin(HttpClient *client, const HttpRequest *request, GError **error);
/* Sends the next part of a body. An empty one ends it, and waits for the reply's head. A server may also
 * answer earlier, and the reply then has a status. */
gboolean http_send_part(HttpClient *client, Span part, GError **error);
const HttpReply *http_reply(const HttpClient *client);

/* The next piece of the body, valid until the next call; an empty one at its end. */
gboolean http_next(HttpClient *client, Span *out_piece, GError **error);

/* The rest of the body, with a NUL behind it. */
GBytes *http_rest(HttpClient *client, GError **error);

/* The JSON body of a 200 reply. */
GBytes *http_get(HttpClient *client, const char *url, gint64 timeout, GCancellable *stop, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)
