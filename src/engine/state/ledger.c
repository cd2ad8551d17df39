#include "engine/state/keys.h"
#include "engine/state/replaced.h"
#include "engine/state/segment.h"

static void index_entries(Segment *segment)
{
    print_map_reset(&segment->map, segment->entries->len);
    for (guint i = 0; i < segment->entries->len; i++) {
        guint64 entry = GUINT64_FROM_LE(g_array_index(segment->entries, guint64, i));
        print_map_set(&segment->map, entry & ~PRINT_SPARE_BITS, entry & PRINT_SPARE_BITS);
    }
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

static gsize count_before(Cells cells, const Cell *place)
{
    gsize count = 0;
    while (count < cells.len && cell_compare_places(&cells.at[count], place) < 0)
        count++;
    return count;
}

static void look_up_in_segments(State *state, Cells first, Cells second)
{
    g_auto(Segment) segment = segment_new();
    Cells *runs[] = {&first, &second};
    while (first.len > 0 || second.len > 0) {
        gboolean first_leads =
            second.len == 0 || (first.len > 0 && cell_compare_places(first.at, second.at) <= 0);
        if (!segment_load(state, first_leads ? first.at : second.at, &segment))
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

void ledger_look_up(State *state, Cells source, Cells target)
{
    look_up_in_segments(state, source, target);
    replaced_look_up(state, target);
}

gboolean ledger_overlaps(State *state, const KeyRange *rows)
{
    g_auto(Segment) segment = segment_new();
    return segment_load(state, &(Cell){.row = key_range_start(rows)}, &segment) &&
           key_before_stop(segment.start.row, key_range_stop(rows));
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
    if (updated->len > 2 * segment->entries->len + RECORD_BYTES / sizeof(guint64)) {
        Cell stop = place_after(actions[taken - 1].cell, segment->keys);
        segment_delete(state, segment);
        segment_insert(state, &segment->start, actions[0].cell, segment->entries, 0);
        segment_insert(state, actions[0].cell, &stop, updated, 0);
        segment_insert(state, &stop, &segment->stop, segment->entries, 0);
    } else {
        segment_update(state, segment, updated);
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
        gsize in_gap = segment_load(state, actions->cell, &next)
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

static gboolean only_adds_cells(const Plan *plan)
{
    for (gsize i = 0; i < plan->len; i++) {
        const Action *action = &plan->at[i];
        if (action->kind != ACTION_PUT || action->ledger != LEDGER_PRESENT || action->replaced != NULL)
            return FALSE;
    }
    return TRUE;
}

/* A first copy would write each segment twice. Instead it is written as it will be, and listed as a promise.
 */
static Promise promise_cells(State *state, const Plan *plan)
{
    Promise promise = state_run(state, "SELECT max(id) FROM ledger") + 1;
    Filler filler = {state, segment_new(), NULL, NULL};
    for (gsize i = 0; i < plan->len; i++)
        filler_add(&filler, plan->at[i].cell, plan->at[i].cell->print | LEDGER_PRESENT);
    filler_flush(&filler);
    segment_clear(&filler.segment);

    sqlite3_stmt *statement = state_prepare(state, "INSERT INTO promised SELECT ?, max(id) FROM ledger");
    state_bind_int(state, promise);
    state_step(state, statement);
    return promise;
}

/* Returns the id of the promise's last segment. */
static gint64 end_promise(State *state, Promise promise)
{
    sqlite3_stmt *statement = state_prepare(state, "DELETE FROM promised WHERE first = ? RETURNING last");
    state_bind_int(state, promise);
    gint64 last = state_step(state, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return last;
}

static void withdraw_promise(State *state, Promise promise)
{
    g_auto(Segment) segment = segment_new();
    for (gint64 id = promise, last = end_promise(state, promise);
         id <= last && segment_load_by_id(state, id, &segment); id++) {
        for (guint i = 0; i < segment.entries->len; i++) {
            guint64 *entry = &g_array_index(segment.entries, guint64, i);
            *entry = GUINT64_TO_LE((GUINT64_FROM_LE(*entry) & ~PRINT_SPARE_BITS) | LEDGER_UNSURE);
        }
        segment_update(state, &segment, segment.entries);
    }
}

void ledger_note_delivery(State *state)
{
    if (!state_get_int(state, KEY_DELIVERED))
        state_set_int(state, KEY_DELIVERED, TRUE);
}

void ledger_recover(State *state)
{
    for (Promise promise; (promise = state_run(state, "SELECT first FROM promised")) != NO_PROMISE;)
        withdraw_promise(state, promise);
}

Promise ledger_write_ahead(State *state, const Plan *plan, const KeyRange *own_rows)
{
    if (own_rows != NULL && only_adds_cells(plan) && !ledger_overlaps(state, own_rows))
        return promise_cells(state, plan);
    apply(state, plan, action_changes_ahead);
    replaced_add(state, plan, MOST_REPLACED);
    return NO_PROMISE;
}

void ledger_confirm(State *state, const Plan *plan, Promise promise)
{
    gboolean kept = promise != NO_PROMISE;
    for (gsize i = 0; kept && i < plan->len; i++)
        kept = !plan->at[i].failed;
    if (kept) {
        end_promise(state, promise);
        return;
    }
    if (promise != NO_PROMISE)
        withdraw_promise(state, promise);
    apply(state, plan, action_changes_after);
}

void ledger_confirm_prints(State *state, const KeyRange *rows, const PrintMap *prints, Promise promise)
{
    if (prints == NULL) {
        end_promise(state, promise);
        return;
    }
    if (promise != NO_PROMISE)
        withdraw_promise(state, promise);
    g_auto(Segment) segment = segment_new();
    g_autoptr(Batch) place = batch_new();
    batch_add_copy(place, &(Cell){.row = key_range_start(rows)});
    while (prints->used > 0 && segment_load(state, place->cells.at, &segment) &&
           key_before_stop(segment.start.row, key_range_stop(rows))) {
        for (guint i = 0; i < segment.entries->len; i++) {
            guint64 *entry = &g_array_index(segment.entries, guint64, i);
            guint64 print = GUINT64_FROM_LE(*entry) & ~PRINT_SPARE_BITS;
            if (print_map_get(prints, print) != 0)
                *entry = GUINT64_TO_LE(print | LEDGER_PRESENT);
        }
        segment_update(state, &segment, segment.entries);
        batch_clear(place);
        batch_add_copy(place, &segment.stop);
    }
}
