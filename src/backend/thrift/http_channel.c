/* A call is the body of a POST, and its reply that of the response. */
#include "backend/thrift/channel.h"

#define THRIFT_TYPE "application/x-thrift"

typedef struct {
    Channel channel;
    Web *web;
} HttpChannel;

static gboolean http_send(Channel *channel, Span bytes, GCancellable *stop, GError **error)
{
    Web *web = ((HttpChannel *)channel)->web;
    WebRequest request = {
        "POST", *web->access->path != '\0' ? "" : "/", THRIFT_TYPE, THRIFT_TYPE, bytes, FALSE, stop};
    return web_begin(web, &request, error) && (http_reply(web->http)->status == 200 || web_fail(web, error));
}

static gboolean http_receive(Channel *channel, Span *out_bytes, G_GNUC_UNUSED GCancellable *stop,
                             GError **error)
{
    return http_next(((HttpChannel *)channel)->web->http, out_bytes, error) &&
           (out_bytes->len > 0 || fail(error, FERRY_ERROR_TRANSIENT, "the gateway's reply is cut short"));
}

static void http_free(Channel *channel)
{
    g_free(channel);
}

Channel *http_channel_new(Web *web)
{
    HttpChannel *self = g_new(HttpChannel, 1);
    *self = (HttpChannel){{http_send, http_receive, http_free, FALSE, 1}, web};
    return &self->channel;
}
