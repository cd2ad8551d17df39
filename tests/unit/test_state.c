/* The ledger and the finished ranges, against plain arrays. */
#include "engine/state/checkpoint.h"
#include "engine/state/ledger.h"
#include "engine/state/replaced.h"

enum {
    ROWS = 1500,
    COLUMNS = 4,
    CELLS = ROWS * COLUMNS,
};

static Batch *make_cells(void)
{
    Batch *batch = batch_new();
    for (guint i = 0; i < CELLS; i++) {
        g_autofree char *row = g_strdup_printf("row%05u", i / COLUMNS);
        /* Qualifiers that differ only by trailing zeros sit right at the segments' ends. */
        batch_add_copy(batch, &(Cell){.row = span_of_text(row),
                                      .family = span_of_text("f"),
                                      .qualifier = {(const guint8 *)"\0\0\0", i % COLUMNS},
                                      .type = CELL_PUT});
    }
    cells_fingerprint(batch->cells);
    return batch;
}

static void assert_ledger_is(State *state, Cells cells, const guint8 *expected)
{
    g_autoptr(Batch) even = batch_new(), odd = batch_new();
    for (gsize i = 0; i < cells.len; i++) {
        Cell cell = cells.at[i];
        cell.ledger = LEDGER_NONE;
        batch_add(i % 2 == 0 ? even : odd, &cell);
    }
    ledger_look_up(state, even->cells, odd->cells);
    for (gsize i = 0; i < cells.len; i++)
        g_assert_cmpuint((i % 2 == 0 ? even : odd)->cells.at[i / 2].ledger, ==, expected[i]);
}

/* A dense run, as from a full pass, or a scatter, as from a catch-up. */
static void change_some(State *state, GRand *random, Cells cells, guint8 *expected)
{
    g_auto(Plan) plan = {0};
    int stride = g_rand_boolean(random) ? 1 : g_rand_int_range(random, 2, 900);
    gsize at = (gsize)g_rand_int_range(random, 0, CELLS);
    for (int left = g_rand_int_range(random, 1, 1200); left > 0 && at < CELLS; left--) {
        cells.at[at].ledger = expected[at];
        expected[at] = (guint8)g_rand_int_range(random, LEDGER_UNSURE, LEDGER_WITHHELD_BY_KEEP_COLUMN + 1);
        plan_add(&plan, expected[at] == LEDGER_PRESENT ? ACTION_PUT : ACTION_REPORT, &cells.at[at],
                 expected[at]);
        at += (gsize)g_rand_int_range(random, 1, stride + 1);
    }
    ledger_confirm(state, &plan, ledger_write_ahead(state, &plan, NULL));
}

static void tidy(State *state, Cells cells, const guint8 *expected)
{
    for (g_autoptr(Batch) bounds = batch_new(); ledger_find_untidy(state, bounds); batch_clear(bounds)) {
        g_autoptr(Batch) kept = batch_new();
        for (gsize i = 0; i < cells.len; i++) {
            cells.at[i].ledger = expected[i];
            if (expected[i] != LEDGER_NONE && cell_compare_places(&cells.at[i], &bounds->cells.at[0]) >= 0 &&
                cell_compare_places(&cells.at[i], &bounds->cells.at[1]) < 0)
                batch_add(kept, &cells.at[i]);
        }
        ledger_replace(state, bounds, kept->cells);
    }
}

static void test_ledger_agrees_with_an_array(void)
{
    g_autoptr(Batch) batch = make_cells();
    for (guint32 seed = 0; seed < 25; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(State) state = state_open(NULL, STATE_TEMPORARY, FALSE, NULL);
        guint8 expected[CELLS] = {0};
        state_begin(state);
        for (int step = 0; step < 20; step++) {
            change_some(state, random, batch->cells, expected);
            if (g_rand_int_range(random, 0, 8) == 0)
                tidy(state, batch->cells, expected);
            assert_ledger_is(state, batch->cells, expected);
        }
        gint64 known = 0;
        for (gsize i = 0; i < CELLS; i++)
            known += expected[i] != LEDGER_NONE;
        ledger_mark_all_untidy(state);
        tidy(state, batch->cells, expected);
        g_assert_cmpint(ledger_count_entries(state), ==, known);
        g_assert_true(state_commit(state, NULL));
    }
}

/* Three batches of a first copy are in flight: one lands, one lands but for a cell, and a kill meets one. */
static void test_only_confirmed_cells_are_present(void)
{
    g_autoptr(Batch) batch = make_cells();
    g_autoptr(State) state = state_open(NULL, STATE_TEMPORARY, FALSE, NULL);
    const gsize third = CELLS / 3;
    Plan plans[3] = {{0}};
    Promise promises[3];
    guint8 expected[CELLS];
    state_begin(state);
    for (gsize p = 0; p < 3; p++) {
        const Cell *first = &batch->cells.at[p * third];
        g_auto(KeyRange) rows = {span_to_bytes(first->row), key_after(first[third - 1].row)};
        for (gsize i = 0; i < third; i++) {
            plan_add(&plans[p], ACTION_PUT, &first[i], LEDGER_PRESENT);
            expected[p * third + i] = p == 1 ? LEDGER_UNSURE : LEDGER_PRESENT;
        }
        promises[p] = ledger_write_ahead(state, &plans[p], &rows);
        g_assert_cmpint(promises[p], !=, NO_PROMISE);
    }
    plans[2].at[700].failed = TRUE;
    expected[2 * third + 700] = LEDGER_UNSURE;
    ledger_confirm(state, &plans[2], promises[2]);
    ledger_confirm(state, &plans[0], promises[0]);
    ledger_recover(state);
    assert_ledger_is(state, batch->cells, expected);
    g_assert_true(state_commit(state, NULL));
    for (gsize p = 0; p < 3; p++)
        plan_clear(&plans[p]);
}

static void test_a_damaged_segment_is_noticed(void)
{
    g_autoptr(Batch) batch = make_cells();
    g_autoptr(State) state = state_open(NULL, STATE_TEMPORARY, FALSE, NULL);
    g_autoptr(GError) error = NULL;
    g_auto(Plan) plan = {0};
    plan_add(&plan, ACTION_EQUAL, batch->cells.at, LEDGER_PRESENT);
    state_begin(state);
    ledger_confirm(state, &plan, NO_PROMISE);
    state_run(state, "UPDATE ledger SET entries = zeroblob(8)");
    ledger_look_up(state, batch->cells, (Cells){0});
    g_assert_false(state_commit(state, &error));
    g_assert_nonnull(strstr(error->message, "damaged"));
}

static void test_the_latest_replaced_cells_are_remembered(void)
{
    g_autoptr(Batch) batch = make_cells();
    g_autoptr(State) state = state_open(NULL, STATE_TEMPORARY, FALSE, NULL);
    const gsize order[] = {0, 1, 2, 0, 3};
    state_begin(state);
    for (gsize i = 0; i < G_N_ELEMENTS(order); i++) {
        Action put = {.replaced = &batch->cells.at[order[i]]};
        replaced_add(state, &(Plan){&put, 1, 1}, 3);
    }
    ledger_look_up(state, (Cells){0}, batch->cells);
    for (gsize i = 0; i < CELLS; i++)
        g_assert_cmpuint(batch->cells.at[i].ledger, ==, i < 4 && i != 1 ? LEDGER_UNSURE : LEDGER_NONE);
    g_assert_true(state_commit(state, NULL));
}

/* Piece 0 starts at the table's beginning, and piece 255 ends at its end. */
static KeyRange piece(int index)
{
    guint8 start = (guint8)index, stop = (guint8)(index + 1);
    return key_range_of((Span){&start, index > 0}, (Span){&stop, index < 255});
}

static void test_ranges_left_are_those_not_finished(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(State) state = state_open(NULL, STATE_TEMPORARY, FALSE, NULL);
    gboolean finished[256] = {FALSE};
    state_begin(state);
    for (int count = 0; count < 256; count++) {
        int index = g_rand_int_range(random, 0, 256);
        while (finished[index])
            index = (index + 1) % 256;
        finished[index] = TRUE;
        g_auto(KeyRange) range = piece(index);
        checkpoint_finish_range(state, &range);

        g_autoptr(GArray) left = checkpoint_ranges_left(state, &(KeyRange){0});
        for (int byte = 0; byte < 256; byte++) {
            int holders = 0;
            for (guint i = 0; i < left->len; i++)
                holders +=
                    key_range_contains(&g_array_index(left, KeyRange, i), (Span){&(guint8){(guint8)byte}, 1});
            g_assert_cmpint(holders, ==, !finished[byte]);
        }
    }
    g_assert_cmpint(state_run(state, "SELECT count(*) FROM finished"), ==, 1);
    g_assert_true(state_commit(state, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/state/ledger-agrees-with-an-array", test_ledger_agrees_with_an_array);
    g_test_add_func("/state/only-confirmed-cells-are-present", test_only_confirmed_cells_are_present);
    g_test_add_func("/state/a-damaged-segment-is-noticed", test_a_damaged_segment_is_noticed);
    g_test_add_func("/state/the-latest-replaced-cells-are-remembered",
                    test_the_latest_replaced_cells_are_remembered);
    g_test_add_func("/state/ranges-left-are-those-not-finished", test_ranges_left_are_those_not_finished);
    return g_test_run();
}
