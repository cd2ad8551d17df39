/* Keys, spellings, units, prints and selections. */
#include "core/error.h"
#include "core/print_map.h"
#include "core/selection.h"
#include "core/units.h"

enum {
    TRIALS = 20000,
};

/* From few byte values, so that keys share prefixes and hit the edges. */
static GBytes *random_key(GRand *random)
{
    static const guint8 bytes[] = {0x00, 0x01, '\\', 'x', '0', 0x7F, 0x80, 0xFE, 0xFF};
    gsize len = (gsize)g_rand_int_range(random, 0, 12);
    guint8 *key = g_malloc(len);
    for (gsize i = 0; i < len; i++)
        key[i] = bytes[g_rand_int_range(random, 0, G_N_ELEMENTS(bytes))];
    return g_bytes_new_take(key, len);
}

static void test_escaping_round_trips(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GBytes) key = random_key(random);
        g_autofree char *text = span_escape(span_of_bytes(key));
        g_autoptr(GBytes) back = span_unescape(text, NULL);
        g_assert_true(g_str_is_ascii(text) && g_bytes_equal(key, back));
    }
    const char *const wrong[] = {"a\\", "\\x4", "\\n", "\\xGG"};
    for (gsize i = 0; i < G_N_ELEMENTS(wrong); i++)
        g_assert_null(span_unescape(wrong[i], NULL));
}

static void test_terminal_text_is_harmless(void)
{
    g_autofree char *line = text_printable("a\033[2J\n\xC2\x9B\xFF\xC3\xA9");
    g_assert_cmpstr(line, ==, "a\\x1B[2J\\x0A\\x9B\xEF\xBF\xBD\xC3\xA9");
}

static void test_key_arithmetic(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GBytes) first = random_key(random), second = random_key(random);
        Span a = span_of_bytes(first), b = span_of_bytes(second);
        g_autoptr(GBytes) middle = key_between(a, b), after = key_after(a);
        g_auto(KeyRange) prefixed = key_range_of_prefix(a);
        gboolean has_prefix = b.len >= a.len && span_equal((Span){b.data, a.len}, a);
        g_assert_cmpint(key_range_contains(&prefixed, b), ==, has_prefix);
        g_assert_cmpint(key_before_stop(b, span_of_bytes(after)), ==, span_compare(b, a) <= 0);
        g_assert_cmpint(middle != NULL, ==, span_compare(a, b) < 0);
        if (middle != NULL) {
            g_assert_true(span_compare(a, span_of_bytes(middle)) < 0 &&
                          span_compare(span_of_bytes(middle), b) <= 0);
            double fraction = key_fraction(a, b, span_of_bytes(middle));
            g_assert_true(fraction > 0.3 && fraction <= 1);
        }
    }
}

static void test_the_longest_key_has_a_legal_successor(void)
{
    g_autofree char *key = g_strnfill(ROW_KEY_MAX, 'k');
    g_autoptr(GBytes) after = key_after(span_of_text(key));
    key[ROW_KEY_MAX - 1] = 'l';
    g_assert_true(span_equal(span_of_bytes(after), span_of_text(key)));
    memset(key, 0xFF, ROW_KEY_MAX);
    g_autoptr(GBytes) none = key_after(span_of_text(key));
    g_assert_cmpuint(g_bytes_get_size(none), ==, 0);
}

static void test_times_and_sizes(void)
{
    const gint64 now = 1700000000000;
    const struct {
        const char *text;
        gint64 ms;
    } times[] = {{"1622476800000", 1622476800000},
                 {"2021-05-31T16:00:00Z", 1622476800000},
                 {"2021-06-01T00:00:00+08:00", 1622476800000},
                 {"2021-05-31 16:00", 1622476800000},
                 {"2021-05-31", 1622419200000},
                 {"90s", now - 90000},
                 {"2y", now - 63115200000},
                 {"99y", 0},
                 {"6M", -1},
                 {"31/05/2021", -1},
                 {"-5", -1},
                 {"", -1},
                 {"1e3", -1}};
    for (gsize i = 0; i < G_N_ELEMENTS(times); i++) {
        gint64 ms;
        g_assert_cmpint(parse_time(times[i].text, now, &ms, NULL) ? ms : -1, ==, times[i].ms);
    }
    const struct {
        const char *text;
        gint64 bytes;
    } sizes[] = {{"512", 512}, {"20MB", 20971520}, {"1.5 g", 1610612736},
                 {"1,5G", -1}, {"MB", -1},         {"9999999999TB", -1}};
    for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++) {
        gint64 bytes;
        g_assert_cmpint(parse_size(sizes[i].text, &bytes, NULL) ? bytes : -1, ==, sizes[i].bytes);
    }
}

static Cell cell_of(const char *row, const char *family, const char *qualifier, const char *value)
{
    return (Cell){span_of_text(row),   span_of_text(family), span_of_text(qualifier),
                  span_of_text(value), .timestamp = 7,       .type = CELL_PUT};
}

static void test_prints(void)
{
    Cell cells[] = {cell_of("r", "f", "q", "v"), cell_of("rf", "", "q", "v"), cell_of("r", "f", "qv", ""),
                    cell_of("r", "f", "q", "v"), cell_of("r", "f", "q", "")};
    cell_shed_value(&cells[3]);
    cells[4].type = CELL_DELETE_VERSION;
    cells_fingerprint((Cells){cells, G_N_ELEMENTS(cells)});
    /* Job states hold prints, so this value must never change. */
    g_assert_cmphex(cells[0].print, ==, 0xDEB3C11DD5983C18);
    g_assert_true(cells[0].print != cells[1].print && cells[0].print != cells[2].print);
    g_assert_cmphex(cells[3].print, ==, cells[0].print);
    g_assert_cmphex(cell_marker_print(&cells[0]), ==, cells[4].print);
}

static void test_print_map_agrees_with_an_array(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_auto(PrintMap) map = {0};
    guint8 states[1000] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        guint64 index = (guint64)g_rand_int_range(random, 0, G_N_ELEMENTS(states)), print = (index + 1) << 8;
        g_assert_cmpuint(print_map_get(&map, print), ==, states[index]);
        states[index] = (guint8)g_rand_int_range(random, 0, 8);
        print_map_set(&map, print, states[index]);
    }
}

static char *describe(Cells cells)
{
    GString *text = g_string_new(NULL);
    for (gsize i = 0; i < cells.len; i++)
        g_string_append_printf(text, "%.*s:%.*s/%d ", (int)cells.at[i].family.len,
                               (const char *)cells.at[i].family.data, (int)cells.at[i].qualifier.len,
                               (const char *)cells.at[i].qualifier.data, cells.at[i].type);
    return g_strchomp(g_string_free(text, FALSE));
}

static Batch *sample_row(void)
{
    Batch *batch = batch_new();
    Cell cells[] = {cell_of("r", "f", "", ""), cell_of("r", "f", "a", "1"), cell_of("r", "f", "b", "2"),
                    cell_of("r", "f", "c", "3")};
    cells[0].type = CELL_DELETE_FAMILY;
    for (gsize i = 0; i < G_N_ELEMENTS(cells); i++)
        batch_add_copy(batch, &cells[i]);
    return batch;
}

static void test_renaming_sorts_and_sets_collisions_aside(void)
{
    g_autoptr(Selection) selection = selection_new();
    g_autoptr(Batch) batch = sample_row();
    g_autoptr(GArray) collided = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_assert_true(selection_parse_renames(selection, "f=g, f:c=e:z, f:a=g:b", NULL));
    selection_rename(selection, batch, collided);
    g_autofree char *landed = describe(batch->cells);
    g_autofree char *aside = describe((Cells){(Cell *)(gpointer)collided->data, collided->len});
    g_assert_cmpstr(landed, ==, "e:z/12 e:z/4 g:/14 g:b/12 g:b/4");
    g_assert_cmpstr(aside, ==, "f:b/4");

    Span family;
    Cell left_behind = cell_of("r", "g", "c", ""), moved = cell_of("r", "e", "z", "");
    g_assert_false(selection_covers(selection, &left_behind, &family));
    g_assert_true(selection_covers(selection, &moved, &family) && span_equal(family, span_of_text("f")));
}

static void test_a_family_marker_spares_unselected_columns(void)
{
    g_autoptr(Selection) selection = selection_new();
    g_autoptr(Batch) batch = sample_row();
    g_assert_true(selection_parse_columns(selection, "f:b", NULL));
    selection_narrow_raw(selection, batch);
    g_autofree char *left = describe(batch->cells);
    g_assert_cmpstr(left, ==, "f:b/12 f:b/4");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/escaping-round-trips", test_escaping_round_trips);
    g_test_add_func("/core/terminal-text-is-harmless", test_terminal_text_is_harmless);
    g_test_add_func("/core/key-arithmetic", test_key_arithmetic);
    g_test_add_func("/core/the-longest-key-has-a-legal-successor",
                    test_the_longest_key_has_a_legal_successor);
    g_test_add_func("/core/times-and-sizes", test_times_and_sizes);
    g_test_add_func("/core/prints", test_prints);
    g_test_add_func("/core/print-map-agrees-with-an-array", test_print_map_agrees_with_an_array);
    g_test_add_func("/core/renaming-sorts-and-sets-collisions-aside",
                    test_renaming_sorts_and_sets_collisions_aside);
    g_test_add_func("/core/a-family-marker-spares-unselected-columns",
                    test_a_family_marker_spares_unselected_columns);
    return g_test_run();
}
