#include "cli/monitor.h"

#include "cli/control.h"
#include "cli/metrics.h"
#include "cli/output.h"
#include "cli/steering.h"

#include <glib-unix.h>
#include <sys/ioctl.h>

enum {
    TICK_MS = 250,
    BAR_WIDTH = 16,
    USUAL_COLUMNS = 80,
};

/* Plain lines come quickly at first, and then seldom enough for a log of days. */
#define FIRST_LINE_AFTER (2 * G_TIME_SPAN_SECOND)
#define LONGEST_LINE_GAP G_TIME_SPAN_MINUTE

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    Monitor *monitor;
    int number;
} SignalWatch;

typedef struct {
    Monitor *monitor;
    Sampler sampler;
    ControlServer *control;
} Ward;

struct Monitor {
    guint jobs_in_all;
    GMutex lock; /* of the next two, for the metrics server's thread */
    GPtrArray *wards;
    json_t *released; /* snapshots */
    int signal;
    gint64 readers, writers; /* as last ordered, or 0 */
    MetricsServer *metrics;
    gboolean shows_progress, on_terminal;
    gint64 started, next_line;
    SignalWatch watches[G_N_ELEMENTS(stop_signals)];
    GMutex halt_lock;
    _Atomic gboolean ending;
    GMainContext *context;
    GThread *thread;
};

static Job *job_at(const Monitor *monitor, guint index)
{
    return ((Ward *)monitor->wards->pdata[index])->sampler.job;
}

/* The source goes with the first signal, so a second one ends the process at once. */
static gboolean take_signal(gpointer data)
{
    SignalWatch *watch = data;
    watch->monitor->signal = watch->number;
    for (guint i = 0; i < watch->monitor->wards->len; i++)
        job_stop(job_at(watch->monitor, i), watch->number);
    return G_SOURCE_REMOVE;
}

static json_t *take_snapshot(gpointer data)
{
    Monitor *monitor = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
    g_autoptr(json_t) all = json_copy(monitor->released);
    for (guint i = 0; i < monitor->wards->len; i++)
        json_array_append_new(all, sampler_snapshot(&((Ward *)monitor->wards->pdata[i])->sampler));
    return monitor->jobs_in_all == 1 && monitor->wards->len == 1
               ? json_incref(json_array_get(all, 0))
               : snapshots_add_up(all, monitor->jobs_in_all);
}

static void draw_bar(Monitor *monitor)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    gsize columns = window.ws_col > 0 ? window.ws_col : USUAL_COLUMNS;
    g_autoptr(json_t) snapshot = take_snapshot(monitor);
    g_autofree char *line = describe_snapshot(snapshot, BAR_WIDTH);
    if (strlen(line) >= columns)
        line[columns - 1] = '\0';
    print_progress(line);
}

static gboolean tick(gpointer data)
{
    Monitor *monitor = data;
    gboolean shows = monitor->shows_progress && monitor->wards->len > 0;
    gint64 now = g_get_monotonic_time();
    g_mutex_lock(&monitor->lock);
    for (guint i = 0; i < monitor->wards->len; i++) {
        sampler_sample(&((Ward *)monitor->wards->pdata[i])->sampler);
        shows &= !job_at(monitor, i)->gauges.in_hook;
    }
    g_mutex_unlock(&monitor->lock);
    if (shows && monitor->on_terminal) {
        draw_bar(monitor);
    } else if (shows && now >= monitor->next_line) {
        g_autoptr(json_t) snapshot = take_snapshot(monitor);
        g_autofree char *line = describe_snapshot(snapshot, 0);
        g_message("%s", line);
        monitor->next_line = now + CLAMP((now - monitor->started) / 10, FIRST_LINE_AFTER, LONGEST_LINE_GAP);
    }
    return G_SOURCE_CONTINUE;
}

static void attach(Monitor *monitor, GSource *source, GSourceFunc callback, gpointer data)
{
    g_source_set_callback(source, callback, data, NULL);
    g_source_attach(source, monitor->context);
    g_source_unref(source);
}

static gpointer watch(gpointer data)
{
    Monitor *monitor = data;
    while (!monitor->ending)
        g_main_context_iteration(monitor->context, TRUE);
    return NULL;
}

Monitor *monitor_start(guint jobs_in_all, gboolean shows_progress)
{
    Monitor *monitor = g_new0(Monitor, 1);
    monitor->jobs_in_all = jobs_in_all;
    monitor->wards = g_ptr_array_new_with_free_func(g_free);
    monitor->released = json_array();
    monitor->shows_progress = shows_progress;
    monitor->on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    monitor->context = g_main_context_new();
    g_mutex_init(&monitor->lock);
    g_mutex_init(&monitor->halt_lock);
    monitor->started = g_get_monotonic_time();
    monitor->next_line = monitor->started + FIRST_LINE_AFTER;
    for (gsize i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        struct sigaction action;
        monitor->watches[i] = (SignalWatch){monitor, stop_signals[i]};
        /* Under nohup a hang-up stays ignored. */
        if (stop_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            attach(monitor, g_unix_signal_source_new(stop_signals[i]), take_signal, &monitor->watches[i]);
    }
    attach(monitor, g_timeout_source_new(TICK_MS), tick, monitor);
    monitor->thread = g_thread_new("monitor", watch, monitor);
    return monitor;
}

static void end_thread(Monitor *monitor)
{
    monitor->ending = TRUE;
    g_main_context_wakeup(monitor->context);
    g_thread_join(monitor->thread);
    monitor->ending = FALSE;
}

/* Wards change only while no callback can be running. */
static void halt(Monitor *monitor)
{
    g_mutex_lock(&monitor->halt_lock);
    end_thread(monitor);
    g_mutex_lock(&monitor->lock);
}

static void go_on(Monitor *monitor)
{
    g_mutex_unlock(&monitor->lock);
    monitor->thread = g_thread_new("monitor", watch, monitor);
    g_mutex_unlock(&monitor->halt_lock);
}

static Ward *find_ward(const Monitor *monitor, const Job *job)
{
    guint index = 0;
    while (job_at(monitor, index) != job)
        index++;
    return monitor->wards->pdata[index];
}

void monitor_watch(Monitor *monitor, Job *job)
{
    Ward *ward = g_new0(Ward, 1);
    ward->monitor = monitor;
    sampler_init(&ward->sampler, job);
    halt(monitor);
    g_ptr_array_add(monitor->wards, ward);
    if (monitor->readers > 0) {
        job->gauges.readers = monitor->readers;
        job->gauges.writers = monitor->writers;
    }
    if (monitor->signal != 0)
        job_stop(job, monitor->signal);
    go_on(monitor);
}

void monitor_release(Monitor *monitor, Job *job)
{
    halt(monitor);
    Ward *ward = find_ward(monitor, job);
    json_t *last = json_pack("{sb sI}", "ended", TRUE, "conflicts", (json_int_t)job->gauges.conflicts);
    add_counts(last, job);
    json_array_append_new(monitor->released, last);
    g_clear_pointer(&ward->control, control_close);
    g_ptr_array_remove(monitor->wards, ward);
    if (monitor->shows_progress && monitor->on_terminal)
        print_progress(NULL);
    go_on(monitor);
}

gboolean monitor_serve_metrics(Monitor *monitor, const char *where, GError **error)
{
    monitor->metrics = metrics_listen(where, take_snapshot, monitor, error);
    return monitor->metrics != NULL;
}

static gboolean steer_all(Monitor *monitor, const char *action, const char *value, GError **error)
{
    const Steering *steering = steering_find(action, error);
    if (steering == NULL)
        return FALSE;
    for (guint i = 0; i < monitor->wards->len; i++) {
        Job *job = job_at(monitor, i);
        if (!steering->apply(job, value, error))
            return FALSE;
        monitor->signal = job->stop_signal;
        monitor->readers = job->gauges.readers;
        monitor->writers = job->gauges.writers;
    }
    g_message("told to: %s%s%s", action, *value != '\0' ? " " : "", value);
    return TRUE;
}

static json_t *take_order(const char *action, const char *value, gpointer data, GError **error)
{
    Ward *ward = data;
    return g_str_equal(action, "status") || steer_all(ward->monitor, action, value, error)
               ? sampler_snapshot(&ward->sampler)
               : NULL;
}

void monitor_serve_control(Monitor *monitor, Job *job)
{
    g_autoptr(GError) error = NULL;
    halt(monitor);
    Ward *ward = find_ward(monitor, job);
    ward->control = control_listen(job->state_path, monitor->context, take_order, ward, &error);
    go_on(monitor);
    if (error != NULL)
        g_warning("'hbferry status' and 'hbferry ctl' cannot reach this job: no socket beside its state: %s",
                  error->message);
}

void monitor_stop(Monitor *monitor)
{
    end_thread(monitor);
    g_clear_pointer(&monitor->metrics, metrics_close);
    g_main_context_unref(monitor->context);
    g_ptr_array_unref(monitor->wards);
    json_decref(monitor->released);
    g_mutex_clear(&monitor->lock);
    g_mutex_clear(&monitor->halt_lock);
    g_free(monitor);
}
