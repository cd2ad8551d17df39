#include "cli/many/table_word.h"

#include "backend/address.h"
#include "core/error.h"

#define DEFAULT_PREFIX "default:"

TableWord table_word_cut(const char *word)
{
    const char *hosts = strstr(word, "://");
    const char *end = hosts != NULL ? hosts + strlen("://") : word;
    end += strcspn(end, hosts != NULL ? "/?" : ":");
    const char *table = end + (*end == '/' || *end == ':'), *after = table + strcspn(table, "?");
    table += g_str_has_prefix(table, DEFAULT_PREFIX) && memchr(table, '*', (gsize)(after - table)) == NULL
                 ? strlen(DEFAULT_PREFIX)
                 : 0;
    return (TableWord){g_strdup_printf("%.*s%c", (int)(end - word), word, hosts != NULL ? '/' : ':'),
                       g_strndup(table, (gsize)(after - table)), g_strdup(after)};
}

void table_word_clear(TableWord *word)
{
    g_free(word->before);
    g_free(word->table);
    g_free(word->after);
}

char *table_word_with(const TableWord *word, const char *table)
{
    return g_strconcat(word->before, table, word->after, NULL);
}

gboolean table_word_is_pattern(const TableWord *word)
{
    return strchr(word->table, '*') != NULL;
}

static char *with_namespace(const char *table)
{
    return g_strconcat(strchr(table, ':') == NULL ? DEFAULT_PREFIX : "", table, NULL);
}

gboolean table_matches(const char *pattern, const char *table)
{
    g_autofree char *whole_pattern = with_namespace(pattern), *whole_table = with_namespace(table);
    return g_str_equal(pattern, "*") || g_pattern_match_simple(whole_pattern, whole_table);
}

char *table_rename(const char *pattern, const char *table)
{
    g_autofree char *whole = with_namespace(table);
    g_auto(GStrv) parts = g_strsplit(whole, ":", 2);
    const char *colon = strchr(pattern, ':');
    g_autoptr(GString) space = colon != NULL ? g_string_new_len(pattern, colon - pattern) : g_string_new("*");
    g_autoptr(GString) name = g_string_new(colon != NULL ? colon + 1 : pattern);
    g_string_replace(space, "*", parts[0], 0);
    g_string_replace(name, "*", parts[1], 0);
    return table_name_spell(span_of_text(space->str), span_of_text(name->str));
}

static const char *without_namespace(const char *name)
{
    return strchr(name, ':') != NULL ? strchr(name, ':') + 1 : name;
}

char *table_rename_matched(const char *from, const char *to, const char *table)
{
    const char *wanted = without_namespace(to), *name = without_namespace(table);
    /* Files tell no pattern, but a name that fits the target's is not meant to get its affixes twice. */
    from = from != NULL ? without_namespace(from) : g_pattern_match_simple(wanted, name) ? wanted : "*";
    const char *star = strchr(from, '*');
    if (g_str_equal(wanted, "*") || star == NULL || strchr(star + 1, '*') != NULL ||
        !g_pattern_match_simple(from, name))
        return table_rename(to, table);
    g_autofree char *matched = g_strdup_printf("%.*s%.*s", (int)(name - table), table,
                                               (int)(strlen(name) + 1 - strlen(from)), name + (star - from));
    return table_rename(to, matched);
}

GPtrArray *names_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void names_sort(GPtrArray *names)
{
    g_ptr_array_sort(names, text_compare_indirect);
    for (guint i = names->len; i-- > 1;) {
        if (g_str_equal(names->pdata[i], names->pdata[i - 1]))
            g_ptr_array_remove_index(names, i);
    }
}

gboolean names_add(GPtrArray *names, const char *text, GError **error)
{
    g_autoptr(GRegex) gaps = g_regex_new("#[^\r\n]*|[,\r\n]", G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) items = g_regex_split(gaps, text != NULL ? text : "", 0);
    for (char **item = items; *item != NULL; item++) {
        if (*g_strstrip(*item) == '\0')
            continue;
        if (!g_regex_match_simple("^([\\w*]+:)?[\\w*][\\w.*-]*\\z", *item, 0, 0))
            return fail(error, FERRY_ERROR_USAGE, "'%s' is not [NAMESPACE:]TABLE, or a pattern with *",
                        *item);
        g_ptr_array_add(names, strchr(*item, '*') != NULL ? g_strdup(*item) : table_rename("*", *item));
    }
    return TRUE;
}
