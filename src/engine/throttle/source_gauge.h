/* Backs off from a source whose pages have become much slower than they were. */
#pragma once

#include <glib.h>

typedef struct {
    double usual_cost, recent_cost; /* microseconds for a byte */
    double recent_latency;
    gint64 rest_until;
} SourceGauge;

/* For a page that came back full. */
void source_gauge_note(SourceGauge *gauge, gint64 bytes, gint64 latency, gint64 now);

static inline gint64 source_gauge_delay(const SourceGauge *gauge, gint64 now)
{
    return MAX(gauge->rest_until - now, 0);
}
