/* The target's definition: made from the source's for a missing table, and only checked for an existing one.
 */
#include "engine/setup/setup.h"

/* A class that the target lacks would keep its regions from opening, or bring a server down. A table or a
 * family can name one by any key of the servers' configuration. */
static gboolean loads_class(const char *key, const char *value)
{
    gboolean names_one = g_str_equal(key, "SPLIT_POLICY") || g_str_equal(key, "FLUSH_POLICY") ||
                         (g_str_has_prefix(key, "hbase.") &&
                          g_regex_match_simple("^([a-z_]\\w*\\.)+[A-Z]", value, G_REGEX_RAW, 0));
    return g_regex_match_simple("^(coprocessor\\$|hbase\\.coprocessor\\.)", key,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0) ||
           (names_one && !g_str_has_prefix(value, "org.apache.hadoop.hbase."));
}

static gboolean stays_behind(gpointer key, gpointer value, gpointer data)
{
    /* The OWNER would get all rights to the new table, in place of its creator. */
    static const char *const of_the_cluster[] = {"READONLY",
                                                 "IS_META",
                                                 "OWNER",
                                                 "REGION_REPLICATION",
                                                 "ERASURE_CODING_POLICY",
                                                 "hbase.rsgroup.name",
                                                 "hbase.store.file-tracker.impl",
                                                 NULL};
    const Job *job = data;
    if (!loads_class(key, value))
        return g_strv_contains(of_the_cluster, key);
    if (job->target_absent && strstr(value, PHOENIX_PACKAGE) == NULL)
        g_warning("the new table does not get the source's %s=%s, since its cluster may lack that class",
                  (const char *)key, (const char *)value);
    return TRUE;
}

/* A peer of the target's cluster that lacks the new table would stall the replication of all others. */
static void leave_unreplicated(const Job *job, Family *family)
{
    const char *scope = g_hash_table_lookup(family->attributes, "REPLICATION_SCOPE");
    if (scope == NULL || g_str_equal(scope, "0") || !job->target_absent || job->settings->kind == JOB_EXPORT)
        return;
    g_autofree char *name = span_escape(span_of_bytes(family->name));
    g_warning("family '%s' does not inherit REPLICATION_SCOPE=%s; set that once the target's peers have the "
              "table, or with --family-option",
              name, scope);
    family_set(family, "REPLICATION_SCOPE", "0");
}

static void adapt_family(const Job *job, Family *family)
{
    g_hash_table_foreach_remove(family->attributes, stays_behind, (gpointer)job);
    g_hash_table_foreach_remove(family->configuration, stays_behind, (gpointer)job);
    leave_unreplicated(job, family);
}

static void copy_table_attributes(const Job *job, Schema *definition)
{
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, job->source_schema->attributes);
         g_hash_table_iter_next(&entries, &key, &value);) {
        if (!stays_behind(key, value, (gpointer)job))
            g_hash_table_insert(definition->attributes, g_strdup(key), g_strdup(value));
    }
    if (schema_has_phoenix(job->source_schema) && job->settings->kind != JOB_VERIFY &&
        job->settings->kind != JOB_EXPORT)
        g_warning("the source has Phoenix coprocessors. Its cells travel unchanged, but Phoenix's metadata "
                  "does not: create the table in Phoenix on the target, and rebuild its indexes afterwards");
    g_hash_table_insert(definition->attributes, g_strdup(TABLE_ID_ATTRIBUTE), g_uuid_string_random());
}

/* Cells that the source keeps past their TTL would expire on a new table that was given the TTL alone. */
static gboolean check_min_versions_are_known(const Job *job, const Schema *definition, GError **error)
{
    JobKind kind = job->settings->kind;
    gboolean may_guess = !job->target_absent || kind == JOB_VERIFY || kind == JOB_EXPORT;
    for (guint i = 0; i < definition->families->len && job->source_schema->hides_min_versions; i++) {
        const Family *family = definition->families->pdata[i];
        g_autofree char *name = span_escape(span_of_bytes(family->name));
        if (!may_guess && family->retention.ttl_ms > 0 &&
            !g_hash_table_contains(family->attributes, "MIN_VERSIONS"))
            return fail(error, FERRY_ERROR_REFUSED,
                        "family '%s' has a TTL, and Thrift1 does not show how many versions the source keeps "
                        "past it; give that number, most often 0, with --family-option MIN_VERSIONS=N",
                        name);
    }
    return TRUE;
}

Schema *define_target(const Job *job, GError **error)
{
    g_autoptr(Schema) definition = selection_target_schema(job->selection, job->source_schema);
    const GPtrArray *options = job->settings->family_options;
    schema_drop_keys(definition);
    for (guint i = 0; i < definition->families->len; i++)
        adapt_family(job, definition->families->pdata[i]);
    for (guint i = 0; i < options->len; i++) {
        if (!apply_family_option(definition, options->pdata[i], error))
            return NULL;
    }
    if (!check_min_versions_are_known(job, definition, error))
        return NULL;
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
    gboolean sooner = retention_expires_sooner(target, source);
    if (sooner || (both_ways && retention_expires_sooner(source, target)))
        g_warning("family '%s' has a %s MIN_VERSIONS on the target than on the source; %s", name,
                  sooner ? "shorter TTL or a lower" : "longer TTL or a higher", effect);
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

/* Another shard may have been quicker. Through a gateway that drops attributes, nobody can tell. */
static gboolean is_of_our_making(const Job *job)
{
    const char *id = table_id(job->target_schema);
    return *id == '\0' || g_str_equal(id, table_id(job->definition));
}

gboolean create_target(Job *job, const Schema *definition, GError **error)
{
    g_autoptr(GPtrArray) split_keys = choose_split_keys(job);
    g_autoptr(GArray) regions = NULL;
    if (!table_create(job->target, definition, split_keys, error)) {
        g_prefix_error(error, "cannot create the ");
        return FALSE;
    }
    if (!table_survey(job->target, &job->target_schema, &regions, error))
        return FALSE;
    if (job->target_schema == NULL)
        return fail(error, FERRY_ERROR_FAILED, "the target is still missing after it was created");

    job->target_absent = FALSE;
    if (!is_of_our_making(job))
        return check_target_definition(job, definition, error);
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
    job->target_absent = job->target_schema == NULL;
    if ((job->definition = define_target(job, error)) == NULL ||
        !check_target_definition(job, job->definition, error))
        return FALSE;
    *out_existed = !job->target_absent;
    if (*out_existed || settings->dry_run)
        return TRUE;
    if (!create_target(job, job->definition, error))
        return FALSE;
    *out_existed = !is_of_our_making(job);
    return TRUE;
}
