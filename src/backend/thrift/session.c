#include "backend/thrift/session.h"

#include <thrift/c_glib/protocol/thrift_binary_protocol.h>
#include <thrift/c_glib/protocol/thrift_compact_protocol.h>
#include <thrift/c_glib/thrift_application_exception.h>

GByteArray *thrift_bytes(Span span)
{
    return g_byte_array_append(g_byte_array_new(), span.data, (guint)span.len);
}

static GQuark own_finalizer_quark(void);
G_DEFINE_QUARK(hbferry - own - finalizer, own_finalizer)

/* c_glib's finalizers do not chain up, which leaks GObject's part of every struct. */
static void finalize_whole(GObject *object)
{
    GObjectFinalizeFunc finalize =
        (GObjectFinalizeFunc)g_type_get_qdata(G_OBJECT_TYPE(object), own_finalizer_quark());
    finalize(object);
    G_OBJECT_CLASS(g_type_class_peek(G_TYPE_OBJECT))->finalize(object);
}

/* Generated types do not register safely from several threads. */
static gpointer register_types(G_GNUC_UNUSED gpointer unused)
{
    const GType types[] = {
        H_TYPE_T_TIME_RANGE,
        H_TYPE_T_COLUMN,
        H_TYPE_T_DELETE,
        H_TYPE_T_GET,
        H_TYPE_T_SCAN,
        H_TYPE_T_H_REGION_INFO,
        H_TYPE_T_SERVER_NAME,
        H_TYPE_T_H_REGION_LOCATION,
        H_TYPE_T_TABLE_NAME,
        H_TYPE_T_COLUMN_FAMILY_DESCRIPTOR,
        H_TYPE_T_TABLE_DESCRIPTOR,
        H_TYPE_T_NAMESPACE_DESCRIPTOR,
        H_TYPE_T_I_O_ERROR,
        H_TYPE_T_ILLEGAL_ARGUMENT,
        H_TYPE_T_H_BASE_SERVICE_CLIENT,
        H_TYPE_SCAN,
        H_TYPE_COLUMN_DESCRIPTOR,
        H_TYPE_T_REGION_INFO,
        H_TYPE_ALREADY_EXISTS,
        H_TYPE_HBASE_CLIENT,
        THRIFT_TYPE_APPLICATION_EXCEPTION,
        THRIFT_TYPE_BINARY_PROTOCOL,
        THRIFT_TYPE_COMPACT_PROTOCOL,
    };
    for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
        GObjectClass *class = g_type_class_ref(types[i]);
        g_type_set_qdata(types[i], own_finalizer_quark(), (gpointer) class->finalize);
        class->finalize = finalize_whole;
    }
    return NULL;
}

static Session *session_new(const Endpoint *endpoint, guint turn)
{
    static GOnce registered = G_ONCE_INIT;
    g_once(&registered, register_types, NULL);
    Session *session = g_new0(Session, 1);
    session->connection = (Connection){.endpoint = endpoint, .timeout = endpoint->timeout};
    session->turn = turn;
    session->table = thrift_bytes(span_of_text(endpoint->address->table));
    return session;
}

static Session *attach(Session *session, Channel *channel, GCancellable *stop)
{
    guint dialect = session->connection.endpoint->dialect;
    session->link = link_new(channel, stop);
    session->link->framed = (dialect & DIALECT_FRAMED) != 0 || channel->wants_frames;
    session->link->compact = (dialect & DIALECT_COMPACT) != 0;
    session->protocol =
        g_object_new(session->link->compact ? THRIFT_TYPE_COMPACT_PROTOCOL : THRIFT_TYPE_BINARY_PROTOCOL,
                     "transport", session->link, NULL);
    session->client = g_object_new(H_TYPE_T_H_BASE_SERVICE_CLIENT, "input_protocol", session->protocol,
                                   "output_protocol", session->protocol, NULL);
    session->client1 = g_object_new(H_TYPE_HBASE_CLIENT, "input_protocol", session->protocol,
                                    "output_protocol", session->protocol, NULL);
    return session;
}

static Channel *open_channel(Session *session, GCancellable *stop, GError **error)
{
    const Connection *owner = &session->connection;
    if (owner->endpoint->dialect & DIALECT_HTTP) {
        session->web = web_new(owner, ((const ThriftDetail *)owner->endpoint->detail)->access, session->turn);
        return http_channel_new(session->web);
    }
    return owner->endpoint->dialect & DIALECT_SASL
               ? sasl_channel_open(owner, session->turn, stop, error)
               : socket_channel_open(owner, session->turn, stop, &(const char *){NULL}, error);
}

Session *session_open(const Endpoint *endpoint, guint turn, GCancellable *stop, GError **error)
{
    g_autoptr(Session) session = session_new(endpoint, turn);
    Channel *channel = open_channel(session, stop, error);
    return channel != NULL ? attach(g_steal_pointer(&session), channel, stop) : NULL;
}

Session *session_over_web(const Endpoint *endpoint, Web *web)
{
    return attach(session_new(endpoint, 0), http_channel_new(web), endpoint->stop);
}

void session_close(Session *session)
{
    if (session == NULL)
        return;
    web_free(session->web);
    g_clear_object(&session->client);
    g_clear_object(&session->client1);
    g_clear_object(&session->protocol);
    g_clear_object(&session->link);
    schema_unref(session->schema);
    g_byte_array_unref(session->table);
    g_free(session);
}

static gboolean fail_with_exception(Session *session, const GError *failure, GError **error)
{
    if (g_error_matches(failure, THRIFT_APPLICATION_EXCEPTION_ERROR,
                        THRIFT_APPLICATION_EXCEPTION_ERROR_UNKNOWN_METHOD))
        return fail(error, FERRY_ERROR_UNSUPPORTED, "the gateway lacks a call: %s", failure->message);
    /* This is all that a gateway says of an oversized cell or a malformed filter. */
    if (g_error_matches(failure, THRIFT_APPLICATION_EXCEPTION_ERROR,
                        THRIFT_APPLICATION_EXCEPTION_ERROR_INTERNAL_ERROR))
        return fail(error, FERRY_ERROR_REJECTED,
                    "the gateway turned the request down (%s); its log has the reason", failure->message);
    session->connection.broken = TRUE;
    return fail(error, FERRY_ERROR_GARBLED, "the reply is not valid Thrift: %s", failure->message);
}

gboolean session_finish(Session *session, GError **error)
{
    g_autoptr(GError) failure = g_steal_pointer(&session->failure);
    g_autoptr(GObject) complaint_owner = (GObject *)g_steal_pointer(&session->complaint);
    g_autoptr(GObject) bad_argument = (GObject *)g_steal_pointer(&session->bad_argument);
    const HTIOError *complaint = (HTIOError *)complaint_owner;

    if (session->link->error != NULL) {
        session->connection.broken = TRUE;
        g_propagate_error(error, g_error_copy(session->link->error));
        return FALSE;
    }
    if (complaint != NULL)
        return backend_fail_with_complaint(complaint->message != NULL ? complaint->message : "an I/O error",
                                           !complaint->__isset_canRetry || complaint->canRetry, error);
    const char *objection = bad_argument != NULL ? ((HTIllegalArgument *)bad_argument)->message : NULL;
    if (objection != NULL && strstr(objection, "Exception") != NULL)
        return backend_fail_by_wording(objection, FERRY_ERROR_REJECTED, error);
    if (bad_argument != NULL) {
        session->scanner_open = FALSE;
        return fail(error, FERRY_ERROR_TRANSIENT, "the gateway has lost the scanner");
    }
    return failure == NULL || fail_with_exception(session, failure, error);
}

gboolean session_finish_regions(Session *session, GError **error)
{
    if (!g_error_matches(session->failure, THRIFT_APPLICATION_EXCEPTION_ERROR,
                         THRIFT_APPLICATION_EXCEPTION_ERROR_INTERNAL_ERROR))
        return session_finish(session, error);
    session_finish(session, NULL);
    return backend_fail_unplaced(error);
}

static gpointer read_struct(Session *session, GType type)
{
    gpointer object = g_object_new(type, NULL);
    if (thrift_struct_read(object, session->protocol, NULL) < 0)
        link_fail_garbled(session->link, "a malformed exception");
    return object;
}

/* Reads the reply's fields up to a return value of the wanted type. */
static gboolean read_reply_fields(Session *session, ThriftType wanted)
{
    Field *field = &session->reply_field;
    while (wire_read_field(session->link, field)) {
        if (wire_is(field, 0, wanted))
            return TRUE;
        if (wire_is(field, 1, T_STRUCT) && session->complaint == NULL)
            session->complaint = read_struct(session, H_TYPE_T_I_O_ERROR);
        else if (wire_is(field, 2, T_STRUCT) && session->bad_argument == NULL)
            session->bad_argument = read_struct(session, H_TYPE_T_ILLEGAL_ARGUMENT);
        else
            results_skip_field(session->protocol, field);
    }
    field->type = T_STOP;
    return FALSE;
}

gboolean session_begin_reply(Session *session, const char *method, ThriftType type)
{
    g_autofree char *name = NULL;
    ThriftMessageType kind = T_CALL;
    gint32 sequence = 0;
    session->reply_field = (Field){.type = T_STOP};
    if (thrift_protocol_read_message_begin(session->protocol, &name, &kind, &sequence, NULL) < 0 ||
        g_strcmp0(name, method) != 0 || (kind != T_REPLY && kind != T_EXCEPTION)) {
        link_fail_garbled(session->link, "it answers another call");
    } else if (kind == T_EXCEPTION) {
        ThriftApplicationException *exception = read_struct(session, THRIFT_TYPE_APPLICATION_EXCEPTION);
        g_set_error_literal(&session->failure, THRIFT_APPLICATION_EXCEPTION_ERROR, exception->type,
                            exception->message != NULL ? exception->message : "no message");
        g_object_unref(exception);
    } else if (read_reply_fields(session, type)) {
        return TRUE;
    } else if (type != T_VOID && session->complaint == NULL && session->bad_argument == NULL) {
        link_fail_garbled(session->link, "it has no result");
    }
    return FALSE;
}

gboolean session_end_reply(Session *session, GError **error)
{
    if (session->reply_field.type != T_STOP)
        read_reply_fields(session, T_STOP);
    return session_finish(session, error);
}

gboolean session_ask_api(Session *session, int *out_api, GError **error)
{
    g_autoptr(GError) failure = NULL;
    HTThriftServerType api = 0;
    h_t_h_base_service_if_get_thrift_server_type(session->client, &api, &session->failure);
    *out_api = (int)api;
    if (session_finish(session, &failure) || error_is(failure, FERRY_ERROR_UNSUPPORTED))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
