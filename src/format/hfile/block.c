#include "format/hfile/block.h"

#include "core/keyvalue.h"

#include <isa-l/crc.h>

#define ZSTD_MAGIC "\x28\xB5\x2F\xFD"

enum {
    CHECKSUM_NONE,
    CHECKSUM_CRC32,
    CHECKSUM_CRC32C,
};

/* Where a header has its fields. */
enum {
    AT_REST_SIZE = 8,
    AT_RAW_SIZE = 12,
    AT_CHECKSUM_TYPE = 24,
    AT_CHECKSUM_STRIDE = 25,
    AT_CHECKED_SIZE = 29,
};

enum {
    CHECKSUM_STRIDE = 16 * 1024,
};

static const Compression compressions[] = {
    {"GZ", "gzip", 1}, {"NONE", NULL, 2},     {"SNAPPY", "snappy", 3},
    {"LZ4", "lz4", 4}, {"BZIP2", "bzip2", 5}, {"ZSTD", "zstd", 6},
};

const Compression *compression_named(const char *name)
{
    for (const Compression *at = compressions; at < compressions + G_N_ELEMENTS(compressions); at++) {
        if (g_ascii_strcasecmp(at->name, name) == 0 || g_strcmp0(at->codec, name) == 0)
            return at;
    }
    return NULL;
}

const Compression *compression_numbered(guint number)
{
    return number >= 1 && number <= G_N_ELEMENTS(compressions) ? &compressions[number - 1] : NULL;
}

static guint32 checksum(guint type, const guint8 *at, gsize len)
{
    return type == CHECKSUM_CRC32 ? crc32_gzip_refl(0, at, len)
                                  : ~crc32_iscsi((guint8 *)at, (int)len, G_MAXUINT32);
}

static gsize checksum_bytes(gsize checked, gsize stride)
{
    return (checked + stride - 1) / stride * 4;
}

gsize block_append(GString *out, const char *magic, gint64 previous, const Compression *compression, Span raw)
{
    gsize start = out->len;
    buffer_end_at(out, buffer_room(out, BLOCK_HEADER_BYTES) + BLOCK_HEADER_BYTES);
    if (compression->codec != NULL)
        codec_named(compression->codec)->compress(raw, out);
    else
        append_span(out, raw);
    gsize checked = out->len - start, sums = checksum_bytes(checked, CHECKSUM_STRIDE);
    guint8 *sum = buffer_room(out, sums), *block = (guint8 *)out->str + start;
    guint8 *at = put_span(block, (Span){(const guint8 *)magic, MAGIC_BYTES});
    at = put_integer(put_integer(at, 4, checked + sums - BLOCK_HEADER_BYTES), 4, raw.len);
    at = put_integer(put_integer(at, 8, (guint64)previous), 1, CHECKSUM_CRC32C);
    put_integer(put_integer(at, 4, CHECKSUM_STRIDE), 4, checked);
    for (gsize done = 0; done < checked; done += CHECKSUM_STRIDE)
        sum = put_integer(sum, 4,
                          checksum(CHECKSUM_CRC32C, block + done, MIN(checked - done, CHECKSUM_STRIDE)));
    out->len += sums;
    return checked + sums;
}

static gsize field(Span header, gsize at)
{
    return load_big_endian(header.data + at, 4);
}

gboolean block_measure(Span header, gsize *out_size, GError **error)
{
    gsize checked = field(header, AT_CHECKED_SIZE), stride = field(header, AT_CHECKSUM_STRIDE);
    *out_size = BLOCK_HEADER_BYTES + field(header, AT_REST_SIZE);
    if (checked < BLOCK_HEADER_BYTES || stride == 0 || header.data[AT_CHECKSUM_TYPE] > CHECKSUM_CRC32C ||
        *out_size != checked + checksum_bytes(checked, stride))
        return fail(error, FERRY_ERROR_REFUSED, "a block's header is damaged");
    return MAX(*out_size, field(header, AT_RAW_SIZE)) <= BLOCK_MOST_BYTES ||
           fail(error, FERRY_ERROR_REFUSED, "a block is over the limit of %zu MB", BLOCK_MOST_BYTES >> 20);
}

static gboolean checksums_hold(Span block)
{
    gsize checked = field(block, AT_CHECKED_SIZE), stride = field(block, AT_CHECKSUM_STRIDE);
    guint type = block.data[AT_CHECKSUM_TYPE];
    for (gsize done = 0, sum = checked; type != CHECKSUM_NONE && done < checked; done += stride, sum += 4) {
        if (checksum(type, block.data + done, MIN(checked - done, stride)) != field(block, sum))
            return FALSE;
    }
    return TRUE;
}

/* Under one number, Hadoop's zstd codec writes plain frames, and HBase's own wraps them in Hadoop's. */
static const Codec *codec_for(const Compression *compression, Span stored)
{
    if (g_str_equal(compression->codec, "zstd") && !span_starts_with(stored, ZSTD_MAGIC, strlen(ZSTD_MAGIC)))
        return codec_of_class(span_of_text("org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec"));
    return codec_named(compression->codec);
}

gboolean block_open(Span block, const Compression *compression, GString *scratch, Span *out_raw,
                    GError **error)
{
    Span stored = {block.data + BLOCK_HEADER_BYTES, field(block, AT_CHECKED_SIZE) - BLOCK_HEADER_BYTES};
    gsize raw_size = field(block, AT_RAW_SIZE);
    if (!checksums_hold(block))
        return fail(error, FERRY_ERROR_REFUSED, "a block does not match its checksum");
    scratch->len = 0;
    gboolean expanded = compression->codec == NULL || raw_size == 0 ||
                        codec_for(compression, stored)->expand(stored, scratch, raw_size);
    *out_raw = compression->codec == NULL ? stored : span_of_buffer(scratch);
    return (expanded && out_raw->len == raw_size) ||
           fail(error, FERRY_ERROR_REFUSED, "a block's data is damaged (compression %s)", compression->name);
}
