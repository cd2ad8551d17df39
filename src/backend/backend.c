#include "backend/backend.h"

#include "backend/thrift/thrift2.h"

enum {
    COMPLAINT_SHOWN_BYTES = 400,
};

static const Backend *const backends[] = {&thrift2_backend};

const Backend *backend_find(const char *scheme, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(backends); i++) {
        if (g_str_equal(backends[i]->scheme, scheme))
            return backends[i];
        g_string_append_printf(known, "%s%s://", i > 0 ? ", " : "", backends[i]->scheme);
    }
    ferry_set_error(error, FERRY_ERROR_USAGE, "addresses starting %s:// are not supported; use %s", scheme,
                    known->str);
    return NULL;
}

/* Gateways pass on a message and no class, and call a failed batch retriable whatever its cause. */
static const struct {
    const char *words;
    FerryError code;
} complaints[] = {
    {"RegionTooBusy", FERRY_ERROR_BUSY},
    {"memstore limit", FERRY_ERROR_BUSY},
    {"CallQueueTooBig", FERRY_ERROR_BUSY},
    {"Call queue is full", FERRY_ERROR_BUSY},
    {"ThrottlingException", FERRY_ERROR_BUSY},
    {"NoSuchColumnFamily", FERRY_ERROR_FAILED},
    {"TableNotFound", FERRY_ERROR_FAILED},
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
    {"ConstraintException", FERRY_ERROR_REJECTED},
    {"DoNotRetryIOException", FERRY_ERROR_DOUBTFUL},
};

gboolean backend_fail_with_complaint(const char *complaint, gboolean may_retry, GError **error)
{
    FerryError code = may_retry ? FERRY_ERROR_TRANSIENT : FERRY_ERROR_DOUBTFUL;
    for (gsize i = G_N_ELEMENTS(complaints); i-- > 0;) {
        if (strstr(complaint, complaints[i].words) != NULL)
            code = complaints[i].code;
    }
    /* What follows the first line is a stack trace. */
    int shown = (int)MIN(strcspn(complaint, "\n"), COMPLAINT_SHOWN_BYTES);
    return fail(error, code, "the server says: %.*s", shown, complaint);
}
