/* --family-option, checked against the settings that HBase has. */
#include "engine/setup/setup.h"

#define BOOLEAN "TRUE FALSE"
#define CODECS "NONE GZ SNAPPY LZ4 ZSTD LZO BZIP2 BROTLI"

/* A setting without values takes a number. */
static const struct {
    const char *name, *values;
} family_settings[] = {
    {"BLOCKCACHE", BOOLEAN},
    {"BLOCKSIZE", NULL},
    {"BLOOMFILTER", "NONE ROW ROWCOL ROWPREFIX_FIXED_LENGTH"},
    {"CACHE_BLOOMS_ON_WRITE", BOOLEAN},
    {"CACHE_DATA_ON_WRITE", BOOLEAN},
    {"CACHE_INDEX_ON_WRITE", BOOLEAN},
    {"COMPRESSION", CODECS},
    {"COMPRESSION_COMPACT", CODECS},
    {"COMPRESSION_COMPACT_MAJOR", CODECS},
    {"COMPRESSION_COMPACT_MINOR", CODECS},
    {"DATA_BLOCK_ENCODING", "NONE PREFIX DIFF FAST_DIFF ROW_INDEX_V1"},
    {"DFS_REPLICATION", NULL},
    {"EVICT_BLOCKS_ON_CLOSE", BOOLEAN},
    {"IN_MEMORY", BOOLEAN},
    {"IN_MEMORY_COMPACTION", "NONE BASIC EAGER ADAPTIVE"},
    {"IS_MOB", BOOLEAN},
    {"KEEP_DELETED_CELLS", "TRUE FALSE TTL"},
    {"MIN_VERSIONS", NULL},
    {"MOB_THRESHOLD", NULL},
    {"NEW_VERSION_BEHAVIOR", BOOLEAN},
    {"PREFETCH_BLOCKS_ON_OPEN", BOOLEAN},
    {"REPLICATION_SCOPE", NULL},
    {"STORAGE_POLICY", "NONE HOT WARM COLD ONE_SSD ALL_SSD LAZY_PERSIST"},
    {"TTL", NULL},
    {"VERSIONS", NULL},
};

/* The value as HBase stores it. */
static char *check_setting(const char *name, const char *value, GError **error)
{
    const char *names[G_N_ELEMENTS(family_settings) + 1] = {NULL};
    for (gsize i = 0; i < G_N_ELEMENTS(family_settings); i++) {
        const char *values = family_settings[i].values;
        names[i] = family_settings[i].name;
        if (!g_str_equal(names[i], name))
            continue;
        g_auto(GStrv) allowed = g_strsplit(values != NULL ? values : "", " ", -1);
        if (g_str_equal(name, "TTL") && g_str_equal(value, "FOREVER"))
            return g_strdup_printf("%d", G_MAXINT32);
        /* HBase would create a family of no versions, which takes every cell and keeps none. */
        gint64 least = g_str_equal(name, "VERSIONS");
        if (values == NULL ? g_ascii_string_to_signed(value, 10, least, G_MAXINT32, NULL, NULL)
                           : g_strv_contains((const char *const *)allowed, value))
            return g_strcmp0(values, BOOLEAN) == 0 ? g_ascii_strdown(value, -1) : g_strdup(value);
        ferry_set_error(error, FERRY_ERROR_USAGE, "--family-option: %s cannot be '%s'; it takes %s%s", name,
                        value,
                        values != NULL ? "one of "
                        : least > 0    ? "a number from 1"
                                       : "a number",
                        values != NULL ? values : "");
        return NULL;
    }
    const char *nearest = text_nearest(name, names);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    ferry_set_error(error, FERRY_ERROR_USAGE, "--family-option: there is no setting '%s'; %s %s%s", name,
                    nearest != NULL ? "did you mean" : "choose from", nearest != NULL ? nearest : all,
                    nearest != NULL ? "?" : "");
    return NULL;
}

gboolean apply_family_option(Schema *schema, const char *option, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(option, "=", 2);
    if (g_strv_length(sides) != 2)
        return fail(error, FERRY_ERROR_USAGE, "--family-option: '%s' is not [FAMILY:]KEY=VALUE", option);
    char *colon = strchr(sides[0], ':');
    g_autofree char *name = g_ascii_strup(g_strstrip(colon != NULL ? colon + 1 : sides[0]), -1);
    g_autofree char *typed = g_ascii_strup(g_strstrip(sides[1]), -1);
    g_autofree char *value = check_setting(name, typed, error);
    if (value == NULL)
        return FALSE;

    const Family *only = NULL;
    if (colon != NULL) {
        *colon = '\0';
        only = schema_find_family(schema, span_of_text(sides[0]));
        if (only == NULL)
            return fail(error, FERRY_ERROR_USAGE, "--family-option: the target gets no family '%s'",
                        sides[0]);
    }
    for (guint i = 0; i < schema->families->len; i++) {
        if (only == NULL || only == schema->families->pdata[i])
            family_set(schema->families->pdata[i], name, value);
    }
    return TRUE;
}
