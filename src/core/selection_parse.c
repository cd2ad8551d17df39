/* Builds a selection from what the user typed. */
#include "core/error.h"
#include "core/selection.h"

static void column_clear(Column *column)
{
    g_clear_pointer(&column->family, g_bytes_unref);
    g_clear_pointer(&column->qualifier, g_bytes_unref);
}

static void rename_clear(Rename *rename)
{
    column_clear(&rename->from);
    column_clear(&rename->to);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Column, column_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rename, rename_clear)

GArray *columns_new(void)
{
    GArray *columns = g_array_new(FALSE, TRUE, sizeof(Column));
    g_array_set_clear_func(columns, (GDestroyNotify)column_clear);
    return columns;
}

Selection *selection_new(void)
{
    Selection *selection = g_new0(Selection, 1);
    selection->until = G_MAXINT64;
    selection->versions = G_MAXINT32;
    selection->columns = columns_new();
    selection->renames = g_array_new(FALSE, TRUE, sizeof(Rename));
    g_array_set_clear_func(selection->renames, (GDestroyNotify)rename_clear);
    return selection;
}

void selection_free(Selection *selection)
{
    if (selection == NULL)
        return;
    key_range_clear(&selection->rows);
    g_array_unref(selection->columns);
    g_array_unref(selection->renames);
    g_free(selection->filter);
    g_free(selection);
}

static gboolean parse_column(char *text, Column *column, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(g_strstrip(text), ":", 2);
    if (parts[0] == NULL || parts[0][0] == '\0')
        return fail(error, FERRY_ERROR_USAGE, "'%s' names no family; write FAMILY or FAMILY:QUALIFIER", text);
    column->family = span_unescape(parts[0], error);
    if (column->family == NULL || parts[1] == NULL)
        return column->family != NULL;
    column->qualifier = span_unescape(parts[1], error);
    return column->qualifier != NULL;
}

static gboolean same_column(const Column *a, const Column *b)
{
    return g_bytes_equal(a->family, b->family) && (a->qualifier == NULL) == (b->qualifier == NULL) &&
           span_equal(span_of_bytes(a->qualifier), span_of_bytes(b->qualifier));
}

static gboolean contains_column(const Column *outer, const Column *inner)
{
    return outer->qualifier == NULL ? g_bytes_equal(outer->family, inner->family) : same_column(outer, inner);
}

/* HBase lets a later "f:q" narrow an earlier "f", so overlaps are resolved here. */
static void add_column(GArray *columns, Column *column)
{
    for (guint i = columns->len; i-- > 0;) {
        if (contains_column(&g_array_index(columns, Column, i), column))
            return;
        if (contains_column(column, &g_array_index(columns, Column, i)))
            g_array_remove_index(columns, i);
    }
    g_array_append_val(columns, *column);
    *column = (Column){0};
}

gboolean selection_parse_columns(Selection *selection, const char *list, GError **error)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item != NULL; item++) {
        g_auto(Column) column = {0};
        if (!parse_column(*item, &column, error))
            return FALSE;
        add_column(selection->columns, &column);
    }
    return items[0] != NULL ||
           fail(error, FERRY_ERROR_USAGE, "the list is empty; leave the option out for all columns");
}

static gboolean add_rename(GArray *renames, const char *text, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", -1);
    g_auto(Rename) rename = {0};
    if (g_strv_length(sides) != 2)
        return fail(error, FERRY_ERROR_USAGE, "'%s' is not OLD=NEW, as in f=g or f:a=g:b", text);
    if (!parse_column(sides[0], &rename.from, error) || !parse_column(sides[1], &rename.to, error))
        return FALSE;
    if ((rename.from.qualifier == NULL) != (rename.to.qualifier == NULL))
        return fail(error, FERRY_ERROR_USAGE, "'%s' mixes a family and a column; write f=g or f:a=g:b", text);
    for (guint i = 0; i < renames->len; i++) {
        const Rename *earlier = &g_array_index(renames, Rename, i);
        if (same_column(&earlier->from, &rename.from) || same_column(&earlier->to, &rename.to))
            return fail(error, FERRY_ERROR_USAGE,
                        "'%s' shares a side with an earlier rename, so cells could hide each other; "
                        "give each name once",
                        text);
    }
    g_array_append_val(renames, rename);
    rename = (Rename){0};
    return TRUE;
}

gboolean selection_parse_renames(Selection *selection, const char *list, GError **error)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item != NULL; item++) {
        if (!add_rename(selection->renames, *item, error))
            return FALSE;
    }
    return TRUE;
}

gboolean selection_set_filter(Selection *selection, const char *filter, GError **error)
{
    static const char depends_on_start[] = "depends on where a scan starts, and the table is read in many "
                                           "pieces; use --start-row and --stop-row";
    static const struct {
        const char *word, *why;
    } unsafe[] = {
        {"KeyOnlyFilter", "would copy empty values in place of the real ones; leave it out"},
        {"PageFilter", depends_on_start},
        {"ColumnCountGetFilter", depends_on_start},
        {"WHILE", depends_on_start},
    };
    g_auto(GStrv) pieces = g_strsplit(filter, "'", -1);
    for (guint unquoted = 0; unquoted < g_strv_length(pieces); unquoted += 2) {
        g_auto(GStrv) words = g_strsplit_set(pieces[unquoted], " \t\n(),", -1);
        for (gsize i = 0; i < G_N_ELEMENTS(unsafe); i++) {
            if (g_strv_contains((const char *const *)words, unsafe[i].word))
                return fail(error, FERRY_ERROR_USAGE, "%s %s", unsafe[i].word, unsafe[i].why);
        }
    }
    if (pieces[0] == NULL)
        return fail(error, FERRY_ERROR_USAGE, "the filter is empty; leave the option out for all cells");
    selection->filter = g_strdup(filter);
    return TRUE;
}
