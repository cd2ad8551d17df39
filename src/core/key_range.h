/* Half-open ranges of row keys, and arithmetic on keys. */
#pragma once

#include "core/span.h"

#define ROW_KEY_MAX 32767

/* As in HBase, an empty start is the table's beginning and an empty stop its end. NULL counts as empty. */
typedef struct {
    GBytes *start, *stop;
} KeyRange;

KeyRange key_range_of(Span start, Span stop);
KeyRange key_range_of_row(Span row);
KeyRange key_range_of_prefix(Span prefix);
KeyRange key_range_copy(const KeyRange *range);
void key_range_clear(KeyRange *range);

static inline Span key_range_start(const KeyRange *range)
{
    return span_of_bytes(range->start);
}

static inline Span key_range_stop(const KeyRange *range)
{
    return span_of_bytes(range->stop);
}

/* Whether `key` lies before a stop key, which may be the empty one. */
static inline gboolean key_before_stop(Span key, Span stop)
{
    return stop.len == 0 || span_compare(key, stop) < 0;
}

gboolean key_range_is_empty(const KeyRange *range);
gboolean key_range_contains(const KeyRange *range, Span key);
void key_range_intersect(KeyRange *range, const KeyRange *other);

/* Moves the part before `stop` into `out_head`. Returns whether anything is left of `range`. */
gboolean key_range_take_head(KeyRange *range, Span stop, KeyRange *out_head);

/* The least legal key after `row`, for use as a stop key: empty if there is none. */
GBytes *key_after(Span row);

/* A key about halfway, with low < key <= high; NULL unless low < high. */
GBytes *key_between(Span low, Span high);

/* The end of the keys that start as these two do, but for the last byte that they share. Empty if that is
 * all. */
GBytes *key_after_kin(Span a, Span b);

/* Where `key` lies between `low` (0) and `high` (1). */
double key_fraction(Span low, Span high, Span key);

/* A GArray of KeyRange that clears its elements. */
GArray *key_ranges_new(void);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyRange, key_range_clear)
