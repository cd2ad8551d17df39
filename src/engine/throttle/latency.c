/* Steering by the writes themselves. A gateway hides "too busy" behind its own retries for minutes, so a
 * blocked region shows first as a write that does not come back. */
#include "core/units.h"
#include "engine/throttle/gauges.h"

#include <math.h>

/* A pause of the whole server holds up all writes alike, and is no reason to slow down unless it is long. */
#define OVERTAKEN_STALL (250 * G_TIME_SPAN_MILLISECOND)
#define LONE_STALL (3 * G_TIME_SPAN_SECOND)
#define OVERTAKERS 2

/* A call costs about as much as this many bytes. */
#define CALL_HEAP (256.0 * KIB)

#define LEAST_RATE (256.0 * KIB)
#define RATE_WINDOW (5 * G_TIME_SPAN_SECOND)
#define SERVER_REST (4 * G_TIME_SPAN_SECOND)
#define DOUBLING_SECONDS 60.0
#define BATCHES_A_SECOND 4

static double recent_rate(const Flow *flow, gint64 first_demand, gint64 now)
{
    gint64 window = CLAMP(now - first_demand, G_TIME_SPAN_SECOND, RATE_WINDOW);
    return (flow->admitted - flow_settled_at(flow, now - window)) * G_TIME_SPAN_SECOND / (double)window;
}

static double pace_rate(const Pace *pace, gint64 now)
{
    return pace->rate * exp2(MIN((double)(now - pace->since) / G_TIME_SPAN_SECOND / DOUBLING_SECONDS, 30));
}

/* Writes that stall together are one event. */
static gboolean pace_cut(Pace *pace, double actual, double factor, gint64 now)
{
    if (pace->rate > 0 && now - pace->since < RATE_WINDOW)
        return FALSE;
    pace->rate = MAX((pace->rate > 0 ? MIN(pace_rate(pace, now), actual) : actual) * factor, LEAST_RATE);
    pace->since = now;
    return TRUE;
}

static void stall(Claim *claim, gint64 now)
{
    RegionGauge *region = claim->region;
    ServerGauge *server = region->server;
    if (claim->stalled)
        return;
    claim->stalled = TRUE;
    region->stalled_writes++;
    pace_cut(&region->pace, recent_rate(&region->flow, server->first_demand, now),
             server->has_figures ? 0.7 : 0.25, now);
    /* A server's regions share its compactions. Without figures, one's stall is the only warning that the
     * others are near their limits too, so the server gets a moment to catch up. */
    if (!server->has_figures &&
        pace_cut(&server->pace, recent_rate(&server->flow, server->first_demand, now), 0.25, now))
        server->pace.pacer.paid_until = now + SERVER_REST;
}

static double expected_time(const Claim *claim)
{
    return claim->region->server->write_cost * (claim->writing_heap + CALL_HEAP);
}

static gboolean is_overdue(const Claim *claim, gint64 now)
{
    double expected = expected_time(claim);
    double waited = (double)(now - claim->writing_since);
    if (claim->overtaken >= OVERTAKERS && waited > MAX(OVERTAKEN_STALL, 3 * expected))
        return TRUE;
    return waited > MAX(LONE_STALL, 10 * expected);
}

guint latency_find_stalls(ServerGauge *server, gint64 now)
{
    guint stalled = 0;
    for (const GList *link = server->writing.head; link != NULL; link = link->next) {
        Claim *claim = link->data;
        if (claim->batched && is_overdue(claim, now))
            stall(claim, now);
        stalled += claim->stalled;
    }
    return stalled;
}

Decision latency_decide(RegionGauge *region, gint64 now)
{
    latency_find_stalls(region->server, now);
    if (region->stalled_writes > 0)
        return (Decision){BRAKE_WRITE_LATENCY, OVERTAKEN_STALL};
    gint64 delay = MAX(pacer_delay(&region->pace.pacer, now), pacer_delay(&region->server->pace.pacer, now));
    return (Decision){delay > 0 ? BRAKE_WRITE_LATENCY : BRAKE_NONE, delay};
}

void latency_charge(RegionGauge *region, double heap, gint64 now)
{
    pacer_charge(&region->pace.pacer, heap, pace_rate(&region->pace, now), now);
    pacer_charge(&region->server->pace.pacer, heap, pace_rate(&region->server->pace, now), now);
}

gsize latency_batch_bytes(const RegionGauge *region, gint64 now)
{
    const Pace *pace = region->pace.rate > 0 ? &region->pace : &region->server->pace;
    return pace->rate > 0 ? (gsize)MIN(pace_rate(pace, now) / BATCHES_A_SECOND, G_MAXINT32) : G_MAXINT32;
}

void governor_begin_write(Claim *claim, Load load, gboolean batched, gint64 now)
{
    claim->writing_since = now;
    claim->writing_heap = heap_of(load);
    claim->batched = batched;
    claim->overtaken = 0;
    claim->link = (GList){.data = claim};
    g_queue_push_tail_link(&claim->region->server->writing, &claim->link);
}

void governor_note_busy(Claim *claim, gint64 now)
{
    stall(claim, now);
}

void governor_end_write(Claim *claim, gint64 now)
{
    RegionGauge *region = claim->region;
    ServerGauge *server = region->server;
    for (const GList *link = claim->link.prev; link != NULL; link = link->prev) {
        Claim *earlier = link->data;
        earlier->overtaken +=
            (double)(claim->writing_since - earlier->writing_since) > expected_time(earlier);
    }
    g_queue_unlink(&server->writing, &claim->link);

    gint64 took = now - claim->writing_since;
    /* Stalls count for little, so that a link that is always slow becomes the norm, and a blocked region does
     * not. */
    double cost = (double)took / (claim->writing_heap + CALL_HEAP);
    if (claim->batched)
        server->write_cost =
            server->write_cost > 0
                ? server->write_cost + (MIN(cost, 4 * server->write_cost) - server->write_cost) / 8
                : cost;
    if (claim->stalled) {
        region->stalled_writes--;
        claim->stalled = FALSE;
    }
}
