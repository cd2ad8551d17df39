#include "format/text/cell_list.h"

#include "format/text/lines.h"
#include "format/text/value_type.h"

#include <csv.h>

const char *const cell_list_names[CELL_LIST_PARTS] = {"row",       "family", "qualifier",
                                                      "timestamp", "type",   "value"};

/* HBase's own names. */
static const char *const type_names[] = {
    [CELL_PUT] = "Put",
    [CELL_DELETE_VERSION] = "Delete",
    [CELL_DELETE_FAMILY_VERSION] = "DeleteFamilyVersion",
    [CELL_DELETE_COLUMN] = "DeleteColumn",
    [CELL_DELETE_FAMILY] = "DeleteFamily",
};

gboolean cell_list_add(const Span parts[CELL_LIST_PARTS], Batch *batch, GError **flaw)
{
    Cell cell = {0};
    for (guint8 type = CELL_PUT; type <= CELL_DELETE_FAMILY && cell.type == 0; type++) {
        if (type_names[type] != NULL && span_equal(span_of_text(type_names[type]), parts[CELL_LIST_TYPE]))
            cell.type = type;
    }
    if (!unescape_into(batch, parts[CELL_LIST_ROW], &cell.row) ||
        !unescape_into(batch, parts[CELL_LIST_FAMILY], &cell.family) ||
        !unescape_into(batch, parts[CELL_LIST_QUALIFIER], &cell.qualifier) ||
        !unescape_into(batch, parts[CELL_LIST_VALUE], &cell.value))
        return fail(flaw, FERRY_ERROR_REFUSED,
                    "a backslash starts no \\xNN; write \\x5C for the backslash itself");
    if (!parse_whole_number(parts[CELL_LIST_TIMESTAMP], &cell.timestamp))
        return fail(flaw, FERRY_ERROR_REFUSED, "the timestamp is not a number of milliseconds");
    if (cell_flaw(&cell) != NULL)
        return fail(flaw, FERRY_ERROR_REFUSED, "%s", cell_flaw(&cell));
    batch_add(batch, &cell);
    return TRUE;
}

gboolean cell_list_fits(const Cell *cell)
{
    /* JSON doubles the backslash of \xNN. */
    const gsize widest = 5, names_and_numbers = 128;
    gsize size = widest * cell_size(cell) + names_and_numbers;
    for (gsize i = 0; size > LINE_MOST_BYTES && i < cell->value.len; i++) {
        guint8 byte = cell->value.data[i];
        size -= g_ascii_isprint(byte) && byte != '\\' && byte != '"' ? widest - 1 : 0;
    }
    return size <= LINE_MOST_BYTES;
}

typedef struct {
    char separator; /* NUL for JSON */
    const Codec *codec;
    GString *escaped, *lines;
} Encoder;

/* Each call's lines become a gzip member of their own. */
static void compress_lines(Encoder *encoder, GString *out)
{
    if (encoder->codec != NULL)
        encoder->codec->compress(span_of_buffer(encoder->lines), out);
    encoder->lines->len = 0;
}

static gpointer begin(char separator, const WriteSettings *settings, GString *out)
{
    Encoder *encoder = g_new(Encoder, 1);
    *encoder = (Encoder){separator, settings->codec, g_string_new(NULL), g_string_new(NULL)};
    for (int i = 0; separator != '\0' && i < CELL_LIST_PARTS; i++)
        g_string_append_printf(encoder->codec != NULL ? encoder->lines : out, "%s%c", cell_list_names[i],
                               i == CELL_LIST_VALUE ? '\n' : separator);
    compress_lines(encoder, out);
    return encoder;
}

gpointer cell_list_begin_tsv(const WriteSettings *settings, G_GNUC_UNUSED const Family *family, GString *out)
{
    return begin('\t', settings, out);
}

gpointer cell_list_begin_csv(const WriteSettings *settings, G_GNUC_UNUSED const Family *family, GString *out)
{
    return begin(',', settings, out);
}

gpointer cell_list_begin_jsonl(const WriteSettings *settings, G_GNUC_UNUSED const Family *family,
                               GString *out)
{
    return begin('\0', settings, out);
}

/* A spreadsheet would run such a field as a formula, or take its quote for the start of a quoted one. */
static gboolean has_active_start(Span bytes, char separator)
{
    if (bytes.len == 0 || separator == '\0')
        return FALSE;
    if (bytes.data[0] != '+' && bytes.data[0] != '-')
        return bytes.data[0] == '=' || bytes.data[0] == '@' || (bytes.data[0] == '"' && separator == '\t');
    for (gsize i = 1; i < bytes.len; i++) {
        if (!g_ascii_isdigit(bytes.data[i]) && bytes.data[i] != '.')
            return TRUE;
    }
    return FALSE;
}

static void append_bytes(Encoder *encoder, Span bytes, GString *out)
{
    GString *escaped = g_string_truncate(encoder->escaped, 0);
    if (has_active_start(bytes, encoder->separator)) {
        g_string_printf(escaped, "\\x%02X", bytes.data[0]);
        take_span(&bytes, 1, &(Span){0});
    }
    escape_append(escaped, bytes);
    gsize room = 2 * escaped->len + 2;
    guint8 *at = buffer_room(out, room);
    if (encoder->separator == '\0') {
        *at++ = '"';
        for (const char *character = escaped->str; *character != '\0'; character++) {
            *at = '\\';
            at += *character == '\\' || *character == '"';
            *at++ = (guint8)*character;
        }
        *at++ = '"';
    } else if (encoder->separator == ',' && strpbrk(escaped->str, ",\"") != NULL) {
        at += csv_write(at, room, escaped->str, escaped->len);
    } else {
        at = put_span(at, span_of_buffer(escaped));
    }
    buffer_end_at(out, at);
}

static void append_line(Encoder *encoder, const Cell *cell, Span timestamp, GString *out)
{
    const Span parts[] = {
        cell->row,  cell->family, cell->qualifier, timestamp, span_of_text(type_names[cell->type]),
        cell->value};
    for (int i = 0; i < CELL_LIST_PARTS; i++) {
        if (encoder->separator == '\0') {
            append_span(out, span_of_text(i == 0 ? "{\"" : ",\""));
            append_span(out, span_of_text(cell_list_names[i]));
            append_span(out, span_of_text("\":"));
        } else if (i > 0) {
            append_integer(out, 1, (guint8)encoder->separator);
        }
        if (i == CELL_LIST_TIMESTAMP)
            append_span(out, timestamp);
        else
            append_bytes(encoder, parts[i], out);
    }
    append_span(out, span_of_text(encoder->separator == '\0' ? "}\n" : "\n"));
}

void cell_list_encode(gpointer data, Cells cells, GString *out)
{
    Encoder *encoder = data;
    char timestamp[sizeof "9223372036854775807"];
    for (gsize i = 0; i < cells.len; i++) {
        if (i == 0 || cells.at[i].timestamp != cells.at[i - 1].timestamp)
            g_snprintf(timestamp, sizeof timestamp, "%" G_GINT64_FORMAT, cells.at[i].timestamp);
        append_line(encoder, &cells.at[i], span_of_text(timestamp),
                    encoder->codec != NULL ? encoder->lines : out);
    }
    compress_lines(encoder, out);
}

void cell_list_end(gpointer data, G_GNUC_UNUSED GString *out)
{
    Encoder *encoder = data;
    buffer_free(encoder->escaped);
    buffer_free(encoder->lines);
    g_free(encoder);
}

gboolean cell_list_check(const WriteSettings *settings, GError **error)
{
    return settings->codec == NULL || settings->codec == codec_named("gzip") ||
           fail(error, FERRY_ERROR_USAGE, "--compress: text can only be compressed with gzip");
}
