#include "format/text/escape.h"

enum {
    EXCERPT_BYTES = 80,
};

static inline gsize printable_length(Span bytes)
{
    if (bytes.data[0] < 0xC2)
        return bytes.data[0] >= ' ' && bytes.data[0] < 0x7F && bytes.data[0] != '\\';
    gunichar character = g_utf8_get_char_validated((const char *)bytes.data, (gssize)bytes.len);
    return g_unichar_validate(character) && g_unichar_isgraph(character) && !g_unichar_isspace(character)
               ? (gsize)g_utf8_skip[bytes.data[0]]
               : 0;
}

void escape_append(GString *out, Span bytes)
{
    static const char digits[] = "0123456789ABCDEF";
    guint8 *at = buffer_room(out, 4 * bytes.len);
    for (gsize i = 0, len; i < bytes.len;) {
        if ((len = printable_length((Span){bytes.data + i, bytes.len - i})) == 0) {
            *at++ = '\\';
            *at++ = 'x';
            *at++ = (guint8)digits[bytes.data[i] >> 4];
            *at++ = (guint8)digits[bytes.data[i++] & 15];
        }
        for (; len > 0; len--)
            *at++ = bytes.data[i++];
    }
    *at = '\0';
    buffer_end_at(out, at);
}

gboolean unescape_into(Batch *batch, Span text, Span *out_bytes)
{
    *out_bytes = text;
    if (text.len == 0 || memchr(text.data, '\\', text.len) == NULL)
        return TRUE;
    guint8 *bytes = batch_reserve(batch, text.len);
    *out_bytes = (Span){bytes, 0};
    for (const char *at = (const char *)text.data, *end = at + text.len; at < end; out_bytes->len++) {
        if (*at != '\\') {
            *bytes++ = (guint8)*at++;
            continue;
        }
        if (end - at < 4 || at[1] != 'x' || !g_ascii_isxdigit(at[2]) || !g_ascii_isxdigit(at[3]))
            return FALSE;
        *bytes++ = (guint8)(g_ascii_xdigit_value(at[2]) << 4 | g_ascii_xdigit_value(at[3]));
        at += 4;
    }
    return TRUE;
}

gboolean span_is_text(Span bytes)
{
    /* The compiler turns this into vector code, which clears plain ASCII ten times as fast. */
    guint8 high = 0;
    for (gsize i = 0; i < bytes.len; i++)
        high |= bytes.data[i] | (guint8)(bytes.data[i] - 1);
    return high < 0x80 || g_utf8_validate_len((const char *)bytes.data, bytes.len, NULL);
}

char *span_excerpt(Span text)
{
    GString *shown = g_string_new(NULL);
    escape_append(shown, (Span){text.data, MIN(text.len, EXCERPT_BYTES)});
    return g_string_free(g_string_append(shown, text.len > EXCERPT_BYTES ? "..." : ""), FALSE);
}
