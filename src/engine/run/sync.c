/* `sync`: a first full pass, then catch-ups, with sweeps in the gaps between them. */
#include "core/units.h"
#include "engine/report.h"
#include "engine/run/commands.h"
#include "engine/run/passes.h"
#include "engine/state/keys.h"

#define SHORTEST_REST (200 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_BUSY_REST (400 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_IDLE_REST (10 * G_TIME_SPAN_SECOND)
#define BACKGROUND_SLICE (300 * G_TIME_SPAN_MILLISECOND)
#define TARGET_CHECK_INTERVAL (30 * G_TIME_SPAN_SECOND)
#define REPORT_INTERVAL (5 * G_TIME_SPAN_SECOND)

/* An idle job rests so many times as long as its scans took. */
#define IDLE_REST_FACTOR 40

typedef struct {
    Job *job;
    Follower follower;
    Pass *sweep;
    gint64 last_change, next_target_check, next_report, reported_activity;
} Following;

static void following_clear(Following *following)
{
    g_clear_pointer(&following->sweep, pass_free);
    follower_clear(&following->follower);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Following, following_clear)

static gboolean sweep_a_little(Following *following, GError **error)
{
    Job *job = following->job;
    gint64 every = job->settings->follow.sweep_every / 1000, last_sweep;
    if (following->sweep == NULL) {
        if (!job_load(job, KEY_LAST_SWEEP, &last_sweep, error))
            return FALSE;
        if (!job->gauges.sweep_wanted && (every == 0 || now_ms() - last_sweep < every))
            return tidy_ledger(job, g_get_monotonic_time() + BACKGROUND_SLICE, error);
        job->gauges.sweep_wanted = FALSE;
        job->gauges.phase = "following and sweeping";
        following->sweep = full_pass_begin(job, PURPOSE_BACKGROUND, error);
    }
    if (following->sweep == NULL ||
        !pass_run(following->sweep, g_get_monotonic_time() + BACKGROUND_SLICE, error))
        return FALSE;
    if (!pass_is_finished(following->sweep))
        return TRUE;
    g_clear_pointer(&following->sweep, pass_free);
    job->gauges.phase = "following";
    return full_pass_end(job, error);
}

/* A long report is rewritten seldom enough to take a twentieth of the time. */
static gboolean refresh_report(Following *following, GError **error)
{
    Job *job = following->job;
    gint64 started = g_get_monotonic_time();
    gint64 activity =
        job->gauges.counts[COUNT_REPORTED] + (job->gauges.conflicts > 0 ? job->gauges.counts[COUNT_ROWS] : 0);
    gboolean is_stream =
        g_str_equal(job->report_path, "-") || (g_file_test(job->report_path, G_FILE_TEST_EXISTS) &&
                                               !g_file_test(job->report_path, G_FILE_TEST_IS_REGULAR));
    if (is_stream || started < following->next_report ||
        (following->next_report > 0 && activity == following->reported_activity))
        return TRUE;
    FindingCounts counts;
    gboolean published = job_publish_findings(job, &counts, error);
    gint64 now = g_get_monotonic_time();
    following->next_report = now + MAX(REPORT_INTERVAL, 20 * (now - started));
    following->reported_activity = activity;
    return published;
}

/* A scan for changes reads the source's whole memstore, so a job that finds none slows down by degrees. */
static gint64 choose_rest(Following *following)
{
    const Follower *follower = &following->follower;
    gint64 now = g_get_monotonic_time();
    if (follower->rows_changed > 0 || following->last_change == 0) {
        following->last_change = now;
        return CLAMP(follower->duration, SHORTEST_REST, LONGEST_BUSY_REST);
    }
    gint64 rest = MIN(follower->scan_time * IDLE_REST_FACTOR, now - following->last_change);
    return CLAMP(rest, SHORTEST_REST, following->sweep != NULL ? LONGEST_BUSY_REST : LONGEST_IDLE_REST);
}

static gboolean rest(Following *following, GError **error)
{
    Job *job = following->job;
    gint64 until = g_get_monotonic_time() + choose_rest(following);
    job_end_turn(job);
    for (gint64 left; (left = until - g_get_monotonic_time()) > 0 &&
                      !(job->gauges.sweep_wanted && following->sweep == NULL);) {
        if (!sleep_unless_stopped(job->stop, MIN(left, SHORTEST_REST), error))
            return FALSE;
    }
    return job_take_turn(job, error);
}

static gboolean check_target(Following *following, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (now < following->next_target_check && !following->job->gauges.sweep_wanted)
        return TRUE;
    following->next_target_check = now + TARGET_CHECK_INTERVAL;
    return job_check_target_is_the_same(following->job, error);
}

static gboolean follow(Following *following, GError **error)
{
    following->job->gauges.phase = "following";
    while (check_target(following, error) && sweep_a_little(following, error) &&
           refresh_report(following, error) && rest(following, error) &&
           follower_catch_up(&following->follower, error))
        continue;
    return FALSE;
}

static void queue_row(const Cell *cell, gpointer data)
{
    Job *job = data;
    if (shard_owns(&job->selection->shard, cell->row))
        queue_add(job->state, QUEUE_NAMED_ROWS, cell->row, 0);
}

static gboolean repair_rows(Job *job, GError **error)
{
    job->gauges.phase = "repairing";
    state_begin(job->state);
    queue_clear(job->state, QUEUE_NAMED_ROWS);
    gboolean read = report_read(job->settings->follow.rows_from, FALSE, queue_row, job, error);
    return state_commit(job->state, read ? error : NULL) && read && named_rows_run(job, error);
}

gboolean run_sync(Job *job, GError **error)
{
    const FollowSettings *settings = &job->settings->follow;
    if (settings->rows_from != NULL)
        return repair_rows(job, error);

    state_begin(job->state);
    g_autofree char *open_pass = state_get_text(job->state, KEY_OPEN_PASS);
    gboolean copied = state_get_int(job->state, KEY_COPIED) != 0;
    if (!state_commit(job->state, error))
        return FALSE;
    /* A first pass that is resumed has seen part of the table long ago, and is no sweep. */
    gboolean resumes_copy = g_str_equal(open_pass, PURPOSE_COPY);
    gboolean sweeps = settings->sweep || (settings->once && job_needs_sweeps_for_deletes(job));
    job->gauges.phase = "copying";
    if ((resumes_copy || !copied) && !full_pass_run(job, PURPOSE_COPY, error))
        return FALSE;
    job->gauges.phase = "sweeping";
    if (sweeps && (copied || resumes_copy) && !full_pass_run(job, PURPOSE_SWEEP, error))
        return FALSE;

    g_auto(Following) following = {.job = job};
    follower_init(&following.follower, job);
    job->gauges.phase = "catching up";
    /* A rehearsal leaves the target as it was, so a second pass would count everything again. */
    gboolean rehearsed = job->settings->dry_run && (!copied || resumes_copy || sweeps);
    if (!rehearsed && !follower_catch_up(&following.follower, error))
        return FALSE;
    return settings->once ? tidy_ledger(job, G_MAXINT64, error) : follow(&following, error);
}
