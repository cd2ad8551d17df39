/* `status` and `ctl`, which find a job by its state. */
#include "cli/command.h"
#include "cli/control.h"
#include "cli/output.h"
#include "cli/snapshot.h"
#include "cli/steering.h"
#include "core/units.h"
#include "engine/state/keys.h"

#include <stdio.h>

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
                   state_get_int(state, KEY_COPIED)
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
    add_stored_text(snapshot, "source", state, KEY_SOURCE_ADDRESS);
    add_stored_text(snapshot, "target", state, KEY_TARGET_ADDRESS);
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

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static GPtrArray *list_default_states(void)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = job_default_state_folder();
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_str_has_suffix(name, ".state"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

static Address *resolve(const Invocation *invocation, const char *word, GError **error)
{
    return store_claims(word) ? address_of_files(word) : config_resolve(invocation->config, word, error);
}

/* The snapshots of the job that --state names, or of the jobs in the default folder with these `tables`,
 * which may be none. Their paths go to `paths`. */
static json_t *find_jobs(const Invocation *invocation, char **tables, GPtrArray *paths, GError **error)
{
    g_autoptr(json_t) jobs = json_array();
    const char *named = invocation->options.job.state;
    if (named != NULL) {
        g_ptr_array_add(paths, g_strdup(named));
        return json_array_append_new(jobs, read_job(named, error)) == 0 ? g_steal_pointer(&jobs) : NULL;
    }
    g_autoptr(Address) source = tables != NULL ? resolve(invocation, tables[0], error) : NULL;
    g_autoptr(Address) target = source != NULL ? resolve(invocation, tables[1], error) : NULL;
    if (tables != NULL && target == NULL)
        return NULL;

    g_autoptr(GPtrArray) all = list_default_states();
    for (guint i = 0; i < all->len; i++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(json_t) job = read_job(all->pdata[i], &failure);
        if (job == NULL) {
            g_warning("%s", failure->message);
        } else if (target == NULL || (g_str_equal(json_get_text(job, "source"), source->text) &&
                                      g_str_equal(json_get_text(job, "target"), target->text))) {
            json_array_append(jobs, job);
            g_ptr_array_add(paths, g_strdup(all->pdata[i]));
        }
    }
    return g_steal_pointer(&jobs);
}

static void print_job(const json_t *job)
{
    g_autofree char *line = describe_snapshot(job, 0);
    g_autofree char *conflicts = format_count((gint64)json_get_number(job, "conflicts"));
    gboolean running = json_is_true(json_object_get(job, "running"));
    printf("%s -> %s\n  %s: %s\n", json_get_text(job, "source"), json_get_text(job, "target"),
           running ? "running" : "not running", line);
    if (running)
        printf("  %.0f readers, %.0f writers, rate cap %s\n", json_get_number(job, "readers"),
               json_get_number(job, "writers"), json_get_text(job, "max_rate"));
    else
        printf("  selection: %s\n", json_get_text(job, "selection"));
    printf("  %s cells withheld or rejected\n  state: %s\n", conflicts, json_get_text(job, "state"));
}

static gboolean show_status(Invocation *invocation, GError **error)
{
    guint count = g_strv_length(invocation->arguments);
    if (count != 0 && count != 2)
        return fail(error, FERRY_ERROR_USAGE,
                    "'status' takes a source and a target, or --state FILE, or nothing for all jobs");
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) jobs = find_jobs(invocation, count > 0 ? invocation->arguments : NULL, paths, error);
    if (jobs == NULL)
        return FALSE;
    g_autofree char *folder = job_default_state_folder();
    if (json_array_size(jobs) == 0)
        return fail(error, FERRY_ERROR_USAGE, "there is no %sjob in %s; name a job's state with --state",
                    count > 0 ? "such " : "", folder);
    for (gsize i = 0; i < json_array_size(jobs); i++) {
        if (invocation->options.json)
            print_json(json_incref(json_array_get(jobs, i)));
        else
            print_job(json_array_get(jobs, i));
    }
    return TRUE;
}

int command_status(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    return show_status(invocation, &error) ? EXIT_DONE : invocation_fail(invocation, error, EXIT_REFUSED);
}

static char *find_running_job(const Invocation *invocation, char **tables, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) jobs = find_jobs(invocation, tables, paths, error);
    if (jobs == NULL)
        return NULL;
    for (guint i = paths->len; i-- > 0;) {
        if (!json_is_true(json_object_get(json_array_get(jobs, i), "running")))
            g_ptr_array_remove_index(paths, i);
    }
    if (paths->len == 1)
        return g_strdup(paths->pdata[0]);
    ferry_set_error(error, FERRY_ERROR_USAGE, "%s; 'hbferry status' lists the jobs, and --state names one",
                    paths->len == 0 ? "no such job is running" : "several jobs are running");
    return NULL;
}

static gboolean steer(Invocation *invocation, GError **error)
{
    char **words = invocation->arguments;
    char **tables = g_strv_length(words) >= 2 && strchr(words[0], ':') != NULL ? words : NULL;
    words += tables != NULL ? 2 : 0;
    if (words[0] == NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "'ctl' takes an action, such as pause; see 'hbferry ctl --help'");
    const Steering *steering = steering_find(words[0], error);
    if (steering == NULL)
        return FALSE;
    if (g_strv_length(words) != 1u + (steering->value != NULL))
        return fail(error, FERRY_ERROR_USAGE, "write 'hbferry ctl %s%s%s'", steering->name,
                    steering->value != NULL ? " " : "", steering->value != NULL ? steering->value : "");

    g_autofree char *path = find_running_job(invocation, tables, error);
    g_autoptr(json_t) job = NULL;
    if (path == NULL || !control_ask(path, steering->name, words[1], &job, error))
        return FALSE;
    if (job == NULL)
        return fail(error, FERRY_ERROR_USAGE, "the job has just ended");
    json_object_set_new(job, "state", json_printable(path));
    if (invocation->options.json)
        print_json(g_steal_pointer(&job));
    else
        print_job(job);
    return TRUE;
}

int command_ctl(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    return steer(invocation, &error) ? EXIT_DONE : invocation_fail(invocation, error, EXIT_REFUSED);
}
