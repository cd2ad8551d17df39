/* What a region server tells of its limits and its load, and the parsers for the forms that it comes in. */
#pragma once

#include "core/schema.h"

typedef struct {
    char host[256];
    guint16 port;
    gint64 start_code;
} ServerName;

char *server_name_key(const ServerName *name);

/* Sizes are bytes of heap. */
typedef struct {
    double flush_size, block_multiplier;
    double blocking_files; /* 0 where store files never block a flush */
    double global_share, global_mark_share, global_size;
    double heap; /* 0 if unknown */
    double flush_handlers, compaction_speed;
} Limits;

/* HBase 2's own. */
Limits limits_default(void);

/* Takes over one setting of a server's configuration, a table or a family. Ignores all others. */
void limits_set(Limits *limits, const char *key, const char *value);

typedef struct {
    GBytes *start_key;
    double least, most; /* bytes of data in its memstore */
    double stores, files;
} RegionFigure;

/* From a size as servers show it: rounded down to whole MB, but 1 MB for anything from a byte on. */
RegionFigure region_figure_of(double memstore);

/* A number that a source does not give is below 0. */
typedef struct {
    gint64 taken; /* monotonic; the earliest that they can be from */

    /* From the server's metrics. */
    double memstore_heap, memstore_data, most_files, flush_queue, compaction_queue, blocked_requests,
        blocked_ms;
    double flush_bytes, flush_ms; /* of a recent flush */

    /* The worst of the table's regions, where they cannot be told apart. */
    double table_most_files;

    /* From a list of the server's regions: RegionFigure for the table's, and bounds on the data of all
     * others. */
    GArray *regions;
    gboolean lists_all; /* a region that is not among them has been opened since */
    double others_least, others_most;
} Figures;

Figures figures_none(gint64 taken);
void figures_clear(Figures *figures);

/* Gives the region's figure, or NULL for one of another table. */
RegionFigure *figures_add_region(Figures *figures, const char *table, Span name, double memstore);

/* Each returns FALSE for a body that does not hold what it should. */
gboolean parse_configuration(Span json, Limits *limits);
gboolean parse_heap_bean(Span json, Limits *limits);
gboolean parse_server_bean(Span json, Figures *figures);
gboolean parse_regions_bean(Span json, const char *namespace_name, const char *table_name, Figures *figures);
gboolean parse_status_page(Span html, const char *table, Figures *figures);
gboolean parse_cluster_status(Span json, const ServerName *name, const char *table, Limits *limits,
                              Figures *figures);

/* A server restarts its metrics after regions open or close, and has no bean for that moment. */
gboolean is_blank_bean(Span json);

/* Several servers of one host cannot all have the same web port. */
gboolean is_other_servers_bean(Span json, const ServerName *name);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Figures, figures_clear)
