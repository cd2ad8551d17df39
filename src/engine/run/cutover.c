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
    Job *job;            /* the first, which runs the hooks */
    Follower *followers; /* one for each job */
    guint count;
    HookRunner run_hook;
    Verdict *verdict;
    gint64 catch_up_time, rows_changed; /* of the last round */
    gint64 sweep_time, deadline;
    gboolean swept_frozen; /* a sweep after the freeze found nothing to do */
    gboolean clients_may_have_moved;
    gint64 last_change;
    GCancellable *thawed;
    _Atomic gboolean overran;
} Cutover;

#define FOR_EACH_FOLLOWER(each, cutover)                                                                     \
    for (Follower *each = (cutover)->followers; (each) < (cutover)->followers + (cutover)->count; (each)++)

static void cutover_clear(Cutover *cutover)
{
    FOR_EACH_FOLLOWER (each, cutover)
        follower_clear(each);
    g_free(cutover->followers);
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

static void set_phase(Cutover *cutover, const char *phase)
{
    FOR_EACH_FOLLOWER (each, cutover)
        each->job->gauges.phase = phase;
}

/* Does one step of every job in turn. */
static gboolean for_all(Cutover *cutover, gboolean (*step)(Cutover *, Follower *, GError **), GError **error)
{
    FOR_EACH_FOLLOWER (each, cutover) {
        gboolean done = job_take_turn(each->job, error) && step(cutover, each, error);
        job_end_turn(each->job);
        if (!done && cutover->count > 1)
            g_prefix_error(error, "%s: ", each->job->settings->target->table);
        if (!done)
            return FALSE;
    }
    return TRUE;
}

static gboolean store_stage(Cutover *cutover, CutoverStage stage, GError **error)
{
    FOR_EACH_FOLLOWER (each, cutover) {
        if (!job_store(each->job, KEY_CUTOVER, stage, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean count_conflicts(Cutover *cutover, GError **error)
{
    cutover->verdict->conflicts = 0;
    FOR_EACH_FOLLOWER (each, cutover) {
        State *state = each->job->state;
        state_begin(state);
        /* After the switch, the applications are free to change what was delivered. */
        each->job->conflicts_in_the_way = findings_count_conflicts(state, !cutover->clients_may_have_moved);
        cutover->verdict->conflicts += each->job->conflicts_in_the_way;
        if (!state_commit(state, error))
            return FALSE;
    }
    return TRUE;
}

static gint64 add_up(const Cutover *cutover, Counter counter)
{
    gint64 sum = 0;
    FOR_EACH_FOLLOWER (each, cutover)
        sum += each->job->gauges.counts[counter];
    return sum;
}

static gboolean copy_one(G_GNUC_UNUSED Cutover *cutover, Follower *follower, GError **error)
{
    gint64 copied;
    return job_load(follower->job, KEY_COPIED, &copied, error) &&
           (copied || full_pass_run(follower->job, PURPOSE_COPY, error));
}

static gboolean sweep_one(G_GNUC_UNUSED Cutover *cutover, Follower *follower, GError **error)
{
    return full_pass_run(follower->job, PURPOSE_CUTOVER, error);
}

static gboolean catch_up_one(Cutover *cutover, Follower *follower, GError **error)
{
    gboolean done = follower_catch_up(follower, error);
    cutover->catch_up_time += follower->duration;
    cutover->rows_changed += follower->rows_changed;
    return done;
}

static gboolean catch_up(Cutover *cutover, GError **error)
{
    cutover->catch_up_time = cutover->rows_changed = 0;
    return for_all(cutover, catch_up_one, error);
}

static gboolean sweep(Cutover *cutover, const char *phase, GError **error)
{
    gint64 started = g_get_monotonic_time();
    set_phase(cutover, phase);
    gboolean swept = for_all(cutover, sweep_one, error);
    cutover->sweep_time = g_get_monotonic_time() - started;
    return swept;
}

static gboolean close_in(Cutover *cutover, GError **error)
{
    set_phase(cutover, "copying");
    if (!for_all(cutover, copy_one, error) || !sweep(cutover, "sweeping", error))
        return FALSE;
    if (add_up(cutover, COUNT_CELLS) == 0 && !cutover->job->settings->allow_empty_source)
        return fail(
            error, FERRY_ERROR_REFUSED,
            "the source has no selected cell, so the applications would move to a table without their data; "
            "check the table and the selection, or add --allow-empty-source");
    set_phase(cutover, "catching up");
    for (int passes = 0;
         passes == 0 || (passes < MOST_PASSES_TO_CLOSE_IN && cutover->catch_up_time > SHORT_PASS); passes++) {
        if (!catch_up(cutover, error))
            return FALSE;
    }
    return count_conflicts(cutover, error);
}

static gboolean sweep_fits(const Cutover *cutover, gint64 time_left)
{
    return cutover->sweep_time + cutover->sweep_time / 4 + 2 * cutover->catch_up_time < time_left;
}

/* Overwriting would take the applications' new writes for differences, and undo them. */
static gboolean may_sweep_after_switch(const Cutover *cutover)
{
    FOR_EACH_FOLLOWER (each, cutover) {
        if (policy_overwrites(each->job->settings->policy))
            return FALSE;
    }
    return TRUE;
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

static gint64 count_changes(const Cutover *cutover)
{
    return add_up(cutover, COUNT_WRITTEN) + add_up(cutover, COUNT_DELETED);
}

static gboolean wait_for_quiet(Cutover *cutover, gint64 *quiet_since, GError **error)
{
    Job *job = cutover->job;
    set_phase(cutover, "draining");
    for (;;) {
        gint64 started = g_get_monotonic_time();
        if (!catch_up(cutover, error))
            return FALSE;
        if (cutover->rows_changed > 0) {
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
            return may_sweep_after_switch(cutover) || fail_sweep_does_not_fit(cutover, error);
        }
        gint64 before = count_changes(cutover);
        if (!sweep(cutover, "sweeping while frozen", error))
            return FALSE;
        cutover->swept_frozen = count_changes(cutover) == before;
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
        FOR_EACH_FOLLOWER (each, cutover)
            job_fail(each->job,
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
    set_phase(cutover, "freezing");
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
    set_phase(cutover, "unfreezing");
    if (cutover->run_hook(cutover->job, HOOK_UNFREEZE, NULL, &failure))
        return store_stage(cutover, CUTOVER_NONE, error);
    g_warning("%s; the source's writers may still be stopped", failure->message);
    return fail(error, FERRY_ERROR_FAILED, "the source could not be unfrozen; start its writers by hand");
}

/* `frozen`: an earlier run was killed while the writers were stopped. */
static gboolean run_up_to_switch(Cutover *cutover, gboolean frozen, GError **error)
{
    Job *job = cutover->job;
    const CutoverSettings *settings = &job->settings->cutover;
    gboolean ready = close_in(cutover, error);
    if (ready && !may_sweep_after_switch(cutover) &&
        !sweep_fits(cutover, settings->max_freeze - settings->quiet_for))
        ready = fail_sweep_does_not_fit(cutover, error);
    if (ready && cutover->verdict->conflicts == 0) {
        ready = cutover->clients_may_have_moved || store_stage(cutover, CUTOVER_FROZEN, error);
        frozen |= ready && !cutover->clients_may_have_moved;
        job->has_written |= ready;
        ready = ready && freeze_and_drain(cutover, error);
    }
    if (ready && cutover->verdict->conflicts == 0) {
        ready = check_not_stopped(job->stop, error) && store_stage(cutover, CUTOVER_SWITCHING, error);
        cutover->verdict->switched = ready;
    }
    return (cutover->verdict->switched || !frozen || unfreeze(cutover, ready ? error : NULL)) && ready;
}

/* From here on some clients may be writing to the target, so the source is never unfrozen. */
static gboolean switch_over(Cutover *cutover, GError **error)
{
    Job *job = cutover->job;
    set_phase(cutover, "switching");
    cutover->clients_may_have_moved = TRUE;
    job->has_written = TRUE;
    if (cutover->run_hook(job, HOOK_SWITCH, job->stop, error))
        return store_stage(cutover, cutover->swept_frozen ? CUTOVER_DONE : CUTOVER_SWITCHED, error);
    g_prefix_error(error, "the tables are ready and the source's writers stay stopped, but ");
    return FALSE;
}

/* A kill can leave the jobs at different stages. They are then where the furthest may have got to, but have
 * finished only what all have. */
static gboolean take_up(Cutover *cutover, gint64 *out_stage, GError **error)
{
    gint64 least = CUTOVER_DONE, most = CUTOVER_NONE, stage;
    FOR_EACH_FOLLOWER (each, cutover) {
        if (!load_accepted(each->job, error) || !job_load(each->job, KEY_CUTOVER, &stage, error))
            return FALSE;
        least = MIN(least, stage);
        most = MAX(most, stage);
    }
    *out_stage = MAX(least, MIN(most, CUTOVER_SWITCHING));
    return TRUE;
}

gboolean run_cutover(const GPtrArray *jobs, HookRunner run_hook, Verdict *out_verdict, GError **error)
{
    g_auto(Cutover) cutover = {.job = jobs->pdata[0],
                               .followers = g_new(Follower, jobs->len),
                               .count = jobs->len,
                               .run_hook = run_hook,
                               .verdict = out_verdict,
                               .thawed = g_cancellable_new()};
    gint64 stage;
    for (guint i = 0; i < jobs->len; i++)
        follower_init(&cutover.followers[i], jobs->pdata[i]);
    if (!take_up(&cutover, &stage, error))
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
    if (stage == CUTOVER_DONE && count_changes(&cutover) > 0)
        g_warning("the source has been written since the cutover; find the writers that have not moved");
    return store_stage(&cutover, CUTOVER_DONE, error);
}
