#include "format/hfile/writer.h"

#include "core/keyvalue.h"
#include "core/units.h"
#include "format/hfile/bloom.h"
#include "format/hfile/hfile.pb-c.h"

enum {
    /* A server keeps the root index in its heap, so a larger one is cut into leaves. */
    LEAF_BYTES = 128 * KIB,
    INDEX_ENTRY_FIXED_BYTES = 12,
    MOST_INFO_ENTRIES = 12,
};

typedef struct {
    gint64 offset;
    gsize size;
} Place;

typedef struct {
    Place place;
    guint64 blocks_before;
} Leaf;

struct HFileWriter {
    HFileStyle style;
    GString *out;   /* the caller's, during a call */
    GString *block; /* the raw data of the open one */
    gint64 size;
    gint64 last_data, last_leaf, last_chunk;
    guint64 raw_bytes, index_bytes;

    Cell last; /* its key is in `last_key`, or at `last_key_at` in the open block */
    gsize last_key_at;
    GString *first_key, *last_key; /* of a block */

    GString *leaf, *leaf_offsets; /* the open leaf's entries, and where each ends */
    GString *leaf_as_root, *root;
    GArray *leaves;
    Bloom bloom;

    guint64 blocks, cells, key_bytes, value_bytes, family_markers;
    gint64 oldest, newest, oldest_put;
    gboolean has_tags;
};

HFileWriter *hfile_writer_new(const HFileStyle *style)
{
    HFileWriter *writer = g_new(HFileWriter, 1);
    *writer = (HFileWriter){.style = *style,
                            .block = g_string_new(NULL),
                            .last_data = -1,
                            .last_leaf = -1,
                            .last_chunk = -1,
                            .first_key = g_string_new(NULL),
                            .last_key = g_string_new(NULL),
                            .leaf = g_string_new(NULL),
                            .leaf_offsets = g_string_new(NULL),
                            .leaf_as_root = g_string_new(NULL),
                            .root = g_string_new(NULL),
                            .leaves = g_array_new(FALSE, FALSE, sizeof(Leaf)),
                            .oldest = G_MAXINT64,
                            .oldest_put = G_MAXINT64};
    bloom_init(&writer->bloom, style);
    return writer;
}

void hfile_writer_free(HFileWriter *writer)
{
    if (writer == NULL)
        return;
    GString *buffers[] = {writer->block,        writer->first_key,    writer->last_key, writer->leaf,
                          writer->leaf_offsets, writer->leaf_as_root, writer->root};
    for (gsize i = 0; i < G_N_ELEMENTS(buffers); i++)
        buffer_free(buffers[i]);
    g_array_unref(writer->leaves);
    bloom_clear(&writer->bloom);
    g_free(writer);
}

Span hfile_writer_last_row(const HFileWriter *writer)
{
    return writer->last.row;
}

/* `last_of_kind` may be NULL. */
static Place end_block(HFileWriter *writer, const char *magic, gint64 *last_of_kind)
{
    Place place = {writer->size, block_append(writer->out, magic, last_of_kind != NULL ? *last_of_kind : -1,
                                              writer->style.compression, span_of_buffer(writer->block))};
    writer->raw_bytes += BLOCK_HEADER_BYTES + writer->block->len;
    writer->size += (gint64)place.size;
    writer->block->len = 0;
    if (last_of_kind != NULL)
        *last_of_kind = place.offset;
    return place;
}

static guint64 count_leaf_entries(const HFileWriter *writer)
{
    return writer->leaf_offsets->len / 4;
}

static void write_leaf(HFileWriter *writer)
{
    GString *out = writer->block;
    append_integer(out, 4, count_leaf_entries(writer));
    append_integer(out, 4, 0);
    append_span(out, span_of_buffer(writer->leaf_offsets));
    append_span(out, span_of_buffer(writer->leaf));
    writer->index_bytes += out->len;

    Leaf leaf = {end_block(writer, MAGIC_LEAF_INDEX, &writer->last_leaf),
                 writer->blocks - count_leaf_entries(writer)};
    Span first_key = {(guint8 *)writer->leaf->str + INDEX_ENTRY_FIXED_BYTES,
                      load_big_endian((guint8 *)writer->leaf_offsets->str, 4) - INDEX_ENTRY_FIXED_BYTES};
    append_root_entry(writer->root, leaf.place.offset, leaf.place.size, first_key);
    g_array_append_val(writer->leaves, leaf);
    writer->leaf->len = writer->leaf_offsets->len = writer->leaf_as_root->len = 0;
}

static void end_data_block(HFileWriter *writer)
{
    writer->last_key->len = 0;
    append_span(writer->last_key,
                (Span){(guint8 *)writer->block->str + writer->last_key_at, key_size(&writer->last)});
    key_parse(span_of_buffer(writer->last_key), &writer->last);

    Place block = end_block(writer, MAGIC_DATA, &writer->last_data);
    append_root_entry(writer->leaf_as_root, block.offset, block.size, span_of_buffer(writer->first_key));
    append_integer(writer->leaf, 8, (guint64)block.offset);
    append_integer(writer->leaf, 4, block.size);
    append_span(writer->leaf, span_of_buffer(writer->first_key));
    append_integer(writer->leaf_offsets, 4, writer->leaf->len);
    writer->blocks++;
}

static void write_due_blocks(HFileWriter *writer, gboolean at_end)
{
    if (at_end ? writer->leaves->len > 0 && writer->leaf->len > 0 : writer->leaf->len >= LEAF_BYTES)
        write_leaf(writer);
    if (bloom_has_chunk(&writer->bloom, at_end)) {
        bloom_append_chunk(&writer->bloom, writer->block);
        Place chunk = end_block(writer, MAGIC_BLOOM_CHUNK, &writer->last_chunk);
        bloom_place_chunk(&writer->bloom, chunk.offset, chunk.size);
    }
}

static gboolean check_cell(const HFileWriter *writer, const Cell *cell, gboolean *out_new_row, GError **error)
{
    const Cell *last = &writer->last;
    const char *flaw = cell_find_flaw(cell);
    int row_order = writer->cells > 0 ? span_compare(cell->row, last->row) : 1;
    *out_new_row = row_order > 0;
    if (writer->cells > 0 && !span_equal(cell->family, last->family))
        flaw = "it is of another family than the file";
    else if (row_order < 0 || (row_order == 0 && cell_compare(cell, last) <= 0))
        flaw = "it is out of order";
    if (G_LIKELY(flaw == NULL))
        return TRUE;
    g_autofree char *row = span_escape(cell->row);
    return fail(error, FERRY_ERROR_FAILED, "an HFile cannot take a cell of row '%.200s': %s", row, flaw);
}

static void count_cell(HFileWriter *writer, const Cell *cell)
{
    /* Such a marker reaches back to the beginning, and a read of older times must not skip its file. */
    gboolean reaches_back = cell->type == CELL_DELETE_COLUMN || cell->type == CELL_DELETE_FAMILY;
    writer->oldest = reaches_back ? 0 : MIN(writer->oldest, cell->timestamp);
    writer->newest = MAX(writer->newest, cell->timestamp);
    if (cell->type == CELL_PUT)
        writer->oldest_put = MIN(writer->oldest_put, cell->timestamp);
    writer->family_markers += cell_is_family_marker(cell);
    writer->has_tags |= cell->ttl != 0;
    writer->key_bytes += key_size(cell);
    writer->value_bytes += cell->value.len;
    writer->cells++;
}

gboolean hfile_writer_add(HFileWriter *writer, const Cell *cell, GString *out, GError **error)
{
    GString *block = writer->block;
    gboolean new_row;
    if (!check_cell(writer, cell, &new_row, error))
        return FALSE;
    if (new_row || writer->style.bloom == BLOOM_ROW_AND_COLUMN)
        bloom_add(&writer->bloom, cell);
    count_cell(writer, cell);
    if (block->len == 0) {
        writer->first_key->len = 0;
        buffer_end_at(writer->first_key, key_store(buffer_room(writer->first_key, key_size(cell)), cell));
    }

    guint8 *at = buffer_room(block, keyvalue_size(cell) + 2 + TTL_TAG_BYTES);
    writer->last_key_at = block->len + KEYVALUE_LENGTHS;
    buffer_end_at(block, tags_store(keyvalue_store(at, cell), cell));
    key_parse((Span){at + KEYVALUE_LENGTHS, key_size(cell)}, &writer->last);
    if (block->len >= writer->style.block_bytes) {
        writer->out = out;
        end_data_block(writer);
        write_due_blocks(writer, FALSE);
    }
    return TRUE;
}

/* A server splits a region at the middle key of its largest file. */
static void append_middle(const HFileWriter *writer, GString *out)
{
    guint64 middle = (writer->blocks - 1) / 2;
    const Leaf *leaf = &g_array_index(writer->leaves, Leaf, writer->leaves->len - 1);
    while (leaf->blocks_before > middle)
        leaf--;
    append_integer(out, 8, (guint64)leaf->place.offset);
    append_integer(out, 4, leaf->place.size);
    append_integer(out, 4, middle - leaf->blocks_before);
}

static void write_indexes(HFileWriter *writer, Hf__Trailer *trailer)
{
    gboolean has_leaves = writer->leaves->len > 0;
    GString *out = writer->block;
    append_span(out, span_of_buffer(has_leaves ? writer->root : writer->leaf_as_root));
    if (has_leaves)
        append_middle(writer, out);
    trailer->index_bytes = writer->index_bytes + out->len;
    trailer->index_levels = has_leaves ? 2 : 1;
    trailer->root_entries = has_leaves ? writer->leaves->len : (guint32)writer->blocks;
    gint64 root = end_block(writer, MAGIC_ROOT_INDEX, NULL).offset;
    trailer->index_offset = (guint64)root;
    /* The index of meta blocks, which must be there though it is empty. */
    end_block(writer, MAGIC_ROOT_INDEX, &root);
}

static void append_message(GString *out, gconstpointer message)
{
    gsize size = protobuf_c_message_get_packed_size(message);
    guint8 *at = put_varint(buffer_room(out, VARINT_MOST_BYTES + size), size);
    buffer_end_at(out, at + protobuf_c_message_pack(message, at));
}

typedef struct {
    Hf__Info message;
    Hf__Entry entries[MOST_INFO_ENTRIES], *pointers[MOST_INFO_ENTRIES];
    guint8 numbers[MOST_INFO_ENTRIES][8];
} Info;

static void info_add(Info *info, const char *name, Span value)
{
    gsize at = info->message.n_entries++;
    Hf__Entry *entry = info->pointers[at] = &info->entries[at];
    hf__entry__init(entry);
    entry->name = (ProtobufCBinaryData){strlen(name), (guint8 *)name};
    entry->value = (ProtobufCBinaryData){value.len, (guint8 *)value.data};
}

static void info_add_number(Info *info, const char *name, gsize width, guint64 value)
{
    guint8 *bytes = info->numbers[info->message.n_entries];
    put_integer(bytes, width, value);
    info_add(info, name, (Span){bytes, width});
}

static Place write_info(HFileWriter *writer)
{
    Info info = {.message = HF__INFO__INIT};
    guint8 times[16];
    info.message.entries = info.pointers;
    put_integer(put_integer(times, 8, (guint64)writer->oldest), 8, (guint64)writer->newest);
    info_add(&info, INFO_LAST_KEY, span_of_buffer(writer->last_key));
    info_add_number(&info, "hfile.AVG_KEY_LEN", 4, writer->key_bytes / writer->cells);
    info_add_number(&info, "hfile.AVG_VALUE_LEN", 4, writer->value_bytes / writer->cells);
    info_add_number(&info, "hfile.CREATE_TIME_TS", 8, (guint64)now_ms());
    info_add_number(&info, INFO_MOST_TAGS, 4, writer->has_tags ? TTL_TAG_BYTES : 0);
    info_add_number(&info, "BULKLOAD_TIMESTAMP", 8, (guint64)now_ms());
    info_add(&info, "TIMERANGE", (Span){times, sizeof times});
    info_add_number(&info, "EARLIEST_PUT_TS", 8, (guint64)writer->oldest_put);
    info_add_number(&info, "DELETE_FAMILY_COUNT", 8, writer->family_markers);
    if (writer->style.bloom != BLOOM_NONE) {
        info_add(&info, INFO_BLOOM_TYPE, span_of_text(bloom_names[writer->style.bloom]));
        info_add(&info, "LAST_BLOOM_KEY", span_of_buffer(writer->bloom.last_key));
    }
    if (writer->style.bloom == BLOOM_ROW_PREFIX)
        info_add_number(&info, INFO_BLOOM_PARAMETER, 4, writer->style.bloom_prefix);
    append_span(writer->block, span_of_text(INFO_PREFIX));
    append_message(writer->block, &info.message);
    return end_block(writer, MAGIC_INFO, NULL);
}

static void write_trailer(HFileWriter *writer, Hf__Trailer *trailer)
{
    GString *out = writer->out;
    gsize end = out->len + TRAILER_BYTES - 4;
    trailer->has_info_offset = trailer->has_index_offset = trailer->has_index_bytes = trailer->has_raw_bytes =
        trailer->has_root_entries = trailer->has_meta_entries = trailer->has_cells =
            trailer->has_index_levels = trailer->has_first_block = trailer->has_last_block =
                trailer->has_compression = TRUE;
    trailer->raw_bytes = writer->raw_bytes + TRAILER_BYTES;
    trailer->cells = writer->cells;
    trailer->last_block = (guint64)writer->last_data;
    trailer->comparator = CELL_COMPARATOR;
    trailer->compression = writer->style.compression->number;
    memset(buffer_room(out, TRAILER_BYTES), 0, TRAILER_BYTES);
    append_span(out, span_of_text(MAGIC_TRAILER));
    append_message(out, trailer);
    out->len = end;
    append_integer(out, 1, HFILE_MINOR_VERSION);
    append_integer(out, 3, HFILE_MAJOR_VERSION);
}

void hfile_writer_finish(HFileWriter *writer, GString *out)
{
    Hf__Trailer trailer = HF__TRAILER__INIT;
    g_assert(writer->cells > 0);
    writer->out = out;
    if (writer->block->len > 0)
        end_data_block(writer);
    write_due_blocks(writer, TRUE);
    write_indexes(writer, &trailer);
    trailer.info_offset = (guint64)write_info(writer).offset;
    if (writer->style.bloom != BLOOM_NONE) {
        bloom_append_meta(&writer->bloom, writer->block);
        end_block(writer, MAGIC_BLOOM_META, NULL);
    }
    write_trailer(writer, &trailer);
}
