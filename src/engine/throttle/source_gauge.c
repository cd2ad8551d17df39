#include "engine/throttle/source_gauge.h"

#include "core/units.h"

/* Below this latency a source is not in trouble, however quick it once was. */
#define CALM_LATENCY (400.0 * G_TIME_SPAN_MILLISECOND)
#define SLOW_RATIO 4.0
#define LONGEST_REST (10 * G_TIME_SPAN_SECOND)
#define CALL_BYTES (256 * KIB)

void source_gauge_note(SourceGauge *gauge, gint64 bytes, gint64 latency, gint64 now)
{
    double cost = (double)MAX(latency, 1) / (double)(bytes + CALL_BYTES);
    if (gauge->usual_cost == 0)
        *gauge = (SourceGauge){cost, cost, (double)latency, 0};
    gauge->recent_cost += (cost - gauge->recent_cost) / 6;
    gauge->recent_latency += ((double)latency - gauge->recent_latency) / 6;
    /* The usual follows an improvement at once and a slowdown only in time, which then is the new normal. */
    gauge->usual_cost = MIN(gauge->recent_cost, gauge->usual_cost * 1.02);

    double ratio = MIN(cost, gauge->recent_cost) / gauge->usual_cost;
    if (ratio > SLOW_RATIO && MIN((double)latency, gauge->recent_latency) > CALM_LATENCY)
        gauge->rest_until =
            now + MIN((gint64)(gauge->recent_latency * MIN(ratio / SLOW_RATIO, 3)), LONGEST_REST);
}
