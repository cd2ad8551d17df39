#include "backend/rest/ends.h"

#include "backend/rest/stateless.h"

static gboolean fail_cut_short(GError **error)
{
    return fail(error, FERRY_ERROR_TRANSIENT,
                "the gateway ended a scan although there are more rows; its log has the reason");
}

/* A damaged block stops every scanner alike, and a get may pass it by. So a scanner must come out on the
 * other side: at a row beyond the range, or else at the table's last. */
static gboolean check_range_is_readable(Client *client, const Scan *scan, GError **error)
{
    g_autoptr(GArray) families = query_families(scan->query);
    g_autoptr(GBytes) reached = NULL, last = NULL;
    Query query = QUERY_ALL;
    query.columns = families;
    KeyRange onwards = {scan->range->start, NULL};
    Scan through = {.query = &query, .range = &onwards, .silent_until = scan->range->stop};
    if (key_range_stop(scan->range).len > 0 && !find_first_key(client, through, &reached, error))
        return FALSE;
    if (reached != NULL)
        return TRUE;
    if (!stateless_last_key(client, scan->query, &last, error))
        return FALSE;
    if (last == NULL || !key_range_contains(&onwards, span_of_bytes(last)))
        return TRUE;
    through.silent_until = last;
    return find_first_key(client, through, &reached, error) && (reached != NULL || fail_cut_short(error));
}

gboolean confirm_end(Client *client, const Scan *scan, GError **error)
{
    g_autoptr(GBytes) key = NULL;
    gboolean is_empty;
    if (!stateless_proves_empty(client, scan, &is_empty, error))
        return FALSE;
    if (is_empty)
        return TRUE;
    if (!find_first_key(client, *scan, &key, error))
        return FALSE;
    if (key != NULL)
        return fail_cut_short(error);
    if (scan->query->proves_ends && scan->keys == NULL)
        return check_range_is_readable(client, scan, error);
    return stateless_check_region(client, key_range_start(scan->range), error);
}

gboolean confirm_start(Client *client, const Scan *scan, Page *page, Batch *batch, GError **error)
{
    g_auto(KeyRange) gap = key_range_of(key_range_start(scan->range), batch->cells.at->row);
    g_autoptr(GBytes) missed = NULL;
    Scan before = {.query = scan->query, .range = &gap};
    gboolean is_empty = key_range_is_empty(&gap);
    if ((!is_empty && !stateless_proves_empty(client, &before, &is_empty, error)) ||
        (!is_empty && !find_first_key(client, before, &missed, error)))
        return FALSE;
    if (missed == NULL)
        return TRUE;

    /* That row may just have been written. Looking again after every page would never end where each new row
     * sorts first, so the next page is held against this one key. */
    batch_clear(batch);
    return scan_once(client, scan, page, batch, error) &&
           ((batch->cells.len > 0 && span_compare(batch->cells.at->row, span_of_bytes(missed)) <= 0) ||
            fail(error, FERRY_ERROR_TRANSIENT,
                 "a page lacks its first rows, as when a proxy repeats a request to a scanner"));
}
