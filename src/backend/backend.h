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
} Capability;

/* What to read of each row. */
typedef struct {
    const GArray *columns; /* Column; NULL or none for all. A raw read returns their whole families. */
    gint64 since, until;
    gint64 versions;
    const char *filter;
    gboolean raw;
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

typedef struct Backend Backend;

/* One table at one address. Constant once `reach` has filled it in. */
typedef struct {
    const Backend *backend;
    const Address *address;
    gint64 timeout; /* microseconds of silence that end a call */
    GCancellable *stop;
    Capability capabilities;
    gsize max_request; /* bytes of cells that one call can carry */
    guint dialect;     /* the back end's own note of what it detected */
} Endpoint;

/* The head of each back end's own connection type. Used by one thread at a time. */
typedef struct {
    const Endpoint *endpoint;
    gint64 timeout;
    gboolean broken; /* set by the back end when the connection must not be used again */
} Connection;

struct Backend {
    const char *scheme;

    gboolean (*reach)(Endpoint *endpoint, GError **error);
    /* `turn` spreads connections over the address's hosts. */
    Connection *(*connect)(const Endpoint *endpoint, guint turn, GError **error);
    void (*disconnect)(Connection *connection);

    /* Gives "" if the server does not tell. */
    gboolean (*cluster_id)(Connection *connection, char **out_id, GError **error);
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
    /* Optional. Gives NULL for an empty range. */
    gboolean (*last_key)(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);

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
};

const Backend *backend_find(const char *scheme, GError **error);

/* Sets the error for a server's complaint, classified by HBase's wording. Returns FALSE. */
gboolean backend_fail_with_complaint(const char *complaint, gboolean may_retry, GError **error);
