#include "backend/thrift/session.h"

#include "core/units.h"

#include <thrift/c_glib/protocol/thrift_binary_protocol.h>
#include <thrift/c_glib/protocol/thrift_compact_protocol.h>
#include <thrift/c_glib/thrift_application_exception.h>

#define PROBE_TIMEOUT (5 * G_TIME_SPAN_SECOND)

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

Session *session_open(const Endpoint *endpoint, guint turn, GCancellable *stop, GError **error)
{
    static GOnce registered = G_ONCE_INIT;
    g_once(&registered, register_types, NULL);

    g_autoptr(Session) session = g_new0(Session, 1);
    session->connection = (Connection){.endpoint = endpoint, .timeout = endpoint->timeout};
    session->turn = turn;
    session->table = thrift_bytes(span_of_text(endpoint->address->table));
    session->link = link_open(&session->connection, turn, stop, error);
    if (session->link == NULL)
        return NULL;
    session->link->framed = (endpoint->dialect & DIALECT_FRAMED) != 0;
    session->link->compact = (endpoint->dialect & DIALECT_COMPACT) != 0;
    session->protocol =
        g_object_new(session->link->compact ? THRIFT_TYPE_COMPACT_PROTOCOL : THRIFT_TYPE_BINARY_PROTOCOL,
                     "transport", session->link, NULL);
    session->client = g_object_new(H_TYPE_T_H_BASE_SERVICE_CLIENT, "input_protocol", session->protocol,
                                   "output_protocol", session->protocol, NULL);
    return g_steal_pointer(&session);
}

void session_close(Session *session)
{
    if (session == NULL)
        return;
    g_clear_object(&session->client);
    g_clear_object(&session->protocol);
    g_clear_object(&session->link);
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
    if (bad_argument != NULL) {
        session->scanner_open = FALSE;
        return fail(error, FERRY_ERROR_TRANSIENT, "the gateway has lost the scanner");
    }
    return failure == NULL || fail_with_exception(session, failure, error);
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

gboolean session_ping(Session *session, GError **error)
{
    g_autoptr(GError) failure = NULL;
    HTThriftServerType api = H_T_THRIFT_SERVER_TYPE_TWO;
    h_t_h_base_service_if_get_thrift_server_type(session->client, &api, &session->failure);
    if (!session_finish(session, &failure) && !error_is(failure, FERRY_ERROR_UNSUPPORTED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return api == H_T_THRIFT_SERVER_TYPE_TWO || fail(error, FERRY_ERROR_REFUSED,
                                                     "this is a Thrift1 gateway; start one for Thrift2 with "
                                                     "'hbase thrift2 start' and name its port");
}

static gboolean fail_to_detect(const Endpoint *endpoint, const GError *cause, GError **error)
{
    const char *advice = "check that the port is a Thrift2 gateway's ('hbase thrift2 start', port 9090)";
    if (error_is(cause, FERRY_ERROR_TIMEOUT))
        advice =
            "a gateway that wants a SASL (Kerberos) login stays silent like this, and so does one that is "
            "overloaded";
    if (strstr(cause->message, "HTTP") != NULL)
        advice =
            "this is an HTTP server, such as a REST gateway or Thrift in HTTP mode; name a Thrift2 gateway "
            "that listens on a plain socket";
    gboolean pinned = g_hash_table_contains(endpoint->address->parameters, "framed") ||
                      g_hash_table_contains(endpoint->address->parameters, "protocol");
    return fail(error, FERRY_ERROR_REFUSED, "%s; %s", cause->message,
                pinned ? "leave framed= and protocol= out of the address to have them detected" : advice);
}

gboolean session_detect(Endpoint *endpoint, GError **error)
{
    int api, framed, compact;
    if (!address_check_parameters(endpoint->address, (const char *[]){"api", "framed", "protocol", NULL},
                                  error) ||
        !address_choice(endpoint->address, "api", (const char *[]){"2", NULL}, &api, error) ||
        !address_choice(endpoint->address, "framed", (const char *[]){"false", "true", NULL}, &framed,
                        error) ||
        !address_choice(endpoint->address, "protocol", (const char *[]){"binary", "compact", NULL}, &compact,
                        error))
        return FALSE;

    /* In this order every wrong guess makes the gateway hang up at once. In another it would wait for more.
     */
    g_autoptr(GError) cause = NULL;
    for (guint dialect = 0; dialect <= (DIALECT_FRAMED | DIALECT_COMPACT); dialect++) {
        if (framed == !(dialect & DIALECT_FRAMED) || compact == !(dialect & DIALECT_COMPACT))
            continue;
        endpoint->dialect = dialect;
        Endpoint probe = *endpoint;
        probe.timeout = MIN(endpoint->timeout, PROBE_TIMEOUT);
        g_clear_error(&cause);
        g_autoptr(Session) session = session_open(&probe, 0, endpoint->stop, &cause);
        if (session == NULL)
            return fail(error, FERRY_ERROR_REFUSED,
                        "%s; check the host and port, and that the gateway runs ('hbase thrift2 start')",
                        cause->message);
        if (session_ping(session, &cause))
            return TRUE;
        if (error_is(cause, FERRY_ERROR_REFUSED) || error_is(cause, FERRY_ERROR_STOPPED))
            return fail(error, (FerryError)cause->code, "%s", cause->message);
        if (error_is(cause, FERRY_ERROR_TIMEOUT) || strstr(cause->message, "HTTP") != NULL)
            break;
    }
    g_assert(cause != NULL);
    return fail_to_detect(endpoint, cause, error);
}
