#include "cli/many/folder.h"

#include "cli/many/table_word.h"
#include "engine/files/export.h"
#include "format/manifest.h"
#include "format/table_index.h"

#define UNFINISHED_NAME "_hbferry.unfinished" /* the tables that were missing when a run began */

GPtrArray *folder_list_tables(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = names_new();
    g_autofree char *root = NULL;
    g_autoptr(FileStore) store = store_open(folder, NULL, &root, error);
    g_autoptr(GArray) entries = store != NULL ? store_list_entries(store, root, error) : NULL;
    if (entries == NULL || !table_list_read(store, root, TABLE_INDEX_NAME, names, error))
        return NULL;
    for (guint i = 0; i < entries->len; i++) {
        const FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
        const char *name = entry->name;
        if (*name == '_' || *name == '.' || g_str_has_suffix(name, STAGING_SUFFIX))
            continue;
        if (entry->info.kind != FILE_FOLDER) {
            ferry_set_error(error, FERRY_ERROR_USAGE,
                            "%s/%s is a file; for many tables the folder holds a folder for each. For one, "
                            "name the table",
                            root, name);
            return NULL;
        }
        g_ptr_array_add(names, table_of_file_name(name));
    }
    return g_steal_pointer(&names);
}

static gboolean holds_the_same(const Manifest *manifest, const Options *options)
{
    const JobSettings *job = &options->job;
    const Selection *held = manifest->selection, *wanted = job->selection;
    g_autoptr(json_t) before = selection_to_json(held), now = selection_to_json(wanted);
    gboolean since_moves = job->since_age != NULL || job->files.since_export != NULL;
    return manifest->complete && g_str_equal(manifest->address, job->source->text) &&
           json_equal(before, now) && (since_moves || held->since == wanted->since) &&
           (job->until_age != NULL || held->until == wanted->until);
}

gboolean folder_begin_export(const char *folder, GPtrArray *roster, GError **error)
{
    g_autoptr(GPtrArray) all = names_new(), unfinished = names_new();
    g_autofree char *root = NULL;
    g_autoptr(FileStore) store = store_open(folder, NULL, &root, error);
    if (store == NULL || !store->make_folder(store, root, error) ||
        !table_list_read(store, root, TABLE_INDEX_NAME, all, error) ||
        !table_list_read(store, root, UNFINISHED_NAME, unfinished, error))
        return FALSE;
    for (guint i = roster->len; i-- > 0;) {
        const Invocation *member = roster->pdata[i];
        g_autofree char *name = table_file_name(member->table), *path = path_join(root, name);
        g_autoptr(Manifest) manifest = NULL;
        g_ptr_array_add(all, g_strdup(member->table));
        manifest_read(store, path, &manifest, NULL);
        if (manifest == NULL) {
            g_ptr_array_add(unfinished, g_strdup(member->table));
        } else if (g_ptr_array_find_with_equal_func(unfinished, member->table, g_str_equal, NULL) &&
                   holds_the_same(manifest, &member->options)) {
            g_message("%s was exported by the run that this one resumes", member->table);
            g_ptr_array_remove_index(roster, i);
        }
    }
    if (roster->len == 0)
        return folder_end_export(folder, error) &&
               fail(error, FERRY_ERROR_REFUSED,
                    "%s holds all these tables already, and an export replaces nothing", root);
    names_sort(all);
    names_sort(unfinished);
    return table_list_write(store, root, TABLE_INDEX_NAME, all, error) &&
           (unfinished->len == 0 || table_list_write(store, root, UNFINISHED_NAME, unfinished, error));
}

gboolean folder_end_export(const char *folder, GError **error)
{
    g_autofree char *root = NULL;
    g_autoptr(FileStore) store = store_open(folder, NULL, &root, error);
    g_autofree char *path = store != NULL ? path_join(root, UNFINISHED_NAME) : NULL;
    return store != NULL && store->remove(store, path, error);
}
