/* Finds out a Thrift gateway's transport, login, protocol, API and age. */
#include "backend/thrift/calls.h"
#include "backend/thrift/thrift.h"
#include "core/units.h"

/* A gateway that wants SASL answers nothing else, so silence is first given little time. */
#define FIRST_PATIENCE G_TIME_SPAN_SECOND
#define SASL_PATIENCE (3 * G_TIME_SPAN_SECOND)
#define LAST_PATIENCE (5 * G_TIME_SPAN_SECOND)

/* A framed gateway's limit is set in whole MB, and it hangs up on a request that breaks it. */
#define MAX_FRAMED_REQUEST (MIB - 64 * KIB)
#define MAX_UNFRAMED_REQUEST (8 * MIB)

static void free_detail(gpointer data)
{
    ThriftDetail *detail = data;
    endpoint_clear(&detail->lender);
    address_free(detail->lender_address);
    access_free(detail->access);
    g_free(detail);
}

/* What the address pins: 0 or 1, or -1 for either. */
typedef struct {
    int framed, compact;
    gboolean connected; /* the last try got that far */
} Search;

static gboolean is_stranger(const GError *cause)
{
    return strstr(cause->message, "HTTP") != NULL || strstr(cause->message, "it is SASL") != NULL;
}

/* In this order every wrong guess makes the gateway hang up at once. In another it would wait for more. */
static gboolean try_dialects(Endpoint *endpoint, Search *search, guint login, gint64 patience, GError **error)
{
    guint last = login == DIALECT_SASL ? DIALECT_COMPACT : DIALECT_FRAMED | DIALECT_COMPACT;
    g_clear_error(error);
    for (guint dialect = 0; dialect <= last; dialect++) {
        if ((login != DIALECT_SASL && search->framed == !(dialect & DIALECT_FRAMED)) ||
            search->compact == !(dialect & DIALECT_COMPACT))
            continue;
        endpoint->dialect = dialect | login;
        Endpoint probe = *endpoint;
        probe.timeout = MIN(endpoint->timeout, patience);
        g_clear_error(error);
        g_autoptr(Session) session = session_open(&probe, 0, endpoint->stop, error);
        search->connected = session != NULL;
        if (session != NULL && session_ping(session, error))
            return TRUE;
        if (session == NULL || error_is(*error, FERRY_ERROR_STOPPED) ||
            error_is(*error, FERRY_ERROR_TIMEOUT) || is_stranger(*error))
            break;
    }
    return FALSE;
}

static gboolean wants_sasl(const GError *cause)
{
    return error_is(cause, FERRY_ERROR_TIMEOUT) || strstr(cause->message, "it is SASL") != NULL;
}

static gboolean fail_to_detect(const Endpoint *endpoint, const Search *search, const GError *cause,
                               GError **error)
{
    const char *advice = NULL;
    if (error_is(cause, FERRY_ERROR_STOPPED) || error_is(cause, FERRY_ERROR_USAGE))
        return fail(error, (FerryError)cause->code, "%s", cause->message);
    if (error_is(cause, FERRY_ERROR_REFUSED) || strstr(cause->message, "Kerberos") != NULL)
        return fail(error, FERRY_ERROR_REFUSED, "%s", cause->message);
    if (!search->connected && (endpoint->dialect & DIALECT_SASL))
        advice =
            "check the host and port, and that the gateway wants Kerberos (hbase.thrift.security.qop); if "
            "not, leave keytab=, principal=, service= and qop= out";
    else if (!search->connected)
        advice = "check the host and port, and that the gateway runs ('hbase thrift2 start')";
    else if (search->framed >= 0 || search->compact >= 0)
        advice = "leave framed= and protocol= out of the address to have them detected";
    else if (wants_sasl(cause))
        advice = "a gateway that wants a SASL (Kerberos) login behaves like this, so run kinit, or add "
                 "?keytab=FILE to the address. One that is overloaded stays silent too";
    if (advice == NULL)
        return fail(error, FERRY_ERROR_GARBLED, "%s", cause->message);
    return fail(error, FERRY_ERROR_REFUSED, "%s; %s", cause->message, advice);
}

static gboolean detect_on_socket(Endpoint *endpoint, GError **error)
{
    const Address *address = endpoint->address;
    Search search = {0};
    g_autoptr(GError) cause = NULL;
    if (!address_check_parameters(
            address,
            (const char *[]){"api", "framed", "protocol", "schema", "labels", KERBEROS_PARAMETERS, NULL},
            error) ||
        !address_choice(address, "framed", (const char *[]){"false", "true", NULL}, &search.framed, error) ||
        !address_choice(address, "protocol", (const char *[]){"binary", "compact", NULL}, &search.compact,
                        error))
        return FALSE;
    if (kerberos_is_asked_for(address))
        return try_dialects(endpoint, &search, DIALECT_SASL, LAST_PATIENCE, &cause) ||
               fail_to_detect(endpoint, &search, cause, error);

    if (try_dialects(endpoint, &search, 0, FIRST_PATIENCE, &cause))
        return TRUE;
    if (search.connected && wants_sasl(cause) && kerberos_has_ticket(address) &&
        try_dialects(endpoint, &search, DIALECT_SASL, SASL_PATIENCE, &cause))
        return TRUE;
    return (error_is(cause, FERRY_ERROR_TIMEOUT) &&
            try_dialects(endpoint, &search, 0, LAST_PATIENCE, &cause)) ||
           fail_to_detect(endpoint, &search, cause, error);
}

static gboolean ping_over_web(Web *web, GError **error)
{
    g_autoptr(Session) session = session_over_web(web->owner->endpoint, web);
    return session_ping(session, error);
}

static gboolean detect_on_http(Endpoint *endpoint, ThriftDetail *detail, GError **error)
{
    endpoint->dialect = DIALECT_HTTP;
    return address_check_parameters(
               endpoint->address,
               (const char *[]){"api", "schema", "labels", ACCESS_PARAMETERS, KERBEROS_PARAMETERS, NULL},
               error) &&
           (detail->access = access_new(endpoint->address, THRIFT_PORT, error)) != NULL &&
           web_reach(endpoint, detail->access, ping_over_web, error);
}

/* Only Thrift2 has this call, and it needs no cluster. */
static int guess_api(Session *session)
{
    g_autoptr(GError) failure = NULL;
    h_t_h_base_service_if_close_scanner(session->client, -1, &session->complaint, &session->bad_argument,
                                        &session->failure);
    return !session_finish(session, &failure) && error_is(failure, FERRY_ERROR_UNSUPPORTED) ? 1 : 2;
}

static gboolean reach_lender(Endpoint *endpoint, ThriftDetail *detail, GError **error)
{
    const char *named = address_get(endpoint->address, "schema");
    if (named == NULL)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "this Thrift2 gateway is older than HBase 2.2 and cannot describe a table; name a REST or "
            "Thrift1 gateway of its cluster for that, as in ?schema=rest://HOST:8080, or use one of those");
    detail->lender_address = address_with_table(named, endpoint->address->table, error);
    detail->lender =
        (Endpoint){.address = detail->lender_address, .timeout = endpoint->timeout, .stop = endpoint->stop};
    for (const char *const *key = (const char *[]){"keytab", "principal", NULL};
         *key != NULL && detail->lender_address != NULL; key++)
        address_set_default(detail->lender_address, *key, address_get(endpoint->address, *key));
    if (detail->lender_address != NULL && endpoint_reach(&detail->lender, error))
        return TRUE;
    g_prefix_error(error, "schema=: ");
    return FALSE;
}

static gboolean detect_api(Endpoint *endpoint, ThriftDetail *detail, GError **error)
{
    int api, pinned;
    g_autoptr(Session) session = session_open(endpoint, 0, endpoint->stop, error);
    if (session == NULL || !session_ask_api(session, &api, error) ||
        !address_choice(endpoint->address, "api", (const char *[]){"1", "2", NULL}, &pinned, error))
        return FALSE;
    if (api == 0) {
        endpoint->dialect |= DIALECT_OLD;
        api = guess_api(session);
    }
    if (pinned >= 0 && pinned + 1 != api)
        return fail(error, FERRY_ERROR_REFUSED, "this is a Thrift%d gateway; leave api= out of the address",
                    api);

    endpoint->api = api == 1 ? "thrift1" : "thrift2";
    if (api == 1) {
        endpoint->backend = &thrift1_backend;
        endpoint->quirks = QUIRK_READS_ALL_TIMES;
        return session->web == NULL || thrift1_check_scanners_stay(session, error);
    }
    endpoint->capabilities = CAN_DELETE_VERSION | CAN_CHECK_PUT;
    /* Descriptors and the types of cells came with the same release. */
    if (!(endpoint->dialect & DIALECT_OLD) || thrift2_can_describe(session)) {
        endpoint->capabilities |= CAN_SHOW_MARKERS;
        return TRUE;
    }
    endpoint->quirks = QUIRK_BORROWS_SCHEMA;
    return reach_lender(endpoint, detail, error);
}

static void name_transport(Endpoint *endpoint, const Access *access)
{
    static const char *const sockets[] = {"socket, binary", "socket, compact", "socket, framed, binary",
                                          "socket, framed, compact"};
    if (access != NULL) {
        endpoint->transport = access->tls ? "https" : "http";
        endpoint->login = access_login(access);
    } else {
        endpoint->transport = sockets[endpoint->dialect & (DIALECT_FRAMED | DIALECT_COMPACT)];
        endpoint->login = endpoint->dialect & DIALECT_SASL ? "kerberos" : "none";
    }
}

gboolean thrift_reach(Endpoint *endpoint, GError **error)
{
    const char *scheme = endpoint->address->scheme;
    ThriftDetail *detail = endpoint->detail = g_new0(ThriftDetail, 1);
    endpoint->free_detail = free_detail;
    if (!g_strv_contains((const char *[]){"thrift", "thrift+http", "thrift+https", NULL}, scheme))
        return fail(error, FERRY_ERROR_USAGE, "use thrift://, thrift+http:// or thrift+https://");
    if (!(g_str_equal(scheme, "thrift") ? detect_on_socket(endpoint, error)
                                        : detect_on_http(endpoint, detail, error)))
        return FALSE;
    endpoint->max_request = endpoint->dialect & DIALECT_FRAMED ? MAX_FRAMED_REQUEST : MAX_UNFRAMED_REQUEST;
    name_transport(endpoint, detail->access);
    return detect_api(endpoint, detail, error);
}
