#include "format/manifest.h"

#include "format/schema_json.h"

#define FORMAT_VERSION 1
#define MOST_BYTES ((gsize)256 << 20)

static void clear_part(gpointer data)
{
    g_free(((ManifestPart *)data)->name);
}

Manifest *manifest_new(void)
{
    Manifest *manifest = g_new0(Manifest, 1);
    manifest->split_keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    manifest->parts = g_array_new(FALSE, FALSE, sizeof(ManifestPart));
    g_array_set_clear_func(manifest->parts, clear_part);
    return manifest;
}

void manifest_free(Manifest *manifest)
{
    if (manifest == NULL)
        return;
    g_free(manifest->id);
    g_free(manifest->source);
    g_free(manifest->address);
    g_free(manifest->format);
    schema_unref(manifest->schema);
    selection_free(manifest->selection);
    g_ptr_array_unref(manifest->split_keys);
    g_array_unref(manifest->parts);
    g_free(manifest);
}

static json_t *column_to_json(const Column *column)
{
    return json_pack("[o o*]", json_of_bytes(column->family),
                     column->qualifier != NULL ? json_of_bytes(column->qualifier) : NULL);
}

static Column column_of_json(const json_t *pair)
{
    GBytes *family = bytes_of_json(json_array_get(pair, 0));
    return (Column){family != NULL ? family : g_bytes_new(NULL, 0), bytes_of_json(json_array_get(pair, 1))};
}

json_t *selection_to_json(const Selection *selection)
{
    json_t *columns = json_array(), *renames = json_array();
    for (guint i = 0; i < selection->columns->len; i++)
        json_array_append_new(columns, column_to_json(&g_array_index(selection->columns, Column, i)));
    for (guint i = 0; i < selection->renames->len; i++) {
        const Rename *rename = &g_array_index(selection->renames, Rename, i);
        json_array_append_new(renames,
                              json_pack("[o o]", column_to_json(&rename->from), column_to_json(&rename->to)));
    }
    return json_pack("{so so so so so}", "start_row", json_of_bytes(selection->rows.start), "stop_row",
                     json_of_bytes(selection->rows.stop), "columns", columns, "renames", renames, "filter",
                     json_of_span(span_of_text(selection->filter != NULL ? selection->filter : "")));
}

static gboolean selection_of_json(json_t *object, Selection *selection)
{
    json_int_t since, until, versions;
    json_t *columns, *renames, *entry;
    gsize i;
    if (json_unpack(object, "{sI sI sI sb so so}", "since", &since, "until", &until, "versions", &versions,
                    "raw", &selection->raw, "columns", &columns, "renames", &renames) != 0)
        return FALSE;
    selection->since = since;
    selection->until = until;
    selection->versions = versions;
    selection->rows = (KeyRange){bytes_of_json(json_object_get(object, "start_row")),
                                 bytes_of_json(json_object_get(object, "stop_row"))};
    if (*json_get_text(object, "filter") != '\0')
        selection->filter = unescape_text(json_get_text(object, "filter"));
    json_array_foreach(columns, i, entry)
    {
        Column column = column_of_json(entry);
        g_array_append_val(selection->columns, column);
    }
    json_array_foreach(renames, i, entry)
    {
        Rename rename = {column_of_json(json_array_get(entry, 0)), column_of_json(json_array_get(entry, 1))};
        g_array_append_val(selection->renames, rename);
    }
    return since >= 0 && since < until && versions > 0;
}

json_t *manifest_to_json(const Manifest *manifest)
{
    const Selection *selection = manifest->selection;
    json_t *splits = json_of_keys(manifest->split_keys), *parts = json_array(),
           *selected = selection_to_json(selection);
    json_object_update_new(selected, json_pack("{sI sI sI sb}", "since", (json_int_t)selection->since,
                                               "until", (json_int_t)selection->until, "versions",
                                               (json_int_t)selection->versions, "raw", selection->raw));
    for (guint i = 0; i < manifest->parts->len; i++) {
        const ManifestPart *part = &g_array_index(manifest->parts, ManifestPart, i);
        g_autofree char *hash = g_strdup_printf("%016" G_GINT64_MODIFIER "x", part->hash);
        json_array_append_new(
            parts, json_pack("{so sI sI ss}", "name", json_of_span(span_of_text(part->name)), "size",
                             (json_int_t)part->size, "cells", (json_int_t)part->cells, "xxh3", hash));
    }
    return json_pack("{si sb ss so so ss sI sI sI sI so so so so}", "format_version", FORMAT_VERSION,
                     "complete", manifest->complete, "id", manifest->id, "source",
                     json_printable(manifest->source), "address", json_printable(manifest->address), "format",
                     manifest->format, "next_since", (json_int_t)manifest->next_since, "rows",
                     (json_int_t)manifest->load.rows, "cells", (json_int_t)manifest->load.cells, "bytes",
                     (json_int_t)manifest->load.bytes, "selection", selected, "schema",
                     schema_to_json(manifest->schema), "split_keys", splits, "parts", parts);
}

static gboolean lists_of_json(json_t *splits, json_t *parts, Manifest *manifest)
{
    gsize i;
    json_t *entry;
    if (!keys_of_json(splits, manifest->split_keys))
        return FALSE;
    gint64 cells_left = manifest->load.cells;
    json_array_foreach(parts, i, entry)
    {
        const char *name, *hash;
        json_int_t size, cells;
        ManifestPart part;
        if (json_unpack(entry, "{ss sI sI ss}", "name", &name, "size", &size, "cells", &cells, "xxh3",
                        &hash) != 0 ||
            cells < 0 || cells > cells_left ||
            !g_ascii_string_to_unsigned(hash, 16, 0, G_MAXUINT64, &part.hash, NULL) ||
            (part.name = unescape_text(name)) == NULL)
            return FALSE;
        part.size = size;
        part.cells = cells;
        cells_left -= cells;
        g_array_append_val(manifest->parts, part);
    }
    return cells_left == 0;
}

static gboolean manifest_of_json(json_t *root, Manifest *manifest, GError **error)
{
    const char *id, *source, *address, *format;
    json_int_t next_since, rows, cells, bytes;
    json_t *selection, *schema, *splits, *parts;
    json_error_t flaw;
    if (json_get_number(root, "format_version") > FORMAT_VERSION)
        return fail(error, FERRY_ERROR_REFUSED, "a later version of hbferry wrote it; use that version");
    if (json_unpack_ex(root, &flaw, 0, "{sb ss ss ss ss sI sI sI sI so so so so}", "complete",
                       &manifest->complete, "id", &id, "source", &source, "address", &address, "format",
                       &format, "next_since", &next_since, "rows", &rows, "cells", &cells, "bytes", &bytes,
                       "selection", &selection, "schema", &schema, "split_keys", &splits, "parts",
                       &parts) != 0)
        return fail(error, FERRY_ERROR_REFUSED, "it is damaged (%s); fetch it again", flaw.text);
    manifest->id = g_strdup(id);
    manifest->source = g_strdup(source);
    manifest->address = g_strdup(address);
    manifest->format = g_strdup(format);
    manifest->next_since = next_since;
    manifest->load = (Load){bytes, cells, rows};
    manifest->schema = schema_new();
    manifest->selection = selection_new();
    return (schema_of_json(schema, manifest->schema) && selection_of_json(selection, manifest->selection) &&
            lists_of_json(splits, parts, manifest)) ||
           fail(error, FERRY_ERROR_REFUSED, "it is damaged or has been edited; fetch it again");
}

Manifest *manifest_parse(Span text, GError **error)
{
    json_error_t syntax;
    g_autoptr(Manifest) manifest = manifest_new();
    g_autoptr(json_t) root = json_loadb((const char *)text.data, text.len, JSON_REJECT_DUPLICATES, &syntax);
    if (root == NULL)
        ferry_set_error(error, FERRY_ERROR_REFUSED, "line %d is not JSON (%s); fetch it again", syntax.line,
                        syntax.text);
    return root != NULL && manifest_of_json(root, manifest, error) ? g_steal_pointer(&manifest) : NULL;
}

gboolean manifest_read(FileStore *store, const char *folder, Manifest **out_manifest, GError **error)
{
    g_autofree char *path = path_join(folder, MANIFEST_NAME);
    FileInfo found;
    *out_manifest = NULL;
    if (!store->stat(store, path, &found, error))
        return FALSE;
    if (found.kind == FILE_MISSING)
        return TRUE;
    g_autoptr(GBytes) text = store_read_all(store, path, MOST_BYTES, error);
    if (text != NULL && (*out_manifest = manifest_parse(span_of_bytes(text), error)) == NULL)
        g_prefix_error(error, "the manifest %s: ", path);
    return *out_manifest != NULL;
}

gboolean manifest_write(const Manifest *manifest, FileStore *store, const char *folder, GError **error)
{
    g_autoptr(json_t) root = manifest_to_json(manifest);
    g_autofree char *text = json_dumps(root, JSON_INDENT(1));
    g_autofree char *whole = g_strconcat(text, "\n", NULL);
    g_autofree char *path = path_join(folder, MANIFEST_NAME), *draft = path_join(folder, MANIFEST_DRAFT);
    return store_write_all(store, draft, span_of_text(whole), error) &&
           store->rename(store, draft, path, error);
}
