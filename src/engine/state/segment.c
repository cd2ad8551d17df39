#include "engine/state/segment.h"

#include <xxhash.h>

enum {
    LEAST_ENTRIES = 128,
    TIDY_RUN_ENTRIES = 16384,
};

#define STOP "(stop_row, stop_family, stop_qualifier)"
#define SELECT_SEGMENTS                                                                                      \
    "SELECT start_row, start_family, start_qualifier, stop_row, stop_family, stop_qualifier,"                \
    " id, tidy_count, untidy, checksum, entries FROM ledger "
#define IN_ORDER " ORDER BY stop_row, stop_family, stop_qualifier"

enum {
    COLUMN_START = 0,
    COLUMN_STOP = 3,
    COLUMN_ID = 6,
    COLUMN_TIDY_COUNT,
    COLUMN_UNTIDY,
    COLUMN_CHECKSUM,
    COLUMN_ENTRIES,
};

Segment segment_new(void)
{
    return (Segment){.keys = batch_new(), .entries = g_array_new(FALSE, FALSE, sizeof(guint64))};
}

void segment_clear(Segment *segment)
{
    batch_free(segment->keys);
    g_array_unref(segment->entries);
    print_map_clear(&segment->map);
}

static void bind_place(State *state, const Cell *place)
{
    state_bind_span(state, place->row);
    state_bind_span(state, place->family);
    state_bind_span(state, place->qualifier);
}

static Cell column_place(sqlite3_stmt *statement, int column, Batch *keys)
{
    return (Cell){.row = batch_keep(keys, state_column_span(statement, column)),
                  .family = batch_keep(keys, state_column_span(statement, column + 1)),
                  .qualifier = batch_keep(keys, state_column_span(statement, column + 2))};
}

Cell place_after(const Cell *place, Batch *keys)
{
    guint8 *qualifier = batch_reserve(keys, place->qualifier.len + 1);
    if (place->qualifier.len > 0)
        memcpy(qualifier, place->qualifier.data, place->qualifier.len);
    qualifier[place->qualifier.len] = 0;
    return (Cell){
        .row = place->row, .family = place->family, .qualifier = {qualifier, place->qualifier.len + 1}};
}

/* SQLite does not notice damage inside a blob, and a lost entry could bring back what the target deleted. */
static gint64 checksum(Span entries)
{
    return (gint32)XXH3_64bits(entries.data, entries.len);
}

static gboolean read_segment(State *state, sqlite3_stmt *statement, const Cell *before_stop, Segment *segment)
{
    if (!state_step(state, statement))
        return FALSE;

    batch_clear(segment->keys);
    segment->start = column_place(statement, COLUMN_START, segment->keys);
    segment->stop = column_place(statement, COLUMN_STOP, segment->keys);
    segment->id = sqlite3_column_int64(statement, COLUMN_ID);
    segment->tidy_count = (gsize)sqlite3_column_int64(statement, COLUMN_TIDY_COUNT);
    Span entries = state_column_span(statement, COLUMN_ENTRIES);
    gboolean intact = checksum(entries) == sqlite3_column_int64(statement, COLUMN_CHECKSUM) &&
                      cell_compare_places(before_stop, &segment->stop) < 0;
    if (!intact)
        state_fail_damaged(state, "part of its ledger has a wrong checksum");
    g_array_append_vals(g_array_set_size(segment->entries, 0), entries.data,
                        (guint)(entries.len / sizeof(guint64)));
    sqlite3_reset(statement);
    return intact;
}

gboolean segment_load(State *state, const Cell *place, Segment *segment)
{
    sqlite3_stmt *statement =
        state_prepare(state, SELECT_SEGMENTS "WHERE " STOP " > (?, ?, ?)" IN_ORDER " LIMIT 1");
    bind_place(state, place);
    return read_segment(state, statement, place, segment);
}

gboolean segment_load_by_id(State *state, gint64 id, Segment *segment)
{
    sqlite3_stmt *statement = state_prepare(state, SELECT_SEGMENTS "WHERE id = ?");
    state_bind_int(state, id);
    return read_segment(state, statement, &segment->start, segment);
}

static void bind_entries(State *state, const GArray *entries, gsize tidy_count)
{
    Span bytes = {(const guint8 *)entries->data, entries->len * sizeof(guint64)};
    state_bind_int(state, (gint64)tidy_count);
    state_bind_int(state, entries->len > tidy_count + tidy_count / 5 + LEAST_ENTRIES / 8);
    state_bind_int(state, checksum(bytes));
    state_bind_span(state, bytes);
}

void segment_insert(State *state, const Cell *start, const Cell *stop, const GArray *entries,
                    gsize tidy_count)
{
    if (entries->len == 0 || cell_compare_places(start, stop) >= 0)
        return;
    sqlite3_stmt *statement =
        state_prepare(state, "INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    bind_place(state, start);
    bind_place(state, stop);
    bind_entries(state, entries, tidy_count);
    state_step(state, statement);
}

void segment_update(State *state, const Segment *segment, const GArray *entries)
{
    sqlite3_stmt *statement = state_prepare(
        state,
        "UPDATE ledger SET tidy_count = ?, untidy = untidy OR ?, checksum = ?, entries = ? WHERE id = ?");
    bind_entries(state, entries, segment->tidy_count);
    state_bind_int(state, segment->id);
    state_step(state, statement);
}

void segment_delete(State *state, const Segment *segment)
{
    sqlite3_stmt *statement = state_prepare(state, "DELETE FROM ledger WHERE id = ?");
    state_bind_int(state, segment->id);
    state_step(state, statement);
}

static void append_entry(GArray *entries, guint64 entry)
{
    entry = GUINT64_TO_LE(entry);
    if ((GUINT64_FROM_LE(entry) & PRINT_SPARE_BITS) != LEDGER_NONE)
        g_array_append_val(entries, entry);
}

void filler_flush(Filler *filler)
{
    if (filler->first != NULL) {
        Cell stop = place_after(filler->last, filler->segment.keys);
        segment_insert(filler->state, filler->first, &stop, filler->segment.entries,
                       filler->segment.entries->len);
    }
    g_array_set_size(filler->segment.entries, 0);
    filler->first = NULL;
}

void filler_add(Filler *filler, const Cell *place, guint64 entry)
{
    gsize count = filler->segment.entries->len;
    gsize record_bytes =
        (count + 1) * sizeof entry + 2 * (place->row.len + place->family.len + place->qualifier.len);
    if (filler->first != NULL && count >= LEAST_ENTRIES && record_bytes >= RECORD_BYTES - 32 &&
        cell_compare_places(filler->last, place) != 0)
        filler_flush(filler);
    if (filler->first == NULL)
        filler->first = place;
    filler->last = place;
    append_entry(filler->segment.entries, entry);
}

gint64 ledger_count_entries(State *state)
{
    return state_run(state, "SELECT sum(length(entries)) / 8 FROM ledger");
}

void ledger_mark_all_untidy(State *state)
{
    state_run(state, "UPDATE ledger SET untidy = 1");
}

gboolean ledger_find_untidy(State *state, Batch *out_bounds)
{
    sqlite3_stmt *first = state_prepare(state, SELECT_SEGMENTS "WHERE untidy" IN_ORDER " LIMIT 1");
    if (!state_step(state, first))
        return FALSE;
    Cell start = column_place(first, COLUMN_START, out_bounds),
         stop = column_place(first, COLUMN_STOP, out_bounds);

    sqlite3_stmt *run = state_prepare(state, SELECT_SEGMENTS "WHERE " STOP " > (?, ?, ?)" IN_ORDER);
    bind_place(state, &start);
    for (gsize entries = 0;
         entries < TIDY_RUN_ENTRIES && state_step(state, run) && sqlite3_column_int(run, COLUMN_UNTIDY);
         entries += state_column_span(run, COLUMN_ENTRIES).len / sizeof(guint64))
        stop = column_place(run, COLUMN_STOP, out_bounds);
    batch_add(out_bounds, &start);
    batch_add(out_bounds, &stop);
    return TRUE;
}

#define WITHIN_BOUNDS " WHERE " STOP " > (?, ?, ?) AND " STOP " <= (?, ?, ?)"

static void run_within(State *state, const char *sql, const Batch *bounds)
{
    sqlite3_stmt *statement = state_prepare(state, sql);
    bind_place(state, &bounds->cells.at[0]);
    bind_place(state, &bounds->cells.at[1]);
    state_step(state, statement);
}

void ledger_replace(State *state, const Batch *bounds, Cells cells)
{
    Filler filler = {state, segment_new(), NULL, NULL};
    run_within(state, "DELETE FROM ledger" WITHIN_BOUNDS, bounds);
    for (gsize i = 0; i < cells.len; i++) {
        if (i == 0 || cells.at[i].print != cells.at[i - 1].print)
            filler_add(&filler, &cells.at[i], cells.at[i].print | cells.at[i].ledger);
    }
    filler_flush(&filler);
    segment_clear(&filler.segment);
}

void ledger_excuse(State *state, const Batch *bounds)
{
    run_within(state, "UPDATE ledger SET untidy = 0, tidy_count = length(entries) / 8" WITHIN_BOUNDS, bounds);
}
