/* What an export says of itself. docs/files.md describes the format. */
#pragma once

#include "core/json.h"
#include "core/selection.h"
#include "format/store.h"

/* Hadoop passes over names that start so. */
#define MANIFEST_NAME "_hbferry.json"
#define MANIFEST_DRAFT MANIFEST_NAME ".new"

typedef struct {
    char *name; /* within the export's folder */
    gint64 size, cells;
    guint64 hash;
} ManifestPart;

typedef struct {
    gboolean complete;
    char *id;
    char *source, *address; /* the table as job states know it, and as it was typed */
    char *format;
    gint64 next_since; /* ms: where an export that continues this one starts */
    Schema *schema;
    GPtrArray *split_keys; /* GBytes */
    Selection *selection;
    GArray *parts; /* ManifestPart */
    Load load;
} Manifest;

Manifest *manifest_new(void);
void manifest_free(Manifest *manifest);

/* Gives NULL for a folder that has none. */
gboolean manifest_read(FileStore *store, const char *folder, Manifest **out_manifest, GError **error);
gboolean manifest_write(const Manifest *manifest, FileStore *store, const char *folder, GError **error);

Manifest *manifest_parse(Span text, GError **error);
json_t *manifest_to_json(const Manifest *manifest);

/* Equal for selections that take the same columns of the same rows, whatever their times. */
json_t *selection_to_json(const Selection *selection);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)
