/* The governor's picture of regions and servers. Private to this folder. Sizes are bytes of heap. */
#pragma once

#include "engine/throttle/governor.h"
#include "engine/throttle/rate.h"

enum {
    HISTORY_SECONDS = 64,
    RECENT_WRITES = 32,
};

/* What has been sent to a region or a server, and when: a figure tells of a moment in the past. */
typedef struct {
    double admitted, settled;
    double settled_by[HISTORY_SECONDS]; /* at the start of each second */
    gint64 second;
    struct {
        gint64 time;
        double settled_before;
    } recent[RECENT_WRITES];
    guint writes;
} Flow;

/* A memstore. It flushes above `trigger`, and blocks writes some way above `ceiling`. */
typedef struct {
    double level, trigger, ceiling; /* no ceiling: its limits are unknown */
    double drain;                   /* a second, above the trigger */
    gint64 updated, watched;        /* when a fresh figure last corrected it */
    double writers;                 /* each is taken to send as much as we do */
} Bucket;

/* A rate that was learnt from stalls. */
typedef struct {
    double rate; /* 0 for none */
    gint64 since, doubling;
    Pacer pacer;
} Pace;

/* How much can be admitted in all before a region has too many store files to flush. */
typedef struct {
    double total;
    gint64 taken; /* 0 for no figure */
} FileBound;

typedef struct {
    ServerName name;
    Limits limits;
    gboolean has_limits, has_figures, awaits_figures;
    gint64 first_demand, last_demand;
    Brake strain; /* the last reason for which its memstores turned a write away */
    gint64 strained_at;
    guint claims;
    Flow flow;
    Bucket memstore;
    GPtrArray *regions; /* borrowed */
    double heap_per_data, others_heap_per_data;
    double flush_speed, flush_queue, compaction_queue;
    double caution, last_blocked;
    gint64 last_region_list;

    GQueue writing;    /* Claim */
    double write_cost; /* microseconds for a byte, of late */
    Pace pace;
    GBytes *last_stalled; /* the start of the region whose stall set that pace */
} ServerGauge;

struct RegionGauge {
    KeyRange range;
    guint id;
    ServerGauge *server;
    Flow flow;
    Bucket memstore;
    gboolean is_listed; /* by a source of figures */
    double least, most; /* in its memstore: unlike the bucket's level, these assume no flush */
    FileBound own_files, table_files, server_files;
    Pace compactions; /* what they can be trusted to keep up with between stale figures */

    Pace pace;
    guint claims, stalled_writes;
    Brake refusing;
    gint64 last_demand, last_admitted, refusing_since, last_refusal;
};

/* memstore.c */
double heap_of(Load load);
void flow_settle(Flow *flow, double estimate, double written, gint64 now);
double flow_settled_at(const Flow *flow, gint64 time);
void memstore_size_buckets(ServerGauge *server);
Decision memstore_decide(RegionGauge *region, double heap, gint64 now);
void memstore_add(RegionGauge *region, double heap, gint64 now);
void memstore_observe_server(ServerGauge *server, const Figures *figures, gint64 now);
void memstore_observe_region(RegionGauge *region, const RegionFigure *figure, double files, gint64 taken,
                             gint64 now);
void memstore_sum_regions(ServerGauge *server, const Figures *figures, gint64 now);
gsize memstore_batch_bytes(const RegionGauge *region);

/* latency.c */
guint latency_find_stalls(ServerGauge *server, gint64 now);
Decision latency_decide(RegionGauge *region, gint64 now);
void latency_charge(RegionGauge *region, double heap, gint64 now);
gsize latency_batch_bytes(const RegionGauge *region, gint64 now);
