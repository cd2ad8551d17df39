/* What a stream of cells holds. */
#pragma once

#include "core/batch.h"
#include "core/error.h"
#include "core/schema.h"

typedef struct {
    Load load; /* a row counts each time that it starts */
    gint64 markers, oldest, newest;
    Schema *schema;    /* each family has the VERSIONS of its longest run of versions */
    gboolean disorder; /* some cell did not come after the one before, in HBase's order */
    /* private */
    Batch *last;
    gint64 versions;
} Census;

Census census_new(void);
void census_clear(Census *census);

/* No cells end a stream. Fails for more families than any table has. */
gboolean census_add(Census *census, Cells cells, GError **error);
gboolean census_join(Census *census, const Census *other, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_clear)
