#include "engine/files/file_table.h"

#include "engine/files/sieve.h"

/* Of files without a manifest, so much goes into each region of a new table. */
#define REGION_BYTES ((gint64)1 << 30)

typedef struct {
    Connection head;
    const FileTable *files;
    Cursor *cursor;
    Cells ahead;
    Sieve sieve;
    gboolean takes_all; /* the query would pass every cell */
    GBytes *open_row;
} Reading;

static Connection *files_connect(const Endpoint *endpoint, G_GNUC_UNUSED guint turn,
                                 G_GNUC_UNUSED GError **error)
{
    Reading reading = {.head = {endpoint, endpoint->timeout, FALSE}, .files = endpoint->detail};
    return g_memdup2(&reading, sizeof reading);
}

static void files_disconnect(Connection *connection)
{
    Reading *reading = (Reading *)connection;
    g_clear_pointer(&reading->cursor, cursor_free);
    sieve_clear(&reading->sieve);
    g_bytes_unref(reading->open_row);
    g_free(reading);
}

static gboolean files_describe(Connection *connection, Schema **out_schema, G_GNUC_UNUSED GError **error)
{
    *out_schema = schema_ref(((Reading *)connection)->files->schema);
    return TRUE;
}

static void add_region(GArray *regions, Span start)
{
    Region region = {.range = key_range_of(start, (Span){0}), .host = g_strdup("")};
    if (regions->len > 0)
        key_range_intersect(&g_array_index(regions, Region, regions->len - 1).range,
                            &(KeyRange){NULL, region.range.start});
    g_array_append_val(regions, region);
}

static int compare_pieces(gconstpointer a, gconstpointer b)
{
    return span_compare((*(Piece *const *)a)->first_row, (*(Piece *const *)b)->first_row);
}

static gboolean files_list_regions(Connection *connection, GArray *regions, G_GNUC_UNUSED GError **error)
{
    const FileTable *files = ((Reading *)connection)->files;
    const Manifest *manifest = files->input->manifest;
    add_region(regions, (Span){0});
    for (guint i = 0; manifest != NULL && i < manifest->split_keys->len; i++)
        add_region(regions, span_of_bytes(manifest->split_keys->pdata[i]));
    if (manifest != NULL)
        return TRUE;

    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    for (guint l = 0; l < files->runs->layers->len; l++) {
        const Run *layer = files->runs->layers->pdata[l];
        for (guint i = 0; i < layer->pieces->len; i++)
            g_ptr_array_add(pieces, &g_array_index(layer->pieces, Piece, i));
    }
    g_ptr_array_sort(pieces, compare_pieces);
    gint64 gathered = 0;
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = pieces->pdata[i];
        if (gathered >= REGION_BYTES && compare_pieces(&pieces->pdata[i - 1], &piece) < 0) {
            add_region(regions, piece->first_row);
            gathered = 0;
        }
        gathered += (gint64)piece->size;
    }
    return TRUE;
}

static gboolean seek(Reading *reading, const Query *query, Span row, GError **error)
{
    const Runs *runs = reading->files->runs;
    if (reading->cursor == NULL)
        reading->cursor = cursor_new(runs, 0, runs->layers->len);
    reading->ahead = (Cells){0};
    const Manifest *manifest = reading->files->input->manifest;
    gboolean all_are_visible =
        reading->files->census.markers == 0 && (manifest == NULL || !manifest->selection->raw);
    reading->takes_all = all_are_visible && query->since == 0 && query->until == G_MAXINT64 &&
                         query->versions == G_MAXINT32 &&
                         (query->columns == NULL || query->columns->len == 0);
    sieve_start(&reading->sieve, query, reading->files->schema);
    return cursor_seek(reading->cursor, row, error);
}

static inline void copy_cell(Batch *batch, Cell *cell, const Cell *same_row)
{
    guint8 *at = batch_reserve(batch, cell->family.len + cell->qualifier.len + cell->value.len);
    cell->row = same_row != NULL ? same_row->row : batch_keep(batch, cell->row);
    for (Span **part = (Span *[]){&cell->family, &cell->qualifier, &cell->value, NULL}; *part != NULL;
         part++) {
        Span original = **part;
        (*part)->data = at;
        at = put_span(at, original);
    }
    batch_add(batch, cell);
}

/* Appends the cells before `stop`, until the page is full. */
static gboolean read_on(Reading *reading, Span stop, Page *page, Batch *batch, GError **error)
{
    const FileTable *files = reading->files;
    const guint8 *row_before_stop = NULL;
    for (gsize rows = 0;; cells_take(&reading->ahead, 1)) {
        if (reading->ahead.len == 0) {
            row_before_stop = NULL;
            if (!cursor_next(reading->cursor, &reading->ahead, error))
                return FALSE;
        }
        if (reading->ahead.len == 0)
            return TRUE;
        Cell cell = *reading->ahead.at;
        const Cell *last = batch_last(batch);
        if ((row_before_stop == NULL || cell.row.data != row_before_stop) && !key_before_stop(cell.row, stop))
            return TRUE;
        gboolean same_row = last != NULL && cell_same_row(last, &cell);
        row_before_stop = cell.row.data;
        if (!same_row && rows == page->rows)
            return TRUE;
        if (last != NULL && batch->bytes >= page->bytes) {
            page->overflowed = TRUE;
            page->last_row_cut = same_row;
            return TRUE;
        }
        if (files->unstamped)
            cell.timestamp = files->stamp;
        if (reading->takes_all || sieve_passes(&reading->sieve, &cell)) {
            rows += !same_row;
            copy_cell(batch, &cell, same_row ? last : NULL);
        }
    }
}

static gboolean files_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                           Batch *batch, GError **error)
{
    Reading *reading = (Reading *)connection;
    batch_expect(batch, MIN(page->rows * page->cells_per_row, page->bytes / sizeof(Cell)));
    return seek(reading, query, key_range_start(range), error) &&
           read_on(reading, key_range_stop(range), page, batch, error);
}

static gboolean files_get(Connection *connection, const Query *query, const Span *keys, Page *page,
                          Batch *batch, GError **error)
{
    for (gsize i = 0; i < page->rows && !page->overflowed; i++) {
        g_autoptr(GBytes) after = key_after(keys[i]);
        if (!seek((Reading *)connection, query, keys[i], error) ||
            !read_on((Reading *)connection, span_of_bytes(after), page, batch, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean files_last_key(Connection *connection, const KeyRange *range, GBytes **out_key,
                               G_GNUC_UNUSED GError **error)
{
    const GPtrArray *layers = ((Reading *)connection)->files->runs->layers;
    Span last = {0};
    for (guint l = 0; l < layers->len; l++) {
        const Run *layer = layers->pdata[l];
        Span key = span_of_bytes(layer->last_row);
        if (!key_before_stop(key, key_range_stop(range)))
            key = g_array_index(layer->pieces, Piece, run_find_piece(layer, key_range_stop(range))).first_row;
        if (key_range_contains(range, key) && span_compare(key, last) > 0)
            last = key;
    }
    *out_key = last.len > 0 ? span_to_bytes(last) : NULL;
    return TRUE;
}

static gboolean files_open_row(Connection *connection, const Query *query, Span row, GError **error)
{
    Reading *reading = (Reading *)connection;
    g_bytes_unref(reading->open_row);
    reading->open_row = key_after(row);
    return seek(reading, query, row, error);
}

static gboolean files_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error)
{
    Reading *reading = (Reading *)connection;
    Page page = {.rows = G_MAXSIZE, .bytes = MAX(bytes, batch->bytes + 1)};
    return read_on(reading, span_of_bytes(reading->open_row), &page, batch, error);
}

static void files_close_row(Connection *connection)
{
    g_clear_pointer(&((Reading *)connection)->open_row, g_bytes_unref);
}

static const Backend files_backend = {
    .scheme = "file",
    .connect = files_connect,
    .disconnect = files_disconnect,
    .describe = files_describe,
    .list_regions = files_list_regions,
    .scan = files_scan,
    .get = files_get,
    .last_key = files_last_key,
    .open_row = files_open_row,
    .read_row = files_read_row,
    .close_row = files_close_row,
};

static void file_table_free(gpointer data)
{
    FileTable *files = data;
    runs_free(files->runs);
    input_free(files->input);
    census_clear(&files->census);
    schema_unref(files->schema);
    g_free(files->digest);
    g_free(files);
}

Table *file_table_open(const char *role, const Address *address, const Job *job, GError **error)
{
    const FileSettings *settings = &job->settings->files;
    Input *input = input_open(address->location, &settings->read, job->stop, error);
    if (input == NULL || !input_check_one_table(input, error)) {
        g_clear_pointer(&input, input_free);
        return NULL;
    }
    FileTable files = {
        .input = input, .runs = runs_new(input, settings->scratch, job->stop), .census = census_new()};
    return table_of_endpoint(role,
                             &(Endpoint){.backend = &files_backend,
                                         .address = address,
                                         .stop = job->stop,
                                         .capabilities = CAN_SHOW_MARKERS,
                                         .max_request = G_MAXSIZE,
                                         .detail = g_memdup2(&files, sizeof files),
                                         .free_detail = file_table_free},
                             job->settings->retry_for);
}

FileTable *table_files(const Table *table)
{
    return table != NULL && table->endpoint.backend == &files_backend ? table->endpoint.detail : NULL;
}
