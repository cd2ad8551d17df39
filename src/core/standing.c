#include "core/standing.h"

static const Cell *advance(Cover *cover, Cells *run, gboolean family_run, gint64 timestamp)
{
    const Cell *exact = NULL;
    gsize newer = 0;
    for (gsize i = 0; i < run->len && run->at[i].timestamp >= timestamp; i++) {
        const Cell *marker = &run->at[i];
        newer += marker->timestamp > timestamp;
        if (!cell_is_marker(marker) || cell_is_family_marker(marker) != family_run ||
            (cover->counts != NULL && !cover->counts(marker)))
            continue;
        if (marker->type == CELL_DELETE_FAMILY || marker->type == CELL_DELETE_COLUMN) {
            if (cover->open == NULL || marker->timestamp > cover->open->timestamp)
                cover->open = marker;
        } else if (marker->timestamp == timestamp) {
            exact = marker;
        }
    }
    cells_take(run, newer);
    return exact;
}

const Cell *cover_find(Cover *cover, gint64 timestamp)
{
    const Cell *of_family = advance(cover, &cover->left.family, TRUE, timestamp);
    const Cell *of_column = advance(cover, &cover->left.column, FALSE, timestamp);
    if (cover->open != NULL)
        return cover->open;
    return of_family != NULL ? of_family : of_column;
}

static void judge_column(Markers markers, const Retention *retention, gint64 now)
{
    Cover cover = {.left = markers};
    gint64 live = 0;
    for (gsize i = 0; i < markers.column.len; i++) {
        Cell *cell = &markers.column.at[i];
        if (cell_is_marker(cell))
            cell->standing = STANDING_MARKER;
        else if (cover_find(&cover, cell->timestamp) != NULL)
            cell->standing = STANDING_DELETED;
        else if (retention_expired(retention, cell->timestamp, live, now))
            cell->standing = STANDING_EXPIRED;
        else
            cell->standing = live++ < retention->versions ? STANDING_VISIBLE : STANDING_SURPLUS;
    }
}

void cells_judge(Cells cells, const Schema *schema, gint64 now)
{
    while (cells.len > 0) {
        Cells row = cells_take_row(&cells, cells.at->row);
        while (row.len > 0) {
            Retention retention = schema_retention(schema, row.at->family);
            Cells family = cells_take_family(&row, row.at->family);
            Cells marker_run = family_marker_run(family);
            while (family.len > 0)
                judge_column((Markers){marker_run, cells_take_column(&family, family.at->qualifier)},
                             &retention, now);
        }
    }
}
