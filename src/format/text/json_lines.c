/* One JSON object a line. Its members are walked here, because jansson would not keep a number as it is
 * written: 4.10, or an id of twenty digits. It is also slow to start on each string, so it checks only what
 * is nested. */
#include "format/text/cell_list.h"
#include "format/text/layout.h"
#include "format/text/lines.h"

enum {
    MOST_MEMBERS = 100 * 1000,
    /* The upper six bits of the halves of a pair in UTF-16. */
    HIGH_SURROGATES = 0xD800 >> 10,
    LOW_SURROGATES = 0xDC00 >> 10,
};

typedef struct {
    Lines lines;
    Layout *layout;
    GArray *fields;
    gboolean has_lines, has_records;
} JsonLines;

static void json_lines_close(gpointer data)
{
    JsonLines *text = data;
    lines_clear(&text->lines);
    g_clear_pointer(&text->layout, layout_free);
    g_array_unref(text->fields);
    g_free(text);
}

static gpointer json_lines_open(CellFile *file, GError **error)
{
    const ReadSettings *settings = file->settings;
    JsonLines *text = g_new0(JsonLines, 1);
    text->fields = g_array_sized_new(FALSE, TRUE, sizeof(Field), 1);
    if (settings->fields != NULL || settings->header || settings->separator != NULL)
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "%s is read as JSON Lines, which takes no --fields, --header or --separator",
                        file->reader.path);
    else if ((text->layout = layout_new(settings, error)) != NULL && lines_open(&text->lines, file, error))
        return text;
    json_lines_close(text);
    return NULL;
}

static inline void skip_spaces(Span *from)
{
    while (from->len > 0 && (from->data[0] == ' ' || from->data[0] == '\t' || from->data[0] == '\r'))
        *from = (Span){from->data + 1, from->len - 1};
}

static inline gboolean take_word(Span *from, const char *word)
{
    return span_starts_with(*from, word, strlen(word)) && take_span(from, strlen(word), &(Span){0});
}

static inline gboolean take_sign(Span *from, const char *sign)
{
    skip_spaces(from);
    return take_word(from, sign);
}

static gboolean take_digits(Span *from)
{
    gsize len = 0;
    while (len < from->len && g_ascii_isdigit(from->data[len]))
        len++;
    return len > 0 && take_span(from, len, &(Span){0});
}

static gboolean take_number(Span *from)
{
    take_word(from, "-");
    if ((!take_word(from, "0") && !take_digits(from)) || (take_word(from, ".") && !take_digits(from)))
        return FALSE;
    if (!take_word(from, "e") && !take_word(from, "E"))
        return TRUE;
    if (!take_word(from, "+"))
        take_word(from, "-");
    return take_digits(from);
}

static gboolean take_nested(Span *from, Span *out)
{
    json_error_t end;
    g_autoptr(json_t) value =
        json_loadb((const char *)from->data, from->len,
                   JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &end);
    return value != NULL && take_span(from, (guint64)end.position, out);
}

static gboolean take_code_unit(Span *from, gunichar *out)
{
    Span digits;
    if (!take_word(from, "\\u") || !take_span(from, 4, &digits))
        return FALSE;
    *out = 0;
    for (gsize i = 0; i < digits.len; i++) {
        if (!g_ascii_isxdigit(digits.data[i]))
            return FALSE;
        *out = *out << 4 | (gunichar)g_ascii_xdigit_value((char)digits.data[i]);
    }
    return TRUE;
}

/* Gives the end of what it has put at `at`, or NULL. */
static inline guint8 *take_escape(Span *from, guint8 *at)
{
    static const guint8 meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                         ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    gunichar code, low;
    if (from->len > 1 && (*at = meanings[from->data[1]]) != 0) {
        take_span(from, 2, &(Span){0});
        return at + 1;
    }
    if (!take_code_unit(from, &code))
        return NULL;
    if (code >> 10 == HIGH_SURROGATES && take_code_unit(from, &low) && low >> 10 == LOW_SURROGATES)
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    return g_unichar_validate(code) ? at + g_unichar_to_utf8(code, (char *)at) : NULL;
}

static gboolean take_escaped_string(Span *from, Batch *batch, Span *out)
{
    gsize end = 1;
    while (end < from->len && from->data[end] != '"')
        end += from->data[end] == '\\' ? 2 : 1;
    if (end >= from->len)
        return FALSE;
    /* No escape is shorter than what it stands for. */
    guint8 *start = batch_reserve(batch, end), *at = start;
    for (Span rest = {from->data + 1, end - 1}; rest.len > 0;) {
        if (rest.data[0] >= ' ' && rest.data[0] != '\\') {
            *at++ = rest.data[0];
            rest = (Span){rest.data + 1, rest.len - 1};
        } else if (rest.data[0] < ' ' || (at = take_escape(&rest, at)) == NULL) {
            return FALSE;
        }
    }
    *out = (Span){start, (gsize)(at - start)};
    return take_span(from, end + 1, &(Span){0});
}

static gboolean take_string(Span *from, Batch *batch, Span *out)
{
    const guint8 *end = span_starts_with(*from, "\"", 1) ? memchr(from->data + 1, '"', from->len - 1) : NULL;
    if (end == NULL)
        return FALSE;
    guint8 is_special = 0;
    *out = (Span){from->data + 1, (gsize)(end - from->data) - 1};
    for (gsize i = 0; i < out->len; i++)
        is_special |= (out->data[i] == '\\') | (out->data[i] < ' ');
    return is_special ? take_escaped_string(from, batch, out) : take_span(from, out->len + 2, &(Span){0});
}

static gboolean take_member(Span *from, Batch *batch, Field *field)
{
    skip_spaces(from);
    if (!take_string(from, batch, &field->name) || !take_sign(from, ":"))
        return FALSE;
    skip_spaces(from);
    Span start = *from;
    if (span_starts_with(start, "\"", 1))
        return take_string(from, batch, &field->text);
    if (span_starts_with(start, "{", 1) || span_starts_with(start, "[", 1))
        return take_nested(from, &field->text);
    if ((field->is_null = take_word(from, "null")))
        return TRUE;
    gboolean taken = take_word(from, "true") || take_word(from, "false") || take_number(from);
    field->text = (Span){start.data, start.len - from->len};
    return taken;
}

static gboolean parse_object(GArray *fields, Span line, Batch *batch, GError **flaw)
{
    Span rest = line;
    gboolean parsed = take_sign(&rest, "{");
    g_array_set_size(fields, 0);
    if (parsed && !take_sign(&rest, "}")) {
        do {
            if (fields->len == MOST_MEMBERS)
                return fail(flaw, FERRY_ERROR_REFUSED, "it has over the limit of %d fields", MOST_MEMBERS);
            g_array_set_size(fields, fields->len + 1);
            parsed = take_member(&rest, batch, &g_array_index(fields, Field, fields->len - 1));
        } while (parsed && take_sign(&rest, ","));
        parsed = parsed && take_sign(&rest, "}");
    }
    if (parsed && span_trim(rest).len == 0)
        return TRUE;
    g_autofree char *place = span_excerpt(rest);
    return fail(flaw, FERRY_ERROR_REFUSED, "it is not one JSON object on one line: %s%s",
                rest.len > 0 ? "it goes wrong at " : "it ends too soon", place);
}

static gboolean find_cell_parts(const JsonLines *text, Span parts[CELL_LIST_PARTS])
{
    guint found = 0;
    for (guint i = 0; text->fields->len == CELL_LIST_PARTS && i < CELL_LIST_PARTS; i++) {
        const Field *field = &g_array_index(text->fields, Field, i);
        for (guint part = 0; part < CELL_LIST_PARTS; part++) {
            if (span_equal(field->name, span_of_text(cell_list_names[part]))) {
                parts[part] = field->text;
                found |= 1u << part;
            }
        }
    }
    return found == (1u << CELL_LIST_PARTS) - 1;
}

/* The first good line decides whether the file has timestamps. */
static gboolean add_line(JsonLines *text, Span line, Batch *batch, GError **flaw)
{
    CellFile *file = text->lines.file;
    Span parts[CELL_LIST_PARTS];
    if (!lines_check_text(&text->lines, line, flaw) ||
        !parse_object(text->fields, batch_keep(batch, line), batch, flaw))
        return FALSE;
    Field *fields = &g_array_index(text->fields, Field, 0);
    gboolean is_cell = cell_list_is_expected(file->settings) && find_cell_parts(text, parts);
    for (guint i = 0; !is_cell && i < text->fields->len; i++) {
        if (!layout_define(text->layout, &fields[i], NAMED_BY_JSON, flaw))
            return FALSE;
    }
    gboolean unstamped = !is_cell && fields_find_role(fields, text->fields->len, ROLE_TIMESTAMP) == NULL;
    if (text->has_records && unstamped != file->unstamped)
        return fail(flaw, FERRY_ERROR_REFUSED, "it has %s timestamp, unlike the lines before",
                    unstamped ? "no" : "a");
    if (!(is_cell ? cell_list_add(parts, batch, flaw)
                  : layout_add_record(text->layout, fields, text->fields->len, batch, flaw)))
        return FALSE;
    file->unstamped = unstamped;
    return text->has_records = TRUE;
}

static gboolean json_lines_read(gpointer data, Batch *batch, GError **error)
{
    JsonLines *text = data;
    for (Span line; batch->cells.len == 0 || batch->bytes < CHUNK_BYTES;) {
        g_autoptr(GError) flaw = NULL;
        if (batch->cells.len == 0)
            batch_clear(batch);
        if (!lines_next(&text->lines, &line, error))
            return FALSE;
        /* A slip in a field's name would store the wrong bytes. */
        if (line.data == NULL && text->has_records && text->lines.file->doubt == NULL)
            layout_check_types(text->layout, &text->lines.file->doubt);
        if (line.data == NULL)
            break;
        Span trimmed = span_trim(line);
        if (trimmed.len == 0)
            continue;
        if (!text->has_lines && (trimmed.data[0] == '[' || span_equal(trimmed, span_of_text("{")))) {
            ferry_set_error(error, FERRY_ERROR_REFUSED,
                            "this is %s, not one object a line; convert it with: jq -c '%s'",
                            trimmed.data[0] == '[' ? "a JSON array" : "indented JSON",
                            trimmed.data[0] == '[' ? ".[]" : ".");
            return lines_name_place(&text->lines, text->lines.number, error);
        }
        text->has_lines = TRUE;
        if (!add_line(text, line, batch, &flaw) &&
            !lines_reject(&text->lines, text->lines.number, line, flaw, error))
            return FALSE;
    }
    return TRUE;
}

const FileFormat json_lines_format = {
    .name = "jsonl",
    .extensions = (const char *const[]){".jsonl", ".ndjson", ".json", NULL},
    .open = json_lines_open,
    .read = json_lines_read,
    .close = json_lines_close,
    .begin = cell_list_begin_jsonl,
    .encode = cell_list_encode,
    .end = cell_list_end,
    .check = cell_list_check,
    .is_text = TRUE,
};
