#include "backend/native/session.h"

enum {
    /* Every worker has a session, and a cluster may have hundreds of servers. */
    MOST_CHANNELS = 8,
};

Session *session_new(const Endpoint *endpoint)
{
    Session *session = g_new0(Session, 1);
    session->caller = (Caller){{.endpoint = endpoint, .timeout = endpoint->timeout}, endpoint->stop};
    session->cluster = endpoint->detail;
    return session;
}

void session_free(Session *session)
{
    g_queue_clear_full(&session->channels, (GDestroyNotify)channel_free);
    g_clear_pointer(&session->map, g_array_unref);
    g_free(session);
}

gboolean session_fail(Session *session, GError *failure, GError **error)
{
    Cluster *cluster = session->cluster;
    if (!error_is(failure, FERRY_ERROR_BUSY) && !error_is(failure, FERRY_ERROR_REJECTED) &&
        !error_is(failure, FERRY_ERROR_UNSUPPORTED)) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->lock);
        if (cluster->map == session->map)
            g_clear_pointer(&cluster->map, g_array_unref);
    }
    session->caller.connection.broken |=
        error_is(failure, FERRY_ERROR_TRANSIENT) || error_is(failure, FERRY_ERROR_TIMEOUT);
    g_propagate_error(error, failure);
    return FALSE;
}

gboolean session_fail_with_exception(Session *session, const Hb__Exception *exception, GError **error)
{
    GError *failure = NULL;
    fail_with_exception(exception, &failure);
    return session_fail(session, failure, error);
}

static Channel *take_channel(Session *session, const Server *server, const char *service)
{
    for (GList *link = session->channels.head; link != NULL; link = link->next) {
        Channel *channel = link->data;
        if (channel->server.port == server->port && g_str_equal(channel->server.host, server->host) &&
            g_str_equal(channel->service, service)) {
            g_queue_delete_link(&session->channels, link);
            if (!channel->failed && channel->block_left == 0)
                return channel;
            channel_free(channel);
            break;
        }
    }
    return NULL;
}

static Channel *open_channel(Session *session, const Server *server, const char *service, GError **error)
{
    Stream *stream = stream_open(&session->caller, server, error);
    if (stream == NULL)
        return NULL;
    g_autoptr(Channel) channel = channel_new(&session->caller, stream, server, service);
    return channel_introduce(channel, session->cluster->needs_kerberos, error) ? g_steal_pointer(&channel)
                                                                               : NULL;
}

static gpointer fail_at(Session *session, const Server *server, GError *failure, GError **error)
{
    g_prefix_error(&failure, "%s:%u: ", server->host, server->port);
    session_fail(session, failure, error);
    return NULL;
}

Channel *session_connect(Session *session, const Server *server, const char *service, GError **error)
{
    GError *failure = NULL;
    Channel *channel = take_channel(session, server, service);
    if (channel == NULL)
        channel = open_channel(session, server, service, &failure);
    if (channel == NULL)
        return fail_at(session, server, failure, error);
    g_queue_push_head(&session->channels, channel);
    if (session->channels.length > MOST_CHANNELS)
        channel_free(g_queue_pop_tail(&session->channels));
    return channel;
}

gconstpointer session_call(Session *session, const Server *server, const Call *call, GError **error)
{
    for (gboolean had_kerberos = session->cluster->needs_kerberos;; had_kerberos = TRUE) {
        GError *failure = NULL;
        Channel *channel = session_connect(session, server, call->service, error);
        if (channel == NULL)
            return NULL;
        gconstpointer reply = channel_call(channel, call, &failure);
        if (reply != NULL)
            return reply;
        if (had_kerberos || strstr(failure->message, "Authentication is required") == NULL)
            return fail_at(session, server, failure, error);
        g_error_free(failure);
        session->cluster->needs_kerberos = channel->failed = TRUE;
    }
}

gconstpointer session_call_master(Session *session, const char *method, gconstpointer request,
                                  const ProtobufCMessageDescriptor *reply, GError **error)
{
    Landmarks landmarks;
    if (!session_find_landmarks(session, &landmarks, error))
        return NULL;
    Call call = {"MasterService", method, request, reply, {0}};
    GError *failure = NULL;
    if (landmarks.master.port == 0) {
        ferry_set_error(&failure, FERRY_ERROR_TRANSIENT, "the cluster has no active master");
    } else {
        gconstpointer answer = session_call(session, &landmarks.master, &call, &failure);
        if (answer != NULL)
            return answer;
    }
    if (!error_is(failure, FERRY_ERROR_UNSUPPORTED))
        session_forget_landmarks(session);
    g_propagate_error(error, failure);
    return NULL;
}
