#include "format/text/lines.h"

#define UTF8_MARK "\xEF\xBB\xBF"

enum {
    /* More than any character or gzip header needs. */
    STAGE_INPUT_BYTES = 4096,
    SAMPLE_BYTES = 64 * 1024,
};

static gssize pull_converted(FileReader *reader, guint8 *buffer, gsize len, GError **error)
{
    Stage *stage = (Stage *)reader;
    FileReader *from = stage->from;
    gsize made = 0;
    for (gsize used; made == 0; reader_skip(from, used)) {
        g_autoptr(GError) damage = NULL;
        if (!reader_fill(from, STAGE_INPUT_BYTES, error))
            return -1;
        if (stage->finished && from->ahead.len == 0)
            break;
        /* A gzip file may be several, one after the other. */
        if (stage->finished)
            g_converter_reset(stage->converter);
        GConverterResult result = g_converter_convert(
            stage->converter, from->ahead.data, from->ahead.len, buffer, len,
            from->ahead.len < STAGE_INPUT_BYTES ? G_CONVERTER_INPUT_AT_END : G_CONVERTER_NO_FLAGS, &used,
            &made, &damage);
        if (result == G_CONVERTER_ERROR) {
            reader_set_error(from, from->offset, error, "%s (%s)", stage->advice, damage->message);
            return -1;
        }
        stage->finished = result == G_CONVERTER_FINISHED;
    }
    return (gssize)made;
}

static gboolean add_stage(Lines *lines, Stage *stage, GConverter *converter, const char *advice,
                          GError **error)
{
    *stage =
        (Stage){{.path = lines->text->path, .pull = pull_converted}, lines->text, converter, advice, FALSE};
    lines->text = &stage->reader;
    return reader_fill(lines->text, sizeof UTF8_MARK, error);
}

static gboolean add_decoding(Lines *lines, GError **error)
{
    const char *encoding = lines->file->settings->encoding;
    Span head = lines->text->ahead;
    lines->any_bytes = g_strcmp0(encoding, "bytes") == 0;
    if (encoding == NULL && (span_starts_with(head, "\xFF\xFE", 2) || span_starts_with(head, "\xFE\xFF", 2)))
        encoding = "UTF-16";
    if (encoding == NULL || lines->any_bytes || g_ascii_strcasecmp(encoding, "UTF-8") == 0 ||
        span_starts_with(head, UTF8_MARK, 3))
        return TRUE;
    GCharsetConverter *converter = g_charset_converter_new("UTF-8", encoding, NULL);
    if (converter == NULL)
        return fail(error, FERRY_ERROR_USAGE, "--encoding: '%s' is unknown; 'iconv -l' lists the names",
                    encoding);
    return add_stage(lines, &lines->decoded, G_CONVERTER(converter),
                     "the text is not in the encoding that it is read in; check --encoding", error);
}

gboolean lines_open(Lines *lines, CellFile *file, GError **error)
{
    *lines = (Lines){.file = file, .text = &file->reader};
    if (span_starts_with(file->reader.ahead, GZIP_MAGIC, strlen(GZIP_MAGIC)) &&
        !add_stage(lines, &lines->unzipped,
                   G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP)),
                   "the gzip data is cut short or damaged; fetch the file again", error))
        return FALSE;
    if (!add_decoding(lines, error) || !reader_fill(lines->text, SAMPLE_BYTES, error))
        return FALSE;
    Span sample = lines->text->ahead;
    gboolean only_returns = sample.len > 1 && memchr(sample.data, '\n', sample.len) == NULL &&
                            memchr(sample.data, '\r', sample.len - 1) != NULL;
    lines->line_end = only_returns ? '\r' : '\n';
    return TRUE;
}

void lines_clear(Lines *lines)
{
    for (Stage **stage = (Stage *[]){&lines->decoded, &lines->unzipped, NULL}; *stage != NULL; stage++) {
        reader_clear(&(*stage)->reader);
        g_clear_object(&(*stage)->converter);
    }
}

gboolean lines_name_place(const Lines *lines, gint64 number, GError **error)
{
    g_prefix_error(error, "%s, line %" G_GINT64_FORMAT ": ", lines->file->reader.path, number);
    return FALSE;
}

gboolean lines_next(Lines *lines, Span *out_line, GError **error)
{
    FileReader *text = lines->text;
    const guint8 *end = NULL;
    *out_line = (Span){0};
    for (gsize searched = 0; end == NULL && searched <= LINE_MOST_BYTES; searched = text->ahead.len) {
        if (!reader_fill(text, searched + 1, error))
            return FALSE;
        if (text->ahead.len == searched)
            break;
        end = memchr(text->ahead.data + searched, lines->line_end, text->ahead.len - searched);
    }
    if (text->ahead.len == 0)
        return TRUE;
    Span line = {text->ahead.data, end != NULL ? (gsize)(end - text->ahead.data) : text->ahead.len};
    lines->number++;
    if (line.len > LINE_MOST_BYTES) {
        ferry_set_error(error, FERRY_ERROR_REFUSED,
                        "the line is over the limit of %zu MB; is this a text file?", LINE_MOST_BYTES >> 20);
        return lines_name_place(lines, lines->number, error);
    }
    reader_skip(text, line.len + (end != NULL));
    line.len -= line.len > 0 && line.data[line.len - 1] == '\r';
    /* Files that were joined have their marks in the middle. */
    if ((lines->number == 1 || !lines->any_bytes) && span_starts_with(line, UTF8_MARK, 3))
        take_span(&line, 3, &(Span){0});
    *out_line = line;
    return TRUE;
}

gboolean lines_check_text(const Lines *lines, Span record, GError **flaw)
{
    return lines->any_bytes || span_is_text(record) ||
           fail(flaw, FERRY_ERROR_REFUSED,
                "it is not UTF-8 text; give --encoding, as in GBK, WINDOWS-1252, UTF-16LE or bytes");
}

gboolean lines_reject(const Lines *lines, gint64 number, Span record, const GError *flaw, GError **error)
{
    const CellFile *file = lines->file;
    BadLine line = {file->reader.path, number, flaw->message, record};
    if (file->take_bad_line != NULL)
        return file->take_bad_line(&line, file->data, error);
    g_autofree char *message = bad_line_describe(&line);
    return fail(error, FERRY_ERROR_REFUSED, "%s", message);
}
