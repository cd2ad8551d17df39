#include "cli/job_search.h"

#include "cli/control.h"
#include "cli/many/table_word.h"
#include "core/units.h"
#include "engine/job.h"
#include "engine/state/keys.h"

static const char *stopped_phase(State *state)
{
    static const char *const stages[] = {
        [CUTOVER_FROZEN] = "stopped while the source was frozen; run the cutover again",
        [CUTOVER_SWITCHING] = "stopped while switching; run the cutover again",
        [CUTOVER_SWITCHED] = "switched, with a last sweep still due; run the cutover again",
        [CUTOVER_DONE] = "cut over",
    };
    gint64 stage = state_get_int(state, KEY_CUTOVER);
    g_autofree char *open_pass = state_get_text(state, KEY_OPEN_PASS);
    if (stage > CUTOVER_NONE && stage <= CUTOVER_DONE)
        return stages[stage];
    return (*open_pass == '\0' || g_str_equal(open_pass, PURPOSE_BACKGROUND)) &&
                   state_get_int(state, KEY_LAST_SWEEP) > 0
               ? "copied"
               : "unfinished";
}

static void add_stored_text(json_t *snapshot, const char *name, State *state, const char *key)
{
    g_autofree char *text = state_get_text(state, key);
    json_object_set_new(snapshot, name, json_printable(text));
}

static json_t *read_stopped_job(const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "there is no job state at %s", path);
        return NULL;
    }
    g_autoptr(State) state = state_open(path, STATE_REHEARSAL, FALSE, error);
    if (state == NULL)
        return NULL;
    state_begin(state);
    g_autofree char *open_pass = state_get_text(state, KEY_OPEN_PASS);
    gint64 mark = state_get_int(state, KEY_MARK);
    g_autoptr(json_t) snapshot = json_pack(
        "{sb ss so so sI}", "running", FALSE, "phase", stopped_phase(state), "share",
        *open_pass != '\0' ? json_real((double)state_get_int(state, KEY_SHARE) / SHARE_UNITS) : json_null(),
        "lag_seconds",
        state_get_int(state, KEY_COPIED) ? json_real((double)(now_ms() - mark) / 1000) : json_null(),
        "conflicts", (json_int_t)findings_count(state).total);
    json_object_update_new(snapshot,
                           json_pack("{sI sI sI}", "shard", (json_int_t)state_get_int(state, KEY_SHARD),
                                     "shards", (json_int_t)state_get_int(state, KEY_SHARDS), "cells",
                                     (json_int_t)state_get_int(state, KEY_PASS_CELLS)));
    add_stored_text(snapshot, "source", state, KEY_SOURCE_ADDRESS);
    add_stored_text(snapshot, "target", state, KEY_TARGET_ADDRESS);
    add_stored_text(snapshot, "shard_group", state, KEY_SHARD_GROUP);
    add_stored_text(snapshot, "selection", state, KEY_SELECTION);
    return state_commit(state, error) ? g_steal_pointer(&snapshot) : NULL;
}

static json_t *read_job(const char *path, GError **error)
{
    json_t *snapshot = NULL;
    if (control_ask(path, "status", NULL, &snapshot, error) && snapshot == NULL)
        snapshot = read_stopped_job(path, error);
    json_object_set_new(snapshot, "state", json_printable(path));
    return snapshot;
}

static GPtrArray *list_states(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_str_has_suffix(name, ".state"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, text_compare_indirect);
    return paths;
}

/* As states note an address, but with any * of the word's. */
static char *spell(const Invocation *invocation, const char *typed, GError **error)
{
    g_auto(TableWord) word = table_word_cut(typed);
    gboolean is_pattern = !store_claims(typed) && table_word_is_pattern(&word);
    g_autofree char *plain = is_pattern ? table_word_with(&word, "t") : g_strdup(typed);
    g_autoptr(Address) address =
        store_claims(typed) ? address_of_files(typed) : config_resolve(invocation->config, plain, error);
    if (address == NULL)
        return NULL;
    return g_strdup_printf("%.*s%s", (int)strlen(address->text) - is_pattern, address->text,
                           is_pattern ? word.table : "");
}

json_t *find_jobs(const Invocation *invocation, char **tables, GPtrArray *paths, GError **error)
{
    g_autoptr(json_t) jobs = json_array();
    const char *named = invocation->options.job.state;
    if (named != NULL && !g_file_test(named, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(paths, g_strdup(named));
        return json_array_append_new(jobs, read_job(named, error)) == 0 ? g_steal_pointer(&jobs) : NULL;
    }
    g_autofree char *source = tables != NULL ? spell(invocation, tables[0], error) : g_strdup("*");
    g_autofree char *target = tables == NULL   ? g_strdup("*")
                              : source != NULL ? spell(invocation, tables[1], error)
                                               : NULL;
    if (target == NULL)
        return NULL;

    g_autofree char *folder = named != NULL ? g_strdup(named) : job_default_state_folder();
    g_autoptr(GPtrArray) all = list_states(folder);
    for (guint i = 0; i < all->len; i++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(json_t) job = read_job(all->pdata[i], &failure);
        if (job == NULL) {
            g_warning("%s", failure->message);
        } else if (g_pattern_match_simple(source, json_get_text(job, "source")) &&
                   g_pattern_match_simple(target, json_get_text(job, "target"))) {
            json_array_append(jobs, job);
            g_ptr_array_add(paths, g_strdup(all->pdata[i]));
        }
    }
    return g_steal_pointer(&jobs);
}
