/* Lists trees, a level at a time, with many folders at once. */
#include "engine/distcp/run.h"

typedef struct {
    Tree *tree;
    const Tree *guide;
} Growth;

static void node_free(gpointer data)
{
    Node *node = data;
    g_free(node->path);
    g_free(node->name);
    g_free(node);
}

Tree *tree_new(void)
{
    Tree tree = {g_ptr_array_new_with_free_func(node_free), g_hash_table_new(g_str_hash, g_str_equal)};
    return g_memdup2(&tree, sizeof tree);
}

void tree_free(Tree *tree)
{
    if (tree == NULL)
        return;
    g_hash_table_unref(tree->by_name);
    g_ptr_array_unref(tree->nodes);
    g_free(tree);
}

void tree_add_root(Tree *tree, FileStore *store, const char *path, const char *name, const FileInfo *info)
{
    Node root = {.store = store, .path = g_strdup(path), .name = g_strdup(name), .info = *info};
    g_ptr_array_add(tree->nodes, g_memdup2(&root, sizeof root));
}

static gboolean check_no_loop(const Node *folder, GError **error)
{
    for (const Node *above = folder->parent; folder->is_link && above != NULL; above = above->parent) {
        if (above->info.id == folder->info.id)
            return fail(error, FERRY_ERROR_REFUSED,
                        "the link %s leads back to %s; remove it, or filter it out", folder->path,
                        above->path);
    }
    return TRUE;
}

static gboolean list_folder(Map *map, Node *folder, gpointer data, GError **error)
{
    const Growth *growth = data;
    gboolean is_foreign =
        growth->guide != NULL && folder->parent != NULL && tree_find(growth->guide, folder->name) == NULL;
    if (folder->is_link ? is_foreign || folder->is_left_out
                        : is_foreign && !map->run->settings->delete_extras)
        return TRUE;
    g_autoptr(GArray) entries =
        check_no_loop(folder, error) ? store_list_entries(folder->store, folder->path, error) : NULL;
    if (entries == NULL)
        return FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&map->run->lock);
    for (guint i = 0; i < entries->len; i++) {
        const FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
        Node node = {.parent = folder,
                     .store = folder->store,
                     .path = g_build_filename(folder->path, entry->name, NULL),
                     .name = path_join(folder->name, entry->name),
                     .info = entry->info,
                     .is_link = entry->is_link};
        g_ptr_array_add(growth->tree->nodes, g_memdup2(&node, sizeof node));
    }
    return TRUE;
}

/* Several sources may share a folder, but no file. */
static gboolean index_node(Tree *tree, Node *node, GError **error)
{
    const Node *twin = tree_find(tree, node->name);
    if (twin == NULL || twin->is_left_out)
        g_hash_table_insert(tree->by_name, node->name, node);
    else if (!node->is_left_out && (twin->info.kind != FILE_FOLDER || node->info.kind != FILE_FOLDER))
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s%s and %s%s would get the same name on the target; copy them apart",
                    twin->store->origin, twin->path, node->store->origin, node->path);
    return TRUE;
}

gboolean tree_grow(Run *run, Tree *tree, const Tree *guide, GError **error)
{
    for (guint seen = 0; seen < tree->nodes->len;) {
        g_autoptr(GPtrArray) folders = g_ptr_array_new();
        for (; seen < tree->nodes->len; seen++) {
            Node *node = tree->nodes->pdata[seen];
            node->is_left_out = is_filtered(run, node);
            if (!index_node(tree, node, error))
                return FALSE;
            if (node->info.kind == FILE_FOLDER)
                g_ptr_array_add(folders, node);
        }
        if (!for_each_node(run, folders, list_folder, &(Growth){tree, guide}, error))
            return FALSE;
    }
    return TRUE;
}

Tree *tree_list(Run *run, FileStore *store, const char *path, const Tree *guide, GError **error)
{
    g_autoptr(Tree) tree = tree_new();
    FileInfo info;
    if (!store->stat(store, path, &info, error))
        return NULL;
    if (info.kind != FILE_MISSING)
        tree_add_root(tree, store, path, "", &info);
    return tree_grow(run, tree, guide, error) ? g_steal_pointer(&tree) : NULL;
}

void tree_spread_upwards(Tree *tree, gboolean value)
{
    for (guint i = tree->nodes->len; i-- > 0;) {
        const Node *node = tree->nodes->pdata[i];
        if (node->parent != NULL && node->is_left_out == value)
            node->parent->is_left_out = value;
    }
}
