/* Written by hand, because protobuf-c would allocate and copy each field of each cell. */
#include "format/result.h"

#include "core/keyvalue.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

/* Field numbers with their wire types. */
enum {
    TAG_CELL = 1 << 3 | WIRE_BYTES,
    TAG_ROW = 1 << 3 | WIRE_BYTES,
    TAG_FAMILY = 2 << 3 | WIRE_BYTES,
    TAG_QUALIFIER = 3 << 3 | WIRE_BYTES,
    TAG_TIMESTAMP = 4 << 3 | WIRE_VARINT,
    TAG_TYPE = 5 << 3 | WIRE_VARINT,
    TAG_VALUE = 6 << 3 | WIRE_BYTES,
    TAG_TAGS = 7 << 3 | WIRE_BYTES,
};

typedef struct {
    guint64 tag, number;
    Span bytes;
} Field;

static inline gboolean take_field(Span *from, Field *out)
{
    if (!take_varint(from, &out->tag))
        return FALSE;
    switch (out->tag & 7) {
    case WIRE_VARINT:
        return take_varint(from, &out->number);
    case WIRE_BYTES:
        return take_varint(from, &out->number) && take_span(from, out->number, &out->bytes);
    case WIRE_FIXED64:
        return take_span(from, 8, &out->bytes);
    case WIRE_FIXED32:
        return take_span(from, 4, &out->bytes);
    default:
        return FALSE;
    }
}

/* Cells of a row share its bytes, which makes them quick to compare. */
static inline void add_cell(Batch *batch, Cell *cell)
{
    const Cell *last = batch_last(batch);
    if (last != NULL && cell_same_row(last, cell))
        cell->row = last->row;
    batch_add(batch, cell);
}

static inline gboolean take_tag(Span *from, guint8 tag)
{
    return from->len > 0 && from->data[0] == tag && take_span(from, 1, &(Span){0});
}

static inline gboolean take_bytes(Span *from, guint8 tag, Span *out)
{
    guint64 len;
    return take_tag(from, tag) && take_varint(from, &len) && take_span(from, len, out);
}

/* Every writer puts these six first and in this order. A straight run through them is the quickest. */
static inline void take_usual_fields(Span *message, Cell *cell)
{
    Span rest = *message;
    guint64 timestamp, type;
    if (take_bytes(&rest, TAG_ROW, &cell->row) && take_bytes(&rest, TAG_FAMILY, &cell->family) &&
        take_bytes(&rest, TAG_QUALIFIER, &cell->qualifier) && take_tag(&rest, TAG_TIMESTAMP) &&
        take_varint(&rest, &timestamp) && take_tag(&rest, TAG_TYPE) && take_varint(&rest, &type) &&
        take_bytes(&rest, TAG_VALUE, &cell->value)) {
        cell->timestamp = (gint64)timestamp;
        cell->type = (guint8)MIN(type, G_MAXUINT8);
        *message = rest;
    }
}

static gboolean decode_cell(Span message, Batch *batch, gint64 *tagged_cells)
{
    Cell cell = {.timestamp = -1};
    TagFindings tags = 0;
    take_usual_fields(&message, &cell);
    for (Field field = {0}; message.len > 0;) {
        if (!take_field(&message, &field))
            return FALSE;
        if (field.tag == TAG_ROW)
            cell.row = field.bytes;
        else if (field.tag == TAG_FAMILY)
            cell.family = field.bytes;
        else if (field.tag == TAG_QUALIFIER)
            cell.qualifier = field.bytes;
        else if (field.tag == TAG_TIMESTAMP)
            cell.timestamp = (gint64)field.number;
        else if (field.tag == TAG_TYPE)
            cell.type = (guint8)MIN(field.number, G_MAXUINT8);
        else if (field.tag == TAG_VALUE)
            cell.value = field.bytes;
        else if (field.tag == TAG_TAGS)
            tags = tags_parse(field.bytes, &cell);
        else
            return FALSE;
    }
    *tagged_cells += (tags & TAGS_GUARD) != 0;
    add_cell(batch, &cell);
    return !(tags & TAGS_MALFORMED);
}

static gboolean decode_key_value(Span bytes, Batch *batch)
{
    Cell cell = {0};
    guint64 key_len, value_len;
    Span key;
    if (!take_integer(&bytes, 4, &key_len) || !take_integer(&bytes, 4, &value_len) ||
        !take_span(&bytes, key_len, &key) || bytes.len != value_len || !key_parse(key, &cell))
        return FALSE;
    cell.value = bytes;
    add_cell(batch, &cell);
    return TRUE;
}

gboolean result_is_of_0_94(Span value)
{
    guint64 len;
    return take_integer(&value, 4, &len) && len == value.len;
}

gboolean result_decode(Span value, Batch *batch, gint64 *tagged_cells)
{
    guint64 len;
    if (result_is_of_0_94(value) && take_integer(&value, 4, &len)) {
        for (Span key_value; value.len > 0;) {
            if (!take_counted(&value, 4, &key_value) || !decode_key_value(key_value, batch))
                return FALSE;
        }
        return TRUE;
    }
    if (!take_varint(&value, &len) || len != value.len)
        return FALSE;
    for (Field field = {0}; value.len > 0;) {
        if (!take_field(&value, &field) ||
            (field.tag == TAG_CELL && !decode_cell(field.bytes, batch, tagged_cells)))
            return FALSE;
    }
    return TRUE;
}

static inline gsize field_size(gsize len)
{
    return 1 + varint_size(len) + len;
}

static inline gsize message_size(const Cell *cell)
{
    return field_size(cell->row.len) + field_size(cell->family.len) + field_size(cell->qualifier.len) + 1 +
           varint_size((guint64)cell->timestamp) + 2 + field_size(cell->value.len) +
           (cell->ttl != 0 ? field_size(TTL_TAG_BYTES) : 0);
}

static inline guint8 *put_number(guint8 *at, guint8 tag, guint64 number)
{
    *at = tag;
    return put_varint(at + 1, number);
}

static inline guint8 *put_bytes(guint8 *at, guint8 tag, Span bytes)
{
    return put_span(put_number(at, tag, bytes.len), bytes);
}

void result_encode(Cells cells, GString *out)
{
    gsize size = 0;
    for (gsize i = 0; i < cells.len; i++)
        size += field_size(message_size(&cells.at[i]));
    guint8 *at = put_varint(buffer_room(out, size + VARINT_MOST_BYTES), size);
    for (const Cell *cell = cells.at; cell < cells.at + cells.len; cell++) {
        at = put_number(at, TAG_CELL, message_size(cell));
        at = put_bytes(at, TAG_ROW, cell->row);
        at = put_bytes(at, TAG_FAMILY, cell->family);
        at = put_bytes(at, TAG_QUALIFIER, cell->qualifier);
        at = put_number(at, TAG_TIMESTAMP, (guint64)cell->timestamp);
        at = put_number(at, TAG_TYPE, cell->type);
        at = put_bytes(at, TAG_VALUE, cell->value);
        /* The field's tag and length take the place of the tags' own length. */
        if (cell->ttl != 0) {
            tags_store(at, cell);
            at = put_number(at, TAG_TAGS, TTL_TAG_BYTES) + TTL_TAG_BYTES;
        }
    }
    buffer_end_at(out, at);
}
