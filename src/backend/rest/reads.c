/* Pages, rows by key, and rows in parts. */
#include "backend/rest/ends.h"

/* Only a scanner tells. Any other failure is left to the reads that follow. */
gboolean rest_check_enabled(Client *client, GError **error)
{
    Query query = QUERY_ALL;
    g_auto(KeyRange) range = key_range_of_row((Span){(const guint8 *)"", 1});
    g_autoptr(GBytes) key = NULL;
    return find_first_key(client, (Scan){.query = &query, .range = &range}, &key, NULL) ||
           client_status(client) != 410 || backend_fail_disabled(error);
}

gboolean rest_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                   Batch *batch, GError **error)
{
    Client *client = (Client *)connection;
    Scan scan = {.query = query, .range = range, .rows = page->rows};
    if (!scan_once(client, &scan, page, batch, error))
        return FALSE;
    if (batch->cells.len == 0)
        return confirm_end(client, &scan, error);
    return confirm_start(client, &scan, page, batch, error) && backend_check_rows(range, batch, error);
}

/* Gives the number of keys that one scanner has dealt with, or 0 after a failure. */
static gsize get_some(Client *client, const Query *query, const Span *keys, gsize count, Page *page,
                      Batch *batch, GError **error)
{
    gsize before = batch->cells.len, done = 0;
    g_auto(KeyRange) range = {span_to_bytes(keys[0]), key_after(keys[count - 1])};
    Scan scan = {query, &range, keys, count, FALSE, count, NULL};
    if (!scan_once(client, &scan, page, batch, error))
        return 0;
    if (batch->cells.len == before)
        return confirm_end(client, &scan, error) ? count : 0;
    if (!key_range_contains(&range, batch_last(batch)->row))
        return fail(error, FERRY_ERROR_GARBLED, "the reply has rows that were not asked for");
    while (done < count && span_compare(keys[done], batch_last(batch)->row) <= 0)
        done++;
    return done;
}

gboolean rest_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                  GError **error)
{
    gboolean takes_lists = (connection->endpoint->dialect & DIALECT_KEY_LISTS) != 0;
    page->overflowed = FALSE;
    for (gsize done = 0, count; done < page->rows && !page->overflowed; done += count) {
        count = get_some((Client *)connection, query, keys + done, takes_lists ? page->rows - done : 1, page,
                         batch, error);
        if (count == 0)
            return FALSE;
    }
    return TRUE;
}

/* An old gateway cannot parse the filter, and says so before it looks for the table. */
gboolean rest_takes_key_lists(Client *client)
{
    Query query = QUERY_ALL;
    Span keys[] = {span_of_text("a"), span_of_text("b")};
    g_auto(KeyRange) range = key_range_of_row(keys[0]);
    gboolean takes = create_scanner(client, &(Scan){&query, &range, keys, 2, FALSE, 1, NULL}, NULL) ||
                     client_status(client) != 400;
    close_scanner(client);
    return takes;
}

/* Moves `key` to the first row from `start` on, if there is one before the range's stop. */
static gboolean advance(Client *client, const KeyRange *range, GBytes *start, GBytes **key,
                        gboolean *out_found, GError **error)
{
    Query query = QUERY_ALL;
    KeyRange rest = {start, range->stop};
    GBytes *found = NULL;
    if (!key_range_is_empty(&rest) &&
        !find_first_key(client, (Scan){.query = &query, .range = &rest}, &found, error))
        return FALSE;
    *out_found = found != NULL;
    if (found != NULL) {
        g_bytes_unref(*key);
        *key = found;
    }
    return TRUE;
}

/* A scanner cannot run backwards. So this bisects for the bytes that all the range's keys start with, and
 * then for the highest byte that follows them. */
gboolean rest_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error)
{
    Client *client = (Client *)connection;
    g_autoptr(GBytes) first = NULL;
    gboolean found;
    *out_key = NULL;
    if (!advance(client, range, range->start, &first, &found, error))
        return FALSE;
    if (!found)
        return TRUE;
    g_autoptr(GBytes) last = g_bytes_ref(first);
    Span key = span_of_bytes(first);
    gsize shared = 0;
    for (gsize most = key.len; shared < most;) {
        gsize middle = (shared + most + 1) / 2;
        g_auto(KeyRange) kin = key_range_of_prefix((Span){key.data, middle});
        found = FALSE;
        if (key_range_stop(&kin).len > 0 && !advance(client, range, kin.stop, &last, &found, error))
            return FALSE;
        shared = found ? shared : middle;
        most = found ? middle - 1 : most;
    }

    g_autoptr(GByteArray) guess = g_byte_array_append(g_byte_array_new(), key.data, (guint)shared);
    g_byte_array_append(guess, (const guint8[]){0, 0xFF}, 2);
    for (guint bit = 0x80; bit > 0; bit >>= 1) {
        guess->data[shared] |= bit;
        g_autoptr(GBytes) start = g_bytes_new(guess->data, MIN(shared + 1, ROW_KEY_MAX));
        if (!advance(client, range, start, &last, &found, error))
            return FALSE;
        guess->data[shared] ^= found ? 0 : bit;
    }
    Span beyond = {guess->data, guess->len};
    *out_key = key_range_contains(range, beyond) && beyond.len <= ROW_KEY_MAX ? span_to_bytes(beyond)
                                                                              : g_bytes_ref(last);
    return TRUE;
}

gboolean rest_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Client *client = (Client *)connection;
    g_auto(KeyRange) range = key_range_of_row(row);
    Scan scan = {.query = query, .range = &range, .rows = 1};
    if (!open_scanner(client, &scan, error))
        return FALSE;
    if (client_status(client) == 200)
        return TRUE;
    close_scanner(client);
    gboolean confirmed = confirm_end(client, &scan, error);
    client->reader.ended = TRUE;
    return confirmed;
}

gboolean rest_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    return cell_set_read(&((Client *)connection)->reader, bytes, batch, error);
}

void rest_close_row(Connection *connection)
{
    close_scanner((Client *)connection);
}
