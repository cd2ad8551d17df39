/* From what the user typed to the roots of the copy: lists, wildcards and filters. */
#include "core/units.h"
#include "engine/distcp/run.h"

#include <fnmatch.h>

#define LARGEST_LIST (64 * MIB)
#define WILDCARDS "*?["

FileStore *open_place(Run *run, const char *place, char **out_path, GError **error)
{
    if (g_str_equal(place, STANDARD_INPUT))
        place = "./-";
    FileStore *store = store_open(place, run->stop, out_path, error);
    if (store == NULL)
        return NULL;
    char *key = g_strconcat(store->origin, *store->origin != '\0' ? strchr(place, '?') : NULL, NULL);
    FileStore *known = g_hash_table_lookup(run->stores, key);
    if (known == NULL) {
        g_hash_table_insert(run->stores, key, store);
        return store;
    }
    g_free(key);
    store_free(store);
    return known;
}

/* Without the blank ones, and without blanks around the others. */
static GPtrArray *read_lines(Run *run, const char *place, GError **error)
{
    g_autofree char *path = NULL;
    FileStore *store = open_place(run, place, &path, error);
    g_autoptr(GBytes) bytes = store != NULL ? store_read_all(store, path, LARGEST_LIST, error) : NULL;
    if (bytes == NULL)
        return NULL;
    Span all = span_of_bytes(bytes);
    g_autofree char *text = g_strndup(all.len > 0 ? (const char *)all.data : "", all.len);
    if (!g_utf8_validate_len(text, all.len, NULL)) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "%s is not UTF-8 text; save it as that", path);
        return NULL;
    }
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = skip_byte_order_mark(text), *line; (line = strsep(&rest, "\r\n")) != NULL;) {
        if (*g_strstrip(line) != '\0')
            g_ptr_array_add(lines, g_strdup(line));
    }
    return lines;
}

gboolean load_filters(Run *run, GError **error)
{
    if (run->settings->filters == NULL)
        return TRUE;
    g_autoptr(GPtrArray) lines = read_lines(run, run->settings->filters, error);
    for (guint i = 0; lines != NULL && i < lines->len; i++) {
        const char *line = lines->pdata[i];
        g_autoptr(GError) cause = NULL;
        if (g_str_has_prefix(line + (*line == '^'), "hdfs:"))
            return fail(error, FERRY_ERROR_USAGE,
                        "the filter '%s' would match nothing, as no path starts with hdfs:// here; start it "
                        "at the path",
                        line);
        g_autofree char *whole = g_strconcat("\\A(?:", line, ")\\z", NULL);
        GRegex *filter = g_regex_new(whole, G_REGEX_DOTALL, 0, &cause);
        if (filter == NULL)
            return fail(error, FERRY_ERROR_USAGE,
                        "the filter '%s' is no regular expression, as .*\\.tmp is: %s", line, cause->message);
        g_ptr_array_add(run->filters, filter);
    }
    return lines != NULL;
}

gboolean is_filtered(const Run *run, const Node *node)
{
    if (run->filters->len == 0)
        return FALSE;
    g_autofree char *path = g_utf8_make_valid(node->path, -1);
    g_autofree char *url =
        g_strconcat(*node->store->origin != '\0' ? node->store->origin : "file:", path, NULL);
    for (guint i = 0; i < run->filters->len; i++) {
        if (g_regex_match(run->filters->pdata[i], path, 0, NULL) ||
            g_regex_match(run->filters->pdata[i], url, 0, NULL))
            return TRUE;
    }
    return FALSE;
}

/* Adds all that the rest of a path's `parts` match under `path`. A name that exists is no pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static gboolean add_matches(Run *run, FileStore *store, const char *path, char **parts, GError **error)
{
    g_autofree char *typed = g_build_filename(path, *parts, NULL);
    gboolean is_pattern = *parts != NULL && strpbrk(*parts, WILDCARDS) != NULL;
    FileInfo info = {0};
    if ((*parts == NULL || is_pattern) && !store->stat(store, typed, &info, error))
        return FALSE;
    if (*parts == NULL) {
        if (info.kind != FILE_MISSING)
            tree_add_root(run->sources, store, path, "", &info);
        return TRUE;
    }
    if (!is_pattern || info.kind != FILE_MISSING)
        return add_matches(run, store, typed, parts + 1, error);
    if (!store->stat(store, path, &info, error))
        return FALSE;
    g_autoptr(GPtrArray) names =
        info.kind == FILE_FOLDER ? store_list(store, path, error) : g_ptr_array_new();
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        if (fnmatch(*parts, names->pdata[i], 0) != 0)
            continue;
        if (!store->stat(store, child, &info, error) || ((parts[1] == NULL || info.kind == FILE_FOLDER) &&
                                                         !add_matches(run, store, child, parts + 1, error)))
            return FALSE;
    }
    return names != NULL;
}

static gboolean add_source(Run *run, const char *place, GError **error)
{
    g_autofree char *path = NULL;
    FileStore *store = open_place(run, place, &path, error);
    if (store == NULL)
        return FALSE;
    guint before = run->sources->nodes->len;
    g_auto(GStrv) parts = g_strsplit(path + 1, "/", -1);
    return add_matches(run, store, "/", parts, error) &&
           (run->sources->nodes->len > before ||
            fail(error, FERRY_ERROR_USAGE, "the source %s%s does not exist", store->origin, path));
}

gboolean find_sources(Run *run, char **places, guint count, FileKind target_kind, GError **error)
{
    const DistcpSettings *settings = run->settings;
    g_autoptr(GPtrArray) listed = NULL;
    if (settings->source_list != NULL) {
        if ((listed = read_lines(run, settings->source_list, error)) == NULL)
            return FALSE;
        places = (char **)listed->pdata;
        count = listed->len;
    }
    if (count == 0)
        return fail(error, FERRY_ERROR_USAGE, "the list of sources is empty");
    for (guint i = 0; i < count; i++) {
        if (!add_source(run, places[i], error))
            return FALSE;
    }
    const GPtrArray *roots = run->sources->nodes;
    for (guint i = 0; i < roots->len; i++) {
        Node *root = roots->pdata[i];
        gboolean is_folder = root->info.kind == FILE_FOLDER;
        if (target_kind == FILE_PLAIN && (is_folder || roots->len > 1))
            return fail(error, FERRY_ERROR_USAGE, "the target is a file, so the source must be one file");
        gboolean becomes_target = (roots->len == 1 && target_kind != FILE_FOLDER) ||
                                  g_str_equal(root->path, "/") ||
                                  (is_folder && (settings->update || settings->overwrite));
        if (!becomes_target) {
            g_free(root->name);
            root->name = path_join("", node_base_name(root));
        }
    }
    return TRUE;
}
