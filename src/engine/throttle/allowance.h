/* The rate cap and the pause, which hold for all the jobs of a process together. */
#pragma once

#include "engine/throttle/rate.h"

enum {
    /* Under a cap, a batch is this part of a second's worth, so that the flow is even. */
    CAPPED_BATCHES_A_SECOND = 10,
};

typedef struct {
    GMutex lock; /* also guards the throttles that draw on it */
    gboolean paused;
    guint processes;
    Timetable *timetable;
    Rate cap; /* this process's part */
    gint64 cap_checked;
    Pacer reads, writes;
    double last_read; /* in the cap's unit: the estimate for the next */
} Allowance;

/* For one of `processes` that share the cap equally. */
Allowance *allowance_new(const Timetable *max_rate, guint processes);
void allowance_free(Allowance *allowance);
void allowance_set_paused(Allowance *allowance, gboolean paused);
void allowance_set_rate(Allowance *allowance, const Timetable *timetable);

/* For the holder of the lock. */
void allowance_follow_timetable(Allowance *allowance, gint64 now);
