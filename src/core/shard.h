/* One of several processes' share of a table's rows. */
#pragma once

#include "core/cell.h"

#define MOST_SHARDS 4096

typedef struct {
    guint index, count; /* a count of 0: the job is not sharded */
    gboolean planned;   /* the share is a key range, which the selection has. Otherwise it goes by hash */
} Shard;

/* "I/N" */
gboolean shard_parse(const char *text, Shard *out_shard, GError **error);

static inline gboolean shard_goes_by_hash(const Shard *shard)
{
    return shard->count > 1 && !shard->planned;
}

/* Processes of different releases must agree on this, and job states rest on it. */
gboolean shard_owns(const Shard *shard, Span row);

/* Moves the shard's cells to the front, and gives them. */
Cells shard_keep_own(const Shard *shard, Cells cells);
