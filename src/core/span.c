#include "core/span.h"

#include "core/error.h"

char *span_escape(Span span)
{
    GString *text = g_string_sized_new(span.len);
    for (gsize i = 0; i < span.len; i++) {
        guint8 byte = span.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\')
            g_string_append_c(text, (char)byte);
        else
            g_string_append_printf(text, "\\x%02X", byte);
    }
    return g_string_free(text, FALSE);
}

GBytes *span_unescape(const char *text, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    for (const char *at = text; *at != '\0'; at++) {
        guint8 byte = (guint8)*at;
        if (byte == '\\') {
            if (at[1] != 'x' || !g_ascii_isxdigit(at[2]) || !g_ascii_isxdigit(at[3])) {
                ferry_set_error(error, FERRY_ERROR_USAGE,
                                "a backslash in '%s' does not start \\xNN; write a backslash itself as \\x5C",
                                text);
                return NULL;
            }
            byte = (guint8)(g_ascii_xdigit_value(at[2]) * 16 + g_ascii_xdigit_value(at[3]));
            at += 3;
        }
        g_byte_array_append(bytes, &byte, 1);
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *line = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_unichar_iscntrl(letter))
            g_string_append_printf(line, "\\x%02X", letter);
        else
            g_string_append_unichar(line, letter);
    }
    return g_string_free(line, FALSE);
}

static gsize edit_distance(const char *a, const char *b)
{
    gsize b_len = strlen(b);
    g_autofree gsize *row = g_new(gsize, b_len + 1);
    for (gsize j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a != '\0'; a++) {
        gsize diagonal = row[0]++;
        for (gsize j = 1; j <= b_len; j++) {
            gsize replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            gsize skipped = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, skipped);
        }
    }
    return row[b_len];
}

const char *text_nearest(const char *typed, const char *const *candidates)
{
    const char *nearest = NULL;
    gsize least = strlen(typed) / 3 + 2;
    for (; *candidates != NULL; candidates++) {
        gsize distance =
            strlen(typed) > 2 && strstr(*candidates, typed) ? 1 : edit_distance(typed, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}
