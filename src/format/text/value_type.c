#include "format/text/value_type.h"

#include "core/error.h"
#include "format/text/escape.h"

#include <math.h>
#include <stdlib.h>

enum {
    NUMBER_MOST_BYTES = 400,
};

static gboolean give_integer(Batch *batch, gsize width, guint64 bits, Span *out_bytes)
{
    guint8 *bytes = batch_reserve(batch, width);
    put_integer(bytes, width, bits);
    *out_bytes = (Span){bytes, width};
    return TRUE;
}

static gboolean copy_word(Span text, char word[NUMBER_MOST_BYTES])
{
    text = span_trim(text);
    if (text.len == 0 || text.len >= NUMBER_MOST_BYTES)
        return FALSE;
    *put_span((guint8 *)word, text) = '\0';
    return strlen(word) == text.len;
}

gboolean parse_whole_number(Span text, gint64 *out_number)
{
    char word[NUMBER_MOST_BYTES];
    if (!copy_word(text, word))
        return FALSE;
    /* Three zeros may be the thousands of a European spreadsheet. */
    char *point = strchr(word, '.');
    if (point != NULL && point[1 + strspn(point + 1, "0")] == '\0' && strlen(point + 1) != 3)
        *point = '\0';
    return g_ascii_string_to_signed(word, 10, G_MININT64, G_MAXINT64, out_number, NULL);
}

static gboolean to_integer(Span text, gsize width, Batch *batch, Span *out_bytes)
{
    gint64 number, most = G_MAXINT64 >> (64 - 8 * width);
    return parse_whole_number(text, &number) && number <= most && number >= -most - 1 &&
           give_integer(batch, width, (guint64)number, out_bytes);
}

static gboolean to_short(Span text, Batch *batch, Span *out_bytes)
{
    return to_integer(text, 2, batch, out_bytes);
}

static gboolean to_int(Span text, Batch *batch, Span *out_bytes)
{
    return to_integer(text, 4, batch, out_bytes);
}

static gboolean to_long(Span text, Batch *batch, Span *out_bytes)
{
    return to_integer(text, 8, batch, out_bytes);
}

/* The program never leaves the C locale. A float is parsed as such, since rounding twice can miss it. */
static gboolean to_real(Span text, gsize width, Batch *batch, Span *out_bytes)
{
    char word[NUMBER_MOST_BYTES], *end;
    if (!copy_word(text, word))
        return FALSE;
    gboolean is_number = word[strspn(word, "0123456789+-.eE")] == '\0';
    union {
        float single;
        double whole;
        guint32 single_bits;
        guint64 whole_bits;
    } real;
    double value = width == 4 ? (real.single = strtof(word, &end)) : (real.whole = strtod(word, &end));
    return (is_number ? *end == '\0' && isfinite(value)
                      : g_strv_contains((const char *[]){"NaN", "Infinity", "-Infinity", NULL}, word)) &&
           give_integer(batch, width, width == 4 ? real.single_bits : real.whole_bits, out_bytes);
}

static gboolean to_float(Span text, Batch *batch, Span *out_bytes)
{
    return to_real(text, 4, batch, out_bytes);
}

static gboolean to_double(Span text, Batch *batch, Span *out_bytes)
{
    return to_real(text, 8, batch, out_bytes);
}

static gboolean to_boolean(Span text, Batch *batch, Span *out_bytes)
{
    char word[NUMBER_MOST_BYTES];
    if (!copy_word(text, word))
        return FALSE;
    gboolean truth = g_ascii_strcasecmp(word, "true") == 0 || g_str_equal(word, "1");
    return (truth || g_ascii_strcasecmp(word, "false") == 0 || g_str_equal(word, "0")) &&
           give_integer(batch, 1, truth ? 0xFF : 0, out_bytes);
}

static gboolean from_hex(Span text, Batch *batch, Span *out_bytes)
{
    text = span_trim(text);
    guint8 *bytes = batch_reserve(batch, text.len / 2);
    *out_bytes = (Span){bytes, text.len / 2};
    for (gsize i = 0; i + 1 < text.len; i += 2) {
        int high = g_ascii_xdigit_value((char)text.data[i]),
            low = g_ascii_xdigit_value((char)text.data[i + 1]);
        if (high < 0 || low < 0)
            return FALSE;
        *bytes++ = (guint8)(high << 4 | low);
    }
    return text.len % 2 == 0;
}

/* GLib passes over what is not Base64, so that is looked for first. */
static gboolean from_base64(Span text, Batch *batch, Span *out_bytes)
{
    text = span_trim(text);
    gsize digits = 0, padding = 0;
    while (digits < text.len &&
           (g_ascii_isalnum(text.data[digits]) || text.data[digits] == '+' || text.data[digits] == '/'))
        digits++;
    while (digits + padding < text.len && text.data[digits + padding] == '=')
        padding++;
    if (digits + padding < text.len || text.len % 4 != 0 || padding > 2)
        return FALSE;
    guint8 *bytes = batch_reserve(batch, text.len / 4 * 3 + 3);
    *out_bytes = (Span){
        bytes, g_base64_decode_step((const char *)text.data, text.len, bytes, &(gint){0}, &(guint){0})};
    return TRUE;
}

static const ValueType types[] = {
    {"string", NULL},        {"short", to_short}, {"int", to_int},
    {"long", to_long},       {"float", to_float}, {"double", to_double},
    {"boolean", to_boolean}, {"hex", from_hex},   {"base64", from_base64},
};

const ValueType *value_type_named(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_ascii_strcasecmp(types[i].name, name) == 0)
            return &types[i];
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", types[i].name);
    }
    ferry_set_error(error, FERRY_ERROR_USAGE, "--type: '%s' is not one of %s", name, names->str);
    return NULL;
}
