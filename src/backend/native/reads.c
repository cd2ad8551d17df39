/* Scans and gets. A page leaves no scanner behind, so each sees the table afresh and none can expire. */
#include "backend/native/calls.h"
#include "backend/native/scanner.h"

#define ROW_PART_BYTES MIB

/* The server counts a cell's size in its own heap, which is less than that in a batch. */
static guint64 reply_bytes_for(gsize batch_bytes)
{
    return MAX(batch_bytes / 3 * 2, 1);
}

static gboolean check_rows(Cells cells, const KeyRange *range, GError **error)
{
    for (gsize i = 1; i < cells.len; i++) {
        if (span_compare(cells.at[i - 1].row, cells.at[i].row) > 0)
            return fail_garbled(error, "rows out of order");
    }
    return cells.len == 0 ||
           (key_range_contains(range, cells.at->row) &&
            key_range_contains(range, cells.at[cells.len - 1].row)) ||
           fail_garbled(error, "rows that were not asked for");
}

/* Reads until there is a whole row, or no room for one, or the region has ended. */
static gboolean scan_region(Session *session, const Location *region, Hb__Scan *scan, Page *page,
                            Batch *batch, GError **error)
{
    g_auto(Scanner) scanner = {0};
    if (!scanner_open(&scanner, session, region, scan, page->rows, error))
        return FALSE;
    while (scanner_has_more(&scanner)) {
        if (!scanner_read(&scanner, page->rows, page->bytes, batch, error))
            return FALSE;
        if (batch->cells.len == 0)
            continue;
        page->last_row_cut = scanner.cells_left > 0 || scanner.partial;
        page->overflowed = page->last_row_cut && batch->bytes >= page->bytes;
        if (!page->last_row_cut || page->overflowed || !cell_same_row(batch->cells.at, batch_last(batch)))
            break;
    }
    return TRUE;
}

gboolean native_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                     Batch *batch, GError **error)
{
    Session *session = (Session *)connection;
    g_auto(WireQuery) wire = {0};
    if (!wire_query_init(&wire, query, error) || !session_load_map(session, FALSE, error))
        return FALSE;
    page->overflowed = page->last_row_cut = FALSE;
    wire.scan.stop = wire_bytes(key_range_stop(range));
    wire.scan.reply_bytes = reply_bytes_for(page->bytes);
    for (Span start = key_range_start(range);;) {
        const Location *region = session_locate(session, start, error);
        wire.scan.start = wire_bytes(start);
        if (region == NULL || !scan_region(session, region, &wire.scan, page, batch, error))
            return FALSE;
        start = key_range_stop(&region->range);
        if (batch->cells.len > 0 || start.len == 0 || !key_before_stop(start, key_range_stop(range)))
            return check_rows(batch->cells, range, error);
    }
}

gboolean native_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error)
{
    Session *session = (Session *)connection;
    Query query = {.until = G_MAXINT64,
                   .versions = 1,
                   .raw = TRUE,
                   .filter = "FirstKeyOnlyFilter() AND KeyOnlyFilter()"};
    g_auto(WireQuery) wire = {0};
    g_autoptr(Batch) batch = batch_new();
    if (!wire_query_init(&wire, &query, error) || !session_load_map(session, FALSE, error))
        return FALSE;
    wire.scan.reversed = wire.scan.includes_stop = TRUE;
    wire.scan.reply_bytes = MIB;
    for (guint i = session->map->len; i-- > 0 && batch->cells.len == 0;) {
        const Location *region = &g_array_index(session->map, Location, i);
        g_auto(KeyRange) part = key_range_copy(range);
        key_range_intersect(&part, &region->range);
        wire.scan.start = wire_bytes(key_range_stop(&part));
        wire.scan.stop = wire_bytes(key_range_start(&part));
        wire.scan.includes_start = wire.scan.start.len == 0;
        if (!key_range_is_empty(&part) &&
            !scan_region(session, region, &wire.scan, &(Page){.rows = 1, .bytes = MIB}, batch, error))
            return FALSE;
    }
    *out_key = batch->cells.len > 0 ? span_to_bytes(batch->cells.at->row) : NULL;
    return TRUE;
}

/* As many of the keys as one call to their region can ask for. */
static gsize count_that_fit(const Location *region, const Hb__Get *get, const Span *keys, gsize count)
{
    gsize each = hb__get__get_packed_size(get) + 16, size = 0, fitting = 0;
    while (fitting < count && key_range_contains(&region->range, keys[fitting]) &&
           (size += each + keys[fitting].len) <= LARGEST_MULTI)
        fitting++;
    return MAX(fitting, 1);
}

/* Lowers `count` to the number of keys that were answered: a server leaves out what passes its own limit. */
static gboolean count_cells(Session *session, const Hb__RegionOutcome *answers, gsize *count,
                            gsize *out_cells, GError **error)
{
    *out_cells = 0;
    for (gsize i = 0; i < answers->n_outcomes; i++) {
        const Hb__Outcome *outcome = answers->outcomes[i];
        if (outcome->exception != NULL && outcome->index > 0 &&
            g_str_has_suffix(outcome->exception->name, "MultiActionResultTooLarge"))
            *count = MIN(*count, outcome->index);
        else if (outcome->exception != NULL)
            return session_fail_with_exception(session, outcome->exception, error);
        else if (outcome->result == NULL || outcome->result->n_inline_cells > 0 || outcome->index >= *count)
            return fail_garbled(error, "a get has no result in the cell block");
        else
            *out_cells += outcome->result->cells;
    }
    return TRUE;
}

static gboolean get_first_keys(Session *session, const Hb__Get *model, const Span *keys, gsize *count,
                               Page *page, Batch *batch, GError **error)
{
    const Location *region = session_locate(session, keys[0], error);
    if (region == NULL)
        return FALSE;
    *count = count_that_fit(region, model, keys, *count);
    g_autofree Hb__Get *gets = g_new(Hb__Get, *count);
    g_autofree Hb__Action *actions = g_new(Hb__Action, *count);
    for (gsize i = 0; i < *count; i++) {
        gets[i] = *model;
        gets[i].row = wire_bytes(keys[i]);
        actions[i] = (Hb__Action)HB__ACTION__INIT;
        actions[i].get = &gets[i];
    }
    gsize cells;
    const Hb__RegionOutcome *answers = call_actions(session, region, actions, *count, (Span){0}, error);
    if (answers == NULL || !count_cells(session, answers, count, &cells, error) ||
        !channel_read_cells(session_channel(session), &cells, page->bytes, batch, error))
        return FALSE;
    page->overflowed = page->last_row_cut = cells > 0;
    return TRUE;
}

gboolean native_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                    GError **error)
{
    Session *session = (Session *)connection;
    g_auto(WireQuery) wire = {0};
    if (!wire_query_init(&wire, query, error) || !session_load_map(session, FALSE, error))
        return FALSE;
    page->overflowed = page->last_row_cut = FALSE;
    for (gsize at = 0, count; at < page->rows && !page->overflowed; at += count) {
        count = page->rows - at;
        if (!get_first_keys(session, &wire.get, keys + at, &count, page, batch, error))
            return FALSE;
    }
    g_auto(KeyRange) asked = {span_to_bytes(keys[0]), key_after(keys[page->rows - 1])};
    return check_rows(batch->cells, &asked, error);
}

gboolean native_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Session *session = (Session *)connection;
    g_auto(WireQuery) wire = {0};
    if (!wire_query_init(&wire, query, error) || !session_load_map(session, FALSE, error))
        return FALSE;
    const Location *region = session_locate(session, row, error);
    wire.scan.start = wire.scan.stop = wire_bytes(row);
    wire.scan.includes_stop = TRUE;
    wire.scan.reply_bytes = ROW_PART_BYTES;
    session->row = g_new0(Scanner, 1);
    return region != NULL && scanner_open(session->row, session, region, &wire.scan, 0, error);
}

gboolean native_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    Scanner *scanner = ((Session *)connection)->row;
    while (batch->bytes < bytes && scanner_has_more(scanner)) {
        if (!scanner_read(scanner, 0, bytes, batch, error))
            return FALSE;
    }
    return TRUE;
}

void native_close_row(Connection *connection)
{
    Session *session = (Session *)connection;
    if (session->row != NULL)
        scanner_end(session->row);
    g_clear_pointer(&session->row, g_free);
}
