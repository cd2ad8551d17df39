#include "format/text/layout.h"

#include "format/text/escape.h"

#define ROW_KEY_FIELD "HBASE_ROW_KEY"

/* A template is these, one after the other. */
typedef struct {
    GBytes *literal;
    char *field; /* NULL after the last literal */
    gsize width;
} KeyPart;

typedef struct {
    char *field;
    const ValueType *type;
    gboolean taken;
} Typing;

struct Layout {
    const ReadSettings *settings;
    GArray *key, *typings;
};

static void clear_key_part(gpointer data)
{
    g_bytes_unref(((KeyPart *)data)->literal);
    g_free(((KeyPart *)data)->field);
}

static void clear_typing(gpointer data)
{
    g_free(((Typing *)data)->field);
}

void layout_free(Layout *layout)
{
    g_array_unref(layout->key);
    g_array_unref(layout->typings);
    g_free(layout);
}

/* What stands between two braces: NAME or NAME:0WIDTH. */
static gboolean parse_placeholder(KeyPart *part, GError **error)
{
    char *colon = strrchr(part->field, ':');
    guint64 width = 0;
    if (colon != NULL && colon[1] == '0' &&
        g_ascii_string_to_unsigned(colon + 1, 10, 1, ROW_KEY_MAX, &width, NULL))
        *colon = '\0';
    part->width = width;
    return *part->field != '\0' || fail(error, FERRY_ERROR_USAGE, "a pair of braces names no field");
}

static gboolean parse_template(GArray *key, const char *template, GError **error)
{
    for (const char *at = template;; at++) {
        KeyPart *part = &g_array_index(g_array_set_size(key, key->len + 1), KeyPart, key->len - 1);
        g_autofree char *literal = g_strndup(at, strcspn(at, "{}"));
        if ((part->literal = span_unescape(literal, error)) == NULL)
            return FALSE;
        at += strlen(literal);
        if (*at == '\0')
            return key->len > 1 ||
                   fail(error, FERRY_ERROR_USAGE,
                        "all lines would get one key; put a field's name in braces, as in '{%s}'", template);
        gsize len = strcspn(at + 1, "{}");
        if (*at != '{' || at[1 + len] != '}')
            return fail(error, FERRY_ERROR_USAGE,
                        "a brace has no partner; a template looks like '{movie:05}_{time}'");
        part->field = g_strndup(at + 1, len);
        if (!parse_placeholder(part, error))
            return FALSE;
        at += 1 + len;
    }
}

static gboolean parse_typing(GArray *typings, const char *text, GError **error)
{
    const char *equals = strrchr(text, '=');
    if (equals == NULL)
        return fail(error, FERRY_ERROR_USAGE, "--type: '%s' is not FIELD=TYPE, as in rate=double", text);
    g_autofree char *name = g_strstrip(g_strdup(equals + 1));
    Typing typing = {g_strstrip(g_strndup(text, (gsize)(equals - text))), value_type_named(name, error),
                     FALSE};
    g_array_append_val(typings, typing);
    for (guint i = 0; typing.type != NULL && i + 1 < typings->len; i++) {
        if (g_str_equal(g_array_index(typings, Typing, i).field, typing.field))
            return fail(error, FERRY_ERROR_USAGE, "--type names '%s' twice; keep one", typing.field);
    }
    return typing.type != NULL;
}

Layout *layout_new(const ReadSettings *settings, GError **error)
{
    g_autoptr(Layout) layout = g_new(Layout, 1);
    *layout = (Layout){settings, g_array_new(FALSE, TRUE, sizeof(KeyPart)),
                       g_array_new(FALSE, TRUE, sizeof(Typing))};
    g_array_set_clear_func(layout->key, clear_key_part);
    g_array_set_clear_func(layout->typings, clear_typing);
    if (settings->family != NULL && strchr(settings->family, ':') != NULL) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "--family: a family's name has no colon");
        return NULL;
    }
    if (settings->row_key != NULL && !parse_template(layout->key, settings->row_key, error)) {
        g_prefix_error(error, "--row-key: ");
        return NULL;
    }
    for (guint i = 0; i < settings->types->len; i++) {
        if (!parse_typing(layout->typings, settings->types->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&layout);
}

static inline gboolean is_named(Span name, const char *text)
{
    return span_equal(name, span_of_text(text));
}

/* By its name, its qualifier, or FAMILY:QUALIFIER. */
static gboolean answers_to(const Field *field, const char *name)
{
    Cell column;
    return is_named(field->name, name) ||
           (field->role == ROLE_COLUMN &&
            (is_named(field->qualifier, name) ||
             (cell_set_column(&column, span_of_text(name)) && span_equal(column.family, field->family) &&
              span_equal(column.qualifier, field->qualifier))));
}

static gboolean is_in_key(const Layout *layout, Span name)
{
    for (guint i = 0; i + 1 < layout->key->len; i++) {
        if (is_named(name, g_array_index(layout->key, KeyPart, i).field))
            return TRUE;
    }
    return FALSE;
}

static gboolean fail_field(const Field *field, const char *complaint, GError **error)
{
    g_autofree char *name = span_excerpt(field->name);
    return fail(error, FERRY_ERROR_REFUSED, "the field '%s' %s", name, complaint);
}

static gboolean define_column(const Layout *layout, Field *field, Naming naming, GError **error)
{
    const char *family = layout->settings->family;
    Cell column = {.family = field->name};
    gboolean has_family =
        (family == NULL || naming != NAMED_BY_JSON) && cell_set_column(&column, field->name);
    if (has_family && family != NULL && naming == NAMED_BY_HEADER && !is_named(column.family, family))
        return fail_field(field,
                          "has a colon, so it may be a column of --family or of another family; give "
                          "--fields beside --header, with each as FAMILY:QUALIFIER",
                          error);
    if (has_family)
        field->role = ROLE_COLUMN;
    else if (family != NULL)
        column = (Cell){.family = span_of_text(family), .qualifier = field->name};
    else if (is_in_key(layout, field->name))
        field->role = ROLE_UNSTORED;
    else if (naming != NAMED_BY_OPTION)
        return fail_field(field, "names no family; give --family", error);
    field->family = column.family;
    field->qualifier = column.qualifier;
    return TRUE;
}

gboolean layout_define(Layout *layout, Field *field, Naming naming, GError **error)
{
    Span name = field->name;
    field->role = ROLE_COLUMN;
    field->type = NULL;
    if (is_named(name, "HBASE_CELL_VISIBILITY"))
        return fail_field(field, "cannot be carried; to import without it, name it - in --fields", error);
    if (is_named(name, ROW_KEY_FIELD))
        field->role = ROLE_ROW_KEY;
    else if (is_named(name, "HBASE_TS_KEY"))
        field->role = ROLE_TIMESTAMP;
    else if (is_named(name, "HBASE_CELL_TTL"))
        field->role = ROLE_TTL;
    else if (is_named(name, "HBASE_ATTRIBUTES_KEY") || (naming == NAMED_BY_OPTION && is_named(name, "-")))
        field->role = ROLE_UNSTORED;
    else if (name.len == 0 && naming != NAMED_BY_JSON)
        field->role = ROLE_NAMELESS;
    else if (!define_column(layout, field, naming, error))
        return FALSE;

    for (guint i = 0; i < layout->typings->len; i++) {
        Typing *typing = &g_array_index(layout->typings, Typing, i);
        if (answers_to(field, typing->field)) {
            field->type = typing->type->convert != NULL ? typing->type : NULL;
            typing->taken = TRUE;
        }
    }
    return TRUE;
}

const Field *fields_find_role(const Field *fields, gsize count, Role role)
{
    while (count > 0 && fields[count - 1].role != role)
        count--;
    return count > 0 ? &fields[count - 1] : NULL;
}

static const Field *find_field(const Field *fields, gsize count, const char *name)
{
    while (count > 0 && !answers_to(&fields[count - 1], name))
        count--;
    return count > 0 ? &fields[count - 1] : NULL;
}

gboolean layout_check_types(const Layout *layout, GError **error)
{
    for (guint i = 0; i < layout->typings->len; i++) {
        const Typing *typing = &g_array_index(layout->typings, Typing, i);
        if (!typing->taken)
            return fail(error, FERRY_ERROR_REFUSED, "--type names '%s', and there is no such field",
                        typing->field);
    }
    return TRUE;
}

static gboolean check_repeats(const Field *fields, gsize count, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const Field *field = fields; field < fields + count; field++) {
        g_autofree char *family = span_escape(field->family), *qualifier = span_escape(field->qualifier);
        if (field->role < ROLE_UNSTORED &&
            !g_hash_table_add(seen, g_strdup_printf("%d %s:%s", field->role, family, qualifier)))
            return fail_field(field, "comes twice; name the fields with --fields", error);
    }
    return TRUE;
}

static gboolean check_key_fields(const Layout *layout, const Field *fields, gsize count, GError **error)
{
    gboolean has_key_field = fields_find_role(fields, count, ROLE_ROW_KEY) != NULL;
    if (!has_key_field && layout->key->len == 0)
        return fail(error, FERRY_ERROR_REFUSED,
                    "no field is " ROW_KEY_FIELD "; give --row-key, as in '{id}'");
    if (has_key_field && layout->key->len > 0 && !is_in_key(layout, span_of_text(ROW_KEY_FIELD)))
        return fail(error, FERRY_ERROR_REFUSED,
                    "both " ROW_KEY_FIELD " and --row-key give the key; keep one");
    return TRUE;
}

gboolean layout_check_fields(const Layout *layout, const Field *fields, gsize count, GError **error)
{
    for (guint i = 0; i + 1 < layout->key->len; i++) {
        const char *name = g_array_index(layout->key, KeyPart, i).field;
        const Field *last = find_field(fields, count, name);
        if (last == NULL)
            return fail(error, FERRY_ERROR_REFUSED, "--row-key names '%s', and there is no such field", name);
        if (find_field(fields, (gsize)(last - fields), name) != NULL)
            return fail(error, FERRY_ERROR_REFUSED, "--row-key names '%s', which fits two fields", name);
    }
    return check_key_fields(layout, fields, count, error) && check_repeats(fields, count, error) &&
           layout_check_types(layout, error) &&
           (fields_find_role(fields, count, ROLE_COLUMN) != NULL ||
            fail(error, FERRY_ERROR_REFUSED,
                 "no field is a column; name one as FAMILY:QUALIFIER, or give --family"));
}

static gboolean convert(const Field *field, Batch *batch, Span *out_bytes, GError **flaw)
{
    *out_bytes = field->text;
    if (field->type == NULL || field->type->convert(field->text, batch, out_bytes))
        return TRUE;
    g_autofree char *text = span_excerpt(field->text);
    g_autofree char *complaint = g_strdup_printf("is '%s', which is no %s%s", text, field->type->name,
                                                 field->text.len == 0 ? "; see --skip-empty" : "");
    return fail_field(field, complaint, flaw);
}

/* " 7" and "7.0" must give the key that "7" gives. Zeros before a sign or a fraction would order nothing. */
static gboolean append_padded(GString *key, const Field *field, gsize width, GError **flaw)
{
    Span text = span_trim(field->text);
    gsize len = 0;
    while (len < text.len && g_ascii_isalnum(text.data[len]))
        len++;
    if (len == 0 || (len < text.len && !parse_whole_number(text, &(gint64){0})))
        return fail_field(field, "is padded in the row key, so it can have only digits and letters", flaw);
    for (gsize padded = len; padded < width; padded++)
        append_integer(key, 1, '0');
    append_span(key, (Span){text.data, len});
    return TRUE;
}

static gboolean make_key(const Layout *layout, const Field *fields, gsize count, Batch *batch, Span *out_key,
                         GError **flaw)
{
    if (!check_key_fields(layout, fields, count, flaw))
        return FALSE;
    if (layout->key->len == 0)
        return convert(fields_find_role(fields, count, ROLE_ROW_KEY), batch, out_key, flaw);
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = 0; i < layout->key->len && key->len <= ROW_KEY_MAX; i++) {
        const KeyPart *part = &g_array_index(layout->key, KeyPart, i);
        append_span(key, span_of_bytes(part->literal));
        if (part->field == NULL)
            break;
        const Field *field = find_field(fields, count, part->field);
        if (field == NULL || field->text.len == 0)
            return fail(flaw, FERRY_ERROR_REFUSED, "the row key needs the field '%s', which is %s",
                        part->field, field == NULL ? "missing" : "empty");
        if (part->width == 0)
            append_span(key, field->text);
        else if (!append_padded(key, field, part->width, flaw))
            return FALSE;
    }
    *out_key = batch_keep(batch, span_of_buffer(key));
    return TRUE;
}

/* ImportTsv takes only the eight bytes of a long, of which the first is never a digit's. */
static gboolean parse_ttl(Span text, gint64 *out_ttl)
{
    guint64 raw;
    if (text.len != 8 || text.data[0] != 0 || !take_integer(&text, 8, &raw))
        return text.len == 0 || (parse_whole_number(text, out_ttl) && *out_ttl >= 0);
    *out_ttl = (gint64)raw;
    return TRUE;
}

static gboolean add_cells(const Layout *layout, const Field *fields, gsize count, Batch *batch, GError **flaw)
{
    const ReadSettings *settings = layout->settings;
    const Field *stamp = fields_find_role(fields, count, ROLE_TIMESTAMP),
                *ttl = fields_find_role(fields, count, ROLE_TTL);
    Cell cell = {.type = CELL_PUT};
    if (!make_key(layout, fields, count, batch, &cell.row, flaw))
        return FALSE;
    if (stamp != NULL && (!parse_whole_number(stamp->text, &cell.timestamp) || cell.timestamp == G_MAXINT64))
        return fail_field(stamp, "is not a number of milliseconds", flaw);
    if (ttl != NULL && !parse_ttl(ttl->text, &cell.ttl))
        return fail_field(ttl, "is not a number of milliseconds", flaw);
    for (const Field *field = fields; field < fields + count; field++) {
        gboolean is_empty = field->text.len == 0;
        if (field->role == ROLE_NAMELESS && !is_empty)
            return fail(flaw, FERRY_ERROR_REFUSED, "field %td has a value and no name", field - fields + 1);
        if (field->role != ROLE_COLUMN)
            continue;
        cell.family = field->family;
        cell.qualifier = field->qualifier;
        if (cell_flaw(&cell) != NULL)
            return fail(flaw, FERRY_ERROR_REFUSED, "%s", cell_flaw(&cell));
        if (is_empty && settings->empty_as != NULL)
            cell.value = span_of_text(settings->empty_as);
        else if (is_empty && (settings->skip_empty || field->is_null))
            continue;
        else if (!convert(field, batch, &cell.value, flaw))
            return FALSE;
        batch_add(batch, &cell);
    }
    return TRUE;
}

gboolean layout_add_record(const Layout *layout, const Field *fields, gsize count, Batch *batch,
                           GError **flaw)
{
    gsize before = batch->cells.len;
    if (add_cells(layout, fields, count, batch, flaw) &&
        (batch->cells.len > before ||
         fail(flaw, FERRY_ERROR_REFUSED, "it has a key and no value, and HBase has no row without a cell")))
        return TRUE;
    batch->cells.len = before;
    return FALSE;
}
