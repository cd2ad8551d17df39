#include "engine/report.h"

#include "core/json.h"
#include "core/text_file.h"
#include "core/units.h"

#include <errno.h>
#include <gio/gunixoutputstream.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <unistd.h>

/* Room for the longest row key and a long qualifier, with every byte escaped. */
#define LONGEST_LINE (4 * MIB)

gboolean check_replaceable(const char *option, const char *path, const char *opening, GError **error)
{
    char head[16] = "";
    gboolean is_file =
        path != NULL && !g_str_has_prefix(path, "/dev/") && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    g_autoptr(FILE) file = is_file ? fopen(path, "re") : NULL;
    return file == NULL || fread(head, 1, sizeof head - 1, file) == 0 || g_str_has_prefix(head, opening) ||
           fail(error, FERRY_ERROR_USAGE,
                "%s: %s holds something else, which would be lost; name another file", option, path);
}

gboolean report_check_path(const char *path, const char *state_path, GError **error)
{
    if (path == NULL || g_str_equal(path, "-"))
        return TRUE;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    if (g_str_equal(absolute, state_path))
        return fail(error, FERRY_ERROR_USAGE, "--report and --state name the same file; give each its own");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, FERRY_ERROR_USAGE, "--report: %s is a folder; name a file", path);
    if (!check_replaceable("--report", path, "{\"kind\":", error))
        return FALSE;
    return g_access(g_file_test(path, G_FILE_TEST_EXISTS) ? path : folder, W_OK) == 0 ||
           fail(error, FERRY_ERROR_USAGE, "--report: cannot write %s: %s", path, g_strerror(errno));
}

typedef struct {
    GOutputStream *stream;
    GError *error;
} Output;

static gboolean write_finding(const Cell *cell, Reason reason, gpointer data)
{
    static const char *const kinds[FINDING_KINDS] = {"withheld", "rejected", "difference"};
    Output *output = data;
    g_autofree char *row = span_escape(cell->row);
    g_autofree char *family = span_escape(cell->family);
    g_autofree char *qualifier = span_escape(cell->qualifier);
    json_t *finding = json_pack("{ss ss ss ss ss sI}", "kind", kinds[reason_info[reason].kind], "reason",
                                reason_info[reason].name, "row", row, "family", family, "qualifier",
                                qualifier, "timestamp", (json_int_t)cell->timestamp);
    if (cell_is_marker(cell))
        json_object_set_new(finding, "marker", json_integer(cell->type));
    g_autofree char *line = json_dumps(finding, 0);
    json_decref(finding);
    return g_output_stream_printf(output->stream, NULL, NULL, &output->error, "%s\n", line);
}

static GOutputStream *open_output(const char *path, GError **error)
{
    if (g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout"))
        return g_unix_output_stream_new(STDOUT_FILENO, FALSE);
    g_autoptr(GFile) file = g_vfs_get_file_for_path(g_vfs_get_local(), path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return G_OUTPUT_STREAM(g_file_append_to(file, G_FILE_CREATE_NONE, NULL, error));
    return G_OUTPUT_STREAM(g_file_replace(file, NULL, FALSE, G_FILE_CREATE_PRIVATE, NULL, error));
}

gboolean report_write(State *state, const char *path, GError **error)
{
    Output output = {0};
    g_autoptr(GOutputStream) file = open_output(path, &output.error);
    if (file != NULL) {
        g_autoptr(GOutputStream) buffered = g_buffered_output_stream_new_sized(file, 64 * KIB);
        g_autoptr(GCancellable) abandon = g_cancellable_new();
        output.stream = buffered;
        state_begin(state);
        findings_visit(state, write_finding, &output);
        gboolean whole = state_commit(state, output.error == NULL ? &output.error : NULL) &&
                         output.error == NULL && g_output_stream_flush(buffered, NULL, &output.error);
        /* A cancelled close leaves the earlier file in place. */
        if (!whole)
            g_cancellable_cancel(abandon);
        g_output_stream_close(file, abandon, whole ? &output.error : NULL);
    }
    g_autoptr(GError) failure = output.error;
    return failure == NULL ||
           fail(error, FERRY_ERROR_FAILED, "cannot write the report %s: %s", path, failure->message);
}

static GBytes *read_bytes(const json_t *finding, const char *key, gboolean needed, GError **error)
{
    const char *text = json_string_value(json_object_get(finding, key));
    if (text == NULL && needed) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "it has no \"%s\" text", key);
        return NULL;
    }
    return span_unescape(text != NULL ? text : "", error);
}

static gboolean read_line(const char *line, gboolean whole_cells, ReportVisitor visit, gpointer data,
                          GError **error)
{
    json_error_t syntax;
    g_autoptr(json_t) finding = json_loads(line, JSON_REJECT_DUPLICATES, &syntax);
    if (finding == NULL)
        return fail(error, FERRY_ERROR_USAGE, "it is not JSON (%s)", syntax.text);
    const json_t *timestamp = json_object_get(finding, "timestamp");
    g_autoptr(GBytes) row = read_bytes(finding, "row", TRUE, error);
    g_autoptr(GBytes) family = row != NULL ? read_bytes(finding, "family", whole_cells, error) : NULL;
    g_autoptr(GBytes) qualifier =
        family != NULL ? read_bytes(finding, "qualifier", whole_cells, error) : NULL;
    if (qualifier == NULL)
        return FALSE;
    if (g_bytes_get_size(row) == 0 || g_bytes_get_size(row) > ROW_KEY_MAX)
        return fail(error, FERRY_ERROR_USAGE, "its row key is not 1 to %d bytes long", ROW_KEY_MAX);
    if (whole_cells && !json_is_integer(timestamp))
        return fail(error, FERRY_ERROR_USAGE, "it has no \"timestamp\" that is a whole number");
    visit(&(Cell){.row = span_of_bytes(row),
                  .family = span_of_bytes(family),
                  .qualifier = span_of_bytes(qualifier),
                  .timestamp = json_integer_value(timestamp)},
          data);
    return TRUE;
}

gboolean report_read(const char *path, gboolean whole_cells, ReportVisitor visit, gpointer data,
                     GError **error)
{
    g_autoptr(FILE) file = fopen(g_str_equal(path, "-") ? "/dev/stdin" : path, "re");
    g_autofree char *line = g_malloc(LONGEST_LINE);
    for (gint64 number = 1; file != NULL && fgets(line, LONGEST_LINE, file) != NULL; number++) {
        gboolean whole = strchr(line, '\n') != NULL || feof(file);
        char *text = g_strstrip(skip_byte_order_mark(line));
        if (!whole)
            ferry_set_error(error, FERRY_ERROR_USAGE, "it is over 4 MB long, or is not UTF-8 text");
        if (!whole || (*text != '\0' && !read_line(text, whole_cells, visit, data, error))) {
            g_prefix_error(error, "line %" G_GINT64_FORMAT " of %s is not a line of a report: ", number,
                           path);
            return FALSE;
        }
    }
    return (file != NULL && !ferror(file)) ||
           fail(error, FERRY_ERROR_USAGE, "cannot read the report %s: %s", path, g_strerror(errno));
}
