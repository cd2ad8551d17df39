#include "engine/files/stamps.h"

#include "core/units.h"
#include "engine/files/file_table.h"
#include "engine/state/keys.h"
#include "engine/state/ledger.h"

/* NULL unless the job chooses their timestamp. */
static FileTable *unstamped_files(const Job *job)
{
    FileTable *files = table_files(job->source);
    return files != NULL && files->unstamped && job->settings->files.timestamp == NULL ? files : NULL;
}

static char *earlier_key(guint index)
{
    return g_strdup_printf(KEY_EARLIER_STAMP " %u", index);
}

/* The first stays for good, since most cells tend to have it. */
static void retire_stamp(State *state, gint64 stamp)
{
    gint64 count = state_get_int(state, KEY_EARLIER_STAMP);
    g_autofree char *key = earlier_key(count == 0 ? 0 : 1 + (guint)((count - 1) % (EARLIER_STAMPS - 1)));
    state_set_int(state, key, stamp);
    state_set_int(state, KEY_EARLIER_STAMP, count + 1);
}

gboolean stamps_settle(Job *job, GError **error)
{
    FileTable *files = unstamped_files(job);
    State *state = job->state;
    if (files == NULL)
        return TRUE;
    state_begin(state);
    g_autofree char *known = state_get_text(state, KEY_STAMPED_INPUT);
    gint64 last = state_get_int(state, KEY_STAMP);
    files->stamp = g_str_equal(known, files->digest) ? last : MAX(files->stamp, last + 1);
    if (last > 0 && files->stamp != last)
        retire_stamp(state, last);
    state_set_text(state, KEY_STAMPED_INPUT, files->digest);
    state_set_int(state, KEY_STAMP, files->stamp);
    for (guint i = 0; i < EARLIER_STAMPS; i++) {
        g_autofree char *key = earlier_key(i);
        files->earlier_stamps[i] = state_get_int(state, key);
    }
    return state_commit(state, error);
}

/* The newest put that the target shows in a cell's column, or NULL. Moves `target` on to that column. */
static const Cell *find_shown(Cells *target, const Cell *cell)
{
    for (int order; target->len > 0 && (order = cell_compare_columns(target->at, cell)) <= 0;
         cells_take(target, 1)) {
        if (order == 0 && target->at->standing == STANDING_VISIBLE)
            return target->at;
    }
    return NULL;
}

static gboolean shows_all(Cells target, Cells row)
{
    for (gsize i = 0; i < row.len; i++) {
        const Cell *shown = find_shown(&target, &row.at[i]);
        if (shown == NULL || !span_equal(shown->value, row.at[i].value))
            return FALSE;
    }
    return TRUE;
}

gboolean stamps_adopt(const Job *job, Cells source, Cells target, GError **error)
{
    if (unstamped_files(job) == NULL)
        return TRUE;
    for (Cells rows = source, others = target; rows.len > 0 && others.len > 0;) {
        Cells row = cells_take_row(&rows, rows.at->row);
        cells_take_before(&others, row.at->row);
        Cells found = cells_take_row(&others, row.at->row);
        /* One equal value does not make a stranger's row the job's. */
        if (job->settings->kind != JOB_VERIFY && !shows_all(found, row))
            continue;
        for (gsize i = 0; i < row.len; i++) {
            const Cell *shown = find_shown(&found, &row.at[i]);
            if (shown != NULL)
                row.at[i].timestamp = shown->timestamp;
        }
        cells_fingerprint(row);
    }
    return stamps_recall(job, source, target, error);
}

/* Such a cell was not deleted, and the file's is a fresh one. */
static gboolean has_run_out(const Job *job, const Cell *cell)
{
    gint64 age = now_ms() - cell->timestamp, ttl = schema_retention(job->target_schema, cell->family).ttl_ms;
    return (ttl > 0 && age >= ttl) || (cell->ttl > 0 && age >= cell->ttl);
}

/* `copies` has one for each of `cells`, to try the stamp on. */
static gboolean recall_stamp(const Job *job, gint64 stamp, Cells copies, Cell **cells, GError **error)
{
    for (gsize i = 0; i < copies.len; i++) {
        copies.at[i].timestamp = stamp;
        copies.at[i].ledger = LEDGER_NONE;
    }
    cells_fingerprint(copies);
    state_begin(job->state);
    ledger_look_up(job->state, copies, (Cells){0});
    for (gsize i = 0; i < copies.len; i++) {
        if (copies.at[i].ledger == LEDGER_PRESENT && !has_run_out(job, &copies.at[i])) {
            cells[i]->timestamp = stamp;
            cells[i]->print = copies.at[i].print;
        }
    }
    return state_commit(job->state, error);
}

gboolean stamps_recall(const Job *job, Cells source, Cells target, GError **error)
{
    const FileTable *files = unstamped_files(job);
    if (files == NULL || files->earlier_stamps[0] == 0 || !job->has_ledger)
        return TRUE;
    g_autoptr(GPtrArray) unshown = g_ptr_array_new();
    g_autoptr(Batch) copies = batch_new();
    while (source.len > 0) {
        Cells row = cells_take_row(&source, source.at->row);
        cells_take_before(&target, row.at->row);
        Cells found = cells_take_row(&target, row.at->row);
        for (Cell *cell = row.at; cell < row.at + row.len; cell++) {
            if (find_shown(&found, cell) == NULL) {
                g_ptr_array_add(unshown, cell);
                batch_add(copies, cell);
            }
        }
    }
    for (guint i = 0; unshown->len > 0 && i < EARLIER_STAMPS && files->earlier_stamps[i] > 0; i++) {
        if (!recall_stamp(job, files->earlier_stamps[i], copies->cells, (Cell **)unshown->pdata, error))
            return FALSE;
    }
    return TRUE;
}
