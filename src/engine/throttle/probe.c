#include "engine/throttle/probe.h"

#include <stdatomic.h>

#define TICK (10 * G_TIME_SPAN_MILLISECOND)
#define IDLE_TICK (25 * G_TIME_SPAN_MILLISECOND)
#define REQUEST_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define REGIONS_EVERY (3 * G_TIME_SPAN_SECOND)

enum {
    THREADS = 4,
    FAILURES_TO_GIVE_UP = 3,
    /* A busy server takes many seconds to restart its metrics. */
    BLANK_BEANS_TO_BEAR = 30,
    /* A source is asked so seldom that answering takes at most this part of its time. */
    CALM_DUTY = 50,
    URGENT_DUTY = 6,
};

typedef enum {
    SOURCE_LIMITS,
    SOURCE_REGION_LOADS,
    SOURCE_STATUS_PAGE,
    SOURCE_SERVER_BEAN,
    SOURCE_REGIONS_BEAN,
    SOURCE_REST,
    SOURCES,
} Source;

/* In seconds: how old its figures can be, and how often it is asked when they are and are not urgent. */
static const struct {
    double age, urgent, calm;
} source_times[SOURCES] = {
    [SOURCE_LIMITS] = {0, 300, 300},   [SOURCE_STATUS_PAGE] = {0, 0.04, 3},
    [SOURCE_SERVER_BEAN] = {15, 2, 5}, [SOURCE_REGIONS_BEAN] = {55, 15, 30},
    [SOURCE_REST] = {4, 1, 3},         [SOURCE_REGION_LOADS] = {0, 0.04, 1},
};

#define RETRY_SECONDS 1
#define GIVEN_UP_RETRY_SECONDS 60

typedef struct {
    gint64 asked, took;
    guint failures;
    gboolean ever_answered;
} SourceState;

typedef struct {
    ServerName name;
    gint64 info_port;
    gboolean urgent, unreachable, has_limits;
    guint blank_beans; /* in a row */
    _Atomic gboolean busy;
    HttpClient *http;
    SourceState sources[SOURCES];
    GError *last_failure;
} Watch;

struct Probe {
    const ThrottleSettings *settings;
    Table *target;
    Governor *governor;
    GMutex *lock;
    GCancellable *stop;
    GThread *server_thread, *region_thread;
    GThreadPool *pool;
    GHashTable *watches;
    _Atomic gboolean said_blind;
};

static void watch_free(gpointer data)
{
    Watch *watch = data;
    http_client_free(watch->http);
    g_clear_error(&watch->last_failure);
    g_free(watch);
}

static gboolean is_given_up(const SourceState *source)
{
    return source->failures >= (source->ever_answered ? FAILURES_TO_GIVE_UP : 1);
}

/* Each later source stands in for an earlier one. */
static gboolean is_wanted(const Probe *probe, const Watch *watch, Source source)
{
    gboolean has_loads =
        probe_has_region_loads(probe->target) && !is_given_up(&watch->sources[SOURCE_REGION_LOADS]);
    gboolean has_page = !is_given_up(&watch->sources[SOURCE_STATUS_PAGE]) && probe->settings->info_port != 0;
    if (source == SOURCE_REGION_LOADS)
        return probe_has_region_loads(probe->target);
    if (has_loads && source != SOURCE_LIMITS && source != SOURCE_SERVER_BEAN)
        return FALSE;
    if (source == SOURCE_REST)
        return probe_has_rest_status(probe->settings, probe->target) &&
               !(has_page && watch->sources[SOURCE_STATUS_PAGE].ever_answered);
    if (probe->settings->info_port == 0 || (source != SOURCE_LIMITS && watch->unreachable))
        return FALSE;
    return source != SOURCE_REGIONS_BEAN || !has_page;
}

static gboolean is_due(const Probe *probe, const Watch *watch, Source source, gint64 now)
{
    const SourceState *state = &watch->sources[source];
    double seconds = watch->urgent ? source_times[source].urgent : source_times[source].calm;
    if (state->failures > 0)
        seconds = MIN(RETRY_SECONDS * (1 << MIN(state->failures - 1, 8)), GIVEN_UP_RETRY_SECONDS);
    gint64 interval =
        MAX((gint64)(seconds * G_TIME_SPAN_SECOND), state->took * (watch->urgent ? URGENT_DUTY : CALM_DUTY));
    return is_wanted(probe, watch, source) && (state->asked == 0 || now - state->asked >= interval);
}

GBytes *fetch_info_page(HttpClient *http, const ServerName *server, gint64 port, const char *path,
                        GCancellable *stop, GError **error)
{
    g_autofree char *base =
        g_uri_join(G_URI_FLAGS_NONE, "http", NULL, server->host, (gint)port, "", NULL, NULL);
    g_autofree char *url = g_strconcat(base, path, NULL);
    GBytes *body = http_get(http, url, REQUEST_TIMEOUT, stop, error);
    g_prefix_error(error, "%s: ", base);
    return body;
}

gint64 find_info_port(const ThrottleSettings *settings, Table *target, const ServerName *server)
{
    const Backend *backend = target->endpoint.backend;
    g_auto(Attempt) attempt = {.table = target};
    if (settings->info_port == 0 || backend->web_port == NULL || !attempt_once(&attempt, REQUEST_TIMEOUT))
        return settings->info_port;
    guint16 told = backend->web_port(attempt.connection, server->host, server->port);
    return told != 0 ? told : settings->info_port;
}

typedef struct {
    Figures *figures;
    const char *table;
} LoadReader;

static void take_region_load(const RegionLoad *load, gpointer data)
{
    const LoadReader *reader = data;
    RegionFigure *figure = figures_add_region(reader->figures, reader->table, load->name, load->memstore);
    if (figure != NULL) {
        figure->stores = load->stores;
        figure->files = load->files;
    }
}

gboolean fetch_region_loads(Table *target, const ServerName *server, Figures *figures, GError **error)
{
    LoadReader reader = {figures, target->endpoint.address->table};
    g_auto(Attempt) attempt = {.table = target};
    figures->lists_all = attempt_once(&attempt, REQUEST_TIMEOUT) &&
                         attempt.backend->region_loads(attempt.connection, server->host, server->port,
                                                       take_region_load, &reader, &attempt.error);
    if (!figures->lists_all)
        g_propagate_error(error, g_steal_pointer(&attempt.error));
    return figures->lists_all;
}

static GBytes *fetch(const Probe *probe, Watch *watch, const char *path)
{
    g_clear_error(&watch->last_failure);
    return fetch_info_page(watch->http, &watch->name, watch->info_port, path, probe->stop,
                           &watch->last_failure);
}

static void pass_on_limits(Probe *probe, const Watch *watch, const Limits *limits)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(probe->lock);
    governor_set_limits(probe->governor, &watch->name, limits);
}

/* The server's bean says whose port this is. A secured server may show it and hide its configuration. */
static gboolean read_limits(Probe *probe, Watch *watch)
{
    Limits limits = limits_default();
    watch->info_port = find_info_port(probe->settings, probe->target, &watch->name);
    g_autoptr(GBytes) bean = fetch(probe, watch, SERVER_BEAN);
    watch->unreachable = bean == NULL || is_other_servers_bean(span_of_bytes(bean), &watch->name);
    if (watch->unreachable)
        return FALSE;
    g_autoptr(GBytes) configuration = fetch(probe, watch, "/conf?format=json");
    g_autoptr(GBytes) heap = fetch(probe, watch, "/jmx?qry=java.lang:type=Memory");
    gboolean whole = parse_configuration(span_of_bytes(configuration), &limits);
    whole = parse_heap_bean(span_of_bytes(heap), &limits) && whole;
    if (whole || !watch->has_limits)
        pass_on_limits(probe, watch, &limits);
    watch->has_limits = TRUE;
    return whole && !is_blank_bean(span_of_bytes(bean));
}

GBytes *fetch_rest_status(HttpClient *http, const ThrottleSettings *settings, Table *target, GError **error)
{
    const char *base = settings->status_url;
    if (base == NULL)
        return table_try_cluster_status(target, error);
    g_autofree char *url = g_strconcat(base, g_str_has_suffix(base, "/") ? "" : "/", "status/cluster", NULL);
    GBytes *body = http_get(http, url, REQUEST_TIMEOUT, target->endpoint.stop, error);
    g_prefix_error(error, "--status-url: ");
    return body;
}

static gboolean read_rest_status(Probe *probe, Watch *watch, Figures *figures)
{
    g_clear_error(&watch->last_failure);
    g_autoptr(GBytes) body =
        fetch_rest_status(watch->http, probe->settings, probe->target, &watch->last_failure);
    Limits limits = limits_default();
    if (!parse_cluster_status(span_of_bytes(body), &watch->name, probe->target->endpoint.address->table,
                              &limits, figures))
        return FALSE;
    if (!watch->has_limits)
        pass_on_limits(probe, watch, &limits);
    return TRUE;
}

static gboolean read_source(Probe *probe, Watch *watch, Source source, Figures *figures)
{
    const Address *address = probe->target->endpoint.address;
    g_autoptr(GBytes) body = NULL;
    switch (source) {
    case SOURCE_LIMITS:
        return read_limits(probe, watch);
    case SOURCE_REGION_LOADS:
        g_clear_error(&watch->last_failure);
        return fetch_region_loads(probe->target, &watch->name, figures, &watch->last_failure);
    case SOURCE_STATUS_PAGE:
        body = fetch(probe, watch, STATUS_PAGE);
        return body != NULL && parse_status_page(span_of_bytes(body), address->table, figures);
    case SOURCE_SERVER_BEAN:
        body = fetch(probe, watch, SERVER_BEAN);
        watch->blank_beans = is_blank_bean(span_of_bytes(body)) ? watch->blank_beans + 1 : 0;
        if (watch->blank_beans > 0 && watch->blank_beans <= BLANK_BEANS_TO_BEAR) {
            watch->sources[source].ever_answered = TRUE;
            watch->sources[source].failures = 0;
        }
        return parse_server_bean(span_of_bytes(body), figures);
    case SOURCE_REGIONS_BEAN:
        body = fetch(probe, watch, BEANS "Regions");
        return parse_regions_bean(span_of_bytes(body), address->namespace_name, address->table_name, figures);
    default:
        return read_rest_status(probe, watch, figures);
    }
}

static void go_blind(Probe *probe, const Watch *watch)
{
    g_mutex_lock(probe->lock);
    governor_go_blind(probe->governor, &watch->name);
    g_mutex_unlock(probe->lock);
    if (!g_cancellable_is_cancelled(probe->stop) && !atomic_exchange(&probe->said_blind, TRUE))
        g_message("no memstore figures from the target (%s); steering by write latency. --info-port or "
                  "--status-url can name where they are",
                  watch->last_failure != NULL ? watch->last_failure->message
                                              : "the reply is not its region server's");
}

static void poll_server(gpointer data, gpointer user_data)
{
    Watch *watch = data;
    Probe *probe = user_data;
    gboolean sees = FALSE;
    for (Source source = 0; source < SOURCES; source++) {
        SourceState *state = &watch->sources[source];
        gint64 now = g_get_monotonic_time();
        if (is_due(probe, watch, source, now)) {
            g_auto(Figures) figures =
                figures_none(now - (gint64)(source_times[source].age * G_TIME_SPAN_SECOND));
            gboolean answered = read_source(probe, watch, source, &figures);
            gint64 took = g_get_monotonic_time() - now;
            /* One slow answer, as in a garbage collection, is not the cost of asking. */
            *state = (SourceState){
                now, state->took > 0 ? MIN(took, state->took + state->took / 4) : MIN(took, TICK),
                answered ? 0 : state->failures + 1, state->ever_answered || answered};
            g_autoptr(GMutexLocker) locker = g_mutex_locker_new(probe->lock);
            if (answered && source != SOURCE_LIMITS)
                governor_observe(probe->governor, &watch->name, &figures, now + took);
        }
        sees |= source != SOURCE_LIMITS && is_wanted(probe, watch, source) && !is_given_up(state);
    }
    if (!sees)
        go_blind(probe, watch);
    watch->busy = FALSE;
}

static void dispatch(Probe *probe, const Interest *interest, gint64 now)
{
    g_autofree char *key = server_name_key(&interest->name);
    Watch *watch = g_hash_table_lookup(probe->watches, key);
    if (watch == NULL) {
        watch = g_new0(Watch, 1);
        watch->name = interest->name;
        watch->http = http_client_new(NULL);
        g_hash_table_insert(probe->watches, g_steal_pointer(&key), watch);
    }
    if (watch->busy)
        return;
    watch->urgent = interest->urgent;
    for (Source source = 0; source < SOURCES; source++) {
        if (is_due(probe, watch, source, now)) {
            watch->busy = TRUE;
            g_thread_pool_push(probe->pool, watch, NULL);
            return;
        }
    }
}

/* One try: the old list serves until the next. Returns when that should be. */
static gint64 refresh_regions(Probe *probe, gint64 now)
{
    g_autoptr(GArray) regions = table_try_list_regions(probe->target);
    if (regions != NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(probe->lock);
        governor_set_regions(probe->governor, regions);
    }
    gint64 took = g_get_monotonic_time() - now;
    return now + CLAMP(took * CALM_DUTY, REGIONS_EVERY, G_TIME_SPAN_MINUTE);
}

static GArray *list_interests(Probe *probe, gint64 now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(probe->lock);
    return governor_list_interests(probe->governor, now);
}

static gpointer watch_regions(gpointer data)
{
    Probe *probe = data;
    for (gint64 next = g_get_monotonic_time() + REGIONS_EVERY;
         sleep_unless_stopped(probe->stop, next - g_get_monotonic_time(), NULL);) {
        gint64 now = g_get_monotonic_time();
        g_autoptr(GArray) interests = list_interests(probe, now);
        next = interests->len > 0 ? refresh_regions(probe, now) : now + G_TIME_SPAN_SECOND;
    }
    return NULL;
}

static gpointer watch_servers(gpointer data)
{
    Probe *probe = data;
    for (gint64 tick = TICK; sleep_unless_stopped(probe->stop, tick, NULL);) {
        gint64 now = g_get_monotonic_time();
        g_autoptr(GArray) interests = list_interests(probe, now);
        for (guint i = 0; i < interests->len; i++)
            dispatch(probe, &g_array_index(interests, Interest, i), now);
        tick = interests->len > 0 ? TICK : IDLE_TICK;
    }
    return NULL;
}

Probe *probe_start(const ThrottleSettings *settings, Table *target, Governor *governor, GMutex *lock)
{
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){.settings = settings,
                     .target = target,
                     .governor = governor,
                     .lock = lock,
                     .stop = target->endpoint.stop};
    probe->watches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watch_free);
    probe->pool = g_thread_pool_new(poll_server, probe, THREADS, FALSE, NULL);
    probe->server_thread = g_thread_new("figures", watch_servers, probe);
    probe->region_thread = g_thread_new("regions", watch_regions, probe);
    return probe;
}

void probe_free(Probe *probe)
{
    g_thread_join(probe->server_thread);
    g_thread_join(probe->region_thread);
    g_thread_pool_free(probe->pool, TRUE, TRUE);
    g_hash_table_unref(probe->watches);
    g_free(probe);
}
