/* A scan of one region, and the parts of a request that scans and gets share. */
#pragma once

#include "backend/native/session.h"

/* A query as the wire has it. It points into itself, so it stays where it is made. */
typedef struct {
    Hb__Scan scan;
    Hb__Get get;
    /* private */
    Batch *arena;
    GBytes *filter_message;
    Hb__Pair filter, raw, *attributes[1];
    Hb__TimeRange time_range;
} WireQuery;

gboolean wire_query_init(WireQuery *wire, const Query *query, GError **error);
void wire_query_clear(WireQuery *wire);

struct Scanner {
    gsize cells_left; /* of the last reply */
    gboolean partial; /* the last row so far may go on */
    gboolean ended;   /* no further reply will come */
    /* private */
    Session *session;
    Server server;
    gboolean is_open;
    guint64 id, sequence;
};

/* Fetches the first reply. The server closes the scanner itself after `rows` rows, unless that is 0. */
gboolean scanner_open(Scanner *scanner, Session *session, const Location *region, Hb__Scan *scan, gsize rows,
                      GError **error);

/* Appends cells as channel_read_cells() does, from the next reply if the last has none left. */
gboolean scanner_read(Scanner *scanner, gsize rows, gsize bytes, Batch *batch, GError **error);

static inline gboolean scanner_has_more(const Scanner *scanner)
{
    return scanner->cells_left > 0 || !scanner->ended;
}

void scanner_end(Scanner *scanner);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WireQuery, wire_query_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scanner, scanner_end)
