#include "engine/pager.h"

#include "core/units.h"

void page_read_clear(PageRead *read)
{
    key_range_clear(&read->covered);
}

static gsize rows_that_fit(const Pager *pager, PageLimit limit)
{
    gsize bytes = limit.bytes > 0 ? MIN(limit.bytes, pager->page_bytes) : pager->page_bytes;
    gsize rows = bytes / MAX(pager->row_bytes, 1);
    return CLAMP(rows, 1, limit.rows > 0 ? MIN(limit.rows, PAGE_MOST_ROWS) : PAGE_MOST_ROWS);
}

gsize pager_rows_per_page(const Pager *pager, PageLimit limit)
{
    gsize trusted = MAX(pager->confidence * PAGE_GROWTH, PAGE_FIRST_ROWS),
          fitting = rows_that_fit(pager, limit);
    return MIN(fitting, limit.trusted_rows > 0 ? MIN(limit.trusted_rows, trusted) : trusted);
}

void pager_learn_from(Pager *pager, const Pager *other)
{
    pager->row_bytes = other->row_bytes;
    pager->row_cells = other->row_cells;
    pager->confidence = other->confidence;
}

/* Estimates rise at once and fall by halves. */
static void learn(Pager *pager, const Batch *batch, gsize rows, const Page *page)
{
    if (rows == 0)
        return;
    gsize bytes = batch->bytes / rows, cells = batch->cells.len / rows;
    pager->row_bytes = MAX(bytes, (bytes + pager->row_bytes) / 2);
    pager->row_cells = MAX(cells, (cells + pager->row_cells) / 2);
    pager->confidence = page->overflowed ? 0 : MAX(pager->confidence, rows);
}

static Page new_page(const Pager *pager, gsize rows, const Attempt *attempt)
{
    /* Size may be why the last try failed. */
    rows >>= MIN(2 * (attempt->timeouts + attempt->backoff.failures / 2), 12);
    return (Page){.rows = MAX(rows, 1), .cells_per_row = pager->row_cells, .bytes = pager->most_bytes};
}

static gboolean scan_once(Pager *pager, const KeyRange *range, gsize rows, gsize least_cells, Page *out_page,
                          Batch *batch, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = pager->table}; attempt_next(&attempt, error);) {
        *out_page = new_page(pager, rows, &attempt);
        out_page->cells_per_row = MAX(out_page->cells_per_row, least_cells);
        batch_clear(batch);
        if (attempt.backend->scan(attempt.connection, &pager->query, range, out_page, batch, &attempt.error))
            return TRUE;
    }
    return FALSE;
}

static void keep_own_rows(const Shard *shard, Batch *batch, GBytes **stop, PageRead *read)
{
    batch->cells = shard_keep_own(shard, batch->cells);
    read->load = load_of(batch->cells);
    if (read->wide && !shard_owns(shard, span_of_bytes(*stop))) {
        g_autoptr(GBytes) wide_row = *stop;
        *stop = key_after(span_of_bytes(wide_row));
        read->wide = FALSE;
    }
}

gboolean pager_read_range(Pager *pager, KeyRange *range, PageLimit limit, Batch *batch, PageRead *out_read,
                          GError **error)
{
    Page page = {0};
    g_autoptr(GBytes) stop = NULL;
    gboolean has_rows = !key_range_is_empty(range);
    *out_read = (PageRead){0};

    /* A row that came in part is read again from its start, so that it is seen at one moment. */
    for (gsize least_cells = 0; has_rows && batch->cells.len == 0 && !out_read->wide;) {
        gsize rows = least_cells > 0 ? 1 : pager_rows_per_page(pager, limit);
        if (!scan_once(pager, range, rows, least_cells, &page, batch, error))
            return FALSE;
        out_read->load = load_of(batch->cells);
        learn(pager, batch, (gsize)out_read->load.rows, &page);
        has_rows = batch->cells.len > 0;
        least_cells = 4 * MAX(batch->cells.len, least_cells);
        g_clear_pointer(&stop, g_bytes_unref);
        if (has_rows)
            stop =
                page.last_row_cut ? span_to_bytes(batch_last(batch)->row) : key_after(batch_last(batch)->row);
        if (page.last_row_cut) {
            batch_drop_last_row(batch);
            out_read->load = load_of(batch->cells);
        }
        out_read->wide = page.overflowed && batch->cells.len == 0;
    }
    out_read->full = page.overflowed || (gsize)out_read->load.rows + 1 >= rows_that_fit(pager, limit);
    if (shard_goes_by_hash(&pager->table->shard))
        keep_own_rows(&pager->table->shard, batch, &stop, out_read);
    out_read->more = key_range_take_head(range, span_of_bytes(stop), &out_read->covered);
    return TRUE;
}

static gsize count_keys_read(const Span *keys, const Page *page, Batch *batch)
{
    if (!page->overflowed)
        return page->rows;
    Span last = batch_last(batch)->row;
    gsize count = 0;
    while (count < page->rows && span_compare(keys[count], last) < !page->last_row_cut)
        count++;
    if (page->last_row_cut)
        batch_drop_last_row(batch);
    return count;
}

gboolean pager_read_keys(Pager *pager, const Span *keys, gsize *count, Batch *batch, GError **error)
{
    gsize rows = pager_rows_per_page(pager, (PageLimit){.rows = MIN(*count, BATCH_MOST_ROWS)}),
          request_bytes = 0;
    gsize overhead = 128 + (pager->query.filter != NULL ? strlen(pager->query.filter) : 0) +
                     (pager->query.columns != NULL ? pager->query.columns->len * 128 : 0);
    for (gsize i = 0; i < rows; i++) {
        request_bytes += keys[i].len + overhead;
        if (request_bytes > pager->table->endpoint.max_request)
            rows = MAX(i, 1);
    }

    for (g_auto(Attempt) attempt = {.table = pager->table}; attempt_next(&attempt, error);) {
        Page page = new_page(pager, rows, &attempt);
        batch_clear(batch);
        if (attempt.backend->get(attempt.connection, &pager->query, keys, &page, batch, &attempt.error)) {
            learn(pager, batch, cells_count_rows(batch->cells), &page);
            /* Rows that are not there are evidence of size too. */
            pager->confidence = page.overflowed ? 0 : MAX(pager->confidence, page.rows / 4 + 1);
            *count = count_keys_read(keys, &page, batch);
            return TRUE;
        }
    }
    return FALSE;
}

gboolean pager_finds_rows(const Pager *model, const KeyRange *range, gboolean *out_has_rows, GError **error)
{
    Pager *pager = &(Pager){.table = model->table, .query = model->query, .most_bytes = MIB};
    g_autoptr(Batch) batch = batch_new();
    Page page;
    if (!key_range_is_empty(range) && !scan_once(pager, range, 1, 0, &page, batch, error))
        return FALSE;
    *out_has_rows = batch->cells.len > 0;
    return TRUE;
}

gboolean table_has_rows(Table *table, const KeyRange *range, gboolean *out_has_rows, GError **error)
{
    return pager_finds_rows(&(Pager){.table = table, .query = {.until = G_MAXINT64, .versions = 1}}, range,
                            out_has_rows, error);
}
