/* HFiles: what is written is read back, and damage is refused. tests/integration has HBase judge them. */
#include "core/batch.h"
#include "format/hfile/reader.h"
#include "format/hfile/writer.h"

#include <glib/gstdio.h>

#include <glib/gstdio.h>

static Span random_bytes(GRand *random, Batch *batch, gint least, gint most)
{
    gsize len = (gsize)g_rand_int_range(random, least, most + 1);
    guint8 *bytes = batch_reserve(batch, len);
    for (gsize i = 0; i < len; i++)
        bytes[i] = (guint8)(g_rand_int_range(random, 0, 3) * 127);
    return (Span){bytes, len};
}

static Batch *random_cells(GRand *random, gint count, gint longest_row)
{
    static const CellType types[] = {CELL_PUT,           CELL_PUT,           CELL_DELETE_VERSION,
                                     CELL_DELETE_COLUMN, CELL_DELETE_FAMILY, CELL_DELETE_FAMILY_VERSION};
    Batch *batch = batch_new();
    for (gint i = 0; i < count; i++) {
        Cell cell = {.row = random_bytes(random, batch, 1, longest_row),
                     .family = span_of_text("family"),
                     .value = random_bytes(random, batch, 0, i % 100 == 0 ? 20000 : 20),
                     .timestamp = g_rand_boolean(random) ? g_rand_int_range(random, 0, 3) : G_MAXINT64 - 1,
                     .ttl = g_rand_int_range(random, 0, 2) * 1000,
                     .type = (guint8)types[g_rand_int_range(random, 0, G_N_ELEMENTS(types))]};
        if (!cell_is_family_marker(&cell))
            cell.qualifier = random_bytes(random, batch, 0, 2);
        batch_add(batch, &cell);
    }
    cells_sort(batch->cells);
    gsize kept = 1;
    for (gsize i = 1; i < batch->cells.len; i++) {
        if (cell_compare(&batch->cells.at[i], &batch->cells.at[kept - 1]) != 0)
            batch->cells.at[kept++] = batch->cells.at[i];
    }
    batch->cells.len = kept;
    return batch;
}

static GString *write_file(Cells cells, const HFileStyle *style)
{
    g_autoptr(HFileWriter) writer = hfile_writer_new(style);
    GString *file = g_string_new(NULL);
    for (gsize i = 0; i < cells.len; i++)
        g_assert_true(hfile_writer_add(writer, &cells.at[i], file, NULL));
    hfile_writer_finish(writer, file);
    return file;
}

static char *folder;

static Batch *read_file(Span bytes, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "file", NULL);
    g_assert_true(g_file_set_contents_full(path, (const char *)bytes.data, (gssize)bytes.len, 0, 0600, NULL));
    g_autoptr(FileStore) store = local_store_new(NULL);
    g_auto(FileReader) file = {.store = store, .path = path};
    g_autoptr(HFileReader) reader = hfile_reader_open(&file, (gint64)bytes.len, error);
    g_autoptr(Batch) batch = batch_new();
    for (const Cell *cell; reader != NULL && hfile_reader_next(reader, &cell, error);) {
        if (cell == NULL)
            return g_steal_pointer(&batch);
        batch_add_copy(batch, cell);
    }
    return NULL;
}

static void assert_same(Cells actual, Cells expected)
{
    g_assert_cmpuint(actual.len, ==, expected.len);
    for (gsize i = 0; i < actual.len; i++) {
        g_assert_cmpint(cell_compare(&actual.at[i], &expected.at[i]), ==, 0);
        g_assert_true(span_equal(actual.at[i].value, expected.at[i].value));
        g_assert_cmpint(actual.at[i].ttl, ==, expected.at[i].ttl);
    }
}

static void test_round_trip(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint round = 0; round < 72; round++) {
        HFileStyle style = {compression_numbered(round % 6 + 1), (gsize)1 << g_rand_int_range(random, 6, 17),
                            (BloomKind)(round / 6 % 4), 2};
        /* Long keys in small blocks make leaves in the index. */
        g_autoptr(Batch) cells =
            random_cells(random, g_rand_int_range(random, 1, 300), round % 5 == 0 ? 9000 : 4);
        g_autoptr(GString) file = write_file(cells->cells, &style);
        g_autoptr(GError) error = NULL;
        g_autoptr(Batch) read = read_file(span_of_buffer(file), &error);
        g_assert_no_error(error);
        assert_same(read->cells, cells->cells);
    }
}

static void test_damage_is_refused_or_harmless(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Batch) cells = random_cells(random, 60, 4);
    guint refusals = 0, rounds = 600;
    for (guint round = 0; round < rounds; round++) {
        HFileStyle style = {compression_named(round % 2 == 0 ? "NONE" : "LZ4"), 256, BLOOM_ROW, 0};
        g_autoptr(GString) file = write_file(cells->cells, &style);
        gsize at = (gsize)g_rand_int_range(random, 0, (gint32)file->len - TRAILER_BYTES + 100);
        if (round % 10 == 0)
            file->len = at;
        else
            ((guint8 *)file->str)[at] ^= (guint8)(1 << g_rand_int_range(random, 0, 8));
        g_autoptr(GError) error = NULL;
        g_autoptr(Batch) read = read_file(span_of_buffer(file), &error);
        if (read != NULL)
            assert_same(read->cells, cells->cells);
        else
            g_assert_error(error, FERRY_ERROR, FERRY_ERROR_REFUSED);
        refusals += read == NULL;
    }
    g_assert_cmpuint(refusals, >, rounds * 9 / 10);
}

static void test_writer_refuses_what_a_server_would_not(void)
{
    const Cell first = {span_of_text("b"), span_of_text("f"), span_of_text("q"), .timestamp = 5,
                        .type = CELL_PUT};
    Cell wrong[] = {first, first, first, first, first, first, first, first};
    wrong[1].row = span_of_text("a");
    wrong[2].qualifier = span_of_text("p");
    wrong[3].timestamp = 6;
    wrong[4].type = CELL_DELETE_VERSION;
    wrong[5].family = span_of_text("g");
    wrong[6].timestamp = -1;
    wrong[7].row = span_of_text("c");
    wrong[7].timestamp = G_MAXINT64;
    for (gsize i = 0; i < 2 * G_N_ELEMENTS(wrong); i++) {
        HFileStyle style = hfile_style_of(NULL);
        style.block_bytes = i % 2 == 0 ? 1 : style.block_bytes;
        g_autoptr(HFileWriter) writer = hfile_writer_new(&style);
        g_autoptr(GString) out = g_string_new(NULL);
        g_assert_true(hfile_writer_add(writer, &first, out, NULL));
        g_assert_false(hfile_writer_add(writer, &wrong[i / 2], out, NULL));
    }
}

static void test_reader_refuses_blocks_out_of_order(void)
{
    Cell cells[] = {{span_of_text("a"), span_of_text("f"), .type = CELL_PUT},
                    {span_of_text("b"), span_of_text("f"), .type = CELL_PUT},
                    {span_of_text("c"), span_of_text("f"), .type = CELL_PUT}};
    g_autoptr(GString) file =
        write_file((Cells){cells, 3}, &(HFileStyle){compression_named("NONE"), 1, BLOOM_NONE, 0});
    gsize size;
    g_assert_true(block_measure(span_of_buffer(file), &size, NULL));
    g_autofree char *first = g_memdup2(file->str, size);
    memcpy(file->str, file->str + size, size);
    memcpy(file->str + size, first, size);
    g_autoptr(GError) error = NULL;
    g_assert_null(read_file(span_of_buffer(file), &error));
    g_assert_nonnull(strstr(error->message, "out of order"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("hbferry-hfile-XXXXXX", NULL);
    g_test_add_func("/hfile/round-trip", test_round_trip);
    g_test_add_func("/hfile/damage-is-refused-or-harmless", test_damage_is_refused_or_harmless);
    g_test_add_func("/hfile/writer-refuses-what-a-server-would-not",
                    test_writer_refuses_what_a_server_would_not);
    g_test_add_func("/hfile/reader-refuses-blocks-out-of-order", test_reader_refuses_blocks_out_of_order);
    int status = g_test_run();
    g_autofree char *path = g_build_filename(folder, "file", NULL);
    g_remove(path);
    g_rmdir(folder);
    g_free(folder);
    return status;
}
