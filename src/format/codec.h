/* Hadoop's compression codecs, with their framing. Safe for any number of threads. */
#pragma once

#include "core/error.h"
#include "format/bytes.h"

#define GZIP_MAGIC "\x1F\x8B"

/* The most that one record or block may hold, compressed or not. */
#define BLOCK_MOST_BYTES ((gsize)256 << 20)

typedef struct {
    const char *name;       /* for --compress; NULL if it is only read */
    const char *class_name; /* Hadoop's */
    /* Both append one whole stream. `expand` fails for damage, and where `out` would pass `most` bytes. */
    void (*compress)(Span raw, GString *out);
    gboolean (*expand)(Span stream, GString *out, gsize most);
} Codec;

/* Ends in one with no class name. */
extern const Codec codecs[];

/* Writes what the lz4 codec reads, faster and less tightly. */
extern const Codec quick_codec;

/* Each gives NULL for an unknown one. */
const Codec *codec_named(const char *name);
const Codec *codec_of_class(Span class_name);

/* Replaces the contents of `out`. */
gboolean codec_expand(const Codec *codec, Span stream, GString *out, GError **error);
