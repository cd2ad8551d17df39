/* The frame that all jobs share: open, run and report one table, or many by turns. */
#include "cli/hooks.h"
#include "cli/many/folder.h"
#include "cli/many/roster.h"
#include "cli/monitor.h"
#include "cli/output.h"
#include "cli/summary.h"
#include "core/units.h"

#include <malloc.h>
#include <sys/resource.h>

#define LEAST_MEMORY_A_TABLE (16 * MIB)

typedef struct Run Run;

typedef struct {
    Run *run;
    Invocation *invocation;
    char *label; /* NULL for the only one */
    Job *job;
    GThread *thread;
    gboolean opened;
    gint64 started;
    Outcome outcome;
    GError *error;
    json_t *summary;
} Member;

struct Run {
    Member *members;
    guint count;
    Monitor *monitor;
    Allowance *allowance;
    GAsyncQueue *turns;
};

/* Pages come and go all the time. Handing each back to the kernel would cost more than filling it, and an
 * arena for each thread would hold several times the budget. */
static void tune_allocator(gint64 memory)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, (int)MIN(memory / 32, 32 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)MIN(memory / 4, 64 * MIB));
}

/* Each table that follows keeps its state and two connections open. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 1 << 17));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Shares out what holds for the whole run. */
static void run_init(Run *run, const Invocation *whole, const GPtrArray *invocations, gboolean is_many)
{
    const JobSettings *first = &((const Invocation *)invocations->pdata[0])->options.job;
    gint64 memory = first->memory;
    guint at_once =
        (guint)CLAMP(MIN(whole->options.tables_at_once, memory / LEAST_MEMORY_A_TABLE), 1, invocations->len);
    at_once = first->kind == JOB_CUTOVER ? 1 : at_once;
    *run = (Run){.members = g_new0(Member, invocations->len),
                 .count = invocations->len,
                 .allowance = allowance_new(first->throttle.max_rate,
                                            whole->options.shard != NULL ? first->selection->shard.count : 1),
                 .turns = is_many ? g_async_queue_new() : NULL};
    for (guint i = 0; is_many && i < at_once; i++)
        g_async_queue_push(run->turns, run->turns);
    for (guint i = 0; i < run->count; i++) {
        Invocation *invocation = invocations->pdata[i];
        const char *shard = invocation->options.shard;
        JobSettings *settings = &invocation->options.job;
        settings->memory = memory / at_once;
        settings->bulk.max_staging /= at_once;
        settings->turns = run->turns;
        settings->throttle.allowance = run->allowance;
        settings->throttle.tables_at_once = at_once;
        run->members[i] = (Member){
            run, invocation, .outcome.command = whole->command->name,
            .label = is_many ? g_strconcat(invocation->table, shard != NULL ? " shard " : NULL, shard, NULL)
                             : NULL};
    }
    tune_allocator(memory);
    if (is_many)
        allow_many_files();
}

static void run_clear(Run *run)
{
    for (guint i = 0; i < run->count; i++) {
        g_free(run->members[i].label);
        json_decref(run->members[i].summary);
    }
    g_free(run->members);
    g_clear_pointer(&run->allowance, allowance_free);
    g_clear_pointer(&run->turns, g_async_queue_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

/* Waits for its turn. */
static void begin(Member *member)
{
    member->job = job_new(&member->invocation->options.job);
    monitor_watch(member->run->monitor, member->job);
    job_take_turn(member->job, &member->error);
    member->started = g_get_monotonic_time();
}

static gboolean open_member(Member *member)
{
    output_label_thread(member->label);
    member->opened = member->error == NULL && job_open(member->job, &member->error);
    if (member->opened && job_keeps_state(member->job))
        monitor_serve_control(member->run->monitor, member->job);
    return member->opened;
}

static void finish(Member *member, gboolean tells_error)
{
    const Options *options = &member->invocation->options;
    g_autoptr(Job) job = g_steal_pointer(&member->job);
    Outcome *outcome = &member->outcome;
    if (member->opened)
        publish_findings(job, outcome, &member->error);
    g_autoptr(GError) error = g_steal_pointer(&member->error);
    monitor_release(member->run->monitor, job);
    job_end_turn(job);

    outcome->duration = g_get_monotonic_time() - member->started;
    judge(job, member->opened, error, outcome);
    if (outcome->error != NULL && tells_error)
        print_error(error->message);
    if (error == NULL && options->expect_rows >= 0 &&
        job->gauges.counts[COUNT_ROWS] != options->expect_rows) {
        outcome->exit_status = EXIT_DIFFERENT;
        outcome->status = "different";
    }
    member->summary = summary_json(job, outcome);
    if (member->label != NULL)
        json_object_update_new(member->summary,
                               json_pack("{so so so}", "table", json_printable(member->label), "source",
                                         json_printable(options->job.source->text), "target",
                                         json_printable(options->job.target->text)));
    if (!options->json && member->opened && !error_is(error, FERRY_ERROR_USAGE))
        print_summary(job, outcome, member->label);
    output_label_thread(NULL);
}

static gpointer run_member(gpointer data)
{
    Member *member = data;
    if (open_member(member))
        run_job(member->job, &member->error);
    finish(member, TRUE);
    return NULL;
}

static void run_apart(Run *run)
{
    for (Member *member = run->members; member < run->members + run->count; member++) {
        begin(member);
        if (run->turns != NULL && member->error == NULL)
            member->thread = g_thread_new("table", run_member, member);
        else
            run_member(member);
    }
    for (guint i = 0; i < run->count; i++)
        g_clear_pointer(&run->members[i].thread, g_thread_join);
}

/* The applications move as one, so a table that fails holds all back. */
static void cut_over_together(Run *run)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    Verdict verdict = {0};
    for (Member *member = run->members; member < run->members + run->count; member++) {
        begin(member);
        if (open_member(member))
            g_ptr_array_add(jobs, member->job);
        job_end_turn(member->job);
    }
    output_label_thread(NULL);
    if (jobs->len == run->count)
        run_cutover(jobs, run_hook, &verdict, &error);
    else if (run->members[0].job->stop_signal != 0)
        ferry_set_error(&error, FERRY_ERROR_STOPPED, "stopped");
    else
        ferry_set_error(&error, FERRY_ERROR_REFUSED, "not every table is ready, so none is cut over");

    gboolean has_written = FALSE, told = FALSE;
    for (guint i = 0; i < run->count; i++)
        has_written |= run->members[i].job->has_written;
    for (Member *member = run->members; member < run->members + run->count; member++) {
        gboolean shares_error = member->opened && error != NULL;
        member->outcome.verdict = verdict;
        member->job->has_written = has_written;
        member->error = shares_error ? g_error_copy(error) : member->error;
        output_label_thread(shares_error ? NULL : member->label);
        finish(member, !shares_error || !told);
        told |= shares_error;
    }
}

/* A slip in any of these would match nothing, on both sides alike. A time window or a shard may well be
 * empty. */
static gboolean expects_cells(const Options *options)
{
    gboolean names_cells = options->prefix != NULL || options->start_row != NULL ||
                           options->stop_row != NULL || options->filter != NULL ||
                           (options->columns != NULL && strchr(options->columns, ':') != NULL);
    return names_cells && options->since == NULL && options->until == NULL && options->shard == NULL &&
           !options->job.allow_empty_source;
}

static void refuse_empty_comparison(const Options *options, json_t *result)
{
    static const char message[] = "the selection matches no cell, so nothing was compared; check it, or add "
                                  "--allow-empty-source";
    if (!g_str_equal(json_get_text(result, "command"), "verify") ||
        json_get_number(result, "exit") != EXIT_DONE || json_get_number(result, "cells") > 0 ||
        !expects_cells(options))
        return;
    print_error(message);
    json_object_update_new(
        result, json_pack("{ss si ss}", "status", "failed", "exit", EXIT_REFUSED, "error", message));
}

static int conclude(const Run *run, const Options *options, gint64 duration)
{
    g_autoptr(json_t) summaries = json_array();
    for (guint i = 0; i < run->count; i++)
        json_array_append(summaries, run->members[i].summary);
    g_autoptr(json_t) result =
        run->turns != NULL ? summaries_add_up(summaries, duration) : json_incref(run->members[0].summary);
    refuse_empty_comparison(options, result);
    if (options->json)
        print_json(json_incref(result));
    else if (run->turns != NULL)
        print_total(result);
    return (int)json_get_number(result, "exit");
}

int command_job(Invocation *invocation)
{
    const Options *options = &invocation->options;
    g_autoptr(GError) error = NULL;
    gint64 started = g_get_monotonic_time();
    gboolean is_many = roster_is_wanted(invocation);
    g_autoptr(GPtrArray) invocations = roster_settle(invocation, NULL, invocation_settle_job, &error);
    const char *folder =
        invocations != NULL && is_many && invocation->command->self == FOR_EXPORT && !options->job.dry_run
            ? invocation->arguments[1]
            : NULL;
    if (invocations == NULL || (folder != NULL && !folder_begin_export(folder, invocations, &error)))
        return invocation_fail(invocation, error, EXIT_REFUSED);

    g_auto(Run) run = {0};
    run_init(&run, invocation, invocations, is_many);
    run.monitor = monitor_start(run.count, !options->quiet);
    gboolean serves = options->metrics_listen == NULL ||
                      monitor_serve_metrics(run.monitor, options->metrics_listen, &error);
    if (serves)
        (invocation->command->self == FOR_CUTOVER ? cut_over_together : run_apart)(&run);
    monitor_stop(run.monitor);
    if (!serves)
        return invocation_fail(invocation, error, EXIT_REFUSED);
    int status = conclude(&run, options, g_get_monotonic_time() - started);
    if (folder != NULL && (status == EXIT_DONE || status == EXIT_WITHHELD) &&
        !folder_end_export(folder, &error))
        g_warning("%s", error->message);
    return status;
}
