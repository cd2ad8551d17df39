/* Applies a selection to cells and schemas. */
#include "core/selection.h"

#include "core/error.h"

static gboolean column_holds(const Column *column, const Cell *cell)
{
    return span_equal(span_of_bytes(column->family), cell->family) &&
           (column->qualifier == NULL ||
            (!cell_is_family_marker(cell) && span_equal(span_of_bytes(column->qualifier), cell->qualifier)));
}

static gboolean has_column(const Selection *selection, const Cell *source_cell)
{
    for (guint i = 0; i < selection->columns->len; i++) {
        if (column_holds(&g_array_index(selection->columns, Column, i), source_cell))
            return TRUE;
    }
    return selection->columns->len == 0;
}

gboolean selection_has_family(const Selection *selection, Span source_family)
{
    for (guint i = 0; i < selection->columns->len; i++) {
        if (span_equal(span_of_bytes(g_array_index(selection->columns, Column, i).family), source_family))
            return TRUE;
    }
    return selection->columns->len == 0;
}

gboolean selection_narrows_rows(const Selection *selection)
{
    return selection->since > 0 || selection->until < G_MAXINT64 || selection->versions < G_MAXINT32 ||
           selection->columns->len > 0 || selection->filter != NULL;
}

/* A column's rename comes before its family's. */
static const Rename *find_route(const Selection *selection, const Cell *cell, gboolean by_target)
{
    const Rename *found = NULL;
    for (guint i = 0; i < selection->renames->len; i++) {
        const Rename *rename = &g_array_index(selection->renames, Rename, i);
        if (column_holds(by_target ? &rename->to : &rename->from, cell) &&
            (found == NULL || rename->from.qualifier != NULL))
            found = rename;
    }
    return found;
}

const Rename *selection_route_from(const Selection *selection, const Cell *source_cell)
{
    return find_route(selection, source_cell, FALSE);
}

const Rename *selection_route_to(const Selection *selection, const Cell *target_cell)
{
    return find_route(selection, target_cell, TRUE);
}

static Cell renamed(const Cell *cell, const Column *name)
{
    Cell copy = *cell;
    copy.family = span_of_bytes(name->family);
    if (name->qualifier == NULL)
        return copy;
    copy.qualifier = span_of_bytes(name->qualifier);
    if (cell_is_family_marker(cell))
        copy.type = cell->type == CELL_DELETE_FAMILY ? CELL_DELETE_COLUMN : CELL_DELETE_VERSION;
    return copy;
}

gboolean selection_covers(const Selection *selection, const Cell *target_cell, Span *out_source_family)
{
    const Rename *route = selection_route_to(selection, target_cell);
    Cell origin = route != NULL ? renamed(target_cell, &route->from) : *target_cell;
    *out_source_family = origin.family;
    return origin.timestamp >= selection->since && origin.timestamp < selection->until &&
           selection_route_from(selection, &origin) == route && has_column(selection, &origin);
}

static void sort_each_row(Cells cells)
{
    while (cells.len > 0)
        cells_sort(cells_take_row(&cells, cells.at->row));
}

/* Empties the batch's index but not its bytes, for cells to be added back. */
static GArray *take_index(Batch *batch)
{
    GArray *cells = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Cell)), batch->cells.at,
                                        (guint)batch->cells.len);
    batch->bytes -= batch->cells.len * sizeof(Cell);
    batch->cells.len = 0;
    return cells;
}

static gboolean is_column_of(const Column *column, const Cell *family_marker)
{
    return cell_is_family_marker(family_marker) && column->qualifier != NULL &&
           span_equal(span_of_bytes(column->family), family_marker->family);
}

void selection_rename(const Selection *selection, Batch *batch, GArray *collided)
{
    if (selection->renames->len == 0)
        return;
    g_autoptr(GArray) cells = take_index(batch);
    for (guint i = 0; i < cells->len; i++) {
        const Cell *cell = &g_array_index(cells, Cell, i);
        const Rename *route = selection_route_from(selection, cell);
        Cell landed = route != NULL ? renamed(cell, &route->to) : *cell;
        if (selection_route_to(selection, &landed) == route)
            batch_add(batch, &landed);
        else if (collided != NULL)
            g_array_append_vals(collided, cell, 1);

        /* A column that leaves its family takes the family's markers along. */
        for (guint r = 0; r < selection->renames->len; r++) {
            const Rename *rename = &g_array_index(selection->renames, Rename, r);
            if (is_column_of(&rename->from, cell)) {
                Cell marker = renamed(cell, &rename->to);
                batch_add(batch, &marker);
            }
        }
    }
    sort_each_row(batch->cells);
}

void selection_narrow_raw(const Selection *selection, Batch *batch)
{
    if (selection->columns->len == 0 && selection->versions == G_MAXINT32)
        return;
    g_autoptr(GArray) cells = take_index(batch);
    gint64 versions = 0;
    for (guint i = 0; i < cells->len; i++) {
        const Cell *cell = &g_array_index(cells, Cell, i);
        if (i > 0 && cell_compare_places(cell, cell - 1) != 0)
            versions = 0;
        gboolean within_limit = cell_is_marker(cell) || versions < selection->versions;
        versions += !cell_is_marker(cell) && cell->standing != STANDING_DELETED;
        if (within_limit && has_column(selection, cell))
            batch_add(batch, cell);
        for (guint c = 0; c < selection->columns->len; c++) {
            const Column *column = &g_array_index(selection->columns, Column, c);
            if (is_column_of(column, cell)) {
                Cell marker = renamed(cell, column);
                batch_add(batch, &marker);
            }
        }
    }
    sort_each_row(batch->cells);
}

static gboolean check_family(const Schema *source, GBytes *name, GError **error)
{
    if (schema_find_family(source, span_of_bytes(name)) != NULL)
        return TRUE;
    g_autofree char *wanted = span_escape(span_of_bytes(name));
    g_autoptr(GString) known = g_string_new(NULL);
    for (guint i = 0; i < source->families->len; i++) {
        g_autofree char *family = span_escape(span_of_bytes(((Family *)source->families->pdata[i])->name));
        g_string_append_printf(known, "%s%s", i > 0 ? ", " : "", family);
    }
    return fail(error, FERRY_ERROR_REFUSED, "the source has no family '%s'; its families are %s", wanted,
                known->str);
}

/* HBase lets every row pass a test of a column that the scan does not read. */
static gboolean check_filter_columns(const Selection *selection, GError **error)
{
    g_autoptr(GRegex) test = g_regex_new("SingleColumnValue\\w*Filter\\s*\\(\\s*'([^']*)'\\s*,\\s*'([^']*)'",
                                         G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(test, selection->filter, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) names = g_match_info_fetch_all(match);
        if (!has_column(selection, &(Cell){.family = span_of_text(names[1]),
                                           .qualifier = span_of_text(names[2]),
                                           .type = CELL_PUT}))
            return fail(error, FERRY_ERROR_REFUSED,
                        "the filter tests %s:%s, which --columns leaves out, so every row would pass; add "
                        "that column, and use SingleColumnValueExcludeFilter if it is not to be copied",
                        names[1], names[2]);
    }
    return TRUE;
}

gboolean selection_check(const Selection *selection, const Schema *source, GError **error)
{
    if (selection->filter != NULL && !check_filter_columns(selection, error))
        return FALSE;
    for (guint i = 0; i < selection->columns->len; i++) {
        if (!check_family(source, g_array_index(selection->columns, Column, i).family, error))
            return FALSE;
    }
    for (guint i = 0; i < selection->renames->len; i++) {
        const Rename *rename = &g_array_index(selection->renames, Rename, i);
        Cell namesake = {.family = span_of_bytes(rename->to.family), .type = CELL_DELETE_FAMILY};
        if (!check_family(source, rename->from.family, error))
            return FALSE;
        if (rename->to.qualifier == NULL && schema_find_family(source, namesake.family) != NULL &&
            selection_has_family(selection, namesake.family) &&
            selection_route_from(selection, &namesake) == NULL) {
            g_autofree char *name = span_escape(namesake.family);
            return fail(error, FERRY_ERROR_REFUSED,
                        "two families would land in '%s' and could hide each other's cells; "
                        "rename the source's '%s' too, or leave it out with --columns",
                        name, name);
        }
    }
    return TRUE;
}

static void add_landing(const Selection *selection, Schema *target, const Family *origin, GBytes *qualifier)
{
    Cell cell = {.family = span_of_bytes(origin->name),
                 .qualifier = span_of_bytes(qualifier),
                 .type = qualifier != NULL ? CELL_PUT : CELL_DELETE_FAMILY};
    const Rename *route = selection_route_from(selection, &cell);
    Span name = route != NULL ? span_of_bytes(route->to.family) : cell.family;
    if (!has_column(selection, &cell) || schema_find_family(target, name) != NULL)
        return;

    Family *family = schema_add_family(target, name);
    GHashTableIter settings;
    gpointer key, value;
    for (g_hash_table_iter_init(&settings, origin->attributes);
         g_hash_table_iter_next(&settings, &key, &value);)
        family_set(family, key, value);
    for (g_hash_table_iter_init(&settings, origin->configuration);
         g_hash_table_iter_next(&settings, &key, &value);)
        g_hash_table_insert(family->configuration, g_strdup(key), g_strdup(value));
}

static void add_column_landing(const Selection *selection, Schema *target, const Schema *source,
                               const Column *column)
{
    add_landing(selection, target, schema_find_family(source, span_of_bytes(column->family)),
                column->qualifier);
}

Schema *selection_target_schema(const Selection *selection, const Schema *source)
{
    Schema *target = schema_new();
    for (guint i = 0; i < source->families->len; i++)
        add_landing(selection, target, source->families->pdata[i], NULL);
    for (guint i = 0; i < selection->columns->len; i++)
        add_column_landing(selection, target, source, &g_array_index(selection->columns, Column, i));
    for (guint i = 0; i < selection->renames->len; i++)
        add_column_landing(selection, target, source, &g_array_index(selection->renames, Rename, i).from);
    return target;
}

GByteArray *column_spell(const Column *column)
{
    Span family = span_of_bytes(column->family), qualifier = span_of_bytes(column->qualifier);
    GByteArray *name = g_byte_array_append(g_byte_array_new(), family.data, (guint)family.len);
    g_byte_array_append(name, (const guint8 *)":", column->qualifier != NULL);
    return g_byte_array_append(name, qualifier.data, (guint)qualifier.len);
}
