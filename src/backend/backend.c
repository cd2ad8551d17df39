/* What all back ends make of a server's complaints and replies. */
#include "backend/backend.h"

enum {
    COMPLAINT_SHOWN_BYTES = 400,
};

/* Gateways pass on a message and no class, and call a failed batch retriable whatever its cause. */
static const struct {
    const char *words;
    FerryError code;
} complaints[] = {
    {"RegionTooBusy", FERRY_ERROR_BUSY},
    {"memstore limit", FERRY_ERROR_BUSY},
    {"CallQueueTooBig", FERRY_ERROR_BUSY},
    {"Call queue is full", FERRY_ERROR_BUSY},
    {"CallDroppedException", FERRY_ERROR_BUSY},
    {"Busy Server!", FERRY_ERROR_BUSY},
    {"ThrottlingException", FERRY_ERROR_BUSY},
    {"NoSuchColumnFamily", FERRY_ERROR_FAILED},
    {"TableNotFound", FERRY_ERROR_FAILED},
    {"NamespaceNotFound", FERRY_ERROR_UNREADY},
    {"NamespaceExistException", FERRY_ERROR_UNREADY},
    {"TableExistsException", FERRY_ERROR_UNREADY},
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

void backend_add_region(GArray *regions, Region region)
{
    gboolean is_replica = regions->len > 0 &&
                          span_equal(key_range_start(&g_array_index(regions, Region, regions->len - 1).range),
                                     key_range_start(&region.range));
    g_array_append_val(regions, region);
    if (is_replica)
        g_array_remove_index(regions, regions->len - 1);
}
