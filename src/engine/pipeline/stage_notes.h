/* What a stage must remember of each row until its files are loaded. That can be more than fits in memory, so
 * it goes to a scratch file, a slice at a time. */
#pragma once

#include "core/print_map.h"
#include "engine/pager.h"

typedef struct StageNotes StageNotes;

typedef struct {
    gint64 offset;
    gsize size;
} NotePlace;

typedef struct {
    guint64 digest; /* of what the target had in the row */
    Span prints;    /* of the staged cells */
} NotedRow;

typedef struct {
    const Span *keys;
    const NotedRow *rows;
    gsize count;
} NotedRows;

/* The file has no name, and lies beside this one. */
StageNotes *stage_notes_new(const char *beside);
void stage_notes_free(StageNotes *notes);

/* For cells that have their prints. */
guint64 cells_digest(Cells cells);

/* A row is followed by as many prints as it has cells. */
void stage_notes_add_row(StageNotes *notes, Span row, guint64 digest, gsize cells);
void stage_notes_add_print(StageNotes *notes, guint64 print);

/* Stores what has been added since the last call. */
gboolean stage_notes_store(StageNotes *notes, NotePlace *out_place, GError **error);
/* The rows are valid until the next call. */
gboolean stage_notes_load(StageNotes *notes, NotePlace place, NotedRows *out_rows, GError **error);

void noted_row_list_prints(const NotedRow *row, PrintMap *prints);

/* Reads those of the rows that are in `range`, and adds to `changed` the keys of any with another digest. */
gboolean noted_rows_check(NotedRows noted, const KeyRange *range, Pager *target, GHashTable *changed,
                          GError **error);
