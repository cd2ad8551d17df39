/* The waiting part of throttling: the one place where workers ask whether they may read or write.
 * governor.c decides, and probe.c measures. Safe for any number of threads. */
#pragma once

#include "engine/settings.h"
#include "engine/table.h"
#include "engine/throttle/governor.h"

typedef struct Throttle Throttle;

/* `target` is NULL for a job that writes nothing. */
Throttle *throttle_new(const ThrottleSettings *settings, Table *target, const Schema *schema,
                       guint families_written, const GArray *regions, const Selection *selection);

/* The table's `stop` must be cancelled first. */
void throttle_free(Throttle *throttle);

Placement throttle_place(Throttle *throttle, Span key);
GBytes *throttle_region_end(Throttle *throttle, Span key);
char *throttle_name_region(Throttle *throttle, Span key);

/* Leave to write to one region. It starts zeroed, and must stay in place until it is settled. */
typedef struct {
    gboolean admitted;
    /* private */
    Claim claim;
    Load estimate, written;
} Ticket;

/* Returns 0 and fills in the ticket, or else how long to wait before asking again. */
gint64 throttle_admit(Throttle *throttle, Span key, Load estimate, Ticket *ticket);

/* Returns at once if the ticket covers the estimate already. */
gboolean throttle_wait(Throttle *throttle, Span key, Load estimate, GCancellable *stop, Ticket *ticket,
                       GError **error);

/* Around each call to the target. Only batched calls take a time that says something about the region. */
void throttle_begin_write(Throttle *throttle, Ticket *ticket, Load load, gboolean batched);
void throttle_note_busy(Throttle *throttle, Ticket *ticket);
void throttle_end_write(Throttle *throttle, Ticket *ticket);

/* Puts what was written in the place of the estimate. Does nothing for a ticket that is not admitted. */
void throttle_settle(Throttle *throttle, Ticket *ticket);

typedef struct {
    gsize rows, bytes; /* the most that the read should return */
    /* private */
    gint64 started;
    double charged;
} ReadPermit;

gboolean throttle_begin_read(Throttle *throttle, GCancellable *stop, ReadPermit *out_permit, GError **error);

/* Returns how long the read took. */
gint64 throttle_end_read(Throttle *throttle, const ReadPermit *permit, Load load, gboolean full_page);

/* For loads of HFiles, which pass the memstore by. The limit is governor_file_limit()'s. */
gsize throttle_file_limit(Throttle *throttle, Span key);
void throttle_note_full_store(Throttle *throttle, Span key);

/* Writes that have waited so long that their workers need stand-ins. */
guint throttle_count_stalled(Throttle *throttle);

/* Fails, naming the region, if one has taken no write for `patience`. */
gboolean throttle_check(Throttle *throttle, gint64 patience, GError **error);

typedef struct {
    Brake brake; /* BRAKE_NONE if nothing has held the job back lately */
    char *text;
    Rate cap;
} ThrottleStatus;

/* The caller frees the text. */
ThrottleStatus throttle_status(Throttle *throttle);
