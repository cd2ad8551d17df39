/* The throttle's decisions against simulated servers. Each case also runs with no throttle, to show that it
 * is one where a throttle is needed, and how fast the servers can go. */
#include "core/units.h"
#include "simulation.h"

static Scenario roomy(void)
{
    Scenario scenario = {.servers = 1,
                         .regions = 4,
                         .writers = 4,
                         .regions_at_once = 8,
                         .bytes_a_region = 260.0 * MIB,
                         .limits = limits_default(),
                         .write_speed = 40.0 * MIB,
                         .flush_speed = 200.0 * MIB,
                         .compaction_speed = 80.0 * MIB,
                         .sight = SIGHT_STATUS_PAGE};
    scenario.limits.heap = 4096.0 * MIB;
    return scenario;
}

static Scenario tight(void)
{
    Scenario scenario = roomy();
    scenario.limits.flush_size = 8.0 * MIB;
    scenario.limits.block_multiplier = 2;
    scenario.limits.blocking_files = 8;
    return scenario;
}

static Outcome compare(Scenario scenario, Outcome *out_free)
{
    Outcome governed = simulate(&scenario);
    scenario.ungoverned = TRUE;
    *out_free = simulate(&scenario);
    g_test_message("governed: %.0f s, %u blocked; ungoverned: %.0f s, %u blocked", governed.seconds,
                   governed.blocked, out_free->seconds, out_free->blocked);
    return governed;
}

static void assert_never_blocks(Scenario scenario, double most_slowdown, Brake brake)
{
    Outcome free, governed = compare(scenario, &free);
    g_assert_cmpuint(free.blocked, >, 0);
    g_assert_cmpuint(governed.blocked, ==, 0);
    g_assert_cmpuint(governed.brakes[brake], >, 0);
    g_assert_cmpfloat(governed.seconds, <=, free.seconds * most_slowdown);
}

static void test_small_memstores(void)
{
    assert_never_blocks(tight(), 1.5, BRAKE_STORE_FILES);
}

static void test_one_region(void)
{
    Scenario scenario = tight();
    scenario.regions = 1;
    scenario.bytes_a_region *= 4;
    assert_never_blocks(scenario, 1.5, BRAKE_REGION_MEMSTORE);
}

static void test_a_small_heap(void)
{
    Scenario scenario = roomy();
    scenario.limits.heap = 360.0 * MIB;
    assert_never_blocks(scenario, 1.5, BRAKE_SERVER_MEMSTORE);
}

static void test_stale_figures_cost_time_but_no_blocking(void)
{
    Scenario scenario = tight();
    scenario.sight = SIGHT_METRICS;
    /* From HBase's lower bound of 50 MB of files a second, which is about 80 MB of heap. */
    for (int megabytes = 80; megabytes <= 120; megabytes += 20) {
        scenario.compaction_speed = megabytes * (double)MIB;
        assert_never_blocks(scenario, 5, BRAKE_STORE_FILES);
    }
}

static void test_a_thousand_regions_on_fifty_servers(gconstpointer sight)
{
    Scenario scenario = tight();
    scenario.servers = 50;
    scenario.regions = 1000;
    scenario.writers = 200;
    scenario.regions_at_once = 100;
    scenario.bytes_a_region = 100.0 * MIB;
    scenario.limits.heap = 512.0 * MIB;
    scenario.sight = GPOINTER_TO_INT(sight);
    assert_never_blocks(scenario, scenario.sight == SIGHT_METRICS ? 8 : 1.5, BRAKE_REGION_MEMSTORE);
}

static void test_a_roomy_target_is_not_slowed(void)
{
    for (Sight sight = SIGHT_NONE; sight <= SIGHT_STATUS_PAGE; sight++) {
        Scenario scenario = roomy();
        scenario.sight = sight;
        Outcome free, governed = compare(scenario, &free);
        g_assert_cmpfloat(governed.seconds, <=, free.seconds * 1.02);
    }
}

static void test_a_stuck_region_is_named_and_the_others_finish(void)
{
    Scenario scenario = tight();
    scenario.first_region_stuck = TRUE;
    Outcome outcome = simulate(&scenario);
    g_assert_true(outcome.named_stuck);
    g_assert_cmpuint(outcome.unfinished, ==, 1);
    g_assert_cmpuint(outcome.blocked, ==, 0);
}

static void test_latency_alone_spares_most_blocking(void)
{
    Scenario scenario = tight();
    scenario.sight = SIGHT_NONE;
    Outcome free, governed = compare(scenario, &free);
    g_assert_cmpuint(governed.blocked * 4, <=, free.blocked);
    g_assert_cmpfloat(governed.seconds, <=, free.seconds * 4);
}

/* Their sizes are rounded up, and their cells may cost much less heap than ours. */
static void test_other_peoples_memstores_never_hold_a_job_for_good(void)
{
    g_autoptr(Schema) schema = schema_new();
    g_autoptr(GArray) regions = regions_new();
    g_autoptr(GString) page = g_string_new(NULL);
    ServerName name = {"host", 1, 1};
    Limits limits = limits_default();
    Governor *governor = governor_new(schema, 1, TRUE, TRUE);
    limits.heap = 2048.0 * MIB;
    governor_set_regions(
        governor,
        g_array_append_vals(regions, &(Region){.host = g_strdup("host"), .port = 1, .start_code = 1}, 1));
    governor_set_limits(governor, &name, &limits);
    for (int tab = 0; tab < 2; tab++) {
        g_string_append_printf(page, "<div id=\"tab_region%sStats\">", tab == 0 ? "Store" : "Memstore");
        for (int table = 0; table < 700; table++)
            g_string_append_printf(page, "<td><a>t%d,,1.x.</a></td><td>%s</td><td>1</td>", table,
                                   tab == 0     ? "1"
                                   : table == 0 ? "120 MB"
                                                : "1 MB");
        g_string_append(page, "</table>");
    }

    const Load tiny_cells = {20000, 1000, 1000};
    for (gint64 now = G_TIME_SPAN_HOUR; now < G_TIME_SPAN_HOUR + G_TIME_SPAN_SECOND;
         now += 100 * G_TIME_SPAN_MILLISECOND) {
        g_auto(Figures) figures = figures_none(now);
        Claim claim;
        g_assert_true(parse_status_page(span_of_text(page->str), "t0", &figures));
        governor_observe(governor, &name, &figures, now);
        g_assert_cmpint(governor_admit(governor, (Span){0}, tiny_cells, now, &claim).brake, ==, BRAKE_NONE);
        governor_settle(&claim, tiny_cells, now);
    }
    governor_free(governor);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/governor/small-memstores", test_small_memstores);
    g_test_add_func("/governor/one-region", test_one_region);
    g_test_add_func("/governor/a-small-heap", test_a_small_heap);
    g_test_add_func("/governor/stale-figures-cost-time-but-no-blocking",
                    test_stale_figures_cost_time_but_no_blocking);
    g_test_add_data_func("/governor/a-thousand-regions/status-page", GINT_TO_POINTER(SIGHT_STATUS_PAGE),
                         test_a_thousand_regions_on_fifty_servers);
    g_test_add_data_func("/governor/a-thousand-regions/stale-metrics", GINT_TO_POINTER(SIGHT_METRICS),
                         test_a_thousand_regions_on_fifty_servers);
    g_test_add_func("/governor/a-roomy-target-is-not-slowed", test_a_roomy_target_is_not_slowed);
    g_test_add_func("/governor/a-stuck-region-is-named-and-the-others-finish",
                    test_a_stuck_region_is_named_and_the_others_finish);
    g_test_add_func("/governor/latency-alone-spares-most-blocking", test_latency_alone_spares_most_blocking);
    g_test_add_func("/governor/other-peoples-memstores-never-hold-a-job-for-good",
                    test_other_peoples_memstores_never_hold_a_job_for_good);
    return g_test_run();
}
