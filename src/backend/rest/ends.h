/* A scanner answers most failures as if the data had ended. Its rows are whole, so a short page does no harm,
 * but an empty one is believed only once it is confirmed. So is the start of any other. */
#pragma once

#include "backend/rest/scanner.h"

/* Fails unless a scan that gave nothing was right to. */
gboolean confirm_end(Client *client, const Scan *scan, GError **error);

/* A fetch is a GET, which a proxy feels free to repeat, and the scanner then answers with its second page. So
 * this looks for a row before the batch's first, and reads the page again if there is one. */
gboolean confirm_start(Client *client, const Scan *scan, Page *page, Batch *batch, GError **error);
