/* What the writer and the reader share: an HFile's blocks, their compression and their checksums. */
#pragma once

#include "format/codec.h"

#define MAGIC_DATA "DATABLK*"
#define MAGIC_ENCODED_DATA "DATABLKE"
#define MAGIC_LEAF_INDEX "IDXLEAF2"
#define MAGIC_ROOT_INDEX "IDXROOT2"
#define MAGIC_BLOOM_CHUNK "BLMFBLK2"
#define MAGIC_BLOOM_META "BLMFMET2"
#define MAGIC_INFO "FILEINF2"
#define MAGIC_TRAILER "TRABLK\"$"
#define INFO_PREFIX "PBUF"

#define CELL_COMPARATOR "org.apache.hadoop.hbase.KeyValue$KVComparator"
#define BYTES_COMPARATOR "org.apache.hadoop.hbase.KeyValue$RawBytesComparator"

#define INFO_LAST_KEY "hfile.LASTKEY"
#define INFO_MOST_TAGS "hfile.MAX_TAGS_LEN"
#define INFO_BLOOM_TYPE "BLOOM_FILTER_TYPE"
#define INFO_BLOOM_PARAMETER "BLOOM_FILTER_PARAM"

enum {
    MAGIC_BYTES = 8,
    BLOCK_HEADER_BYTES = 33,
    TRAILER_BYTES = 4096,
    HFILE_MAJOR_VERSION = 3,
    HFILE_MINOR_VERSION = 3,
};

typedef struct {
    const char *name;  /* as a family's COMPRESSION spells it */
    const char *codec; /* in codec.h; NULL for none */
    guint number;      /* in a trailer */
} Compression;

/* Each gives NULL for one that hbferry lacks. The name may also be a codec's. */
const Compression *compression_named(const char *name);
const Compression *compression_numbered(guint number);

/* Returns the block's size. */
gsize block_append(GString *out, const char *magic, gint64 previous, const Compression *compression,
                   Span raw);

/* The size of the block with this header. */
gboolean block_measure(Span header, gsize *out_size, GError **error);

/* Checks a whole block, and gives its raw data, which lies in it or in `scratch`. */
gboolean block_open(Span block, const Compression *compression, GString *scratch, Span *out_raw,
                    GError **error);
