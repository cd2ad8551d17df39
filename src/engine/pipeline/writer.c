/* Sends a plan's writes in calls of a safe size, and isolates the cells that the target turns down. */
#include "core/units.h"
#include "engine/pipeline/worker.h"

enum {
    WIRE_OVERHEAD = 64, /* of a cell, at most */
    /* A gateway's garbage collector moves each request that is in flight, so larger ones cost it more. */
    USUAL_REQUEST = MIB,
    /* Below this size a refusal is unlikely to be about size. */
    LARGE_CELL = 512 * KIB,
    /* So many refusals with no success between are not about the cells. */
    MOST_REJECTIONS_IN_A_ROW = 100,
    REJECTIONS_EXPLAINED = 3,
    BUSY_ANSWERS_TO_HALVE = 3,
};

/* Actions of one kind, with their cells side by side as the back ends take them. */
typedef struct {
    Action **actions;
    const Cell **cells;
    gsize count;
} Writes;

static Writes writes_part(Writes writes, gsize first, gsize count)
{
    return (Writes){writes.actions + first, writes.cells + first, count};
}

static gsize wire_size(const Action *action)
{
    gsize size = cell_size(action->cell) + WIRE_OVERHEAD;
    return action->kind == ACTION_DELETE ? size - action->cell->value.len : size;
}

static Load load_of_writes(Writes writes)
{
    Load load = {.cells = (gint64)writes.count};
    for (gsize i = 0; i < writes.count; i++) {
        load.bytes += (gint64)(wire_size(writes.actions[i]) - WIRE_OVERHEAD);
        load.rows += i == 0 || !cell_same_row(writes.cells[i], writes.cells[i - 1]);
    }
    return load;
}

static gboolean call_once(const Attempt *attempt, Writes writes, GArray *checks, GError **error)
{
    if (checks != NULL)
        return attempt->backend->check_and_put(attempt->connection, &g_array_index(checks, CheckedPut, 0),
                                               checks->len, error);
    if (writes.actions[0]->kind == ACTION_DELETE)
        return attempt->backend->delete (attempt->connection, writes.cells, writes.count, error);
    return attempt->backend->put(attempt->connection, writes.cells, writes.count, error);
}

/* The first cells, with the rest of their last row. */
static Writes first_rows(Writes writes, gsize cells)
{
    gsize count = CLAMP(cells, 1, writes.count);
    while (count < writes.count && cell_same_row(writes.cells[count], writes.cells[count - 1]))
        count++;
    return writes_part(writes, 0, count);
}

/* Before HBase 2.6.1 a quota never lets a call through that is larger than itself, so calls shrink. */
static gboolean call_until_done(Worker *worker, Attempt *attempt, Writes left, GArray *checks, GError **error)
{
    for (gsize most = left.count; left.count > 0;) {
        if (!attempt_next(attempt, error))
            return FALSE;
        Writes part = first_rows(left, checks != NULL ? left.count : most);
        if (call_once(attempt, part, checks, &attempt->error)) {
            left = writes_part(left, part.count, left.count - part.count);
            attempt->backoff = (Backoff){0};
        } else if (error_is(attempt->error, FERRY_ERROR_BUSY)) {
            throttle_note_busy(worker->job->throttle, &worker->ticket);
            most /= attempt->backoff.failures + 1 >= BUSY_ANSWERS_TO_HALVE ? 2 : 1;
        }
    }
    return TRUE;
}

/* Repeating a write is harmless, since every cell carries its timestamp. */
static gboolean call(Worker *worker, Writes writes, GArray *checks, GError **error)
{
    Job *job = worker->job;
    g_auto(Attempt) attempt = {.table = job->target, .hands_back_rejection = TRUE};
    throttle_begin_write(job->throttle, &worker->ticket, load_of_writes(writes), checks == NULL);
    gboolean done = call_until_done(worker, &attempt, writes, checks, error);
    throttle_end_write(job->throttle, &worker->ticket);
    if (done) {
        job->rejections_in_a_row = 0;
    } else if (attempt.busy_answers + attempt.timeouts > 0 && error_is(*error, FERRY_ERROR_FAILED)) {
        g_autofree char *region = throttle_name_region(job->throttle, writes.cells[0]->row);
        g_prefix_error(error, "%s stays blocked: ", region);
    }
    return done;
}

/* Gives a lone cell a second try, in case the refusal was the server's passing trouble. */
static gboolean send_alone(Worker *worker, Writes one, GArray *checks, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    for (int tries = 0; tries < 2 && (refusal == NULL || error_is(refusal, FERRY_ERROR_REJECTED)); tries++) {
        g_clear_error(&refusal);
        if (call(worker, one, checks, &refusal))
            return TRUE;
    }
    if (!error_is(refusal, FERRY_ERROR_REJECTED)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return FALSE;
    }

    gboolean large =
        wire_size(one.actions[0]) >= LARGE_CELL || strstr(refusal->message, "exceeds limit") != NULL;
    if (!large && ++worker->job->rejections_in_a_row >= MOST_REJECTIONS_IN_A_ROW)
        return fail(error, FERRY_ERROR_FAILED, "the target turns down every cell: %s", refusal->message);
    one.actions[0]->failed = TRUE;
    one.actions[0]->reason = large ? REASON_TOO_LARGE : REASON_REFUSED;
    if (worker->job->rejections++ < REJECTIONS_EXPLAINED) {
        g_autofree char *row = span_escape(one.cells[0]->row);
        g_autofree char *size = format_size((double)cell_size(one.cells[0]));
        g_warning("the target rejects a cell of %s in row '%.200s': %s", size, row, refusal->message);
    }
    return TRUE;
}

/* As many as fit in one call, ending between two rows where that is possible. */
static gsize count_that_fit(const Worker *worker, Writes writes, gsize most)
{
    gsize limit = worker->job->target->endpoint.max_request, size = 0, rows = 0, whole_rows_end = 0,
          count = 0;
    for (; count < writes.count; count++) {
        if (count > 0 && !cell_same_row(writes.cells[count], writes.cells[count - 1]))
            whole_rows_end = count;
        rows += whole_rows_end == count || writes.actions[count]->kind == ACTION_DELETE;
        if (whole_rows_end == count && size >= USUAL_REQUEST)
            break;
        size += wire_size(writes.actions[count]);
        if (count > 0 && (size > limit || count == most || rows > BATCH_MOST_ROWS))
            return whole_rows_end > 0 ? whole_rows_end : count;
    }
    return count;
}

/* After a refusal the calls halve until one cell is left, and then grow again. */
static gboolean send_unchecked(Worker *worker, Writes writes, GError **error)
{
    for (gsize at = 0, most = writes.count; at < writes.count;) {
        g_autoptr(GError) failure = NULL;
        Writes part = writes_part(writes, at, writes.count - at);
        part.count = count_that_fit(worker, part, most);
        if (part.count == 1 ? send_alone(worker, part, NULL, &failure) : call(worker, part, NULL, &failure)) {
            at += part.count;
            most = MIN(most * 2, writes.count);
        } else if (error_is(failure, FERRY_ERROR_REJECTED)) {
            most = part.count / 2;
        } else {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
    }
    return TRUE;
}

static gsize column_length(Writes writes, gsize first)
{
    gsize end = first + 1;
    while (end < writes.count && cell_compare_places(writes.cells[end], writes.cells[first]) == 0)
        end++;
    return end - first;
}

/* For a column that is too large for one call, or has a cell that is refused. */
static gboolean check_one_by_one(Worker *worker, Writes column, GError **error)
{
    g_autoptr(GArray) checks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(CheckedPut)), 1);
    CheckedPut *check = &g_array_index(checks, CheckedPut, 0);
    const Cell *expected = column.actions[0]->expected;
    gboolean lost_race = FALSE;
    for (gsize i = 0; i < column.count; i++) {
        *check = (CheckedPut){.cells = &column.cells[i], .count = 1, .expected = expected};
        if (!lost_race && !send_alone(worker, writes_part(column, i, 1), checks, error))
            return FALSE;
        lost_race |= !check->applied && !column.actions[i]->failed;
        column.actions[i]->failed = !check->applied;
        if (check->applied && (expected == NULL || expected->timestamp <= column.cells[i]->timestamp))
            expected = column.cells[i];
    }
    return TRUE;
}

static gboolean send_checks(Worker *worker, Writes writes, GArray *checks, GError **error)
{
    g_autoptr(GError) failure = NULL;
    gboolean sent = checks->len == 0 || call(worker, writes, checks, &failure);
    if (!sent && !error_is(failure, FERRY_ERROR_REJECTED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    for (guint i = 0; i < checks->len; i++) {
        const CheckedPut *check = &g_array_index(checks, CheckedPut, i);
        Writes column = writes_part(writes, (gsize)(check->cells - writes.cells), check->count);
        if (!sent && !check->applied && !check_one_by_one(worker, column, error))
            return FALSE;
        for (gsize c = 0; sent && c < column.count; c++)
            column.actions[c]->failed = !check->applied;
    }
    g_array_set_size(checks, 0);
    return TRUE;
}

static gboolean send_checked(Worker *worker, Writes writes, GError **error)
{
    g_autoptr(GArray) checks = g_array_new(FALSE, TRUE, sizeof(CheckedPut));
    gsize limit = worker->job->target->endpoint.max_request, first = 0, size = 0;
    for (gsize at = 0, length; at < writes.count; at += length) {
        length = column_length(writes, at);
        Writes column = writes_part(writes, at, length);
        const Cell *expected = column.actions[0]->expected;
        gsize column_size = (gsize)load_of_writes(column).bytes + (length + 2) * WIRE_OVERHEAD +
                            cell_size(expected != NULL ? expected : column.cells[0]);
        if (size + column_size > limit) {
            if (!send_checks(worker, writes_part(writes, first, at - first), checks, error))
                return FALSE;
            first = at;
            size = 0;
        }
        if (column_size > limit) {
            if (!check_one_by_one(worker, column, error))
                return FALSE;
            first = at + length;
            continue;
        }
        CheckedPut check = {.cells = column.cells, .count = length, .expected = expected};
        g_array_append_val(checks, check);
        size += column_size;
    }
    return send_checks(worker, writes_part(writes, first, writes.count - first), checks, error);
}

/* Markers go first, so that a put which they hide is never seen. Checks go before plain puts, which would
 * change nothing that they look at but would widen their window. */
gboolean worker_write(Worker *worker, Action *actions, gsize count, GError **error)
{
    static const ActionKind order[] = {ACTION_DELETE, ACTION_CHECKED_PUT, ACTION_PUT};
    g_autofree Action **chosen = g_new(Action *, count);
    g_autofree const Cell **cells = g_new(const Cell *, count);
    guint kinds = 0;
    for (gsize i = 0; i < count; i++)
        kinds |= 1u << actions[i].kind;
    for (gsize k = 0; k < G_N_ELEMENTS(order); k++) {
        Writes writes = {chosen, cells, 0};
        for (gsize i = 0; i < count && (kinds & 1u << order[k]); i++) {
            if (actions[i].kind == order[k] && !actions[i].failed) {
                chosen[writes.count] = &actions[i];
                cells[writes.count++] = actions[i].cell;
            }
        }
        if (writes.count > 0 && !(order[k] == ACTION_CHECKED_PUT ? send_checked(worker, writes, error)
                                                                 : send_unchecked(worker, writes, error)))
            return FALSE;
    }
    return TRUE;
}
