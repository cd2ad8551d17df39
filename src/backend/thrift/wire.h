/* Thrift's binary and compact encodings, inline, for the cell lists alone: c_glib's generated structs cost
 * over a microsecond a cell. Readers leave failures in the link; writers need room from link_reserve(). */
#pragma once

#include "backend/thrift/link.h"

#include <thrift/c_glib/protocol/thrift_protocol.h>

enum {
    WIRE_FIELD_ROOM = 16, /* the most that a field takes besides its bytes */
    WIRE_COMPACT_FALSE = 2,
    WIRE_COMPACT_LONG_LIST = 15,
};

typedef struct {
    gint16 id; /* 0 at the start of a struct: the compact encoding counts from the last one */
    ThriftType type;
    gboolean compact_true; /* a compact bool's value is part of its header */
} Field;

static inline guint8 wire_read_byte(Link *link)
{
    guint8 byte;
    link_read(link, &byte, 1);
    return byte;
}

static inline guint64 wire_read_varint(Link *link)
{
    guint64 value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        guint8 byte = wire_read_byte(link);
        value |= (guint64)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    link_fail_garbled(link, "a number without end");
    return 0;
}

static inline gint64 wire_read_i64(Link *link)
{
    guint64 value;
    if (link->compact) {
        value = wire_read_varint(link);
        return (gint64)((value >> 1) ^ (0 - (value & 1)));
    }
    link_read(link, &value, sizeof value);
    return (gint64)GUINT64_FROM_BE(value);
}

/* The length of a binary or a list. */
static inline gsize wire_read_length(Link *link, gsize limit)
{
    guint64 length;
    if (link->compact) {
        length = wire_read_varint(link);
    } else {
        guint32 word;
        link_read(link, &word, sizeof word);
        length = GUINT32_FROM_BE(word);
    }
    if (G_LIKELY(length <= limit))
        return length;
    link_fail_garbled(link, "an impossible length");
    return 0;
}

static inline Span wire_read_span(Link *link, Batch *batch)
{
    gsize len = wire_read_length(link, VALUE_MAX);
    guint8 *bytes = batch_reserve(batch, len);
    link_read(link, bytes, len);
    return (Span){bytes, len};
}

static inline ThriftType wire_type_of_compact(guint8 code)
{
    static const guint8 types[16] = {T_STOP,   T_BOOL, T_BOOL, T_BYTE, T_I16,    T_I32,  T_I64,  T_DOUBLE,
                                     T_STRING, T_LIST, T_SET,  T_MAP,  T_STRUCT, T_VOID, T_VOID, T_VOID};
    return types[code & 0x0F];
}

static inline guint8 wire_compact_code(ThriftType type)
{
    static const guint8 codes[] = {
        [T_BOOL] = 1, [T_I32] = 5, [T_I64] = 6, [T_STRING] = 8, [T_LIST] = 9, [T_STRUCT] = 12};
    return codes[type];
}

/* Returns FALSE at the end of the struct, and after a failure. */
static inline gboolean wire_read_field(Link *link, Field *field)
{
    guint8 head = wire_read_byte(link);
    if (head == T_STOP)
        return FALSE;
    if (link->compact) {
        field->type = wire_type_of_compact(head);
        field->compact_true = (head & 0x0F) != WIRE_COMPACT_FALSE;
        field->id = (gint16)(head >> 4 != 0 ? field->id + (head >> 4) : wire_read_i64(link));
    } else {
        guint16 id;
        link_read(link, &id, sizeof id);
        *field = (Field){.id = (gint16)GUINT16_FROM_BE(id), .type = head};
    }
    return TRUE;
}

static inline gboolean wire_is(const Field *field, gint16 id, ThriftType type)
{
    return field->id == id && field->type == type;
}

static inline gboolean wire_read_bool(Link *link, const Field *field)
{
    return link->compact ? field->compact_true : wire_read_byte(link) != 0;
}

static inline gsize wire_read_map(Link *link)
{
    if (!link->compact)
        link_read_slowly(link, NULL, 2);
    gsize count = wire_read_length(link, G_MAXINT32);
    if (link->compact && count > 0)
        wire_read_byte(link);
    return count;
}

/* The length of a list of structs. */
static inline gsize wire_read_list(Link *link)
{
    guint8 head = wire_read_byte(link);
    if ((link->compact ? wire_type_of_compact(head) : head) != T_STRUCT)
        link_fail_garbled(link, "a list of the wrong type");
    if (link->compact && head >> 4 != WIRE_COMPACT_LONG_LIST)
        return head >> 4;
    return wire_read_length(link, G_MAXINT32);
}

static inline guint8 *wire_put_length(const Link *link, guint8 *at, gsize length)
{
    guint32 word = GUINT32_TO_BE((guint32)length);
    return link->compact ? varint_put(at, length) : (guint8 *)memcpy(at, &word, sizeof word) + sizeof word;
}

/* Fields are written with no gaps, so in the compact encoding each is one after the last. */
static inline guint8 *wire_put_field(const Link *link, guint8 *at, guint8 id, ThriftType type)
{
    if (link->compact) {
        *at++ = 1 << 4 | wire_compact_code(type);
        return at;
    }
    at[0] = (guint8)type;
    at[1] = 0;
    at[2] = id;
    return at + 3;
}

static inline guint8 *wire_put_binary(const Link *link, guint8 *at, guint8 id, Span span)
{
    return span_put(wire_put_length(link, wire_put_field(link, at, id, T_STRING), span.len), span);
}

static inline guint8 *wire_put_i64(const Link *link, guint8 *at, guint8 id, gint64 value)
{
    at = wire_put_field(link, at, id, T_I64);
    if (link->compact)
        return varint_put(at, (guint64)value << 1 ^ (value < 0 ? G_MAXUINT64 : 0));
    guint64 word = GUINT64_TO_BE((guint64)value);
    return (guint8 *)memcpy(at, &word, sizeof word) + sizeof word;
}

/* For a value that is not negative. */
static inline guint8 *wire_put_i32(const Link *link, guint8 *at, guint8 id, gint32 value)
{
    return wire_put_length(link, wire_put_field(link, at, id, T_I32), (gsize)value << link->compact);
}

static inline guint8 *wire_put_bool(const Link *link, guint8 *at, guint8 id, gboolean value)
{
    at = wire_put_field(link, at, id, T_BOOL);
    if (!link->compact)
        *at++ = value != FALSE;
    else if (!value)
        at[-1] = 1 << 4 | WIRE_COMPACT_FALSE;
    return at;
}

/* Thrift1's FAMILY:QUALIFIER. */
static inline guint8 *wire_put_column(const Link *link, guint8 *at, guint8 id, const Cell *cell)
{
    return cell_put_column(
        wire_put_length(link, wire_put_field(link, at, id, T_STRING), cell_column_len(cell)), cell);
}

/* Opens a list of structs. */
static inline guint8 *wire_put_list(const Link *link, guint8 *at, guint8 id, gsize count)
{
    at = wire_put_field(link, at, id, T_LIST);
    *at++ = link->compact ? (guint8)(MIN(count, WIRE_COMPACT_LONG_LIST) << 4 | wire_compact_code(T_STRUCT))
                          : T_STRUCT;
    return link->compact && count < WIRE_COMPACT_LONG_LIST ? at : wire_put_length(link, at, count);
}

static inline guint8 *wire_put_stop(guint8 *at)
{
    *at = T_STOP;
    return at + 1;
}
