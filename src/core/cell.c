#include "core/cell.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

int cell_compare(const Cell *a, const Cell *b)
{
    int order = cell_compare_places(a, b);
    if (order != 0)
        return order;
    if (a->timestamp != b->timestamp)
        return a->timestamp > b->timestamp ? -1 : 1;
    return b->type - a->type;
}

static inline Cells take_matching(Cells *cells, glong field, Span wanted)
{
    gsize count = 0;
    while (count < cells->len && span_equal(G_STRUCT_MEMBER(Span, &cells->at[count], field), wanted))
        count++;
    return cells_take(cells, count);
}

Cells cells_take_row(Cells *cells, Span row)
{
    return take_matching(cells, G_STRUCT_OFFSET(Cell, row), row);
}

Cells cells_take_family(Cells *cells, Span family)
{
    return take_matching(cells, G_STRUCT_OFFSET(Cell, family), family);
}

Cells cells_take_column(Cells *cells, Span qualifier)
{
    return take_matching(cells, G_STRUCT_OFFSET(Cell, qualifier), qualifier);
}

Cells cells_take_before(Cells *cells, Span row)
{
    gsize low = 0;
    for (gsize high = cells->len; low < high;) {
        gsize middle = low + (high - low) / 2;
        if (span_compare(cells->at[middle].row, row) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return cells_take(cells, low);
}

gsize cells_count_rows(Cells cells)
{
    gsize rows = 0;
    for (; cells.len > 0; rows++)
        cells_take_row(&cells, cells.at->row);
    return rows;
}

Load load_of(Cells cells)
{
    Load load = {.cells = (gint64)cells.len};
    for (gsize i = 0; i < cells.len; i++) {
        load.bytes += (gint64)cell_size(&cells.at[i]);
        load.rows += i == 0 || !cell_same_row(&cells.at[i], &cells.at[i - 1]);
    }
    return load;
}

static int compare_for_qsort(const void *a, const void *b)
{
    return cell_compare(a, b);
}

void cells_sort(Cells cells)
{
    if (cells.len > 1)
        qsort(cells.at, cells.len, sizeof(Cell), compare_for_qsort);
}

static inline guint64 hash_span(Span span)
{
    return XXH3_64bits(span.len > 0 ? span.data : (const guint8 *)"", span.len);
}

/* Parts are hashed apart, so bytes cannot slide from one into the next. */
static inline guint64 combine(const Cell *cell, guint64 row_hash, guint64 family_hash, guint64 value_hash,
                              guint8 type)
{
    const guint64 parts[] = {
        GUINT64_TO_LE(row_hash),
        GUINT64_TO_LE(family_hash),
        GUINT64_TO_LE(hash_span(cell->qualifier)),
        GUINT64_TO_LE(value_hash),
        GUINT64_TO_LE((guint64)cell->timestamp),
        GUINT64_TO_LE((guint64)type),
    };
    return XXH3_64bits(parts, sizeof parts) & ~PRINT_SPARE_BITS;
}

void cells_fingerprint(Cells cells)
{
    guint64 row_hash = 0, family_hash = 0;
    for (gsize i = 0; i < cells.len; i++) {
        Cell *cell = &cells.at[i];
        if (i == 0 || !cell_same_row(cell, cell - 1))
            row_hash = hash_span(cell->row);
        if (i == 0 || !span_equal(cell->family, cell[-1].family))
            family_hash = hash_span(cell->family);
        cell->print = combine(cell, row_hash, family_hash,
                              cell_is_shed(cell) ? cell->print : hash_span(cell->value), cell->type);
    }
}

guint64 cell_marker_print(const Cell *cell)
{
    return combine(cell, hash_span(cell->row), hash_span(cell->family), hash_span((Span){0}),
                   CELL_DELETE_VERSION);
}

void cell_shed_value(Cell *cell)
{
    if (cell->value.len > 0 && !cell_is_shed(cell)) {
        cell->print = hash_span(cell->value);
        cell->value.data = NULL;
    }
}
