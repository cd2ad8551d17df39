#include "core/shard.h"

#include "core/error.h"

#include <xxhash.h>

gboolean shard_parse(const char *text, Shard *out_shard, GError **error)
{
    g_auto(GStrv) numbers = g_strsplit(text, "/", 2);
    guint64 index, count;
    if (g_strv_length(numbers) != 2 ||
        !g_ascii_string_to_unsigned(numbers[1], 10, 1, MOST_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(numbers[0], 10, 0, count - 1, &index, NULL))
        return fail(error, FERRY_ERROR_USAGE,
                    "'%s' is not I/N, where N is at most %d and I counts from 0, as in 0/2 and 1/2", text,
                    MOST_SHARDS);
    *out_shard = (Shard){.index = (guint)index, .count = (guint)count};
    return TRUE;
}

gboolean shard_owns(const Shard *shard, Span row)
{
    return !shard_goes_by_hash(shard) || XXH3_64bits(row.data, row.len) % shard->count == shard->index;
}

Cells shard_keep_own(const Shard *shard, Cells cells)
{
    if (!shard_goes_by_hash(shard))
        return cells;
    Cells kept = {cells.at, 0};
    while (cells.len > 0) {
        Cells row = cells_take_row(&cells, cells.at->row);
        if (shard_owns(shard, row.at->row)) {
            memmove(kept.at + kept.len, row.at, row.len * sizeof(Cell));
            kept.len += row.len;
        }
    }
    return kept;
}
