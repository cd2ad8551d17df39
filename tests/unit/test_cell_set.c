/* REST's cell sets: written, read in any pieces, and damaged. */
#include "backend/rest/cell_set.h"

enum {
    TRIALS = 2000,
};

typedef struct {
    Span left;
    gsize piece_len;
    guint8 *piece;
} Pieces;

/* Each piece is an allocation of its own, so that the sanitizer sees a read past it or after it. */
static gboolean next_piece(gpointer source, Span *out_piece, G_GNUC_UNUSED GError **error)
{
    Pieces *pieces = source;
    gsize len = MIN(pieces->piece_len, pieces->left.len);
    g_free(pieces->piece);
    pieces->piece = g_memdup2(pieces->left.data, len);
    pieces->left = (Span){pieces->left.data + len, pieces->left.len - len};
    *out_piece = (Span){pieces->piece, len};
    return TRUE;
}

static gboolean read_all(Span message, gsize piece_len, gsize part_bytes, Batch *all, GError **error)
{
    g_autofree CellSetReader *reader = g_new(CellSetReader, 1);
    Pieces pieces = {message, piece_len, NULL};
    gboolean read = TRUE;
    for (cell_set_begin(reader, next_piece, &pieces); read && !reader->ended;) {
        g_autoptr(Batch) part = batch_new();
        read = cell_set_read(reader, part_bytes, part, error);
        for (gsize i = 0; i < part->cells.len; i++)
            batch_add_copy(all, &part->cells.at[i]);
    }
    g_free(pieces.piece);
    return read;
}

/* Lengths lie around 128, where a varint grows. */
static Span random_bytes(GRand *random, Batch *batch, gsize least)
{
    gsize len = least + (gsize)g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : 200);
    guint8 *bytes = batch_reserve(batch, len);
    for (gsize i = 0; i < len; i++)
        bytes[i] = g_rand_boolean(random) ? ':' : (guint8)g_rand_int(random);
    return (Span){bytes, len};
}

static Batch *random_cells(GRand *random)
{
    Batch *batch = batch_new();
    Span row = {0};
    for (int count = g_rand_int_range(random, 1, 12); count > 0; count--) {
        row = row.len > 0 && g_rand_boolean(random) ? row : random_bytes(random, batch, 1);
        Cell cell = {.row = row, .family = span_of_text("f"), .type = CELL_PUT};
        cell.qualifier = random_bytes(random, batch, 0);
        cell.value = random_bytes(random, batch, 0);
        cell.timestamp = G_MAXINT64 >> g_rand_int_range(random, 0, 64);
        batch_add(batch, &cell);
    }
    cells_sort(batch->cells);
    return batch;
}

static GByteArray *message_of(Cells cells)
{
    g_autofree const Cell **pointers = g_new(const Cell *, cells.len);
    GByteArray *message = g_byte_array_new();
    for (gsize i = 0; i < cells.len; i++)
        pointers[i] = &cells.at[i];
    cell_set_write(message, pointers, cells.len);
    return message;
}

static void assert_starts_with(Cells all, Cells start)
{
    g_assert_cmpuint(start.len, <=, all.len);
    for (gsize i = 0; i < start.len; i++) {
        const Cell *a = &all.at[i], *b = &start.at[i];
        g_assert_true(cell_compare(a, b) == 0 && span_equal(a->value, b->value));
    }
}

static void test_the_encoding_is_protocol_buffers(void)
{
    static const char expected[] = "\x0a\x10\x0a\x01r\x12\x0b\x12\x03"
                                   "f:q\x18\xac\x02\x22\x01v";
    Cell cell = {span_of_text("r"), span_of_text("f"), span_of_text("q"), span_of_text("v"),
                 .timestamp = 300};
    g_autoptr(GByteArray) message = message_of((Cells){&cell, 1});
    g_assert_cmpmem(message->data, message->len, expected, sizeof expected - 1);
}

static void test_cells_come_back_from_any_pieces(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (gsize trial = 0; trial < TRIALS; trial++) {
        g_autoptr(Batch) sent = random_cells(random), read = batch_new();
        g_autoptr(GByteArray) message = message_of(sent->cells);
        g_assert_true(read_all((Span){message->data, message->len}, 1 + trial % 300,
                               trial % 2 == 0 ? G_MAXSIZE : trial, read, NULL));
        g_assert_cmpuint(read->cells.len, ==, sent->cells.len);
        assert_starts_with(sent->cells, read->cells);
    }
}

/* A set that ends between two rows is a short page, which does no harm. */
static void test_a_cut_message_never_passes_for_a_shorter_row(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < TRIALS / 100; trial++) {
        g_autoptr(Batch) sent = random_cells(random);
        g_autoptr(GByteArray) message = message_of(sent->cells);
        for (gsize len = 1; len < message->len; len++) {
            g_autoptr(Batch) read = batch_new();
            gboolean passed = read_all((Span){message->data, len}, 64, G_MAXSIZE, read, NULL);
            assert_starts_with(sent->cells, read->cells);
            g_assert_true(!passed || !cell_same_row(batch_last(read), &sent->cells.at[read->cells.len]));
        }
    }
}

static void test_damage_gives_an_error_or_legal_cells(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int refused = 0;
    for (int trial = 0; trial < TRIALS * 5; trial++) {
        g_autoptr(Batch) sent = random_cells(random), read = batch_new();
        g_autoptr(GByteArray) message = message_of(sent->cells);
        g_autoptr(GError) error = NULL;
        for (int hits = 1 + trial % 8; hits > 0; hits--)
            message->data[g_rand_int(random) % message->len] = (guint8)g_rand_int(random);
        refused += !read_all((Span){message->data, message->len}, 50, G_MAXSIZE, read, &error);
        g_assert_true(error == NULL || error_is(error, FERRY_ERROR_GARBLED));
        for (const Cell *cell = read->cells.at; read->cells.len > 0 && cell <= batch_last(read); cell++) {
            g_assert_true(cell->row.len > 0 && cell->family.len > 0 && cell->timestamp >= 0);
            g_assert_true(cell == read->cells.at || span_compare(cell[-1].row, cell->row) <= 0);
        }
    }
    g_assert_cmpint(refused, >, TRIALS / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cell-set/the-encoding-is-protocol-buffers", test_the_encoding_is_protocol_buffers);
    g_test_add_func("/cell-set/cells-come-back-from-any-pieces", test_cells_come_back_from_any_pieces);
    g_test_add_func("/cell-set/a-cut-message-never-passes-for-a-shorter-row",
                    test_a_cut_message_never_passes_for_a_shorter_row);
    g_test_add_func("/cell-set/damage-gives-an-error-or-legal-cells",
                    test_damage_gives_an_error_or_legal_cells);
    return g_test_run();
}
