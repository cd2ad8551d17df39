/* The integers of Hadoop's and HBase's files. Readers take from the head of a span, and return FALSE if it
 * is too short. Writers append to a GString, which serves as a byte buffer and need not end in a NUL. */
#pragma once

#include "core/span.h"

enum {
    VARINT_MOST_BYTES = 10,
};

static inline Span span_of_buffer(const GString *buffer)
{
    return (Span){(const guint8 *)buffer->str, buffer->len};
}

static inline gboolean span_starts_with(Span span, const char *prefix, gsize len)
{
    return span.len >= len && memcmp(span.data, prefix, len) == 0;
}

static inline gboolean take_span(Span *from, guint64 len, Span *out)
{
    if (len > from->len)
        return FALSE;
    *out = (Span){from->data, len};
    if (len > 0)
        *from = (Span){from->data + len, from->len - len};
    return TRUE;
}

/* Big-endian, of up to 8 bytes. */
static inline gboolean take_integer(Span *from, gsize width, guint64 *out)
{
    Span bytes;
    if (!take_span(from, width, &bytes))
        return FALSE;
    *out = 0;
    for (gsize i = 0; i < width; i++)
        *out = *out << 8 | bytes.data[i];
    return TRUE;
}

/* Bytes after their big-endian length. */
static inline gboolean take_counted(Span *from, gsize width, Span *out)
{
    guint64 len;
    return take_integer(from, width, &len) && take_span(from, len, out);
}

/* Protocol buffers' kind. */
static inline gboolean take_varint(Span *from, guint64 *out)
{
    guint64 value = 0;
    if (G_LIKELY(from->len > 0 && from->data[0] < 0x80)) {
        *out = from->data[0];
        *from = (Span){from->data + 1, from->len - 1};
        return TRUE;
    }
    for (gsize i = 0; i < from->len && i < VARINT_MOST_BYTES; i++) {
        value |= (guint64)(from->data[i] & 0x7F) << 7 * i;
        if (from->data[i] < 0x80) {
            *from = (Span){from->data + i + 1, from->len - i - 1};
            *out = value;
            return TRUE;
        }
    }
    return FALSE;
}

/* Hadoop's kind. */
static inline gboolean take_vint(Span *from, gint64 *out)
{
    guint64 first, rest;
    if (!take_integer(from, 1, &first))
        return FALSE;
    gboolean negative = first < 0x88;
    if (first < 0x80 || first >= 0x90)
        *out = (gint64)first - (first < 0x80 ? 0 : 0x100);
    else if (take_integer(from, (negative ? 0x88 : 0x90) - first, &rest))
        *out = (gint64)(negative ? ~rest : rest);
    else
        return FALSE;
    return TRUE;
}

/* Room for `len` bytes at the buffer's end. The caller adds what it has used to `buffer->len`. */
static inline guint8 *buffer_room(GString *buffer, gsize len)
{
    gsize used = buffer->len;
    if (G_UNLIKELY(used + len >= buffer->allocated_len))
        g_string_set_size(buffer, used + len)->len = used;
    return (guint8 *)buffer->str + used;
}

/* Ends the buffer at a place within the room that buffer_room() gave. */
static inline void buffer_end_at(GString *buffer, const guint8 *end)
{
    buffer->len = (gsize)(end - (const guint8 *)buffer->str);
}

static inline guint8 *put_span(guint8 *at, Span span)
{
    if (span.len > 0)
        memcpy(at, span.data, span.len);
    return at + span.len;
}

static inline guint8 *put_integer(guint8 *at, gsize width, guint64 value)
{
    for (gsize i = width; i-- > 0;)
        *at++ = (guint8)(value >> 8 * i);
    return at;
}

static inline gsize varint_size(guint64 value)
{
    return (gsize)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static inline guint8 *put_varint(guint8 *at, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (guint8)(value | 0x80);
    *at = (guint8)value;
    return at + 1;
}

static inline void append_span(GString *buffer, Span span)
{
    buffer_end_at(buffer, put_span(buffer_room(buffer, span.len), span));
}

static inline void append_integer(GString *buffer, gsize width, guint64 value)
{
    buffer_end_at(buffer, put_integer(buffer_room(buffer, width), width, value));
}

/* For a value that is not negative. */
static inline void append_vint(GString *buffer, guint64 value)
{
    gsize width = (g_bit_storage(value) + 7) / 8;
    if (value > 127)
        append_integer(buffer, 1, 0x90 - width);
    append_integer(buffer, width, value);
}

static inline void buffer_free(GString *buffer)
{
    if (buffer != NULL)
        g_string_free(buffer, TRUE);
}
