#include "format/hdfs_checksum.h"

#include "format/bytes.h"

#include <isa-l/crc.h>

enum {
    CHUNK_DIGITS = 8,
    BLOCK_DIGITS = 16,
    DIGEST_DIGITS = 32,
    MD5_BYTES = 16,
};

struct HdfsSummer {
    HdfsChecksum wanted;
    GChecksum *block, *file;
    guint32 crc;
    guint64 bytes_in_chunk, chunks_in_block, blocks;
};

static guint64 parse_hex(const char *digits, gsize len)
{
    g_autofree char *text = g_strndup(digits, len);
    return g_ascii_strtoull(text, NULL, 16);
}

HdfsChecksum hdfs_checksum_parse(const char *algorithm, const char *hex)
{
    HdfsChecksum checksum = {.is_crc32c = g_str_has_suffix(algorithm, "CRC32C")};
    if (g_str_has_prefix(algorithm, "MD5-of-") &&
        strlen(hex) >= CHUNK_DIGITS + BLOCK_DIGITS + DIGEST_DIGITS) {
        checksum.chunk_bytes = parse_hex(hex, CHUNK_DIGITS);
        checksum.block_chunks = parse_hex(hex + CHUNK_DIGITS, BLOCK_DIGITS);
        g_strlcpy(checksum.digest, hex + CHUNK_DIGITS + BLOCK_DIGITS, sizeof checksum.digest);
    }
    return checksum;
}

gboolean hdfs_checksums_equal(const HdfsChecksum *a, const HdfsChecksum *b)
{
    return a->chunk_bytes > 0 && a->chunk_bytes == b->chunk_bytes && g_str_equal(a->digest, b->digest);
}

HdfsSummer *hdfs_summer_new(const HdfsChecksum *wanted)
{
    HdfsSummer summer = {
        .wanted = *wanted, .block = g_checksum_new(G_CHECKSUM_MD5), .file = g_checksum_new(G_CHECKSUM_MD5)};
    return g_memdup2(&summer, sizeof summer);
}

static void end_block(HdfsSummer *summer)
{
    guint8 digest[MD5_BYTES];
    g_checksum_get_digest(summer->block, digest, &(gsize){MD5_BYTES});
    g_checksum_update(summer->file, digest, MD5_BYTES);
    g_checksum_reset(summer->block);
    summer->chunks_in_block = 0;
    summer->blocks++;
}

static void end_chunk(HdfsSummer *summer)
{
    guint32 crc = GUINT32_TO_BE(summer->crc);
    g_checksum_update(summer->block, (const guint8 *)&crc, sizeof crc);
    summer->crc = 0;
    summer->bytes_in_chunk = 0;
    if (++summer->chunks_in_block == summer->wanted.block_chunks)
        end_block(summer);
}

void hdfs_summer_add(HdfsSummer *summer, Span bytes)
{
    for (Span part = {0}; bytes.len > 0;) {
        take_span(&bytes, MIN(bytes.len, summer->wanted.chunk_bytes - summer->bytes_in_chunk), &part);
        summer->crc = summer->wanted.is_crc32c
                          ? ~crc32_iscsi((guint8 *)part.data, (int)part.len, ~summer->crc)
                          : crc32_gzip_refl(summer->crc, part.data, part.len);
        summer->bytes_in_chunk += part.len;
        if (summer->bytes_in_chunk == summer->wanted.chunk_bytes)
            end_chunk(summer);
    }
}

gboolean hdfs_summer_matches(HdfsSummer *summer)
{
    if (summer->bytes_in_chunk > 0)
        end_chunk(summer);
    if (summer->chunks_in_block > 0)
        end_block(summer);
    /* Hadoop digests its whole buffer, which starts with room for two blocks and doubles. */
    for (guint64 slots = summer->blocks; slots < 2 || (slots & (slots - 1)) != 0; slots++)
        g_checksum_update(summer->file, (const guint8[MD5_BYTES]){0}, MD5_BYTES);
    return g_str_equal(g_checksum_get_string(summer->file), summer->wanted.digest);
}

void hdfs_summer_free(HdfsSummer *summer)
{
    g_checksum_free(summer->block);
    g_checksum_free(summer->file);
    g_free(summer);
}
