/* `distcp`: DistCp's spelling of flags, signals, progress and the result. */
#include "cli/command.h"
#include "cli/output.h"
#include "core/units.h"

#include <glib-unix.h>
#include <stdio.h>

#define ATTRIBUTE_LETTERS "rbugpcaxt"
#define LEAST_BANDWIDTH 0.01

enum {
    TICK_MS = 500,
};

typedef struct {
    Invocation *invocation;
    GCancellable *stop;
    DistcpTally tally;
    GError *error;
    int signal;
    _Atomic gboolean has_ended;
} Copying;

typedef struct {
    Copying *copying;
    int signal;
} SignalWatch;

static char *respell_flag(const char *word)
{
    static const char *const short_forms[][2] = {
        {"-m", "--maps"},       {"-i", "--ignore-failures"}, {"-f", "--sources-from"},
        {"-v", "--log-copies"}, {"-p", "--preserve=rbugpt"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(short_forms); i++) {
        if (g_str_equal(word, short_forms[i][0]))
            return g_strdup(short_forms[i][1]);
    }
    if (word[0] != '-' || word[1] == '-' || word[1] == '\0')
        return g_strdup(word);
    if (word[1] == 'p' && word[2 + strspn(word + 2, ATTRIBUTE_LETTERS)] == '\0')
        return g_strconcat("--preserve=", word + 2, NULL);
    return g_strconcat("-", word, NULL);
}

GStrv distcp_respell(char **argv)
{
    GPtrArray *words = g_ptr_array_new();
    for (gboolean is_plain = TRUE; *argv != NULL; argv++) {
        if (!is_plain && g_str_equal(*argv, "-diff") && argv[1] != NULL && argv[2] != NULL) {
            g_ptr_array_add(words, g_strconcat("--diff=", argv[1], "/", argv[2], NULL));
            argv += 2;
            continue;
        }
        char *word = is_plain ? g_strdup(*argv) : respell_flag(*argv);
        const Option *option = !is_plain && g_str_has_prefix(word, "--") ? option_find(word + 2) : NULL;
        is_plain = option != NULL && option->argument != NULL;
        g_ptr_array_add(words, word);
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

static gboolean settle(Options *options, GError **error)
{
    DistcpSettings *settings = &options->distcp;
    char *end;
    double megabytes = g_ascii_strtod(options->bandwidth, &end);
    if (*end != '\0' || !(megabytes >= LEAST_BANDWIDTH))
        return fail(error, FERRY_ERROR_USAGE,
                    "-bandwidth takes megabytes a second, from 0.01 up, and not '%s'", options->bandwidth);
    if (options->strategy != NULL && g_ascii_strcasecmp(options->strategy, "dynamic") != 0 &&
        g_ascii_strcasecmp(options->strategy, "uniformsize") != 0)
        return fail(error, FERRY_ERROR_USAGE, "-strategy takes dynamic or uniformsize, and not '%s'",
                    options->strategy);
    settings->preserve = options->preserve != NULL ? options->preserve : "";
    if (settings->preserve[strspn(settings->preserve, ATTRIBUTE_LETTERS)] != '\0')
        return fail(error, FERRY_ERROR_USAGE, "--preserve takes letters out of " ATTRIBUTE_LETTERS);
    settings->bytes_per_second = megabytes * MIB;
    settings->dry_run = options->job.dry_run;
    settings->allow_empty_source = options->job.allow_empty_source;
    return TRUE;
}

static gpointer copy(gpointer data)
{
    Copying *copying = data;
    distcp_run(&copying->invocation->options.distcp, copying->invocation->arguments, copying->stop,
               &copying->tally, &copying->error);
    copying->has_ended = TRUE;
    g_main_context_wakeup(NULL);
    return NULL;
}

static gboolean take_signal(gpointer data)
{
    const SignalWatch *watch = data;
    watch->copying->signal = watch->signal;
    g_cancellable_cancel(watch->copying->stop);
    return G_SOURCE_CONTINUE;
}

static char *describe(const DistcpTally *tally)
{
    const struct {
        gint64 count;
        const char *what;
    } others[] = {
        {tally->skipped, "skipped"}, {tally->withheld, "different and left"},
        {tally->failed, "failed"},   {tally->renamed, "renamed"},
        {tally->deleted, "deleted"},
    };
    g_autofree char *files = format_count(tally->files), *listed = format_count(tally->files_listed);
    g_autofree char *size = format_size((double)tally->bytes);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s of %s files copied, %s", files, listed, size);
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++) {
        g_autofree char *count = format_count(others[i].count);
        if (others[i].count > 0)
            g_string_append_printf(line, "; %s %s", count, others[i].what);
    }
    return g_string_free(line, FALSE);
}

static gboolean shows_progress(const Copying *copying)
{
    return !copying->invocation->options.quiet && isatty(STDERR_FILENO);
}

static gboolean show_progress(gpointer data)
{
    const Copying *copying = data;
    if (shows_progress(copying)) {
        g_autofree char *line = describe(&copying->tally);
        print_progress(line);
    }
    return G_SOURCE_CONTINUE;
}

static void copy_and_watch(Copying *copying)
{
    SignalWatch watches[] = {{copying, SIGINT}, {copying, SIGTERM}};
    const guint sources[] = {g_unix_signal_add(SIGINT, take_signal, &watches[0]),
                             g_unix_signal_add(SIGTERM, take_signal, &watches[1]),
                             g_timeout_add(TICK_MS, show_progress, copying)};
    GThread *thread = g_thread_new("distcp", copy, copying);
    while (!copying->has_ended)
        g_main_context_iteration(NULL, TRUE);
    g_thread_join(thread);
    for (gsize i = 0; i < G_N_ELEMENTS(sources); i++)
        g_source_remove(sources[i]);
    if (shows_progress(copying))
        print_progress(NULL);
}

static int conclude(const Copying *copying, gint64 duration)
{
    const DistcpTally *tally = &copying->tally;
    const Options *options = &copying->invocation->options;
    gboolean failed = copying->error != NULL, stopped = failed && copying->signal != 0;
    gboolean whole = tally->failed + tally->withheld == 0;
    if (failed && !stopped && !tally->has_written)
        return invocation_fail(copying->invocation, copying->error, EXIT_REFUSED);
    int status = stopped  ? EXIT_SIGNAL + copying->signal
                 : failed ? EXIT_FAILED
                 : whole  ? EXIT_DONE
                          : EXIT_WITHHELD;
    if (failed)
        print_error(copying->error->message);
    if (options->json) {
        print_json(json_pack("{ss ss si so* sb sf sI sI sI sI sI sI sI}", "command", "distcp", "status",
                             stopped  ? "stopped"
                             : failed ? "failed"
                             : whole  ? "done"
                                      : "withheld",
                             "exit", status, "error", failed ? json_printable(copying->error->message) : NULL,
                             "dry_run", options->job.dry_run, "seconds",
                             (double)duration / G_TIME_SPAN_SECOND, "files", (json_int_t)tally->files,
                             "bytes", (json_int_t)tally->bytes, "skipped", (json_int_t)tally->skipped,
                             "withheld", (json_int_t)tally->withheld, "failed", (json_int_t)tally->failed,
                             "renamed", (json_int_t)tally->renamed, "deleted", (json_int_t)tally->deleted));
        return status;
    }
    g_autofree char *line = describe(tally), *time = format_duration(duration);
    printf("%s%s after %s. %s.\n", options->job.dry_run ? "Dry run. " : "",
           failed  ? "Not finished"
           : whole ? "Finished"
                   : "Finished, but not all files are on the target,",
           time, line);
    return status;
}

int command_distcp(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    if (!settle(&invocation->options, &error))
        return invocation_fail(invocation, error, EXIT_REFUSED);
    g_autoptr(GCancellable) stop = g_cancellable_new();
    Copying copying = {.invocation = invocation, .stop = stop};
    gint64 started = g_get_monotonic_time();
    copy_and_watch(&copying);
    error = copying.error;
    return conclude(&copying, g_get_monotonic_time() - started);
}
