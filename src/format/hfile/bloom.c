#include "format/hfile/bloom.h"

#include "core/keyvalue.h"

#define MURMUR_FACTOR 0x5BD1E995u

enum {
    META_VERSION = 3,
    HASH_TYPE_MURMUR = 1,
    /* HBase's own choices: one false hit in a hundred, in chunks of 128 KB. */
    HASHES = 7,
    BITS_PER_TEN_KEYS = 96,
    CHUNK_KEYS = 100 * 1000,
    TYPE_FIRST_IN_ORDER = 255,
};

void bloom_init(Bloom *bloom, const HFileStyle *style)
{
    *bloom = (Bloom){.kind = style->bloom,
                     .prefix = style->bloom == BLOOM_ROW_PREFIX ? style->bloom_prefix : G_MAXSIZE,
                     .last_key = g_string_new(NULL),
                     .first_key = g_string_new(NULL),
                     .hashes = g_array_new(FALSE, FALSE, sizeof(guint32)),
                     .scratch = g_string_new(NULL),
                     .index = g_string_new(NULL)};
}

void bloom_clear(Bloom *bloom)
{
    buffer_free(bloom->last_key);
    buffer_free(bloom->first_key);
    g_array_unref(bloom->hashes);
    buffer_free(bloom->scratch);
    buffer_free(bloom->index);
}

/* MurmurHash2, but that HBase's takes the last bytes as signed, which no library's does. */
static guint32 hash(Span key, guint32 seed)
{
    guint32 sum = seed ^ (guint32)key.len;
    for (Span bytes; take_span(&key, 4, &bytes);) {
        guint32 word;
        memcpy(&word, bytes.data, sizeof word);
        word = GUINT32_FROM_LE(word) * MURMUR_FACTOR;
        sum = sum * MURMUR_FACTOR ^ (word ^ word >> 24) * MURMUR_FACTOR;
    }
    for (gsize i = 0; i < key.len; i++)
        sum ^= (guint32)(gint8)key.data[i] << 8 * i;
    if (key.len > 0)
        sum *= MURMUR_FACTOR;
    sum = (sum ^ sum >> 13) * MURMUR_FACTOR;
    return sum ^ sum >> 15;
}

static Span key_of(Bloom *bloom, const Cell *cell)
{
    if (bloom->kind != BLOOM_ROW_AND_COLUMN)
        return (Span){cell->row.data, MIN(cell->row.len, bloom->prefix)};
    Cell first = {
        .row = cell->row, .qualifier = cell->qualifier, .timestamp = G_MAXINT64, .type = TYPE_FIRST_IN_ORDER};
    bloom->scratch->len = 0;
    buffer_end_at(bloom->scratch, key_store(buffer_room(bloom->scratch, key_size(&first)), &first));
    return span_of_buffer(bloom->scratch);
}

void bloom_add(Bloom *bloom, const Cell *cell)
{
    Span key = key_of(bloom, cell);
    if (bloom->kind == BLOOM_NONE || span_equal(key, span_of_buffer(bloom->last_key)))
        return;
    bloom->last_key->len = 0;
    append_span(bloom->last_key, key);
    if (bloom->hashes->len == 0)
        append_span(bloom->first_key, key);
    guint32 pair[2] = {hash(key, 0)};
    pair[1] = hash(key, pair[0]);
    g_array_append_vals(bloom->hashes, pair, 2);
    bloom->keys++;
}

gboolean bloom_has_chunk(const Bloom *bloom, gboolean at_end)
{
    return bloom->hashes->len / 2 >= (at_end ? 1 : CHUNK_KEYS);
}

void bloom_append_chunk(Bloom *bloom, GString *out)
{
    const guint32 *pair = &g_array_index(bloom->hashes, guint32, 0), *end = pair + bloom->hashes->len;
    gsize bytes = (gsize)bloom->hashes->len / 2 * BITS_PER_TEN_KEYS / 80 + 1;
    guint8 *bits = memset(buffer_room(out, bytes), 0, bytes);
    for (; pair < end; pair += 2) {
        for (guint32 i = 0; i < HASHES; i++) {
            gint32 bit = ABS((gint32)(pair[0] + i * pair[1]) % (gint32)(bytes * 8));
            bits[bit >> 3] |= (guint8)(1 << (bit & 7));
        }
    }
    out->len += bytes;
    bloom->bytes += bytes;
    g_array_set_size(bloom->hashes, 0);
}

void append_root_entry(GString *index, gint64 offset, gsize size, Span key)
{
    append_integer(index, 8, (guint64)offset);
    append_integer(index, 4, size);
    append_vint(index, key.len);
    append_span(index, key);
}

void bloom_place_chunk(Bloom *bloom, gint64 offset, gsize size)
{
    append_root_entry(bloom->index, offset, size, span_of_buffer(bloom->first_key));
    bloom->first_key->len = 0;
    bloom->chunks++;
}

void bloom_append_meta(const Bloom *bloom, GString *out)
{
    /* HBase 1 needs these names, and HBase 2 still knows them. */
    Span comparator = span_of_text(bloom->kind == BLOOM_ROW_AND_COLUMN ? CELL_COMPARATOR : BYTES_COMPARATOR);
    append_integer(out, 4, META_VERSION);
    append_integer(out, 8, bloom->bytes);
    append_integer(out, 4, HASHES);
    append_integer(out, 4, HASH_TYPE_MURMUR);
    append_integer(out, 8, bloom->keys);
    append_integer(out, 8, bloom->keys);
    append_integer(out, 4, bloom->chunks);
    append_vint(out, comparator.len);
    append_span(out, comparator);
    append_span(out, span_of_buffer(bloom->index));
}
