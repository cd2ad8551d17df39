/* HDFS's checksum of a file: a CRC of each chunk, an MD5 of each block's CRCs, and an MD5 of those. */
#pragma once

#include "core/span.h"

typedef struct {
    guint64 chunk_bytes;  /* 0 for a kind of checksum that is not known here */
    guint64 block_chunks; /* 0 for a file of one block */
    gboolean is_crc32c;
    char digest[33];
} HdfsChecksum;

/* From the two fields of WebHDFS's reply. */
HdfsChecksum hdfs_checksum_parse(const char *algorithm, const char *hex);
gboolean hdfs_checksums_equal(const HdfsChecksum *a, const HdfsChecksum *b);

/* Works out whether bytes would have a given checksum. */
typedef struct HdfsSummer HdfsSummer;

HdfsSummer *hdfs_summer_new(const HdfsChecksum *wanted);
void hdfs_summer_add(HdfsSummer *summer, Span bytes);
/* Once, after the last bytes. */
gboolean hdfs_summer_matches(HdfsSummer *summer);
void hdfs_summer_free(HdfsSummer *summer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HdfsSummer, hdfs_summer_free)
