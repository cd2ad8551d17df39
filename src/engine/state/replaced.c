#include "engine/state/replaced.h"

void replaced_add(State *state, const Plan *plan, gint64 most)
{
    gboolean added = FALSE;
    for (gsize i = 0; i < plan->len; i++) {
        if (plan->at[i].replaced == NULL)
            continue;
        sqlite3_stmt *insert = state_prepare(state, "REPLACE INTO replaced VALUES (NULL, ?)");
        state_bind_int(state, (gint64)plan->at[i].replaced->print);
        state_step(state, insert);
        added = TRUE;
    }
    if (!added)
        return;
    sqlite3_stmt *trim =
        state_prepare(state, "DELETE FROM replaced WHERE id <= (SELECT max(id) FROM replaced) - ?");
    state_bind_int(state, most);
    state_step(state, trim);
}

void replaced_look_up(State *state, Cells target)
{
    if (target.len == 0 || !state_run(state, "SELECT 1 FROM replaced"))
        return;
    for (gsize i = 0; i < target.len; i++) {
        Cell *cell = &target.at[i];
        if (cell->ledger != LEDGER_NONE)
            continue;
        sqlite3_stmt *find = state_prepare(state, "SELECT 1 FROM replaced WHERE print = ?");
        state_bind_int(state, (gint64)cell->print);
        if (state_step(state, find))
            cell->ledger = LEDGER_UNSURE;
    }
}
