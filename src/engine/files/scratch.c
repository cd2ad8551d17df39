/* The nameless file that holds sorted runs, and goes with the process. */
#include "core/units.h"
#include "engine/files/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BEST_LIKELY_RATIO 0.05

enum {
    PIECE_BYTES = 64 * 1024,
    /* Where compressing a piece saves less than a tenth, so many of the next are stored as they are. */
    PIECES_BETWEEN_TRIES = 15,
    MOST_CELL_OVERHEAD = 5 * VARINT_MOST_BYTES + 1,
};

static inline guint8 *put_sized(guint8 *at, Span bytes)
{
    return put_span(put_varint(at, bytes.len), bytes);
}

static inline Span take_sized(Span *from)
{
    guint64 len = 0;
    Span bytes = {0};
    take_varint(from, &len);
    take_span(from, len, &bytes);
    return bytes;
}

/* The row's key, the number of cells, and each cell's other parts. */
void scratch_encode(Cells row, GString *out)
{
    guint8 *at = put_sized(buffer_room(out, row.at->row.len + MOST_CELL_OVERHEAD), row.at->row);
    buffer_end_at(out, put_varint(at, row.len));
    for (const Cell *cell = row.at; cell < row.at + row.len; cell++) {
        at = buffer_room(out, cell_size(cell) + MOST_CELL_OVERHEAD);
        at = put_sized(put_sized(put_sized(at, cell->family), cell->qualifier), cell->value);
        at = put_varint(put_varint(at, (guint64)cell->timestamp), (guint64)cell->ttl);
        buffer_end_at(out, put_varint(at, cell->type));
    }
}

Span scratch_row(const guint8 *encoded)
{
    return take_sized(&(Span){encoded, ROW_KEY_MAX + VARINT_MOST_BYTES});
}

void scratch_decode(Span encoded, Batch *batch)
{
    for (guint64 count = 0, timestamp = 0, ttl = 0, type = 0; encoded.len > 0;) {
        Cell cell = {.row = take_sized(&encoded)};
        for (take_varint(&encoded, &count); count > 0; count--) {
            cell.family = take_sized(&encoded);
            cell.qualifier = take_sized(&encoded);
            cell.value = take_sized(&encoded);
            take_varint(&encoded, &timestamp);
            take_varint(&encoded, &ttl);
            take_varint(&encoded, &type);
            cell.ttl = (gint64)ttl;
            cell.timestamp = (gint64)timestamp;
            cell.type = (guint8)type;
            batch_add(batch, &cell);
        }
    }
}

static gboolean fail_scratch(const Runs *runs, GError **error)
{
    return fail(
        error, FERRY_ERROR_FAILED,
        "cannot sort in a scratch file in %s: %s; make room there, or name another folder with --tmp-dir",
        runs->scratch_folder, g_strerror(errno));
}

static gboolean open_scratch(Runs *runs)
{
    g_autofree char *path = g_build_filename(runs->scratch_folder, "hbferry-XXXXXX", NULL);
    runs->scratch = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    return runs->scratch >= 0 && unlink(path) == 0;
}

gboolean scratch_read(const Runs *runs, const Piece *piece, GString *out, GError **error)
{
    gboolean is_plain = piece->stored == piece->size;
    g_autofree guint8 *stored = is_plain ? NULL : g_malloc(piece->stored);
    out->len = 0;
    if (pread(runs->scratch, is_plain ? buffer_room(out, piece->size) : stored, piece->stored,
              piece->offset) != (gssize)piece->stored)
        return fail_scratch(runs, error);
    if (is_plain) {
        out->len = piece->size;
        return TRUE;
    }
    return (quick_codec.expand((Span){stored, piece->stored}, out, piece->size) && out->len == piece->size) ||
           fail(error, FERRY_ERROR_FAILED, "the scratch file in %s does not read back as it was written",
                runs->scratch_folder);
}

gboolean scratch_check_room(const Runs *runs, gint64 done, gint64 total, GError **error)
{
    double ratio = MAX((double)runs->scratch_size / (double)MAX(done, 1), BEST_LIKELY_RATIO);
    double needed = ratio * (double)total,
           room = (double)local_room(runs->scratch_folder) + (double)runs->scratch_size;
    g_autofree char *needed_text = format_size(needed), *room_text = format_size(room);
    return needed <= room || fail(error, FERRY_ERROR_REFUSED,
                                  "sorting needs %s or more in %s, which has room for %s; make room there, "
                                  "or name another folder with --tmp-dir",
                                  needed_text, runs->scratch_folder, room_text);
}

void scratch_release(const Runs *runs, const Run *run)
{
    for (guint i = 0; i < run->pieces->len; i++) {
        const Piece *piece = &g_array_index(run->pieces, Piece, i);
        if (piece->file == NULL)
            fallocate(runs->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, piece->offset,
                      (off_t)piece->stored);
    }
}

static Span pack_piece(RunWriter *writer, GString *room)
{
    Span bytes = span_of_buffer(writer->piece);
    if (writer->plain_pieces_left > 0) {
        writer->plain_pieces_left--;
        return bytes;
    }
    quick_codec.compress(bytes, room);
    if (room->len < bytes.len - bytes.len / 10)
        return span_of_buffer(room);
    writer->plain_pieces_left = PIECES_BETWEEN_TRIES;
    return bytes;
}

static gboolean write_piece(RunWriter *writer, GError **error)
{
    Runs *runs = writer->runs;
    Span bytes = span_of_buffer(writer->piece);
    if (!check_not_stopped(runs->stop, error))
        return FALSE;
    if (runs->scratch < 0 && !open_scratch(runs))
        return fail_scratch(runs, error);
    g_autoptr(GString) room = g_string_new(NULL);
    Span stored = pack_piece(writer, room);
    for (gssize put, done = 0; done < (gssize)stored.len; done += put) {
        if ((put = write(runs->scratch, stored.data + done, stored.len - (gsize)done)) < 0)
            return fail_scratch(runs, error);
    }
    run_add_piece(writer->run, (Piece){.first_row = scratch_row(bytes.data),
                                       .offset = runs->scratch_size,
                                       .size = bytes.len,
                                       .stored = stored.len});
    g_bytes_unref(writer->run->last_row);
    writer->run->last_row = span_to_bytes(scratch_row(bytes.data + writer->last_row_at));
    runs->scratch_size += (gint64)stored.len;
    writer->piece->len = 0;
    return TRUE;
}

static GString *begin_row(RunWriter *writer)
{
    if (writer->run == NULL) {
        writer->run = run_new();
        writer->piece = g_string_new(NULL);
    }
    writer->last_row_at = writer->piece->len;
    return writer->piece;
}

gboolean run_writer_add_encoded(RunWriter *writer, Span row, GError **error)
{
    append_span(begin_row(writer), row);
    return writer->piece->len < PIECE_BYTES || write_piece(writer, error);
}

gboolean run_writer_add(RunWriter *writer, Cells cells, GError **error)
{
    while (cells.len > 0) {
        gsize count = 1, size = cell_size(cells.at);
        while (count < cells.len && size < PIECE_BYTES && cell_same_row(cells.at, &cells.at[count]))
            size += cell_size(&cells.at[count++]);
        scratch_encode(cells_take(&cells, count), begin_row(writer));
        if (writer->piece->len >= PIECE_BYTES && !write_piece(writer, error))
            return FALSE;
    }
    return TRUE;
}

Run *run_writer_finish(RunWriter *writer, GError **error)
{
    if (writer->run == NULL)
        return run_new();
    return writer->piece->len == 0 || write_piece(writer, error) ? g_steal_pointer(&writer->run) : NULL;
}

void run_writer_clear(RunWriter *writer)
{
    run_free(writer->run);
    buffer_free(writer->piece);
}
