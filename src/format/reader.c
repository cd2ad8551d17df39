#include "format/reader.h"

#include <isa-l/crc.h>
#include <xxhash.h>

enum {
    LEAST_READ = 64 * 1024,
    /* So that a length which the file only claims takes no memory. */
    MOST_READ = 1024 * 1024,
    CRC_BYTES = 4,
};

struct Checksums {
    XXH3_state_t *hash;
    gint64 done;
    char *crc_path;
    FileReader crcs;
    guint64 bytes_per_crc, bytes_in_crc; /* the first is 0 where there is no such file */
    guint32 crc;
};

void reader_set_error(const FileReader *reader, gint64 offset, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ferry_set_error(error, FERRY_ERROR_REFUSED, "%s, at offset %" G_GINT64_FORMAT ": %s", reader->path,
                    offset, cause);
}

static void release(FileReader *reader)
{
    if (reader->handle != NULL)
        reader->store->close(g_steal_pointer(&reader->handle));
    g_clear_pointer(&reader->buffer, buffer_free);
}

void reader_clear(FileReader *reader)
{
    release(reader);
    if (reader->checksums == NULL)
        return;
    release(&reader->checksums->crcs);
    XXH3_freeState(reader->checksums->hash);
    g_free(reader->checksums->crc_path);
    g_clear_pointer(&reader->checksums, g_free);
}

static gssize pull_from_file(FileReader *reader, guint8 *buffer, gsize len, GError **error)
{
    if (reader->handle == NULL)
        reader->handle = reader->store->open(reader->store, reader->path,
                                             reader->offset + (gint64)reader->ahead.len, error);
    return reader->handle != NULL ? reader->store->read(reader->handle, buffer, len, error) : -1;
}

/* Adds to what is ahead, and gives the new part, which is empty at the file's end. */
static gboolean read_more(FileReader *reader, gsize wanted, Span *out_new, GError **error)
{
    GString *buffer = reader->buffer = reader->buffer != NULL ? reader->buffer : g_string_new(NULL);
    gsize len = CLAMP(wanted, LEAST_READ, MOST_READ);
    if (reader->ahead.len > 0 && reader->ahead.len < buffer->len)
        memmove(buffer->str, reader->ahead.data, reader->ahead.len);
    buffer->len = reader->ahead.len;
    guint8 *room = buffer_room(buffer, len);
    gssize got = (reader->pull != NULL ? reader->pull : pull_from_file)(reader, room, len, error);
    *out_new = (Span){room, (gsize)MAX(got, 0)};
    buffer->len += out_new->len;
    reader->ahead = span_of_buffer(buffer);
    reader->ended = got == 0;
    return got >= 0;
}

static gboolean fill_unchecked(FileReader *reader, gsize len, GError **error)
{
    for (Span fresh; reader->ahead.len < len && !reader->ended;) {
        if (!read_more(reader, len - reader->ahead.len, &fresh, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean fail_crc(const FileReader *reader, const char *what, GError **error)
{
    const Checksums *sums = reader->checksums;
    return fail_at(
        reader, sums->done - (gint64)sums->bytes_in_crc, error,
        "the file %s Hadoop's checksums in %s; fetch it again, or remove those if it was changed on "
        "purpose",
        what, sums->crc_path);
}

static gboolean check_crc(FileReader *reader, GError **error)
{
    Checksums *sums = reader->checksums;
    guint64 stored;
    if (!fill_unchecked(&sums->crcs, CRC_BYTES, error))
        return FALSE;
    Span next = sums->crcs.ahead;
    if (!take_integer(&next, CRC_BYTES, &stored) || stored != sums->crc)
        return fail_crc(reader, "does not match", error);
    reader_skip(&sums->crcs, CRC_BYTES);
    sums->bytes_in_crc = sums->crc = 0;
    return TRUE;
}

static gboolean add_to_checksums(FileReader *reader, Span fresh, GError **error)
{
    Checksums *sums = reader->checksums;
    gint64 start = reader->offset + (gint64)(reader->ahead.len - fresh.len);
    if (start > sums->done || !take_span(&fresh, (guint64)(sums->done - start), &(Span){0}))
        return TRUE;
    XXH3_64bits_update(sums->hash, fresh.data, fresh.len);
    for (Span part; sums->bytes_per_crc > 0 && fresh.len > 0 &&
                    take_span(&fresh, MIN(fresh.len, sums->bytes_per_crc - sums->bytes_in_crc), &part);) {
        sums->crc = crc32_gzip_refl(sums->crc, part.data, part.len);
        sums->bytes_in_crc += part.len;
        sums->done += (gint64)part.len;
        if (sums->bytes_in_crc == sums->bytes_per_crc && !check_crc(reader, error))
            return FALSE;
    }
    sums->done += (gint64)fresh.len;
    return TRUE;
}

gboolean reader_read_ahead(FileReader *reader, gsize len, GError **error)
{
    for (Span fresh; reader->ahead.len < len && !reader->ended;) {
        if (!read_more(reader, len - reader->ahead.len, &fresh, error) ||
            (reader->checksums != NULL && !add_to_checksums(reader, fresh, error)))
            return FALSE;
    }
    return TRUE;
}

void reader_seek(FileReader *reader, gint64 offset)
{
    if (offset >= reader->offset && (guint64)(offset - reader->offset) <= reader->ahead.len) {
        reader_skip(reader, (gsize)(offset - reader->offset));
        return;
    }
    if (reader->handle != NULL)
        reader->store->close(g_steal_pointer(&reader->handle));
    reader->ahead = (Span){0};
    reader->offset = offset;
    reader->ended = FALSE;
}

gboolean reader_start_checksums(FileReader *reader, GError **error)
{
    Checksums *sums = reader->checksums = g_new0(Checksums, 1);
    const char *slash = strrchr(reader->path, '/');
    FileInfo found;
    sums->hash = XXH3_createState();
    XXH3_64bits_reset(sums->hash);
    if (slash == NULL)
        return TRUE;
    sums->crc_path = g_strdup_printf("%.*s/.%s.crc", (int)(slash - reader->path), reader->path, slash + 1);
    sums->crcs = (FileReader){.store = reader->store, .path = sums->crc_path};
    if (!reader->store->stat(reader->store, sums->crc_path, &found, NULL) || found.kind != FILE_PLAIN)
        return TRUE;
    if (!fill_unchecked(&sums->crcs, 8, error))
        return FALSE;
    Span header = sums->crcs.ahead;
    if (span_starts_with(header, "crc", 4) && take_span(&header, 4, &(Span){0}) &&
        take_integer(&header, 4, &sums->bytes_per_crc))
        reader_skip(&sums->crcs, 8);
    return TRUE;
}

gboolean reader_end_checksums(FileReader *reader, guint64 *out_hash, GError **error)
{
    Checksums *sums = reader->checksums;
    for (reader_seek(reader, sums->done); !reader->ended; reader_skip(reader, reader->ahead.len)) {
        if (!reader_fill(reader, reader->ahead.len + 1, error))
            return FALSE;
    }
    *out_hash = XXH3_64bits_digest(sums->hash);
    if (sums->bytes_per_crc == 0)
        return TRUE;
    return (sums->bytes_in_crc == 0 || check_crc(reader, error)) && fill_unchecked(&sums->crcs, 1, error) &&
           (sums->crcs.ahead.len == 0 || fail_crc(reader, "ends before", error));
}

gboolean file_check_crcs(FileStore *store, const char *path, GError **error)
{
    g_auto(FileReader) reader = {.store = store, .path = path};
    return reader_start_checksums(&reader, error) &&
           (reader.checksums->bytes_per_crc == 0 || reader_end_checksums(&reader, &(guint64){0}, error));
}
