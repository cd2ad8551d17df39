/* A local estimate of each memstore and of each region's store files, which figures correct. */
#include "core/units.h"
#include "engine/throttle/gauges.h"

#include <math.h>

/* What a memstore spends on a cell beyond cell_size(). */
#define HEAP_PER_CELL 89

/* A flush is taken to need this long to start and commit, besides its writing. */
#define FLUSH_OVERHEAD_SECONDS 0.15
#define FIRST_FLUSH_SPEED (100.0 * MIB)

/* Until a server has told its limits, a region gets no more than the smallest that anyone would set. */
#define UNSEEN_ALLOWANCE (4.0 * MIB)
/* A server that is out of reach is known to be so much sooner; a cold one can take this long. */
#define FIGURES_PATIENCE (10 * G_TIME_SPAN_SECOND)

#define WATCHED_FOR (2 * G_TIME_SPAN_SECOND)
#define TRICKLE 8
#define FRESH (10 * G_TIME_SPAN_SECOND)
#define FORGOTTEN (2 * G_TIME_SPAN_MINUTE)
#define LEAST_BATCH (64 * KIB)
#define MOST_CAUTION 16
#define LONG_COMPACTION_QUEUE 16

/* How often compactions rewrite each byte, about. */
#define REWRITES 4

double heap_of(Load load)
{
    return (double)(load.bytes + load.cells * HEAP_PER_CELL);
}

void flow_settle(Flow *flow, double estimate, double written, gint64 now)
{
    gint64 second = now / G_TIME_SPAN_SECOND;
    for (gint64 s = MAX(flow->second + 1, second - HISTORY_SECONDS + 1); s <= second; s++)
        flow->settled_by[s % HISTORY_SECONDS] = flow->settled;
    flow->second = second;
    flow->recent[flow->writes % RECENT_WRITES].time = now;
    flow->recent[flow->writes++ % RECENT_WRITES].settled_before = flow->settled;
    flow->admitted += written - estimate;
    flow->settled += written;
}

/* Never more than was really settled by then. */
double flow_settled_at(const Flow *flow, gint64 time)
{
    double settled = flow->settled;
    for (guint back = 1; back <= MIN(flow->writes, RECENT_WRITES); back++) {
        if (flow->recent[(flow->writes - back) % RECENT_WRITES].time < time)
            return settled;
        settled = flow->recent[(flow->writes - back) % RECENT_WRITES].settled_before;
    }
    gint64 second = time / G_TIME_SPAN_SECOND;
    if (flow->writes <= RECENT_WRITES || second < 0 || second <= flow->second - HISTORY_SECONDS)
        return 0;
    return flow->settled_by[second % HISTORY_SECONDS];
}

static double sent_since(const Flow *flow, gint64 time)
{
    return flow->admitted - flow_settled_at(flow, time);
}

/* While fresh figures come, a flush is believed when it is seen. The trickle gets past their rounding. */
static double bucket_drain(const Bucket *bucket, gint64 now)
{
    return now - bucket->watched < WATCHED_FOR ? bucket->drain / TRICKLE : bucket->drain;
}

static void bucket_advance(Bucket *bucket, gint64 now)
{
    double drained = bucket_drain(bucket, now) * (double)(now - bucket->updated) / G_TIME_SPAN_SECOND;
    if (bucket->level > bucket->trigger)
        bucket->level = MAX(bucket->trigger, bucket->level - drained);
    bucket->updated = now;
}

/* Half of the room above the trigger can be taken at once, and the other half in the time of one flush. */
static void bucket_size(Bucket *bucket, double trigger, double limit, double flush_seconds)
{
    double half_room = MAX(limit - trigger, trigger / 50) / 2;
    if (bucket->ceiling == 0)
        bucket->level = MIN(bucket->level, half_room / 2) + trigger;
    bucket->trigger = trigger;
    bucket->ceiling = trigger + half_room;
    bucket->drain = half_room / flush_seconds;
}

static gint64 bucket_delay(Bucket *bucket, double heap, gint64 now)
{
    bucket_advance(bucket, now);
    /* A write that is larger than the room goes alone. */
    double excess =
        bucket->level + MIN(heap * bucket->writers, bucket->ceiling - bucket->trigger) - bucket->ceiling;
    return bucket->ceiling > 0 && excess >= 1
               ? (gint64)(excess / bucket_drain(bucket, now) * G_TIME_SPAN_SECOND) + 1
               : 0;
}

/* A figure is a range, and moves the estimate only as far as it must. */
static void bucket_correct(Bucket *bucket, double least, double most, gint64 taken, gint64 now)
{
    bucket_advance(bucket, now);
    /* Any flush since then may have emptied it. */
    if (now - taken > G_TIME_SPAN_SECOND)
        least = MIN(least, bucket->trigger);
    else
        bucket->watched = now;
    bucket->level = MIN(MAX(bucket->level, least), most);
}

static double flush_seconds(const ServerGauge *server, double size)
{
    double speed = server->flush_speed > 0 ? server->flush_speed : FIRST_FLUSH_SPEED;
    return (FLUSH_OVERHEAD_SECONDS + size / speed) *
           (1 + server->flush_queue / server->limits.flush_handlers) * server->caution;
}

void memstore_size_buckets(ServerGauge *server)
{
    const Limits *limits = &server->limits;
    if (!server->has_limits)
        return;
    for (guint i = 0; i < server->regions->len; i++) {
        RegionGauge *region = server->regions->pdata[i];
        bucket_size(&region->memstore, limits->flush_size, limits->flush_size * limits->block_multiplier,
                    flush_seconds(server, limits->flush_size));
    }
    double limit = limits->global_size > 0 ? limits->global_size : limits->heap * limits->global_share;
    /* At the mark the server flushes its largest memstore. */
    if (limit > 0)
        bucket_size(&server->memstore, limit * MIN(limits->global_mark_share, 1), limit,
                    flush_seconds(server, MIN(limits->flush_size, limit / 3)));
}

static double bound_total(const FileBound *bound, gint64 most_age, gint64 now)
{
    return bound->taken != 0 && now - bound->taken < most_age ? bound->total : INFINITY;
}

/* Each is a safe bound, so the looser one holds: the server's worst store may be another table's. */
static double stale_total(const RegionGauge *region, gint64 now)
{
    double by_table = bound_total(&region->table_files, FORGOTTEN, now);
    double by_server = bound_total(&region->server_files, FORGOTTEN, now);
    return isinf(by_table) || isinf(by_server) ? MIN(by_table, by_server) : MAX(by_table, by_server);
}

static gboolean has_room_for_files(const RegionGauge *region, double heap, gint64 now)
{
    double total = bound_total(&region->own_files, FRESH, now);
    if (isinf(total) && region->compactions.rate > 0 && pacer_delay(&region->compactions.pacer, now) == 0)
        return TRUE;
    if (isinf(total))
        total = stale_total(region, now);
    if (isinf(total))
        total = bound_total(&region->own_files, FORGOTTEN, now);
    return total - region->flow.admitted >=
           MIN(heap, (region->memstore.ceiling - region->memstore.trigger) / region->memstore.writers);
}

Decision memstore_decide(RegionGauge *region, double heap, gint64 now)
{
    ServerGauge *server = region->server;
    if (server->awaits_figures && region->flow.admitted * region->memstore.writers >= UNSEEN_ALLOWANCE &&
        now - server->first_demand < FIGURES_PATIENCE)
        return (Decision){.brake = BRAKE_REGION_MEMSTORE, .delay = 5 * G_TIME_SPAN_MILLISECOND};
    if (!has_room_for_files(region, heap, now))
        return (Decision){.brake = BRAKE_STORE_FILES, .delay = 20 * G_TIME_SPAN_MILLISECOND};
    gint64 delay = bucket_delay(&region->memstore, heap, now);
    if (delay > 0)
        return (Decision){.brake = BRAKE_REGION_MEMSTORE, .delay = delay};
    delay = bucket_delay(&server->memstore, heap, now);
    return (Decision){.brake = delay > 0 ? BRAKE_SERVER_MEMSTORE : BRAKE_NONE, .delay = delay};
}

void memstore_add(RegionGauge *region, double heap, gint64 now)
{
    Bucket *buckets[] = {&region->memstore, &region->server->memstore};
    for (gsize i = 0; i < G_N_ELEMENTS(buckets); i++) {
        bucket_advance(buckets[i], now);
        buckets[i]->level = MAX(buckets[i]->level + heap * buckets[i]->writers, 0);
    }
    region->most = MAX(region->most + heap * region->memstore.writers, 0);
    Pacer *pacer = &region->compactions.pacer;
    pacer_charge(pacer, heap, region->compactions.rate, now);
    pacer->paid_until = MIN(pacer->paid_until, now + FRESH);
}

gsize memstore_batch_bytes(const RegionGauge *region)
{
    const Bucket *buckets[] = {&region->memstore, &region->server->memstore};
    double bytes =
        region->server->awaits_figures ? UNSEEN_ALLOWANCE / 2 / region->memstore.writers : G_MAXINT32;
    for (gsize i = 0; i < G_N_ELEMENTS(buckets); i++) {
        if (buckets[i]->ceiling > 0)
            bytes = MIN(bytes, (buckets[i]->ceiling - buckets[i]->trigger) / 2 / buckets[i]->writers);
    }
    return (gsize)MAX(bytes, LEAST_BATCH);
}

/* A store may flush while it has no more than the blocking number of files. After that its memstore only
 * fills. It is let past its flush size, because a flush that is put off makes the server compact. */
static FileBound bound_files(const RegionGauge *region, double files, double memstore, gint64 taken)
{
    const ServerGauge *server = region->server;
    if (!server->has_limits || server->limits.blocking_files == 0)
        return (FileBound){0};
    /* Behind a long queue a compaction will be slow to come, so other writers are left a flush. */
    double flushes =
        server->limits.blocking_files + 1 - files - (server->compaction_queue >= LONG_COMPACTION_QUEUE);
    double room = MAX(flushes, 0) * server->limits.flush_size + region->memstore.ceiling - memstore;
    return (FileBound){flow_settled_at(&region->flow, taken) + room / region->memstore.writers, taken};
}

/* More blocking, whoever caused it, means that flushes take longer than was thought. */
static void adjust_caution(ServerGauge *server, double blocked)
{
    if (blocked > server->last_blocked && server->last_blocked >= 0)
        server->caution = MIN(server->caution * 1.5, MOST_CAUTION);
    else
        server->caution = MAX(server->caution * 0.99, 1);
    server->last_blocked = blocked;
}

/* Stale figures for no region in particular. Going by them alone would be safe but very slow, so while no
 * store is at its limit, the regions being written also share what compactions can take. */
static void observe_worst_files(ServerGauge *server, const Figures *figures, gint64 now)
{
    guint active = 0;
    for (guint i = 0; i < server->regions->len; i++)
        active += now - ((const RegionGauge *)server->regions->pdata[i])->last_demand < FRESH;
    double rate = server->limits.compaction_speed / REWRITES * server->heap_per_data / MAX(active, 1) /
                  server->caution / server->memstore.writers;
    for (guint i = 0; i < server->regions->len; i++) {
        RegionGauge *region = server->regions->pdata[i];
        double memstore = region->memstore.trigger;
        if (figures->most_files >= 0) {
            region->server_files = bound_files(region, figures->most_files, memstore, figures->taken);
            region->compactions.rate = figures->most_files <= server->limits.blocking_files ? rate : 0;
        }
        if (figures->table_most_files >= 0)
            region->table_files = bound_files(region, figures->table_most_files, memstore, figures->taken);
    }
}

static gboolean has_region_list(const ServerGauge *server, gint64 now)
{
    return server->last_region_list != 0 && now - server->last_region_list < FRESH;
}

void memstore_observe_server(ServerGauge *server, const Figures *figures, gint64 now)
{
    if (figures->memstore_data >= 0) {
        server->flush_queue = MAX(figures->flush_queue, 0);
        server->compaction_queue = figures->compaction_queue;
        /* Small flushes are all overhead, and tell nothing of the speed. */
        if (figures->flush_bytes > 16 * MIB && figures->flush_ms > 0)
            server->flush_speed = figures->flush_bytes * server->heap_per_data / figures->flush_ms * 1000;
        adjust_caution(server, figures->blocked_requests + figures->blocked_ms);
        memstore_size_buckets(server);

        double heap = figures->memstore_heap >= 0 ? figures->memstore_heap
                                                  : figures->memstore_data * server->heap_per_data;
        if (figures->memstore_heap > 0 && figures->memstore_data > MIB)
            server->others_heap_per_data = MAX(figures->memstore_heap / figures->memstore_data, 1);
        bucket_correct(&server->memstore, has_region_list(server, now) ? 0 : heap,
                       heap + sent_since(&server->flow, figures->taken) * server->memstore.writers,
                       figures->taken, now);
    }
    observe_worst_files(server, figures, now);
}

/* Figures count data, and limits heap. What comes on top is known only for our own cells: taking it for
 * others' too could hold the job for ever, before a memstore that is not full enough to flush. */
static double least_heap(const RegionGauge *region, double data, gint64 now)
{
    double overhead_share = 1 - 1 / region->server->heap_per_data;
    double ours = now - region->last_admitted < FRESH ? region->flow.settled * region->memstore.writers : 0;
    return data + MIN(data * region->server->heap_per_data, ours) * overhead_share;
}

void memstore_observe_region(RegionGauge *region, const RegionFigure *figure, double files, gint64 taken,
                             gint64 now)
{
    double most = figure->most * region->server->heap_per_data,
           sent = sent_since(&region->flow, taken) * region->memstore.writers;
    region->least = least_heap(region, figure->least, now);
    region->most = region->is_listed ? MIN(MAX(region->most, region->least), most + sent) : most + sent;
    region->is_listed = TRUE;
    bucket_correct(&region->memstore, region->least, region->most, taken, now);
    region->own_files = bound_files(region, files, most, taken);
}

void memstore_sum_regions(ServerGauge *server, const Figures *figures, gint64 now)
{
    double least = figures->others_least, most = figures->others_most * server->others_heap_per_data;
    for (guint i = 0; i < server->regions->len; i++) {
        const RegionGauge *region = server->regions->pdata[i];
        least += region->least;
        most += region->most;
    }
    bucket_correct(&server->memstore, least, MAX(least, most), figures->taken, now);
    server->last_region_list = now;
}
