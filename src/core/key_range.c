#include "core/key_range.h"

KeyRange key_range_of(Span start, Span stop)
{
    return (KeyRange){span_to_bytes(start), span_to_bytes(stop)};
}

KeyRange key_range_of_row(Span row)
{
    return (KeyRange){span_to_bytes(row), key_after(row)};
}

static GBytes *key_after_prefix(Span prefix)
{
    while (prefix.len > 0 && prefix.data[prefix.len - 1] == 0xFF)
        prefix.len--;
    if (prefix.len == 0)
        return g_bytes_new(NULL, 0);
    guint8 *key = g_memdup2(prefix.data, prefix.len);
    key[prefix.len - 1]++;
    return g_bytes_new_take(key, prefix.len);
}

KeyRange key_range_of_prefix(Span prefix)
{
    return (KeyRange){span_to_bytes(prefix), key_after_prefix(prefix)};
}

KeyRange key_range_copy(const KeyRange *range)
{
    return key_range_of(key_range_start(range), key_range_stop(range));
}

void key_range_clear(KeyRange *range)
{
    g_clear_pointer(&range->start, g_bytes_unref);
    g_clear_pointer(&range->stop, g_bytes_unref);
}

gboolean key_range_is_empty(const KeyRange *range)
{
    return !key_before_stop(key_range_start(range), key_range_stop(range));
}

gboolean key_range_contains(const KeyRange *range, Span key)
{
    return span_compare(key_range_start(range), key) <= 0 && key_before_stop(key, key_range_stop(range));
}

static void replace_key(GBytes **key, Span with)
{
    GBytes *copy = span_to_bytes(with);
    g_bytes_unref(*key);
    *key = copy;
}

void key_range_intersect(KeyRange *range, const KeyRange *other)
{
    Span start = key_range_start(other), stop = key_range_stop(other);
    if (span_compare(start, key_range_start(range)) > 0)
        replace_key(&range->start, start);
    if (stop.len > 0 && key_before_stop(stop, key_range_stop(range)))
        replace_key(&range->stop, stop);
}

gboolean key_range_take_head(KeyRange *range, Span stop, KeyRange *out_head)
{
    if (stop.len == 0 || !key_before_stop(stop, key_range_stop(range))) {
        *out_head = key_range_copy(range);
        return FALSE;
    }
    *out_head = key_range_of(key_range_start(range), stop);
    replace_key(&range->start, stop);
    return TRUE;
}

GBytes *key_after(Span row)
{
    if (row.len >= ROW_KEY_MAX)
        return key_after_prefix(row);
    guint8 *key = g_malloc0(row.len + 1);
    if (row.len > 0)
        memcpy(key, row.data, row.len);
    return g_bytes_new_take(key, row.len + 1);
}

static gsize shared_length(Span a, Span b)
{
    gsize shared = 0;
    while (shared < a.len && shared < b.len && a.data[shared] == b.data[shared])
        shared++;
    return shared;
}

GBytes *key_after_kin(Span a, Span b)
{
    gsize shared = shared_length(a, b);
    return key_after_prefix((Span){a.data, shared > 0 ? shared - 1 : 0});
}

/* The eight bytes after a shared prefix, as a number. */
static guint64 number_at(Span key, gsize offset)
{
    guint64 number = 0;
    for (gsize i = offset; i < offset + sizeof number; i++)
        number = number << 8 | (i < key.len ? key.data[i] : 0);
    return number;
}

GBytes *key_between(Span low, Span high)
{
    if (span_compare(low, high) >= 0)
        return NULL;
    gsize shared = shared_length(low, high);
    guint64 from = number_at(low, shared), to = number_at(high, shared);
    if (to - from < 2 || shared + sizeof from > ROW_KEY_MAX)
        return span_to_bytes(high);

    guint64 middle = GUINT64_TO_BE(from + (to - from) / 2);
    GByteArray *key = g_byte_array_append(g_byte_array_new(), high.data, (guint)shared);
    return g_byte_array_free_to_bytes(g_byte_array_append(key, (const guint8 *)&middle, sizeof middle));
}

double key_fraction(Span low, Span high, Span key)
{
    if (span_compare(key, high) >= 0)
        return 1;
    if (span_compare(key, low) <= 0)
        return 0;
    gsize shared = shared_length(low, high);
    guint64 from = number_at(low, shared), to = number_at(high, shared);
    return to > from ? (double)(number_at(key, shared) - from) / (double)(to - from) : 0;
}

GArray *key_ranges_new(void)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(KeyRange));
    g_array_set_clear_func(ranges, (GDestroyNotify)key_range_clear);
    return ranges;
}
