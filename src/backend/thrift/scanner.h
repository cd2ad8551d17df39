/* What the scans of both APIs share. A session holds one scanner at most. */
#pragma once

#include "backend/thrift/session.h"

enum {
    /* Without a limit the gateway assembles each row whole in its heap. */
    CELLS_PER_RESULT = 100,
    CELLS_PER_ROW_PART = 16,
};

/* Finds a row that has any cell or marker. */
#define QUERY_ANY_KEY                                                                                        \
    ((Query){.until = G_MAXINT64,                                                                            \
             .versions = 1,                                                                                  \
             .raw = TRUE,                                                                                    \
             .filter = "FirstKeyOnlyFilter() AND KeyOnlyFilter()"})

/* For a gateway that counts results and not rows. */
static inline gsize results_of_page(const Page *page)
{
    return MIN(page->rows * (1 + page->cells_per_row / CELLS_PER_RESULT), G_MAXINT32);
}

/* After a reply of so many results and bytes, sets the results that the next call asks for. */
void scanner_resize_calls(Session *session, gsize results, gsize bytes);

/* Closes the scanner if there is one, even after a stop. */
void scanner_close(Session *session);
