/* Every read is a scanner that is opened, read once and closed: only there do binary keys travel safely in
 * every release. A client holds one at most. */
#pragma once

#include "backend/rest/client.h"

typedef struct {
    const Query *query;
    const KeyRange *range;
    const Span *keys; /* if not NULL, only these rows of the range */
    gsize key_count;
    gboolean keys_only;
    gsize rows;
    GBytes *silent_until; /* rows before this key are read, and left out */
} Scan;

gboolean create_scanner(Client *client, const Scan *scan, GError **error);

/* Also leaves the client's reader at the first cell, or ended. */
gboolean open_scanner(Client *client, const Scan *scan, GError **error);
void close_scanner(Client *client);

gboolean scan_once(Client *client, const Scan *scan, Page *page, Batch *batch, GError **error);

/* Gives NULL for none, which may also be a failure that the gateway has swallowed. */
gboolean find_first_key(Client *client, Scan scan, GBytes **out_key, GError **error);
