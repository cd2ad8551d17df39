/* What export.c and parts.c share. Private to this folder. */
#pragma once

#include "engine/files/export.h"
#include "format/format.h"
#include "format/manifest.h"

/* Until the export is whole. The stock tools pass over such names. */
#define DRAFT_PREFIX "_draft-"

struct Export {
    Job *job;
    FileStore *store;
    char *path, *staging, *purpose;
    const FileFormat *format;
    WriteSettings settings;
    gint64 part_size;
    Manifest *manifest;

    GMutex lock;
    GHashTable *resting; /* parts that no reader has, by the key at which they go on */
    _Atomic gint64 drafts;
};

/* A finished file, as the state records it. */
typedef struct {
    gint64 draft;
    GBytes *start, *family;
    gint64 size;
    guint64 hash;
    Load load;
} Finished;

/* A GArray of Finished, in key order. */
GArray *finished_load(Job *job, GError **error);

/* Finishes a file with no cell. */
gboolean export_add_empty_part(Export *export, GError **error);

char *export_draft_path(const Export *export, gint64 draft);
void part_free(gpointer part);
