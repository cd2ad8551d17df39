/* Borrowed bytes, and their spelling as text. */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct {
    const guint8 *data;
    gsize len;
} Span;

static inline Span span_of_text(const char *text)
{
    return (Span){(const guint8 *)text, strlen(text)};
}

static inline Span span_of_bytes(GBytes *bytes)
{
    Span span = {0};
    if (bytes != NULL)
        span.data = g_bytes_get_data(bytes, &span.len);
    return span;
}

static inline GBytes *span_to_bytes(Span span)
{
    return g_bytes_new(span.data, span.len);
}

/* Copies the bytes, and gives their end. */
static inline guint8 *span_put(guint8 *at, Span span)
{
    if (span.len > 0)
        memcpy(at, span.data, span.len);
    return at + span.len;
}

/* Seven bits a byte, as in Protocol Buffers and Thrift's compact protocol. */
static inline guint8 *varint_put(guint8 *at, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (guint8)(value | 0x80);
    *at++ = (guint8)value;
    return at;
}

/* HBase's order: unsigned bytes, the shorter first. */
static inline int span_compare(Span a, Span b)
{
    gsize shared = a.data == b.data ? 0 : MIN(a.len, b.len), at = 0;
    /* Families and qualifiers are mostly too short to repay a call. */
    while (at < MIN(shared, 8) && a.data[at] == b.data[at])
        at++;
    if (at < shared) {
        int order = at < 8 ? a.data[at] - b.data[at] : memcmp(a.data + at, b.data + at, shared - at);
        if (order != 0)
            return order;
    }
    return (a.len > b.len) - (a.len < b.len);
}

static inline gboolean span_equal(Span a, Span b)
{
    return a.len == b.len && span_compare(a, b) == 0;
}

/* As HBase's shell prints bytes: printable ASCII but for the backslash, and \xNN for the rest. */
char *span_escape(Span span);

/* The reverse; other characters stand for their own bytes. A stray backslash is an error. */
GBytes *span_unescape(const char *text, GError **error);

/* Text from a server or a user, made safe for one terminal line. */
char *text_printable(const char *text);

/* For g_ptr_array_sort() on texts. */
static inline int text_compare_indirect(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Windows editors put one before UTF-8 text. */
static inline char *skip_byte_order_mark(char *text)
{
    return g_str_has_prefix(text, "\xEF\xBB\xBF") ? text + 3 : text;
}

/* The candidate that `typed` is most likely a slip for, or NULL. `candidates` ends in NULL. */
const char *text_nearest(const char *typed, const char *const *candidates);
