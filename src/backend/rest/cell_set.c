#include "backend/rest/cell_set.h"

/* A field's number and wire type. */
enum {
    TAG_ROWS = 1 << 3 | 2,
    TAG_KEY = 1 << 3 | 2,
    TAG_CELLS = 2 << 3 | 2,
    TAG_COLUMN = 2 << 3 | 2,
    TAG_TIMESTAMP = 3 << 3 | 0,
    TAG_VALUE = 4 << 3 | 2,
};

void cell_set_begin(CellSetReader *reader, NextPiece next, gpointer source)
{
    memset(reader, 0, offsetof(CellSetReader, row));
    reader->next = next;
    reader->source = source;
}

static void fail_garbled(CellSetReader *reader, const char *what)
{
    if (reader->error == NULL)
        ferry_set_error(&reader->error, FERRY_ERROR_GARBLED, "the reply is not a valid cell set: %s", what);
    reader->unread.len = 0;
}

/* Returns FALSE at the body's end too. */
static inline gboolean has_more(CellSetReader *reader)
{
    if (G_UNLIKELY(reader->unread.len == 0) && reader->error == NULL &&
        !reader->next(reader->source, &reader->unread, &reader->error))
        reader->unread.len = 0;
    return reader->unread.len > 0;
}

/* Skips them if `into` is NULL. */
static inline void read_bytes(CellSetReader *reader, guint8 *into, gsize len)
{
    while (len > 0 && has_more(reader)) {
        Span part = {reader->unread.data, MIN(len, reader->unread.len)};
        into = into != NULL ? span_put(into, part) : NULL;
        reader->unread = (Span){part.data + part.len, reader->unread.len - part.len};
        reader->position += part.len;
        len -= part.len;
    }
    if (G_UNLIKELY(len > 0))
        fail_garbled(reader, "it is cut short");
}

static inline guint64 read_varint(CellSetReader *reader)
{
    guint64 value = 0;
    for (int shift = 0; shift < 64 && has_more(reader); shift += 7) {
        guint8 byte = *reader->unread.data++;
        reader->unread.len--;
        reader->position++;
        value |= (guint64)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_garbled(reader, "a number without end");
    return 0;
}

/* The length of a field inside a message that ends at `end`. */
static inline gsize read_length(CellSetReader *reader, guint64 end, gsize limit)
{
    guint64 len = read_varint(reader);
    if (G_LIKELY(len <= limit && reader->position + len <= end))
        return len;
    fail_garbled(reader, "an impossible length");
    return 0;
}

static void skip_field(CellSetReader *reader, guint64 tag, guint64 end)
{
    if ((tag & 7) == 0)
        read_varint(reader);
    else if ((tag & 7) == 2)
        read_bytes(reader, NULL, read_length(reader, end, G_MAXINT32));
    else
        fail_garbled(reader, "a field of unknown type");
}

static inline Span read_span(CellSetReader *reader, guint64 end, Batch *batch)
{
    gsize len = read_length(reader, end, VALUE_MAX);
    guint8 *bytes = batch_reserve(batch, len);
    read_bytes(reader, bytes, len);
    return (Span){bytes, len};
}

static Span keep_row(CellSetReader *reader, Batch *batch)
{
    Span row = {reader->row, reader->row_len};
    const Cell *last = batch_last(batch);
    if (last != NULL && reader->row_is_kept)
        return last->row;
    if (row.len == 0 || (last != NULL && span_compare(last->row, row) >= 0))
        fail_garbled(reader, "rows out of order");
    reader->row_is_kept = TRUE;
    return batch_keep(batch, row);
}

static void read_cell(CellSetReader *reader, Batch *batch)
{
    gsize len = read_length(reader, reader->row_end, G_MAXINT32);
    guint64 end = reader->position + len;
    /* The gateway leaves out a timestamp that is the highest. */
    Cell cell = {
        .row = keep_row(reader, batch), .value = span_of_text(""), .timestamp = G_MAXINT64, .type = CELL_PUT};
    Span column = {0};
    while (reader->position < end && reader->error == NULL) {
        guint64 tag = read_varint(reader);
        if (tag == TAG_COLUMN)
            column = read_span(reader, end, batch);
        else if (tag == TAG_TIMESTAMP)
            cell.timestamp = (gint64)read_varint(reader);
        else if (tag == TAG_VALUE)
            cell.value = read_span(reader, end, batch);
        else
            skip_field(reader, tag, end);
    }
    if (reader->error != NULL || reader->position != end || !cell_set_column(&cell, column) ||
        cell.timestamp < 0)
        fail_garbled(reader, "an incomplete cell");
    else
        batch_add(batch, &cell);
}

static void read_row_field(CellSetReader *reader, Batch *batch)
{
    guint64 tag = read_varint(reader);
    if (tag == TAG_CELLS) {
        read_cell(reader, batch);
    } else if (tag == TAG_KEY) {
        reader->row_len = read_length(reader, reader->row_end, sizeof reader->row);
        reader->row_is_kept = FALSE;
        read_bytes(reader, reader->row, reader->row_len);
    } else {
        skip_field(reader, tag, reader->row_end);
    }
}

static void read_set_field(CellSetReader *reader)
{
    guint64 tag = read_varint(reader);
    if (tag != TAG_ROWS) {
        skip_field(reader, tag, G_MAXINT64);
        return;
    }
    gsize len = read_length(reader, G_MAXINT64, G_MAXINT32);
    reader->row_end = reader->position + len;
    reader->row_len = 0;
    reader->row_is_kept = FALSE;
}

gboolean cell_set_read(CellSetReader *reader, gsize bytes, Batch *batch, GError **error)
{
    gsize before = batch->cells.len;
    while (reader->error == NULL && !reader->ended) {
        gboolean in_row = cell_set_is_in_row(reader);
        if (!in_row && !has_more(reader))
            reader->ended = TRUE;
        else if (batch->bytes >= bytes && batch->cells.len > before)
            break;
        else if (in_row)
            read_row_field(reader, batch);
        else
            read_set_field(reader);
    }
    if (reader->error == NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&reader->error));
    return FALSE;
}

static inline gsize varint_len(guint64 value)
{
    return (g_bit_storage(value) + 6) / 7;
}

static inline gsize field_len(gsize len)
{
    return 1 + varint_len(len) + len;
}

static inline gsize cell_len(const Cell *cell)
{
    return field_len(cell_column_len(cell)) + 1 + varint_len((guint64)cell->timestamp) +
           field_len(cell->value.len);
}

static inline guint8 *put_head(guint8 *at, guint8 tag, guint64 number)
{
    *at = tag;
    return varint_put(at + 1, number);
}

void cell_set_write(GByteArray *message, const Cell *const *cells, gsize count)
{
    g_byte_array_set_size(message, 0);
    for (gsize first = 0, end; first < count; first = end) {
        end = first + row_length(cells + first, count - first);
        gsize len = field_len(cells[first]->row.len), start = message->len;
        for (gsize i = first; i < end; i++)
            len += field_len(cell_len(cells[i]));
        guint8 *at = g_byte_array_set_size(message, (guint)(start + field_len(len)))->data + start;
        at = span_put(put_head(put_head(at, TAG_ROWS, len), TAG_KEY, cells[first]->row.len),
                      cells[first]->row);
        for (gsize i = first; i < end; i++) {
            const Cell *cell = cells[i];
            at = put_head(at, TAG_CELLS, cell_len(cell));
            at = cell_put_column(put_head(at, TAG_COLUMN, cell_column_len(cell)), cell);
            at = put_head(at, TAG_TIMESTAMP, (guint64)cell->timestamp);
            at = span_put(put_head(at, TAG_VALUE, cell->value.len), cell->value);
        }
    }
}
