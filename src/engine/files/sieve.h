/* Answers a query from raw cells that come in order, as a region server would. It sees a cell at a time, so a
 * row may be of any size. Nothing expires: that is for the target to judge. */
#pragma once

#include "backend/backend.h"

typedef struct {
    const Query *query;
    const Schema *schema;
    /* private */
    gboolean started, wanted;
    GString *row, *family, *qualifier;
    gint64 family_deleted_to, column_deleted_to, version_deleted; /* timestamps, or -1 */
    GArray *family_versions_deleted;                              /* timestamps, falling */
    gint64 versions_kept, versions_live, versions_given;
} Sieve;

void sieve_start(Sieve *sieve, const Query *query, const Schema *schema);
gboolean sieve_passes(Sieve *sieve, const Cell *cell);
void sieve_clear(Sieve *sieve);
