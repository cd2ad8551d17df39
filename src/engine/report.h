/* Reports: a job's findings as JSON Lines. */
#pragma once

#include "engine/state/findings.h"

/* Fails early for a report that could not be written in the end. NULL is the default place, and passes. */
gboolean report_check_path(const char *path, const char *state_path, GError **error);

/* Replaces a file in one step. "-" is standard output. */
gboolean report_write(State *state, const char *path, GError **error);

/* Visits the cell of each line. Without `whole_cells`, a line needs to name only its row. */
typedef void (*ReportVisitor)(const Cell *cell, gpointer data);
gboolean report_read(const char *path, gboolean whole_cells, ReportVisitor visit, gpointer data,
                     GError **error);

/* An output replaces only an empty file, or an earlier one of its kind, which starts with `opening`. */
gboolean check_replaceable(const char *option, const char *path, const char *opening, GError **error);
