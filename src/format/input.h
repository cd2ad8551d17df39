/* The files that a path names, checked against their manifests. */
#pragma once

#include "format/format.h"
#include "format/manifest.h"

typedef struct {
    char *path;
    FileInfo info;
    const ManifestPart *part; /* NULL if no manifest lists it */
    guint64 hash;             /* once it has been read through */
    gint64 precedence;        /* the same */
    gboolean is_read_in_place;
} InputFile;

typedef struct {
    FileStore *store;
    char *path;
    const ReadSettings *settings;
    GArray *files;            /* InputFile, by name */
    const Manifest *manifest; /* if the path is an export of ours */
    gint64 size;
    /* private */
    GPtrArray *manifests;
} Input;

/* Reads no file but the manifests. Borrows the settings. */
Input *input_open(const char *location, const ReadSettings *settings, GCancellable *stop, GError **error);
void input_free(Input *input);

/* Exports of several tables must not be poured into one. */
gboolean input_check_one_table(const Input *input, GError **error);

/* Not yet opened. */
CellFile input_cell_file(const Input *input, const InputFile *file);

/* A first reading goes from input_begin() through cell_file_read() to input_end(), which checks the sums. */
gboolean input_begin(CellFile *cells, GError **error);
gboolean input_end(InputFile *file, CellFile *cells, GError **error);

/* The InputFiles, so that of cells with one key the later wins: by name, but a store's by their age. */
GPtrArray *input_order_files(const Input *input);

gboolean input_check_unchanged(const Input *input, const InputFile *file, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)
