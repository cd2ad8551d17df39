#include "engine/throttle/throttle.h"

#include "core/units.h"
#include "engine/throttle/probe.h"
#include "engine/throttle/source_gauge.h"

#define LONGEST_WAIT (50 * G_TIME_SPAN_MILLISECOND)
#define FIGURES_CHANGE_IN (10 * G_TIME_SPAN_MILLISECOND)
#define BRAKE_SHOWN_FOR (2 * G_TIME_SPAN_SECOND)

struct Throttle {
    Allowance *allowance;
    Governor *governor;
    Probe *probe;
    SourceGauge source;
    gboolean enabled;
    _Atomic guint waiting; /* workers that sit out a region's brake with an item in hand */

    Brake brake;
    GBytes *braked_key;
    gint64 braked_at;
};

Throttle *throttle_new(const ThrottleSettings *settings, Table *target, const Schema *schema,
                       guint families_written, const GArray *regions, const Selection *selection)
{
    Throttle *throttle = g_new0(Throttle, 1);
    gboolean governs = !settings->off && target != NULL;
    throttle->allowance = settings->allowance;
    throttle->enabled = !settings->off;
    throttle->governor =
        governor_new(schema, families_written, governs,
                     governs && (settings->info_port != 0 || probe_has_rest_status(settings, target) ||
                                 probe_has_region_loads(target)));
    governor_set_peers(throttle->governor, settings->tables_at_once, MAX(selection->shard.count, 1),
                       selection->shard.planned ? &selection->rows : NULL);
    governor_set_regions(throttle->governor, regions);
    if (governs)
        throttle->probe = probe_start(settings, target, throttle->governor, &throttle->allowance->lock);
    return throttle;
}

void throttle_free(Throttle *throttle)
{
    g_clear_pointer(&throttle->probe, probe_free);
    governor_free(throttle->governor);
    g_bytes_unref(throttle->braked_key);
    g_free(throttle);
}

static double in_cap_unit(const Throttle *throttle, Load load)
{
    return (double)(throttle->allowance->cap.in_rows ? load.rows : load.bytes);
}

static gint64 hold(Throttle *throttle, Brake brake, gint64 delay, gint64 now)
{
    throttle->brake = brake;
    throttle->braked_at = now;
    return MIN(delay, LONGEST_WAIT);
}

/* The brakes that hold for all regions alike. */
static gint64 general_delay(Throttle *throttle, const Pacer *pacer, gint64 now)
{
    allowance_follow_timetable(throttle->allowance, now);
    if (throttle->allowance->paused)
        return hold(throttle, BRAKE_PAUSED, LONGEST_WAIT, now);
    return pacer_delay(pacer, now) > 0 ? hold(throttle, BRAKE_RATE_CAP, pacer_delay(pacer, now), now) : 0;
}

Placement throttle_place(Throttle *throttle, Span key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    return governor_place(throttle->governor, key, g_get_monotonic_time());
}

GBytes *throttle_region_end(Throttle *throttle, Span key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    return governor_region_end(throttle->governor, key);
}

char *throttle_name_region(Throttle *throttle, Span key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    g_autofree char *region = governor_name_region(throttle->governor, key);
    g_autofree char *server = governor_name_server(throttle->governor, key);
    return g_strconcat(region, " on ", server, NULL);
}

static gint64 hold_region(Throttle *throttle, Span key, Decision decision, gint64 now)
{
    if (!span_equal(span_of_bytes(throttle->braked_key), key)) {
        g_bytes_unref(throttle->braked_key);
        throttle->braked_key = span_to_bytes(key);
    }
    return hold(throttle, decision.brake, MIN(decision.delay, FIGURES_CHANGE_IN), now);
}

gint64 throttle_admit(Throttle *throttle, Span key, Load estimate, Ticket *ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    gint64 now = g_get_monotonic_time(), delay = general_delay(throttle, &throttle->allowance->writes, now);
    if (delay > 0)
        return delay;
    Decision decision = governor_admit(throttle->governor, key, estimate, now, &ticket->claim);
    if (decision.brake == BRAKE_TURN)
        return decision.delay;
    if (decision.brake != BRAKE_NONE)
        return hold_region(throttle, decision.culprit != NULL ? span_of_bytes(decision.culprit) : key,
                           decision, now);
    ticket->admitted = TRUE;
    ticket->estimate = estimate;
    ticket->written = (Load){0};
    pacer_charge(&throttle->allowance->writes, in_cap_unit(throttle, estimate),
                 (double)throttle->allowance->cap.per_second, now);
    return 0;
}

gboolean throttle_wait(Throttle *throttle, Span key, Load estimate, GCancellable *stop, Ticket *ticket,
                       GError **error)
{
    if (ticket->admitted && ticket->estimate.bytes >= estimate.bytes)
        return TRUE;
    throttle_settle(throttle, ticket);
    gint64 started = g_get_monotonic_time();
    gboolean going = TRUE, counted = FALSE;
    for (gint64 delay; going && (delay = throttle_admit(throttle, key, estimate, ticket)) > 0;) {
        if (!counted && g_get_monotonic_time() - started > G_TIME_SPAN_SECOND &&
            throttle_place(throttle, key).held) {
            throttle->waiting++;
            counted = TRUE;
        }
        going = sleep_unless_stopped(stop, delay, error);
    }
    throttle->waiting -= counted;
    return going;
}

void throttle_begin_write(Throttle *throttle, Ticket *ticket, Load load, gboolean batched)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    load_add(&ticket->written, load);
    governor_begin_write(&ticket->claim, load, batched, g_get_monotonic_time());
}

void throttle_note_busy(Throttle *throttle, Ticket *ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    governor_note_busy(&ticket->claim, g_get_monotonic_time());
}

void throttle_end_write(Throttle *throttle, Ticket *ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    governor_end_write(&ticket->claim, g_get_monotonic_time());
}

void throttle_settle(Throttle *throttle, Ticket *ticket)
{
    if (!ticket->admitted)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    gint64 now = g_get_monotonic_time();
    governor_settle(&ticket->claim, ticket->written, now);
    pacer_charge(&throttle->allowance->writes,
                 in_cap_unit(throttle, ticket->written) - in_cap_unit(throttle, ticket->estimate),
                 (double)throttle->allowance->cap.per_second, now);
    ticket->admitted = FALSE;
}

static gint64 admit_read(Throttle *throttle, ReadPermit *permit)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    gint64 now = g_get_monotonic_time(), delay = general_delay(throttle, &throttle->allowance->reads, now);
    if (delay > 0)
        return delay;
    if (source_gauge_delay(&throttle->source, now) > 0)
        return hold(throttle, BRAKE_SOURCE_LATENCY, source_gauge_delay(&throttle->source, now), now);
    *permit = (ReadPermit){
        .rows = G_MAXSIZE, .bytes = G_MAXSIZE, .started = now, .charged = throttle->allowance->last_read};
    if (throttle->allowance->cap.per_second > 0)
        *(throttle->allowance->cap.in_rows ? &permit->rows : &permit->bytes) =
            (gsize)MAX(throttle->allowance->cap.per_second / CAPPED_BATCHES_A_SECOND, 1);
    pacer_charge(&throttle->allowance->reads, permit->charged, (double)throttle->allowance->cap.per_second,
                 now);
    return 0;
}

gboolean throttle_begin_read(Throttle *throttle, GCancellable *stop, ReadPermit *out_permit, GError **error)
{
    for (gint64 delay; (delay = admit_read(throttle, out_permit)) > 0;) {
        if (!sleep_unless_stopped(stop, delay, error))
            return FALSE;
    }
    return TRUE;
}

gint64 throttle_end_read(Throttle *throttle, const ReadPermit *permit, Load load, gboolean full_page)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    gint64 now = g_get_monotonic_time();
    throttle->allowance->last_read = in_cap_unit(throttle, load);
    pacer_charge(&throttle->allowance->reads, throttle->allowance->last_read - permit->charged,
                 (double)throttle->allowance->cap.per_second, now);
    if (full_page && throttle->enabled)
        source_gauge_note(&throttle->source, load.bytes, now - permit->started, now);
    return now - permit->started;
}

gsize throttle_file_limit(Throttle *throttle, Span key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    return governor_file_limit(throttle->governor, key);
}

void throttle_note_full_store(Throttle *throttle, Span key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    hold_region(throttle, key, (Decision){.brake = BRAKE_STORE_FILES}, g_get_monotonic_time());
}

guint throttle_count_stalled(Throttle *throttle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    return governor_count_stalled(throttle->governor, g_get_monotonic_time()) + throttle->waiting;
}

static char *describe_brake(const Throttle *throttle, Brake brake, Span key)
{
    g_autofree char *region = governor_name_region(throttle->governor, key);
    g_autofree char *server = governor_name_server(throttle->governor, key);
    switch (brake) {
    case BRAKE_PAUSED:
        return g_strdup("paused");
    case BRAKE_RATE_CAP:
        return g_strdup("rate cap");
    case BRAKE_SOURCE_LATENCY:
        return g_strdup("source latency");
    case BRAKE_REGION_MEMSTORE:
        return g_strconcat("memstore of ", region, NULL);
    case BRAKE_SERVER_MEMSTORE:
        return g_strconcat("memstore of server ", server, NULL);
    case BRAKE_STORE_FILES:
        return g_strconcat("store files of ", region, NULL);
    case BRAKE_WRITE_LATENCY:
        return g_strconcat("write latency of ", region, NULL);
    default:
        return NULL;
    }
}

gboolean throttle_check(Throttle *throttle, gint64 patience, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    Brake brake;
    g_autoptr(GBytes) key =
        governor_find_blocked(throttle->governor, patience, g_get_monotonic_time(), &brake);
    if (key == NULL)
        return TRUE;
    g_autofree char *what = describe_brake(throttle, brake, span_of_bytes(key));
    g_autofree char *server = governor_name_server(throttle->governor, span_of_bytes(key));
    g_autofree char *waited = format_duration(patience);
    return fail(error, FERRY_ERROR_FAILED,
                "the target stays blocked: no room in the %s for %s (--retry-for). See to the flushes and "
                "compactions of %s",
                what, waited, server);
}

ThrottleStatus throttle_status(Throttle *throttle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->allowance->lock);
    gint64 now = g_get_monotonic_time();
    Brake brake = now - throttle->braked_at < BRAKE_SHOWN_FOR && throttle->brake != BRAKE_PAUSED
                      ? throttle->brake
                      : BRAKE_NONE;
    if (throttle->allowance->paused)
        brake = BRAKE_PAUSED;
    allowance_follow_timetable(throttle->allowance, now);
    Rate cap = throttle->allowance->cap;
    cap.per_second *= throttle->allowance->processes;
    return (ThrottleStatus){brake, describe_brake(throttle, brake, span_of_bytes(throttle->braked_key)), cap};
}
