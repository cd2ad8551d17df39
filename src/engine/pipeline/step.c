/* One step of a consumer: look up, decide, write ahead, write, record. A kill anywhere in it is harmless. */
#include "core/standing.h"
#include "core/units.h"
#include "engine/files/stamps.h"
#include "engine/pipeline/stage.h"
#include "engine/state/relatives.h"

void prepare_source(const Worker *worker, Batch *batch, GArray *collided)
{
    const Job *job = worker->job;
    if (job->selection->raw) {
        cells_judge(batch->cells, job->source_schema, now_ms());
        selection_narrow_raw(job->selection, batch);
    }
    selection_rename(job->selection, batch, collided);
    cells_fingerprint(batch->cells);
}

/* These cells have their prints from changes.c, and only a rename changes one. */
void prepare_window(const Worker *worker, Batch *batch, GArray *collided)
{
    if (worker->job->selection->renames->len > 0)
        prepare_source(worker, batch, collided);
}

void prepare_held(const Worker *worker, Batch *batch)
{
    cells_judge(batch->cells, worker->job->source_schema, now_ms());
    selection_rename(worker->job->selection, batch, NULL);
    cells_fingerprint(batch->cells);
}

void prepare_target(const Worker *worker, Batch *batch)
{
    if (worker->job->found.query.raw)
        cells_judge(batch->cells, worker->job->target_schema, now_ms());
    cells_fingerprint(batch->cells);
}

static gboolean let_fresh_cells_age(Worker *worker, Cells source, GError **error)
{
    gint64 now = now_ms(), skew = worker->rules.clock_skew, newest = 0, fresh = 0;
    for (gsize i = 0; i < source.len; i++) {
        gint64 timestamp = source.at[i].timestamp;
        if (timestamp < now - skew)
            continue;
        /* Age is the only guard of a cell that cannot be checked, so even one from a clock ahead of ours
         * waits. */
        gboolean must_age = !merge_can_check(&worker->rules, &source.at[i]);
        if (timestamp <= now + (must_age ? skew : 0)) {
            newest = MAX(newest, timestamp);
            fresh += must_age ? MOST_FRESH_CELLS + 1 : 1;
        }
    }
    return fresh <= MOST_FRESH_CELLS ||
           sleep_unless_stopped(worker->job->stop, (newest + skew + 1 - now) * 1000, error);
}

gboolean worker_begin_step(Worker *worker, Span key, Cells source, GError **error)
{
    const JobSettings *settings = worker->job->settings;
    gboolean guards_races = policy_has_ledger(settings->policy) && !settings->check_put;
    if (guards_races && !settings->dry_run && !settings->bulk.as_they_are &&
        !let_fresh_cells_age(worker, source, error))
        return FALSE;
    if (!throttle_wait(worker->job->throttle, key, load_of(source), worker->job->stop, &worker->ticket,
                       error))
        return FALSE;
    worker->rules.now = now_ms();
    if (guards_races)
        worker->rules.check_from = worker->rules.now - worker->rules.clock_skew;
    else
        worker->rules.check_from = settings->check_put ? 0 : G_MAXINT64;
    return TRUE;
}

gboolean worker_look_up(Worker *worker, const MergeRow *cells, GError **error)
{
    if (!worker->job->has_ledger)
        return TRUE;
    state_begin(worker->job->state);
    ledger_look_up(worker->job->state, cells->source, cells->target);
    if (worker->job->relatives != NULL)
        relatives_adopt(worker->job->state, worker->job->relatives, cells->target);
    return state_commit(worker->job->state, error);
}

void worker_merge_again(Worker *worker, Span row)
{
    if (worker->again == NULL)
        worker->again = item_new();
    item_add_key(worker->again, row);
}

gboolean worker_round_counts(Worker *worker)
{
    gboolean counts = worker->deleted == 0 || worker->deleted == worker->deleted_before;
    worker->deleted_before = worker->deleted;
    worker->deleted = 0;
    return counts;
}

gboolean fail_unsettled(Span row, GError **error)
{
    g_autofree char *key = span_escape(row);
    return fail(error, FERRY_ERROR_FAILED,
                "row '%s' does not settle on the target: it has changed between each of %d reads and writes",
                key, MOST_ROUNDS);
}

typedef struct {
    Span row;
    gint64 deletes;
} Deferral;

static gboolean spend_deletes(Worker *worker, gsize deletes, GError **error)
{
    Pass *pass = worker->pass;
    pass->deletes_sent += (gint64)deletes;
    return pass->deletes_sent <= pass->settings.delete_budget ||
           fail(error, FERRY_ERROR_FAILED,
                "the source keeps losing cells, and this pass has reached its limit of %" G_GINT64_FORMAT
                " deletes; if they are meant, raise --max-delete",
                pass->settings.delete_budget);
}

/* A window settles a row only if nothing stands in the way of its cells, nor stood in that of older ones. */
static void plan_window(Worker *worker, const MergeRow *row, Span key, gboolean has_findings)
{
    Plan *plan = &worker->plan;
    gsize first = plan->len;
    MergeRules rules = worker->rules;
    rules.selection = &worker->pass->window;
    gboolean settled = !has_findings && !merge_row(&rules, row, NULL, plan).needs_held;
    for (gsize i = first; settled && i < plan->len; i++)
        settled = plan->at[i].kind != ACTION_REPORT;
    if (!settled) {
        plan->len = first;
        worker_merge_again(worker, key);
    }
}

static gboolean plan_row(Worker *worker, Slice *slice, const MergeRow *row, Span key, GArray *deferrals,
                         GError **error)
{
    gsize first = worker->plan.len;
    MergeResult result = merge_row(&worker->rules, row, slice->facts, &worker->plan);
    slice->needs_held |= result.needs_held;
    if (result.needs_held && slice->facts == NULL)
        worker_merge_again(worker, key);
    if (result.deletes == 0)
        return TRUE;

    if (worker->pass->settings.deferred != 0) {
        Deferral deferral = {key, (gint64)result.deletes};
        if (slice->deferred_so_far != NULL)
            deferral.deletes = *slice->deferred_so_far += deferral.deletes;
        g_array_append_val(deferrals, deferral);
        worker->plan.len = first;
        return TRUE;
    }
    if (!worker->job->selection->raw && !worker->job->settings->dry_run) {
        plan_keep_deletes(&worker->plan, first);
        worker_merge_again(worker, key);
    }
    return spend_deletes(worker, result.deletes, error);
}

/* Nothing is known of such a family's limits, and the target's cells in it may not even have been read. */
static gboolean check_families_are_known(const Worker *worker, Cells source, GError **error)
{
    while (source.len > 0) {
        Span family = cells_take_family(&source, source.at->family).at->family;
        if (schema_find_family(worker->job->definition, family) == NULL) {
            g_autofree char *name = span_escape(family);
            return fail(error, FERRY_ERROR_FAILED,
                        "the source has gained the family '%s'; make sure that the target has it, and run "
                        "the same command again",
                        name);
        }
    }
    return TRUE;
}

static MergeRow take_first_row(MergeRow *left, Span *out_key)
{
    gboolean source_leads =
        left->target.len == 0 ||
        (left->source.len > 0 && span_compare(left->source.at->row, left->target.at->row) <= 0);
    Span key = *out_key = source_leads ? left->source.at->row : left->target.at->row;
    cells_take_before(&left->held, key);
    return (MergeRow){cells_take_row(&left->source, key), cells_take_row(&left->target, key),
                      cells_take_row(&left->held, key), left->has_held};
}

static gboolean plan_slice(Worker *worker, Slice *slice, GArray *deferrals, GError **error)
{
    MergeRow left = slice->cells;
    g_autoptr(GByteArray) has_findings = g_byte_array_new();
    worker->plan.len = 0;
    if (slice->is_window) {
        state_begin(worker->job->state);
        findings_mark_rows(worker->job->state, left.source, has_findings);
        if (!state_commit(worker->job->state, error))
            return FALSE;
    }
    for (guint windows = 0; left.source.len > 0 || left.target.len > 0;) {
        Span key;
        MergeRow row = take_first_row(&left, &key);
        if (!slice->is_window && !plan_row(worker, slice, &row, key, deferrals, error))
            return FALSE;
        if (slice->is_window && row.source.len > 0)
            plan_window(worker, &row, key, windows < has_findings->len && has_findings->data[windows++]);
    }
    return TRUE;
}

static gboolean write_plan(Worker *worker, Slice *slice, GError **error)
{
    Job *job = worker->job;
    gboolean writes = FALSE;
    for (gsize i = 0; i < worker->plan.len && !writes; i++)
        writes = action_writes(&worker->plan.at[i]);
    if (!writes || job->settings->dry_run || job->settings->bulk.as_they_are)
        return TRUE;

    gboolean stages = worker->stage != NULL && slice->range != NULL;
    if (job->has_ledger) {
        /* Rows that are merged again would be so before a stage has kept its promise. */
        const KeyRange *own_rows = stages && worker->again != NULL ? NULL : slice->range;
        state_begin(job->state);
        slice->promise = ledger_write_ahead(job->state, &worker->plan, own_rows);
        if (!state_commit(job->state, error))
            return FALSE;
    }
    if (stages && !stage_take_rows(worker->stage, worker, slice, error))
        return FALSE;
    job->has_written = TRUE;
    return slice->refill != NULL ? refill_and_write(slice->refill, worker, error)
                                 : worker_write(worker, worker->plan.at, worker->plan.len, error);
}

/* Returns whether any cell is now known to be on the target. */
static gboolean count_outcomes(Worker *worker)
{
    static const Counter counters[] = {
        [ACTION_EQUAL] = COUNT_EQUAL,         [ACTION_PUT] = COUNT_WRITTEN,
        [ACTION_CHECKED_PUT] = COUNT_CHECKED, [ACTION_DELETE] = COUNT_DELETED,
        [ACTION_REPORT] = COUNT_REPORTED,     [ACTION_ALLOW] = COUNT_ALLOWED,
        [ACTION_STALE] = COUNT_STALE,         [ACTION_NOTE] = COUNTERS,
    };
    gint64 counts[COUNTERS + 1] = {0};
    for (gsize i = 0; i < worker->plan.len; i++) {
        const Action *action = &worker->plan.at[i];
        if (action->kind == ACTION_DELETE)
            worker->deleted += action->cell->print;
        if (!action->failed)
            counts[counters[action->kind]]++;
        else if (action->reason != REASON_NONE)
            counts[COUNT_REPORTED]++;
        else
            worker_merge_again(worker, action->cell->row);
    }
    counts[COUNT_WRITTEN] += counts[COUNT_CHECKED];
    /* Files need not hold all of a row, so a cell that they lack has not been deleted. */
    if (job_imports(worker->job))
        counts[COUNT_STALE] = 0;
    /* A job that follows meets the same conflicts again, and counts them from the state instead. */
    if (worker->job->gauges.caught_up == 0)
        worker->job->gauges.conflicts += counts[COUNT_REPORTED];
    for (Counter counter = 0; counter < COUNTERS; counter++)
        job_count(worker->job, counter, counts[counter]);
    return counts[COUNT_WRITTEN] + counts[COUNT_EQUAL] > 0;
}

static gboolean record(Worker *worker, const Slice *slice, const GArray *deferrals, GError **error)
{
    Job *job = worker->job;
    State *state = job->state;
    gboolean delivered = count_outcomes(worker);
    g_auto(Plan) collisions = {0};
    for (gsize i = 0; i < slice->collided.len; i++)
        plan_add(&collisions, ACTION_REPORT, &slice->collided.at[i], LEDGER_NONE)->reason =
            REASON_RENAME_COLLISION;
    job_count(job, COUNT_REPORTED, (gint64)collisions.len);

    state_begin(state);
    if (slice->range != NULL)
        findings_clear_range(state, slice->range);
    else if (slice->key_count > 0)
        findings_clear_rows(state, slice->keys, slice->key_count);
    findings_add(state, &worker->plan);
    findings_add(state, &collisions);
    for (guint i = 0; i < deferrals->len; i++) {
        const Deferral *deferral = &g_array_index(deferrals, Deferral, i);
        queue_add(state, worker->pass->settings.deferred, deferral->row, deferral->deletes);
    }
    if (job->has_ledger && !job->settings->dry_run) {
        ledger_confirm(state, &worker->plan, slice->promise);
        if (delivered)
            ledger_note_delivery(state);
    }
    return state_commit(state, error);
}

gboolean worker_merge_slice(Worker *worker, Slice *slice, GError **error)
{
    g_autoptr(GArray) deferrals = g_array_new(FALSE, FALSE, sizeof(Deferral));
    gboolean written = (slice->refill != NULL ||
                        stamps_adopt(worker->job, slice->cells.source, slice->cells.target, error)) &&
                       check_families_are_known(worker, slice->cells.source, error) &&
                       worker_look_up(worker, &slice->cells, error) &&
                       plan_slice(worker, slice, deferrals, error) && write_plan(worker, slice, error);
    throttle_settle(worker->job->throttle, &worker->ticket);
    return written && worker_read_back(worker, slice->refill != NULL, error) &&
           record(worker, slice, deferrals, error);
}
