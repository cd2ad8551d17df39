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

#define LEAST_RATE (1.0 * MIB)
#define UNTRIED_RATE (16.0 * MIB)
#define RATE_WINDOW (5 * G_TIME_SPAN_SECOND)
#define SERVER_REST (4 * G_TIME_SPAN_SECOND)
#define SIGHTED_DOUBLING (5 * G_TIME_SPAN_SECOND)
#define BLIND_DOUBLING (40 * G_TIME_SPAN_SECOND)
#define BATCHES_A_SECOND 4

/* What a flow was doing, or could have: a job that had little to send has not learnt that little is too much.
 */
static double recent_rate(const Flow *flow, const ServerGauge *server, gint64 now)
{
    gint64 window = CLAMP(now - server->first_demand, G_TIME_SPAN_SECOND, RATE_WINDOW);
    double sent = (flow->admitted - flow_settled_at(flow, now - window)) / (double)window;
    return MAX(sent, server->write_cost > 0 ? 1 / server->write_cost : 0) * G_TIME_SPAN_SECOND;
}

static double pace_rate(const Pace *pace, gint64 now)
{
    return pace->rate > 0 ? pace->rate * exp2(MIN((double)(now - pace->since) / (double)pace->doubling, 30))
                          : 0;
}

/* With figures, the memstore model does most of the braking. Writes that stall together are one event. */
static gboolean pace_cut(Pace *pace, const Flow *flow, const ServerGauge *server, gint64 now)
{
    if (pace->rate > 0 && now - pace->since < RATE_WINDOW)
        return FALSE;
    double rate = MAX(recent_rate(flow, server, now), server->write_cost > 0 ? 0 : UNTRIED_RATE);
    rate = pace->rate > 0 ? MIN(pace_rate(pace, now), rate) : rate;
    pace->rate = MAX(rate * (server->has_figures ? 0.7 : 0.25), LEAST_RATE);
    pace->doubling = server->has_figures ? SIGHTED_DOUBLING : BLIND_DOUBLING;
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
    pace_cut(&region->pace, &region->flow, server, now);
    /* A server's regions share its compactions. Without figures, one's stall is the only warning that the
     * others are near their limits too, so the server gets a moment to catch up. */
    if (!server->has_figures && pace_cut(&server->pace, &server->flow, server, now)) {
        server->pace.pacer.paid_until = now + SERVER_REST;
        g_bytes_unref(server->last_stalled);
        server->last_stalled = span_to_bytes(key_range_start(&region->range));
    }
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
        return (Decision){.brake = BRAKE_WRITE_LATENCY, .delay = OVERTAKEN_STALL};
    gint64 own = pacer_delay(&region->pace.pacer, now),
           shared = pacer_delay(&region->server->pace.pacer, now);
    if (shared > own)
        return (Decision){BRAKE_WRITE_LATENCY, shared, region->server->last_stalled};
    return (Decision){.brake = own > 0 ? BRAKE_WRITE_LATENCY : BRAKE_NONE, .delay = own};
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
