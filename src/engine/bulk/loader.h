/* Has the region servers take files in, a region at a time. Safe for any number of threads. */
#pragma once

#include "engine/bulk/staging.h"
#include "engine/settings.h"
#include "engine/table.h"
#include "engine/throttle/throttle.h"

typedef struct Loader Loader;

/* With `keeps_files`, servers copy the files that are not ours instead of moving them. */
Loader *loader_new(Table *target, Throttle *throttle, gboolean keeps_files);
void loader_free(Loader *loader);

/* Called just before some files are loaded, with the rows that they span. Adds to `changed`, a set of GBytes,
 * the rows that must stay out. */
typedef gboolean (*LastCheck)(const KeyRange *rows, const GQueue *files, GHashTable *changed, gpointer data,
                              GError **error);

typedef struct {
    LastCheck check;
    gpointer data;
    GHashTable *changed;
    gboolean replaces_nothing; /* the caller knows that no cell of the files has the key of another */
    gint64 files_loaded;
    gboolean lacks_precedence; /* the last file is in, but loses to cells that have its cells' keys */
    /* It has stopped, and nobody knows which rows are in: a reply was lost, or rows kept changing. */
    gboolean gave_up;
} LoadRun;

LoadRun load_run_of(LastCheck check, gpointer data);
void load_run_clear(LoadRun *run);

/* Empties a queue of StoreFile in the order of first rows. Files that cross a region's border are cut. */
gboolean loader_load(Loader *loader, GQueue *files, LoadRun *run, GError **error);

gboolean check_table_loads_files(const Table *target, const char *what, GError **error);

/* Fails if a load into the families of `written` would evade something that `target` asks of each write. */
gboolean check_files_evade_nothing(const Schema *written, const Schema *target, const BulkSettings *settings,
                                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LoadRun, load_run_clear)
