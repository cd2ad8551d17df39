/* An HFile's bloom filter, built a chunk at a time. A missing bit would make gets miss a row. */
#pragma once

#include "core/cell.h"
#include "format/hfile/style.h"

typedef struct {
    BloomKind kind;
    gsize prefix;
    GString *last_key, *first_key; /* of the open chunk */
    GArray *hashes;                /* of its keys, two each */
    GString *scratch, *index;
    guint64 keys, chunks, bytes;
} Bloom;

void bloom_init(Bloom *bloom, const HFileStyle *style);
void bloom_clear(Bloom *bloom);

/* For each cell in order. Only ROWCOL needs more than the first of each row. */
void bloom_add(Bloom *bloom, const Cell *cell);

/* Whether the open chunk is due, at the end of a data block or of the file. */
gboolean bloom_has_chunk(const Bloom *bloom, gboolean at_end);
void bloom_append_chunk(Bloom *bloom, GString *out);
/* Says where that chunk's block went. */
void bloom_place_chunk(Bloom *bloom, gint64 offset, gsize size);

void bloom_append_meta(const Bloom *bloom, GString *out);

/* An entry of a root index, of the filter's or the file's. */
void append_root_entry(GString *index, gint64 offset, gsize size, Span key);
