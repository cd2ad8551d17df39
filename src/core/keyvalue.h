/* HBase's own layout of a cell, in cell blocks and HFiles alike:
 *
 *     i32 key length, i32 value length, key, value [, i16 tags length, tags]
 *     key: i16 row length, row, i8 family length, family, qualifier, i64 timestamp, i8 type
 */
#pragma once

#include "core/cell.h"

enum {
    KEYVALUE_LENGTHS = 8,
    KEY_FIXED_BYTES = 12,
    TTL_TAG_BYTES = 11,
};

static inline guint64 load_big_endian(const guint8 *at, gsize len)
{
    guint64 number = 0;
    memcpy((guint8 *)&number + sizeof number - len, at, len);
    return GUINT64_FROM_BE(number);
}

/* These return the end of what they wrote. */
static inline guint8 *store_big_endian(guint8 *at, guint64 number, gsize len)
{
    number = GUINT64_TO_BE(number);
    return mempcpy(at, (guint8 *)&number + sizeof number - len, len);
}

static inline gsize key_size(const Cell *cell)
{
    return KEY_FIXED_BYTES + cell->row.len + cell->family.len + cell->qualifier.len;
}

/* Without tags. */
static inline gsize keyvalue_size(const Cell *cell)
{
    return KEYVALUE_LENGTHS + key_size(cell) + cell->value.len;
}

static inline guint8 *key_store(guint8 *at, const Cell *cell)
{
    at = span_put(store_big_endian(at, cell->row.len, 2), cell->row);
    at = span_put(store_big_endian(at, cell->family.len, 1), cell->family);
    at = store_big_endian(span_put(at, cell->qualifier), (guint64)cell->timestamp, 8);
    return store_big_endian(at, cell->type, 1);
}

static inline guint8 *keyvalue_store(guint8 *at, const Cell *cell)
{
    at = store_big_endian(store_big_endian(at, key_size(cell), 4), cell->value.len, 4);
    return span_put(key_store(at, cell), cell->value);
}

/* The tags' length, and the TTL if there is one. */
guint8 *tags_store(guint8 *at, const Cell *cell);

/* Sets all of the cell that a key holds, pointing into it. Returns FALSE for a key that is no cell's. */
static inline gboolean key_parse(Span key, Cell *cell)
{
    if (key.len <= KEY_FIXED_BYTES)
        return FALSE;
    gsize names = key.len - KEY_FIXED_BYTES, row = load_big_endian(key.data, 2);
    if (row == 0 || row > MIN(names, G_MAXINT16) || key.data[2 + row] > names - row)
        return FALSE;
    cell->row = (Span){key.data + 2, row};
    cell->family = (Span){key.data + 3 + row, key.data[2 + row]};
    cell->qualifier = (Span){cell->family.data + cell->family.len, names - row - cell->family.len};
    cell->timestamp = (gint64)load_big_endian(key.data + key.len - 9, 8);
    cell->type = key.data[key.len - 1];
    return cell->type == CELL_PUT ||
           (cell->type >= CELL_DELETE_VERSION && cell->type <= CELL_DELETE_FAMILY && cell->type % 2 == 0);
}

/* Takes a key and its value off the head of `bytes`. */
static inline gboolean keyvalue_parse(Span *bytes, Cell *cell)
{
    if (bytes->len < KEYVALUE_LENGTHS)
        return FALSE;
    gsize key = load_big_endian(bytes->data, 4), value = load_big_endian(bytes->data + 4, 4);
    gsize size = KEYVALUE_LENGTHS + key + value;
    if (size > bytes->len || !key_parse((Span){bytes->data + KEYVALUE_LENGTHS, key}, cell))
        return FALSE;
    cell->value = (Span){bytes->data + size - value, value};
    *bytes = (Span){bytes->data + size, bytes->len - size};
    return TRUE;
}

typedef enum {
    TAGS_MALFORMED = 1 << 0,
    TAGS_GUARD = 1 << 1,         /* a cell ACL or visibility labels */
    TAGS_MOB_REFERENCE = 1 << 2, /* in a store file, the value only names the file that has it */
} TagFindings;

/* Sets the cell's TTL. No other tag means the same on another cluster. */
TagFindings tags_parse(Span tags, Cell *cell);

/* Why HBase cannot store the cell as it is, or NULL. */
const char *cell_find_flaw(const Cell *cell);

/* What a bulk load has put into a store file's name, or 0. Of two cells with one key, the higher id wins. */
gint64 sequence_id_in_name(const char *path);
