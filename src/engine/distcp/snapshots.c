/* -diff. The two snapshots are listed and matched by inode, since WebHDFS has no diff report before Hadoop 3.
 */
#include "engine/distcp/run.h"

typedef struct {
    Run *run;
    Tree *old, *present;
    GHashTable *old_by_id, *new_by_id;
    char *staging;
} Replay;

static char *snapshot_path(const char *folder, const char *name)
{
    return g_str_equal(name, ".") ? g_strdup(folder) : g_build_filename(folder, ".snapshot", name, NULL);
}

static Tree *list_snapshot(Run *run, FileStore *store, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = snapshot_path(folder, name);
    g_autoptr(Tree) tree = tree_list(run, store, path, NULL, error);
    if (tree == NULL || tree->nodes->len > 0)
        return g_steal_pointer(&tree);
    ferry_set_error(error, FERRY_ERROR_REFUSED,
                    "%s%s has no snapshot '%s'; -diff needs both on the source, and the older on the target",
                    store->origin, folder, name);
    return NULL;
}

static gboolean is_same_file(const Node *a, const Node *b)
{
    return b != NULL && a->info.id == b->info.id && a->info.size == b->info.size &&
           a->info.modified == b->info.modified;
}

static gboolean check_all_in(const Tree *some, const Tree *all, const char *snapshot, GError **error)
{
    for (guint i = 0; i < some->nodes->len; i++) {
        const Node *node = some->nodes->pdata[i];
        if (!is_same_file(node, tree_find(all, node->name)))
            return fail(
                error, FERRY_ERROR_REFUSED,
                "the target has changed since its snapshot '%s', at %s; copy the source's newer snapshot "
                "with -update -delete instead",
                snapshot, node->name);
    }
    return TRUE;
}

static GHashTable *index_by_id(const Tree *tree)
{
    GHashTable *by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < tree->nodes->len; i++) {
        Node *node = tree->nodes->pdata[i];
        if (!node->is_left_out)
            g_hash_table_insert(by_id, &node->info.id, node);
    }
    return by_id;
}

static gboolean has_moved(const Node *old, const Node *new)
{
    return old->parent->info.id != new->parent->info.id ||
           !g_str_equal(node_base_name(old), node_base_name(new));
}

static char *staged_path(const Replay *replay, const Node *node)
{
    return g_strdup_printf("%s/%" G_GUINT64_FORMAT, replay->staging, node->info.id);
}

static gboolean move(FileStore *store, const char *from, const char *to, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(to);
    return store->make_folder(store, folder, error) && store->rename(store, from, to, error);
}

/* From the leaves up, so that each is still where it was, and what lives on has left a deleted folder. */
static gboolean take_away(const Replay *replay, GError **error)
{
    Run *run = replay->run;
    for (guint i = replay->old->nodes->len; i-- > 1;) {
        const Node *old = replay->old->nodes->pdata[i], *present = tree_find(replay->present, old->name);
        const Node *new = g_hash_table_lookup(replay->new_by_id, &old->info.id);
        if (old->is_left_out || present == NULL || (new != NULL && !has_moved(old, new)))
            continue;
        g_autofree char *staged = staged_path(replay, old);
        if (new != NULL ? !move(run->target, present->path, staged, error)
                        : !run->target->remove_tree(run->target, present->path, error))
            return FALSE;
        run->tally->deleted += new == NULL;
        log_node(run, new != NULL ? "RENAME" : "DELETE", present, new != NULL ? new->name : NULL);
    }
    return TRUE;
}

static gboolean put_back(const Replay *replay, GError **error)
{
    Run *run = replay->run;
    for (guint i = 1; i < run->sources->nodes->len; i++) {
        Node *new = run->sources->nodes->pdata[i];
        const Node *old = g_hash_table_lookup(replay->old_by_id, &new->info.id);
        if (new->is_left_out || old == NULL || tree_find(replay->present, old->name) == NULL)
            continue;
        new->is_unchanged = is_same_file(old, new);
        if (!has_moved(old, new))
            continue;
        g_autofree char *staged = staged_path(replay, old), *path = target_path_of(run, new->name);
        if (!move(run->target, staged, path, error))
            return FALSE;
        run->tally->renamed++;
    }
    return run->target->remove(run->target, replay->staging, error);
}

gboolean replay_snapshots(Run *run, GError **error)
{
    g_auto(GStrv) names = g_strsplit(run->settings->snapshots, "/", -1);
    g_autoptr(Tree) roots = g_steal_pointer(&run->sources);
    const Node *root = roots->nodes->pdata[0];
    if (g_strv_length(names) != 2 || *names[0] == '\0' || *names[1] == '\0')
        return fail(error, FERRY_ERROR_USAGE, "-diff takes the names of two snapshots, the older first");
    if (roots->nodes->len > 1 || root->info.kind != FILE_FOLDER || root->store->checksum == NULL ||
        run->target->checksum == NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "-diff takes one source folder, and both it and the target must be on HDFS");
    if (root->info.id == 0)
        return fail(error, FERRY_ERROR_REFUSED,
                    "-diff needs the files' ids, which this server does not tell; name the NameNode itself");

    g_autoptr(Tree) old = NULL, before = NULL, present = NULL;
    if ((old = list_snapshot(run, root->store, root->path, names[0], error)) == NULL ||
        (run->sources = list_snapshot(run, root->store, root->path, names[1], error)) == NULL ||
        (before = list_snapshot(run, run->target, run->target_path, names[0], error)) == NULL ||
        (present = list_snapshot(run, run->target, run->target_path, ".", error)) == NULL ||
        !check_all_in(before, present, names[0], error) || !check_all_in(present, before, names[0], error))
        return FALSE;
    tree_spread_upwards(old, FALSE);
    tree_spread_upwards(run->sources, FALSE);
    g_autoptr(GHashTable) old_by_id = index_by_id(old), new_by_id = index_by_id(run->sources);
    g_autofree char *staging = target_path_of(run, "/.distcp.diff.hbferry");
    Replay replay = {run, old, present, old_by_id, new_by_id, staging};
    run->tally->has_written = TRUE;
    return take_away(&replay, error) && put_back(&replay, error);
}
