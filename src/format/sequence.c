/* Hadoop's SequenceFile, version 6, as HBase's Export writes it and its Import reads it. */
#include "format/format.h"
#include "format/result.h"

#define MAGIC "SEQ"
#define KEY_CLASS "org.apache.hadoop.hbase.io.ImmutableBytesWritable"
#define VALUE_CLASS "org.apache.hadoop.hbase.client.Result"
#define SYNC_ESCAPE 0xFFFFFFFF
#define CUT_SHORT "the file is cut short or damaged; fetch it again"

enum {
    VERSION = 6,
    SYNC_BYTES = 16,
    MARK_BYTES = 4 + SYNC_BYTES,
    HEADER_MOST_BYTES = 64 * 1024,
    VINT_MOST_BYTES = 9,
    /* Hadoop's own settings. */
    BYTES_BETWEEN_MARKS = 100 * 1024,
    BLOCK_BYTES = 1000 * 1000,
    /* The stock Import sends a record as one put. */
    RECORD_BYTES = 4 * 1024 * 1024,
};

/* The buffers of a block, in their order. */
enum {
    KEY_LENGTHS,
    KEYS,
    VALUE_LENGTHS,
    VALUES,
    BUFFERS,
};

/* Serves as decoder and as encoder. */
typedef struct {
    CellFile *file;
    const Codec *codec;
    gboolean by_block, is_of_0_94;
    guint8 sync[SYNC_BYTES];
    GString *buffers[BUFFERS];
    gsize records, since_mark; /* that an encoder holds; bytes that it has written */
} Sequence;

static Sequence *sequence_new(void)
{
    Sequence *sequence = g_new0(Sequence, 1);
    for (int i = 0; i < BUFFERS; i++)
        sequence->buffers[i] = g_string_new(NULL);
    return sequence;
}

static void sequence_free(gpointer data)
{
    Sequence *sequence = data;
    for (int i = 0; i < BUFFERS; i++)
        buffer_free(sequence->buffers[i]);
    g_free(sequence);
}

static gboolean recognise(Span head)
{
    return span_starts_with(head, MAGIC, 3) && head.len > 3 && head.data[3] <= VERSION;
}

static gboolean take_text(Span *from, Span *out)
{
    gint64 len;
    return take_vint(from, &len) && take_span(from, (guint64)len, out);
}

static gboolean fail_class(const FileReader *reader, const char *complaint, Span name, GError **error)
{
    g_autofree char *shown = span_escape((Span){name.data, MIN(name.len, 200)});
    return fail_at(reader, 0, error, "%s %s", complaint, shown);
}

static gboolean read_header(Sequence *sequence, FileReader *reader, GError **error)
{
    Span head = reader->ahead, key_class, value_class, codec_class = {0}, text, sync;
    guint64 start, compressed, by_block, notes;
    if (!recognise(head) || !take_integer(&head, 4, &start) || (start & 0xFF) != VERSION)
        return fail_at(reader, 0, error, "this is not a SequenceFile of version %d", VERSION);
    gboolean whole = take_text(&head, &key_class) && take_text(&head, &value_class) &&
                     take_integer(&head, 1, &compressed) && take_integer(&head, 1, &by_block) &&
                     (compressed ? take_text(&head, &codec_class) : !by_block) &&
                     take_integer(&head, 4, &notes);
    for (guint64 i = 0; whole && i < 2 * notes; i++)
        whole = take_text(&head, &text);
    if (!whole || !take_span(&head, SYNC_BYTES, &sync))
        return fail_at(reader, 0, error, "the header does not end: " CUT_SHORT);
    if (!span_equal(key_class, span_of_text(KEY_CLASS)))
        return fail_class(reader, "HBase's Export did not write this file: its keys are", key_class, error);
    if (!span_equal(value_class, span_of_text(VALUE_CLASS)))
        return fail_class(reader, "HBase's Export did not write this file: its values are", value_class,
                          error);
    if (compressed && (sequence->codec = codec_of_class(codec_class)) == NULL)
        return fail_class(reader, "export the table again with another codec, since hbferry lacks",
                          codec_class, error);
    sequence->by_block = by_block != 0;
    memcpy(sequence->sync, sync.data, SYNC_BYTES);
    reader_skip(reader, reader->ahead.len - head.len);
    return TRUE;
}

static gpointer sequence_open(CellFile *file, GError **error)
{
    Sequence *sequence = sequence_new();
    sequence->file = file;
    if (reader_fill(&file->reader, HEADER_MOST_BYTES, error) && read_header(sequence, &file->reader, error))
        return sequence;
    sequence_free(sequence);
    return NULL;
}

static gboolean take_mark(const Sequence *sequence, Span *from)
{
    guint64 escape;
    Span rest = *from, sync;
    if (!take_integer(&rest, 4, &escape) || escape != SYNC_ESCAPE || !take_span(&rest, SYNC_BYTES, &sync) ||
        memcmp(sync.data, sequence->sync, SYNC_BYTES) != 0)
        return FALSE;
    *from = rest;
    return TRUE;
}

/* The key repeats the row, which catches some damage that nothing else would. */
static gboolean decode_record(Sequence *sequence, Span key, Span value, Batch *batch)
{
    gsize first = batch->cells.len;
    Span row;
    sequence->is_of_0_94 = result_is_of_0_94(value);
    if (!take_counted(&key, 4, &row) || key.len > 0 ||
        !result_decode(value, batch, &sequence->file->tagged_cells))
        return FALSE;
    Cells added = {batch->cells.at, batch->cells.len};
    cells_take(&added, first);
    return added.len == 0 || (span_equal(added.at->row, row) && cells_count_rows(added) == 1);
}

static gboolean expand(const Sequence *sequence, gint64 offset, Span stream, GString *out, GError **error)
{
    g_autoptr(GError) damage = NULL;
    return codec_expand(sequence->codec, stream, out, &damage) ||
           fail_at(&sequence->file->reader, offset, error, "%s", damage->message);
}

static gboolean fill_with(FileReader *reader, guint64 len, GError **error)
{
    if (len > BLOCK_MOST_BYTES)
        return fail_at(reader, reader->offset, error,
                       "a length is damaged, or the record or block is over the limit of %zu MB",
                       BLOCK_MOST_BYTES >> 20);
    return reader_fill(reader, len, error) &&
           (reader->ahead.len >= len ||
            fail_at(reader, reader->offset, error, "the record or block here does not end: " CUT_SHORT));
}

static gboolean read_record(Sequence *sequence, Batch *batch, GError **error)
{
    FileReader *reader = &sequence->file->reader;
    guint64 len = 0, key_len = 0;
    Span rest = reader->ahead, key, value;
    if (take_mark(sequence, &rest)) {
        reader_skip(reader, MARK_BYTES);
        return TRUE;
    }
    if (take_integer(&rest, 4, &len) && len == SYNC_ESCAPE)
        return fail_at(reader, reader->offset, error, "the sync mark is not the header's: " CUT_SHORT);
    take_integer(&rest, 4, &key_len);
    if (!fill_with(reader, 8 + len, error))
        return FALSE;
    value = (Span){reader->ahead.data + 8, len};
    gboolean whole = take_span(&value, key_len, &key);
    if (whole && sequence->codec != NULL) {
        if (!expand(sequence, reader->offset, value, sequence->buffers[VALUES], error))
            return FALSE;
        value = span_of_buffer(sequence->buffers[VALUES]);
    }
    if (!whole || !decode_record(sequence, key, batch_keep(batch, value), batch))
        return fail_at(reader, reader->offset, error, "the record is damaged; fetch the file again");
    reader_skip(reader, 8 + len);
    return TRUE;
}

/* Reads a number `*used` bytes into a block. */
static gboolean read_vint(FileReader *reader, gsize *used, gint64 *out, GError **error)
{
    if (!reader_fill(reader, *used + VINT_MOST_BYTES, error))
        return FALSE;
    Span rest = {reader->ahead.data + *used, reader->ahead.len - *used};
    if (!take_vint(&rest, out) || *out < 0)
        return fail_at(reader, reader->offset, error, "the block here does not end: " CUT_SHORT);
    *used = reader->ahead.len - rest.len;
    return TRUE;
}

static gboolean decode_block(Sequence *sequence, gint64 records, Batch *batch)
{
    Span parts[BUFFERS], key, value;
    for (int i = 0; i < BUFFERS; i++)
        parts[i] = span_of_buffer(sequence->buffers[i]);
    for (gint64 key_len, value_len; records > 0; records--) {
        if (!take_vint(&parts[KEY_LENGTHS], &key_len) || !take_span(&parts[KEYS], (guint64)key_len, &key) ||
            !take_vint(&parts[VALUE_LENGTHS], &value_len) ||
            !take_span(&parts[VALUES], (guint64)value_len, &value) ||
            !decode_record(sequence, key, value, batch))
            return FALSE;
    }
    return parts[KEY_LENGTHS].len + parts[KEYS].len + parts[VALUE_LENGTHS].len + parts[VALUES].len == 0;
}

static gboolean read_block(Sequence *sequence, Batch *batch, GError **error)
{
    FileReader *reader = &sequence->file->reader;
    gsize used = MARK_BYTES;
    gint64 records, len;
    if (!take_mark(sequence, &(Span){reader->ahead.data, reader->ahead.len}))
        return fail_at(reader, reader->offset, error, "no block starts here: " CUT_SHORT);
    if (!read_vint(reader, &used, &records, error))
        return FALSE;
    for (int i = 0; i < BUFFERS; i++) {
        if (!read_vint(reader, &used, &len, error) || !fill_with(reader, used + (guint64)len, error) ||
            !expand(sequence, reader->offset, (Span){reader->ahead.data + used, (gsize)len},
                    sequence->buffers[i], error))
            return FALSE;
        used += (gsize)len;
    }
    if (!decode_block(sequence, records, batch))
        return fail_at(reader, reader->offset, error, "the block is damaged; fetch the file again");
    reader_skip(reader, used);
    return TRUE;
}

static gboolean sequence_read(gpointer data, Batch *batch, GError **error)
{
    Sequence *sequence = data;
    FileReader *reader = &sequence->file->reader;
    while (batch->cells.len == 0 || (!sequence->by_block && batch->bytes < CHUNK_BYTES)) {
        if (batch->cells.len == 0)
            batch_clear(batch);
        if (!reader_fill(reader, MARK_BYTES, error))
            return FALSE;
        if (reader->ahead.len == 0)
            break;
        if (!(sequence->by_block ? read_block : read_record)(sequence, batch, error))
            return FALSE;
    }
    return TRUE;
}

static void sequence_describe(gpointer data, json_t *facts)
{
    const Sequence *sequence = data;
    json_object_set_new(facts, "layout", json_string(sequence->is_of_0_94 ? "0.94" : "0.96"));
    json_object_set_new(facts, "compression",
                        json_string(sequence->codec == NULL ? "none"
                                    : sequence->by_block    ? "block"
                                                            : "record"));
    if (sequence->codec != NULL)
        json_object_set_new(facts, "codec", json_string(sequence->codec->class_name));
}

static void append_text(GString *out, const char *text)
{
    append_vint(out, strlen(text));
    append_span(out, span_of_text(text));
}

static gpointer sequence_begin(const WriteSettings *settings, G_GNUC_UNUSED const Family *family,
                               GString *out)
{
    Sequence *sequence = sequence_new();
    sequence->codec = settings->codec;
    sequence->by_block = settings->codec != NULL && !settings->by_record;
    for (int i = 0; i < SYNC_BYTES; i++)
        sequence->sync[i] = (guint8)g_random_int();
    append_span(out, span_of_text(MAGIC));
    append_integer(out, 1, VERSION);
    append_text(out, KEY_CLASS);
    append_text(out, VALUE_CLASS);
    append_integer(out, 1, sequence->codec != NULL);
    append_integer(out, 1, (guint64)sequence->by_block);
    if (sequence->codec != NULL)
        append_text(out, sequence->codec->class_name);
    append_integer(out, 4, 0);
    append_span(out, (Span){sequence->sync, SYNC_BYTES});
    return sequence;
}

static void append_mark(Sequence *sequence, GString *out)
{
    append_integer(out, 4, SYNC_ESCAPE);
    append_span(out, (Span){sequence->sync, SYNC_BYTES});
    sequence->since_mark = 0;
}

static void append_key(GString *out, Span row)
{
    append_integer(out, 4, row.len);
    append_span(out, row);
}

static void append_record(Sequence *sequence, Cells cells, GString *out)
{
    if (sequence->since_mark >= BYTES_BETWEEN_MARKS)
        append_mark(sequence, out);
    gsize start = out->len;
    append_integer(out, 8, 4 + cells.at->row.len);
    append_key(out, cells.at->row);
    result_encode(cells, sequence->codec != NULL ? g_string_truncate(sequence->buffers[VALUES], 0) : out);
    if (sequence->codec != NULL)
        sequence->codec->compress(span_of_buffer(sequence->buffers[VALUES]), out);
    put_integer((guint8 *)out->str + start, 4, out->len - start - 8);
    sequence->since_mark += out->len - start;
}

static void append_block(Sequence *sequence, GString *out)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    append_mark(sequence, out);
    append_vint(out, sequence->records);
    for (int i = 0; i < BUFFERS; i++) {
        sequence->codec->compress(span_of_buffer(sequence->buffers[i]), g_string_truncate(packed, 0));
        append_vint(out, packed->len);
        append_span(out, span_of_buffer(packed));
        sequence->buffers[i]->len = 0;
    }
    sequence->records = 0;
}

static void add_to_block(Sequence *sequence, Cells cells, GString *out)
{
    GString **buffers = sequence->buffers;
    gsize start = buffers[VALUES]->len;
    append_vint(buffers[KEY_LENGTHS], 4 + cells.at->row.len);
    append_key(buffers[KEYS], cells.at->row);
    result_encode(cells, buffers[VALUES]);
    append_vint(buffers[VALUE_LENGTHS], buffers[VALUES]->len - start);
    sequence->records++;
    if (buffers[KEYS]->len + buffers[VALUES]->len >= BLOCK_BYTES)
        append_block(sequence, out);
}

static void sequence_encode(gpointer data, Cells cells, GString *out)
{
    Sequence *sequence = data;
    while (cells.len > 0) {
        gsize count = 1, size = cell_size(cells.at);
        while (count < cells.len && cell_same_row(cells.at, &cells.at[count]) &&
               (size += cell_size(&cells.at[count])) <= RECORD_BYTES)
            count++;
        (sequence->by_block ? add_to_block : append_record)(sequence, cells_take(&cells, count), out);
    }
}

static void sequence_end(gpointer data, GString *out)
{
    Sequence *sequence = data;
    if (out != NULL && sequence->records > 0)
        append_block(sequence, out);
    sequence_free(sequence);
}

const FileFormat sequence_format = {
    .name = "seq",
    .recognise = recognise,
    .open = sequence_open,
    .read = sequence_read,
    .describe = sequence_describe,
    .close = sequence_free,
    .seekable = TRUE,
    .begin = sequence_begin,
    .encode = sequence_encode,
    .end = sequence_end,
};
