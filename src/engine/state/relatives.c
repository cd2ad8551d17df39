#include "engine/state/relatives.h"

#include "core/batch.h"
#include "engine/state/keys.h"
#include "engine/state/ledger.h"

static gboolean agree_on(State *own, State *other, const char *key)
{
    g_autofree char *ours = state_get_text(own, key), *theirs = state_get_text(other, key);
    return g_str_equal(ours, theirs);
}

/* After a cutover the source may be emptied, which must not reach the target through a new job. */
static gboolean is_relative(State *own, State *other, const KeyRange *rows)
{
    gboolean is_fellow_shard = state_get_int(own, KEY_SHARDS) > 0 && agree_on(own, other, KEY_SHARDS) &&
                               agree_on(own, other, KEY_SHARD_GROUP) && !agree_on(own, other, KEY_SHARD);
    return agree_on(own, other, KEY_SOURCE) && agree_on(own, other, KEY_TARGET) &&
           agree_on(own, other, KEY_RENAMES) && !is_fellow_shard &&
           state_get_int(other, KEY_CUTOVER) < CUTOVER_SWITCHING && ledger_overlaps(other, rows);
}

GPtrArray *relatives_find(State *own, const char *own_path, const char *prefix, const KeyRange *rows)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_path_get_dirname(own_path);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_str_has_prefix(name, prefix) || !g_str_has_suffix(name, ".state") ||
            g_str_equal(path, own_path))
            continue;
        g_autoptr(State) other = state_open(path, STATE_CONSULTED, FALSE, NULL);
        if (other == NULL)
            continue;
        state_begin(own);
        state_begin(other);
        gboolean is_related = is_relative(own, other, rows);
        is_related = state_commit(other, NULL) && is_related;
        if (state_commit(own, NULL) && is_related)
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}

/* Each is open only for this moment, so that its own job can start at any other. */
static void consult(const char *path, Cells cells)
{
    g_autoptr(State) other = state_open(path, STATE_CONSULTED, FALSE, NULL);
    if (other == NULL)
        return;
    state_begin(other);
    ledger_look_up(other, (Cells){0}, cells);
    state_commit(other, NULL);
}

void relatives_adopt(State *own, const GPtrArray *paths, Cells target)
{
    g_autoptr(Batch) unknown = batch_new();
    for (guint p = 0; p < paths->len; p++) {
        g_auto(Plan) notes = {0};
        batch_clear(unknown);
        for (gsize i = 0; i < target.len; i++) {
            if (target.at[i].ledger == LEDGER_NONE)
                batch_add(unknown, &target.at[i]);
        }
        if (unknown->cells.len == 0)
            return;
        consult(paths->pdata[p], unknown->cells);
        for (gsize i = 0, next = 0; i < target.len; i++) {
            LedgerState found =
                target.at[i].ledger == LEDGER_NONE ? unknown->cells.at[next++].ledger : LEDGER_NONE;
            if (found != LEDGER_NONE)
                plan_add(&notes, ACTION_NOTE, &target.at[i], found);
        }
        ledger_confirm(own, &notes, NO_PROMISE);
        for (gsize i = 0; i < notes.len; i++)
            target.at[notes.at[i].cell - target.at].ledger = notes.at[i].ledger;
    }
}
