/* What the engine asks of a way to reach HBase. A back end makes one attempt at each call and classifies
 * its failure as a FerryError; retries, paging and batch sizes are the engine's. */
#pragma once

#include "backend/address.h"
#include "core/batch.h"
#include "core/error.h"
#include "core/selection.h"

typedef enum {
    CAN_SHOW_MARKERS = 1 << 0, /* raw reads, with each cell's type */
    CAN_DELETE_VERSION = 1 << 1,
    CAN_CHECK_PUT = 1 << 2, /* and keep timestamps */
    CAN_CARRY_CELL_TTL = 1 << 3,
} Capability;

typedef enum {
    QUIRK_READS_ALL_TIMES = 1 << 0,           /* the back end applies a query's `since`, not the server */
    QUIRK_CHECKS_NO_EMPTY_QUALIFIER = 1 << 1, /* an exception to CAN_CHECK_PUT */
    QUIRK_BORROWS_SCHEMA = 1 << 2,            /* another gateway describes and creates its table */
} Quirk;

/* What to read of each row. */
typedef struct {
    const GArray *columns; /* Column; NULL or none for all. A raw read returns their whole families. */
    gint64 since, until;
    gint64 versions;
    const char *filter;
    gboolean raw;
    gboolean proves_ends; /* where a server hides failures, a range's end is worth reading on for */
} Query;

#define QUERY_ALL ((Query){.until = G_MAXINT64, .versions = G_MAXINT32})

/* The bounds of one read, and how it ended. */
typedef struct {
    gsize rows;
    gsize cells_per_row; /* an estimate, which keeps unexpectedly wide rows out of the server's heap */
    gsize bytes;         /* the read is given up when the batch has grown to this */
    gboolean last_row_cut;
    gboolean overflowed; /* it was given up */
} Page;

typedef struct {
    const Cell *const *cells; /* of one column */
    gsize count;
    const Cell *expected; /* the column's newest cell; NULL for none */
    gboolean applied;
} CheckedPut;

typedef struct {
    Span name;       /* the region's */
    double memstore; /* bytes, rounded to MB as servers show it */
    guint stores, files;
} RegionLoad;

typedef void (*RegionLoadFunc)(const RegionLoad *load, gpointer data);

typedef struct {
    Span family;
    const char *path;       /* as the region server knows it */
    const char *local_path; /* NULL unless it is on this machine, under the same name */
} FileToLoad;

typedef struct {
    Span row; /* any in the region */
    const FileToLoad *files;
    gsize count;
    gboolean keeps_files;  /* otherwise the server may move them */
    gboolean is_only_copy; /* of a file that cannot be made again */
} BulkLoad;

/* The files of one family in one region. */
typedef struct {
    gsize count;
    gint64 last_load; /* the highest sequence id that a load has given one of them, or 0 */
} StoreListing;

#define LABELS_TABLE "hbase:labels"

typedef struct Backend Backend;

/* One table at one address. Constant once `reach` has filled it in. */
typedef struct {
    const Backend *backend;
    const Address *address;
    gint64 timeout; /* microseconds of silence that end a call */
    GCancellable *stop;
    gboolean is_source;
    Capability capabilities;
    gsize max_request; /* bytes of cells that one call can carry */
    guint dialect;     /* the back end's own note of what it detected */
    Quirk quirks;
    const char *api;
    const char *transport; /* "socket", "http" or "https", and perhaps ", details" */
    const char *login;     /* "none", "basic", "headers", "certificate" or "kerberos" */
    gint64 clock_ahead;    /* ms by which the gateway's clock is ahead of ours; 0 if it does not tell */
    gpointer detail;       /* more of the back end's own */
    GDestroyNotify free_detail;
} Endpoint;

/* The head of each back end's own connection type. Used by one thread at a time. */
typedef struct {
    const Endpoint *endpoint;
    gint64 timeout;
    gboolean broken; /* set by the back end when the connection must not be used again */
} Connection;

struct Backend {
    const char *scheme;   /* also stands for SCHEME+TRANSPORT */
    guint16 default_port; /* of a gateway */

    gboolean (*reach)(Endpoint *endpoint, GError **error);
    /* `turn` spreads connections over the address's hosts. */
    Connection *(*connect)(const Endpoint *endpoint, guint turn, GError **error);
    void (*disconnect)(Connection *connection);

    /* Gives "" if the server does not tell. */
    gboolean (*cluster_id)(Connection *connection, char **out_id, GError **error);
    /* Optional. Gives HBase's release, or "". */
    gboolean (*version)(Connection *connection, char **out_version, GError **error);
    /* Appends the allocated names of the cluster's user tables, as HBase spells them. */
    gboolean (*list_tables)(Connection *connection, GPtrArray *names, GError **error);
    /* Gives NULL for a missing table. */
    gboolean (*describe)(Connection *connection, Schema **out_schema, GError **error);
    gboolean (*list_regions)(Connection *connection, GArray *regions, GError **error);
    /* Creates the namespace too. `split_keys` holds GBytes. */
    gboolean (*create)(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                       GError **error);

    /* Appends the first rows of a range that is not empty. Only an empty page means that there are none. */
    gboolean (*scan)(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                     Batch *batch, GError **error);
    /* Appends the rows of `page->rows` ascending keys. */
    gboolean (*get)(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                    GError **error);
    /* Optional, and may be a guess. Gives NULL for an empty range. */
    gboolean (*last_key)(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);
    /* Optional. The body of REST's /status/cluster. */
    GBytes *(*cluster_status)(Connection *connection, GError **error);
    /* Optional, and only together. They ask one region server of all its regions, and for its web port. */
    gboolean (*region_loads)(Connection *connection, const char *host, guint16 port, RegionLoadFunc take,
                             gpointer data, GError **error);
    guint16 (*web_port)(Connection *connection, const char *host, guint16 port);
    /* Optional, where cells come without their visibility labels: whether the cluster has LABELS_TABLE. */
    gboolean (*has_labels)(Connection *connection, gboolean *out_has_labels, GError **error);
    /* Optional, where markers cannot be shown: whether a table that shows no row holds no marker either. */
    gboolean (*is_blank)(Connection *connection);

    /* One row in parts, one row at a time on a connection. `read_row` appends until the batch has grown to
     * `bytes`, and nothing at the row's end. */
    gboolean (*open_row)(Connection *connection, const Query *query, Span row, GError **error);
    gboolean (*read_row)(Connection *connection, gsize bytes, Batch *batch, GError **error);
    void (*close_row)(Connection *connection);

    /* Cells of one row are adjacent. After a failure any part may have been applied. */
    gboolean (*put)(Connection *connection, const Cell *const *cells, gsize count, GError **error);
    gboolean (*check_and_put)(Connection *connection, CheckedPut *puts, gsize count, GError **error);
    /* Replays a marker, and deletes exactly the version of a put. */
    gboolean (*delete)(Connection *connection, const Cell *const *cells, gsize count, GError **error);

    /* Optional, and only together. A server gives no reason for a refusal, which may come after some files.
     */
    gboolean (*load_files)(Connection *connection, const BulkLoad *load, gboolean *out_loaded,
                           GError **error);
    /* The store files of a family, in the row's region. */
    gboolean (*count_files)(Connection *connection, Span row, Span family, gboolean asks_to_compact,
                            StoreListing *out_listing, GError **error);
};

/* Fills in an endpoint that has its address, time-out and stop. A failure names any other address at which
 * that port answers. The endpoint may get another back end than its scheme's. */
gboolean endpoint_reach(Endpoint *endpoint, GError **error);
void endpoint_clear(Endpoint *endpoint);

/* Rows for a server to fetch at a time, so that it reads little beyond a page whose end it is not told. */
static inline gsize rows_per_fetch(gsize rows)
{
    return rows < 64 ? rows + 1 : rows / 4 + 1;
}

/* Sets the error for a server's complaint, classified by HBase's wording. Returns FALSE. */
gboolean backend_fail_by_wording(const char *complaint, FerryError otherwise, GError **error);

static inline gboolean backend_fail_with_complaint(const char *complaint, gboolean may_retry, GError **error)
{
    return backend_fail_by_wording(complaint, may_retry ? FERRY_ERROR_TRANSIENT : FERRY_ERROR_DOUBTFUL,
                                   error);
}

static inline gboolean backend_fail_disabled(GError **error)
{
    return fail(error, FERRY_ERROR_UNREADY, "the table is disabled; enable it first");
}

/* For a gateway that fails to list regions and gives no reason. */
static inline gboolean backend_fail_unplaced(GError **error)
{
    return fail(error, FERRY_ERROR_TRANSIENT,
                "the gateway cannot list the regions, as while a new one has no server yet");
}

/* Appends and takes a region, unless it is the last one again: a replica follows its primary. */
void backend_add_region(GArray *regions, Region region);

/* Fails unless a reply's rows are in the range that was asked for. */
gboolean backend_check_rows(const KeyRange *range, const Batch *batch, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Endpoint, endpoint_clear)
