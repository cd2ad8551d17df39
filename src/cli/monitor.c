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
    Job *job;
    int number;
} SignalWatch;

struct Monitor {
    Job *job;
    GMutex sampler_lock; /* the metrics server has a thread of its own */
    Sampler sampler;
    MetricsServer *metrics;
    ControlServer *control;
    gboolean shows_progress, on_terminal;
    gint64 next_line;
    SignalWatch watches[G_N_ELEMENTS(stop_signals)];
    _Atomic gboolean ending;
    GMainContext *context;
    GThread *thread;
};

/* The source goes with the first signal, so a second one ends the process at once. */
static gboolean take_signal(gpointer data)
{
    SignalWatch *watch = data;
    job_stop(watch->job, watch->number);
    return G_SOURCE_REMOVE;
}

static void draw_bar(const Monitor *monitor)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    gsize columns = window.ws_col > 0 ? window.ws_col : USUAL_COLUMNS;
    g_autoptr(json_t) snapshot = sampler_snapshot(&monitor->sampler);
    g_autofree char *line = describe_snapshot(snapshot, BAR_WIDTH);
    if (strlen(line) >= columns)
        line[columns - 1] = '\0';
    print_progress(line);
}

static gboolean tick(gpointer data)
{
    Monitor *monitor = data;
    Sampler *sampler = &monitor->sampler;
    g_mutex_lock(&monitor->sampler_lock);
    sampler_sample(sampler);
    g_mutex_unlock(&monitor->sampler_lock);
    if (!monitor->shows_progress || monitor->job->gauges.in_hook)
        return G_SOURCE_CONTINUE;
    if (monitor->on_terminal) {
        draw_bar(monitor);
    } else if (sampler->sampled >= monitor->next_line) {
        g_autoptr(json_t) snapshot = sampler_snapshot(sampler);
        g_autofree char *line = describe_snapshot(snapshot, 0);
        g_message("%s", line);
        monitor->next_line = sampler->sampled + CLAMP((sampler->sampled - sampler->started) / 10,
                                                      FIRST_LINE_AFTER, LONGEST_LINE_GAP);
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

Monitor *monitor_start(Job *job, gboolean shows_progress)
{
    Monitor *monitor = g_new0(Monitor, 1);
    monitor->job = job;
    monitor->shows_progress = shows_progress;
    monitor->on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    monitor->context = g_main_context_new();
    g_mutex_init(&monitor->sampler_lock);
    sampler_init(&monitor->sampler, job);
    monitor->next_line = monitor->sampler.started + FIRST_LINE_AFTER;
    for (gsize i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        struct sigaction action;
        monitor->watches[i] = (SignalWatch){job, stop_signals[i]};
        /* Under nohup a hang-up stays ignored. */
        if (stop_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            attach(monitor, g_unix_signal_source_new(stop_signals[i]), take_signal, &monitor->watches[i]);
    }
    attach(monitor, g_timeout_source_new(TICK_MS), tick, monitor);
    monitor->thread = g_thread_new("monitor", watch, monitor);
    return monitor;
}

static json_t *take_snapshot(gpointer data)
{
    Monitor *monitor = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->sampler_lock);
    return sampler_snapshot(&monitor->sampler);
}

gboolean monitor_serve_metrics(Monitor *monitor, const char *where, GError **error)
{
    monitor->metrics = metrics_listen(where, take_snapshot, monitor, error);
    return monitor->metrics != NULL;
}

static json_t *take_order(const char *action, const char *value, gpointer data, GError **error)
{
    Monitor *monitor = data;
    if (!g_str_equal(action, "status")) {
        const Steering *steering = steering_find(action, error);
        if (steering == NULL || !steering->apply(monitor->job, value, error))
            return NULL;
        g_message("told to: %s%s%s", action, *value != '\0' ? " " : "", value);
    }
    return take_snapshot(monitor);
}

void monitor_serve_control(Monitor *monitor)
{
    g_autoptr(GError) error = NULL;
    monitor->control =
        control_listen(monitor->job->state_path, monitor->context, take_order, monitor, &error);
    if (monitor->control == NULL)
        g_warning("'hbferry status' and 'hbferry ctl' cannot reach this job: no socket beside its state: %s",
                  error->message);
}

void monitor_stop(Monitor *monitor)
{
    monitor->ending = TRUE;
    g_main_context_wakeup(monitor->context);
    g_thread_join(monitor->thread);
    g_clear_pointer(&monitor->control, control_close);
    g_clear_pointer(&monitor->metrics, metrics_close);
    g_main_context_unref(monitor->context);
    if (monitor->shows_progress && monitor->on_terminal)
        print_progress(NULL);
    g_mutex_clear(&monitor->sampler_lock);
    g_free(monitor);
}
