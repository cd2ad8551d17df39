#include "backend/backend.h"

#include "backend/native/native.h"
#include "backend/rest/rest.h"
#include "backend/thrift/thrift.h"

enum {
    COMPLAINT_SHOWN_BYTES = 400,
};

#define GUESSING_TIME (6 * G_TIME_SPAN_SECOND)

static const Backend *const backends[] = {&thrift2_backend, &rest_backend, &native_backend};

static const Backend *backend_find(const char *scheme, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    g_autofree char *kind = g_strndup(scheme, strcspn(scheme, "+"));
    for (gsize i = 0; i < G_N_ELEMENTS(backends); i++) {
        if (g_str_equal(backends[i]->scheme, kind))
            return backends[i];
        g_string_append_printf(known, "%s://, ", backends[i]->scheme);
    }
    ferry_set_error(error, FERRY_ERROR_USAGE,
                    "addresses starting %s:// are not supported; use %sthrift+http://, thrift+https:// or "
                    "rest+https://",
                    scheme, known->str);
    return NULL;
}

void endpoint_clear(Endpoint *endpoint)
{
    if (endpoint->detail != NULL)
        endpoint->free_detail(g_steal_pointer(&endpoint->detail));
}

static gboolean reach(Endpoint *endpoint, GError **error)
{
    endpoint->backend = backend_find(endpoint->address->scheme, error);
    return endpoint->backend != NULL && endpoint->backend->reach(endpoint, error);
}

/* Something listens there, but speaks another language. */
static gboolean is_mismatch(const GError *failure)
{
    return error_is(failure, FERRY_ERROR_GARBLED);
}

/* Tries the same port in other ways, with no login. A Thrift socket comes first: an old one would take the
 * first bytes of HTTP for the length of a buffer to allocate. */
static char *suggest_address(const Endpoint *failed)
{
    static const char *const schemes[] = {"thrift",       "rest",  "thrift+http", "rest+https",
                                          "thrift+https", "hbase", "hbase+rpc"};
    const Address *typed = failed->address;
    GNetworkAddress *host = typed->hosts->pdata[0];
    g_autofree char *place =
        address_place(host, g_str_has_prefix(typed->scheme, "rest") ? REST_PORT : THRIFT_PORT);
    gint64 deadline = g_get_monotonic_time() + GUESSING_TIME;
    for (gsize i = 0; i < G_N_ELEMENTS(schemes) && address_get(typed, "proxy") == NULL; i++) {
        g_autofree char *text = g_strdup_printf("%s://%s/%s", schemes[i], place, typed->table);
        g_autoptr(Address) address = address_parse(text, NULL);
        g_autoptr(GError) failure = NULL;
        if (address == NULL || g_str_equal(schemes[i], typed->scheme))
            continue;
        if (g_str_has_suffix(schemes[i], "https"))
            address_set_default(address, "ca", address_get(typed, "ca"));
        gint64 timeout = MAX((deadline - g_get_monotonic_time()) / 2, 100 * G_TIME_SPAN_MILLISECOND);
        g_auto(Endpoint) guess = {.address = address, .timeout = timeout, .stop = failed->stop};
        if (reach(&guess, &failure))
            return g_strdup_printf("this port answers as %s; use that address", text);
        /* A login or a certificate stands before the API, and so hides which one it is. */
        if (error_is(failure, FERRY_ERROR_REFUSED) && i > 0 && !g_str_has_prefix(schemes[i], "hbase"))
            return g_str_has_prefix(schemes[i], "rest")
                       ? g_strdup_printf("try %s, or %s://%s/%s", text, schemes[i + 1], place, typed->table)
                       : g_strdup_printf("try %s", text);
    }
    return g_strdup_printf("check that the port is a gateway's: Thrift's is %d and REST's %d by default",
                           THRIFT_PORT, REST_PORT);
}

gboolean endpoint_reach(Endpoint *endpoint, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (reach(endpoint, &failure))
        return TRUE;
    g_autofree char *advice = is_mismatch(failure) ? suggest_address(endpoint) : NULL;
    if (advice != NULL)
        return fail(error, FERRY_ERROR_REFUSED, "%s; %s", failure->message, advice);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* Gateways pass on a message and no class, and call a failed batch retriable whatever its cause. */
static const struct {
    const char *words;
    FerryError code;
} complaints[] = {
    {"RegionTooBusy", FERRY_ERROR_BUSY},
    {"memstore limit", FERRY_ERROR_BUSY},
    {"CallQueueTooBig", FERRY_ERROR_BUSY},
    {"CallDroppedException", FERRY_ERROR_BUSY},
    {"Call queue is full", FERRY_ERROR_BUSY},
    {"ThrottlingException", FERRY_ERROR_BUSY},
    {"NoSuchColumnFamily", FERRY_ERROR_FAILED},
    {"TableNotFound", FERRY_ERROR_FAILED},
    {"NamespaceNotFound", FERRY_ERROR_FAILED},
    {"AccessDenied", FERRY_ERROR_FAILED},
    {"SpaceLimitingException", FERRY_ERROR_FAILED},
    {"Read-only mode", FERRY_ERROR_FAILED},
    {"region is read only", FERRY_ERROR_FAILED},
    {"NotServingRegion", FERRY_ERROR_TRANSIENT},
    {"is not online", FERRY_ERROR_TRANSIENT},
    {"RegionMoved", FERRY_ERROR_TRANSIENT},
    {"UnknownScanner", FERRY_ERROR_TRANSIENT},
    {"Unknown scanner", FERRY_ERROR_TRANSIENT},
    {"OutOfOrderScanner", FERRY_ERROR_TRANSIENT},
    {"ScannerReset", FERRY_ERROR_TRANSIENT},
    {"Connection is null or closed", FERRY_ERROR_TRANSIENT},
    {"exceeds limit of", FERRY_ERROR_REJECTED},
    {"KeyValue size too large", FERRY_ERROR_REJECTED},
    {"FailedSanityCheck", FERRY_ERROR_REJECTED},
    {"Timestamp for KV out of range", FERRY_ERROR_REJECTED},
    {"RequestTooBig", FERRY_ERROR_REJECTED},
    {"ConstraintException", FERRY_ERROR_REJECTED},
    {"DoNotRetryIOException", FERRY_ERROR_DOUBTFUL},
};

gboolean backend_fail_by_wording(const char *complaint, FerryError otherwise, GError **error)
{
    FerryError code = otherwise;
    for (gsize i = G_N_ELEMENTS(complaints); i-- > 0;) {
        if (strstr(complaint, complaints[i].words) != NULL)
            code = complaints[i].code;
    }
    /* What follows the first line is a stack trace. */
    int shown = (int)MIN(strcspn(complaint, "\r\n"), COMPLAINT_SHOWN_BYTES);
    return fail(error, code, "the server says: %.*s", shown, complaint);
}

gboolean backend_check_rows(const KeyRange *range, const Batch *batch, GError **error)
{
    return batch->cells.len == 0 ||
           (key_range_contains(range, batch->cells.at->row) &&
            key_range_contains(range, batch_last(batch)->row)) ||
           fail(error, FERRY_ERROR_GARBLED, "the reply has rows that were not asked for");
}
