/* A filter's message is mostly its arguments as fields 1, 2 and so on, so one table of signatures stands in
 * for a message type each. */
#include "backend/native/filter.h"

#include "core/span.h"

#define PACKAGE "org.apache.hadoop.hbase.filter."

enum {
    DEEPEST_NESTING = 32,
    OPERATOR_EQUAL = 2,
    OPERATOR_NOT_EQUAL = 3,
    OPERATOR_NONE = 6,
    LIST_OF_ALL = 1,
    LIST_OF_ANY = 2,
    REGEX_IGNORES_CASE = 2,
    REGEX_DOT_MATCHES_ALL = 32,
};

typedef enum {
    FORM_PLAIN,
    FORM_REPEATED,  /* any number of arguments, all in field 1 */
    FORM_WRAPPED,   /* the arguments make a message, which is field 1 */
    FORM_DEPENDENT, /* the fourth and fifth do, and the others follow it */
} Form;

/* Arguments: q quoted, Q the same but left out when empty, n number, b boolean, o operator, c comparator.
 * The list may end at a '|'; then booleans are false, but a B is true. */
static const struct {
    const char *name, *arguments;
    Form form;
} signatures[] = {
    {"ColumnPaginationFilter", "nn", FORM_PLAIN},
    {"ColumnPrefixFilter", "q", FORM_PLAIN},
    {"ColumnRangeFilter", "QbQb", FORM_PLAIN},
    {"ColumnValueFilter", "qqoc", FORM_PLAIN},
    {"DependentColumnFilter", "qq|b|oc", FORM_DEPENDENT},
    {"FamilyFilter", "oc", FORM_WRAPPED},
    {"FirstKeyOnlyFilter", "", FORM_PLAIN},
    {"InclusiveStopFilter", "q", FORM_PLAIN},
    {"KeyOnlyFilter", "|b", FORM_PLAIN},
    {"MultipleColumnPrefixFilter", "q", FORM_REPEATED},
    {"PrefixFilter", "q", FORM_PLAIN},
    {"QualifierFilter", "oc", FORM_WRAPPED},
    {"RowFilter", "oc", FORM_WRAPPED},
    {"SingleColumnValueExcludeFilter", "qqoc|bB", FORM_WRAPPED},
    {"SingleColumnValueFilter", "qqoc|bB", FORM_PLAIN},
    {"TimestampsFilter", "n", FORM_REPEATED},
    {"ValueFilter", "oc", FORM_WRAPPED},
};

/* A filter or a comparator. */
typedef struct {
    const char *name;
    GByteArray *message;
} Object;

typedef struct {
    const char *at;
    guint depth, operator;
    GError **error;
} Parser;

static void object_clear(Object *object)
{
    g_clear_pointer(&object->message, g_byte_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Object, object_clear)

static void put_varint(GByteArray *message, guint64 number)
{
    guint8 bytes[10];
    g_byte_array_append(message, bytes, (guint)(varint_put(bytes, number) - bytes));
}

static void put_number(GByteArray *message, guint field, gint64 number)
{
    put_varint(message, field << 3);
    put_varint(message, (guint64)number);
}

static void put_bytes(GByteArray *message, guint field, Span bytes)
{
    put_varint(message, field << 3 | 2);
    put_varint(message, bytes.len);
    g_byte_array_append(message, bytes.data, (guint)bytes.len);
}

static void put_message(GByteArray *message, guint field, const GByteArray *inner)
{
    put_bytes(message, field, (Span){inner->data, inner->len});
}

static void put_object(GByteArray *message, guint field, const Object *object)
{
    g_autoptr(GByteArray) named = g_byte_array_new();
    g_autofree char *class_name = g_strconcat(PACKAGE, object->name, NULL);
    put_bytes(named, 1, span_of_text(class_name));
    put_message(named, 2, object->message);
    put_message(message, field, named);
}

static gboolean fail_expecting(const Parser *parser, const char *what)
{
    g_autofree char *rest = g_strndup(parser->at, 30), *shown = text_printable(rest);
    if (*rest == '\0')
        return fail(parser->error, FERRY_ERROR_USAGE, "expected %s at the end", what);
    return fail(parser->error, FERRY_ERROR_USAGE, "expected %s at \"%s\"", what, shown);
}

static void skip_spaces(Parser *parser)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
}

static gboolean take(Parser *parser, const char *token)
{
    gsize len = strlen(token);
    skip_spaces(parser);
    if (strncmp(parser->at, token, len) != 0 || (g_ascii_isalpha(*token) && g_ascii_isalnum(parser->at[len])))
        return FALSE;
    parser->at += len;
    return TRUE;
}

/* Two quotes stand for one. */
static char *take_quoted(Parser *parser)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!take(parser, "'")) {
        fail_expecting(parser, "text in single quotes");
        return NULL;
    }
    for (; *parser->at != '\0'; parser->at++) {
        if (*parser->at == '\'' && *++parser->at != '\'')
            return g_string_free(g_steal_pointer(&text), FALSE);
        g_string_append_c(text, *parser->at);
    }
    fail_expecting(parser, "a closing quote");
    return NULL;
}

static gboolean take_number(Parser *parser, GByteArray *message, guint field)
{
    skip_spaces(parser);
    g_autofree char *digits = g_strndup(parser->at, strspn(parser->at, "0123456789"));
    gint64 number;
    if (!g_ascii_string_to_signed(digits, 10, 0, G_MAXINT64, &number, NULL))
        return fail_expecting(parser, "a number");
    parser->at += strlen(digits);
    put_number(message, field, number);
    return TRUE;
}

static gboolean take_boolean(Parser *parser, GByteArray *message, guint field)
{
    skip_spaces(parser);
    gboolean is_true = g_ascii_strncasecmp(parser->at, "true", strlen("true")) == 0;
    if (!is_true && g_ascii_strncasecmp(parser->at, "false", strlen("false")) != 0)
        return fail_expecting(parser, "true or false");
    parser->at += strlen(is_true ? "true" : "false");
    put_number(message, field, is_true);
    return TRUE;
}

static gboolean take_operator(Parser *parser, GByteArray *message, guint field)
{
    static const struct {
        const char *sign;
        guint number;
    } operators[] = {{"<=", 1}, {">=", 4}, {"!=", OPERATOR_NOT_EQUAL},
                     {"<", 0},  {">", 5},  {"=", OPERATOR_EQUAL}};
    for (gsize i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (take(parser, operators[i].sign)) {
            put_number(message, field, parser->operator= operators[i].number);
            return TRUE;
        }
    }
    return fail_expecting(parser, "one of < <= = != >= >");
}

static gboolean take_comparator(Parser *parser, GByteArray *message, guint field)
{
    Parser before = *parser;
    g_autofree char *text = take_quoted(parser);
    if (text == NULL)
        return FALSE;
    const char *colon = strchr(text, ':');
    Span operand = span_of_text(colon != NULL ? colon + 1 : "");
    g_auto(Object) comparator = {NULL, g_byte_array_new()};
    if (g_str_has_prefix(text, "binary:") || g_str_has_prefix(text, "binaryprefix:")) {
        g_autoptr(GByteArray) comparable = g_byte_array_new();
        comparator.name = g_str_has_prefix(text, "binary:") ? "BinaryComparator" : "BinaryPrefixComparator";
        put_bytes(comparable, 1, operand);
        put_message(comparator.message, 1, comparable);
    } else if (parser->operator!= OPERATOR_EQUAL && parser->operator!= OPERATOR_NOT_EQUAL) {
        return fail_expecting(&before, "'binary:...' or 'binaryprefix:...' after this operator");
    } else if (g_str_has_prefix(text, "substring:")) {
        comparator.name = "SubstringComparator";
        put_bytes(comparator.message, 1, operand);
    } else if (g_str_has_prefix(text, "regexstring:") || g_str_has_prefix(text, "regexstringnocase:")) {
        comparator.name = "RegexStringComparator";
        put_bytes(comparator.message, 1, operand);
        put_number(comparator.message, 2,
                   REGEX_DOT_MATCHES_ALL | (g_str_has_prefix(text, "regexstring:") ? 0 : REGEX_IGNORES_CASE));
        put_bytes(comparator.message, 3, span_of_text("UTF-8"));
    } else {
        return fail_expecting(&before,
                              "'binary:...', 'binaryprefix:...', 'substring:...' or 'regexstring:...'");
    }
    put_object(message, field, &comparator);
    return TRUE;
}

static gboolean take_argument(Parser *parser, char kind, GByteArray *message, guint field)
{
    if (kind == 'n')
        return take_number(parser, message, field);
    if (kind == 'b' || kind == 'B')
        return take_boolean(parser, message, field);
    if (kind == 'o')
        return take_operator(parser, message, field);
    if (kind == 'c')
        return take_comparator(parser, message, field);
    g_autofree char *text = take_quoted(parser);
    if (text != NULL && (*text != '\0' || kind == 'q'))
        put_bytes(message, field, span_of_text(text));
    return text != NULL;
}

static gboolean is_next(Parser *parser, char wanted)
{
    skip_spaces(parser);
    return *parser->at == wanted;
}

static gboolean take_arguments(Parser *parser, const char *kinds, Form form, GByteArray *message)
{
    g_autoptr(GByteArray) inner = g_byte_array_new();
    gboolean ended = FALSE;
    guint count = 0;
    for (const char *kind = kinds; form == FORM_REPEATED ? !is_next(parser, ')') : *kind != '\0';
         kind += form != FORM_REPEATED) {
        if (*kind == '|') {
            ended = is_next(parser, ')');
            continue;
        }
        gboolean is_inner = form == FORM_WRAPPED || (form == FORM_DEPENDENT && count >= 3);
        guint field = form == FORM_REPEATED ? 1 : count + 1;
        if (form == FORM_DEPENDENT)
            field = is_inner ? count - 2 : count + 2;
        if (ended && *kind != 'c')
            put_number(is_inner ? inner : message, field, *kind == 'o' ? OPERATOR_NONE : *kind == 'B');
        if (!ended && count > 0 && !take(parser, ","))
            return fail_expecting(parser, "a comma and another argument");
        if (!ended && !take_argument(parser, *kind, is_inner ? inner : message, field))
            return FALSE;
        count++;
    }
    if (inner->len > 0)
        put_message(message, 1, inner);
    return take(parser, ")") || fail_expecting(parser, "')'");
}

static gboolean take_list(Parser *parser, guint kind, Object *list);

/* The grammar nests, and DEEPEST_NESTING bounds it. */
static gboolean take_term(Parser *parser, Object *term) // NOLINT(misc-no-recursion)
{
    if (parser->depth == DEEPEST_NESTING)
        return fail(parser->error, FERRY_ERROR_USAGE, "it is nested more than %d deep", DEEPEST_NESTING);
    parser->depth++;
    gboolean taken = FALSE;
    if (take(parser, "(")) {
        taken = take_list(parser, LIST_OF_ANY, term) && (take(parser, ")") || fail_expecting(parser, "')'"));
    } else if (take(parser, "SKIP")) {
        g_auto(Object) skipped = {0};
        *term = (Object){"SkipFilter", g_byte_array_new()};
        taken = take_term(parser, &skipped);
        if (taken)
            put_object(term->message, 1, &skipped);
    } else {
        gsize i = 0;
        while (i < G_N_ELEMENTS(signatures) && !take(parser, signatures[i].name))
            i++;
        if (i == G_N_ELEMENTS(signatures))
            return fail_expecting(parser, "the name of one of HBase's own filters");
        *term = (Object){signatures[i].name, g_byte_array_new()};
        taken = (take(parser, "(") || fail_expecting(parser, "'('")) &&
                take_arguments(parser, signatures[i].arguments, signatures[i].form, term->message);
    }
    parser->depth--;
    return taken;
}

/* AND binds more tightly than OR. */
static gboolean take_list(Parser *parser, guint kind, Object *list) // NOLINT(misc-no-recursion)
{
    for (gboolean more = TRUE; more;) {
        g_auto(Object) member = {0};
        if (!(kind == LIST_OF_ANY ? take_list(parser, LIST_OF_ALL, &member) : take_term(parser, &member)))
            return FALSE;
        more = take(parser, kind == LIST_OF_ANY ? "OR" : "AND");
        if (list->message == NULL && !more) {
            *list = (Object){member.name, g_steal_pointer(&member.message)};
            break;
        }
        if (list->message == NULL) {
            *list = (Object){"FilterList", g_byte_array_new()};
            put_number(list->message, 1, kind);
        }
        put_object(list->message, 2, &member);
    }
    return TRUE;
}

GBytes *filter_compile(const char *text, char **out_class_name, GError **error)
{
    Parser parser = {.at = text, .error = error};
    g_auto(Object) filter = {0};
    if (!take_list(&parser, LIST_OF_ANY, &filter) ||
        !(is_next(&parser, '\0') || fail_expecting(&parser, "AND, OR or the end")))
        return NULL;
    *out_class_name = g_strconcat(PACKAGE, filter.name, NULL);
    return g_byte_array_free_to_bytes(g_steal_pointer(&filter.message));
}
