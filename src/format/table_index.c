#include "format/table_index.h"

gboolean table_list_read(FileStore *store, const char *folder, const char *list, GPtrArray *tables,
                         GError **error)
{
    g_autofree char *path = path_join(folder, list);
    FileInfo info;
    if (!store->stat(store, path, &info, error))
        return FALSE;
    if (info.kind == FILE_MISSING)
        return TRUE;
    g_autoptr(GPtrArray) lines = store_read_lines(store, path, error);
    for (guint i = 0; lines != NULL && i < lines->len; i++) {
        const char *line = lines->pdata[i];
        if (*line == '#')
            continue;
        /* Names become parts of addresses and paths. */
        if (!g_regex_match_simple("^(\\w+:)?\\w[\\w.-]*\\z", line, 0, 0))
            return fail(error, FERRY_ERROR_REFUSED, "%s lists '%s', which is no table; fetch it again", path,
                        line);
        g_ptr_array_add(tables, g_strdup(line));
    }
    return lines != NULL;
}

gboolean table_list_write(FileStore *store, const char *folder, const char *list, const GPtrArray *tables,
                          GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *path = path_join(folder, list);
    for (guint i = 0; i < tables->len; i++)
        g_string_append_printf(text, "%s\n", (const char *)tables->pdata[i]);
    return store_write_all(store, path, span_of_text(text->str), error);
}

char *table_file_name(const char *table)
{
    return g_strdelimit(g_strdup(table), ":", '~');
}

char *table_of_file_name(const char *name)
{
    return g_strdelimit(g_strdup(name), "~", ':');
}
