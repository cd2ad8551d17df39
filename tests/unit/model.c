#include "model.h"

static const char *const qualifiers[MODEL_COLUMNS] = {"", "a", "b"};

Model model_new(gint64 versions, gint64 ttl_ms)
{
    return (Model){g_array_new(FALSE, FALSE, sizeof(Entry)), versions, ttl_ms};
}

void model_clear(Model *model)
{
    g_array_unref(model->entries);
}

Schema *model_schema(const Model *model)
{
    Schema *schema = schema_new();
    schema_add_family(schema, span_of_text(MODEL_FAMILY))->retention =
        (Retention){.versions = model->versions, .ttl_ms = model->ttl_ms};
    return schema;
}

static const Entry *entry_at(const GArray *entries, guint index)
{
    return &g_array_index(entries, Entry, index);
}

void model_write(Model *model, Entry entry)
{
    if (entry.type == CELL_DELETE_FAMILY || entry.type == CELL_DELETE_FAMILY_VERSION)
        entry.column = 0;
    for (guint i = model->entries->len; i-- > 0;) {
        const Entry *old = entry_at(model->entries, i);
        if (old->column == entry.column && old->timestamp == entry.timestamp && old->type == entry.type)
            g_array_remove_index(model->entries, i);
    }
    entry.flushed = FALSE;
    g_array_append_val(model->entries, entry);
}

static gboolean hides(const Entry *marker, const Entry *put)
{
    gboolean in_column = marker->column == put->column, same_time = marker->timestamp == put->timestamp;
    gboolean not_older = marker->timestamp >= put->timestamp;
    return (marker->type == CELL_DELETE_VERSION && in_column && same_time) ||
           (marker->type == CELL_DELETE_COLUMN && in_column && not_older) ||
           (marker->type == CELL_DELETE_FAMILY_VERSION && same_time) ||
           (marker->type == CELL_DELETE_FAMILY && not_older);
}

static gboolean is_live(const GArray *among, const Entry *put)
{
    for (guint i = 0; i < among->len; i++) {
        if (hides(entry_at(among, i), put))
            return FALSE;
    }
    return put->type == CELL_PUT;
}

static gboolean is_shown(const Model *model, const GArray *among, const Entry *put, gint64 now)
{
    gint64 newer = 0;
    for (guint i = 0; i < among->len; i++) {
        const Entry *other = entry_at(among, i);
        newer += other->column == put->column && other->timestamp > put->timestamp && is_live(among, other);
    }
    return is_live(among, put) && newer < model->versions &&
           (model->ttl_ms == 0 || put->timestamp >= now - model->ttl_ms);
}

static void rewrite(Model *model, gboolean files, gint64 now)
{
    g_autoptr(GArray) part = g_array_new(FALSE, FALSE, sizeof(Entry));
    for (guint i = model->entries->len; i-- > 0;) {
        if (entry_at(model->entries, i)->flushed == files) {
            g_array_append_vals(part, entry_at(model->entries, i), 1);
            g_array_remove_index(model->entries, i);
        }
    }
    for (guint i = 0; i < part->len; i++) {
        Entry entry = *entry_at(part, i);
        entry.flushed = TRUE;
        if (entry.type == CELL_PUT ? is_shown(model, part, &entry, now) : !files)
            g_array_append_val(model->entries, entry);
    }
}

void model_flush(Model *model, gint64 now)
{
    rewrite(model, FALSE, now);
}

void model_compact(Model *model, gint64 now)
{
    rewrite(model, TRUE, now);
}

GArray *model_visible(const Model *model, gint64 now)
{
    GArray *visible = g_array_new(FALSE, FALSE, sizeof(Entry));
    for (guint i = 0; i < model->entries->len; i++) {
        if (is_shown(model, model->entries, entry_at(model->entries, i), now))
            g_array_append_vals(visible, entry_at(model->entries, i), 1);
    }
    return visible;
}

gboolean entries_contain(const GArray *entries, Entry put)
{
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entry_at(entries, i);
        if (entry->column == put.column && entry->timestamp == put.timestamp && entry->value == put.value &&
            entry->type == put.type)
            return TRUE;
    }
    return FALSE;
}

Batch *model_read(const Model *model, gboolean raw, gint64 now)
{
    Batch *batch = batch_new();
    g_autoptr(GArray) entries = raw ? g_array_ref(model->entries) : model_visible(model, now);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entry_at(entries, i);
        batch_add_copy(batch, &(Cell){.row = span_of_text("row"),
                                      .family = span_of_text(MODEL_FAMILY),
                                      .qualifier = span_of_text(qualifiers[entry->column]),
                                      .value = {(const guint8 *)&entry->value,
                                                entry->type == CELL_PUT ? sizeof entry->value : 0},
                                      .timestamp = entry->timestamp,
                                      .type = (guint8)entry->type});
    }
    cells_sort(batch->cells);
    return batch;
}

Entry entry_of(const Cell *cell)
{
    Entry entry = {.timestamp = cell->timestamp, .type = cell->type};
    while (entry.column + 1 < MODEL_COLUMNS &&
           !span_equal(cell->qualifier, span_of_text(qualifiers[entry.column])))
        entry.column++;
    if (cell->value.len > 0)
        memcpy(&entry.value, cell->value.data, sizeof entry.value);
    return entry;
}
