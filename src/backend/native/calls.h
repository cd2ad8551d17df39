/* The entries of the function table, by file. */
#pragma once

#include "backend/native/session.h"
#include "core/units.h"

/* A larger Multi can crash a region server that has hbase.client.backpressure.enabled. */
#define LARGEST_MULTI (960 * KIB)

/* admin.c */
gboolean native_cluster_id(Connection *connection, char **out_id, GError **error);
gboolean native_version(Connection *connection, char **out_version, GError **error);
gboolean native_list_tables(Connection *connection, GPtrArray *names, GError **error);
gboolean native_describe(Connection *connection, Schema **out_schema, GError **error);
gboolean native_list_regions(Connection *connection, GArray *regions, GError **error);
gboolean native_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                       GError **error);
gboolean native_region_loads(Connection *connection, const char *host, guint16 port, RegionLoadFunc take,
                             gpointer data, GError **error);
guint16 native_web_port(Connection *connection, const char *host, guint16 port);

/* bulk_load.c */
gboolean native_load_files(Connection *connection, const BulkLoad *load, gboolean *out_loaded,
                           GError **error);
gboolean native_count_files(Connection *connection, Span row, Span family, gboolean asks_to_compact,
                            StoreListing *out_listing, GError **error);

/* reads.c */
gboolean native_scan(Connection *connection, const Query *query, const KeyRange *range, Page *page,
                     Batch *batch, GError **error);
gboolean native_get(Connection *connection, const Query *query, const Span *keys, Page *page, Batch *batch,
                    GError **error);
gboolean native_last_key(Connection *connection, const KeyRange *range, GBytes **out_key, GError **error);
gboolean native_open_row(Connection *connection, const Query *query, Span row, GError **error);
gboolean native_read_row(Connection *connection, gsize bytes, Batch *batch, GError **error);
void native_close_row(Connection *connection);

/* writes.c */
gboolean native_put(Connection *connection, const Cell *const *cells, gsize count, GError **error);
gboolean native_check_and_put(Connection *connection, CheckedPut *puts, gsize count, GError **error);
gboolean native_delete(Connection *connection, const Cell *const *cells, gsize count, GError **error);

/* One Multi to the region's server. The reply has as many groups as the request. */
const Hb__MultiResponse *call_multi(Session *session, const Location *region, Hb__RegionAction **groups,
                                    gsize count, Span block, GError **error);
/* The outcomes of a Multi of plain actions, as many as those and in any order. */
const Hb__RegionOutcome *call_actions(Session *session, const Location *region, Hb__Action *actions,
                                      gsize count, Span block, GError **error);
