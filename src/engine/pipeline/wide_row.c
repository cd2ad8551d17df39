/* Merges a row that fits no page, a part at a time, through the same steps as any other. */
#include "engine/pipeline/row_stream.h"
#include "engine/pipeline/worker.h"

enum {
    SOURCE,
    HELD,
    TARGET,
    VALUES, /* a second read of the source, opened only if a column has shed its values */
    STREAMS,
};

struct Refill {
    RowStream *stream;
    Span row;
};

typedef struct {
    Worker *worker;
    Span row;
    gboolean with_held, surveying;
    RowFacts facts;
    gboolean needs_held, finished_early;
    gint64 deferred;
    Load read;
    Table *failed_table; /* whose stream was lost */
} WideRow;

/* Gives `copy` the value that it shed, kept in `values`. Fails the action if the source has changed since. */
static gboolean refill_cell(Refill *refill, Action *action, Cell *copy, Batch *values)
{
    const Cell *found = NULL;
    if ((refill->stream->buffer == NULL && !row_stream_open(refill->stream, refill->row)) ||
        !row_stream_seek(refill->stream, copy, &found))
        return FALSE;
    if (found != NULL) {
        copy->value = batch_keep(values, found->value);
        cells_fingerprint((Cells){copy, 1});
    }
    action->failed = found == NULL || copy->print != action->cell->print;
    return TRUE;
}

gboolean refill_and_write(Refill *refill, Worker *worker, GError **error)
{
    Plan *plan = &worker->plan;
    g_autoptr(Batch) values = batch_new();
    g_autofree Cell *copies = g_new(Cell, plan->len);
    g_autofree Action *actions = g_memdup2(plan->at, plan->len * sizeof(Action));
    const Cell *newest_checked = NULL;
    for (gsize at = 0, first = 0; at < plan->len; at++) {
        Action *action = &actions[at];
        gboolean is_put = action_writes(action) && action->kind != ACTION_DELETE;
        if (is_put && cell_is_shed(action->cell)) {
            copies[at] = *action->cell;
            if (!refill_cell(refill, action, &copies[at], values))
                return FALSE;
            action->cell = &copies[at];
        }
        /* A giant column takes several calls. Only its first can be checked against what was read. */
        if (action->kind == ACTION_CHECKED_PUT) {
            if ((newest_checked != NULL && cell_compare_places(newest_checked, action->cell) == 0 &&
                 cell_is_shed(plan->at[at].cell)) ||
                (action->expected != NULL && cell_is_shed(action->expected)))
                action->kind = ACTION_PUT;
            newest_checked = plan->at[at].cell;
        }
        if (values->bytes < worker->job->selected.page_bytes && at + 1 < plan->len)
            continue;
        if (!worker_write(worker, actions + first, at + 1 - first, error))
            return FALSE;
        for (; first <= at; first++) {
            plan->at[first].failed = actions[first].failed;
            plan->at[first].reason = actions[first].reason;
        }
        batch_clear(values);
        throttle_settle(worker->job->throttle, &worker->ticket);
        if (at + 1 < plan->len && !throttle_wait(worker->job->throttle, refill->row, (Load){.bytes = 1},
                                                 worker->job->stop, &worker->ticket, error))
            return FALSE;
    }
    return TRUE;
}

/* The place up to which all three streams have whole columns. */
static Batch *find_frontier(const RowStream *streams)
{
    const Cell *least = NULL;
    for (int i = SOURCE; i <= TARGET; i++) {
        const Cell *frontier = row_stream_frontier(&streams[i]);
        if (frontier != NULL && (least == NULL || lane_compare(&streams[i].lane, frontier, least) < 0))
            least = frontier;
    }
    Batch *place = batch_new();
    if (least != NULL)
        batch_add_copy(place, &(Cell){.family = least->family, .qualifier = least->qualifier});
    return place;
}

static gboolean merge_part(WideRow *wide, RowStream *streams, const Cell *frontier, GError **error)
{
    Worker *worker = wide->worker;
    Job *job = worker->job;
    g_autoptr(GArray) collided = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_autoptr(Batch) source = row_stream_take(&streams[SOURCE], frontier),
                     held = row_stream_take(&streams[HELD], frontier),
                     target = row_stream_take(&streams[TARGET], frontier);
    Load load = load_of(source->cells);
    load.rows = 0;
    prepare_source(worker, source, collided);
    prepare_held(worker, held);
    prepare_target(worker, target);
    Refill refill = {&streams[VALUES], wide->row};
    Slice slice = {.cells = {source->cells, target->cells, held->cells, wide->with_held},
                   .collided = {(Cell *)(gpointer)collided->data, collided->len},
                   .facts = &wide->facts,
                   .deferred_so_far = &wide->deferred,
                   .refill = &refill};

    ReadPermit permit;
    if (!throttle_begin_read(job->throttle, job->stop, &permit, error))
        return FALSE;
    throttle_end_read(job->throttle, &permit, load, FALSE);
    if (wide->surveying) {
        if (!worker_look_up(worker, &slice.cells, error))
            return FALSE;
        merge_survey(&worker->rules, &slice.cells, &wide->facts);
        wide->finished_early = wide->facts.has_jobs || wide->facts.marker_ties;
        return TRUE;
    }

    job_note_timestamps(job, source->cells);
    load_add(&wide->read, load);
    wide->read.rows = wide->read.cells > 0;
    if (!throttle_wait(job->throttle, wide->row, load, job->stop, &worker->ticket, error) ||
        !worker_merge_slice(worker, &slice, error))
        return FALSE;
    wide->finished_early = wide->needs_held = slice.needs_held;
    return TRUE;
}

static gboolean merge_streams(WideRow *wide, RowStream *streams, GError **error)
{
    for (int i = SOURCE; i <= TARGET; i++) {
        if ((i == TARGET && !worker_begin_step(wide->worker, wide->row, (Cells){0}, error)) ||
            !row_stream_open(&streams[i], wide->row))
            return FALSE;
    }
    for (gboolean more = TRUE; more && !wide->finished_early;) {
        if (!row_stream_fill(&streams[TARGET]))
            return FALSE;
        /* What is left of the source cannot make any of the target's cells its own. */
        if (wide->surveying && streams[TARGET].ended && streams[TARGET].buffer->cells.len == 0 &&
            !wide->facts.has_own)
            return TRUE;
        if (!row_stream_fill(&streams[SOURCE]) || !row_stream_fill(&streams[HELD]))
            return FALSE;
        g_autoptr(Batch) frontier = find_frontier(streams);
        more = frontier->cells.len > 0;
        if (!merge_part(wide, streams, batch_last(frontier), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean merge_lane(WideRow *wide, const Rename *route, GError **error)
{
    Job *job = wide->worker->job;
    Lane lane = {job->selection, route};
    RowStream streams[STREAMS] = {
        [SOURCE] = {.pager = &job->selected, .lane = lane},
        [HELD] = {.pager = wide->with_held ? &job->held : NULL, .lane = lane},
        [TARGET] = {.pager = job->target_absent ? NULL : &job->found, .lane = lane, .is_target = TRUE},
        [VALUES] = {.pager = &job->selected, .lane = lane},
    };
    gboolean merged = merge_streams(wide, streams, error);
    for (int i = 0; i < STREAMS; i++) {
        if (streams[i].error != NULL) {
            wide->failed_table = streams[i].pager->table;
            g_propagate_error(error, g_steal_pointer(&streams[i].error));
        }
        row_stream_clear(&streams[i]);
    }
    return merged;
}

static gboolean merge_lanes(WideRow *wide, gboolean surveying, GError **error)
{
    const GArray *renames = wide->worker->job->selection->renames;
    wide->surveying = surveying;
    wide->finished_early = FALSE;
    for (guint i = 0; i <= renames->len && !wide->finished_early; i++) {
        if (!merge_lane(wide, i > 0 ? &g_array_index(renames, Rename, i - 1) : NULL, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean merge_once(WideRow *wide, GError **error)
{
    State *state = wide->worker->job->state;
    state_begin(state);
    findings_clear_rows(state, &wide->row, 1);
    return state_commit(state, error) &&
           (!merge_uses_facts(&wide->worker->rules) || merge_lanes(wide, TRUE, error)) &&
           merge_lanes(wide, FALSE, error);
}

gboolean worker_merge_wide_row(Worker *worker, Span row, gboolean careful, gboolean counts_reads,
                               GError **error)
{
    Job *job = worker->job;
    g_autoptr(Item) others = g_steal_pointer(&worker->again);
    Backoff backoff = {0};
    for (int round = 0; round < MOST_ROUNDS;) {
        WideRow wide = {.worker = worker, .row = row, .with_held = careful};
        GError *failure = NULL;
        gboolean merged = merge_once(&wide, &failure);
        g_autoptr(Item) again = g_steal_pointer(&worker->again);
        if (merged && again == NULL && !wide.needs_held) {
            if (counts_reads)
                job_count_read(job, (Cells){0}, wide.read);
            worker->again = g_steal_pointer(&others);
            return TRUE;
        }
        if (!merged && wide.failed_table == NULL) {
            g_propagate_error(error, failure);
            return FALSE;
        }
        if (!merged && !table_back_off(wide.failed_table, &backoff, failure, error))
            return FALSE;
        careful |= merged;
        round += merged && worker_round_counts(worker);
    }
    return fail_unsettled(row, error);
}
