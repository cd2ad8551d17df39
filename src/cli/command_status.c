/* `status` and `ctl`, which find a job by its state. */
#include "cli/command.h"
#include "cli/control.h"
#include "cli/job_search.h"
#include "cli/output.h"
#include "cli/snapshot.h"
#include "cli/steering.h"

#include <stdio.h>

static void print_job(const json_t *job)
{
    g_autofree char *line = describe_snapshot(job, 0);
    g_autofree char *conflicts = format_count((gint64)json_get_number(job, "conflicts"));
    gboolean running = json_is_true(json_object_get(job, "running"));
    printf("%s -> %s", json_get_text(job, "source"), json_get_text(job, "target"));
    if (json_get_number(job, "shards") > 0)
        printf(", shard %.0f/%.0f", json_get_number(job, "shard"), json_get_number(job, "shards"));
    printf("\n  %s: %s\n", running ? "running" : "not running", line);
    if (running)
        printf("  %.0f readers, %.0f writers, rate cap %s\n", json_get_number(job, "readers"),
               json_get_number(job, "writers"), json_get_text(job, "max_rate"));
    else
        printf("  selection: %s\n", json_get_text(job, "selection"));
    printf("  %s cells withheld or rejected\n  state: %s\n", conflicts, json_get_text(job, "state"));
}

static void print_shards(json_t *shards, gboolean as_json)
{
    const json_t *first = json_array_get(shards, 0);
    json_t *total = snapshots_add_up(shards, (gsize)json_get_number(first, "shards"));
    json_object_update_new(total, json_pack("{ss ss sI}", "source", json_get_text(first, "source"), "target",
                                            json_get_text(first, "target"), "parts_found",
                                            (json_int_t)json_array_size(shards)));
    if (as_json) {
        print_json(total);
        return;
    }
    g_autofree char *line = describe_snapshot(total, 0);
    g_autofree char *cells = format_count((gint64)json_get_number(total, "cells"));
    g_autofree char *conflicts = format_count((gint64)json_get_number(total, "conflicts"));
    printf("%s -> %s, all shards (%zu found here)\n  %s\n  %s cells read, %s withheld or rejected\n",
           json_get_text(total, "source"), json_get_text(total, "target"), json_array_size(shards), line,
           cells, conflicts);
    json_decref(total);
}

static void add_up_shards(json_t *jobs, gboolean as_json)
{
    g_autoptr(json_t) groups = json_object();
    const char *name;
    json_t *shards;
    for (gsize i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (json_get_number(job, "shards") <= 0)
            continue;
        const char *group = json_get_text(job, "shard_group");
        if (json_object_get(groups, group) == NULL)
            json_object_set_new(groups, group, json_array());
        json_array_append(json_object_get(groups, group), job);
    }
    json_object_foreach (groups, name, shards)
        print_shards(shards, as_json);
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
                    count > 0 ? "such " : "",
                    invocation->options.job.state != NULL ? invocation->options.job.state : folder);
    for (gsize i = 0; i < json_array_size(jobs); i++) {
        if (invocation->options.json)
            print_json(json_incref(json_array_get(jobs, i)));
        else
            print_job(json_array_get(jobs, i));
    }
    add_up_shards(jobs, invocation->options.json);
    return TRUE;
}

int command_status(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    return show_status(invocation, &error) ? EXIT_DONE : invocation_fail(invocation, error, EXIT_REFUSED);
}

/* One state of each process of the one job that is running. */
static GPtrArray *find_running_job(const Invocation *invocation, char **tables, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) jobs = find_jobs(invocation, tables, paths, error);
    const json_t *first = NULL;
    gboolean is_one_job = TRUE;
    if (jobs == NULL)
        return NULL;
    for (guint i = paths->len; i-- > 0;) {
        const json_t *job = json_array_get(jobs, i);
        if (!json_is_true(json_object_get(job, "running")) ||
            !g_hash_table_add(processes, GINT_TO_POINTER((int)json_get_number(job, "pid"))))
            g_ptr_array_remove_index(paths, i);
        else if (first == NULL)
            first = job;
        else
            is_one_job &= json_get_number(job, "shards") > 0 &&
                          json_get_number(job, "shards") == json_get_number(first, "shards") &&
                          json_equal(json_object_get(job, "run"), json_object_get(first, "run"));
    }
    if (first != NULL && is_one_job)
        return g_steal_pointer(&paths);
    ferry_set_error(error, FERRY_ERROR_USAGE, "%s; 'hbferry status' lists the jobs, and --state names one",
                    first == NULL ? "no such job is running" : "several jobs are running");
    return NULL;
}

static gboolean order(const char *path, const char *action, const char *value, gboolean as_json,
                      GError **error)
{
    g_autoptr(json_t) job = NULL;
    if (!control_ask(path, action, value, &job, error))
        return FALSE;
    if (job == NULL)
        return fail(error, FERRY_ERROR_USAGE, "the job has just ended");
    json_object_set_new(job, "state", json_printable(path));
    if (as_json)
        print_json(g_steal_pointer(&job));
    else
        print_job(job);
    return TRUE;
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
        return fail(error, FERRY_ERROR_USAGE,
                    "write 'hbferry ctl %s%s%s', with any source and target before '%s'", steering->name,
                    steering->value != NULL ? " " : "", steering->value != NULL ? steering->value : "",
                    steering->name);

    g_autoptr(GPtrArray) paths = find_running_job(invocation, tables, error);
    gboolean obeyed = paths != NULL;
    for (guint i = 0; paths != NULL && i < paths->len; i++)
        obeyed = order(paths->pdata[i], steering->name, words[1], invocation->options.json,
                       obeyed ? error : NULL) &&
                 obeyed;
    return obeyed;
}

int command_ctl(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    return steer(invocation, &error) ? EXIT_DONE : invocation_fail(invocation, error, EXIT_REFUSED);
}
