#include "core/schema.h"

static GHashTable *text_map_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void family_free(gpointer data)
{
    Family *family = data;
    g_bytes_unref(family->name);
    g_hash_table_unref(family->attributes);
    g_hash_table_unref(family->configuration);
    g_free(family);
}

Schema *schema_new(void)
{
    Schema *schema = g_atomic_rc_box_new0(Schema);
    schema->families = g_ptr_array_new_with_free_func(family_free);
    schema->attributes = text_map_new();
    return schema;
}

static void schema_clear(gpointer data)
{
    Schema *schema = data;
    g_ptr_array_unref(schema->families);
    g_hash_table_unref(schema->attributes);
}

Schema *schema_ref(Schema *schema)
{
    return g_atomic_rc_box_acquire(schema);
}

void schema_unref(Schema *schema)
{
    if (schema != NULL)
        g_atomic_rc_box_release_full(schema, schema_clear);
}

Family *schema_add_family(Schema *schema, Span name)
{
    Family *family = g_new(Family, 1);
    *family = (Family){span_to_bytes(name), text_map_new(), text_map_new(), {.versions = 1}};
    g_ptr_array_add(schema->families, family);
    return family;
}

Family *schema_find_family(const Schema *schema, Span name)
{
    for (guint i = 0; i < schema->families->len; i++) {
        Family *family = schema->families->pdata[i];
        if (span_equal(span_of_bytes(family->name), name))
            return family;
    }
    return NULL;
}

void schema_drop_keys(Schema *schema)
{
    for (guint i = 0; i < schema->families->len; i++)
        g_hash_table_remove(((Family *)schema->families->pdata[i])->attributes, "ENCRYPTION_KEY");
}

static gboolean names_phoenix(G_GNUC_UNUSED gpointer key, gpointer value, G_GNUC_UNUSED gpointer data)
{
    return strstr(value, PHOENIX_PACKAGE) != NULL;
}

gboolean schema_has_phoenix(const Schema *schema)
{
    return g_hash_table_find(schema->attributes, names_phoenix, NULL) != NULL;
}

Retention schema_retention(const Schema *schema, Span family)
{
    const Family *found = schema_find_family(schema, family);
    return found != NULL ? found->retention : (Retention){.versions = G_MAXINT32};
}

void family_set(Family *family, const char *attribute, const char *value)
{
    gint64 number = g_ascii_strtoll(value, NULL, 10);
    if (g_str_equal(attribute, "VERSIONS"))
        family->retention.versions = MAX(number, 1);
    else if (g_str_equal(attribute, "MIN_VERSIONS"))
        family->retention.min_versions = number;
    else if (g_str_equal(attribute, "TTL"))
        family->retention.ttl_ms = number > 0 && number < G_MAXINT32 ? number * 1000 : 0;
    else if (g_str_equal(attribute, "NEW_VERSION_BEHAVIOR"))
        family->retention.by_write_order = g_ascii_strcasecmp(value, "true") == 0;
    g_hash_table_insert(family->attributes, g_strdup(attribute), g_strdup(value));
}

static void region_clear(gpointer data)
{
    Region *region = data;
    key_range_clear(&region->range);
    g_free(region->host);
}

GArray *regions_new(void)
{
    GArray *regions = g_array_new(FALSE, TRUE, sizeof(Region));
    g_array_set_clear_func(regions, region_clear);
    return regions;
}

static int compare_regions(gconstpointer a, gconstpointer b)
{
    return span_compare(key_range_start(&((const Region *)a)->range),
                        key_range_start(&((const Region *)b)->range));
}

void regions_sort(GArray *regions)
{
    g_array_sort(regions, compare_regions);
}
