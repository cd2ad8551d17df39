#include "engine/pipeline/changes.h"

#include "core/standing.h"
#include "core/units.h"

/* What a consumer reads of the source before it merges a changed row. */
typedef enum {
    READS_NOTHING,
    READS_ROW,
    READS_HIDDEN_CELLS_TOO,
    READ_KINDS,
} Reads;

/* Notes the row's cells as seen, and returns whether any was not before. */
static gboolean has_news(Pass *pass, Cells row, Reads *out_reads)
{
    SeenCells *seen = pass->settings.seen;
    gsize most_remembered = (gsize)pass->job->settings->memory / 256;
    gboolean news = FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seen->lock);
    *out_reads = pass->merges_windows ? READS_NOTHING : READS_ROW;
    for (gsize i = 0; i < row.len; i++) {
        gboolean is_new = print_map_get(&seen->last, row.at[i].print) == 0;
        news |= is_new;
        if (cell_is_marker(&row.at[i]))
            *out_reads = MAX(*out_reads, is_new ? READS_HIDDEN_CELLS_TOO : READS_ROW);
        if (row.at[i].timestamp >= seen->next_window && seen->next.used < most_remembered)
            print_map_set(&seen->next, row.at[i].print, 1);
    }
    return news;
}

static void add_window(const Pass *pass, Item *item, Cells row)
{
    cells_judge(row, pass->job->source_schema, now_ms());
    for (gsize i = 0; i < row.len; i++) {
        if (row.at[i].standing == STANDING_VISIBLE && row.at[i].timestamp >= pass->window.since)
            batch_add_copy(item->batch, &row.at[i]);
    }
}

static gboolean push_item(Pass *pass, Item *item, GError **error)
{
    if (item->keys == NULL) {
        selection_narrow_raw(&pass->window, item->batch);
        if (item->batch->cells.len == 0) {
            item_free(item);
            return TRUE;
        }
        item->range =
            (KeyRange){span_to_bytes(item->batch->cells.at->row), key_after(batch_last(item->batch)->row)};
        item->load = load_of(item->batch->cells);
    }
    return pass_push(pass, item, error);
}

gboolean push_changed_rows(Pass *pass, Cells cells, GError **error)
{
    Item *items[READ_KINDS] = {NULL};
    guint rows[READ_KINDS] = {0};
    gboolean pushed = TRUE;
    cells_fingerprint(cells);
    job_note_timestamps(pass->job, cells);
    while (cells.len > 0 && pushed) {
        Reads reads;
        Cells row = cells_take_row(&cells, cells.at->row);
        if (!has_news(pass, row, &reads))
            continue;
        if (items[reads] == NULL)
            items[reads] = item_new();
        items[reads]->careful = reads == READS_HIDDEN_CELLS_TOO;
        if (reads == READS_NOTHING)
            add_window(pass, items[reads], row);
        else
            item_add_key(items[reads], row.at->row);
        pass->rows_changed++;
        if (++rows[reads] % KEYS_PER_ITEM == 0)
            pushed = push_item(pass, g_steal_pointer(&items[reads]), error);
    }
    for (Reads reads = 0; reads < READ_KINDS; reads++) {
        if (items[reads] != NULL)
            pushed = push_item(pass, items[reads], pushed ? error : NULL) && pushed;
    }
    return pushed;
}
