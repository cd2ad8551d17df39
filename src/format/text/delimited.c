/* TSV, which has no quoting, as for ImportTsv; and CSV, which has. */
#include "format/text/cell_list.h"
#include "format/text/layout.h"
#include "format/text/lines.h"

#include <csv.h>

enum {
    MOST_FIELDS = 100 * 1000,
};

typedef struct {
    Lines lines;
    const ReadSettings *settings;
    Span separator; /* among the names */
    gboolean has_quoting, is_cell_list, has_records;
    Layout *layout;
    GArray *fields;
    Batch *names;
    Span header;

    /* The record in hand. */
    Batch *batch;
    gint64 number;
    Span record;    /* its data is NULL after the last */
    GArray *values; /* Span, in the batch */
    GString *joined;
    gboolean record_ended;
} Delimited;

static void delimited_close(gpointer data)
{
    Delimited *text = data;
    lines_clear(&text->lines);
    g_clear_pointer(&text->layout, layout_free);
    g_array_unref(text->fields);
    g_array_unref(text->values);
    batch_free(text->names);
    buffer_free(text->joined);
    g_free(text);
}

static void split(Delimited *text, Span line)
{
    Span separator = text->separator;
    for (const guint8 *end = line.data; end != NULL && text->values->len <= MOST_FIELDS;) {
        end = memmem(line.data, line.len, separator.data, separator.len);
        Span value = {line.data, end != NULL ? (gsize)(end - line.data) : line.len};
        g_array_append_val(text->values, value);
        take_span(&line, value.len + separator.len, &value);
    }
}

/* Takes a line whose quotes only enclose whole fields, as most do, many times as fast as libcsv. */
static gboolean split_simply_quoted(Delimited *text, Span line)
{
    const guint8 separator = text->separator.data[0];
    while (text->values->len <= MOST_FIELDS) {
        gsize quoted = span_starts_with(line, "\"", 1) ? 1 : 0;
        const guint8 *start = line.data + quoted;
        const guint8 *end = memchr(start, quoted ? '"' : separator, line.len - quoted);
        Span value = {start, end != NULL ? (gsize)(end - start) : line.len};
        if (quoted ? end == NULL : memchr(value.data, '"', value.len) != NULL)
            break;
        g_array_append_val(text->values, value);
        take_span(&line, value.len + 2 * quoted, &value);
        if (line.len == 0)
            return TRUE;
        if (line.data[0] != separator)
            break;
        take_span(&line, 1, &value);
    }
    g_array_set_size(text->values, 0);
    return FALSE;
}

static void take_value(void *bytes, size_t len, void *data)
{
    Delimited *text = data;
    Span value = batch_keep(text->batch, (Span){bytes, len});
    if (text->values->len <= MOST_FIELDS)
        g_array_append_val(text->values, value);
}

static void end_record(G_GNUC_UNUSED int end, void *data)
{
    ((Delimited *)data)->record_ended = TRUE;
}

static int is_never_trimmed(G_GNUC_UNUSED unsigned char character)
{
    return FALSE;
}

static int is_line_feed(unsigned char character)
{
    return character == '\n';
}

/* Goes on over as many lines as a quoted field takes. */
static gboolean parse_lines(Delimited *text, struct csv_parser *parser, GError **flaw, GError **error)
{
    text->joined->len = 0;
    text->record_ended = FALSE;
    for (Span line = text->record; line.data != NULL;) {
        gsize start = text->joined->len;
        append_span(text->joined, line);
        append_integer(text->joined, 1, '\n');
        text->record = (Span){(const guint8 *)text->joined->str, text->joined->len - 1};
        if (csv_parse(parser, text->joined->str + start, line.len + 1, take_value, end_record, text) <=
            line.len) {
            ferry_set_error(
                flaw, FERRY_ERROR_REFUSED,
                "a quote is out of place: it can only open a field or close it, or else be doubled. "
                "If quotes are plain text here, give --format tsv and --separator");
            return TRUE;
        }
        if (text->record_ended)
            return TRUE;
        if (text->joined->len > LINE_MOST_BYTES || !lines_next(&text->lines, &line, error))
            break;
    }
    if (*error != NULL)
        return FALSE;
    ferry_set_error(
        error, FERRY_ERROR_REFUSED,
        "a quote that opens here is not closed before the file's end or within %zu MB, so the lines "
        "after it cannot be told apart",
        LINE_MOST_BYTES >> 20);
    return lines_name_place(&text->lines, text->number, error);
}

static gboolean split_quoted(Delimited *text, GError **flaw, GError **error)
{
    struct csv_parser parser;
    g_autoptr(GError) failure = NULL;
    csv_init(&parser, CSV_STRICT);
    csv_set_delim(&parser, text->separator.data[0]);
    csv_set_space_func(&parser, is_never_trimmed);
    csv_set_term_func(&parser, is_line_feed);
    csv_set_blk_size(&parser, text->record.len + CHUNK_BYTES);
    gboolean parsed = parse_lines(text, &parser, flaw, &failure);
    csv_free(&parser);
    if (!parsed)
        g_propagate_error(error, g_steal_pointer(&failure));
    return parsed;
}

static Span *values_of(const Delimited *text)
{
    return &g_array_index(text->values, Span, 0);
}

/* Spreadsheets save an empty row as its separators. */
static gboolean is_blank(const Delimited *text)
{
    for (guint i = 0; i < text->values->len; i++) {
        if (span_trim(values_of(text)[i]).len > 0)
            return FALSE;
    }
    return TRUE;
}

/* Reads the next line or lines into the batch, and splits them. A bad record sets `flaw`. */
static gboolean read_record(Delimited *text, Batch *batch, GError **flaw, GError **error)
{
    g_array_set_size(text->values, 0);
    text->batch = batch;
    if (!lines_next(&text->lines, &text->record, error))
        return FALSE;
    text->number = text->lines.number;
    if (text->record.len == 0)
        return TRUE;
    Span kept = batch_keep(batch, text->record);
    if (!text->has_quoting || memchr(kept.data, '"', kept.len) == NULL)
        split(text, kept);
    else if (!split_simply_quoted(text, kept) && !split_quoted(text, flaw, error))
        return FALSE;
    if (*flaw == NULL && lines_check_text(&text->lines, text->record, flaw) &&
        text->values->len > MOST_FIELDS)
        ferry_set_error(flaw, FERRY_ERROR_REFUSED, "it has over the limit of %d fields", MOST_FIELDS);
    return TRUE;
}

static gboolean define_field(Delimited *text, Span name, Naming naming, GError **error)
{
    Field *field =
        &g_array_index(g_array_set_size(text->fields, text->fields->len + 1), Field, text->fields->len - 1);
    field->name = batch_keep(text->names, span_trim(name));
    return layout_define(text->layout, field, naming, error);
}

static gboolean check_fields(const Delimited *text, GError **error)
{
    return layout_check_fields(text->layout, &g_array_index(text->fields, Field, 0), text->fields->len,
                               error);
}

static gboolean define_by_option(Delimited *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text->settings->fields, ",", -1);
    for (char **name = names; *name != NULL; name++) {
        if (!define_field(text, span_of_text(*name), NAMED_BY_OPTION, error))
            return FALSE;
    }
    return check_fields(text, error);
}

static gboolean names_cell_parts(const Delimited *text)
{
    gboolean same = text->values->len == CELL_LIST_PARTS && cell_list_is_expected(text->settings);
    for (int i = 0; same && i < CELL_LIST_PARTS; i++)
        same = span_equal(values_of(text)[i], span_of_text(cell_list_names[i]));
    return same;
}

static gboolean define_by_header(Delimited *text, GError **error)
{
    if ((text->is_cell_list = names_cell_parts(text)))
        return TRUE;
    if (!text->settings->header)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "nothing says what the fields are; give --fields, as in HBASE_ROW_KEY,f:name, or --header");
    if (text->values->len == 1)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "the header has only one field; check --separator, and that no title stands above the header");
    if (!text->has_quoting && span_starts_with(text->record, "\"", 1))
        return fail(error, FERRY_ERROR_REFUSED, "the header is quoted; give --format csv and --separator");
    for (guint i = 0; i < text->values->len; i++) {
        if (!define_field(text, values_of(text)[i], NAMED_BY_HEADER, error))
            return FALSE;
    }
    return check_fields(text, error);
}

static gboolean read_header(Delimited *text, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    do {
        batch_clear(text->batch);
        if (!read_record(text, text->batch, &flaw, error))
            return FALSE;
    } while (flaw == NULL && text->record.data != NULL && is_blank(text));
    text->header = batch_keep(text->names, text->record);
    if (flaw == NULL &&
        (text->record.data == NULL || text->settings->fields != NULL || define_by_header(text, &flaw)))
        return TRUE;
    g_autofree char *line = span_excerpt(text->header);
    ferry_set_error(error, FERRY_ERROR_REFUSED, "%s. The line is: %s", flaw->message, line);
    return lines_name_place(&text->lines, text->number, error);
}

static gboolean choose_separator(Delimited *text, GError **error)
{
    const char *typed = text->settings->separator;
    if (typed == NULL || g_str_equal(typed, "\\t") || g_str_equal(typed, "tab"))
        typed = typed == NULL && text->has_quoting ? "," : "\t";
    g_autoptr(GBytes) bytes = span_unescape(typed, NULL);
    Span separator = text->separator = batch_keep(text->names, span_of_bytes(bytes));
    if (separator.len == 0 || memchr(separator.data, '\n', separator.len) != NULL)
        return fail(error, FERRY_ERROR_USAGE, "--separator: give it as it is, or as \\t or \\xNN");
    return !text->has_quoting || (separator.len == 1 && separator.data[0] != '"') ||
           fail(error, FERRY_ERROR_USAGE,
                "--separator: CSV takes one byte, and no quote; --format tsv takes any");
}

static gboolean prepare(Delimited *text, CellFile *file, GError **error)
{
    const ReadSettings *settings = file->settings;
    g_autoptr(Batch) unused = text->batch = batch_new();
    if (!choose_separator(text, error) || (text->layout = layout_new(settings, error)) == NULL)
        return FALSE;
    if (settings->fields != NULL && !define_by_option(text, error)) {
        g_prefix_error(error, "--fields: ");
        return FALSE;
    }
    if (!lines_open(&text->lines, file, error) ||
        ((settings->header || settings->fields == NULL) && !read_header(text, error)))
        return FALSE;
    file->unstamped = !text->is_cell_list && !fields_find_role(&g_array_index(text->fields, Field, 0),
                                                               text->fields->len, ROLE_TIMESTAMP);
    return TRUE;
}

static gpointer delimited_open(CellFile *file, GError **error)
{
    Delimited *text = g_new(Delimited, 1);
    *text = (Delimited){.settings = file->settings,
                        .has_quoting = file->format == &csv_format,
                        .fields = g_array_sized_new(FALSE, TRUE, sizeof(Field), 1),
                        .names = batch_new(),
                        .values = g_array_sized_new(FALSE, FALSE, sizeof(Span), 1),
                        .joined = g_string_new(NULL)};
    if (prepare(text, file, error))
        return text;
    delimited_close(text);
    return NULL;
}

static gboolean add_record(Delimited *text, GError **flaw)
{
    Field *fields = &g_array_index(text->fields, Field, 0);
    guint count = text->values->len, wanted = text->is_cell_list ? CELL_LIST_PARTS : text->fields->len;
    gboolean may_be_short = text->settings->lenient && !text->is_cell_list && count > 1;
    for (guint i = count; may_be_short && i < wanted; i++)
        may_be_short = fields[i].role == ROLE_COLUMN;
    if (count > wanted || (count < wanted && !may_be_short))
        return fail(flaw, FERRY_ERROR_REFUSED, "it has %u field%s instead of %u%s", count,
                    count == 1 ? "" : "s", wanted, count == 1 ? "; is --separator right?" : "");
    if (text->is_cell_list)
        return cell_list_add(values_of(text), text->batch, flaw);
    for (guint i = 0; i < count; i++)
        fields[i].text = values_of(text)[i];
    return layout_add_record(text->layout, fields, count, text->batch, flaw);
}

/* Whether most of the columns hold their own names. */
static gboolean looks_like_header(const Delimited *text)
{
    guint columns = 0, named = 0;
    for (guint i = 0; i < MIN(text->fields->len, text->values->len); i++) {
        const Field *field = &g_array_index(text->fields, Field, i);
        Span value = span_trim(values_of(text)[i]);
        columns += field->role == ROLE_COLUMN;
        named += field->role == ROLE_COLUMN && value.len > 0 &&
                 (span_equal(value, field->name) ||
                  (value.len == field->qualifier.len &&
                   g_ascii_strncasecmp((const char *)value.data, (const char *)field->qualifier.data,
                                       value.len) == 0));
    }
    return 2 * named > columns;
}

static gboolean delimited_read(gpointer data, Batch *batch, GError **error)
{
    Delimited *text = data;
    while (batch->cells.len == 0 || batch->bytes < CHUNK_BYTES) {
        g_autoptr(GError) flaw = NULL;
        if (batch->cells.len == 0)
            batch_clear(batch);
        if (!read_record(text, batch, &flaw, error))
            return FALSE;
        if (text->record.data == NULL)
            break;
        /* Files that were joined repeat their header. */
        if (flaw == NULL && (is_blank(text) || span_equal(text->record, text->header)))
            continue;
        if (!text->has_records && text->header.len == 0 && !text->settings->lenient &&
            looks_like_header(text)) {
            ferry_set_error(
                error, FERRY_ERROR_REFUSED,
                "it looks like a header; add --header to pass over it, or --lenient to import it");
            return lines_name_place(&text->lines, text->number, error);
        }
        text->has_records = TRUE;
        if ((flaw != NULL || !add_record(text, &flaw)) &&
            !lines_reject(&text->lines, text->number, text->record, flaw, error))
            return FALSE;
    }
    return TRUE;
}

const FileFormat tsv_format = {
    .name = "tsv",
    .extensions = (const char *const[]){".tsv", ".tab", NULL},
    .open = delimited_open,
    .read = delimited_read,
    .close = delimited_close,
    .begin = cell_list_begin_tsv,
    .encode = cell_list_encode,
    .end = cell_list_end,
    .check = cell_list_check,
    .is_text = TRUE,
};

const FileFormat csv_format = {
    .name = "csv",
    .extensions = (const char *const[]){".csv", NULL},
    .open = delimited_open,
    .read = delimited_read,
    .close = delimited_close,
    .begin = cell_list_begin_csv,
    .encode = cell_list_encode,
    .end = cell_list_end,
    .check = cell_list_check,
    .is_text = TRUE,
};
