/* What the parts of a distcp share. */
#pragma once

#include "engine/distcp/distcp.h"
#include "engine/throttle/rate.h"
#include "format/store.h"

/* Starts the name of a file that is being written. */
#define PARTIAL_PREFIX DISTCP_PREFIX "hbferry."

enum {
    MAP_BUFFER_BYTES = 256 << 10,
};

/* A file or folder of a source or of the target. */
typedef struct Node Node;

struct Node {
    Node *parent;
    FileStore *store;
    char *path;
    char *name; /* what follows the target's path: "" or "/a/b" */
    FileInfo info;
    gboolean is_link;
    gboolean is_left_out;  /* by a filter */
    gboolean is_unchanged; /* between the snapshots */
};

typedef struct {
    GPtrArray *nodes; /* each after its parent */
    GHashTable *by_name;
} Tree;

typedef struct {
    const DistcpSettings *settings;
    GCancellable *stop;
    DistcpTally *tally;
    GHashTable *stores;
    GPtrArray *filters;
    Tree *sources, *present;
    FileStore *target;
    char *target_path; /* with -atomic, where the copy is until it is whole */
    char *mark;        /* NULL, or the path of a file that stays in a new target until all is there */
    gboolean replaces_all;
    GMutex lock;
    GString *log;
} Run;

/* One of the threads that DistCp calls maps. */
typedef struct {
    Run *run;
    Pacer pacer;
    guint8 *buffer; /* twice MAP_BUFFER_BYTES */
} Map;

static inline gboolean preserves(const Run *run, char letter)
{
    return strchr(run->settings->preserve, letter) != NULL;
}

static inline char *target_path_of(const Run *run, const char *name)
{
    return g_build_filename(run->target_path, name, NULL);
}

/* maps.c */

typedef gboolean (*MapTask)(Map *map, Node *node, gpointer data, GError **error);

/* Shares the nodes out in their order. After a failure no more are begun. */
gboolean for_each_node(Run *run, const GPtrArray *nodes, MapTask task, gpointer data, GError **error);
/* Gives less than `len` only at the file's end, or -1. */
gssize read_fully(FileStore *store, gpointer reading, guint8 *buffer, gsize len, GError **error);
/* Waits until the bandwidth has paid for the bytes. */
gboolean map_pace(Map *map, gssize bytes, GError **error);
/* `detail` may be NULL. */
void log_node(Run *run, const char *event, const Node *node, const char *detail);

/* tree.c */

Tree *tree_new(void);
void tree_free(Tree *tree);
void tree_add_root(Tree *tree, FileStore *store, const char *path, const char *name, const FileInfo *info);
/* Lists what is under the roots. A folder that a `guide` lacks is entered only to be deleted. */
gboolean tree_grow(Run *run, Tree *tree, const Tree *guide, GError **error);
/* The tree at a path, which is empty if that is missing. */
Tree *tree_list(Run *run, FileStore *store, const char *path, const Tree *guide, GError **error);
/* Each folder that holds a node whose `is_left_out` is `value` gets that value too. */
void tree_spread_upwards(Tree *tree, gboolean value);

static inline Node *tree_find(const Tree *tree, const char *name)
{
    return g_hash_table_lookup(tree->by_name, name);
}

static inline const char *node_base_name(const Node *node)
{
    return strrchr(node->path, '/') + 1;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/* sources.c */

/* The run owns the store. */
FileStore *open_place(Run *run, const char *place, char **out_path, GError **error);
gboolean load_filters(Run *run, GError **error);
gboolean is_filtered(const Run *run, const Node *node);
/* Gives `run->sources` its roots, under the names that they get in a target of that kind. */
gboolean find_sources(Run *run, char **places, guint count, FileKind target_kind, GError **error);

/* compare.c */

/* Whether a file of the target, which has `len` bytes, equals the start of the source's. */
gboolean starts_alike(Map *map, const Node *source, const char *path, gint64 len, gboolean *out_alike,
                      GError **error);

/* transfer.c */

gboolean bring_file(Map *map, Node *source, gpointer unused, GError **error);
/* `present` is NULL for what this run has written. */
gboolean bring_attributes(Run *run, const Node *source, const char *path, const Node *present,
                          GError **error);

/* snapshots.c */

/* Lists the sources at the newer snapshot, and renames and deletes on the target as the source has. */
gboolean replay_snapshots(Run *run, GError **error);
