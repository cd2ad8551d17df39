#include "engine/pipeline/pass.h"

#include "engine/files/export.h"
#include "engine/pipeline/crew.h"
#include "engine/state/keys.h"

#define SUPERVISION_INTERVAL (100 * G_TIME_SPAN_MILLISECOND)

static GArray *ranges_to_read(Pass *pass, double *out_share, GError **error)
{
    Job *job = pass->job;
    *out_share = 0;
    if (pass->settings.kind != PASS_FULL) {
        KeyRange all = key_range_copy(&job->selection->rows);
        return g_array_append_val(key_ranges_new(), all);
    }
    state_begin(job->state);
    g_autoptr(GArray) left = checkpoint_ranges_left(job->state, &job->selection->rows);
    *out_share = 1 - (double)state_get_int(job->state, KEY_SHARE) / SHARE_UNITS;
    return state_commit(job->state, error) ? g_steal_pointer(&left) : NULL;
}

/* Whether a cell's fate follows from the newer cells of its row, and leaves that of the older as it is. */
static gboolean can_merge_windows(const Job *job)
{
    const Selection *selection = job->selection;
    gboolean may_lose_versions = (job->settings->accepted_losses & REASON_BIT(REASON_BEYOND_VERSIONS)) != 0;
    for (guint i = 0; i < job->definition->families->len; i++) {
        const Family *family = job->definition->families->pdata[i];
        Retention kept = schema_retention(job->target_schema, span_of_bytes(family->name));
        if (family->retention.by_write_order ||
            (!may_lose_versions && kept.versions < MIN(family->retention.versions, selection->versions)))
            return FALSE;
    }
    return table_can(job->source, CAN_SHOW_MARKERS) && !selection->raw && selection->filter == NULL &&
           selection->until == G_MAXINT64;
}

Pass *pass_new(Job *job, const PassSettings *settings, GError **error)
{
    g_autoptr(Pass) pass = g_new0(Pass, 1);
    pass->job = job;
    pass->settings = *settings;
    pass->ring =
        ring_new(settings->in_background ? job->selected.page_bytes : (gsize)job->settings->memory / 3,
                 job->throttle, job->stop);
    pass->queue_left = key_range_copy(&job->selection->rows);

    /* A delete shows only as a marker, and a marker's time has nothing to do with the selection's. */
    Query changes = QUERY_ALL;
    changes.columns = job->selection->columns;
    changes.since = settings->window;
    changes.raw = table_can(job->source, CAN_SHOW_MARKERS);
    pass->changes = (Pager){.table = job->source,
                            .query = changes,
                            .page_bytes = job->selected.page_bytes,
                            .most_bytes = job->selected.most_bytes};
    pager_learn_from(&pass->changes, &job->selected);
    pass->merges_windows = settings->kind == PASS_CHANGES && can_merge_windows(job);
    pass->window = *job->selection;
    pass->window.since = MAX(settings->window, job->selection->since);

    double share;
    g_autoptr(GArray) ranges = ranges_to_read(pass, &share, error);
    if (ranges == NULL)
        return NULL;
    if (settings->kind != PASS_QUEUED)
        pass->ranges = range_queue_new(ranges, job->source_regions, share, pass->ring, job->throttle);
    if (settings->kind == PASS_FULL)
        job->gauges.share = 1 - share;
    return g_steal_pointer(&pass);
}

gboolean pass_push(Pass *pass, Item *item, GError **error)
{
    if (pass->job->export != NULL)
        return export_take(pass->job->export, item, error);
    item->region = throttle_place(pass->job->throttle, item_first_key(item)).region;
    return ring_push(pass->ring, item) || fail(error, FERRY_ERROR_STOPPED, "stopped");
}

void pass_free(Pass *pass)
{
    g_clear_pointer(&pass->ranges, range_queue_free);
    ring_free(pass->ring);
    key_range_clear(&pass->queue_left);
    g_free(pass);
}

/* A consumer that is stuck in a stalled region gets a stand-in. */
static void supervise(Pass *pass, Crew *producers, Crew *consumers)
{
    Job *job = pass->job;
    if (!pass->settings.in_background)
        job_fill_long_links(job);
    guint writers = pass->settings.in_background ? 1 : (guint)job->gauges.writers;
    guint stuck = throttle_count_stalled(job->throttle);
    crew_resize(producers, pass_readers(pass));
    if (job->export == NULL)
        crew_resize(consumers, writers + MIN(stuck, 2 * writers));
    job->gauges.ring_fill = ring_fill(pass->ring);

    GError *blocked = NULL;
    if (!throttle_check(job->throttle, job->settings->retry_for, &blocked))
        job_fail(job, blocked);
}

gboolean pass_run(Pass *pass, gint64 deadline, GError **error)
{
    g_autoptr(Crew) producers = crew_new("reader", produce_next, pass);
    g_autoptr(Crew) consumers = crew_new("writer", consume_next, pass);
    pass->deadline = deadline;
    ring_set_closed(pass->ring, FALSE);
    do
        supervise(pass, producers, consumers);
    while (!crew_wait(producers, SUPERVISION_INTERVAL));

    ring_set_closed(pass->ring, TRUE);
    while (!crew_wait(consumers, SUPERVISION_INTERVAL))
        supervise(pass, producers, consumers);
    pass->job->gauges.ring_fill = 0;
    return job_check(pass->job, error);
}

gboolean pass_is_finished(Pass *pass)
{
    return pass->ranges == NULL || range_queue_is_finished(pass->ranges);
}
