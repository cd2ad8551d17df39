/* Rate caps, and backing off from a slow source. */
#include "core/units.h"
#include "engine/throttle/rate.h"
#include "engine/throttle/source_gauge.h"

static void test_a_timetable_wraps_around_midnight(void)
{
    g_autoptr(Timetable) timetable = timetable_parse("20:00=off, 8:00=5MB/s,12:30 = 100 rows", NULL);
    const struct {
        int minute;
        Rate rate;
    } expected[] = {{0, {0, FALSE}},    {479, {0, FALSE}},   {480, {5 * MIB, FALSE}}, {749, {5 * MIB, FALSE}},
                    {750, {100, TRUE}}, {1199, {100, TRUE}}, {1200, {0, FALSE}},      {1439, {0, FALSE}}};
    for (gsize i = 0; i < G_N_ELEMENTS(expected); i++) {
        Rate rate = timetable_rate_at(timetable, expected[i].minute);
        g_assert_cmpint(rate.per_second, ==, expected[i].rate.per_second);
        g_assert_cmpint(rate.in_rows, ==, expected[i].rate.in_rows);
    }
}

static void test_unclear_rates_are_refused(void)
{
    const char *const wrong[] = {
        "", "500", "0MB", "1,5MB", "24:00=1MB", "08:00=1MB,08:00=2MB", "08:00=1MB,2MB", "08:00=", "-3rows"};
    for (gsize i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(timetable_parse(wrong[i], &error));
        g_assert_nonnull(error);
    }
}

static void test_a_pacer_keeps_its_rate_and_saves_no_idle_time(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Pacer pacer = {0};
    gint64 start = G_TIME_SPAN_HOUR, now = start;
    double sent = 0;
    while (now < start + 100 * G_TIME_SPAN_SECOND) {
        double amount = g_rand_double_range(random, 1, 200);
        g_assert_cmpfloat(sent, <=, 1000.0 * (double)(now - start) / G_TIME_SPAN_SECOND + 51);
        pacer_charge(&pacer, amount, 1000, now);
        sent += amount;
        now += pacer_delay(&pacer, now) + g_rand_int_range(random, 0, 2000);
    }
    g_assert_cmpfloat(sent, >, 99000);
}

/* Returns the time spent resting. */
static gint64 read_pages(SourceGauge *gauge, gint64 *now, int pages, gint64 latency_ms)
{
    gint64 rested = 0;
    for (int page = 0; page < pages; page++) {
        *now += latency_ms * 1000;
        source_gauge_note(gauge, 2 * MIB, latency_ms * 1000, *now);
        rested += source_gauge_delay(gauge, *now);
        *now += source_gauge_delay(gauge, *now);
    }
    return rested;
}

static void test_a_source_gets_rest_only_while_it_is_unusually_slow(void)
{
    SourceGauge gauge = {0}, always_slow = {0};
    gint64 now = 0;
    g_assert_cmpint(read_pages(&gauge, &now, 50, 40) + read_pages(&gauge, &now, 1, 1500), ==, 0);
    g_assert_cmpint(read_pages(&gauge, &now, 20, 40), ==, 0);
    g_assert_cmpint(read_pages(&gauge, &now, 20, 900), >, 20 * 900 * G_TIME_SPAN_MILLISECOND);
    g_assert_cmpint(read_pages(&gauge, &now, 20, 40), ==, 0);
    g_assert_cmpint(read_pages(&always_slow, &now, 50, 2000), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rate/a-timetable-wraps-around-midnight", test_a_timetable_wraps_around_midnight);
    g_test_add_func("/rate/unclear-rates-are-refused", test_unclear_rates_are_refused);
    g_test_add_func("/rate/a-pacer-keeps-its-rate-and-saves-no-idle-time",
                    test_a_pacer_keeps_its_rate_and_saves_no_idle_time);
    g_test_add_func("/rate/a-source-gets-rest-only-while-it-is-unusually-slow",
                    test_a_source_gets_rest_only_while_it_is_unusually_slow);
    return g_test_run();
}
