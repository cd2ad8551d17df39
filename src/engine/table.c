#include "engine/table.h"

#include "core/units.h"

#define FIRST_PAUSE (100 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_PAUSE (5 * G_TIME_SPAN_SECOND)
#define COMPLAINT_INTERVAL (10 * G_TIME_SPAN_SECOND)
#define LONG_ROUND_TRIP (15 * G_TIME_SPAN_MILLISECOND)
/* What took less was answered from memory. */
#define SHORTEST_ROUND_TRIP 100

enum {
    /* A reply that makes no sense, or a refusal with no reason, rarely gets better. */
    SENSELESS_TRIES = 5,
    MOST_TIMEOUT_DOUBLINGS = 3,
    /* About six seconds. */
    TRIES_BESIDE_A_CREATOR = 7,
    CALLS_TO_JUDGE_DISTANCE = 16,
};

static void name_table(const Table *table, GError **error)
{
    g_prefix_error(error, "%s %s: ", table->role, table->endpoint.address->text);
}

Table *table_open(const char *role, const Address *address, const TableSettings *settings, GError **error)
{
    Table *table = g_new0(Table, 1);
    table->role = role;
    table->endpoint = (Endpoint){.address = address, .timeout = settings->timeout, .stop = settings->stop};
    table->endpoint.is_source = g_str_equal(role, "source");
    table->retry_for = settings->retry_for;
    if (endpoint_reach(&table->endpoint, error)) {
        table->idle = g_async_queue_new_full((GDestroyNotify)table->endpoint.backend->disconnect);
        return table;
    }
    name_table(table, error);
    table_close(table);
    return NULL;
}

Table *table_of_endpoint(const char *role, const Endpoint *endpoint, gint64 retry_for)
{
    Table *table = g_new(Table, 1);
    *table = (Table){.role = role,
                     .endpoint = *endpoint,
                     .retry_for = retry_for,
                     .idle = g_async_queue_new_full((GDestroyNotify)endpoint->backend->disconnect)};
    return table;
}

void table_close(Table *table)
{
    g_clear_pointer(&table->idle, g_async_queue_unref);
    endpoint_clear(&table->endpoint);
    g_free(table);
}

Connection *table_borrow(Table *table, GError **error)
{
    Connection *connection = g_async_queue_try_pop(table->idle);
    if (connection == NULL)
        return table->endpoint.backend->connect(&table->endpoint, table->turn++, error);
    connection->timeout = table->endpoint.timeout;
    return connection;
}

void table_give_back(Table *table, Connection *connection)
{
    if (connection->broken)
        table->endpoint.backend->disconnect(connection);
    else
        g_async_queue_push_front(table->idle, connection);
}

void table_trim(Table *table, gint kept)
{
    for (Connection *idle;
         g_async_queue_length(table->idle) > kept && (idle = g_async_queue_try_pop(table->idle)) != NULL;)
        table->endpoint.backend->disconnect(idle);
}

static gboolean try_once(Attempt *attempt)
{
    attempt->backend = attempt->table->endpoint.backend;
    attempt->connection = table_borrow(attempt->table, &attempt->error);
    return attempt->connection != NULL;
}

gboolean attempt_once(Attempt *attempt, gint64 timeout)
{
    if (!try_once(attempt))
        return FALSE;
    attempt->connection->timeout = MIN(attempt->connection->timeout, timeout);
    return TRUE;
}

gboolean table_try_describe(Table *table, Schema **out_schema)
{
    g_auto(Attempt) attempt = {.table = table};
    return try_once(&attempt) && attempt.backend->describe(attempt.connection, out_schema, NULL);
}

static gboolean cluster_answers(Table *table)
{
    g_autoptr(Schema) schema = NULL;
    return table_try_describe(table, &schema);
}

static gboolean may_retry(Table *table, Backoff *backoff, const GError *failure)
{
    /* Another table's job or another shard may be halfway through creating the namespace or the table. */
    if (error_is(failure, FERRY_ERROR_UNREADY))
        return !table->endpoint.is_source && backoff->failures <= TRIES_BESIDE_A_CREATOR;
    if (error_is(failure, FERRY_ERROR_DOUBTFUL) && !cluster_answers(table))
        return TRUE;
    if (error_is(failure, FERRY_ERROR_GARBLED) || error_is(failure, FERRY_ERROR_REJECTED) ||
        error_is(failure, FERRY_ERROR_DOUBTFUL))
        return ++backoff->senseless_failures < SENSELESS_TRIES;
    return error_is(failure, FERRY_ERROR_TRANSIENT) || error_is(failure, FERRY_ERROR_TIMEOUT) ||
           error_is(failure, FERRY_ERROR_BUSY);
}

static void complain(Table *table, const GError *failure, gint64 now)
{
    if (table->last_complaint == 0 || now - table->last_complaint > COMPLAINT_INTERVAL) {
        table->last_complaint = now;
        g_message("%s; trying again", failure->message);
    }
}

gboolean table_back_off(Table *table, Backoff *backoff, GError *failure, GError **error)
{
    g_autoptr(GError) cause = failure;
    gint64 now = g_get_monotonic_time();
    if (backoff->failures++ == 0)
        backoff->first_failure = now;
    if (!check_not_stopped(table->endpoint.stop, error))
        return FALSE;
    name_table(table, &cause);
    if (!may_retry(table, backoff, cause)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }

    /* The first retry is free: most often the connection had only been idle for too long. */
    gint64 left = backoff->first_failure + table->retry_for - now;
    if (left <= 0 && backoff->failures > 1) {
        g_autofree char *tried = format_duration(now - backoff->first_failure);
        return fail(error, FERRY_ERROR_FAILED, "%s; gave up after %s (--retry-for)", cause->message, tried);
    }
    if (backoff->failures > 1 || !error_is(cause, FERRY_ERROR_TRANSIENT))
        complain(table, cause, now);
    /* When one connection has died of idleness or a restart, so have the others. */
    if (error_is(cause, FERRY_ERROR_TRANSIENT))
        table_trim(table, 0);
    table->retries++;
    gint64 pause = error_is(cause, FERRY_ERROR_BUSY) ? MAX(backoff->pause, FIRST_PAUSE) : backoff->pause;
    backoff->pause = CLAMP(pause * 2, FIRST_PAUSE, LONGEST_PAUSE);
    pause = (gint64)((double)pause * g_random_double_range(0.75, 1.25));
    return sleep_unless_stopped(table->endpoint.stop, MIN(pause, left), error);
}

gboolean table_is_far(const Table *table)
{
    return table->slow_calls >= CALLS_TO_JUDGE_DISTANCE && !table->has_had_quick_call;
}

static void note_duration(Table *table, gint64 took)
{
    if (took >= LONG_ROUND_TRIP)
        table->slow_calls++;
    else if (took >= SHORTEST_ROUND_TRIP)
        table->has_had_quick_call = TRUE;
}

void attempt_clear(Attempt *attempt)
{
    if (attempt->connection != NULL && attempt->started != 0 && !attempt->connection->broken)
        note_duration(attempt->table, g_get_monotonic_time() - attempt->started);
    if (attempt->connection != NULL)
        table_give_back(attempt->table, g_steal_pointer(&attempt->connection));
    g_clear_error(&attempt->error);
}

gboolean attempt_next(Attempt *attempt, GError **error)
{
    Table *table = attempt->table;
    do {
        GError *failure = g_steal_pointer(&attempt->error);
        attempt_clear(attempt);
        attempt->timeouts += error_is(failure, FERRY_ERROR_TIMEOUT);
        attempt->busy_answers += error_is(failure, FERRY_ERROR_BUSY);
        if (attempt->hands_back_rejection && error_is(failure, FERRY_ERROR_REJECTED)) {
            g_propagate_error(error, failure);
            return FALSE;
        }
        if (failure != NULL ? !table_back_off(table, &attempt->backoff, failure, error)
                            : !check_not_stopped(table->endpoint.stop, error))
            return FALSE;
    } while (!try_once(attempt));
    attempt->started = g_get_monotonic_time();

    /* A scan that finds little can rightly be silent for long, and would never get through otherwise. */
    if (attempt->timeouts > 0) {
        gint64 left = attempt->backoff.first_failure + table->retry_for - g_get_monotonic_time();
        gint64 longer = table->endpoint.timeout << MIN(attempt->timeouts, MOST_TIMEOUT_DOUBLINGS);
        attempt->connection->timeout = MAX(MIN(longer, left), table->endpoint.timeout);
    }
    return TRUE;
}

char *table_cluster_id(Table *table, GError **error)
{
    char *id = NULL;
    for (g_auto(Attempt) attempt = {.table = table}; attempt_next(&attempt, error);) {
        if (attempt.backend->cluster_id(attempt.connection, &id, &attempt.error))
            break;
    }
    return id;
}

GPtrArray *table_list_neighbours(Table *table, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = table}; attempt_next(&attempt, error);) {
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (attempt.backend->list_tables(attempt.connection, names, &attempt.error))
            return g_steal_pointer(&names);
    }
    return NULL;
}

gboolean table_describe(Table *table, Schema **out_schema, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = table}; attempt_next(&attempt, error);) {
        if (attempt.backend->describe(attempt.connection, out_schema, &attempt.error))
            return TRUE;
    }
    return FALSE;
}

Schema *table_describe_existing(Table *table, GError **error)
{
    Schema *schema = NULL;
    if (table_describe(table, &schema, error) && schema == NULL)
        table_fail_missing(table->role, table->endpoint.address, error);
    return schema;
}

static GArray *list_regions(Attempt *attempt)
{
    g_autoptr(GArray) regions = regions_new();
    if (!attempt->backend->list_regions(attempt->connection, regions, &attempt->error))
        return NULL;
    regions_sort(regions);
    return g_steal_pointer(&regions);
}

GArray *table_list_regions(Table *table, GError **error)
{
    GArray *regions = NULL;
    for (g_auto(Attempt) attempt = {.table = table}; regions == NULL && attempt_next(&attempt, error);)
        regions = list_regions(&attempt);
    return regions;
}

gboolean table_survey(Table *table, Schema **out_schema, GArray **out_regions, GError **error)
{
    return table_describe(table, out_schema, error) &&
           (*out_schema == NULL || (*out_regions = table_list_regions(table, error)) != NULL);
}

GArray *table_try_list_regions(Table *table)
{
    g_auto(Attempt) attempt = {.table = table};
    return try_once(&attempt) ? list_regions(&attempt) : NULL;
}

gboolean table_create(Table *table, const Schema *schema, const GPtrArray *split_keys, GError **error)
{
    for (g_auto(Attempt) attempt = {.table = table}; attempt_next(&attempt, error);) {
        g_autoptr(Schema) found = NULL;
        if (attempt.backend->create(attempt.connection, schema, split_keys, &attempt.error))
            return TRUE;
        /* The reply may have been lost, or another job may have been quicker. */
        if (table_describe(table, &found, NULL) && found != NULL)
            return TRUE;
    }
    return FALSE;
}

GBytes *table_try_cluster_status(Table *table, GError **error)
{
    g_auto(Attempt) attempt = {.table = table};
    if (try_once(&attempt))
        return attempt.backend->cluster_status(attempt.connection, error);
    g_propagate_error(error, g_steal_pointer(&attempt.error));
    return NULL;
}

char *table_try_version(Table *table)
{
    char *version = NULL;
    g_auto(Attempt) attempt = {.table = table};
    if (table->endpoint.backend->version != NULL && try_once(&attempt))
        attempt.backend->version(attempt.connection, &version, NULL);
    return version != NULL ? version : g_strdup("");
}

gboolean table_try_is_blank(Table *table)
{
    g_auto(Attempt) attempt = {.table = table};
    return table->endpoint.backend->is_blank != NULL && try_once(&attempt) &&
           attempt.backend->is_blank(attempt.connection);
}

GBytes *table_try_last_key(Table *table, const KeyRange *range)
{
    GBytes *key = NULL;
    g_auto(Attempt) attempt = {.table = table};
    if (table->endpoint.backend->last_key != NULL && try_once(&attempt))
        attempt.backend->last_key(attempt.connection, range, &key, NULL);
    return key;
}
