#include "engine/state/checkpoint.h"

/* Removes the finished range that touches `key`, and returns its far end; `key` itself if there is none. */
static GBytes *absorb_neighbour(State *state, const char *sql, Span key)
{
    if (key.len == 0)
        return span_to_bytes(key);
    sqlite3_stmt *statement = state_prepare(state, sql);
    state_bind_span(state, key);
    GBytes *far_end = span_to_bytes(state_step(state, statement) ? state_column_span(statement, 0) : key);
    sqlite3_reset(statement);
    return far_end;
}

void checkpoint_finish_range(State *state, const KeyRange *range)
{
    g_auto(KeyRange) joined = {0};
    joined.start = absorb_neighbour(state, "DELETE FROM finished WHERE stop = ? RETURNING start",
                                    key_range_start(range));
    joined.stop =
        absorb_neighbour(state, "DELETE FROM finished WHERE start = ? RETURNING stop", key_range_stop(range));
    sqlite3_stmt *insert = state_prepare(state, "REPLACE INTO finished VALUES (?, ?)");
    state_bind_span(state, key_range_start(&joined));
    state_bind_span(state, key_range_stop(&joined));
    state_step(state, insert);
}

void checkpoint_clear_ranges(State *state)
{
    state_run(state, "DELETE FROM finished");
}

GArray *checkpoint_ranges_left(State *state, const KeyRange *whole)
{
    GArray *left = key_ranges_new();
    g_auto(KeyRange) rest = key_range_copy(whole);
    gboolean more = !key_range_is_empty(&rest);
    sqlite3_stmt *finished = state_prepare(state, "SELECT start, stop FROM finished ORDER BY start");
    while (more && state_step(state, finished)) {
        Span start = state_column_span(finished, 0), stop = state_column_span(finished, 1);
        if (span_compare(start, key_range_start(&rest)) > 0) {
            KeyRange gap;
            more = key_range_take_head(&rest, start, &gap);
            g_array_append_val(left, gap);
        }
        if (more && key_before_stop(key_range_start(&rest), stop)) {
            g_auto(KeyRange) done = {0};
            more = key_range_take_head(&rest, stop, &done);
        }
    }
    if (more) {
        KeyRange tail = key_range_copy(&rest);
        g_array_append_val(left, tail);
    }
    return left;
}

static sqlite3_stmt *prepare_for_queue(State *state, const char *sql, RowQueue queue)
{
    sqlite3_stmt *statement = state_prepare(state, sql);
    state_bind_int(state, queue);
    return statement;
}

void queue_add(State *state, RowQueue queue, Span row, gint64 deletes)
{
    sqlite3_stmt *statement = prepare_for_queue(state, "REPLACE INTO queued VALUES (?, ?, ?)", queue);
    state_bind_span(state, row);
    state_bind_int(state, deletes);
    state_step(state, statement);
}

void queue_clear(State *state, RowQueue queue)
{
    state_step(state, prepare_for_queue(state, "DELETE FROM queued WHERE queue = ?", queue));
}

void queue_read(State *state, RowQueue queue, const KeyRange *range, gsize limit, GPtrArray *rows)
{
    sqlite3_stmt *statement = prepare_for_queue(
        state, "SELECT row FROM queued WHERE queue = ? AND row >= ? ORDER BY row LIMIT ?", queue);
    state_bind_span(state, key_range_start(range));
    state_bind_int(state, (gint64)limit);
    while (state_step(state, statement) && key_range_contains(range, state_column_span(statement, 0)))
        g_ptr_array_add(rows, span_to_bytes(state_column_span(statement, 0)));
}

gint64 queue_count_deletes(State *state, RowQueue queue)
{
    sqlite3_stmt *statement = prepare_for_queue(
        state, "SELECT sum(deletes), count(*) - count(deletes) FROM queued WHERE queue = ?", queue);
    if (!state_step(state, statement))
        return 0;
    return sqlite3_column_int64(statement, 1) > 0 ? G_MAXINT64 : sqlite3_column_int64(statement, 0);
}

void queue_begin_recount(State *state, RowQueue queue)
{
    state_step(state, prepare_for_queue(state, "UPDATE queued SET deletes = NULL WHERE queue = ?", queue));
}

void queue_end_recount(State *state, RowQueue queue)
{
    state_step(state,
               prepare_for_queue(state, "DELETE FROM queued WHERE queue = ? AND deletes IS NULL", queue));
}
