#include "engine/state/ledger.h"

#include "core/print_map.h"

#include <xxhash.h>

enum {
    /* Four records share a page, and a change to one row rewrites little. */
    RECORD_BYTES = 2000,
    LEAST_ENTRIES = 128,
    TIDY_RUN_ENTRIES = 16384,
};

#define STOP "(stop_row, stop_family, stop_qualifier)"
#define SELECT_SEGMENTS                                                                                      \
    "SELECT start_row, start_family, start_qualifier, stop_row, stop_family, stop_qualifier, id, "           \
    "tidy_count,"                                                                                            \
    " untidy, checksum, entries FROM ledger "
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

typedef struct {
    Batch *keys; /* holds the bytes of the two places */
    Cell start, stop;
    gint64 id;
    gsize tidy_count; /* its entries when it was last cut */
    GArray *entries;  /* guint64, little-endian */
    PrintMap map;
} Segment;

static Segment segment_new(void)
{
    return (Segment){.keys = batch_new(), .entries = g_array_new(FALSE, FALSE, sizeof(guint64))};
}

static void segment_clear(Segment *segment)
{
    batch_free(segment->keys);
    g_array_unref(segment->entries);
    print_map_clear(&segment->map);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Segment, segment_clear)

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

static Cell place_after(const Cell *place, Batch *keys)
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

/* Loads the segment that holds `place`, or else the next one. Returns FALSE if there is neither. */
static gboolean load_segment(State *state, const Cell *place, Segment *segment)
{
    sqlite3_stmt *statement =
        state_prepare(state, SELECT_SEGMENTS "WHERE " STOP " > (?, ?, ?)" IN_ORDER " LIMIT 1");
    bind_place(state, place);
    if (!state_step(state, statement))
        return FALSE;

    batch_clear(segment->keys);
    segment->start = column_place(statement, COLUMN_START, segment->keys);
    segment->stop = column_place(statement, COLUMN_STOP, segment->keys);
    segment->id = sqlite3_column_int64(statement, COLUMN_ID);
    segment->tidy_count = (gsize)sqlite3_column_int64(statement, COLUMN_TIDY_COUNT);
    Span entries = state_column_span(statement, COLUMN_ENTRIES);
    gboolean intact = checksum(entries) == sqlite3_column_int64(statement, COLUMN_CHECKSUM) &&
                      cell_compare_places(place, &segment->stop) < 0;
    if (!intact)
        state_fail_damaged(state, "part of its ledger has a wrong checksum");
    g_array_append_vals(g_array_set_size(segment->entries, 0), entries.data,
                        (guint)(entries.len / sizeof(guint64)));
    sqlite3_reset(statement);
    return intact;
}

static void index_entries(Segment *segment)
{
    print_map_reset(&segment->map, segment->entries->len);
    for (guint i = 0; i < segment->entries->len; i++) {
        guint64 entry = GUINT64_FROM_LE(g_array_index(segment->entries, guint64, i));
        print_map_set(&segment->map, entry & ~PRINT_SPARE_BITS, entry & PRINT_SPARE_BITS);
    }
}

static void append_entry(GArray *entries, guint64 entry)
{
    entry = GUINT64_TO_LE(entry);
    if ((GUINT64_FROM_LE(entry) & PRINT_SPARE_BITS) != LEDGER_NONE)
        g_array_append_val(entries, entry);
}

static GArray *list_entries(const PrintMap *map)
{
    GArray *entries = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(guint64)), (guint)map->used + 1);
    guint count = 0;
    for (gsize i = 0; i < map->capacity; i++) {
        g_array_index(entries, guint64, count) = GUINT64_TO_LE(map->slots[i]);
        count += (map->slots[i] & PRINT_SPARE_BITS) != LEDGER_NONE;
    }
    return g_array_set_size(entries, count);
}

static void bind_entries(State *state, const GArray *entries, gsize tidy_count)
{
    Span bytes = {(const guint8 *)entries->data, entries->len * sizeof(guint64)};
    state_bind_int(state, (gint64)tidy_count);
    state_bind_int(state, entries->len > tidy_count + tidy_count / 2 + LEAST_ENTRIES / 2);
    state_bind_int(state, checksum(bytes));
    state_bind_span(state, bytes);
}

static void insert_segment(State *state, const Cell *start, const Cell *stop, const GArray *entries,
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

static gsize count_before(Cells cells, const Cell *place)
{
    gsize count = 0;
    while (count < cells.len && cell_compare_places(&cells.at[count], place) < 0)
        count++;
    return count;
}

void ledger_look_up(State *state, Cells first, Cells second)
{
    g_auto(Segment) segment = segment_new();
    Cells *runs[] = {&first, &second};
    while (first.len > 0 || second.len > 0) {
        gboolean first_leads =
            second.len == 0 || (first.len > 0 && cell_compare_places(first.at, second.at) <= 0);
        if (!load_segment(state, first_leads ? first.at : second.at, &segment))
            return;
        gboolean indexed = FALSE;
        for (gsize r = 0; r < G_N_ELEMENTS(runs); r++) {
            /* Runs are often far from any segment, and rows can be skipped by bisection. */
            cells_take_before(runs[r], segment.start.row);
            cells_take(runs[r], count_before(*runs[r], &segment.start));
            Cells inside = cells_take(runs[r], count_before(*runs[r], &segment.stop));
            if (inside.len > 0 && !indexed) {
                index_entries(&segment);
                indexed = TRUE;
            }
            for (gsize i = 0; i < inside.len; i++)
                inside.at[i].ledger = print_map_get(&segment.map, inside.at[i].print);
        }
    }
}

gboolean ledger_overlaps(State *state, const KeyRange *rows)
{
    g_auto(Segment) segment = segment_new();
    return load_segment(state, &(Cell){.row = key_range_start(rows)}, &segment) &&
           key_before_stop(segment.start.row, key_range_stop(rows));
}

/* Collects the entries of places that no segment covers, in order, and stores them as new segments. */
typedef struct {
    State *state;
    Segment segment;
    const Cell *first, *last;
} Filler;

static void filler_flush(Filler *filler)
{
    if (filler->first != NULL) {
        Cell stop = place_after(filler->last, filler->segment.keys);
        insert_segment(filler->state, filler->first, &stop, filler->segment.entries,
                       filler->segment.entries->len);
    }
    g_array_set_size(filler->segment.entries, 0);
    filler->first = NULL;
}

static void filler_add(Filler *filler, const Cell *place, guint64 entry)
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

static gsize count_actions_before(const Action *actions, gsize count, const Cell *place)
{
    gsize low = 0;
    /* The answer is mostly near the start, and the cells far from it are not in the cache. */
    for (gsize reach = 1; reach < count; low = reach, reach *= 4) {
        if (cell_compare_places(actions[reach].cell, place) >= 0) {
            count = reach;
            break;
        }
    }
    while (low < count) {
        gsize middle = low + (count - low) / 2;
        if (cell_compare_places(actions[middle].cell, place) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

typedef gsize (*ChangesOf)(const Action *action, LedgerChange *out_changes);

/* A confirmation mostly meets its entries in the order in which they were written ahead, and needs no map. */
static gboolean change_in_order(GArray *entries, const Action *actions, gsize count, ChangesOf changes_of)
{
    guint next = 0;
    for (gsize i = 0; i < count; i++) {
        LedgerChange changes[ACTION_MAX_CHANGES];
        for (gsize c = 0, n = changes_of(&actions[i], changes); c < n; c++, next++) {
            if (next == entries->len || changes[c].state == LEDGER_NONE ||
                (GUINT64_FROM_LE(g_array_index(entries, guint64, next)) & ~PRINT_SPARE_BITS) !=
                    changes[c].print)
                return FALSE;
            g_array_index(entries, guint64, next) = GUINT64_TO_LE(changes[c].print | changes[c].state);
        }
    }
    /* A later entry of the same print would win over the one that was changed. */
    return next == entries->len;
}

static GArray *change_entries(Segment *segment, const Action *actions, gsize count, ChangesOf changes_of)
{
    if (change_in_order(segment->entries, actions, count, changes_of))
        return g_array_ref(segment->entries);
    index_entries(segment);
    for (gsize i = 0; i < count; i++) {
        LedgerChange changes[ACTION_MAX_CHANGES];
        for (gsize c = 0, n = changes_of(&actions[i], changes); c < n; c++)
            print_map_set(&segment->map, changes[c].print, changes[c].state);
    }
    return list_entries(&segment->map);
}

/* Applies the leading actions that lie inside the segment. Returns how many there were. */
static gsize update_segment(State *state, Segment *segment, const Action *actions, gsize count,
                            ChangesOf changes_of)
{
    gsize taken = count_actions_before(actions, count, &segment->stop);
    g_autoptr(GArray) updated = change_entries(segment, actions, taken, changes_of);

    /* A flood of new cells gets a segment of its own, or each batch would rewrite all before it. The old
     * entries could belong on any side, so every side gets them until it is tidied. */
    gboolean flooded = updated->len > 2 * segment->entries->len + RECORD_BYTES / sizeof(guint64);
    sqlite3_stmt *statement =
        state_prepare(state, flooded ? "DELETE FROM ledger WHERE id = ?"
                                     : "UPDATE ledger SET tidy_count = ?, untidy = untidy OR ?, checksum = "
                                       "?, entries = ? WHERE id = ?");
    if (!flooded)
        bind_entries(state, updated, segment->tidy_count);
    state_bind_int(state, segment->id);
    state_step(state, statement);
    if (flooded) {
        Cell stop = place_after(actions[taken - 1].cell, segment->keys);
        insert_segment(state, &segment->start, actions[0].cell, segment->entries, 0);
        insert_segment(state, actions[0].cell, &stop, updated, 0);
        insert_segment(state, &stop, &segment->stop, segment->entries, 0);
    }
    return taken;
}

static void apply(State *state, const Plan *plan, ChangesOf changes_of)
{
    g_auto(Segment) next = segment_new();
    Filler filler = {state, segment_new(), NULL, NULL};
    for (gsize at = 0; at < plan->len;) {
        LedgerChange changes[ACTION_MAX_CHANGES];
        const Action *actions = plan->at + at;
        gsize left = plan->len - at;
        if (changes_of(actions, changes) == 0) {
            at++;
            continue;
        }
        gsize in_gap = load_segment(state, actions->cell, &next)
                           ? count_actions_before(actions, left, &next.start)
                           : left;
        for (gsize i = 0; i < in_gap; i++) {
            for (gsize c = 0, count = changes_of(&actions[i], changes); c < count; c++)
                filler_add(&filler, actions[i].cell, changes[c].print | changes[c].state);
        }
        filler_flush(&filler);
        at += in_gap > 0 ? in_gap : update_segment(state, &next, actions, left, changes_of);
    }
    segment_clear(&filler.segment);
}

void ledger_write_ahead(State *state, const Plan *plan)
{
    apply(state, plan, action_changes_ahead);
}

void ledger_confirm(State *state, const Plan *plan)
{
    apply(state, plan, action_changes_after);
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
