/* The order of a run: list and check both sides, then folders, files, deletes and the folders' attributes. */
#include "engine/distcp/run.h"

static gboolean check_settings(const DistcpSettings *settings, guint places, GError **error)
{
    gboolean syncs = settings->update || settings->overwrite, diffs = settings->snapshots != NULL;
    const struct {
        gboolean is_wrong;
        const char *message;
    } rules[] = {
        {settings->source_list == NULL && places < 2, "give one or more sources, and then the target"},
        {settings->source_list != NULL && places != 1, "with -f, give only the target"},
        {settings->update && settings->overwrite, "give -update or -overwrite, not both"},
        {settings->delete_extras && !syncs, "-delete needs -update or -overwrite"},
        {settings->append && !settings->update, "-append needs -update"},
        {settings->append && settings->skip_checksums,
         "-append must compare contents, so it takes no -skipcrccheck"},
        {settings->atomic && syncs, "-atomic makes a new target, so it takes no -update or -overwrite"},
        {settings->work_folder != NULL && !settings->atomic, "-tmp needs -atomic"},
        {diffs && !settings->update, "-diff needs -update"},
        {diffs && (settings->delete_extras || settings->dry_run), "-diff takes no -delete and no --dry-run"},
        {settings->log_copies && settings->log_folder == NULL, "-v needs -log"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (rules[i].is_wrong)
            return fail(error, FERRY_ERROR_USAGE, "%s", rules[i].message);
    }
    return TRUE;
}

static gboolean is_partial(const Node *node)
{
    return node->parent != NULL && node->info.kind == FILE_PLAIN &&
           g_str_has_prefix(node_base_name(node), PARTIAL_PREFIX);
}

/* Hadoop keeps a local file's checksums in .NAME.crc, which means nothing on HDFS. */
static gboolean is_needless_crc(const Run *run, const Node *node)
{
    const char *base = node_base_name(node);
    if (node->parent == NULL || node->store->checksum != NULL || run->target->checksum == NULL ||
        *base != '.' || !g_str_has_suffix(base + 1, ".crc"))
        return FALSE;
    g_autofree char *name =
        g_strdup_printf("%s/%.*s", node->parent->name, (int)(strlen(base) - strlen("..crc")), base + 1);
    return tree_find(run->sources, name) != NULL;
}

/* Also when the two are reached by different names. */
static gboolean is_same_place(gconstpointer first, gconstpointer second)
{
    const Node *a = first, *b = second;
    return a->info.id == b->info.id &&
           ((a->info.id != 0 && g_str_equal(a->store->origin, b->store->origin)) ||
            (g_str_equal(a->path, b->path) &&
             a->info.attributes.modified_ms == b->info.attributes.modified_ms));
}

static guint hash_place(gconstpointer place)
{
    const Node *node = place;
    return node->info.id != 0 ? g_int64_hash(&node->info.id) : g_str_hash(node->path);
}

/* There an encrypted file shows as it is stored, and its key is among its xattrs. */
static gboolean is_raw(const FileStore *store, const char *path)
{
    return store->checksum != NULL && g_str_has_prefix(path, "/.reserved/raw");
}

static gboolean check_source(const Run *run, const Node *source, GError **error)
{
    const Node *present = tree_find(run->present, source->name), *target = tree_find(run->present, "");
    if (target != NULL && is_same_place(source, target) && strstr(source->path, "/.snapshot/") == NULL)
        return fail(error, FERRY_ERROR_REFUSED,
                    "the target is a source, or lies in one; name a place outside");
    if (present != NULL && present->info.kind != source->info.kind &&
        (present->info.kind == FILE_FOLDER || source->info.kind == FILE_FOLDER))
        return fail(error, FERRY_ERROR_REFUSED,
                    "only one of %s%s and %s%s is a folder; remove or rename the target's",
                    source->store->origin, source->path, run->target->origin, present->path);
    gboolean from_raw = is_raw(source->store, source->path), to_raw = is_raw(run->target, run->target_path);
    if ((from_raw || to_raw) && !(from_raw && to_raw && preserves(run, 'x')))
        return fail(
            error, FERRY_ERROR_USAGE,
            "encrypted files would lose their keys; give /.reserved/raw on both sides with -px, or on "
            "neither");
    if ((preserves(run, 'x') || preserves(run, 'a')) &&
        (source->store->get_extra == NULL || run->target->set_extra == NULL))
        return fail(error, FERRY_ERROR_USAGE, "-px and -pa need HDFS on both sides");
    return TRUE;
}

static int largest_first(gconstpointer a, gconstpointer b)
{
    gint64 of_a = (*(Node *const *)a)->info.size, of_b = (*(Node *const *)b)->info.size;
    return (of_a < of_b) - (of_a > of_b);
}

static gboolean sort_sources(Run *run, GPtrArray *folders, GPtrArray *files, GError **error)
{
    tree_spread_upwards(run->sources, FALSE);
    for (guint i = 0; i < run->sources->nodes->len; i++) {
        Node *node = run->sources->nodes->pdata[i];
        if (node->is_left_out || is_partial(node) || is_needless_crc(run, node))
            continue;
        if (!check_source(run, node, error))
            return FALSE;
        g_ptr_array_add(node->info.kind == FILE_FOLDER ? folders : files, node);
    }
    g_ptr_array_sort(files, largest_first);
    run->tally->files_listed = files->len;
    return TRUE;
}

static gboolean is_extra(const Run *run, const Node *node)
{
    return node->parent != NULL && !node->is_left_out && !is_partial(node) &&
           tree_find(run->sources, node->name) == NULL;
}

/* What lies behind a link is not the target's to delete. */
static gboolean is_behind_link(const Node *node)
{
    while ((node = node->parent) != NULL && !node->is_link)
        continue;
    return node != NULL;
}

/* The topmost of what the sources lack. */
static gboolean find_extras(Run *run, GPtrArray *extras, GError **error)
{
    const GPtrArray *sources = run->sources->nodes;
    g_autoptr(GHashTable) roots = g_hash_table_new(hash_place, is_same_place);
    gboolean has_contents = FALSE;
    for (guint i = 0; i < sources->len; i++) {
        Node *source = sources->pdata[i];
        has_contents |= *source->name != '\0';
        if (source->parent == NULL)
            g_hash_table_add(roots, source);
    }
    tree_spread_upwards(run->present, TRUE);
    for (guint i = 0; i < run->present->nodes->len; i++) {
        Node *node = run->present->nodes->pdata[i];
        const Node *root = g_hash_table_lookup(roots, node);
        if (root != NULL && node->parent != NULL && strstr(root->path, "/.snapshot/") == NULL)
            return fail(error, FERRY_ERROR_REFUSED,
                        "the source %s lies in the target, so -delete would delete it", root->path);
        if (is_extra(run, node) && !is_extra(run, node->parent) && !is_behind_link(node))
            g_ptr_array_add(extras, node);
    }
    return extras->len == 0 || has_contents || run->settings->allow_empty_source ||
           fail(error, FERRY_ERROR_REFUSED,
                "the source is empty, so -delete would empty the target; if that is meant, add "
                "--allow-empty-source");
}

static gboolean make_folder(Map *map, Node *source, G_GNUC_UNUSED gpointer unused, GError **error)
{
    Run *run = map->run;
    g_autofree char *path = target_path_of(run, source->name);
    return tree_find(run->present, source->name) != NULL ||
           run->target->make_folder(run->target, path, error);
}

/* Also removes the partial files that a killed run has left. */
static gboolean prepare_target(Run *run, const GPtrArray *folders, GError **error)
{
    for (guint i = 0; i < run->present->nodes->len; i++) {
        const Node *node = run->present->nodes->pdata[i];
        if (is_partial(node) && g_strcmp0(node->path, run->mark) != 0 &&
            !run->target->remove(run->target, node->path, error))
            return FALSE;
    }
    const Node *whole = tree_find(run->sources, "");
    g_autofree char *home = whole != NULL && run->mark == NULL ? g_path_get_dirname(run->target_path)
                                                               : g_strdup(run->target_path);
    return (run->present->nodes->len > 0 || run->target->make_folder(run->target, home, error)) &&
           (run->mark == NULL || store_write_all(run->target, run->mark, (Span){0}, error)) &&
           for_each_node(run, folders, make_folder, NULL, error);
}

static gboolean delete_extra(Map *map, Node *extra, G_GNUC_UNUSED gpointer unused, GError **error)
{
    if (!map->run->settings->dry_run && !extra->store->remove_tree(extra->store, extra->path, error))
        return FALSE;
    map->run->tally->deleted++;
    log_node(map->run, "DELETE", extra, NULL);
    return TRUE;
}

/* Last, since a folder's time changes with its entries, and from the leaves up, since a mode may lock us out.
 */
static gboolean finish_folders(Run *run, const GPtrArray *folders, GError **error)
{
    for (guint i = folders->len; i-- > 0;) {
        const Node *folder = folders->pdata[i];
        g_autofree char *path = target_path_of(run, folder->name);
        gboolean only_contents = *folder->name == '\0' && (run->settings->update || run->settings->overwrite);
        if (!only_contents && !bring_attributes(run, folder, path, NULL, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean copy_trees(Run *run, GError **error)
{
    const DistcpSettings *settings = run->settings;
    g_autoptr(GPtrArray) folders = g_ptr_array_new(), files = g_ptr_array_new(), extras = g_ptr_array_new();
    if (!(settings->snapshots != NULL ? replay_snapshots(run, error)
                                      : tree_grow(run, run->sources, NULL, error)) ||
        (run->present = tree_list(run, run->target, run->target_path, run->sources, error)) == NULL ||
        !sort_sources(run, folders, files, error) ||
        (settings->delete_extras && !find_extras(run, extras, error)))
        return FALSE;
    run->tally->has_written = TRUE;
    return (settings->dry_run || prepare_target(run, folders, error)) &&
           for_each_node(run, files, bring_file, NULL, error) &&
           for_each_node(run, extras, delete_extra, NULL, error) &&
           (run->mark == NULL || settings->dry_run || run->target->remove(run->target, run->mark, error)) &&
           finish_folders(run, folders, error);
}

static gboolean check_missing(FileStore *store, const char *path, GError **error)
{
    FileInfo info;
    return store->stat(store, path, &info, error) &&
           (info.kind == FILE_MISSING ||
            fail(error, FERRY_ERROR_REFUSED, "%s%s exists, and -atomic makes a new target", store->origin,
                 path));
}

static gboolean copy_atomically(Run *run, GError **error)
{
    FileStore *target = run->target;
    g_autofree char *final = g_steal_pointer(&run->target_path), *home = g_path_get_dirname(final);
    g_autofree char *work = NULL, *unique = g_uuid_string_random(),
                    *name = g_strconcat("._WIP_", unique, NULL);
    const FileStore *store = run->settings->work_folder != NULL
                                 ? open_place(run, run->settings->work_folder, &work, error)
                                 : target;
    if (store == NULL || !check_missing(target, final, error))
        return FALSE;
    if (!g_str_equal(store->origin, target->origin))
        return fail(error, FERRY_ERROR_USAGE,
                    "-tmp must be on the target's file system, and be written like the target");
    run->target_path = g_build_filename(work != NULL ? work : home, name, NULL);
    if (run->settings->dry_run)
        return copy_trees(run, error);
    if (copy_trees(run, error) && target->make_folder(target, home, error) &&
        check_missing(target, final, error) && target->rename(target, run->target_path, final, error))
        return TRUE;
    target->remove_tree(target, run->target_path, NULL);
    return FALSE;
}

static gboolean copy_places(Run *run, char **places, guint sources, GError **error)
{
    FileInfo target;
    if ((run->target = open_place(run, places[sources], &run->target_path, error)) == NULL ||
        !run->target->stat(run->target, run->target_path, &target, error) || !load_filters(run, error))
        return FALSE;
    if (target.kind == FILE_STREAM)
        return fail(error, FERRY_ERROR_USAGE, "the target is neither a file nor a folder");
    run->replaces_all = run->settings->overwrite || (target.kind == FILE_PLAIN && !run->settings->update);
    return find_sources(run, places, sources, target.kind, error) &&
           (run->settings->atomic ? copy_atomically(run, error) : copy_trees(run, error));
}

/* The log has a store of its own, which a stop does not reach. */
static gboolean copy_with_log(Run *run, char **places, guint sources, GError **error)
{
    g_autofree char *folder = NULL;
    g_autoptr(FileStore) store = store_open(run->settings->log_folder, NULL, &folder, error);
    if (store == NULL || !store->make_folder(store, folder, error))
        return FALSE;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, "distcp-%Y%m%dT%H%M%S.%f.log"),
                    *path = path_join(folder, name);
    g_autoptr(GString) log = run->log = g_string_new(NULL);
    gboolean copied = copy_places(run, places, sources, error);
    GError **log_error = copied ? error : NULL;
    return store->make_folder(store, folder, log_error) &&
           store_write_all(store, path, span_of_text(log->str), log_error) && copied;
}

gboolean distcp_run(const DistcpSettings *settings, char **places, GCancellable *stop, DistcpTally *tally,
                    GError **error)
{
    guint count = g_strv_length(places);
    if (!check_settings(settings, count, error))
        return FALSE;
    g_autoptr(GHashTable) stores =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)store_free);
    g_autoptr(GPtrArray) filters = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    Run run = {.settings = settings,
               .stop = stop,
               .tally = tally,
               .stores = stores,
               .filters = filters,
               .sources = tree_new()};
    g_mutex_init(&run.lock);
    gboolean copied =
        (settings->log_folder != NULL ? copy_with_log : copy_places)(&run, places, count - 1, error);
    g_mutex_clear(&run.lock);
    tree_free(run.sources);
    tree_free(run.present);
    g_free(run.target_path);
    g_free(run.mark);
    return copied;
}
