#include "engine/state/findings.h"

void findings_clear_range(State *state, const KeyRange *range)
{
    Span stop = key_range_stop(range);
    sqlite3_stmt *statement =
        state_prepare(state, stop.len > 0 ? "DELETE FROM finding WHERE row >= ? AND row < ?"
                                          : "DELETE FROM finding WHERE row >= ?");
    state_bind_span(state, key_range_start(range));
    if (stop.len > 0)
        state_bind_span(state, stop);
    state_step(state, statement);
}

static gboolean has_findings(State *state)
{
    return state_run(state, "SELECT EXISTS (SELECT 1 FROM finding)") != 0;
}

void findings_mark_rows(State *state, Cells rows, GByteArray *out_marks)
{
    for (gboolean any = has_findings(state); any && rows.len > 0;) {
        sqlite3_stmt *statement = state_prepare(state, "SELECT 1 FROM finding WHERE row = ?");
        state_bind_span(state, cells_take_row(&rows, rows.at->row).at->row);
        g_byte_array_append(out_marks, &(guint8){(guint8)state_step(state, statement)}, 1);
    }
}

void findings_clear_rows(State *state, const Span *rows, gsize count)
{
    if (!has_findings(state))
        return;
    for (gsize i = 0; i < count; i++) {
        sqlite3_stmt *statement = state_prepare(state, "DELETE FROM finding WHERE row = ?");
        state_bind_span(state, rows[i]);
        state_step(state, statement);
    }
}

void findings_clear_reasons(State *state, guint reason_bits)
{
    sqlite3_stmt *statement = state_prepare(state, "DELETE FROM finding WHERE (1 << reason) & ?");
    state_bind_int(state, reason_bits);
    state_step(state, statement);
}

static sqlite3_stmt *prepare_for_cell(State *state, const char *sql, const Cell *cell)
{
    sqlite3_stmt *statement = state_prepare(state, sql);
    state_bind_span(state, cell->row);
    state_bind_span(state, cell->family);
    state_bind_span(state, cell->qualifier);
    state_bind_int(state, cell->timestamp);
    return statement;
}

void findings_add(State *state, const Plan *plan)
{
    for (gsize i = 0; i < plan->len; i++) {
        const Action *action = &plan->at[i];
        if (action->reason == REASON_NONE || action->kind == ACTION_ALLOW)
            continue;
        gboolean reported = action->kind == ACTION_REPORT;
        sqlite3_stmt *statement =
            prepare_for_cell(state, "REPLACE INTO finding VALUES (?, ?, ?, ?, ?, ?, ?, ?)", action->cell);
        state_bind_int(state, action->cell->type);
        state_bind_int(state, action->reason);
        state_bind_int(state, reported && action->ledger == LEDGER_PRESENT &&
                                  action->reason != REASON_DELETE_WITHHELD);
        state_bind_int(state, reported ? (gint64)action->witness : 0);
        state_step(state, statement);
    }
}

static Reason column_reason(State *state, sqlite3_stmt *statement, int column)
{
    int reason = sqlite3_column_int(statement, column);
    if (reason > REASON_NONE && reason < REASON_COUNT)
        return reason;
    state_fail_damaged(state, "a finding has an unknown reason");
    return REASON_REFUSED;
}

FindingCounts findings_count(State *state)
{
    FindingCounts counts = {0};
    sqlite3_stmt *statement = state_prepare(state, "SELECT reason FROM finding");
    while (state_step(state, statement)) {
        Reason reason = column_reason(state, statement, 0);
        counts.by_reason[reason]++;
        counts.by_kind[reason_info[reason].kind]++;
        counts.total++;
    }
    return counts;
}

void findings_visit(State *state, FindingVisitor visit, gpointer data)
{
    sqlite3_stmt *statement = state_prepare(state, "SELECT row, family, qualifier, timestamp, type, reason "
                                                   "FROM finding ORDER BY row, family, qualifier, timestamp");
    for (gboolean more = TRUE; more && state_step(state, statement);) {
        Cell cell = {.row = state_column_span(statement, 0),
                     .family = state_column_span(statement, 1),
                     .qualifier = state_column_span(statement, 2),
                     .timestamp = sqlite3_column_int64(statement, 3),
                     .type = (guint8)sqlite3_column_int(statement, 4)};
        more = visit(&cell, column_reason(state, statement, 5), data);
    }
}

void findings_suspect(State *state, RowQueue queue)
{
    state_run(state,
              "CREATE TEMP TABLE suspect AS SELECT row, family, qualifier, timestamp, witness FROM finding");
    state_run(state, "CREATE INDEX suspect_by_column ON suspect (row, family, qualifier)");
    sqlite3_stmt *statement =
        state_prepare(state, "REPLACE INTO queued SELECT DISTINCT ?, row, 0 FROM finding");
    state_bind_int(state, queue);
    state_step(state, statement);
}

/* A difference has lasted if the same version differs again, or if the target's column has not moved. */
void findings_keep_lasting(State *state)
{
    state_run(state, "DELETE FROM finding AS f WHERE NOT EXISTS (SELECT 1 FROM suspect s"
                     " WHERE (s.row, s.family, s.qualifier) = (f.row, f.family, f.qualifier)"
                     " AND (s.witness = f.witness OR s.timestamp = f.timestamp))");
}

static void ensure_accepted_table(State *state)
{
    state_run(
        state,
        "CREATE TEMP TABLE IF NOT EXISTS accepted (row BLOB, family BLOB, qualifier BLOB, timestamp INT,"
        " PRIMARY KEY (row, family, qualifier, timestamp)) WITHOUT ROWID");
}

void findings_accept(State *state, const Cell *cell)
{
    ensure_accepted_table(state);
    state_step(state, prepare_for_cell(state, "REPLACE INTO accepted VALUES (?, ?, ?, ?)", cell));
}

gint64 findings_count_conflicts(State *state, gboolean even_if_delivered)
{
    ensure_accepted_table(state);
    sqlite3_stmt *statement = state_prepare(
        state, "SELECT count(*) FROM finding f WHERE delivered <= ?"
               " AND NOT EXISTS (SELECT 1 FROM accepted a WHERE (a.row, a.family, a.qualifier, a.timestamp)"
               " = (f.row, f.family, f.qualifier, f.timestamp))");
    state_bind_int(state, even_if_delivered);
    return state_step(state, statement) ? sqlite3_column_int64(statement, 0) : 0;
}
