#include "engine/run/passes.h"

#include "core/units.h"
#include "engine/state/keys.h"
#include "engine/state/ledger.h"

enum {
    /* How far the source's clock may be behind ours. */
    MARK_MARGIN_MS = 60 * 1000,
    LEAST_DELETE_LIMIT = 1000,
    MOST_DELETE_LIMIT = 1000 * 1000,
    LEDGER_SLACK_ENTRIES = 1000,
};

static Deletes job_deletes(const Job *job)
{
    const JobSettings *settings = job->settings;
    if (settings->kind == JOB_COPY && settings->policy != POLICY_MIRROR && !job->selection->raw)
        return DELETES_COUNTED;
    return job->past_cutover ? DELETES_WITHHELD : DELETES_CARRIED;
}

static gboolean run_pass(Job *job, const PassSettings *settings, GError **error)
{
    g_autoptr(Pass) pass = pass_new(job, settings, error);
    return pass != NULL && pass_run(pass, G_MAXINT64, error);
}

static gboolean count_deletes(Job *job, RowQueue queue, gint64 *out_deletes, gint64 *out_limit,
                              GError **error)
{
    state_begin(job->state);
    *out_deletes = queue_count_deletes(job->state, queue);
    gint64 cells = state_get_int(job->state, queue == QUEUE_FULL_PASS_DELETES ? KEY_PASS_CELLS : KEY_CELLS);
    if (queue == QUEUE_FULL_PASS_DELETES && *out_deletes < G_MAXINT64)
        cells += *out_deletes;
    *out_limit = job->settings->max_delete >= 0 ? job->settings->max_delete
                                                : CLAMP(cells / 10, LEAST_DELETE_LIMIT, MOST_DELETE_LIMIT);
    return state_commit(job->state, error);
}

/* The count may be from an earlier run, and the source may have been repaired since. */
static gboolean recount_deletes(Job *job, RowQueue queue, GError **error)
{
    state_begin(job->state);
    queue_begin_recount(job->state, queue);
    if (!state_commit(job->state, error) ||
        !run_pass(job,
                  &(PassSettings){
                      .kind = PASS_QUEUED, .queue = queue, .deletes = job_deletes(job), .deferred = queue},
                  error))
        return FALSE;
    state_begin(job->state);
    queue_end_recount(job->state, queue);
    return state_commit(job->state, error);
}

static gboolean check_source_has_rows(Job *job, Deletes *deletes, GError **error)
{
    gboolean has_rows = TRUE;
    if (!job->settings->allow_empty_source && !job_imports(job) &&
        !table_has_rows(job->source, &job->selection->rows, &has_rows, error))
        return FALSE;
    if (!has_rows && *deletes == DELETES_CARRIED) {
        g_warning("the source is empty, so nothing is deleted from the target; if that is meant, add "
                  "--allow-empty-source");
        *deletes = DELETES_WITHHELD;
    }
    return TRUE;
}

/* A pass only queues the rows that need deletes, so that their number is known before the first is sent. */
static gboolean send_deletes(Job *job, RowQueue queue, GError **error)
{
    PassSettings sending = {.kind = PASS_QUEUED, .queue = queue, .deletes = job_deletes(job)};
    gint64 deletes;
    if (!count_deletes(job, queue, &deletes, &sending.delete_budget, error))
        return FALSE;
    if (deletes == 0)
        return TRUE;
    if (!check_source_has_rows(job, &sending.deletes, error))
        return FALSE;

    if (sending.deletes == DELETES_CARRIED && deletes > sending.delete_budget) {
        if (!recount_deletes(job, queue, error) ||
            !count_deletes(job, queue, &deletes, &sending.delete_budget, error))
            return FALSE;
        if (deletes > sending.delete_budget)
            return fail(error, FERRY_ERROR_REFUSED,
                        "this pass would delete %" G_GINT64_FORMAT " cells from the target, and the limit is "
                        "%" G_GINT64_FORMAT "; none were deleted. If the source is right, run it again with "
                        "--max-delete %" G_GINT64_FORMAT,
                        deletes, sending.delete_budget, deletes);
    }
    if (!run_pass(job, &sending, error))
        return FALSE;
    state_begin(job->state);
    queue_clear(job->state, queue);
    return state_commit(job->state, error);
}

static gboolean may_resume(State *state, const char *purpose)
{
    g_autofree char *open = state_get_text(state, KEY_OPEN_PASS);
    return g_str_equal(open, purpose) && !g_str_equal(purpose, PURPOSE_CUTOVER);
}

Pass *full_pass_begin(Job *job, const char *purpose, GError **error)
{
    State *state = job->state;
    gboolean in_background = g_str_equal(purpose, PURPOSE_BACKGROUND);
    state_begin(state);
    if (!in_background)
        state_check(state);
    if (may_resume(state, purpose) && !job->settings->dry_run) {
        g_message("resuming at %.0f%%", (double)state_get_int(state, KEY_SHARE) / SHARE_UNITS * 100);
    } else {
        checkpoint_clear_ranges(state);
        queue_clear(state, QUEUE_FULL_PASS_DELETES);
        state_set_text(state, KEY_OPEN_PASS, purpose);
        state_set_int(state, KEY_SHARE, 0);
        state_set_int(state, KEY_PASS_CELLS, 0);
    }
    /* A later full pass leaves the mark alone: `copy` sees deletes without carrying them. */
    if (state_get_int(state, KEY_MARK) == 0)
        state_set_int(state, KEY_MARK, now_ms() - MARK_MARGIN_MS);
    if (!state_commit(state, error))
        return NULL;
    PassSettings settings = {.kind = PASS_FULL,
                             .deletes = job_deletes(job),
                             .deferred = QUEUE_FULL_PASS_DELETES,
                             .in_background = in_background};
    return pass_new(job, &settings, error);
}

gboolean full_pass_end(Job *job, GError **error)
{
    State *state = job->state;
    const KeyRange *rows = &job->selection->rows;
    job->gauges.share = -1;
    job->target_was_blank = FALSE;
    if (!send_deletes(job, QUEUE_FULL_PASS_DELETES, error))
        return FALSE;
    state_begin(state);
    gint64 cells = state_get_int(state, KEY_PASS_CELLS);
    /* Entries of cells that have expired on both sides are never touched again, and only show as a surplus.
     */
    if (job->has_ledger && state_get_int(state, KEY_COPIED) &&
        ledger_count_entries(state) > cells + cells / 4 + LEDGER_SLACK_ENTRIES)
        ledger_mark_all_untidy(state);
    if (cells == 0 && job->gauges.counts[COUNT_CELLS] == 0 && job->selection->shard.count == 0 &&
        (selection_narrows_rows(job->selection) || key_range_start(rows).len + key_range_stop(rows).len > 0))
        g_warning("the selection matches no cell of the source");
    checkpoint_clear_ranges(state);
    state_set_text(state, KEY_OPEN_PASS, "");
    /* A sync that takes over from an import must compare all. */
    state_set_int(state, KEY_COPIED, !job_imports(job));
    state_set_int(state, KEY_CELLS, cells);
    if (job->has_ledger && !job_imports(job))
        state_set_int(state, KEY_ADOPTS, FALSE);
    g_clear_pointer(&job->relatives, g_ptr_array_unref);
    state_set_int(state, KEY_LAST_SWEEP, now_ms());
    state_set_int(state, KEY_NEWEST_SEEN, job->newest_seen);
    return state_commit(state, error);
}

gboolean full_pass_run(Job *job, const char *purpose, GError **error)
{
    g_autoptr(Pass) pass = full_pass_begin(job, purpose, error);
    return pass != NULL && pass_run(pass, G_MAXINT64, error) && full_pass_end(job, error);
}

gboolean named_rows_run(Job *job, GError **error)
{
    PassSettings settings = {.kind = PASS_QUEUED,
                             .queue = QUEUE_NAMED_ROWS,
                             .deletes = job_deletes(job),
                             .deferred = QUEUE_CATCH_UP_DELETES,
                             .counts_reads = job->settings->kind != JOB_VERIFY};
    if (!run_pass(job, &settings, error) || !send_deletes(job, QUEUE_CATCH_UP_DELETES, error))
        return FALSE;
    state_begin(job->state);
    queue_clear(job->state, QUEUE_NAMED_ROWS);
    return state_commit(job->state, error);
}

void follower_init(Follower *follower, Job *job)
{
    *follower = (Follower){.job = job};
    g_mutex_init(&follower->seen.lock);
}

void follower_clear(Follower *follower)
{
    print_map_clear(&follower->seen.last);
    print_map_clear(&follower->seen.next);
    g_mutex_clear(&follower->seen.lock);
}

gboolean follower_catch_up(Follower *follower, GError **error)
{
    Job *job = follower->job;
    gint64 started = g_get_monotonic_time(), now = now_ms(), overlap = job->settings->follow.overlap / 1000,
           mark;
    /* Gateways do not tell their time, but their clock has reached any timestamp that they have handed out.
     */
    gint64 next_mark = CLAMP(job->newest_seen, now - MARK_MARGIN_MS, now);
    if (!job_load(job, KEY_MARK, &mark, error))
        return FALSE;

    follower->seen.next_window = next_mark - overlap;
    PassSettings settings = {.kind = PASS_CHANGES,
                             .deletes = job_deletes(job),
                             .deferred = QUEUE_CATCH_UP_DELETES,
                             .window = MAX(mark - overlap, 0),
                             .seen = &follower->seen};
    g_autoptr(Pass) pass = pass_new(job, &settings, error);
    if (pass == NULL || !pass_run(pass, G_MAXINT64, error) ||
        !send_deletes(job, QUEUE_CATCH_UP_DELETES, error))
        return FALSE;

    print_map_clear(&follower->seen.last);
    follower->seen.last = follower->seen.next;
    follower->seen.next = (PrintMap){0};
    follower->rows_changed = pass->rows_changed;
    follower->scan_time = pass->scan_time;
    follower->duration = g_get_monotonic_time() - started;
    job->gauges.caught_up = now;

    state_begin(job->state);
    state_set_int(job->state, KEY_MARK, next_mark);
    state_set_int(job->state, KEY_NEWEST_SEEN, job->newest_seen);
    return state_commit(job->state, error);
}
