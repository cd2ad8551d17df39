/* `cutover`: follow and sweep, freeze, drain, judge, switch. docs/cutover.md tells it from the outside. */
#include "core/units.h"
#include "engine/report.h"
#include "engine/run/commands.h"
#include "engine/run/passes.h"
#include "engine/state/keys.h"

#define SHORT_PASS (2 * G_TIME_SPAN_SECOND)
#define DRAIN_REST (200 * G_TIME_SPAN_MILLISECOND)

enum {
    MOST_PASSES_TO_CLOSE_IN = 10,
};

typedef struct {
    Job *job;
    HookRunner run_hook;
    Verdict *verdict;
    Follower follower;
    gint64 sweep_time, deadline;
    gboolean swept_frozen; /* a sweep after the freeze found nothing to do */
    gboolean clients_may_have_moved;
    gint64 last_change;
    GCancellable *thawed;
    _Atomic gboolean overran;
} Cutover;

static void cutover_clear(Cutover *cutover)
{
    follower_clear(&cutover->follower);
    g_object_unref(cutover->thawed);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cutover, cutover_clear)

static void accept_cell(const Cell *cell, gpointer data)
{
    findings_accept(data, cell);
}

static gboolean load_accepted(Job *job, GError **error)
{
    const char *path = job->settings->cutover.accept;
    state_begin(job->state);
    gboolean read = path == NULL || report_read(path, TRUE, accept_cell, job->state, error);
    return state_commit(job->state, read ? error : NULL) && read;
}

static gboolean count_conflicts(Cutover *cutover, GError **error)
{
    State *state = cutover->job->state;
    state_begin(state);
    /* After the switch, the applications are free to change what was delivered. */
    cutover->verdict->conflicts = findings_count_conflicts(state, !cutover->clients_may_have_moved);
    return state_commit(state, error);
}

static gboolean sweep(Cutover *cutover, const char *phase, GError **error)
{
    gint64 started = g_get_monotonic_time();
    cutover->job->gauges.phase = phase;
    gboolean swept = full_pass_run(cutover->job, PURPOSE_CUTOVER, error);
    cutover->sweep_time = g_get_monotonic_time() - started;
    return swept;
}

static gboolean close_in(Cutover *cutover, GError **error)
{
    Job *job = cutover->job;
    gint64 copied, cells;
    job->gauges.phase = "copying";
    if (!job_load(job, KEY_COPIED, &copied, error) || (!copied && !full_pass_run(job, PURPOSE_COPY, error)) ||
        !sweep(cutover, "sweeping", error))
        return FALSE;
    if (!job_load(job, KEY_CELLS, &cells, error))
        return FALSE;
    if (cells == 0 && job->gauges.counts[COUNT_CELLS] == 0 && !job->settings->allow_empty_source)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "the source has no selected cell, so the applications would move to a table without their data; "
            "check the table and the selection, or add --allow-empty-source");
    job->gauges.phase = "catching up";
    for (int passes = 0;
         passes == 0 || (passes < MOST_PASSES_TO_CLOSE_IN && cutover->follower.duration > SHORT_PASS);
         passes++) {
        if (!follower_catch_up(&cutover->follower, error))
            return FALSE;
    }
    return count_conflicts(cutover, error);
}

static gboolean sweep_fits(const Cutover *cutover, gint64 time_left)
{
    return cutover->sweep_time + cutover->sweep_time / 4 + 2 * cutover->follower.duration < time_left;
}

/* Overwriting would take the applications' new writes for differences, and undo them. */
static gboolean may_sweep_after_switch(const Job *job)
{
    return !policy_overwrites(job->settings->policy);
}

static gboolean fail_sweep_does_not_fit(const Cutover *cutover, GError **error)
{
    g_autofree char *takes = format_duration(cutover->sweep_time);
    return fail(
        error, FERRY_ERROR_REFUSED,
        "a sweep takes %s and does not fit in --max-freeze, and under this policy it is not safe after "
        "the switch; raise --max-freeze",
        takes);
}

static gint64 count_changes(const Job *job)
{
    return job->gauges.counts[COUNT_WRITTEN] + job->gauges.counts[COUNT_DELETED];
}

static gboolean wait_for_quiet(Cutover *cutover, gint64 *quiet_since, GError **error)
{
    Job *job = cutover->job;
    job->gauges.phase = "draining";
    for (;;) {
        gint64 started = g_get_monotonic_time();
        if (!follower_catch_up(&cutover->follower, error))
            return FALSE;
        if (cutover->follower.rows_changed > 0) {
            *quiet_since = cutover->last_change = g_get_monotonic_time();
            cutover->swept_frozen = FALSE;
        } else if (started - *quiet_since >= job->settings->cutover.quiet_for) {
            return TRUE;
        }
        if (!sleep_unless_stopped(job->stop, DRAIN_REST, error))
            return FALSE;
    }
}

/* Only a sweep sees a writer that stamps its cells in the past. One sweep may find what came before the
 * freeze. */
static gboolean drain(Cutover *cutover, GError **error)
{
    gint64 quiet_since = g_get_monotonic_time();
    for (int sweeps_with_changes = 0; wait_for_quiet(cutover, &quiet_since, error);) {
        if (cutover->swept_frozen)
            return TRUE;
        if (!sweep_fits(cutover, cutover->deadline - g_get_monotonic_time())) {
            if (sweeps_with_changes > 1)
                return fail(error, FERRY_ERROR_FAILED,
                            "the source is not quiet: each sweep finds new back-dated "
                            "writes. Stop all of its writers, and run this again");
            return may_sweep_after_switch(cutover->job) || fail_sweep_does_not_fit(cutover, error);
        }
        gint64 before = count_changes(cutover->job);
        if (!sweep(cutover, "sweeping while frozen", error))
            return FALSE;
        cutover->swept_frozen = count_changes(cutover->job) == before;
        if (!cutover->swept_frozen && sweeps_with_changes++ > 0)
            cutover->last_change = g_get_monotonic_time();
        if (!cutover->swept_frozen)
            quiet_since = g_get_monotonic_time();
    }
    return FALSE;
}

static gpointer watch_deadline(gpointer data)
{
    Cutover *cutover = data;
    if (sleep_unless_stopped(cutover->thawed, cutover->deadline - g_get_monotonic_time(), NULL)) {
        cutover->overran = TRUE;
        job_fail(cutover->job,
                 g_error_new_literal(FERRY_ERROR, FERRY_ERROR_FAILED, "the freeze has overrun"));
    }
    return NULL;
}

static gboolean fail_overrun(const Cutover *cutover, GError **error)
{
    const CutoverSettings *settings = &cutover->job->settings->cutover;
    g_autofree char *limit = format_duration(settings->max_freeze);
    g_clear_error(error);
    if (cutover->last_change > 0 &&
        cutover->deadline - cutover->last_change < settings->quiet_for + cutover->sweep_time + SHORT_PASS)
        return fail(
            error, FERRY_ERROR_FAILED,
            "the source is not quiet: it was still being written when --max-freeze (%s) ran out. Stop all "
            "of its writers, and run this again",
            limit);
    return fail(error, FERRY_ERROR_FAILED,
                "the freeze took longer than --max-freeze (%s); raise it, and run this again", limit);
}

static gboolean freeze_and_drain(Cutover *cutover, GError **error)
{
    Job *job = cutover->job;
    const CutoverSettings *settings = &job->settings->cutover;
    job->gauges.phase = "freezing";
    /* A person who is asked may take any time to get there; a command's time counts. */
    if (settings->freeze_command == NULL && !cutover->run_hook(job, HOOK_FREEZE, job->stop, error))
        return FALSE;
    gint64 started = g_get_monotonic_time();
    cutover->deadline = started + settings->max_freeze;
    GThread *watchdog = g_thread_new("watchdog", watch_deadline, cutover);
    gboolean drained =
        (settings->freeze_command == NULL || cutover->run_hook(job, HOOK_FREEZE, job->stop, error)) &&
        drain(cutover, error) && count_conflicts(cutover, error);
    g_cancellable_cancel(cutover->thawed);
    g_thread_join(watchdog);
    cutover->verdict->frozen_for = g_get_monotonic_time() - started;
    return cutover->overran ? fail_overrun(cutover, error) : drained;
}

/* It runs even when the job has been stopped. */
static gboolean unfreeze(Cutover *cutover, GError **error)
{
    g_autoptr(GError) failure = NULL;
    cutover->job->gauges.phase = "unfreezing";
    if (cutover->run_hook(cutover->job, HOOK_UNFREEZE, NULL, &failure))
        return job_store(cutover->job, KEY_CUTOVER, CUTOVER_NONE, error);
    g_warning("%s; the source's writers may still be stopped", failure->message);
    return fail(error, FERRY_ERROR_FAILED, "the source could not be unfrozen; start its writers by hand");
}

/* `frozen`: an earlier run was killed while the writers were stopped. */
static gboolean run_up_to_switch(Cutover *cutover, gboolean frozen, GError **error)
{
    Job *job = cutover->job;
    const CutoverSettings *settings = &job->settings->cutover;
    gboolean ready = close_in(cutover, error);
    if (ready && !may_sweep_after_switch(job) &&
        !sweep_fits(cutover, settings->max_freeze - settings->quiet_for))
        ready = fail_sweep_does_not_fit(cutover, error);
    if (ready && cutover->verdict->conflicts == 0) {
        ready = cutover->clients_may_have_moved || job_store(job, KEY_CUTOVER, CUTOVER_FROZEN, error);
        frozen |= ready && !cutover->clients_may_have_moved;
        job->has_written |= ready;
        ready = ready && freeze_and_drain(cutover, error);
    }
    if (ready && cutover->verdict->conflicts == 0) {
        ready = check_not_stopped(job->stop, error) && job_store(job, KEY_CUTOVER, CUTOVER_SWITCHING, error);
        cutover->verdict->switched = ready;
    }
    return (cutover->verdict->switched || !frozen || unfreeze(cutover, ready ? error : NULL)) && ready;
}

/* From here on some clients may be writing to the target, so the source is never unfrozen. */
static gboolean switch_over(Cutover *cutover, GError **error)
{
    Job *job = cutover->job;
    job->gauges.phase = "switching";
    cutover->clients_may_have_moved = TRUE;
    job->has_written = TRUE;
    if (cutover->run_hook(job, HOOK_SWITCH, job->stop, error))
        return job_store(job, KEY_CUTOVER, cutover->swept_frozen ? CUTOVER_DONE : CUTOVER_SWITCHED, error);
    g_prefix_error(error, "the tables are ready and the source's writers stay stopped, but ");
    return FALSE;
}

gboolean run_cutover(Job *job, HookRunner run_hook, Verdict *out_verdict, GError **error)
{
    g_auto(Cutover) cutover = {
        .job = job, .run_hook = run_hook, .verdict = out_verdict, .thawed = g_cancellable_new()};
    gint64 stage;
    follower_init(&cutover.follower, job);
    if (!load_accepted(job, error) || !job_load(job, KEY_CUTOVER, &stage, error))
        return FALSE;
    if (stage == CUTOVER_FROZEN)
        g_warning("an earlier cutover ended while the source was frozen; its writers may still be stopped");
    if (stage == CUTOVER_SWITCHING)
        g_warning(
            "an earlier cutover ended while switching. This one freezes and drains again, but since some "
            "clients may have moved, it never unfreezes");
    if (stage == CUTOVER_DONE)
        g_message("this job has been cut over already; looking for late writes to the source");

    cutover.clients_may_have_moved = stage >= CUTOVER_SWITCHING;
    out_verdict->switched = stage >= CUTOVER_SWITCHED;
    if (!out_verdict->switched && !run_up_to_switch(&cutover, stage == CUTOVER_FROZEN, error))
        return FALSE;
    if (!out_verdict->switched)
        return TRUE;
    if (stage < CUTOVER_SWITCHED && !switch_over(&cutover, error))
        return FALSE;
    if (cutover.swept_frozen)
        return TRUE;
    if (!sweep(&cutover, "sweeping after the switch", error) || !count_conflicts(&cutover, error))
        return FALSE;
    if (stage == CUTOVER_DONE && count_changes(job) > 0)
        g_warning("the source has been written since the cutover; find the writers that have not moved");
    return job_store(job, KEY_CUTOVER, CUTOVER_DONE, error);
}
