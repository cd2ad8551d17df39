/* Codecs, file formats and the sorting of files, against plain arrays of random cells. */
#include "core/standing.h"
#include "engine/files/runs.h"
#include "engine/files/sieve.h"
#include "format/text/cell_list.h"
#include "format/text/value_type.h"

/* Few distinct short values, so that keys repeat, and the bytes that text formats care about. */
static Span random_bytes(GRand *random, Batch *batch, int least, int most)
{
    static const char special[] = "\0\t\n\r\",\\x=- \xC3\xA9\xEF\xBB\xBF\xFF";
    Span bytes = {NULL, (gsize)g_rand_int_range(random, least, most + 1)};
    guint8 *at = batch_reserve(batch, bytes.len);
    for (gsize i = 0; i < bytes.len; i++)
        at[i] = most < 10 || g_rand_boolean(random)
                    ? (guint8)special[g_rand_int(random) % (sizeof special - 1)]
                    : (guint8)g_rand_int(random);
    bytes.data = at;
    return bytes;
}

static Batch *random_cells(GRand *random, int count, int value_bytes)
{
    Batch *batch = batch_new();
    Span row = {0};
    for (int i = 0; i < count; i++) {
        row = i == 0 || g_rand_boolean(random) ? random_bytes(random, batch, 1, 2) : row;
        Cell cell = {.row = row,
                     .family = span_of_text(g_rand_boolean(random) ? "f" : "g"),
                     .timestamp = g_rand_int(random) % 50 == 0 ? G_MAXINT64 - 1 : g_rand_int(random) % 6,
                     .type =
                         g_rand_int(random) % 6 > 0 ? CELL_PUT : (guint8)(8 + 2 * (g_rand_int(random) % 4))};
        if (!cell_is_family_marker(&cell))
            cell.qualifier = random_bytes(random, batch, 0, 1);
        if (!cell_is_marker(&cell))
            cell.value = random_bytes(random, batch, 0, value_bytes);
        batch_add(batch, &cell);
    }
    return batch;
}

static int compare_cells(gconstpointer a, gconstpointer b)
{
    return cell_compare(a, b);
}

static gboolean add_to_batch(gpointer key, G_GNUC_UNUSED gpointer value, gpointer batch)
{
    batch_add_copy(batch, key);
    return FALSE;
}

/* In order, with the last of each key. */
static Batch *settled(Cells cells)
{
    g_autoptr(GTree) tree = g_tree_new(compare_cells);
    Batch *batch = batch_new();
    for (gsize i = 0; i < cells.len; i++)
        g_tree_replace(tree, &cells.at[i], NULL);
    g_tree_foreach(tree, add_to_batch, batch);
    return batch;
}

static void assert_same_cells(Cells actual, Cells expected)
{
    g_assert_cmpuint(actual.len, ==, expected.len);
    for (gsize i = 0; i < actual.len; i++) {
        g_assert_cmpint(cell_compare(&actual.at[i], &expected.at[i]), ==, 0);
        g_assert_true(span_equal(actual.at[i].value, expected.at[i].value));
        g_assert_cmpint(actual.at[i].ttl, ==, expected.at[i].ttl);
    }
}

static void append_copies(Batch *batch, Cells cells)
{
    for (gsize i = 0; i < cells.len; i++)
        batch_add_copy(batch, &cells.at[i]);
}

static GString *encode(const FileFormat *format, WriteSettings settings, Cells cells, GRand *random)
{
    GString *out = g_string_new(NULL);
    gpointer encoder = format->begin(&settings, NULL, out);
    while (cells.len > 0)
        format->encode(encoder, cells_take(&cells, 1 + g_rand_int(random) % cells.len), out);
    format->end(encoder, out);
    return out;
}

typedef struct {
    CellFile file;
    Span left;
    GRand *random;
} MemoryFile;

/* In pieces of any size, as from a pipe. */
static gssize pull_from_memory(FileReader *reader, guint8 *buffer, gsize len, G_GNUC_UNUSED GError **error)
{
    MemoryFile *memory = (MemoryFile *)reader;
    gsize most = 1 + g_rand_int(memory->random) % (g_rand_boolean(memory->random) ? 7 : len);
    Span part = {0};
    take_span(&memory->left, MIN(most, memory->left.len), &part);
    return put_span(buffer, part) - buffer;
}

static Batch *decode(const FileFormat *format, Span bytes, GRand *random, GError **error)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(Batch) all = batch_new(), chunk = batch_new();
    ReadSettings settings = {.format = (char *)format->name, .types = types};
    MemoryFile memory = {
        {.reader = {.path = "memory", .pull = pull_from_memory}, .settings = &settings}, bytes, random};
    gboolean going = cell_file_open(&memory.file, error);
    while (going && (going = cell_file_read(&memory.file, chunk, error)) && chunk->cells.len > 0)
        append_copies(all, chunk->cells);
    cell_file_clear(&memory.file);
    return going ? g_steal_pointer(&all) : NULL;
}

static void check_round_trips(const FileFormat *format, WriteSettings settings, GRand *random)
{
    for (int round = 0; round < 5; round++) {
        g_autoptr(Batch) made = random_cells(random, round == 1 ? 30 : round * 20, round == 1 ? 90000 : 40);
        g_autoptr(Batch) cells = settled(made->cells);
        g_autoptr(GError) error = NULL;
        for (gsize i = 0; !format->is_text && i < cells->cells.len; i += 7)
            cells->cells.at[i].ttl = (gint64)i << 30;
        g_autoptr(GString) bytes = encode(format, settings, cells->cells, random);
        g_autoptr(Batch) back = decode(format, span_of_buffer(bytes), random, &error);
        g_assert_no_error(error);
        assert_same_cells(back->cells, cells->cells);
    }
}

static void test_round_trips(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    check_round_trips(&sequence_format, (WriteSettings){0}, random);
    for (const Codec *codec = codecs; codec->name != NULL; codec++) {
        check_round_trips(&sequence_format, (WriteSettings){codec, FALSE, FALSE}, random);
        check_round_trips(&sequence_format, (WriteSettings){codec, TRUE, FALSE}, random);
    }
    for (const FileFormat **text = (const FileFormat *[]){&tsv_format, &csv_format, &json_lines_format, NULL};
         *text != NULL; text++) {
        check_round_trips(*text, (WriteSettings){0}, random);
        check_round_trips(*text, (WriteSettings){codec_named("gzip"), FALSE, FALSE}, random);
    }
}

/* Only a cut between two records can pass, and then for exactly the rows before it. */
static void test_cut_sequence_files(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Batch) made = random_cells(random, 12, 10), cells = settled(made->cells);
    for (int way = 0; way < 3; way++) {
        WriteSettings settings = {way > 0 ? codec_named("snappy") : NULL, way == 1, FALSE};
        g_autoptr(GString) bytes = encode(&sequence_format, settings, cells->cells, random);
        gsize passed = 0;
        for (gsize len = 0; len < bytes->len; len++) {
            g_autoptr(GError) error = NULL;
            g_autoptr(Batch) back =
                decode(&sequence_format, (Span){(guint8 *)bytes->str, len}, random, &error);
            if (back == NULL) {
                g_assert_true(g_str_has_prefix(error->message, "memory, at offset "));
                continue;
            }
            g_assert_cmpuint(back->cells.len, >=, passed++);
            g_assert_cmpuint(back->cells.len, <, cells->cells.len);
            assert_same_cells(back->cells, (Cells){cells->cells.at, back->cells.len});
        }
    }
}

static void test_a_cell_that_no_line_holds(void)
{
    gsize len = 20 << 20;
    g_autofree guint8 *value = g_malloc0(len);
    g_assert_true(cell_list_fits(&(Cell){.value = {value, len / 2}}));
    g_assert_false(cell_list_fits(&(Cell){.value = {value, len}}));
    g_assert_true(cell_list_fits(&(Cell){.value = {memset(value, 'a', len), len}}));
}

static void test_codec_limits(void)
{
    g_autofree guint8 *zeros = g_malloc0(1 << 20);
    for (const Codec *codec = codecs; codec->name != NULL; codec++) {
        g_autoptr(GString) packed = g_string_new(NULL), out = g_string_new(NULL);
        codec->compress((Span){zeros, 1 << 20}, packed);
        g_assert_false(codec->expand(span_of_buffer(packed), out, 1000));
        g_assert_cmpuint(out->len, <, 1 << 18);
        g_assert_false(codec->expand((Span){(guint8 *)packed->str, packed->len - 1},
                                     g_string_truncate(out, 0), 1 << 20));
        g_assert_true(codec->expand(span_of_buffer(packed), g_string_truncate(out, 0), 1 << 20));
        g_assert_cmpmem(out->str, out->len, zeros, 1 << 20);
    }
}

static Batch *read_from(const Runs *runs, Span row)
{
    g_autoptr(Cursor) cursor = cursor_new(runs, 0, runs->layers->len);
    Batch *all = batch_new();
    Cells cells = {.len = 1};
    g_assert_true(cursor_seek(cursor, row, NULL));
    while (cells.len > 0) {
        g_assert_true(cursor_next(cursor, &cells, NULL));
        append_copies(all, cells);
    }
    return all;
}

/* With so little memory that the runs take two rounds of merging, and with plenty. */
static void test_sorting(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GCancellable) stop = g_cancellable_new();
    for (gsize memory = 1; memory < 1 << 26; memory <<= 5) {
        g_autoptr(Batch) made = random_cells(random, 9000, 200), expected = settled(made->cells);
        g_autoptr(Runs) runs = runs_new(NULL, g_get_tmp_dir(), stop);
        g_autoptr(Sorter) sorter = sorter_new(runs, memory);
        for (Cells left = made->cells; left.len > 0;) {
            gsize count = 1 + g_rand_int(random) % 12;
            g_assert_true(sorter_add(sorter, cells_take(&left, MIN(count, left.len)), NULL));
        }
        g_assert_true(sorter_flush(sorter, NULL) && runs_settle(runs, NULL));
        g_assert_cmpuint(runs->layers->len, <=, 32);
        for (int i = 0; i < 6; i++) {
            Span row = random_bytes(random, made, i > 0, i > 0 ? 2 : 0);
            g_autoptr(Batch) found = read_from(runs, row);
            Cells rest = expected->cells;
            cells_take_before(&rest, row);
            assert_same_cells(found->cells, rest);
        }
    }
}

static void test_sieve_agrees_with_standing(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(Schema) schema = schema_new();
    g_autoptr(Batch) made = random_cells(random, 40000, 0), batch = settled(made->cells);
    Sieve sieve = {0};
    family_set(schema_add_family(schema, span_of_text("f")), "VERSIONS", "2");
    cells_judge(batch->cells, schema, 0);
    for (gint64 since = 0; since < 4; since++) {
        Query query = {.since = since, .until = since == 0 ? G_MAXINT64 : 5, .versions = 4 - since};
        gint64 given = 0;
        sieve_start(&sieve, &query, schema);
        for (const Cell *cell = batch->cells.at; cell <= batch_last(batch); cell++) {
            given = cell > batch->cells.at && cell_compare_places(cell - 1, cell) == 0 ? given : 0;
            gboolean expected = cell->standing == STANDING_VISIBLE && cell->timestamp >= query.since &&
                                cell->timestamp < query.until && given++ < query.versions;
            g_assert_cmpint(sieve_passes(&sieve, cell), ==, expected);
        }
    }
    sieve_clear(&sieve);
}

/* NULL where the text is no such value. */
static void test_value_types(void)
{
    static const char *const cases[][3] = {
        {"int", " -2 ", "\\xFF\\xFF\\xFF\\xFE"},
        {"int", "5.0", "\\x00\\x00\\x00\\x05"},
        {"int", "+007", "\\x00\\x00\\x00\\x07"},
        {"int", "2147483648", NULL},
        {"int", "5.5", NULL},
        {"int", "1.000", NULL},
        {"int", "1,000", NULL},
        {"int", "", NULL},
        {"short", "-32768", "\\x80\\x00"},
        {"long", "9007199254740993", "\\x00 \\x00\\x00\\x00\\x00\\x00\\x01"},
        {"long", "9223372036854775808", NULL},
        {"double", "5", "@\\x14\\x00\\x00\\x00\\x00\\x00\\x00"},
        {"double", "NaN", "\\x7F\\xF8\\x00\\x00\\x00\\x00\\x00\\x00"},
        {"double", "1e999", NULL},
        {"double", "0x10", NULL},
        {"double", "4,5", NULL},
        {"float", "1.00000017881393421514957253748434595763683319091796875001", "?\\x80\\x00\\x01"},
        {"float", "1e39", NULL},
        {"boolean", "TRUE", "\\xFF"},
        {"boolean", "0", "\\x00"},
        {"boolean", "maybe", NULL},
        {"hex", "00fF41", "\\x00\\xFFA"},
        {"hex", "abc", NULL},
        {"base64", "aGk=", "hi"},
        {"base64", "a$k=", NULL},
    };
    g_autoptr(Batch) batch = batch_new();
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        Span bytes;
        gboolean converted =
            value_type_named(cases[i][0], NULL)->convert(span_of_text(cases[i][1]), batch, &bytes);
        g_autofree char *spelt = converted ? span_escape(bytes) : NULL;
        g_assert_cmpstr(spelt, ==, cases[i][2]);
    }
}

static void test_manifest_round_trip(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Batch) bytes = batch_new();
    g_autoptr(Manifest) manifest = manifest_new();
    manifest->id = g_strdup("id");
    manifest->source = g_strdup("t of cluster c");
    manifest->address = g_strdup("thrift://old/t");
    manifest->format = g_strdup("seq");
    manifest->selection = selection_new();
    manifest->selection->rows = key_range_of_prefix(random_bytes(random, bytes, 20, 20));
    g_assert_true(selection_parse_columns(manifest->selection, "f:,f:\\xFF,g", NULL) &&
                  selection_parse_renames(manifest->selection, "g=h,f:=f:a", NULL));
    manifest->schema = schema_new();
    family_set(schema_add_family(manifest->schema, span_of_text("f\xC3")), "VERSIONS", "7");
    g_hash_table_insert(manifest->schema->attributes, g_strdup("a\\b"), g_strdup("\xFF\n"));
    for (gint64 i = 0; i < 20; i++) {
        ManifestPart part = {g_strdup("part"), i << 40, i, (guint64)g_rand_int(random) << 32};
        g_array_append_val(manifest->parts, part);
        g_ptr_array_add(manifest->split_keys, span_to_bytes(random_bytes(random, bytes, 1, 30)));
        manifest->load.cells += i;
    }
    g_autoptr(json_t) written = manifest_to_json(manifest);
    g_autofree char *text = json_dumps(written, 0);
    g_autoptr(Manifest) back = manifest_parse(span_of_text(text), NULL);
    g_autoptr(json_t) again = manifest_to_json(back);
    g_assert_true(json_equal(written, again));
    g_assert_cmpint(schema_retention(back->schema, span_of_text("f\xC3")).versions, ==, 7);
    g_assert_cmpstr(g_hash_table_lookup(back->schema->attributes, "a\\b"), ==, "\xFF\n");
    g_assert_true(g_bytes_equal(back->split_keys->pdata[19], manifest->split_keys->pdata[19]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/files/round-trips", test_round_trips);
    g_test_add_func("/files/cut-sequence-files", test_cut_sequence_files);
    g_test_add_func("/files/codec-limits", test_codec_limits);
    g_test_add_func("/files/line-limit", test_a_cell_that_no_line_holds);
    g_test_add_func("/files/sorting", test_sorting);
    g_test_add_func("/files/sieve", test_sieve_agrees_with_standing);
    g_test_add_func("/files/value-types", test_value_types);
    g_test_add_func("/files/manifest", test_manifest_round_trip);
    return g_test_run();
}
