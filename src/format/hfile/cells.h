/* The cells of one data block, in any of HBase's encodings. */
#pragma once

#include "core/keyvalue.h"
#include "format/bytes.h"

enum {
    TAG_DICTIONARY_SIZE = 127,
};

typedef struct {
    /* Of the file, set by the caller. */
    gboolean has_tags, has_sequence_ids, shares_tags;
    TagFindings findings; /* of the last cell */
    /* private */
    guint encoding;
    Span left;
    GString *keys[2], *tags; /* the two keys take turns */
    Cell previous;
    gsize previous_key_len; /* 0 at the block's start */
    Span family;
    Span dictionary[TAG_DICTIONARY_SIZE];
    guint64 last_use[TAG_DICTIONARY_SIZE], uses;
} BlockCells;

void block_cells_init(BlockCells *cells);
void block_cells_clear(BlockCells *cells);

/* These two return FALSE for damage. The block is borrowed. */
gboolean block_cells_begin(BlockCells *cells, Span raw, gboolean is_encoded);
/* The cell is valid until the next call but one, while its block lasts. */
gboolean block_cells_next(BlockCells *cells, Cell *out_cell);

static inline gboolean block_cells_remain(const BlockCells *cells)
{
    return cells->left.len > 0;
}
