/* Writes one family's cells as an HFile of version 3. A region server loads a file whose cells are out of
 * order, and then serves wrong data, so this refuses them. */
#pragma once

#include "core/cell.h"
#include "format/hfile/style.h"

typedef struct HFileWriter HFileWriter;

HFileWriter *hfile_writer_new(const HFileStyle *style);
void hfile_writer_free(HFileWriter *writer);

/* These two append the file's next bytes to `out`. Each cell must come after the last, in the same family. */
gboolean hfile_writer_add(HFileWriter *writer, const Cell *cell, GString *out, GError **error);
/* Needs at least one cell. */
void hfile_writer_finish(HFileWriter *writer, GString *out);

Span hfile_writer_last_row(const HFileWriter *writer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HFileWriter, hfile_writer_free)
