/* Samples the source, and estimates a copy from that. */
#include "core/units.h"
#include "engine/doctor/examination.h"

#define WALKING_TIME (5 * G_TIME_SPAN_SECOND)
#define TIMED_BYTES (16 * MIB)
#define TIMED_TIME G_TIME_SPAN_SECOND
#define LEDGER_BYTES_A_CELL 8.7
#define EMPTY_STATE_BYTES (80.0 * KIB)
/* A whole copy takes about this many times as long as one stream takes to read the same. */
#define COPY_TO_SCAN 1.5

enum {
    WALKS = 16,
};

/* So that the first few stand for all. */
static void shuffle(GArray *ranges, GRand *random)
{
    for (guint i = 1; i < ranges->len; i++) {
        KeyRange *other = &g_array_index(ranges, KeyRange, g_rand_int_range(random, 0, (gint32)i + 1)),
                 moved = *other;
        *other = g_array_index(ranges, KeyRange, i);
        g_array_index(ranges, KeyRange, i) = moved;
    }
}

static gboolean time_reading(Examination *examination, double *out_bytes_a_second, GError **error)
{
    g_auto(KeyRange) range = key_range_copy(&examination->settings->selection->rows);
    gint64 began = g_get_monotonic_time(), bytes = 1;
    for (gboolean more = TRUE; more && bytes < TIMED_BYTES && g_get_monotonic_time() - began < TIMED_TIME;) {
        g_autoptr(Batch) batch = batch_new();
        g_auto(PageRead) read = {0};
        if (!pager_read_range(&examination->walk.pager, &range, (PageLimit){0}, batch, &read, error))
            return FALSE;
        more = read.more && !read.wide;
        bytes += read.wide ? (gint64)examination->walk.pager.most_bytes : read.load.bytes;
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
    Walk *walk = &examination->walk;
    g_autoptr(GArray) ranges = walk_list_ranges(walk, examination->diagnosis->source.regions);
    shuffle(ranges, walk->random);
    walk->take_page = check_page;
    walk->take_huge_row = note_huge_row;
    walk->data = examination;
    gint64 deadline = g_get_monotonic_time() + WALKING_TIME;
    guint walks = 0;
    /* Every range is walked equally often, time permitting, and a table that was read whole only once. */
    while (ranges->len > 0 && (walks == 0 || g_get_monotonic_time() < deadline)) {
        if (!walk_range(walk, &g_array_index(ranges, KeyRange, walks % ranges->len), error))
            return FALSE;
        if (++walks % ranges->len == 0 && (walk->sum.counted || walks >= WALKS))
            break;
    }

    double scale = (double)ranges->len / MAX(walks, 1), bytes_a_second;
    if (!time_reading(examination, &bytes_a_second, error))
        return FALSE;
    const JobSettings *settings = examination->settings;
    Estimate *estimate = &examination->diagnosis->estimate;
    *estimate = (Estimate){walk->sum.rows * scale, walk->sum.cells * scale, walk->sum.bytes * scale,
                           .counted = walk->sum.counted && walks == ranges->len &&
                                      settings->selection->filter == NULL};
    estimate->seconds = COPY_TO_SCAN * (estimate->bytes + 1) / bytes_a_second;
    estimate->seconds = seconds_under_cap(settings->throttle.max_rate, estimate);
    estimate->state_bytes = EMPTY_STATE_BYTES + LEDGER_BYTES_A_CELL * estimate->cells;
    return TRUE;
}
