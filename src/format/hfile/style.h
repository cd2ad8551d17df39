/* How a family wants its files written. */
#pragma once

#include "core/schema.h"
#include "format/hfile/block.h"

typedef enum {
    BLOOM_NONE,
    BLOOM_ROW,
    BLOOM_ROW_AND_COLUMN,
    BLOOM_ROW_PREFIX,
} BloomKind;

/* HBase's names, by kind; ends in NULL. */
extern const char *const bloom_names[];

typedef struct {
    const Compression *compression;
    gsize block_bytes;
    BloomKind bloom;
    gsize bloom_prefix; /* its length */
} HFileStyle;

/* HBase's defaults where `family` is NULL or silent. A compression that hbferry lacks becomes GZ, which every
 * server reads, and which the next compaction replaces. */
HFileStyle hfile_style_of(const Family *family);

BloomKind bloom_named(Span name, BloomKind otherwise);
