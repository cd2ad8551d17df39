#include "format/hfile/style.h"

#include "core/units.h"

const char *const bloom_names[] = {"NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH", NULL};

BloomKind bloom_named(Span name, BloomKind otherwise)
{
    for (BloomKind kind = 0; bloom_names[kind] != NULL; kind++) {
        if (span_equal(name, span_of_text(bloom_names[kind])))
            return kind;
    }
    return otherwise;
}

static const char *setting(const Family *family, const char *key, const char *otherwise)
{
    const char *value = family != NULL ? g_hash_table_lookup(family->configuration, key) : NULL;
    if (family != NULL && value == NULL)
        value = g_hash_table_lookup(family->attributes, key);
    return value != NULL ? value : otherwise;
}

HFileStyle hfile_style_of(const Family *family)
{
    const Compression *compression = compression_named(setting(family, "COMPRESSION", "NONE"));
    gint64 block_bytes = g_ascii_strtoll(setting(family, "BLOCKSIZE", "65536"), NULL, 10);
    gint64 prefix = g_ascii_strtoll(setting(family, "RowPrefixBloomFilter.prefix_length", "0"), NULL, 10);
    g_autofree char *name = g_ascii_strup(setting(family, "BLOOMFILTER", "ROW"), -1);
    BloomKind bloom = bloom_named(span_of_text(name), BLOOM_ROW);
    return (HFileStyle){.compression = compression != NULL ? compression : compression_named("GZ"),
                        .block_bytes = (gsize)CLAMP(block_bytes, 1, 16 * MIB),
                        .bloom = bloom == BLOOM_ROW_PREFIX && prefix <= 0 ? BLOOM_ROW : bloom,
                        .bloom_prefix = (gsize)CLAMP(prefix, 0, G_MAXINT32)};
}
