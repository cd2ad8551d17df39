#include "format/hfile/reader.h"

#include "format/hfile/cells.h"
#include "format/hfile/hfile.pb-c.h"

struct HFileReader {
    FileReader *file;
    gint64 block_offset, next_offset, data_end;
    Span block;
    HFileFacts facts;
    GBytes *last_key; /* as the file states it */

    GString *raw, *kept_key;
    BlockCells cells;
    Cell cell;
    gint64 count; /* since the start, or the last jump */
    gboolean has_jumped;
};

gboolean hfile_recognise(Span head)
{
    /* A file without cells starts with its index. */
    return span_starts_with(head, MAGIC_DATA, MAGIC_BYTES) ||
           span_starts_with(head, MAGIC_ENCODED_DATA, MAGIC_BYTES) ||
           span_starts_with(head, MAGIC_ROOT_INDEX, MAGIC_BYTES);
}

void hfile_reader_free(HFileReader *reader)
{
    if (reader == NULL)
        return;
    g_bytes_unref(reader->last_key);
    buffer_free(reader->raw);
    buffer_free(reader->kept_key);
    block_cells_clear(&reader->cells);
    g_free(reader);
}

const HFileFacts *hfile_reader_facts(const HFileReader *reader)
{
    return &reader->facts;
}

TagFindings hfile_reader_tags(const HFileReader *reader)
{
    return reader->cells.findings;
}

static gboolean refuse(const HFileReader *reader, const char *why, GError **error)
{
    return fail_at(reader->file, reader->block_offset, error, "%s", why);
}

static gboolean look_ahead(HFileReader *reader, gsize len, GError **error)
{
    reader->block_offset = reader->file->offset;
    if (!reader_fill(reader->file, len, error))
        return FALSE;
    reader->block = (Span){reader->file->ahead.data, len};
    return reader->file->ahead.len >= len || refuse(reader, "the file ends in the middle of a block", error);
}

static gboolean read_block(HFileReader *reader, Span *out_raw, GError **error)
{
    g_autoptr(GError) damage = NULL;
    gsize size;
    if (!look_ahead(reader, BLOCK_HEADER_BYTES, error))
        return FALSE;
    if (!block_measure(reader->block, &size, &damage))
        return refuse(reader, damage->message, error);
    if (!look_ahead(reader, size, error))
        return FALSE;
    reader_skip(reader->file, size);
    return block_open(reader->block, reader->facts.style.compression, reader->raw, out_raw, &damage) ||
           refuse(reader, damage->message, error);
}

static gboolean block_is(const HFileReader *reader, const char *magic)
{
    return span_starts_with(reader->block, magic, MAGIC_BYTES);
}

static void message_free(ProtobufCMessage *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProtobufCMessage, message_free)

static ProtobufCMessage *unpack_after(const char *prefix, Span from, const ProtobufCMessageDescriptor *kind)
{
    guint64 len;
    Span bytes;
    if (!span_starts_with(from, prefix, strlen(prefix)) || !take_span(&from, strlen(prefix), &bytes) ||
        !take_varint(&from, &len) || !take_span(&from, len, &bytes))
        return NULL;
    return protobuf_c_message_unpack(kind, NULL, bytes.len, bytes.data);
}

static gboolean read_trailer(HFileReader *reader, gint64 *out_info_offset, GError **error)
{
    gint64 start = MAX(reader->facts.size - TRAILER_BYTES, 0);
    reader_seek(reader->file, start);
    if (!look_ahead(reader, (gsize)(reader->facts.size - start), error))
        return FALSE;
    Span tail = reader->block;
    guint64 version = tail.len >= 4 ? load_big_endian(tail.data + tail.len - 3, 3) : 0;
    g_autoptr(ProtobufCMessage) message = unpack_after(MAGIC_TRAILER, tail, &hf__trailer__descriptor);
    const Hf__Trailer *trailer = (const Hf__Trailer *)message;
    if (version == 2 && memmem(tail.data, tail.len, MAGIC_TRAILER, MAGIC_BYTES) != NULL)
        return refuse(reader,
                      "this is an HFile of version 2; a major compaction on HBase 1.0 or later makes it 3",
                      error);
    if (trailer == NULL || version != HFILE_MAJOR_VERSION || trailer->info_offset >= (guint64)start ||
        trailer->index_offset > trailer->info_offset || trailer->cells > G_MAXINT64)
        return refuse(reader, "there is no HFile trailer: the file is cut short, or is no HFile", error);
    if (trailer->has_encryption_key)
        return refuse(reader, "the file is encrypted; copy from its table instead", error);
    reader->facts.style = hfile_style_of(NULL);
    reader->facts.style.compression = compression_numbered(trailer->compression);
    if (reader->facts.style.compression == NULL)
        return refuse(reader,
                      "hbferry lacks its compression (LZO, LZMA or Brotli); copy from its table instead",
                      error);
    reader->facts.cells = (gint64)trailer->cells;
    reader->data_end = (gint64)trailer->index_offset;
    *out_info_offset = (gint64)trailer->info_offset;
    return TRUE;
}

/* Empty if it is missing. */
static Span info_get(const Hf__Info *info, const char *name)
{
    for (gsize i = 0; i < info->n_entries; i++) {
        const Hf__Entry *entry = info->entries[i];
        if (span_equal((Span){entry->name.data, entry->name.len}, span_of_text(name)))
            return (Span){entry->value.data, entry->value.len};
    }
    return (Span){0};
}

static guint64 info_get_number(const Hf__Info *info, const char *name, gsize width)
{
    Span value = info_get(info, name);
    return value.len == width ? load_big_endian(value.data, width) : 0;
}

static gboolean read_info(HFileReader *reader, gint64 offset, GError **error)
{
    HFileFacts *facts = &reader->facts;
    Span raw;
    Cell last = {0};
    reader_seek(reader->file, offset);
    if (!read_block(reader, &raw, error))
        return FALSE;
    g_autoptr(ProtobufCMessage) message = unpack_after(INFO_PREFIX, raw, &hf__info__descriptor);
    const Hf__Info *info = (const Hf__Info *)message;
    if (info != NULL)
        reader->last_key = span_to_bytes(info_get(info, INFO_LAST_KEY));
    if (info == NULL || !block_is(reader, MAGIC_INFO) ||
        (facts->cells > 0 && !key_parse(span_of_bytes(reader->last_key), &last)))
        return refuse(reader, "the file's description of itself is damaged", error);

    Span encoding = info_get(info, "DATA_BLOCK_ENCODING");
    g_autofree char *name = encoding.len > 0 ? span_escape(encoding) : g_strdup("NONE");
    g_strlcpy(facts->encoding, name, sizeof facts->encoding);
    if (g_str_equal(name, "PREFIX_TREE"))
        return refuse(reader, "hbferry lacks its encoding, PREFIX_TREE; copy from its table instead", error);
    facts->sequence_id = sequence_id_in_name(reader->file->path);
    if (facts->sequence_id == 0)
        facts->sequence_id = (gint64)info_get_number(info, "MAX_SEQ_ID_KEY", 8);
    facts->family = last.family;
    facts->last_row = last.row;
    facts->style.bloom_prefix = info_get_number(info, INFO_BLOOM_PARAMETER, 4);
    facts->style.bloom = bloom_named(info_get(info, INFO_BLOOM_TYPE), BLOOM_NONE);
    reader->cells.has_tags = info_get(info, INFO_MOST_TAGS).len > 0;
    reader->cells.shares_tags = info_get_number(info, "hfile.TAGS_COMPRESSED", 1) != 0;
    reader->cells.has_sequence_ids = info_get_number(info, "KEY_VALUE_VERSION", 4) == 1;
    return TRUE;
}

HFileReader *hfile_reader_open(FileReader *file, gint64 size, GError **error)
{
    gint64 info_offset = 0;
    g_autoptr(HFileReader) reader = g_new(HFileReader, 1);
    *reader = (HFileReader){
        .file = file, .facts.size = size, .raw = g_string_new(NULL), .kept_key = g_string_new(NULL)};
    block_cells_init(&reader->cells);
    if (!read_trailer(reader, &info_offset, error) || !read_info(reader, info_offset, error))
        return NULL;
    reader_seek(file, 0);
    return g_steal_pointer(&reader);
}

/* Data blocks lie among those of the indexes and filters, and walking all needs no index. */
static gboolean find_cells(HFileReader *reader, GError **error)
{
    if (reader->file->offset != reader->next_offset) {
        reader->has_jumped = TRUE;
        reader->count = 0;
    }
    while (!block_cells_remain(&reader->cells) && reader->file->offset < reader->data_end) {
        Span raw;
        if (!read_block(reader, &raw, error))
            return FALSE;
        gboolean is_encoded = block_is(reader, MAGIC_ENCODED_DATA);
        if ((is_encoded || block_is(reader, MAGIC_DATA)) &&
            !block_cells_begin(&reader->cells, raw, is_encoded))
            return refuse(reader, "a block's encoding is damaged or unknown", error);
    }
    reader->next_offset = reader->file->offset;
    return TRUE;
}

gboolean hfile_reader_is_between_blocks(const HFileReader *reader)
{
    return !block_cells_remain(&reader->cells);
}

/* The next block's first cell is compared with this one, whose own block is gone by then. */
static void keep_key(HFileReader *reader)
{
    GString *key = reader->kept_key;
    key->len = 0;
    buffer_end_at(key, key_store(buffer_room(key, key_size(&reader->cell)), &reader->cell));
    key_parse(span_of_buffer(key), &reader->cell);
}

static gboolean check_end(const HFileReader *reader, GError **error)
{
    return reader->has_jumped ||
           (reader->count == reader->facts.cells &&
            (reader->count == 0 ||
             span_equal(span_of_buffer(reader->kept_key), span_of_bytes(reader->last_key)))) ||
           refuse(reader, "the file holds other cells than its trailer says", error);
}

gboolean hfile_reader_next(HFileReader *reader, const Cell **out_cell, GError **error)
{
    *out_cell = NULL;
    for (int order = 0; order == 0; reader->count++) {
        Cell cell;
        if (!block_cells_remain(&reader->cells) && !find_cells(reader, error))
            return FALSE;
        if (!block_cells_remain(&reader->cells))
            return check_end(reader, error);
        if (!block_cells_next(&reader->cells, &cell))
            return refuse(reader, "a cell in this block is damaged", error);
        if (!span_equal(cell.family, reader->facts.family))
            return refuse(reader, "the file holds cells of several families", error);
        order = reader->count > 0 ? cell_compare(&cell, &reader->cell) : 1;
        if (order < 0)
            return refuse(reader, "the cells in this block are out of order", error);
        reader->cell = cell;
        if (!block_cells_remain(&reader->cells))
            keep_key(reader);
    }
    *out_cell = &reader->cell;
    return TRUE;
}
