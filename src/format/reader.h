/* One file's bytes through a buffer, with its checksums worked out on the way. */
#pragma once

#include "format/bytes.h"
#include "format/store.h"

typedef struct FileReader FileReader;
typedef struct Checksums Checksums;

struct FileReader {
    FileStore *store;
    const char *path;
    Span ahead;    /* what is buffered and not yet skipped; it stays in place until the next fill or seek */
    gint64 offset; /* of `ahead` in the file */
    /* Where the bytes come from, as FileStore's `read`. NULL for the file itself. */
    gssize (*pull)(FileReader *reader, guint8 *buffer, gsize len, GError **error);
    /* private */
    GString *buffer;
    gpointer handle;
    gboolean ended;
    Checksums *checksums;
};

/* A reader starts zeroed but for its store and path, and opens the file when it first needs to. */
void reader_clear(FileReader *reader);

gboolean reader_read_ahead(FileReader *reader, gsize len, GError **error);

/* Has at least `len` bytes ahead, or else all that is left of the file. */
static inline gboolean reader_fill(FileReader *reader, gsize len, GError **error)
{
    return reader->ahead.len >= len || reader_read_ahead(reader, len, error);
}

static inline void reader_skip(FileReader *reader, gsize len)
{
    take_span(&reader->ahead, len, &(Span){0});
    reader->offset += (gint64)len;
}

void reader_seek(FileReader *reader, gint64 offset);

/* Before the first fill. The file is also checked against Hadoop's .NAME.crc, if there is one. */
gboolean reader_start_checksums(FileReader *reader, GError **error);

/* Reads whatever has been passed over, and gives the whole file's XXH3. */
gboolean reader_end_checksums(FileReader *reader, guint64 *out_hash, GError **error);

/* Reads a file only if it has a .NAME.crc, to check it against that. */
gboolean file_check_crcs(FileStore *store, const char *path, GError **error);

/* For a damaged file: names it and the offset. */
void reader_set_error(const FileReader *reader, gint64 offset, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

#define fail_at(reader, offset, error, ...) (reader_set_error(reader, offset, error, __VA_ARGS__), FALSE)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileReader, reader_clear)
