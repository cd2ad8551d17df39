#include "engine/pipeline/stage_notes.h"

#include "format/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct StageNotes {
    char *path;
    int file;
    gint64 size;
    GString *bytes;
    GArray *keys, *rows;
};

StageNotes *stage_notes_new(const char *beside)
{
    StageNotes *notes = g_new(StageNotes, 1);
    *notes = (StageNotes){g_strconcat(beside, "-notes-XXXXXX", NULL),
                          -1,
                          0,
                          g_string_new(NULL),
                          g_array_new(FALSE, FALSE, sizeof(Span)),
                          g_array_new(FALSE, FALSE, sizeof(NotedRow))};
    return notes;
}

void stage_notes_free(StageNotes *notes)
{
    if (notes->file >= 0)
        close(notes->file);
    g_free(notes->path);
    buffer_free(notes->bytes);
    g_array_unref(notes->keys);
    g_array_unref(notes->rows);
    g_free(notes);
}

guint64 cells_digest(Cells cells)
{
    guint64 digest = cells.len;
    for (gsize i = 0; i < cells.len; i++)
        digest += cells.at[i].print;
    return digest;
}

void stage_notes_add_row(StageNotes *notes, Span row, guint64 digest, gsize cells)
{
    guint8 *at = put_span(
        put_integer(buffer_room(notes->bytes, 2 + row.len + 2 * VARINT_MOST_BYTES), 2, row.len), row);
    buffer_end_at(notes->bytes, put_varint(put_varint(at, digest), cells));
}

void stage_notes_add_print(StageNotes *notes, guint64 print)
{
    append_span(notes->bytes, (Span){(const guint8 *)&print, sizeof print});
}

static gboolean fail_file(const StageNotes *notes, GError **error)
{
    return fail(error, FERRY_ERROR_FAILED,
                "cannot use %s: %s; make room there, and run the same command again", notes->path,
                g_strerror(errno));
}

gboolean stage_notes_store(StageNotes *notes, NotePlace *out_place, GError **error)
{
    Span bytes = span_of_buffer(notes->bytes);
    notes->bytes->len = 0;
    *out_place = (NotePlace){notes->size, bytes.len};
    notes->size += (gint64)bytes.len;
    if (notes->file < 0 && ((notes->file = g_mkstemp_full(notes->path, O_RDWR | O_CLOEXEC, 0600)) < 0 ||
                            unlink(notes->path) != 0))
        return fail_file(notes, error);
    for (gssize put; bytes.len > 0; take_span(&bytes, (guint64)put, &(Span){0})) {
        if ((put = write(notes->file, bytes.data, bytes.len)) < 0)
            return fail_file(notes, error);
    }
    return TRUE;
}

gboolean stage_notes_load(StageNotes *notes, NotePlace place, NotedRows *out_rows, GError **error)
{
    guint8 *room = buffer_room(notes->bytes, place.size);
    Span left = {room, place.size}, key;
    NotedRow row;
    if (pread(notes->file, room, place.size, place.offset) != (gssize)place.size)
        return fail_file(notes, error);
    g_array_set_size(notes->keys, 0);
    g_array_set_size(notes->rows, 0);
    for (guint64 cells; take_counted(&left, 2, &key) && take_varint(&left, &row.digest) &&
                        take_varint(&left, &cells) &&
                        take_span(&left, cells * sizeof(guint64), &row.prints);) {
        g_array_append_val(notes->keys, key);
        g_array_append_val(notes->rows, row);
    }
    *out_rows = (NotedRows){&g_array_index(notes->keys, Span, 0), &g_array_index(notes->rows, NotedRow, 0),
                            notes->keys->len};
    return TRUE;
}

void noted_row_list_prints(const NotedRow *row, PrintMap *prints)
{
    for (gsize at = 0; at < row->prints.len; at += sizeof(guint64)) {
        guint64 print;
        memcpy(&print, row->prints.data + at, sizeof print);
        print_map_set(prints, print, TRUE);
    }
}

static gsize count_before(NotedRows noted, Span stop)
{
    gsize count = 0;
    while (count < noted.count && key_before_stop(noted.keys[count], stop))
        count++;
    return count;
}

static void skip(NotedRows *noted, gsize count)
{
    *noted = (NotedRows){noted->keys + count, noted->rows + count, noted->count - count};
}

/* Gives how many of the rows the page covers. */
static gboolean scan_rows(NotedRows noted, Pager *target, Batch *batch, gsize *out_count,
                          gboolean *out_sparse, GError **error)
{
    g_auto(KeyRange) range = {span_to_bytes(noted.keys[0]), key_after(noted.keys[noted.count - 1])};
    g_auto(PageRead) read = {0};
    if (!pager_read_range(target, &range, (PageLimit){.rows = noted.count * SPARSE_RATIO}, batch, &read,
                          error))
        return FALSE;
    *out_count = read.wide ? 0 : count_before(noted, key_range_stop(&read.covered));
    *out_sparse = *out_count * SPARSE_RATIO < (gsize)read.load.rows;
    return TRUE;
}

gboolean noted_rows_check(NotedRows noted, const KeyRange *range, Pager *target, GHashTable *changed,
                          GError **error)
{
    skip(&noted, count_before(noted, key_range_start(range)));
    noted.count = count_before(noted, key_range_stop(range));
    for (gboolean by_keys = FALSE; noted.count > 0;) {
        g_autoptr(Batch) batch = batch_new();
        gsize count = noted.count;
        if (by_keys ? !pager_read_keys(target, noted.keys, &count, batch, error)
                    : !scan_rows(noted, target, batch, &count, &by_keys, error))
            return FALSE;
        Cells found = batch->cells;
        cells_fingerprint(found);
        for (gsize i = 0; i < count; i++) {
            cells_take_before(&found, noted.keys[i]);
            if (cells_digest(cells_take_row(&found, noted.keys[i])) != noted.rows[i].digest)
                g_hash_table_add(changed, span_to_bytes(noted.keys[i]));
        }
        /* The first row fits no page, which it did before. */
        if (count == 0)
            g_hash_table_add(changed, span_to_bytes(noted.keys[0]));
        skip(&noted, MAX(count, 1));
    }
    return TRUE;
}
