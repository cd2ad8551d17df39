/* --max-rate: a cap in bytes or rows a second, which may change with the time of day. */
#pragma once

#include "core/cell.h"

typedef struct {
    gint64 per_second; /* 0 for no cap */
    gboolean in_rows;
} Rate;

typedef struct Timetable Timetable;

/* "20MB", "500rows", "off", or "08:00=5MB,20:00=off" in local time. */
Timetable *timetable_parse(const char *text, GError **error);
void timetable_free(Timetable *timetable);
Timetable *timetable_copy(const Timetable *timetable);
Rate timetable_rate_at(const Timetable *timetable, int minute_of_day);

char *rate_describe(Rate rate);

/* Holds a flow to a rate. Work goes ahead when all before it has been paid for in time. */
typedef struct {
    gint64 paid_until; /* monotonic */
} Pacer;

static inline gint64 pacer_delay(const Pacer *pacer, gint64 now)
{
    return MAX(pacer->paid_until - now, 0);
}

/* A negative amount gives back what was charged as an estimate. */
void pacer_charge(Pacer *pacer, double amount, double per_second, gint64 now);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timetable, timetable_free)
