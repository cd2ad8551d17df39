/* One side of a job: a back end behind a pool of connections, with retries. Safe for any number of threads.
 */
#pragma once

#include "backend/backend.h"

typedef struct {
    gint64 timeout, retry_for; /* microseconds */
    GCancellable *stop;
} TableSettings;

typedef struct {
    const char *role; /* "source" or "target" */
    Endpoint endpoint;
    gint64 retry_for;
    Shard shard; /* pagers pass over the rows of other shards */
    _Atomic gint64 retries;
    /* private */
    GAsyncQueue *idle;
    _Atomic guint turn;
    _Atomic gint64 last_complaint;
    _Atomic guint slow_calls;
    _Atomic gboolean has_had_quick_call;
} Table;

/* Borrows the address. */
Table *table_open(const char *role, const Address *address, const TableSettings *settings, GError **error);
/* For a back end that no address leads to. Takes the endpoint. */
Table *table_of_endpoint(const char *role, const Endpoint *endpoint, gint64 retry_for);
void table_close(Table *table);

static inline gboolean table_can(const Table *table, Capability capability)
{
    return (table->endpoint.capabilities & capability) != 0;
}

/* Whether many calls were made, and each took as long as a trip to another data centre. */
gboolean table_is_far(const Table *table);

Connection *table_borrow(Table *table, GError **error);
void table_give_back(Table *table, Connection *connection);
/* Closes all idle connections but `kept`. */
void table_trim(Table *table, gint kept);

typedef struct {
    gint64 first_failure, pause;
    guint failures, senseless_failures;
} Backoff;

/* Decides on a failure, which it takes. Either waits and returns TRUE for another try, or sets `error`. */
gboolean table_back_off(Table *table, Backoff *backoff, GError *failure, GError **error);

/* The tries of one call:
 *
 *     for (g_auto(Attempt) attempt = {.table = table}; attempt_next(&attempt, error);) {
 *         if (attempt.backend->put(attempt.connection, cells, count, &attempt.error))
 *             return TRUE;
 *     }
 *     return FALSE;
 */
typedef struct {
    Table *table;
    gboolean hands_back_rejection; /* at once, for a caller that can narrow down the cause */
    const Backend *backend;
    Connection *connection;
    GError *error;
    Backoff backoff;
    guint timeouts, busy_answers;
    gint64 started;
} Attempt;

gboolean attempt_next(Attempt *attempt, GError **error);
/* Instead, for a single try that waits no longer than `timeout`. */
gboolean attempt_once(Attempt *attempt, gint64 timeout);
void attempt_clear(Attempt *attempt);

char *table_cluster_id(Table *table, GError **error);
/* The names of the user tables in this table's cluster. */
GPtrArray *table_list_neighbours(Table *table, GError **error);
/* Gives NULL for a missing table. */
gboolean table_describe(Table *table, Schema **out_schema, GError **error);
Schema *table_describe_existing(Table *table, GError **error);

static inline gboolean table_fail_missing(const char *role, const Address *address, GError **error)
{
    return fail(error, FERRY_ERROR_REFUSED, "the %s table %s does not exist; check its name and namespace",
                role, address->text);
}

/* In key order. */
GArray *table_list_regions(Table *table, GError **error);
/* Both, or neither for a missing table. */
gboolean table_survey(Table *table, Schema **out_schema, GArray **out_regions, GError **error);
gboolean table_create(Table *table, const Schema *schema, const GPtrArray *split_keys, GError **error);

/* One try each, for answers that the job can do without. */
gboolean table_try_describe(Table *table, Schema **out_schema);
GArray *table_try_list_regions(Table *table);
GBytes *table_try_cluster_status(Table *table, GError **error);
/* "" if it is not told. */
char *table_try_version(Table *table);
/* For a table that shows no row. */
gboolean table_try_is_blank(Table *table);
/* NULL for an empty range too. */
GBytes *table_try_last_key(Table *table, const KeyRange *range);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_close)
