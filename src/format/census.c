#include "format/census.h"

enum {
    MOST_FAMILIES = 1000,
};

Census census_new(void)
{
    return (Census){.oldest = G_MAXINT64, .schema = schema_new(), .last = batch_new()};
}

void census_clear(Census *census)
{
    g_clear_pointer(&census->schema, schema_unref);
    g_clear_pointer(&census->last, batch_free);
}

static gboolean note_family(Census *census, Span name, gint64 versions, GError **error)
{
    Family *family = schema_find_family(census->schema, name);
    if (family == NULL && census->schema->families->len == MOST_FAMILIES)
        return fail(error, FERRY_ERROR_REFUSED, "the files name over %d families, which no table has",
                    MOST_FAMILIES);
    if (family == NULL || versions > family->retention.versions) {
        g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, MAX(versions, 1));
        family_set(family != NULL ? family : schema_add_family(census->schema, name), "VERSIONS", number);
    }
    return TRUE;
}

gboolean census_add(Census *census, Cells cells, GError **error)
{
    const Cell *last = batch_last(census->last);
    for (gsize i = 0; i < cells.len; last = &cells.at[i++]) {
        const Cell *cell = &cells.at[i];
        int rows = last != NULL ? span_compare(last->row, cell->row) : -1;
        int families = last != NULL ? span_compare(last->family, cell->family) : -1;
        int order = rows != 0       ? rows
                    : families != 0 ? families
                                    : span_compare(last->qualifier, cell->qualifier);
        gboolean ends_run = last != NULL && order != 0 && census->versions > 1;
        if ((ends_run && !note_family(census, last->family, census->versions, error)) ||
            (families != 0 && !note_family(census, cell->family, 1, error)))
            return FALSE;
        census->versions = (order == 0 ? census->versions : 0) + !cell_is_marker(cell);
        census->disorder |= order > 0 || (order == 0 && cell_compare(last, cell) >= 0);
        census->markers += cell_is_marker(cell);
        census->oldest = MIN(census->oldest, cell->timestamp);
        census->newest = MAX(census->newest, cell->timestamp);
        load_add(&census->load, (Load){(gint64)cell_size(cell), 1, rows != 0});
    }
    /* That is a file's end, and there may be a census for each of very many files. */
    if (cells.len == 0) {
        batch_clear(census->last);
        return TRUE;
    }
    Cell key = cells.at[cells.len - 1];
    key.value = (Span){0};
    batch_clear(census->last);
    batch_add_copy(census->last, &key);
    return note_family(census, key.family, census->versions, error);
}

gboolean census_join(Census *census, const Census *other, GError **error)
{
    load_add(&census->load, other->load);
    census->markers += other->markers;
    census->oldest = MIN(census->oldest, other->oldest);
    census->newest = MAX(census->newest, other->newest);
    for (guint i = 0; i < other->schema->families->len; i++) {
        const Family *family = other->schema->families->pdata[i];
        if (!note_family(census, span_of_bytes(family->name), family->retention.versions, error))
            return FALSE;
    }
    return TRUE;
}
