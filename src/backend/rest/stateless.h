/* Reads that fit in one URL. They report the failures that a scanner hides, but most take no binary key. */
#pragma once

#include "backend/rest/scanner.h"

/* The query's columns as whole families, which borrow their names. */
GArray *query_families(const Query *query);

/* Gives TRUE only if the scan's range and times have no cell in its families; FALSE also where it cannot ask.
 */
gboolean stateless_proves_empty(Client *client, const Scan *scan, gboolean *out_is_empty, GError **error);

/* The table's last row in the query's families, of any time; NULL for none. */
gboolean stateless_last_key(Client *client, const Query *query, GBytes **out_key, GError **error);

/* Fails if the region at or near this key is offline or forbidden. */
gboolean stateless_check_region(Client *client, Span key, GError **error);
