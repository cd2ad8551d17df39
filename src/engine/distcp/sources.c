/* From what the user typed to the roots of the copy: lists, wildcards and filters. */
#include "engine/distcp/run.h"

#include <fnmatch.h>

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

static GPtrArray *read_lines(Run *run, const char *place, GError **error)
{
    g_autofree char *path = NULL;
    FileStore *store = open_place(run, place, &path, error);
    return store != NULL ? store_read_lines(store, path, error) : NULL;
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
    if (info.kind != FILE_FOLDER)
        return TRUE;
    g_autoptr(GArray) entries = store_list_entries(store, path, error);
    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
        g_autofree char *child = g_build_filename(path, entry->name, NULL);
        if (fnmatch(*parts, entry->name, 0) == 0 && (parts[1] == NULL || entry->info.kind == FILE_FOLDER) &&
            !add_matches(run, store, child, parts + 1, error))
            return FALSE;
    }
    return entries != NULL;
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

/* A folder becomes a target that is missing, and goes into one that exists. So that a second run does not
 * put it inside the first's unfinished copy, that is marked with its source. */
static gboolean settle_mark(Run *run, const Node *root, FileKind target_kind, GError **error)
{
    g_autofree char *source = g_strconcat(root->store->origin, root->path, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, source, -1);
    g_autofree char *name = g_strdup_printf(PARTIAL_PREFIX "from-%.16s", hash);
    g_autofree char *path = target_path_of(run, name);
    FileInfo mark = {0};
    if (target_kind == FILE_FOLDER && !run->target->stat(run->target, path, &mark, error))
        return FALSE;
    if (target_kind == FILE_MISSING || mark.kind == FILE_PLAIN)
        run->mark = g_steal_pointer(&path);
    return TRUE;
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
        gboolean syncs = is_folder && (settings->update || settings->overwrite);
        if (is_folder && roots->len == 1 && !syncs && !settings->atomic &&
            !settle_mark(run, root, target_kind, error))
            return FALSE;
        gboolean becomes_target = (roots->len == 1 && target_kind != FILE_FOLDER) || run->mark != NULL ||
                                  g_str_equal(root->path, "/") || syncs;
        if (!becomes_target) {
            g_free(root->name);
            root->name = path_join("", node_base_name(root));
        }
    }
    return TRUE;
}
