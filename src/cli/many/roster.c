#include "cli/many/roster.h"

#include "cli/many/listing.h"
#include "cli/many/shard_plan.h"
#include "cli/many/table_word.h"
#include "format/table_index.h"

enum {
    MOST_JOBS = 20000,
};

/* NULL for a word that is missing, or names files. */
static const char *table_word(const Invocation *invocation, guint position)
{
    return position < g_strv_length(invocation->arguments) && !invocation_names_files(invocation, position)
               ? invocation->arguments[position]
               : NULL;
}

static gboolean lists_tables(const Invocation *invocation)
{
    const Options *options = &invocation->options;
    gboolean lists = options->tables != NULL || options->tables_from != NULL;
    gboolean names_one = FALSE;
    for (guint position = 0; position < 2; position++) {
        if (table_word(invocation, position) == NULL)
            continue;
        g_auto(TableWord) word = table_word_cut(table_word(invocation, position));
        if (table_word_is_pattern(&word))
            return TRUE;
        names_one |= *word.table != '\0';
    }
    return lists && !names_one;
}

static gboolean runs_all_shards(const Invocation *invocation)
{
    return invocation->options.plan != NULL && invocation->options.shard == NULL;
}

gboolean roster_is_wanted(const Invocation *invocation)
{
    return invocation->arguments[0] != NULL && (lists_tables(invocation) || runs_all_shards(invocation));
}

static char *word_for(const Invocation *invocation, guint position, const char *table)
{
    const char *typed = invocation->arguments[position];
    if (position == 0 && invocation->command->self == FOR_SCHEMA && table_word(invocation, 0) == NULL)
        return g_strdup(typed);
    if (table_word(invocation, position) == NULL) {
        g_autofree char *name = table_file_name(table);
        int query_at = (int)(strstr(typed, "://") != NULL ? strcspn(typed, "?") : strlen(typed));
        return g_strdup_printf("%.*s/%s%s", query_at, typed, name, typed + query_at);
    }
    g_auto(TableWord) word = table_word_cut(typed);
    if (position == 0)
        return table_word_with(&word, table);
    g_autofree char *chosen = config_table_target(invocation->config, table);
    g_auto(TableWord) source = table_word_cut(invocation->arguments[0]);
    g_autofree char *renamed = table_rename_matched(table_word(invocation, 0) != NULL ? source.table : NULL,
                                                    *word.table != '\0' ? word.table : "*", table);
    return table_word_with(&word, chosen != NULL ? chosen : renamed);
}

static gboolean check_target_pattern(const Invocation *invocation, const GPtrArray *tables, GError **error)
{
    if (table_word(invocation, 1) == NULL)
        return TRUE;
    g_auto(TableWord) word = table_word_cut(table_word(invocation, 1));
    const char *colon = strchr(word.table, ':');
    if (*word.table != '\0' && strchr(colon != NULL ? colon : word.table, '*') == NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "the source is many tables, so the target needs a * for each one's name, as in "
                    "thrift://new/* or thrift://new/shop:*");
    const char *star = strchr(colon != NULL ? colon : word.table, '*');
    if (star != NULL && strchr(star + 1, '*') != NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "a target's name takes one *; end the address in /* to keep the names");
    g_autofree char *first = table_rename("*:t", tables->pdata[0]);
    for (guint i = 1; colon != NULL && word.table[0] != '*' && i < tables->len; i++) {
        g_autofree char *other = table_rename("*:t", tables->pdata[i]);
        if (!g_str_equal(first, other))
            return fail(
                error, FERRY_ERROR_USAGE,
                "%s and %s are of different namespaces, and would land in one; give the target no namespace "
                "to keep them, or choose tables with --tables",
                (char *)tables->pdata[0], (char *)tables->pdata[i]);
    }
    return TRUE;
}

/* Two sources must not share a target. In one cluster, the copies that an earlier run made are no sources. */
static gboolean settle_targets(const Invocation *invocation, GPtrArray *tables, GError **error)
{
    if (g_strv_length(invocation->arguments) < 2)
        return TRUE;
    g_autoptr(GHashTable) origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < tables->len; i++) {
        g_autofree char *target = word_for(invocation, 1, tables->pdata[i]);
        const char *rival = g_hash_table_lookup(origins, target);
        if (rival != NULL)
            return fail(error, FERRY_ERROR_USAGE,
                        "%s and %s would land in the same table; give one another target", rival,
                        (char *)tables->pdata[i]);
        g_hash_table_insert(origins, g_steal_pointer(&target), g_strdup(tables->pdata[i]));
    }
    for (guint i = tables->len; i-- > 0;) {
        g_autofree char *source = word_for(invocation, 0, tables->pdata[i]);
        const char *origin = g_hash_table_lookup(origins, source);
        if (origin != NULL && !g_str_equal(origin, tables->pdata[i])) {
            g_message("%s is the target of %s, and so no source", (char *)tables->pdata[i], origin);
            g_ptr_array_remove_index(tables, i);
        }
    }
    return tables->len > 0 || fail(error, FERRY_ERROR_USAGE, "each source is another's target");
}

/* An option that names one table's file names a folder, with a file for each. */
static gboolean move_into_folders(Invocation *member, const char *stem, GError **error)
{
    FOR_EACH_OPTION (option) {
        char **path = G_STRUCT_MEMBER_P(&member->options, option->offset);
        if (option->suffix_in_folder == NULL || *path == NULL)
            continue;
        gboolean is_output = g_str_equal(option->name, "report") || g_str_equal(option->name, "rejects");
        if (g_str_equal(*path, "-") || (is_output && g_mkdir_with_parents(*path, 0777) != 0))
            return fail(error, FERRY_ERROR_USAGE,
                        "--%s: with many tables or shards it names a folder, and '%s' cannot be one",
                        option->name, *path);
        g_autofree char *folder = *path;
        *path = g_strconcat(folder, "/", stem, option->suffix_in_folder, NULL);
    }
    return TRUE;
}

static gboolean add_member(GPtrArray *roster, Invocation *invocation, const char *table, const char *shard,
                           GError **error)
{
    GStrv words = g_strdupv(invocation->arguments);
    for (guint i = 0; lists_tables(invocation) && i < 2 && words[i] != NULL; i++) {
        g_free(words[i]);
        words[i] = word_for(invocation, i, table);
    }
    Invocation *member = invocation_new_member(invocation, words, table, error);
    if (member == NULL)
        return FALSE;
    g_ptr_array_add(roster, member);
    if (shard != NULL)
        member->options.shard = g_strdup(shard);

    g_autofree char *name = table_file_name(table);
    shard = member->options.shard;
    g_autofree char *stem = g_strconcat(name, shard != NULL ? "~~" : NULL, shard, NULL);
    return move_into_folders(member, g_strdelimit(stem, "/", '-'), error);
}

static GPtrArray *choose_tables(Invocation *invocation, const GPtrArray *known, GError **error)
{
    if (!lists_tables(invocation)) {
        GPtrArray *one = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(one, g_strdup(invocation->table));
        return one;
    }
    g_autoptr(GPtrArray) tables = list_chosen_tables(invocation, known, error);
    return tables != NULL && check_target_pattern(invocation, tables, error) &&
                   settle_targets(invocation, tables, error)
               ? g_steal_pointer(&tables)
               : NULL;
}

static GPtrArray *list_members(Invocation *invocation, const GPtrArray *known, GError **error)
{
    g_autoptr(GPtrArray) roster = g_ptr_array_new_with_free_func((GDestroyNotify)invocation_free);
    g_autoptr(GPtrArray) tables = choose_tables(invocation, known, error);
    if (tables == NULL)
        return NULL;
    guint shards = runs_all_shards(invocation) ? shard_plan_count(invocation->plan) : 1;
    if ((guint64)tables->len * shards > MOST_JOBS) {
        ferry_set_error(error, FERRY_ERROR_REFUSED,
                        "one run takes at most %d tables or shards; narrow the pattern", MOST_JOBS);
        return NULL;
    }
    for (guint i = 0; i < tables->len * shards; i++) {
        g_autofree char *shard =
            runs_all_shards(invocation) ? g_strdup_printf("%u/%u", i % shards, shards) : NULL;
        if (!add_member(roster, invocation, tables->pdata[i / shards], shard, error))
            return NULL;
    }
    return g_steal_pointer(&roster);
}

GPtrArray *roster_settle(Invocation *invocation, const GPtrArray *known, Settler settle, GError **error)
{
    const Options *options = &invocation->options;
    if (options->plan != NULL && (invocation->plan = shard_plan_read(options->plan, error)) == NULL) {
        g_prefix_error(error, "--plan %s: ", options->plan);
        return NULL;
    }
    gboolean is_many = roster_is_wanted(invocation);
    if (!lists_tables(invocation) && invocation->chooses_tables) {
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "--tables, --tables-from and --exclude choose among many tables; end both addresses "
                        "in /* for that");
        return NULL;
    }
    g_autoptr(GPtrArray) members = is_many ? list_members(invocation, known, error) : g_ptr_array_new();
    if (!is_many)
        g_ptr_array_add(members, invocation);
    for (guint i = 0; members != NULL && i < members->len; i++) {
        if (!settle(members->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&members);
}
