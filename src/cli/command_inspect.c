/* `inspect`: reads files as an import would, and says what they hold. */
#include "cli/command.h"
#include "cli/output.h"
#include "format/census.h"
#include "format/input.h"
#include "format/text/escape.h"

#include <stdio.h>

typedef struct {
    const Options *options;
    Input *input;
    const FileFormat *printer; /* NULL unless the cells are wanted */
    gpointer encoder;
    GString *out;
    gint64 bad_lines;
} Inspection;

static gboolean take_bad_line(const BadLine *line, gpointer data, G_GNUC_UNUSED GError **error)
{
    g_autofree char *message = bad_line_describe(line);
    g_warning("%s", message);
    ((Inspection *)data)->bad_lines++;
    return TRUE;
}

static gboolean print_cells(Inspection *inspection, const CellFile *file, Cells cells, GError **error)
{
    if (inspection->printer == NULL)
        return TRUE;
    for (gsize i = 0; file->unstamped && i < cells.len; i++)
        cells.at[i].timestamp = inspection->options->job.files.stamp;
    inspection->printer->encode(inspection->encoder, cells, inspection->out);
    Span text = span_of_buffer(inspection->out);
    inspection->out->len = 0;
    return fwrite(text.data, 1, text.len, stdout) == text.len ||
           fail(error, FERRY_ERROR_FAILED, "standard output takes no more");
}

static void set_bytes(json_t *facts, const char *name, Span bytes)
{
    g_autofree char *text = span_escape(bytes);
    json_object_set_new(facts, name, json_string(text));
}

static void add_census(json_t *facts, const Census *census, const CellFile *file)
{
    json_t *families = json_array();
    for (guint i = 0; i < census->schema->families->len; i++) {
        g_autofree char *name =
            span_escape(span_of_bytes(((Family *)census->schema->families->pdata[i])->name));
        json_array_append_new(families, json_string(name));
    }
    json_object_update_new(
        facts, json_pack("{sI sI sI sI so sb}", "rows", (json_int_t)census->load.rows, "cells",
                         (json_int_t)census->load.cells, "markers", (json_int_t)census->markers, "bytes",
                         (json_int_t)census->load.bytes, "families", families, "sorted", !census->disorder));
    if (census->load.cells > 0 && !file->unstamped)
        json_object_update_new(facts, json_pack("{sI sI}", "oldest", (json_int_t)census->oldest, "newest",
                                                (json_int_t)census->newest));
    if (file->tagged_cells > 0)
        json_object_set_new(facts, "cells_with_labels", json_integer(file->tagged_cells));
    if (file->format->describe != NULL)
        file->format->describe(file->decoder, facts);
}

static json_t *inspect_file(Inspection *inspection, InputFile *source, GError **error)
{
    g_auto(CellFile) file = input_cell_file(inspection->input, source);
    g_auto(Census) census = census_new();
    g_autoptr(Batch) batch = batch_new();
    file.take_bad_line = take_bad_line;
    file.data = inspection;
    if (!input_begin(&file, error))
        return NULL;
    g_autoptr(json_t) facts =
        json_pack("{so ss}", "path", json_printable(source->path), "format", file.format->name);
    do {
        if (!cell_file_read(&file, batch, error))
            return NULL;
        if (batch->cells.len > 0 && census.load.cells == 0)
            set_bytes(facts, "first_row", batch->cells.at->row);
        if (batch->cells.len > 0)
            set_bytes(facts, "last_row", batch_last(batch)->row);
        if (!census_add(&census, batch->cells, error) || !print_cells(inspection, &file, batch->cells, error))
            return NULL;
    } while (batch->cells.len > 0);
    if (file.doubt != NULL)
        g_warning("%s: %s", source->path, file.doubt->message);
    add_census(facts, &census, &file);
    return input_end(source, &file, error) ? g_steal_pointer(&facts) : NULL;
}

static void print_facts(const char *title, json_t *facts)
{
    const char *name;
    json_t *value;
    puts(title);
    json_object_foreach (facts, name, value) {
        g_autofree char *spelt = json_dumps(value, JSON_ENCODE_ANY);
        g_autofree char *text = text_printable(json_is_string(value) ? json_string_value(value) : spelt);
        if (!g_str_equal(name, "path") && !g_str_equal(name, "parts"))
            printf("  %-18s %s\n", name, text);
    }
}

static void print_result(const Inspection *inspection, json_t *files)
{
    const Manifest *manifest = inspection->input->manifest;
    g_autoptr(json_t) summary = manifest != NULL ? manifest_to_json(manifest) : json_null();
    json_int_t rows = 0, cells = 0;
    gsize i;
    json_t *facts;
    json_array_foreach(files, i, facts)
    {
        rows += json_integer_value(json_object_get(facts, "rows"));
        cells += json_integer_value(json_object_get(facts, "cells"));
        if (!inspection->options->json)
            print_facts(json_get_text(facts, "path"), facts);
    }
    rows = manifest != NULL ? manifest->load.rows : rows;
    if (inspection->options->json) {
        print_json(json_pack("{ss ss si sI sI sI sO sO}", "command", "inspect", "status",
                             inspection->bad_lines > 0 ? "withheld" : "done", "exit",
                             inspection->bad_lines > 0 ? EXIT_WITHHELD : EXIT_DONE, "rows", rows, "cells",
                             cells, "bad_lines", (json_int_t)inspection->bad_lines, "files", files,
                             "manifest", summary));
        return;
    }
    if (manifest != NULL)
        print_facts("Its manifest", summary);
    g_autofree char *row_count = format_count(rows), *cell_count = format_count(cells);
    g_autofree char *bad_count = format_count(inspection->bad_lines);
    printf("%s%s. Read %zu file%s, %s rows, %s cells.\n",
           inspection->bad_lines > 0 ? "Bad lines: " : "No damage found",
           inspection->bad_lines > 0 ? bad_count : "", json_array_size(files),
           json_array_size(files) == 1 ? "" : "s", row_count, cell_count);
}

static gboolean inspect_all(Inspection *inspection, GError **error)
{
    g_autoptr(json_t) files = json_array();
    for (guint i = 0; i < inspection->input->files->len; i++) {
        json_t *facts =
            inspect_file(inspection, &g_array_index(inspection->input->files, InputFile, i), error);
        if (json_array_append_new(files, facts) != 0)
            return FALSE;
    }
    if (inspection->printer == NULL)
        print_result(inspection, files);
    return TRUE;
}

int command_inspect(Invocation *invocation)
{
    const Options *options = &invocation->options;
    g_autoptr(GError) error = NULL;
    g_autoptr(GCancellable) stop = g_cancellable_new();
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Input) input = NULL;
    if (g_strv_length(invocation->arguments) != 1)
        ferry_set_error(&error, FERRY_ERROR_USAGE,
                        "'inspect' takes one file or folder, as in: hbferry inspect backup/users");
    else if (invocation_settle_files(invocation, &error))
        input = input_open(invocation->arguments[0], &options->job.files.read, stop, &error);
    if (input == NULL)
        return invocation_fail(invocation, error, EXIT_REFUSED);

    Inspection inspection = {.options = options, .input = input, .out = out};
    if (options->print_cells) {
        inspection.printer = options->json ? &json_lines_format : &tsv_format;
        inspection.encoder = inspection.printer->begin(&(WriteSettings){0}, NULL, out);
    }
    gboolean whole = inspect_all(&inspection, &error);
    if (inspection.printer != NULL)
        inspection.printer->end(inspection.encoder, NULL);
    if (!whole)
        return invocation_fail(invocation, error, EXIT_REFUSED);
    return inspection.bad_lines > 0 ? EXIT_WITHHELD : EXIT_DONE;
}
