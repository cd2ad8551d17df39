#include "engine/files/sieve.h"

#include "format/bytes.h"

void sieve_start(Sieve *sieve, const Query *query, const Schema *schema)
{
    if (sieve->row == NULL)
        *sieve = (Sieve){.row = g_string_new(NULL),
                         .family = g_string_new(NULL),
                         .qualifier = g_string_new(NULL),
                         .family_versions_deleted = g_array_new(FALSE, FALSE, sizeof(gint64))};
    sieve->query = query;
    sieve->schema = schema;
    sieve->started = FALSE;
}

void sieve_clear(Sieve *sieve)
{
    buffer_free(sieve->row);
    buffer_free(sieve->family);
    buffer_free(sieve->qualifier);
    g_clear_pointer(&sieve->family_versions_deleted, g_array_unref);
}

/* Returns whether it was another. */
static inline gboolean remember(GString *last, Span now)
{
    if (span_equal(span_of_buffer(last), now))
        return FALSE;
    last->len = 0;
    append_span(last, now);
    return TRUE;
}

static gboolean is_wanted(const Query *query, const Cell *cell)
{
    guint count = query->columns != NULL ? query->columns->len : 0;
    for (guint i = 0; i < count; i++) {
        const Column *column = &g_array_index(query->columns, Column, i);
        if (span_equal(span_of_bytes(column->family), cell->family) &&
            (column->qualifier == NULL || query->raw ||
             span_equal(span_of_bytes(column->qualifier), cell->qualifier)))
            return TRUE;
    }
    return count == 0;
}

static inline void follow(Sieve *sieve, const Cell *cell)
{
    gboolean new_row = remember(sieve->row, cell->row);
    gboolean new_family = remember(sieve->family, cell->family) || !sieve->started;
    gboolean new_qualifier = remember(sieve->qualifier, cell->qualifier);
    sieve->started = TRUE;
    if (new_family)
        sieve->versions_kept = schema_retention(sieve->schema, cell->family).versions;
    if (new_row || new_family) {
        sieve->family_deleted_to = -1;
        g_array_set_size(sieve->family_versions_deleted, 0);
    }
    if (new_row || new_family || new_qualifier) {
        sieve->column_deleted_to = sieve->version_deleted = -1;
        sieve->versions_live = sieve->versions_given = 0;
        sieve->wanted = is_wanted(sieve->query, cell);
    }
}

static void note_marker(Sieve *sieve, const Cell *marker)
{
    if (marker->type == CELL_DELETE_FAMILY)
        sieve->family_deleted_to = MAX(sieve->family_deleted_to, marker->timestamp);
    else if (marker->type == CELL_DELETE_COLUMN)
        sieve->column_deleted_to = MAX(sieve->column_deleted_to, marker->timestamp);
    else if (marker->type == CELL_DELETE_VERSION)
        sieve->version_deleted = marker->timestamp;
    else
        g_array_append_vals(sieve->family_versions_deleted, &marker->timestamp, 1);
}

static int compare_falling(gconstpointer a, gconstpointer b)
{
    return (*(const gint64 *)a < *(const gint64 *)b) - (*(const gint64 *)a > *(const gint64 *)b);
}

/* A marker sorts before all that it hides. */
static inline gboolean is_hidden(const Sieve *sieve, gint64 timestamp)
{
    return timestamp <= MAX(sieve->family_deleted_to, sieve->column_deleted_to) ||
           timestamp == sieve->version_deleted ||
           (sieve->family_versions_deleted->len > 0 &&
            g_array_binary_search(sieve->family_versions_deleted, &timestamp, compare_falling, NULL));
}

gboolean sieve_passes(Sieve *sieve, const Cell *cell)
{
    const Query *query = sieve->query;
    follow(sieve, cell);
    gboolean selected = sieve->wanted && cell->timestamp >= query->since &&
                        (cell->timestamp < query->until || query->until == G_MAXINT64);
    if (query->raw)
        return selected;
    if (cell_is_marker(cell)) {
        note_marker(sieve, cell);
        return FALSE;
    }
    return !is_hidden(sieve, cell->timestamp) && sieve->versions_live++ < sieve->versions_kept && selected &&
           sieve->versions_given++ < query->versions;
}
