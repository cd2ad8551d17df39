/* Reads the source a page at a time, and turns pages into items for the ring. */
#include "engine/files/export.h"
#include "engine/pipeline/changes.h"
#include "engine/pipeline/stage.h"

enum {
    /* A range with fewer pages left than this is not worth cutting. */
    LEAST_PAGES_TO_CUT = 3,
    /* Each piece becomes a store file, and small ones keep a server compacting. */
    LEAST_BYTES_TO_CUT_FILES = 256 << 20,
    LEAST_ROWS_TO_FENCE = 100,
};

/* A row that fits no page goes by its key. Returns through `more` whether any of the range is left. */
static gboolean push_wide_row(Pass *pass, WorkRange *work, gboolean *more, GError **error)
{
    Item *item = item_new();
    g_autoptr(GBytes) after = key_after(key_range_start(&work->range));
    item_add_key(item, key_range_start(&work->range));
    item->wide = TRUE;
    item->has_range = pass->settings.kind == PASS_FULL;
    *more = key_range_take_head(&work->range, span_of_bytes(after), &item->range);
    item->share = *more ? 0 : work->share;
    pass->rows_changed++;
    return pass_push(pass, item, error);
}

/* The part of what was left of the range that this page covered, judged by its keys. */
static double page_fraction(Pass *pass, WorkRange *work, const Batch *batch, const PageRead *read)
{
    if (!read->more)
        return 1;
    if (read->full && !work->probed) {
        work->last_key = table_try_last_key(pass->job->source, &work->range);
        work->probed = TRUE;
    }
    if (work->last_key == NULL || batch->cells.len == 0)
        return 0;
    return key_fraction(batch->cells.at->row, span_of_bytes(work->last_key), batch_last(batch)->row);
}

static void share_with_idle_producer(Pass *pass, WorkRange *work, double fraction)
{
    const Job *job = pass->job;
    gboolean makes_hfiles = job_stages_files(job) || job->settings->bulk.output != NULL;
    gsize least_pages =
        makes_hfiles ? LEAST_BYTES_TO_CUT_FILES / job->selected.page_bytes : LEAST_PAGES_TO_CUT;
    if (work->last_key == NULL || fraction * (double)(least_pages + 1) > 1 ||
        !range_queue_is_short(pass->ranges, pass_readers(pass)))
        return;
    g_autoptr(GBytes) middle = key_between(key_range_start(&work->range), span_of_bytes(work->last_key));
    if (middle == NULL || !key_range_contains(&work->range, span_of_bytes(middle)))
        return;

    KeyRange head;
    key_range_take_head(&work->range, span_of_bytes(middle), &head);
    WorkRange *tail = work_range_new(work->range, work->share / 2);
    work_range_shorten(work, head, work->share / 2);
    range_queue_add(pass->ranges, tail);
}

/* Thrift2 cannot limit a reply in bytes. Where keys take another form, rows may take another size, so a large
 * page stops at such a fence, and those behind it start small. */
static gboolean read_up_to_fence(Pager *pager, WorkRange *work, PageLimit limit, Batch *batch,
                                 PageRead *out_read, GError **error)
{
    g_auto(KeyRange) fenced = key_range_copy(&work->range);
    key_range_intersect(&fenced, &(KeyRange){NULL, work->fence});
    limit.trusted_rows = MAX(work->last_page_rows * PAGE_GROWTH, PAGE_FIRST_ROWS);
    if (!pager_read_range(pager, &fenced, limit, batch, out_read, error))
        return FALSE;

    g_auto(KeyRange) covered = {0};
    out_read->more = key_range_take_head(&work->range, key_range_stop(&out_read->covered), &covered);
    work->last_page_rows = (gsize)out_read->load.rows;
    g_clear_pointer(&work->fence, g_bytes_unref);
    if (work->last_page_rows >= LEAST_ROWS_TO_FENCE)
        work->fence = key_after_kin(batch->cells.at->row, batch_last(batch)->row);
    return TRUE;
}

static gboolean read_page(Pass *pass, WorkRange *work, gsize most_bytes, Stage *stage, gboolean *out_more,
                          GError **error)
{
    Job *job = pass->job;
    gboolean full_pass = pass->settings.kind == PASS_FULL;
    Pager *pager = full_pass ? &job->selected : &pass->changes;
    g_autoptr(Item) item = item_new();
    g_auto(PageRead) read = {0};
    ReadPermit permit;
    if (!throttle_begin_read(job->throttle, job->stop, &permit, error))
        return FALSE;
    PageLimit limit = {.rows = permit.rows, .bytes = MIN(permit.bytes, most_bytes)};
    if (!read_up_to_fence(pager, work, limit, item->batch, &read, error))
        return FALSE;
    item->load = read.load;
    pass->scan_time += throttle_end_read(job->throttle, &permit, item->load,
                                         read.full && job->settings->source->location == NULL);

    double fraction = page_fraction(pass, work, item->batch, &read);
    item->share = work->share * fraction;
    work->share -= item->share;
    if (read.more && read.full)
        share_with_idle_producer(pass, work, fraction);
    *out_more = read.more;

    if (!full_pass && !push_changed_rows(pass, item->batch->cells, error))
        return FALSE;
    if (full_pass && !key_range_is_empty(&read.covered)) {
        item->has_range = TRUE;
        item->range = key_range_copy(&read.covered);
        if (stage != NULL ? !consume_through_stage(pass, stage, item, error)
                          : !pass_push(pass, g_steal_pointer(&item), error))
            return FALSE;
    }
    return !read.wide || push_wide_row(pass, work, out_more, error);
}

/* Files need their cells in order, so one reader keeps the range until they are full. */
static gboolean fill_stage(Pass *pass, WorkRange *work, Stage *stage, gboolean *out_more, GError **error)
{
    for (gsize bytes; *out_more && (bytes = stage_page_bytes(stage)) > 0;) {
        if (!read_page(pass, work, bytes, stage, out_more, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean produce_from_range(Pass *pass, GError **error)
{
    Placement placement;
    WorkRange *work = range_queue_take(pass->ranges, pass->deadline, pass->job->stop, &placement);
    if (work == NULL)
        return FALSE;
    gboolean more = TRUE;
    g_autoptr(Stage) stage = job_stages_files(pass->job) ? stage_new(pass->job) : NULL;
    gboolean produced = stage != NULL ? fill_stage(pass, work, stage, &more, error)
                                      : read_page(pass, work, placement.batch_bytes, NULL, &more, error);
    if (produced && !more && pass->job->export != NULL)
        produced = export_end_range(pass->job->export, &work->range, error);
    if (!more)
        g_clear_pointer(&work, work_range_free);
    range_queue_give_back(pass->ranges, work);
    return produced && (stage == NULL || consume_through_stage(pass, stage, NULL, error));
}

static gboolean produce_from_queue(Pass *pass, GError **error)
{
    Job *job = pass->job;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    state_begin(job->state);
    queue_read(job->state, pass->settings.queue, &pass->queue_left, KEYS_PER_ITEM, rows);
    if (!state_commit(job->state, error) || rows->len == 0)
        return FALSE;

    Item *item = item_new();
    Span last = span_of_bytes(rows->pdata[0]);
    g_autoptr(GBytes) region_end = throttle_region_end(job->throttle, last);
    item->careful = job->settings->kind != JOB_VERIFY;
    for (guint i = 0;
         i < rows->len && key_before_stop(span_of_bytes(rows->pdata[i]), span_of_bytes(region_end)); i++) {
        last = span_of_bytes(rows->pdata[i]);
        item_add_key(item, last);
    }
    g_autoptr(GBytes) after = key_after(last);
    g_auto(KeyRange) queued = {0};
    return pass_push(pass, item, error) &&
           key_range_take_head(&pass->queue_left, span_of_bytes(after), &queued);
}

gboolean produce_next(gpointer data)
{
    Pass *pass = data;
    GError *error = NULL;
    gboolean more =
        pass->ranges != NULL ? produce_from_range(pass, &error) : produce_from_queue(pass, &error);
    if (error != NULL)
        job_fail(pass->job, error);
    return more;
}
