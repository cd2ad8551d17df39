/* Which cells a job is about, and what they are called on the target. */
#pragma once

#include "core/batch.h"
#include "core/schema.h"
#include "core/shard.h"

typedef struct {
    GBytes *family;
    GBytes *qualifier; /* NULL for the whole family */
} Column;

/* A GArray of Column that clears its elements. */
GArray *columns_new(void);

/* FAMILY or FAMILY:QUALIFIER, as Thrift1 and REST spell it. */
GByteArray *column_spell(const Column *column);

typedef struct {
    Column from, to;
} Rename;

typedef struct {
    KeyRange rows;
    gint64 since, until; /* half-open, in ms */
    gint64 versions;
    GArray *columns; /* Column, by source names; none means all */
    GArray *renames; /* Rename */
    char *filter;
    gboolean raw; /* markers and hidden puts too */
    Shard shard;
} Selection;

/* Everything, unrenamed. */
Selection *selection_new(void);
void selection_free(Selection *selection);

gboolean selection_parse_columns(Selection *selection, const char *list, GError **error);
gboolean selection_parse_renames(Selection *selection, const char *list, GError **error);
gboolean selection_set_filter(Selection *selection, const char *filter, GError **error);

/* Refuses families that the source lacks, and two families that would land on one. */
gboolean selection_check(const Selection *selection, const Schema *source, GError **error);

/* The target's families that selected cells land in, each with the settings of the family they come from. */
Schema *selection_target_schema(const Selection *selection, const Schema *source);

/* Whether a row's selected cells can be fewer than its visible ones. */
gboolean selection_narrows_rows(const Selection *selection);

gboolean selection_has_family(const Selection *selection, Span source_family);

/* A route is the rename that a cell travels by, or NULL if it keeps its name. */
const Rename *selection_route_from(const Selection *selection, const Cell *source_cell);
const Rename *selection_route_to(const Selection *selection, const Cell *target_cell);

/* Whether a target cell's column and timestamp are selected. If so, names the family that it comes from. */
gboolean selection_covers(const Selection *selection, const Cell *target_cell, Span *out_source_family);

/* Gives a batch's cells their target names, in the target's order. A cell that would land in a column
 * which another rename fills is moved to `collided` (Cell), or dropped if that is NULL. */
void selection_rename(const Selection *selection, Batch *batch, GArray *collided);

/* Applies the column and version limits that a raw read cannot. A family marker becomes a marker for each
 * selected column, so that it spares the others. */
void selection_narrow_raw(const Selection *selection, Batch *batch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)
