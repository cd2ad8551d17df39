#include "cli/config.h"

#include "backend/access.h"
#include "core/text_file.h"

#define DEFAULTS "defaults"
#define CLUSTER "cluster "
#define MIGRATION "migration"
#define TABLE "table "

struct Config {
    char *path;
    GKeyFile *file;
};

#define ADDRESS_KEYS                                                                                         \
    "api", "framed", "protocol", "schema", "znode", "labels", ACCESS_PARAMETERS, KERBEROS_PARAMETERS

/* Besides its url, a cluster can hold that url's parameters, and the options that describe it as a target. */
static const char *const cluster_keys[] = {"url", "info-port", "status-url", ADDRESS_KEYS, NULL};

void config_free(Config *config)
{
    if (config == NULL)
        return;
    g_free(config->path);
    g_key_file_unref(config->file);
    g_free(config);
}

/* The others hold for a whole run. */
static gboolean suits_one_table(const char *key)
{
    for (const OptionGroup *group = option_groups; group->name != NULL; group++) {
        for (const Option *option = group->options; option->name != NULL; option++) {
            if (g_str_equal(option->name, key))
                return g_strv_contains((const char *[]){"selection", "merge", "text", NULL}, group->name) &&
                       !g_str_equal(key, "dry-run") && option->suffix_in_folder == NULL;
        }
    }
    return FALSE;
}

static gboolean check_key(const char *group, const char *key, GError **error)
{
    static const char *const migration_keys[] = {"source", "target", NULL};
    gboolean is_table = g_str_has_prefix(group, TABLE);
    if (g_str_has_prefix(group, CLUSTER))
        return g_strv_contains(cluster_keys, key) ||
               fail_unknown("key", key, text_nearest(key, cluster_keys),
                            "a cluster takes url, info-port, status-url and the parameters of an address",
                            error);
    if (g_str_equal(group, MIGRATION))
        return g_strv_contains(migration_keys, key) ||
               fail_unknown("key", key, text_nearest(key, migration_keys),
                            "[migration] takes source and target; options go under [defaults]", error);
    if (is_table && g_str_equal(key, "target"))
        return TRUE;
    if (option_find(key) == NULL || g_str_equal(key, "config"))
        return fail_unknown("key", key, g_str_equal(key, "config") ? NULL : option_suggest(key, FOR_ALL),
                            "the keys are the long options, without their dashes", error);
    if (g_str_equal(key, "forget") || g_str_equal(key, "restart"))
        return fail(error, FERRY_ERROR_USAGE,
                    "'%s' would apply to every run and undo resuming; give it as a flag", key);
    return !is_table || suits_one_table(key) ||
           fail(error, FERRY_ERROR_USAGE, "[%s]: '%s' holds for all tables; put it under [defaults]", group,
                key);
}

static gboolean check_group(const Config *config, const char *group, GError **error)
{
    gboolean is_cluster = g_str_has_prefix(group, CLUSTER), is_migration = g_str_equal(group, MIGRATION);
    if (!is_cluster && !is_migration && !g_str_equal(group, DEFAULTS) && !g_str_has_prefix(group, TABLE))
        return fail_unknown(
            "section", group, text_nearest(group, (const char *[]){DEFAULTS, MIGRATION, NULL}),
            "the sections are [defaults], [cluster NAME], [migration] and [table NAME]", error);
    g_auto(GStrv) keys = g_key_file_get_keys(config->file, group, NULL, NULL);
    for (char **key = keys; *key != NULL; key++) {
        if (!check_key(group, *key, error))
            return FALSE;
        if (g_strv_contains((const char *const *)key + 1, *key))
            return fail(error, FERRY_ERROR_USAGE, "[%s] gives '%s' twice; keep one", group, *key);
    }
    if (is_migration && g_strv_length(keys) != 2)
        return fail(error, FERRY_ERROR_USAGE, "[migration] needs a source and a target");
    return !is_cluster || g_key_file_has_key(config->file, group, "url", NULL) ||
           fail(error, FERRY_ERROR_USAGE, "[%s] has no url, as in url=thrift://host:9090", group);
}

static gboolean read_file(Config *config, GError **error)
{
    g_autofree char *text = text_file_read(config->path, error);
    if (text == NULL)
        return FALSE;
    if (!g_key_file_load_from_data(config->file, text, (gsize)-1, G_KEY_FILE_NONE, error)) {
        g_prefix_error(error, "lines are [SECTION], KEY=VALUE or # COMMENT. ");
        return FALSE;
    }

    g_auto(GStrv) groups = g_key_file_get_groups(config->file, NULL);
    for (char **group = groups; *group != NULL; group++) {
        if (!check_group(config, *group, error))
            return FALSE;
    }
    return TRUE;
}

Config *config_load(const char *path, GError **error)
{
    g_autoptr(Config) config = g_new0(Config, 1);
    config->file = g_key_file_new();
    config->path = path != NULL ? g_strdup(path)
                                : g_build_filename(g_get_user_config_dir(), "hbferry", "hbferry.conf", NULL);
    if ((path == NULL && !g_file_test(config->path, G_FILE_TEST_EXISTS)) || read_file(config, error))
        return g_steal_pointer(&config);
    g_prefix_error(error, "configuration %s: ", config->path);
    return NULL;
}

/* The value as typed, since backslashes in it are the option's own. */
static char *get_value(const Config *config, const char *group, const char *key)
{
    char *value = g_key_file_get_value(config->file, group, key, NULL);
    return value != NULL ? g_strstrip(value) : NULL;
}

char *config_default(const Config *config, const char *key)
{
    return get_value(config, DEFAULTS, key);
}

static char *cluster_group(const char *address)
{
    return g_strdup_printf(CLUSTER "%.*s", (int)strcspn(address, ":"), address);
}

/* Quotes or a comment would silently become part of a row key or a file name. */
static gboolean check_plain(const char *key, const char *value, GError **error)
{
    gboolean has_own_syntax = g_str_has_suffix(key, "-cmd") || g_str_equal(key, "filter");
    if (!has_own_syntax && (*value == '"' || *value == '\''))
        return fail(error, FERRY_ERROR_USAGE, "write the value without quotes");
    return has_own_syntax ||
           (strstr(value, " #") == NULL && strstr(value, "\t#") == NULL && strstr(value, " ;") == NULL) ||
           fail(error, FERRY_ERROR_USAGE, "put the comment on a line of its own");
}

/* --mirror and --on-conflict are one choice, so whoever gives either goes over both. */
static const char *twin_of(const char *name)
{
    return g_str_equal(name, "mirror") ? "on-conflict" : g_str_equal(name, "on-conflict") ? "mirror" : name;
}

static gboolean is_given(GHashTable *given, const char *name)
{
    return g_hash_table_contains(given, name) || g_hash_table_contains(given, twin_of(name));
}

static gboolean gives(const Config *config, const char *group, const char *name)
{
    return g_key_file_has_key(config->file, group, name, NULL) ||
           g_key_file_has_key(config->file, group, twin_of(name), NULL);
}

GStrv config_migration(const Config *config, gboolean with_target)
{
    GStrv words = g_new0(char *, 3);
    words[0] = get_value(config, MIGRATION, "source");
    words[1] = with_target ? get_value(config, MIGRATION, "target") : NULL;
    return words;
}

char *config_table_target(const Config *config, const char *table)
{
    g_autofree char *group = g_strconcat(TABLE, table, NULL);
    return get_value(config, group, "target");
}

GStrv config_tables(const Config *config)
{
    g_auto(GStrv) groups = g_key_file_get_groups(config->file, NULL);
    g_autoptr(GStrvBuilder) tables = g_strv_builder_new();
    for (char **group = groups; *group != NULL; group++) {
        if (g_str_has_prefix(*group, TABLE))
            g_strv_builder_add(tables, *group + strlen(TABLE));
    }
    return g_strv_builder_end(tables);
}

gboolean config_apply(const Config *config, CommandSet command, const char *target, const char *table,
                      GHashTable *given, Options *options, GError **error)
{
    g_autofree char *cluster = cluster_group(target != NULL && strstr(target, "://") == NULL ? target : "");
    g_autofree char *own = g_strconcat(TABLE, table, NULL);
    g_autofree char *dry_run = get_value(config, DEFAULTS, "dry-run");
    if (command == FOR_CUTOVER && dry_run != NULL &&
        option_set(option_find("dry-run"), dry_run, options, NULL) && options->job.dry_run)
        return fail(
            error, FERRY_ERROR_USAGE,
            "configuration %s asks for a dry run, and a cutover has none; remove dry-run there to cut over",
            config->path);
    FOR_EACH_OPTION (option) {
        const char *group =
            g_key_file_has_key(config->file, cluster, option->name, NULL) ? cluster : DEFAULTS;
        group = gives(config, own, option->name) ? own : group;
        g_autofree char *value = get_value(config, group, option->name);
        if (value == NULL || !(option->commands & command) || is_given(given, option->name))
            continue;
        if (!check_plain(option->name, value, error) || !option_set(option, value, options, error)) {
            g_prefix_error(error, "configuration %s: [%s] %s: ", config->path, group, option->name);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean fail_unknown_cluster(const Config *config, const char *name, GError **error)
{
    g_auto(GStrv) groups = g_key_file_get_groups(config->file, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **group = groups; *group != NULL; group++) {
        if (g_str_has_prefix(*group, CLUSTER))
            g_ptr_array_add(names, *group + strlen(CLUSTER));
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *advice = g_strdup_printf(
        "give an address such as thrift://host:9090/table, or add [cluster %s] to %s", name, config->path);
    return fail_unknown("cluster", name, text_nearest(name, (const char *const *)names->pdata), advice,
                        error);
}

static gboolean add_parameters(const Config *config, const char *group, Address *address, GError **error)
{
    for (const char *const *key = (const char *[]){ADDRESS_KEYS, NULL}; *key != NULL; key++) {
        g_autofree char *value = get_value(config, group, *key);
        if (value != NULL && !check_plain(*key, value, error)) {
            g_prefix_error(error, "%s: ", *key);
            return FALSE;
        }
        address_set_default(address, *key, value);
    }
    return TRUE;
}

Address *config_resolve(const Config *config, const char *text, GError **error)
{
    const char *colon = strchr(text, ':');
    if (colon == NULL || strstr(text, "://") != NULL || strpbrk(text, "/@") != NULL)
        return address_parse(text, error);

    g_autofree char *group = cluster_group(text);
    g_autofree char *url = get_value(config, group, "url");
    if (url == NULL) {
        fail_unknown_cluster(config, group + strlen(CLUSTER), error);
        return NULL;
    }
    g_autoptr(Address) address = address_with_table(url, colon + 1, error);
    if (address != NULL && add_parameters(config, group, address, error))
        return g_steal_pointer(&address);
    g_prefix_error(error, "%s, by [%s] in %s: ", text, group, config->path);
    return NULL;
}
