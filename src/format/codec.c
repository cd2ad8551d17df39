#include "format/codec.h"

#include <bzlib.h>
#include <lz4.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define HADOOP "org.apache.hadoop.io.compress."
#define HBASE "org.apache.hadoop.hbase.io.compress."

enum {
    /* Hadoop cannot read a chunk that expands past its buffer, which some versions size at 64 KiB. */
    FRAME_BYTES = 64 * 1024,
    STEP_BYTES = 64 * 1024,
    ZLIB_WINDOW = MAX_WBITS,
    GZIP_WINDOW = MAX_WBITS + 16,
    ZLIB_MEMORY_LEVEL = 8,
    BZIP2_BLOCK_UNIT = 100 * 1000,
    LZ4_QUICK_ACCELERATION = 16,
    LZ4_MOST_RATIO = 255,
};

static void deflate_with(int window, Span raw, GString *out)
{
    z_stream stream = {.next_in = raw.data, .avail_in = (uInt)raw.len};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("zlib has no memory");
    stream.avail_out = (uInt)deflateBound(&stream, raw.len);
    stream.next_out = buffer_room(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->len += stream.total_out;
    deflateEnd(&stream);
}

static gboolean inflate_with(int window, Span packed, GString *out, gsize most)
{
    z_stream stream = {.next_in = packed.data, .avail_in = (uInt)packed.len};
    int status = inflateInit2(&stream, window);
    while (status == Z_OK && out->len <= most) {
        stream.next_out = buffer_room(out, STEP_BYTES);
        stream.avail_out = STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        buffer_end_at(out, stream.next_out);
        if (status == Z_STREAM_END && stream.avail_in > 0)
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && out->len <= most;
}

static void compress_zlib(Span raw, GString *out)
{
    deflate_with(ZLIB_WINDOW, raw, out);
}

static gboolean expand_zlib(Span packed, GString *out, gsize most)
{
    return inflate_with(ZLIB_WINDOW, packed, out, most);
}

static void compress_gzip(Span raw, GString *out)
{
    deflate_with(GZIP_WINDOW, raw, out);
}

static gboolean expand_gzip(Span packed, GString *out, gsize most)
{
    return inflate_with(GZIP_WINDOW, packed, out, most);
}

static void compress_bzip2(Span raw, GString *out)
{
    unsigned room = (unsigned)(raw.len + raw.len / 100 + 600);
    /* A block size beyond the input only costs memory, here and in the reader. */
    int block_size = (int)MIN(raw.len / BZIP2_BLOCK_UNIT + 1, 9);
    if (BZ2_bzBuffToBuffCompress((char *)buffer_room(out, room), &room, raw.len > 0 ? (char *)raw.data : "",
                                 (unsigned)raw.len, block_size, 0, 0) != BZ_OK)
        g_error("bzip2 has no memory");
    out->len += room;
}

static gboolean expand_bzip2(Span packed, GString *out, gsize most)
{
    bz_stream stream = {.next_in = (char *)packed.data, .avail_in = (unsigned)packed.len};
    int status = BZ2_bzDecompressInit(&stream, 0, 0);
    while (status == BZ_OK && stream.avail_out == 0 && out->len <= most) {
        stream.next_out = (char *)buffer_room(out, STEP_BYTES);
        stream.avail_out = STEP_BYTES;
        status = BZ2_bzDecompress(&stream);
        buffer_end_at(out, (guint8 *)stream.next_out);
    }
    BZ2_bzDecompressEnd(&stream);
    return status == BZ_STREAM_END && stream.avail_in == 0 && out->len <= most;
}

static void compress_zstd(Span raw, GString *out)
{
    gsize room = ZSTD_compressBound(raw.len);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, TRUE);
    gsize len = ZSTD_compress2(context, buffer_room(out, room), room, raw.data, raw.len);
    if (ZSTD_isError(len))
        g_error("zstd: %s", ZSTD_getErrorName(len));
    out->len += len;
    ZSTD_freeCCtx(context);
}

/* Hadoop's frames do not state their size, so this streams. */
static gboolean expand_zstd(Span packed, GString *out, gsize most)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer from = {packed.data, packed.len, 0};
    gsize wanted;
    gboolean moved;
    do {
        gsize read_before = from.pos;
        ZSTD_outBuffer to = {buffer_room(out, 2 * STEP_BYTES), 2 * STEP_BYTES, 0};
        wanted = ZSTD_decompressStream(context, &to, &from);
        out->len += to.pos;
        moved = !ZSTD_isError(wanted) && (to.pos > 0 || from.pos > read_before);
    } while (moved && out->len <= most && (wanted > 0 || from.pos < from.size));
    ZSTD_freeDCtx(context);
    return moved && out->len <= most;
}

static void compress_snappy_chunk(Span raw, GString *out)
{
    gsize room = snappy_max_compressed_length(raw.len);
    snappy_compress((const char *)raw.data, raw.len, (char *)buffer_room(out, room), &room);
    out->len += room;
}

static gboolean expand_snappy_chunk(Span packed, GString *out, gsize most)
{
    gsize len;
    if (snappy_uncompressed_length((const char *)packed.data, packed.len, &len) != SNAPPY_OK ||
        out->len + len > most ||
        snappy_uncompress((const char *)packed.data, packed.len, (char *)buffer_room(out, len), &len) !=
            SNAPPY_OK)
        return FALSE;
    out->len += len;
    return TRUE;
}

static void compress_lz4_at(int acceleration, Span raw, GString *out)
{
    int room = LZ4_compressBound((int)raw.len);
    out->len += (gsize)LZ4_compress_fast((const char *)raw.data, (char *)buffer_room(out, (gsize)room),
                                         (int)raw.len, room, acceleration);
}

static void compress_lz4_chunk(Span raw, GString *out)
{
    compress_lz4_at(1, raw, out);
}

static void compress_lz4_chunk_quickly(Span raw, GString *out)
{
    compress_lz4_at(LZ4_QUICK_ACCELERATION, raw, out);
}

static gboolean expand_lz4_chunk(Span packed, GString *out, gsize most)
{
    gsize room = MIN(most - out->len, packed.len * LZ4_MOST_RATIO);
    int len = LZ4_decompress_safe((const char *)packed.data, (char *)buffer_room(out, room), (int)packed.len,
                                  (int)room);
    out->len += (gsize)MAX(len, 0);
    return len >= 0;
}

/* A frame is its raw length, then chunks with their sizes until that much is out. */
static void compress_frames(void (*compress_chunk)(Span, GString *), Span raw, GString *out)
{
    for (Span chunk; raw.len > 0 && take_span(&raw, MIN(raw.len, FRAME_BYTES), &chunk);) {
        append_integer(out, 4, chunk.len);
        append_integer(out, 4, 0);
        gsize start = out->len;
        compress_chunk(chunk, out);
        put_integer((guint8 *)out->str + start - 4, 4, out->len - start);
    }
}

static gboolean expand_frames(gboolean (*expand_chunk)(Span, GString *, gsize), Span packed, GString *out,
                              gsize most)
{
    for (guint64 raw_len; take_integer(&packed, 4, &raw_len);) {
        gsize end = out->len + raw_len;
        if (end > most)
            return FALSE;
        for (Span chunk; out->len < end;) {
            if (!take_counted(&packed, 4, &chunk) || !expand_chunk(chunk, out, end))
                return FALSE;
        }
    }
    return packed.len == 0;
}

static void compress_snappy(Span raw, GString *out)
{
    compress_frames(compress_snappy_chunk, raw, out);
}

static gboolean expand_snappy(Span packed, GString *out, gsize most)
{
    return expand_frames(expand_snappy_chunk, packed, out, most);
}

static void compress_lz4(Span raw, GString *out)
{
    compress_frames(compress_lz4_chunk, raw, out);
}

static void compress_lz4_quickly(Span raw, GString *out)
{
    compress_frames(compress_lz4_chunk_quickly, raw, out);
}

static gboolean expand_lz4(Span packed, GString *out, gsize most)
{
    return expand_frames(expand_lz4_chunk, packed, out, most);
}

static gboolean expand_framed_zstd(Span packed, GString *out, gsize most)
{
    return expand_frames(expand_zstd, packed, out, most);
}

const Codec codecs[] = {
    {"deflate", HADOOP "DefaultCodec", compress_zlib, expand_zlib},
    {"gzip", HADOOP "GzipCodec", compress_gzip, expand_gzip},
    {"bzip2", HADOOP "BZip2Codec", compress_bzip2, expand_bzip2},
    {"snappy", HADOOP "SnappyCodec", compress_snappy, expand_snappy},
    {"lz4", HADOOP "Lz4Codec", compress_lz4, expand_lz4},
    {"zstd", HADOOP "ZStandardCodec", compress_zstd, expand_zstd},
    {NULL, HADOOP "DeflateCodec", NULL, expand_zlib},
    {NULL, HBASE "zstd.ZstdCodec", NULL, expand_framed_zstd},
    {NULL},
};

const Codec quick_codec = {NULL, HADOOP "Lz4Codec", compress_lz4_quickly, expand_lz4};

const Codec *codec_named(const char *name)
{
    for (const Codec *codec = codecs; codec->name != NULL; codec++) {
        if (g_str_equal(codec->name, name))
            return codec;
    }
    return NULL;
}

const Codec *codec_of_class(Span class_name)
{
    for (const Codec *codec = codecs; codec->class_name != NULL; codec++) {
        if (span_equal(span_of_text(codec->class_name), class_name))
            return codec;
    }
    return NULL;
}

gboolean codec_expand(const Codec *codec, Span stream, GString *out, GError **error)
{
    out->len = 0;
    return codec->expand(stream, out, BLOCK_MOST_BYTES) ||
           fail(error, FERRY_ERROR_REFUSED, "its %s data is damaged, or expands past the limit of %zu MB",
                strrchr(codec->class_name, '.') + 1, BLOCK_MOST_BYTES >> 20);
}
