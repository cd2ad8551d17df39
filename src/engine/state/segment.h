/* The ledger's records in the state. Private to this folder. */
#pragma once

#include "core/print_map.h"
#include "engine/state/ledger.h"

enum {
    /* Four records share a page, and a change to one row rewrites little. */
    RECORD_BYTES = 2000,
};

typedef struct {
    Batch *keys; /* holds the bytes of the two places */
    Cell start, stop;
    gint64 id;
    gsize tidy_count; /* its entries when it was last cut */
    GArray *entries;  /* guint64, little-endian */
    PrintMap map;
} Segment;

Segment segment_new(void);
void segment_clear(Segment *segment);

/* Loads the segment that holds `place`, or else the next one. Returns FALSE if there is neither. */
gboolean segment_load(State *state, const Cell *place, Segment *segment);
gboolean segment_load_by_id(State *state, gint64 id, Segment *segment);

void segment_insert(State *state, const Cell *start, const Cell *stop, const GArray *entries,
                    gsize tidy_count);
void segment_update(State *state, const Segment *segment, const GArray *entries);
void segment_delete(State *state, const Segment *segment);

Cell place_after(const Cell *place, Batch *keys);

/* Collects the entries of places that no segment covers, in order, and stores them as new segments. */
typedef struct {
    State *state;
    Segment segment;
    const Cell *first, *last;
} Filler;

void filler_add(Filler *filler, const Cell *place, guint64 entry);
void filler_flush(Filler *filler);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Segment, segment_clear)
