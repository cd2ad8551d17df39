/* One HBase cell, and runs of cells in HBase's order. */
#pragma once

#include "core/span.h"

/* HBase's own codes. */
typedef enum {
    CELL_PUT = 4,
    CELL_DELETE_VERSION = 8,
    CELL_DELETE_FAMILY_VERSION = 10,
    CELL_DELETE_COLUMN = 12,
    CELL_DELETE_FAMILY = 14,
} CellType;

/* What an ordinary read makes of a cell that a raw read returned. */
typedef enum {
    STANDING_VISIBLE,
    STANDING_SURPLUS, /* beyond the family's VERSIONS; a delete can uncover it */
    STANDING_EXPIRED,
    STANDING_DELETED,
    STANDING_MARKER,
} Standing;

enum {
    FAMILY_MAX = 127,
    /* A region server takes at most this much in a request, so no put made a larger cell. */
    VALUE_MAX = 256 * 1024 * 1024,
};

typedef struct {
    Span row, family, qualifier, value;
    gint64 timestamp;
    gint64 ttl;      /* its own, in ms from the timestamp; 0 for none */
    guint64 print;   /* see cells_fingerprint() */
    guint8 type;     /* CellType */
    guint8 standing; /* Standing */
    guint8 ledger;   /* what the job's ledger says of this print */
} Cell;

typedef struct {
    Cell *at;
    gsize len;
} Cells;

/* A print's low bits are zero, so that a ledger entry can carry its state in them. */
#define PRINT_SPARE_BITS ((guint64)7)

static inline gboolean cell_is_marker(const Cell *cell)
{
    return cell->type != CELL_PUT;
}

static inline gboolean cell_is_family_marker(const Cell *cell)
{
    return cell->type == CELL_DELETE_FAMILY || cell->type == CELL_DELETE_FAMILY_VERSION;
}

/* The size that rates and counts go by. */
static inline gsize cell_size(const Cell *cell)
{
    return cell->row.len + cell->family.len + cell->qualifier.len + cell->value.len + sizeof cell->timestamp;
}

static inline gboolean cell_same_row(const Cell *a, const Cell *b)
{
    return span_equal(a->row, b->row);
}

/* Of `count` cells in order, how many are in the row of the first. */
static inline gsize row_length(const Cell *const *cells, gsize count)
{
    gsize length = 1;
    while (length < count && cell_same_row(cells[length], cells[0]))
        length++;
    return length;
}

/* These three are for FAMILY:QUALIFIER, as Thrift1 and REST spell a column. */
static inline gsize cell_column_len(const Cell *cell)
{
    return cell->family.len + 1 + cell->qualifier.len;
}

static inline guint8 *cell_put_column(guint8 *at, const Cell *cell)
{
    at = span_put(at, cell->family);
    *at = ':';
    return span_put(at + 1, cell->qualifier);
}

static inline gboolean cell_set_column(Cell *cell, Span column)
{
    const guint8 *colon = column.len > 0 ? memchr(column.data, ':', column.len) : NULL;
    if (colon == NULL || colon == column.data)
        return FALSE;
    cell->family = (Span){column.data, (gsize)(colon - column.data)};
    cell->qualifier = (Span){colon + 1, column.len - cell->family.len - 1};
    return TRUE;
}

/* Orders the columns of one row. */
static inline int cell_compare_columns(const Cell *a, const Cell *b)
{
    int order = span_compare(a->family, b->family);
    return order != 0 ? order : span_compare(a->qualifier, b->qualifier);
}

/* Orders by row and column. */
static inline int cell_compare_places(const Cell *a, const Cell *b)
{
    int order = span_compare(a->row, b->row);
    return order != 0 ? order : cell_compare_columns(a, b);
}

/* HBase's full order: place, then newest first, then markers before puts. */
int cell_compare(const Cell *a, const Cell *b);

static inline Cells cells_take(Cells *cells, gsize count)
{
    Cells taken = {cells->at, count};
    if (count > 0)
        *cells = (Cells){cells->at + count, cells->len - count};
    return taken;
}

/* Each of these takes the leading cells that match off `cells`, and returns them. */
Cells cells_take_row(Cells *cells, Span row);
Cells cells_take_family(Cells *cells, Span family);
Cells cells_take_column(Cells *cells, Span qualifier);
Cells cells_take_before(Cells *cells, Span row);

/* An amount of data. */
typedef struct {
    gint64 bytes, cells, rows;
} Load;

static inline void load_add(Load *load, Load more)
{
    *load = (Load){load->bytes + more.bytes, load->cells + more.cells, load->rows + more.rows};
}

Load load_of(Cells cells);
gsize cells_count_rows(Cells cells);
void cells_sort(Cells cells);

/* Sets each print, a 61-bit hash of row, column, timestamp, type and value. Job states store prints,
 * so the recipe is part of their format. */
void cells_fingerprint(Cells cells);

/* The print that a marker for exactly this version would have. */
guint64 cell_marker_print(const Cell *cell);

/* Swaps the value for its hash, which prints the same. Only the value's length stays known. */
void cell_shed_value(Cell *cell);

static inline gboolean cell_is_shed(const Cell *cell)
{
    return cell->value.data == NULL && cell->value.len > 0;
}
