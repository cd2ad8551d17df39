/* Takes an item from the ring, reads what else its rows need, and merges them slice by slice. */
#include "engine/pipeline/stage.h"
#include "engine/state/keys.h"

static Cells cells_of(GArray *array)
{
    return (Cells){(Cell *)(gpointer)array->data, array->len};
}

static Cells cells_take_until(Cells *cells, Span stop)
{
    return stop.len > 0 ? cells_take_before(cells, stop) : cells_take(cells, cells->len);
}

static gboolean has_marker(Cells cells)
{
    for (gsize i = 0; i < cells.len; i++) {
        if (cell_is_marker(&cells.at[i]))
            return TRUE;
    }
    return FALSE;
}

/* A plain overwrite has no use for the target, unless markers must be counted against --max-delete. */
static gboolean reads_target(const Worker *worker, Cells source)
{
    const Job *job = worker->job;
    return !job->target_absent &&
           (job->settings->policy != POLICY_OVERWRITE || job->settings->kind != JOB_COPY ||
            (job->selection->raw && has_marker(source)));
}

/* Merges the rows of the first keys, and lowers `count` to their number. The order of the reads matters: see
 * the race rule in docs/conflicts.md. */
static gboolean merge_first_keys(Worker *worker, const Item *item, const Span *keys, gsize *count,
                                 gboolean counts_reads, GError **error)
{
    Job *job = worker->job;
    g_autoptr(Batch) source = batch_new(), held = batch_new(), target = batch_new();
    g_autoptr(GArray) collided = g_array_new(FALSE, FALSE, sizeof(Cell));
    ReadPermit permit;
    if (!throttle_begin_read(job->throttle, job->stop, &permit, error))
        return FALSE;
    *count = pager_rows_per_page(
        &job->selected,
        (PageLimit){.rows = MIN(*count, permit.rows),
                    .bytes = MIN(permit.bytes, throttle_place(job->throttle, keys[0]).batch_bytes)});
    if (!pager_read_keys(&job->selected, keys, count, source, error))
        return FALSE;
    throttle_end_read(job->throttle, &permit, load_of(source->cells), FALSE);
    if (*count > 0 && item->careful && !pager_read_keys(&job->held, keys, count, held, error))
        return FALSE;
    if (*count > 0 && (!worker_begin_step(worker, keys[0], source->cells, error) ||
                       (!job->target_absent && !pager_read_keys(&job->found, keys, count, target, error))))
        return FALSE;
    if (*count == 0) {
        *count = 1;
        return worker_merge_wide_row(worker, keys[0], item->careful, counts_reads, error);
    }

    g_autoptr(GBytes) after = key_after(keys[*count - 1]);
    Cells all = source->cells;
    source->cells = cells_take_until(&all, span_of_bytes(after));
    if (counts_reads)
        job_count_read(job, source->cells, load_of(source->cells));
    prepare_source(worker, source, collided);
    prepare_held(worker, held);
    prepare_target(worker, target);
    Slice slice = {.cells = {source->cells, target->cells, held->cells, item->careful},
                   .collided = cells_of(collided),
                   .keys = keys,
                   .key_count = *count};
    return worker_merge_slice(worker, &slice, error);
}

static gboolean merge_keys(Worker *worker, const Item *item, gboolean counts_reads, GError **error)
{
    if (item->wide)
        return worker_merge_wide_row(worker, item_first_key(item), item->careful, counts_reads, error);
    for (gsize at = 0, count; at < item->keys->len; at += count) {
        count = item->keys->len - at;
        if (!merge_first_keys(worker, item, &g_array_index(item->keys, Span, at), &count, counts_reads,
                              error))
            return FALSE;
    }
    return TRUE;
}

static int compare_keys(gconstpointer a, gconstpointer b)
{
    return span_compare(*(const Span *)a, *(const Span *)b);
}

static void sort_and_deduplicate(GArray *keys)
{
    guint kept = 0;
    g_array_sort(keys, compare_keys);
    for (guint i = 0; i < keys->len; i++) {
        if (kept == 0 || !span_equal(g_array_index(keys, Span, i), g_array_index(keys, Span, kept - 1)))
            g_array_index(keys, Span, kept++) = g_array_index(keys, Span, i);
    }
    g_array_set_size(keys, kept);
}

gboolean worker_merge_leftovers(Worker *worker, GError **error)
{
    for (int round = 0; worker->again != NULL; round += worker_round_counts(worker)) {
        g_autoptr(Item) item = g_steal_pointer(&worker->again);
        sort_and_deduplicate(item->keys);
        item->careful = TRUE;
        if (round == MOST_ROUNDS)
            return fail_unsettled(item_first_key(item), error);
        if (!merge_keys(worker, item, FALSE, error))
            return FALSE;
    }
    return TRUE;
}

gboolean worker_record_progress(Worker *worker, const Progress *progress, gsize count, GError **error)
{
    Job *job = worker->job;
    state_begin(job->state);
    gint64 done = state_get_int(job->state, KEY_SHARE), cells = state_get_int(job->state, KEY_PASS_CELLS);
    for (gsize i = 0; i < count; i++) {
        if (!key_range_is_empty(&progress[i].range))
            checkpoint_finish_range(job->state, &progress[i].range);
        done += (gint64)(progress[i].share * SHARE_UNITS);
        cells += (gint64)progress[i].cells;
    }
    state_set_int(job->state, KEY_SHARE, done);
    state_set_int(job->state, KEY_PASS_CELLS, cells);
    job->gauges.share = (double)(done + job->gauges.staged) / SHARE_UNITS;
    return state_commit(job->state, error);
}

static gboolean finish_range(Worker *worker, const KeyRange *range, double share, gsize cells, GError **error)
{
    Progress progress = {*range, share, cells};
    if (!worker_merge_leftovers(worker, error))
        return FALSE;
    if (worker->pass->settings.kind != PASS_FULL)
        return TRUE;
    if (worker->stage != NULL)
        stage_hold_back(worker->stage, &progress);
    return worker->stage != NULL || worker_record_progress(worker, &progress, 1, error);
}

/* The ranges of a catch-up hold only the cells of its time window. */
static gboolean walks_windows(const Worker *worker)
{
    return worker->pass->settings.kind == PASS_CHANGES;
}

/* A consumer's way through a range whose source cells it has. */
typedef struct {
    KeyRange left;
    Cells source, collided;
    gboolean whole;   /* the target's rows matter even where the source has none */
    gboolean by_keys; /* the target is much denser than the source */
} RangeWalk;

static gboolean target_only_rows_matter(Worker *worker, const KeyRange *range, gboolean *out_matter,
                                        GError **error)
{
    Job *job = worker->job;
    if (!policy_has_ledger(job->settings->policy)) {
        *out_matter = job->settings->policy == POLICY_COMPARE
                          ? !job->settings->one_way
                          : worker->rules.deletes != DELETES_COUNTED && !job->selection->raw;
        return TRUE;
    }
    state_begin(job->state);
    *out_matter = job->has_ledger && !job_imports(job) &&
                  (job->relatives != NULL || ledger_overlaps(job->state, range));
    return state_commit(job->state, error);
}

static gsize count_shared_rows(Cells source, Cells target)
{
    gsize shared = 0;
    while (target.len > 0) {
        Span key = cells_take_row(&target, target.at->row).at->row;
        while (source.len > 0 && span_compare(source.at->row, key) < 0)
            cells_take(&source, 1);
        shared += cells_take_row(&source, key).len > 0;
    }
    return shared;
}

/* Both readers give the key before which they have all that matters, or else that of a wide row. */
static gboolean get_target(Worker *worker, RangeWalk *walk, Batch *target, GBytes **out_stop,
                           gboolean *out_wide, GError **error)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(Span));
    for (Cells left = walk->source; left.len > 0;)
        g_array_append_vals(keys, &cells_take_row(&left, left.at->row).at->row, 1);
    gsize count = keys->len;
    if (!pager_read_keys(&worker->job->found, &g_array_index(keys, Span, 0), &count, target, error))
        return FALSE;
    *out_wide = count == 0;
    *out_stop = count < keys->len ? span_to_bytes(g_array_index(keys, Span, count)) : NULL;
    return TRUE;
}

static gboolean scan_target(Worker *worker, RangeWalk *walk, Batch *target, GBytes **out_stop,
                            gboolean *out_wide, GError **error)
{
    g_auto(KeyRange) range = key_range_copy(&walk->left);
    g_auto(PageRead) read = {0};
    PageLimit limit = {0};
    if (!walk->whole) {
        g_auto(KeyRange) wanted = {span_to_bytes(walk->source.at->row),
                                   key_after(walk->source.at[walk->source.len - 1].row)};
        key_range_intersect(&range, &wanted);
        limit.rows = cells_count_rows(walk->source) * 2 + SPARSE_RATIO;
    }
    if (!pager_read_range(&worker->job->found, &range, limit, target, &read, error))
        return FALSE;
    walk->by_keys = !walk->whole && read.full &&
                    count_shared_rows(walk->source, target->cells) * SPARSE_RATIO < (gsize)read.load.rows;
    *out_wide = read.wide;
    *out_stop = read.more ? g_bytes_ref(range.start) : NULL;
    return TRUE;
}

static gboolean merge_wide_target_row(Worker *worker, RangeWalk *walk, gboolean *out_more, GError **error)
{
    g_autoptr(GBytes) row = g_bytes_ref(walk->left.start);
    g_autoptr(GBytes) after = key_after(span_of_bytes(row));
    g_auto(KeyRange) head = {0};
    *out_more = key_range_take_head(&walk->left, span_of_bytes(after), &head);
    gsize cells = cells_take_until(&walk->source, key_range_stop(&head)).len;
    cells_take_until(&walk->collided, key_range_stop(&head));
    return worker_merge_wide_row(worker, span_of_bytes(row), FALSE, FALSE, error) &&
           finish_range(worker, &head, 0, cells, error);
}

static gboolean merge_range_head(Worker *worker, RangeWalk *walk, double share, gboolean *out_more,
                                 GError **error)
{
    g_autoptr(Batch) target = batch_new();
    g_autoptr(GBytes) stop = NULL;
    g_auto(KeyRange) head = {0};
    gboolean wide = FALSE;
    if (!worker_begin_step(worker, key_range_start(&walk->left), walk->source, error))
        return FALSE;
    gboolean reads = reads_target(worker, walk->source) && (walk->whole || walk->source.len > 0);
    if (reads && !(walk->by_keys ? get_target : scan_target)(worker, walk, target, &stop, &wide, error))
        return FALSE;

    prepare_target(worker, target);
    *out_more = key_range_take_head(&walk->left, span_of_bytes(stop), &head);
    Slice slice = {
        .cells = {.source = cells_take_until(&walk->source, key_range_stop(&head)), .target = target->cells},
        .collided = cells_take_until(&walk->collided, key_range_stop(&head)),
        .range = walks_windows(worker) ? NULL : &head,
        .is_window = walks_windows(worker),
        .has_read_target = reads};
    if (!worker_merge_slice(worker, &slice, error))
        return FALSE;
    g_clear_pointer(&target, batch_free);
    return finish_range(worker, &head, *out_more ? 0 : share, slice.cells.source.len, error) &&
           (!wide || merge_wide_target_row(worker, walk, out_more, error));
}

static gboolean merge_range(Worker *worker, Item *item, GError **error)
{
    g_autoptr(GArray) collided = g_array_new(FALSE, FALSE, sizeof(Cell));
    job_count_read(worker->job, item->batch->cells, item->load);
    (walks_windows(worker) ? prepare_window : prepare_source)(worker, item->batch, collided);
    RangeWalk walk = {.left = key_range_copy(&item->range),
                      .source = item->batch->cells,
                      .collided = cells_of(collided),
                      .by_keys = walks_windows(worker)};
    gboolean merged =
        walks_windows(worker) || target_only_rows_matter(worker, &item->range, &walk.whole, error);
    for (gboolean more = TRUE; merged && more;)
        merged = merge_range_head(worker, &walk, item->share, &more, error);
    key_range_clear(&walk.left);
    return merged;
}

static gboolean merge_item(Worker *worker, Item *item, GError **error)
{
    const PassSettings *pass = &worker->pass->settings;
    if (item->keys == NULL)
        return merge_range(worker, item, error);
    return merge_keys(worker, item, pass->kind != PASS_QUEUED || pass->counts_reads, error) &&
           (item->has_range ? finish_range(worker, &item->range, item->share, 0, error)
                            : worker_merge_leftovers(worker, error));
}

static guint lacks_of(const Table *target)
{
    return (table_can(target, CAN_SHOW_MARKERS) ? 0 : LACKS_HIDDEN_CELLS) |
           (table_can(target, CAN_DELETE_VERSION) ? 0 : LACKS_EXACT_DELETES) |
           (table_can(target, CAN_CHECK_PUT) ? 0 : LACKS_CHECKS) |
           (table_can(target, CAN_CARRY_CELL_TTL) ? 0 : LACKS_CELL_TTLS) |
           (target->endpoint.quirks & QUIRK_CHECKS_NO_EMPTY_QUALIFIER ? LACKS_CHECKS_OF_EMPTY_QUALIFIERS : 0);
}

static Worker worker_of(Pass *pass)
{
    Job *job = pass->job;
    return (Worker){.pass = pass,
                    .job = job,
                    .rules = {.policy = job->settings->policy,
                              .deletes = pass->settings.deletes,
                              .one_way = job->settings->one_way,
                              .accepted = job->settings->accepted_losses,
                              .selection = job->selection,
                              .source = job->source_schema,
                              .source_is_live = job->settings->source->location == NULL,
                              .target = job->target_schema,
                              .clock_skew = job->settings->clock_skew / 1000,
                              .target_lacks = lacks_of(job->target)}};
}

static void worker_clear(Worker *worker)
{
    throttle_settle(worker->job->throttle, &worker->ticket);
    plan_clear(&worker->plan);
    g_clear_pointer(&worker->again, item_free);
}

gboolean consume_through_stage(Pass *pass, Stage *stage, Item *item, GError **error)
{
    Worker worker = worker_of(pass);
    worker.stage = item != NULL ? stage : NULL;
    gboolean done = item != NULL ? merge_item(&worker, item, error) : stage_load(stage, &worker, error);
    worker_clear(&worker);
    return done;
}

gboolean consume_next(gpointer data)
{
    Pass *pass = data;
    Worker worker = worker_of(pass);
    g_autoptr(Item) item = ring_pop(pass->ring, &worker.ticket);
    if (item == NULL)
        return FALSE;
    if (pass->ranges != NULL)
        range_queue_wake(pass->ranges);

    GError *error = NULL;
    gboolean merged = merge_item(&worker, item, &error);
    worker_clear(&worker);
    if (!merged)
        job_fail(pass->job, error);
    return merged;
}
