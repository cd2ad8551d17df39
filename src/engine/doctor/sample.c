/* Sizes a table from a few pages, whatever its keys look like. A walk halves a range again and again, reads
 * the head of both halves, and goes on in one; a half that it leaves is taken to be like the one it enters.
 * The mean over walks is unbiased (Knuth's estimate of the size of a tree). */
#include "core/units.h"
#include "engine/doctor/examination.h"

#define HEAD_BYTES (128 * KIB)
#define WALKING_TIME (5 * G_TIME_SPAN_SECOND)
#define TIMED_BYTES (16 * MIB)
#define TIMED_TIME G_TIME_SPAN_SECOND
#define LEDGER_BYTES_A_CELL 8.7
#define EMPTY_STATE_BYTES (80.0 * KIB)
/* A whole copy takes about this many times as long as one stream takes to read the same. */
#define COPY_TO_SCAN 1.5

enum {
    HEAD_ROWS = 100,
    WALKS = 16,
    MOST_STEPS = 200,
    UNKNOWN_END_BYTES = 8,
};

typedef struct {
    Examination *examination;
    GRand *random;
    double weight;
    Estimate sum;
} Walk;

static void count_page(Walk *walk, Cells cells)
{
    const Selection *selection = walk->examination->settings->selection;
    const Cell *previous = NULL;
    for (const Cell *cell = cells.at; cell < cells.at + cells.len; cell++) {
        if (cell->timestamp < selection->since || cell->timestamp >= selection->until)
            continue;
        walk->sum.rows += previous == NULL || !cell_same_row(previous, cell) ? walk->weight : 0;
        walk->sum.cells += walk->weight;
        walk->sum.bytes += walk->weight * (double)cell_size(cell);
        previous = cell;
    }
}

static gboolean read_head(Walk *walk, KeyRange *range, gboolean *out_more, GError **error)
{
    Examination *examination = walk->examination;
    *out_more = TRUE;
    for (Load head = {0}; *out_more && head.rows < HEAD_ROWS && head.bytes < HEAD_BYTES;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(&examination->source, range, (PageLimit){HEAD_ROWS, HEAD_BYTES, 0}, batch,
                              &read, error))
            return FALSE;
        *out_more = read.more;
        if (read.wide) {
            g_auto(KeyRange) row = key_range_of_row(key_range_start(range));
            g_auto(KeyRange) skipped = {0};
            note_huge_row(examination, key_range_start(&row));
            walk->sum.bytes += walk->weight * (double)examination->source.most_bytes;
            *out_more = key_range_take_head(range, key_range_stop(&row), &skipped);
            return TRUE;
        }
        load_add(&head, read.load);
        count_page(walk, batch->cells);
        if (batch->cells.len > 0 && !check_page(examination, batch, error))
            return FALSE;
    }
    return TRUE;
}

static GBytes *choose_middle(Table *table, const KeyRange *range)
{
    guint8 unknown_end[UNKNOWN_END_BYTES];
    memset(unknown_end, 0xFF, sizeof unknown_end);
    g_autoptr(GBytes) last = table_try_last_key(table, range);
    Span end = span_of_bytes(last != NULL ? last : range->stop);
    return key_between(key_range_start(range), end.len > 0 ? end : (Span){unknown_end, sizeof unknown_end});
}

static gboolean walk_range(Walk *walk, const KeyRange *whole, GError **error)
{
    g_auto(KeyRange) range = key_range_copy(whole);
    gboolean more;
    walk->weight = 1;
    if (!read_head(walk, &range, &more, error))
        return FALSE;
    for (guint step = 0; more && step < MOST_STEPS; step++) {
        g_autoptr(GBytes) middle = choose_middle(walk->examination->source.table, &range);
        g_auto(KeyRange) low = {0};
        gboolean more_low;
        more = key_range_take_head(&range, span_of_bytes(middle), &low);
        if (!read_head(walk, &low, &more_low, error) || (more && !read_head(walk, &range, &more, error)))
            return FALSE;
        walk->weight *= more_low && more ? 2 : 1;
        if (more_low && (!more || g_rand_boolean(walk->random))) {
            key_range_clear(&range);
            range = key_range_copy(&low);
            more = TRUE;
        }
    }
    walk->sum.counted &= !more && walk->weight == 1;
    return TRUE;
}

/* In random order, so that the first few stand for all. */
static GArray *list_ranges(const Examination *examination, GRand *random)
{
    const GArray *regions = examination->diagnosis->source.regions;
    GArray *ranges = key_ranges_new();
    for (guint i = 0; i < MAX(regions->len, 1); i++) {
        KeyRange range = key_range_copy(&examination->settings->selection->rows);
        if (regions->len > 0)
            key_range_intersect(&range, &g_array_index(regions, Region, i).range);
        if (key_range_is_empty(&range))
            key_range_clear(&range);
        else
            g_array_insert_val(ranges, (guint)g_rand_int_range(random, 0, (gint32)ranges->len + 1), range);
    }
    return ranges;
}

static gboolean time_reading(Examination *examination, double *out_bytes_a_second, GError **error)
{
    g_auto(KeyRange) range = key_range_copy(&examination->settings->selection->rows);
    gint64 began = g_get_monotonic_time(), bytes = 1;
    for (gboolean more = TRUE; more && bytes < TIMED_BYTES && g_get_monotonic_time() - began < TIMED_TIME;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(&examination->source, &range, (PageLimit){0}, batch, &read, error))
            return FALSE;
        more = read.more && !read.wide;
        bytes += read.wide ? (gint64)examination->source.most_bytes : read.load.bytes;
    }
    *out_bytes_a_second = (double)bytes * G_TIME_SPAN_SECOND / (double)(g_get_monotonic_time() - began + 1);
    return TRUE;
}

static double seconds_under_cap(const Timetable *timetable, const Estimate *estimate)
{
    double share_a_second = 0;
    for (int minute = 0; timetable != NULL && minute < 24 * 60; minute++) {
        Rate cap = timetable_rate_at(timetable, minute);
        double amount = MAX(cap.in_rows ? estimate->rows : estimate->bytes, 1);
        share_a_second +=
            MIN(cap.per_second > 0 ? (double)cap.per_second / amount : G_MAXDOUBLE, 1 / estimate->seconds) /
            (24 * 60);
    }
    return share_a_second > 0 ? 1 / share_a_second : estimate->seconds;
}

gboolean sample_source(Examination *examination, GError **error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) ranges = list_ranges(examination, random);
    Walk walk = {examination, random, .sum.counted = TRUE};
    gint64 deadline = g_get_monotonic_time() + WALKING_TIME;
    guint walks = 0;
    /* Every range is walked equally often, time permitting, and a table that was read whole only once. */
    while (ranges->len > 0 && (walks == 0 || g_get_monotonic_time() < deadline)) {
        if (!walk_range(&walk, &g_array_index(ranges, KeyRange, walks % ranges->len), error))
            return FALSE;
        if (++walks % ranges->len == 0 && (walk.sum.counted || walks >= WALKS))
            break;
    }

    double scale = (double)ranges->len / MAX(walks, 1), bytes_a_second;
    if (!time_reading(examination, &bytes_a_second, error))
        return FALSE;
    const JobSettings *settings = examination->settings;
    Estimate *estimate = &examination->diagnosis->estimate;
    *estimate = (Estimate){walk.sum.rows * scale, walk.sum.cells * scale, walk.sum.bytes * scale,
                           .counted = walk.sum.counted && walks == ranges->len &&
                                      settings->selection->filter == NULL};
    estimate->seconds = COPY_TO_SCAN * (estimate->bytes + 1) / bytes_a_second;
    estimate->seconds = seconds_under_cap(settings->throttle.max_rate, estimate);
    estimate->state_bytes = EMPTY_STATE_BYTES + LEDGER_BYTES_A_CELL * estimate->cells;
    return TRUE;
}
