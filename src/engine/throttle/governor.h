/* The deciding part of throttling: whether a region of the target can take a write now. It does no I/O, reads
 * no clock and takes no lock. Times are monotonic microseconds. docs/throttling.md explains the model. */
#pragma once

#include "core/cell.h"
#include "engine/throttle/figures.h"

typedef enum {
    BRAKE_NONE,
    BRAKE_PAUSED,
    BRAKE_RATE_CAP,
    BRAKE_SOURCE_LATENCY,
    BRAKE_REGION_MEMSTORE,
    BRAKE_SERVER_MEMSTORE,
    BRAKE_STORE_FILES,
    BRAKE_WRITE_LATENCY,
    BRAKE_TURN, /* another region's write goes first, which does not slow the job */
    BRAKES,
} Brake;

typedef struct {
    guint region;      /* tells one region from another */
    gboolean held;     /* writes to it have to wait */
    gsize batch_bytes; /* the largest batch that suits it */
} Placement;

typedef struct RegionGauge RegionGauge;

/* Room in a region, from admission until it is settled. It must stay in place meanwhile. */
typedef struct {
    RegionGauge *region;
    double heap;
    GList link; /* among its server's writes in flight */
    gint64 writing_since;
    double writing_heap;
    guint overtaken; /* by writes to the same server that began when it was already late */
    gboolean batched, stalled;
} Claim;

typedef struct {
    Brake brake; /* BRAKE_NONE: the claim is filled in */
    gint64 delay;
    GBytes *culprit; /* borrowed: the start of the region that is the cause, if it is another */
} Decision;

typedef struct Governor Governor;

/* One that is not `enabled` only knows the regions. One that `expects_figures` goes slowly until they come.
 */
Governor *governor_new(const Schema *schema, guint families_written, gboolean enabled,
                       gboolean expects_figures);
void governor_free(Governor *governor);

/* Before the regions. So many tables of each of so many shards are written at once, at about our pace. Only
 * a region within `own_rows`, which is borrowed and may be NULL, gets no writes from other shards. */
void governor_set_peers(Governor *governor, guint tables, guint shards, const KeyRange *own_rows);

/* What is known of a region or a server is kept while it stays in the list. */
void governor_set_regions(Governor *governor, const GArray *regions);

Placement governor_place(Governor *governor, Span key, gint64 now);
GBytes *governor_region_end(const Governor *governor, Span key);
char *governor_name_region(const Governor *governor, Span key);
char *governor_name_server(const Governor *governor, Span key);

/* The store files of a family at which the region's flushes block; 0 if they never do. */
gsize governor_file_limit(const Governor *governor, Span key);

Decision governor_admit(Governor *governor, Span key, Load estimate, gint64 now, Claim *claim);
void governor_settle(Claim *claim, Load written, gint64 now);

void governor_begin_write(Claim *claim, Load load, gboolean batched, gint64 now);
void governor_note_busy(Claim *claim, gint64 now);
void governor_end_write(Claim *claim, gint64 now);
guint governor_count_stalled(Governor *governor, gint64 now);

/* The start key of a region that has turned writes away for `patience` without a break, or NULL. */
GBytes *governor_find_blocked(const Governor *governor, gint64 patience, gint64 now, Brake *out_brake);

/* The servers that are being written to, as a GArray of Interest. */
typedef struct {
    ServerName name;
    gboolean urgent; /* old figures are what holds the job back */
} Interest;

GArray *governor_list_interests(const Governor *governor, gint64 now);

void governor_set_limits(Governor *governor, const ServerName *name, const Limits *limits);
void governor_observe(Governor *governor, const ServerName *name, const Figures *figures, gint64 now);

/* No figures are to be had from this server. */
void governor_go_blind(Governor *governor, const ServerName *name);
