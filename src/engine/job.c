#include "engine/job.h"

#include "core/units.h"
#include "engine/files/export.h"

#define LARGEST_PAGE (4 * MIB)
#define STOP_NOTICED_IN (200 * G_TIME_SPAN_MILLISECOND)

Job *job_new(const JobSettings *settings)
{
    Job *job = g_new0(Job, 1);
    job->settings = settings;
    job->selection = settings->selection;
    job->stop = g_cancellable_new();
    job->gauges.phase = "starting";
    job->gauges.share = -1;
    job->gauges.readers = settings->readers > 0 ? settings->readers : USUAL_WORKERS;
    job->gauges.writers = settings->writers > 0 ? settings->writers : USUAL_WORKERS;
    job->has_ledger = policy_has_ledger(settings->policy) && !settings->no_ledger;
    g_mutex_init(&job->failure_lock);
    return job;
}

void job_free(Job *job)
{
    g_cancellable_cancel(job->stop);
    loader_free(job->loader);
    staging_close(job->staging);
    if (job->throttle != NULL)
        throttle_free(job->throttle);
    g_clear_pointer(&job->export, export_free);
    state_close(job->state);
    g_clear_pointer(&job->source, table_close);
    g_clear_pointer(&job->target, table_close);
    g_clear_pointer(&job->source_regions, g_array_unref);
    g_clear_pointer(&job->target_columns, g_array_unref);
    schema_unref(job->source_schema);
    schema_unref(job->target_schema);
    schema_unref(job->definition);
    g_clear_pointer(&job->relatives, g_ptr_array_unref);
    g_free(job->state_path);
    g_free(job->report_path);
    g_free(job->rejects_path);
    g_clear_error(&job->failure);
    g_mutex_clear(&job->failure_lock);
    g_object_unref(job->stop);
    g_free(job);
}

void job_size_pages(Job *job)
{
    /* A worker holds up to three pages and a request, and the ring takes a third of the budget. */
    gsize most_bytes = (gsize)(job->settings->memory / (4 * (job->gauges.readers + job->gauges.writers)));
    gsize page_bytes = MIN(most_bytes / 2, LARGEST_PAGE);
    job->selected.most_bytes = job->held.most_bytes = job->found.most_bytes = most_bytes;
    job->selected.page_bytes = job->held.page_bytes = page_bytes;
    /* A page of the target should reach as far as the source's, even if it is somewhat fuller. */
    job->found.page_bytes = page_bytes * 3 / 2;
}

/* A number that the user has set by `ctl` stays. */
static void follow_distance(Job *job, const Table *table, gboolean *was_far, _Atomic gint64 *workers)
{
    gboolean is_far = table != NULL && table->endpoint.address->location == NULL && table_is_far(table);
    if (is_far == *was_far || *workers != (*was_far ? FAR_WORKERS : USUAL_WORKERS))
        return;
    *workers = is_far ? FAR_WORKERS : USUAL_WORKERS;
    *was_far = is_far;
    job_size_pages(job);
}

void job_fill_long_links(Job *job)
{
    /* Each reader of a bulk load makes files of its own, and more of them would be smaller. */
    if (job->settings->readers < 0 && !job_stages_files(job))
        follow_distance(job, job->source, &job->source_was_far, &job->gauges.readers);
    if (job->settings->writers < 0 && !job_stages_files(job))
        follow_distance(job, job->target, &job->target_was_far, &job->gauges.writers);
}

gboolean job_take_turn(Job *job, GError **error)
{
    GAsyncQueue *turns = job->settings->turns;
    while (turns != NULL && !job->has_turn && !g_cancellable_is_cancelled(job->stop))
        job->has_turn = g_async_queue_timeout_pop(turns, STOP_NOTICED_IN) != NULL;
    return check_not_stopped(job->stop, error);
}

void job_end_turn(Job *job)
{
    if (!job->has_turn)
        return;
    if (job->throttle != NULL) {
        table_trim(job->source, 1);
        if (job->target != NULL)
            table_trim(job->target, 1);
        state_release_memory(job->state);
    }
    job->has_turn = FALSE;
    g_async_queue_push(job->settings->turns, job->settings->turns);
}

void job_stop(Job *job, int signal)
{
    job->stop_signal = signal;
    g_cancellable_cancel(job->stop);
}

void job_fail(Job *job, GError *error)
{
    g_mutex_lock(&job->failure_lock);
    if (job->failure == NULL && !g_cancellable_is_cancelled(job->stop))
        job->failure = error;
    else
        g_error_free(error);
    g_mutex_unlock(&job->failure_lock);
    g_cancellable_cancel(job->stop);
}

gboolean job_check(Job *job, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->failure_lock);
    if (job->failure == NULL)
        return check_not_stopped(job->stop, error);
    g_clear_error(error);
    g_propagate_error(error, g_error_copy(job->failure));
    return FALSE;
}

void job_note_timestamps(Job *job, Cells cells)
{
    gint64 now = now_ms(), newest = 0;
    for (gsize i = 0; i < cells.len; i++) {
        if (cells.at[i].timestamp <= now)
            newest = MAX(newest, cells.at[i].timestamp);
    }
    /* Losing this race only leaves the value lower, which is safe. */
    if (newest > job->newest_seen)
        job->newest_seen = newest;
}

void job_count_read(Job *job, Cells cells, Load load)
{
    job_note_timestamps(job, cells);
    job_count(job, COUNT_ROWS, load.rows);
    job_count(job, COUNT_CELLS, load.cells);
    job_count(job, COUNT_BYTES, load.bytes);
}

gboolean job_load(Job *job, const char *key, gint64 *out_value, GError **error)
{
    state_begin(job->state);
    *out_value = state_get_int(job->state, key);
    return state_commit(job->state, error);
}

gboolean job_store(Job *job, const char *key, gint64 value, GError **error)
{
    state_begin(job->state);
    state_set_int(job->state, key, value);
    return state_commit(job->state, error);
}
