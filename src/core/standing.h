/* HBase's rules for what a raw read means: which markers hide what, versions and TTL. */
#pragma once

#include "core/cell.h"
#include "core/schema.h"

/* The markers that bear on one column, newest first. Both runs may hold puts too, which are passed over. */
typedef struct {
    Cells family; /* the family's empty-qualifier column, where its markers sort */
    Cells column;
} Markers;

typedef gboolean (*MarkerTest)(const Cell *marker);

/* Answers for ever older timestamps in one sweep over the markers, so a column costs linear time. */
typedef struct {
    Markers left;
    MarkerTest counts; /* NULL for every marker */
    const Cell *open;  /* the newest marker passed that hides all below it */
} Cover;

/* The cells of a family's run among which its family markers are. */
static inline Cells family_marker_run(Cells family)
{
    return cells_take_column(&family, (Span){0});
}

/* The newest marker that hides `timestamp`, or NULL. Timestamps must not rise from call to call. */
const Cell *cover_find(Cover *cover, gint64 timestamp);

/* Sets the standing of every cell of whole rows from a raw read. `now` is in ms. */
void cells_judge(Cells cells, const Schema *schema, gint64 now);
