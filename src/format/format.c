#include "format/format.h"

enum {
    HEAD_BYTES = 64,
};

static const FileFormat *const formats[] = {&sequence_format, &hfile_format, &tsv_format, &csv_format,
                                            &json_lines_format};

static char *list_formats(void)
{
    GString *names = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", formats[i]->name);
    return g_string_free(names, FALSE);
}

const FileFormat *format_named(const char *name, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(formats[i]->name, name) == 0)
            return formats[i];
    }
    g_autofree char *names = list_formats();
    ferry_set_error(error, FERRY_ERROR_USAGE, "--format: '%s' is not one of %s", name, names);
    return NULL;
}

const FileFormat *format_by_extension(const char *path)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(name, ".gz"))
        *strrchr(name, '.') = '\0';
    const char *dot = strrchr(name, '.');
    for (gsize i = 0; dot != NULL && i < G_N_ELEMENTS(formats); i++) {
        if (formats[i]->extensions != NULL && g_strv_contains(formats[i]->extensions, dot))
            return formats[i];
    }
    return NULL;
}

#define FROM_SPREADSHEET "a spreadsheet or a zip archive; save the sheet as CSV, or unpack the archive"
#define PACKED_FOR(command)                                                                                  \
    "compressed, and not with gzip; unpack it, or pipe '" command " FILE' into the path -"

/* What people take for text, and is none. NULL for anything else. */
static const char *describe_foreign(const FileReader *reader)
{
    static const struct {
        const char *start, *extension, *what;
    } kinds[] = {
        {"PK\x03\x04", NULL, FROM_SPREADSHEET},
        {"\xD0\xCF\x11\xE0", NULL, FROM_SPREADSHEET},
        {"\x28\xB5\x2F\xFD", NULL, PACKED_FOR("zstd -dc")},
        {"\xFD\x37zXZ", NULL, PACKED_FOR("xz -dc")},
        {"\x04\x22\x4D\x18", NULL, PACKED_FOR("lz4 -dc")},
        {"BZh", ".bz2", PACKED_FOR("bzip2 -dc")},
        {"", ".snappy", PACKED_FOR("hadoop fs -text")},
        {"", ".deflate", PACKED_FOR("hadoop fs -text")},
        {"", ".lz4", PACKED_FOR("hadoop fs -text")},
        {"PAR1\x15", NULL, "Parquet; convert it to CSV or JSON Lines"},
        {"ORC", ".orc", "ORC; convert it to CSV or JSON Lines"},
        {"Obj\x01", ".avro", "Avro; convert it to CSV or JSON Lines"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (span_starts_with(reader->ahead, kinds[i].start, strlen(kinds[i].start)) &&
            (kinds[i].extension == NULL || g_str_has_suffix(reader->path, kinds[i].extension)))
            return kinds[i].what;
    }
    return NULL;
}

/* NULL if nothing tells. */
static const FileFormat *guess_format(const CellFile *file)
{
    const ReadSettings *settings = file->settings;
    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i]->recognise != NULL && formats[i]->recognise(file->reader.ahead))
            return formats[i];
    }
    const FileFormat *format = format_by_extension(file->reader.path);
    gboolean has_fields = settings->fields != NULL || settings->separator != NULL || settings->header;
    return format == NULL && has_fields ? &tsv_format : format;
}

static gboolean fail_untold(const FileReader *reader, GError **error)
{
    g_autofree char *names = list_formats();
    const char *cause = "neither the first bytes nor the name tell the format; if it is not damaged";
    if (reader->ahead.len == 0)
        cause = "the file is empty; if it is not damaged";
    else if (span_starts_with(reader->ahead, GZIP_MAGIC, strlen(GZIP_MAGIC)))
        cause = "only text is read through gzip, so unpack anything else first; for text";
    return fail_at(reader, 0, error, "%s, give --format: %s", cause, names);
}

gboolean cell_file_choose_format(CellFile *file, GError **error)
{
    if (file->format != NULL)
        return TRUE;
    if (!reader_fill(&file->reader, HEAD_BYTES, error))
        return FALSE;
    const char *named = file->settings->format;
    const FileFormat *format = named != NULL ? format_named(named, error) : guess_format(file);
    if (named != NULL && format == NULL)
        return FALSE;
    const char *foreign = format == NULL || format->is_text ? describe_foreign(&file->reader) : NULL;
    if (foreign != NULL)
        return fail(error, FERRY_ERROR_REFUSED, "%s is %s", file->reader.path, foreign);
    file->format = format;
    return format != NULL || fail_untold(&file->reader, error);
}

gboolean cell_file_open(CellFile *file, GError **error)
{
    return cell_file_choose_format(file, error) && (file->decoder = file->format->open(file, error)) != NULL;
}

char *bad_line_describe(const BadLine *line)
{
    return g_strdup_printf("%s, line %" G_GINT64_FORMAT ": %s", line->path, line->number, line->reason);
}

const char *cell_flaw(const Cell *cell)
{
    if (cell->row.len == 0)
        return "the row key is empty";
    if (cell->row.len > ROW_KEY_MAX)
        return "the row key is over HBase's limit of " G_STRINGIFY(ROW_KEY_MAX) " bytes";
    if (cell->family.len == 0 || cell->family.len > FAMILY_MAX)
        return "the family's name is not 1 to 127 bytes long";
    if (cell->timestamp < 0)
        return "the timestamp is negative";
    if (cell->type == CELL_PUT || cell->type == CELL_DELETE_VERSION || cell->type == CELL_DELETE_COLUMN)
        return NULL;
    if (!cell_is_family_marker(cell))
        return "the cell's type is unknown";
    return cell->qualifier.len > 0 ? "a family's delete marker has a qualifier" : NULL;
}

gboolean cell_file_read(CellFile *file, Batch *batch, GError **error)
{
    gint64 offset = file->reader.offset;
    batch_clear(batch);
    if (!file->format->read(file->decoder, batch, error))
        return FALSE;
    for (gsize i = 0; i < batch->cells.len; i++) {
        const char *flaw = cell_flaw(&batch->cells.at[i]);
        if (flaw != NULL)
            return fail_at(&file->reader, offset, error, "the data from here on is damaged: %s", flaw);
    }
    return TRUE;
}

void cell_file_clear(CellFile *file)
{
    if (file->decoder != NULL)
        file->format->close(g_steal_pointer(&file->decoder));
    reader_clear(&file->reader);
    g_clear_error(&file->doubt);
}
