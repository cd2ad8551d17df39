/* Files of cells. Each format is one function table, listed in format.c. A decoder may yield cells in any
 * order, and an encoder always gets them in HBase's: the engine sorts (engine/files/runs.h). */
#pragma once

#include "core/batch.h"
#include "core/json.h"
#include "core/schema.h"
#include "format/codec.h"
#include "format/reader.h"

enum {
    /* What one `read` should yield, where the format leaves the choice. */
    CHUNK_BYTES = 256 * 1024,
};

/* The options of `import` and `inspect`, as typed. */
typedef struct {
    char *format, *encoding;
    char *fields, *separator, *family, *row_key, *empty_as;
    GPtrArray *types; /* "FIELD=TYPE" */
    gboolean header, skip_empty, lenient;
} ReadSettings;

typedef struct {
    const Codec *codec; /* NULL for none */
    gboolean by_record; /* compresses each record, instead of blocks of them */
    gboolean as_family; /* no codec was chosen, so a file of one family may take the family's */
} WriteSettings;

typedef struct {
    const char *path;
    gint64 number;
    const char *reason;
    Span text;
} BadLine;

char *bad_line_describe(const BadLine *line);

typedef struct FileFormat FileFormat;

/* A file that is being read. */
typedef struct {
    FileReader reader;
    FileInfo info;
    const ReadSettings *settings;
    /* Returns FALSE to stop the reading. With none, the first bad line is an error. */
    gboolean (*take_bad_line)(const BadLine *line, gpointer data, GError **error);
    gpointer data;

    /* For the decoder to fill in. */
    gint64 tagged_cells; /* whose visibility labels or ACL it has left out */
    gint64 precedence;   /* over the other files of its folder, for cells with one key */
    gboolean unstamped;  /* the file has no timestamps, so the job chooses one */
    GError *doubt;       /* an option fits nothing in this file; an error if that holds for all files */

    const FileFormat *format;
    gpointer decoder;
} CellFile;

struct FileFormat {
    const char *name;              /* for --format */
    const char *const *extensions; /* NULL, or ends in NULL; an export's files get the first */
    /* Optional. Knows a file by its first 64 bytes, or as many as it has. */
    gboolean (*recognise)(Span head);

    /* Leaves the reader at the first chunk. */
    gpointer (*open)(CellFile *file, GError **error);
    /* Fills an empty batch with the next chunk, or with nothing at the end. The cells may point into the
     * reader's or the decoder's buffer. Of two with one key, the later wins. */
    gboolean (*read)(gpointer decoder, Batch *batch, GError **error);
    /* Optional: adds what `inspect` should show. */
    void (*describe)(gpointer decoder, json_t *facts);
    GDestroyNotify close;
    /* After a seek to where the reader stood before any `read`, that chunk is read again. Files that are in
     * order are then imported in place, without scratch space. */
    gboolean seekable;

    /* These append the file's bytes to `out`. `family` is NULL unless `by_family`. */
    gpointer (*begin)(const WriteSettings *settings, const Family *family, GString *out);
    void (*encode)(gpointer encoder, Cells cells, GString *out);
    /* Optional: fails if the encoder has turned a cell down. */
    gboolean (*check_cells)(gpointer encoder, GError **error);
    /* Frees the encoder. `out` is NULL for a file that is given up. */
    void (*end)(gpointer encoder, GString *out);
    /* Optional: refuses settings before an export starts. */
    gboolean (*check)(const WriteSettings *settings, GError **error);
    gboolean by_family; /* a file holds one family, and lies in a folder of that name */
    gboolean is_text;   /* its codec wraps the whole file, and it has no room for a cell's own TTL */
};

extern const FileFormat sequence_format, hfile_format, tsv_format, csv_format, json_lines_format;

const FileFormat *format_named(const char *name, GError **error);
/* Looks past a final .gz. NULL for an unknown one. */
const FileFormat *format_by_extension(const char *path);

/* For a file that has its reader, info and settings. The second does the first too, and reads the header. */
gboolean cell_file_choose_format(CellFile *file, GError **error);
gboolean cell_file_open(CellFile *file, GError **error);

/* As the format's `read`, into any batch. Refuses cells that HBase could not hold. */
gboolean cell_file_read(CellFile *file, Batch *batch, GError **error);
void cell_file_clear(CellFile *file);

/* Why HBase could not hold the cell, or NULL. */
const char *cell_flaw(const Cell *cell);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CellFile, cell_file_clear)
