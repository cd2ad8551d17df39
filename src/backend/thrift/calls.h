/* The entries of the Thrift function tables, by the file that holds them. See backend.h for their contracts.
 */
#pragma once

#include "backend/thrift/session.h"

static inline gboolean borrows_schema(const Connection *connection)
{
    return (connection->endpoint->quirks & QUIRK_BORROWS_SCHEMA) != 0;
}

/* detect.c */
gboolean thrift_reach(Endpoint *endpoint, GError **error);

/* admin.c */
gboolean thrift_cluster_id(Connection *connection, char **out_id, GError **error);
gboolean thrift_version(Connection *connection, char **out_version, GError **error);
gboolean thrift2_can_describe(Session *session);
gboolean thrift2_list_tables(Connection *connection, GPtrArray *names, GError **error);
gboolean thrift2_describe(Connection *connection, Schema **out_schema, GError **error);
gboolean thrift2_has_labels(Connection *connection, gboolean *out_has_labels, GError **error);
gboolean thrift2_list_regions(Connection *connection, GArray *regions, GError **error);
gboolean thrift2_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                        GError **error);

/* reads.c */
gboolean thrift2_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                      Batch *batch, GError **error);
gboolean thrift2_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                     GError **error);
gboolean thrift2_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);
gboolean thrift2_open_row(Connection *connection, const Query *query, Span row, GError **error);
gboolean thrift2_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error);
void thrift2_close_row(Connection *connection);

/* writes.c */
gboolean thrift2_put(Connection *connection, const Cell *const *cells, gsize count, GError **error);
gboolean thrift2_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error);
gboolean thrift2_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error);

/* thrift1_admin.c */
gboolean thrift1_list_tables(Connection *connection, GPtrArray *names, GError **error);
gboolean thrift1_describe(Connection *connection, Schema **out_schema, GError **error);
gboolean thrift1_has_labels(Connection *connection, gboolean *out_has_labels, GError **error);
gboolean thrift1_list_regions(Connection *connection, GArray *regions, GError **error);
gboolean thrift1_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                        GError **error);

/* thrift1_reads.c */
gboolean thrift1_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                      Batch *batch, GError **error);
gboolean thrift1_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                     GError **error);
gboolean thrift1_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);
gboolean thrift1_open_row(Connection *connection, const Query *query, Span row, GError **error);
gboolean thrift1_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error);
void thrift1_close_row(Connection *connection);
gboolean thrift1_check_scanners_stay(Session *session, GError **error);

/* thrift1_writes.c */
gboolean thrift1_put(Connection *connection, const Cell *const *cells, gsize count, GError **error);
gboolean thrift1_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error);
