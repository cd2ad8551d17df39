#include "cli/many/listing.h"

#include "cli/many/folder.h"
#include "cli/many/table_word.h"
#include "core/text_file.h"
#include "engine/table.h"

#define LISTING_PATIENCE (30 * G_TIME_SPAN_SECOND)

static GPtrArray *list_cluster(const Invocation *invocation, const TableWord *word, GError **error)
{
    TableSettings limits = table_settings_of(&invocation->options.job, NULL);
    if (limits.retry_for < 0)
        limits.retry_for = LISTING_PATIENCE;
    g_autofree char *any = table_word_with(word, "hbase:namespace");
    g_autoptr(Address) address = config_resolve(invocation->config, any, error);
    g_autoptr(Table) table = address != NULL ? table_open("source", address, &limits, error) : NULL;
    return table != NULL ? table_list_neighbours(table, error) : NULL;
}

static gboolean read_wanted(const Options *options, GPtrArray *wanted, GError **error)
{
    g_autofree char *text = options->tables_from != NULL ? text_file_read(options->tables_from, error) : NULL;
    if (options->tables_from != NULL &&
        (text == NULL || !names_add(wanted, text, error) ||
         (wanted->len == 0 && !fail(error, FERRY_ERROR_USAGE, "it names no table")))) {
        g_prefix_error(error, "--tables-from %s: ", options->tables_from);
        return FALSE;
    }
    return names_add(wanted, options->tables, error);
}

/* A table that is named but missing is kept, and so fails by itself. */
static gboolean add_matches(GPtrArray *chosen, const GPtrArray *all, const char *wanted, const char *scope,
                            GError **error)
{
    guint before = chosen->len;
    if (strchr(wanted, '*') == NULL && table_matches(scope, wanted))
        g_ptr_array_add(chosen, g_strdup(wanted));
    for (guint i = 0; i < all->len; i++) {
        const char *name = all->pdata[i];
        if (table_matches(wanted, name) && table_matches(scope, name) && !g_str_has_prefix(name, "hbase:"))
            g_ptr_array_add(chosen, g_strdup(name));
    }
    if (chosen->len > before)
        return TRUE;
    if (g_str_equal(wanted, "*") || g_str_equal(scope, "*"))
        return fail(error, FERRY_ERROR_REFUSED, "none of the source's %u tables matches '%s'", all->len,
                    g_str_equal(wanted, "*") ? scope : wanted);
    return fail(error, FERRY_ERROR_REFUSED,
                "no table of the source matches both '%s' and '%s'; write it with its namespace", wanted,
                scope);
}

/* A slip here would copy what was meant to stay. */
static gboolean drop_excluded(GPtrArray *chosen, const GPtrArray *all, const char *list, GError **error)
{
    g_autoptr(GPtrArray) patterns = names_new();
    if (!names_add(patterns, list, error))
        return FALSE;
    for (guint p = 0; p < patterns->len; p++) {
        gboolean matches = FALSE;
        for (guint i = 0; i < all->len; i++)
            matches |= table_matches(patterns->pdata[p], all->pdata[i]);
        for (guint i = chosen->len; i-- > 0;) {
            if (table_matches(patterns->pdata[p], chosen->pdata[i])) {
                g_ptr_array_remove_index(chosen, i);
                matches = TRUE;
            }
        }
        if (!matches)
            return fail(error, FERRY_ERROR_USAGE,
                        "--exclude: '%s' matches no table of the source; write it with its namespace, as in "
                        "shop:tmp_* or *:tmp_*",
                        (char *)patterns->pdata[p]);
    }
    return chosen->len > 0 || fail(error, FERRY_ERROR_USAGE, "--exclude leaves no table");
}

/* A table whose section is misspelt would go without its settings. */
static gboolean check_sections(const Config *config, const GPtrArray *all, GError **error)
{
    g_auto(GStrv) sections = config_tables(config);
    for (char **table = sections; *table != NULL; table++) {
        if (!g_ptr_array_find_with_equal_func((GPtrArray *)all, *table, g_str_equal, NULL))
            return fail(
                error, FERRY_ERROR_USAGE,
                "the configuration has [table %s], and the source has no such table; correct or remove it",
                *table);
    }
    return TRUE;
}

GPtrArray *list_chosen_tables(const Invocation *invocation, const GPtrArray *known, GError **error)
{
    gboolean of_files = invocation_names_files(invocation, 0);
    g_auto(TableWord) word = table_word_cut(invocation->arguments[0]);
    g_autoptr(GPtrArray) wanted = names_new(), chosen = names_new(), listed = NULL;
    if (!read_wanted(&invocation->options, wanted, error))
        return NULL;
    if (known == NULL)
        listed = of_files ? folder_list_tables(invocation->arguments[0], error)
                          : list_cluster(invocation, &word, error);
    known = known != NULL ? known : listed;
    if (known == NULL || (!of_files && !check_sections(invocation->config, known, error)))
        return NULL;
    if (wanted->len == 0)
        g_ptr_array_add(wanted, g_strdup("*"));
    for (guint i = 0; i < wanted->len; i++) {
        if (!add_matches(chosen, known, wanted->pdata[i], of_files || *word.table == '\0' ? "*" : word.table,
                         error))
            return NULL;
    }
    names_sort(chosen);
    return drop_excluded(chosen, known, invocation->options.exclude, error) ? g_steal_pointer(&chosen) : NULL;
}
