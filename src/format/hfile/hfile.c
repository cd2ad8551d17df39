/* HFiles in the table of formats. */
#include "format/format.h"
#include "format/hfile/reader.h"
#include "format/hfile/writer.h"

typedef struct {
    CellFile *file;
    HFileReader *reader;
} Decoder;

typedef struct {
    HFileWriter *writer;
    GError *refusal;
} Encoder;

static gpointer hfile_open(CellFile *file, GError **error)
{
    if (file->info.kind != FILE_PLAIN || file->reader.pull != NULL) {
        reader_set_error(
            &file->reader, 0, error,
            "an HFile is read from its end, so it cannot come from a pipe or in gzip; name the plain file");
        return NULL;
    }
    Decoder decoder = {file, hfile_reader_open(&file->reader, file->info.size, error)};
    if (decoder.reader == NULL)
        return NULL;
    file->precedence = hfile_reader_facts(decoder.reader)->sequence_id;
    return g_memdup2(&decoder, sizeof decoder);
}

static gboolean hfile_read(gpointer data, Batch *batch, GError **error)
{
    const Decoder *decoder = data;
    while (batch->bytes < CHUNK_BYTES || !hfile_reader_is_between_blocks(decoder->reader)) {
        const Cell *cell;
        if (!hfile_reader_next(decoder->reader, &cell, error))
            return FALSE;
        if (cell == NULL)
            break;
        if (hfile_reader_tags(decoder->reader) & TAGS_MOB_REFERENCE)
            return fail_at(&decoder->file->reader, decoder->file->reader.offset, error,
                           "the file only refers to values in MOB files; copy from its table instead");
        decoder->file->tagged_cells += (hfile_reader_tags(decoder->reader) & TAGS_GUARD) != 0;
        batch_add_copy(batch, cell);
    }
    return TRUE;
}

static void hfile_describe(gpointer data, json_t *facts)
{
    const HFileFacts *known = hfile_reader_facts(((Decoder *)data)->reader);
    json_object_set_new(facts, "compression", json_string(known->style.compression->name));
    json_object_set_new(facts, "encoding", json_string(known->encoding));
    json_object_set_new(facts, "bloom", json_string(bloom_names[known->style.bloom]));
}

static void hfile_close(gpointer data)
{
    hfile_reader_free(((Decoder *)data)->reader);
    g_free(data);
}

static gboolean hfile_check(const WriteSettings *settings, GError **error)
{
    return settings->codec == NULL || compression_named(settings->codec->name) != NULL ||
           fail(error, FERRY_ERROR_USAGE, "an HFile cannot be compressed with %s; try gzip",
                settings->codec->name);
}

static gpointer hfile_begin(const WriteSettings *settings, const Family *family, G_GNUC_UNUSED GString *out)
{
    HFileStyle style = hfile_style_of(family);
    if (!settings->as_family)
        style.compression = compression_named(settings->codec != NULL ? settings->codec->name : "NONE");
    return g_memdup2(&(Encoder){hfile_writer_new(&style), NULL}, sizeof(Encoder));
}

static void hfile_encode(gpointer data, Cells cells, GString *out)
{
    Encoder *encoder = data;
    for (gsize i = 0; i < cells.len && encoder->refusal == NULL; i++)
        hfile_writer_add(encoder->writer, &cells.at[i], out, &encoder->refusal);
}

static gboolean hfile_check_cells(gpointer data, GError **error)
{
    const GError *refusal = ((Encoder *)data)->refusal;
    return refusal == NULL || fail(error, FERRY_ERROR_FAILED, "%s", refusal->message);
}

static void hfile_end(gpointer data, GString *out)
{
    Encoder *encoder = data;
    if (out != NULL)
        hfile_writer_finish(encoder->writer, out);
    hfile_writer_free(encoder->writer);
    g_clear_error(&encoder->refusal);
    g_free(encoder);
}

const FileFormat hfile_format = {
    .name = "hfile",
    .recognise = hfile_recognise,
    .open = hfile_open,
    .read = hfile_read,
    .describe = hfile_describe,
    .close = hfile_close,
    .seekable = TRUE,
    .begin = hfile_begin,
    .encode = hfile_encode,
    .check_cells = hfile_check_cells,
    .end = hfile_end,
    .check = hfile_check,
    .by_family = TRUE,
};
