/* The target's definition: made from the source's for a missing table, and only checked for an existing one.
 */
#include "engine/setup/setup.h"

/* A class that the target lacks would keep its regions from opening, or bring a server down. */
static gboolean belongs_to_cluster(const char *key, const char *value)
{
    static const char *const local[] = {"READONLY",
                                        "IS_META",
                                        "REGION_REPLICATION",
                                        "hbase.rsgroup.name",
                                        TABLE_ID_ATTRIBUTE,
                                        "hbase.store.file-tracker.impl",
                                        NULL};
    return g_strv_contains(local, key) ||
           g_ascii_strncasecmp(key, "coprocessor$", strlen("coprocessor$")) == 0 ||
           (g_str_has_suffix(key, "_POLICY") && !g_str_has_prefix(value, "org.apache.hadoop.hbase."));
}

static void copy_table_attributes(const Job *job, Schema *definition)
{
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, job->source_schema->attributes);
         g_hash_table_iter_next(&entries, &key, &value);) {
        gboolean is_phoenix = strstr(value, PHOENIX_PACKAGE) != NULL;
        if (!belongs_to_cluster(key, value))
            g_hash_table_insert(definition->attributes, g_strdup(key), g_strdup(value));
        else if (job->target_absent && !is_phoenix && g_str_has_prefix(key, "coprocessor"))
            g_warning("the new table does not get the source's coprocessor %s", (const char *)value);
    }
    if (schema_has_phoenix(job->source_schema) && job->settings->kind != JOB_VERIFY &&
        job->settings->kind != JOB_EXPORT)
        g_warning("the source has Phoenix coprocessors. Its cells travel unchanged, but Phoenix's metadata "
                  "does not: create the table in Phoenix on the target, and rebuild its indexes afterwards");
    g_hash_table_insert(definition->attributes, g_strdup(TABLE_ID_ATTRIBUTE), g_uuid_string_random());
}

Schema *define_target(const Job *job, GError **error)
{
    g_autoptr(Schema) definition = selection_target_schema(job->selection, job->source_schema);
    const GPtrArray *options = job->settings->family_options;
    schema_drop_keys(definition);
    for (guint i = 0; i < options->len; i++) {
        if (!apply_family_option(definition, options->pdata[i], error))
            return NULL;
    }
    if (options->len > 0 && !job->target_absent)
        g_warning("--family-option has no effect: the target exists, and is never altered");
    copy_table_attributes(job, definition);
    return g_steal_pointer(&definition);
}

static void compare_retention(const Job *job, const char *name, const Retention *source,
                              const Retention *target)
{
    const char *effect = job->settings->kind == JOB_VERIFY ? "differences that this explains are allowed"
                                                           : "what the target cannot keep is not copied";
    gboolean both_ways = job->settings->kind == JOB_VERIFY;
    if (target->versions < MIN(source->versions, job->selection->versions) ||
        (both_ways && target->versions > source->versions))
        g_warning("family '%s' has VERSIONS %" G_GINT64_FORMAT " on the source and %" G_GINT64_FORMAT
                  " on the target; %s",
                  name, source->versions, target->versions, effect);
    gboolean shorter = retention_has_shorter_ttl(target, source);
    if (shorter || (both_ways && target->ttl_ms != source->ttl_ms))
        g_warning("family '%s' has a %s TTL on the target than on the source; %s", name,
                  shorter ? "shorter" : "longer", effect);
}

gboolean check_target_definition(const Job *job, const Schema *definition, GError **error)
{
    g_autoptr(Schema) origins = selection_target_schema(job->selection, job->source_schema);
    for (guint i = 0; i < origins->families->len; i++) {
        const Family *origin = origins->families->pdata[i];
        g_autofree char *name = span_escape(span_of_bytes(origin->name));
        const Family *found = schema_find_family(job->target_absent ? definition : job->target_schema,
                                                 span_of_bytes(origin->name));
        if (found == NULL)
            return fail(
                error, FERRY_ERROR_REFUSED,
                "the target has no family '%s', and an existing table is never altered; add the family, "
                "map it with --rename, or leave it out with --columns",
                name);
        if (job->selection->raw && (origin->retention.by_write_order || found->retention.by_write_order))
            return fail(
                error, FERRY_ERROR_REFUSED,
                "family '%s' has NEW_VERSION_BEHAVIOR, where a replayed marker can hide a newer cell; "
                "copy it without --raw",
                name);
        /* Files without a manifest tell no limits, which a comparison then takes to be none. */
        if (job->settings->kind != JOB_VERIFY ||
            (job->settings->source->location == NULL && job->settings->target->location == NULL))
            compare_retention(job, name, &origin->retention, &found->retention);
    }
    return TRUE;
}

static GPtrArray *choose_split_keys(const Job *job)
{
    GPtrArray *keys = g_ptr_array_new();
    for (guint i = 0; i < job->source_regions->len; i++) {
        const KeyRange *range = &g_array_index(job->source_regions, Region, i).range;
        Span key = key_range_start(range);
        gboolean repeated = keys->len > 0 && g_bytes_equal(keys->pdata[keys->len - 1], range->start);
        if (key.len > 0 && !repeated &&
            (job->selection->shard.planned || key_range_contains(&job->selection->rows, key)))
            g_ptr_array_add(keys, range->start);
    }
    return keys;
}

static void warn_of_lost_settings(const Family *wanted, const Family *made)
{
    GHashTableIter entries;
    gpointer key, value;
    g_autofree char *name = span_escape(span_of_bytes(wanted->name));
    for (g_hash_table_iter_init(&entries, wanted->attributes);
         g_hash_table_iter_next(&entries, &key, &value);) {
        const char *found = made != NULL ? g_hash_table_lookup(made->attributes, key) : NULL;
        gboolean is_default =
            g_strv_contains((const char *[]){"", "false", "FALSE", "NONE", "0", "65536", NULL}, value);
        if (found != NULL ? g_ascii_strcasecmp(found, value) != 0 : !is_default)
            g_warning("the gateway could not give family '%s' the setting %s=%s", name, (const char *)key,
                      (const char *)value);
    }
}

gboolean create_target(Job *job, const Schema *definition, GError **error)
{
    g_autoptr(GPtrArray) split_keys = choose_split_keys(job);
    if (!table_create(job->target, definition, split_keys, error)) {
        g_prefix_error(error, "cannot create the ");
        return FALSE;
    }
    if (!table_describe(job->target, &job->target_schema, error))
        return FALSE;
    if (job->target_schema == NULL)
        return fail(error, FERRY_ERROR_FAILED, "the target is still missing after it was created");
    g_autoptr(GArray) regions = table_list_regions(job->target, error);
    if (regions == NULL)
        return FALSE;

    job->target_absent = FALSE;
    g_message("created %s with %u region%s", job->settings->target->text, regions->len,
              regions->len == 1 ? "" : "s");
    if (regions->len <= split_keys->len)
        g_warning("this kind of gateway cannot pass split points on; a table that is split beforehand fills "
                  "faster");
    for (guint i = 0; i < definition->families->len; i++) {
        const Family *wanted = definition->families->pdata[i];
        warn_of_lost_settings(wanted, schema_find_family(job->target_schema, span_of_bytes(wanted->name)));
    }
    return TRUE;
}

gboolean job_define_target(Job *job, gboolean *out_existed, GError **error)
{
    const JobSettings *settings = job->settings;
    TableSettings limits = table_settings_of(settings, NULL);
    if (!selection_check(job->selection, job->source_schema, error) ||
        (job->target = table_open("target", settings->target, &limits, error)) == NULL ||
        !table_describe(job->target, &job->target_schema, error))
        return FALSE;
    *out_existed = job->target_schema != NULL;
    job->target_absent = !*out_existed;
    return (job->definition = define_target(job, error)) != NULL &&
           check_target_definition(job, job->definition, error) &&
           (*out_existed || settings->dry_run || create_target(job, job->definition, error));
}
