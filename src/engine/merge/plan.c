#include "engine/merge/plan.h"

const ReasonInfo reason_info[REASON_COUNT] = {
    [REASON_ROW_CONFLICT] = {"row-conflict", FINDING_WITHHELD,
                             "the target has a row of its own under this key"},
    [REASON_COLUMN_CONFLICT] = {"column-conflict", FINDING_WITHHELD,
                                "the target has a cell of its own in this column"},
    [REASON_MASKED] = {"masked", FINDING_WITHHELD,
                       "the target has deleted this timestamp, or the cell of its own that was in the way"},
    [REASON_DELETED_ON_TARGET] = {"deleted-on-target", FINDING_WITHHELD,
                                  "the target had the cell and deleted it"},
    [REASON_TARGET_NEWER] = {"target-newer", FINDING_WITHHELD,
                             "the target has a cell that is as new or newer"},
    [REASON_DELETE_WITHHELD] = {"delete-withheld", FINDING_WITHHELD,
                                "the source deleted the cell, but it stays on the target"},
    [REASON_BEYOND_VERSIONS] = {"beyond-versions", FINDING_WITHHELD,
                                "the target keeps fewer versions; see --versions and --accept-loss"},
    [REASON_EXPIRED] = {"expired", FINDING_WITHHELD, "past the target's TTL; see --since and --accept-loss"},
    [REASON_CELL_TTL] = {"cell-ttl", FINDING_WITHHELD,
                         "a gateway or text would drop the cell's own TTL; see hbase:// and --accept-loss"},
    [REASON_TOO_LARGE] = {"too-large", FINDING_REJECTED,
                          "the target or its gateway takes no cell of this size"},
    [REASON_REFUSED] = {"refused", FINDING_REJECTED, "the target turned this cell down"},
    [REASON_RENAME_COLLISION] = {"rename-collision", FINDING_REJECTED,
                                 "--rename fills this column from another"},
    [REASON_MISSING_ON_TARGET] = {"missing-on-target", FINDING_DIFFERENCE, "only the source has the cell"},
    [REASON_ONLY_ON_TARGET] = {"only-on-target", FINDING_DIFFERENCE, "only the target has the cell"},
    [REASON_DIFFERENT_VALUE] = {"different-value", FINDING_DIFFERENCE,
                                "the two hold other values at this timestamp"},
};

void plan_keep_deletes(Plan *plan, gsize first)
{
    gsize kept = first;
    for (gsize i = first; i < plan->len; i++) {
        if (plan->at[i].kind == ACTION_DELETE)
            plan->at[kept++] = plan->at[i];
    }
    plan->len = kept;
}

void plan_clear(Plan *plan)
{
    g_free(plan->at);
    *plan = (Plan){0};
}

gsize action_changes_ahead(const Action *action, LedgerChange *out_changes)
{
    gsize count = 0;
    if (action_writes(action) || (action->ledger == LEDGER_UNSURE && action->cell->ledger != LEDGER_UNSURE))
        out_changes[count++] = (LedgerChange){action->cell->print, LEDGER_UNSURE};
    if (action->replaced != NULL)
        out_changes[count++] = (LedgerChange){action->replaced->print, LEDGER_UNSURE};
    if (action->kind == ACTION_DELETE)
        out_changes[count++] = (LedgerChange){cell_marker_print(action->cell), LEDGER_PRESENT};
    return count;
}

gsize action_changes_after(const Action *action, LedgerChange *out_changes)
{
    out_changes[0] = (LedgerChange){action->cell->print, action->ledger};
    LedgerState so_far = action_writes(action) ? LEDGER_UNSURE : action->cell->ledger;
    return (!action->failed || action->reason == REASON_MASKED) && action->ledger != so_far;
}
