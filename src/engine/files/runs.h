/* Cells in any number and order, read back in HBase's. A run is a sorted stretch that lies in an input file,
 * or in a scratch file if it had to be sorted. Only a sparse index of each is in memory. */
#pragma once

#include "format/input.h"

typedef struct {
    Span first_row;
    const InputFile *file; /* NULL in the scratch file */
    gint64 offset;
    gsize size, cells; /* in the scratch file the size is exact, and the cells are not counted */
    gsize stored;      /* there: less than its size if it is compressed */
} Piece;

typedef struct {
    GArray *pieces;
    GBytes *last_row;
} Run;

Run *run_new(void);
void run_free(Run *run);

/* Copies the key. */
void run_add_piece(Run *run, Piece piece);

/* The last piece that starts before `row`, or else the first. */
guint run_find_piece(const Run *run, Span row);

/* The cells that gave way to a later one with the same key. Two threads may note them. */
typedef struct {
    _Atomic gint64 cells;
    char *first_lost; /* NULL, or the row and column of one that had another value */
} Repeats;

void repeats_note(Repeats *repeats, const Cell *earlier, const Cell *later);

typedef struct {
    const Input *input;
    GPtrArray *layers; /* Run; of cells with one key, the later layer's wins */
    Repeats repeats;   /* within the layers */
    /* private */
    const char *scratch_folder;
    GCancellable *stop;
    int scratch;
    _Atomic gint64 scratch_size;
    GTree *beside; /* the latest runs, which share no row, and will form one layer */
} Runs;

/* `input` is NULL if all runs come from a sorter. */
Runs *runs_new(const Input *input, const char *scratch_folder, GCancellable *stop);
void runs_free(Runs *runs);

/* Takes the run, which wins over those before it. */
void runs_add(Runs *runs, Run *run);

/* After the last run: merges layers until they are few. From then on any number of threads can read. */
gboolean runs_settle(Runs *runs, GError **error);

/* cursor.c */

typedef struct Cursor Cursor;

/* Reads `count` layers as one. */
Cursor *cursor_new(const Runs *runs, guint first, guint count);
/* For one that goes through them once. */
void cursor_note_repeats(Cursor *cursor, Repeats *repeats);
void cursor_free(Cursor *cursor);
gboolean cursor_seek(Cursor *cursor, Span row, GError **error);

/* Gives the next cells, which last until the next call, or none at the end. */
gboolean cursor_next(Cursor *cursor, Cells *out_cells, GError **error);

/* scratch.c */

/* Appends cells of one row in the scratch file's encoding. */
void scratch_encode(Cells row, GString *out);
Span scratch_row(const guint8 *encoded);
void scratch_decode(Span encoded, Batch *batch);

gboolean scratch_read(const Runs *runs, const Piece *piece, GString *out, GError **error);
/* Fails if the disk will not hold the runs of `total` bytes of input, to judge by the first `done`. */
gboolean scratch_check_room(const Runs *runs, gint64 done, gint64 total, GError **error);
void scratch_release(const Runs *runs, const Run *run);

/* Makes a run of cells that come in order. One thread at a time writes. */
typedef struct {
    Runs *runs;
    /* private */
    Run *run;
    GString *piece;
    gsize last_row_at;
    guint plain_pieces_left;
} RunWriter;

gboolean run_writer_add(RunWriter *writer, Cells cells, GError **error);
gboolean run_writer_add_encoded(RunWriter *writer, Span row, GError **error);
Run *run_writer_finish(RunWriter *writer, GError **error);
void run_writer_clear(RunWriter *writer);

/* sorter.c */

typedef struct Sorter Sorter;

Sorter *sorter_new(Runs *runs, gsize memory);
void sorter_free(Sorter *sorter);

/* May reorder the cells. Of two with one key, the later wins. */
gboolean sorter_add(Sorter *sorter, Cells cells, GError **error);

/* Adds all that it holds to the runs, which nobody else may touch between an add and this. */
gboolean sorter_flush(Sorter *sorter, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runs, runs_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cursor, cursor_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunWriter, run_writer_clear)
