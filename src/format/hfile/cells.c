#include "format/hfile/cells.h"

enum {
    ENCODING_NONE = 0,
    ENCODING_PREFIX = 2,
    ENCODING_DIFF = 3,
    ENCODING_FAST_DIFF = 4,
    ENCODING_ROW_INDEX = 7,
};

/* The flags that start a cell. */
enum {
    DIFF_SAME_KEY_LENGTH = 0x01,
    DIFF_SAME_VALUE_LENGTH = 0x02,
    DIFF_SAME_TYPE = 0x04,
    DIFF_TIME_IS_RELATIVE = 0x08,
    DIFF_TIME_WIDTH_SHIFT = 4,
    DIFF_TIME_IS_NEGATIVE = 0x80,

    FAST_SHARED_TIME_BYTES = 0x07,
    FAST_SAME_KEY_LENGTH = 0x08,
    FAST_SAME_VALUE_LENGTH = 0x10,
    FAST_SAME_TYPE = 0x20,
    FAST_SAME_VALUE = 0x40,
};

enum {
    TIME_AND_TYPE_BYTES = 9,
    TAG_IS_NEW = 0xFF,
};

void block_cells_init(BlockCells *cells)
{
    *cells = (BlockCells){.keys = {g_string_new(NULL), g_string_new(NULL)}, .tags = g_string_new(NULL)};
}

void block_cells_clear(BlockCells *cells)
{
    buffer_free(cells->keys[0]);
    buffer_free(cells->keys[1]);
    buffer_free(cells->tags);
}

gboolean block_cells_begin(BlockCells *cells, Span raw, gboolean is_encoded)
{
    guint64 encoding = ENCODING_NONE, size;
    if (is_encoded && !take_integer(&raw, 2, &encoding))
        return FALSE;
    cells->encoding = (guint)encoding;
    cells->previous = (Cell){0};
    cells->previous_key_len = 0;
    cells->left = raw;
    if (cells->uses > 0)
        memset(cells->last_use, 0, sizeof cells->last_use);
    switch (encoding) {
    case ENCODING_NONE:
        return TRUE;
    case ENCODING_ROW_INDEX: /* plain cells, an index of their rows, and the cells' size */
        return raw.len >= 4 && take_span(&raw, load_big_endian(raw.data + raw.len - 4, 4), &cells->left);
    case ENCODING_PREFIX:
    case ENCODING_FAST_DIFF:
        return take_integer(&cells->left, 4, &size);
    case ENCODING_DIFF:
        return take_integer(&cells->left, 4, &size) && take_counted(&cells->left, 1, &cells->family);
    default:
        return FALSE;
    }
}

static gboolean has(guint64 flags, guint64 flag)
{
    return (flags & flag) != 0;
}

static gboolean copy_to_key(BlockCells *cells, guint64 len)
{
    Span bytes;
    if (!take_span(&cells->left, len, &bytes))
        return FALSE;
    append_span(cells->keys[0], bytes);
    return TRUE;
}

/* Starts a key with the head of the previous one. */
static gboolean begin_key(BlockCells *cells)
{
    GString *previous = cells->keys[0];
    guint64 shared;
    if (!take_varint(&cells->left, &shared) || shared > cells->previous_key_len)
        return FALSE;
    cells->keys[0] = cells->keys[1];
    cells->keys[1] = previous;
    cells->keys[0]->len = 0;
    append_span(cells->keys[0], (Span){(const guint8 *)previous->str, shared});
    return TRUE;
}

static gboolean fill_key_to(BlockCells *cells, guint64 len)
{
    return len >= cells->keys[0]->len && copy_to_key(cells, len - cells->keys[0]->len);
}

/* The key up to its timestamp. A new row comes without the family, which never changes. */
static gboolean fill_place(BlockCells *cells, guint64 key_len)
{
    GString *key = cells->keys[0];
    if (key->len < 2 + cells->previous.row.len) {
        if ((key->len < 2 && !fill_key_to(cells, 2)) ||
            !fill_key_to(cells, 2 + load_big_endian((const guint8 *)key->str, 2)))
            return FALSE;
        append_integer(key, 1, cells->family.len);
        append_span(key, cells->family);
    }
    return key_len > TIME_AND_TYPE_BYTES && fill_key_to(cells, key_len - TIME_AND_TYPE_BYTES);
}

static gboolean fill_type(BlockCells *cells, gboolean is_same)
{
    if (is_same)
        append_integer(cells->keys[0], 1, cells->previous.type);
    return is_same || copy_to_key(cells, 1);
}

static gboolean take_lengths(BlockCells *cells, gboolean same_key, gboolean same_value, guint64 *out_key,
                             guint64 *out_value)
{
    *out_key = cells->previous_key_len;
    *out_value = cells->previous.value.len;
    return (same_key || take_varint(&cells->left, out_key)) &&
           (same_value || take_varint(&cells->left, out_value));
}

static gboolean decode_prefix(BlockCells *cells, Span *out_value)
{
    guint64 unshared, value_len;
    return take_lengths(cells, FALSE, FALSE, &unshared, &value_len) && begin_key(cells) &&
           copy_to_key(cells, unshared) && take_span(&cells->left, value_len, out_value);
}

static gboolean decode_diff(BlockCells *cells, Span *out_value)
{
    guint64 flags, key_len, value_len, time;
    if (!take_integer(&cells->left, 1, &flags) ||
        !take_lengths(cells, has(flags, DIFF_SAME_KEY_LENGTH), has(flags, DIFF_SAME_VALUE_LENGTH), &key_len,
                      &value_len) ||
        !begin_key(cells) || !fill_place(cells, key_len))
        return FALSE;
    gsize width = (flags >> DIFF_TIME_WIDTH_SHIFT & 7) + 1;
    if (!take_integer(&cells->left, width, &time))
        return FALSE;
    /* Its low byte comes first. */
    time = GUINT64_SWAP_LE_BE(time) >> 8 * (8 - width);
    if (flags & DIFF_TIME_IS_NEGATIVE)
        time = -time;
    append_integer(cells->keys[0], 8,
                   flags & DIFF_TIME_IS_RELATIVE ? (guint64)cells->previous.timestamp - time : time);
    return fill_type(cells, has(flags, DIFF_SAME_TYPE)) && take_span(&cells->left, value_len, out_value);
}

static gboolean decode_fast_diff(BlockCells *cells, Span *out_value)
{
    guint64 flags, key_len, value_len;
    if (!take_integer(&cells->left, 1, &flags) ||
        !take_lengths(cells, has(flags, FAST_SAME_KEY_LENGTH), has(flags, FAST_SAME_VALUE_LENGTH), &key_len,
                      &value_len) ||
        !begin_key(cells))
        return FALSE;
    if (cells->previous_key_len == 0)
        return fill_key_to(cells, key_len) && take_span(&cells->left, value_len, out_value);

    gsize shared_time = flags & FAST_SHARED_TIME_BYTES;
    cells->family = cells->previous.family;
    if (!fill_place(cells, key_len))
        return FALSE;
    append_span(cells->keys[0],
                (Span){(const guint8 *)cells->keys[1]->str + cells->previous_key_len - TIME_AND_TYPE_BYTES,
                       shared_time});
    *out_value = cells->previous.value;
    return copy_to_key(cells, 8 - shared_time) && fill_type(cells, has(flags, FAST_SAME_TYPE)) &&
           (flags & FAST_SAME_VALUE || take_span(&cells->left, value_len, out_value));
}

/* A new tag takes the dictionary's first free slot, or else the one that has gone unused the longest. */
static gboolean take_shared_tag(BlockCells *cells, Span *out_tag)
{
    guint64 slot = 0, len;
    if (cells->left.len > 0 && cells->left.data[0] == TAG_IS_NEW) {
        for (guint i = 1; i < TAG_DICTIONARY_SIZE; i++)
            slot = cells->last_use[i] < cells->last_use[slot] ? i : slot;
        if (!take_integer(&cells->left, 1, &len) || !take_varint(&cells->left, &len) ||
            !take_span(&cells->left, len, &cells->dictionary[slot]))
            return FALSE;
    } else if (!take_integer(&cells->left, 2, &slot) || slot >= TAG_DICTIONARY_SIZE ||
               cells->last_use[slot] == 0) {
        return FALSE;
    }
    cells->last_use[slot] = ++cells->uses;
    *out_tag = cells->dictionary[slot];
    return TRUE;
}

static gboolean take_encoded_tags(BlockCells *cells, Span *out_tags)
{
    guint64 len;
    if (!take_varint(&cells->left, &len) || len > G_MAXUINT16)
        return FALSE;
    if (!cells->shares_tags)
        return take_span(&cells->left, len, out_tags);
    cells->tags->len = 0;
    for (Span tag; cells->tags->len < len && take_shared_tag(cells, &tag);) {
        append_integer(cells->tags, 2, tag.len);
        append_span(cells->tags, tag);
    }
    *out_tags = span_of_buffer(cells->tags);
    return out_tags->len == len;
}

static gboolean decode(BlockCells *cells, Cell *cell, Span *out_tags)
{
    gboolean decoded = cells->encoding == ENCODING_PREFIX ? decode_prefix(cells, &cell->value)
                       : cells->encoding == ENCODING_DIFF ? decode_diff(cells, &cell->value)
                                                          : decode_fast_diff(cells, &cell->value);
    if (!decoded || !key_parse(span_of_buffer(cells->keys[0]), cell))
        return FALSE;
    cells->previous = *cell;
    cells->previous_key_len = cells->keys[0]->len;
    return !cells->has_tags || take_encoded_tags(cells, out_tags);
}

gboolean block_cells_next(BlockCells *cells, Cell *out_cell)
{
    Span tags = {0};
    gint64 sequence_id;
    *out_cell = (Cell){0};
    if (cells->encoding == ENCODING_NONE || cells->encoding == ENCODING_ROW_INDEX) {
        if (!keyvalue_parse(&cells->left, out_cell) ||
            (cells->has_tags && !take_counted(&cells->left, 2, &tags)))
            return FALSE;
    } else if (!decode(cells, out_cell, &tags)) {
        return FALSE;
    }
    cells->findings = tags.len > 0 ? tags_parse(tags, out_cell) : 0;
    return !(cells->findings & TAGS_MALFORMED) &&
           (!cells->has_sequence_ids || take_vint(&cells->left, &sequence_id));
}
