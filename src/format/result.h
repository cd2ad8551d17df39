/* The value of a record in an Export file: one row's cells, or some of them. */
#pragma once

#include "core/batch.h"
#include "format/bytes.h"

/* Appends cells that point into `value`, in the layout of HBase 0.96 and later, or of 0.94. Returns FALSE if
 * it is damaged. Counts the cells that have labels or an ACL. */
gboolean result_decode(Span value, Batch *batch, gint64 *tagged_cells);
gboolean result_is_of_0_94(Span value);

void result_encode(Cells cells, GString *out);
