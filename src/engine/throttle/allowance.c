#include "engine/throttle/allowance.h"

Allowance *allowance_new(const Timetable *max_rate, guint processes)
{
    Allowance *allowance = g_new0(Allowance, 1);
    g_mutex_init(&allowance->lock);
    allowance->timetable = timetable_copy(max_rate);
    allowance->processes = processes;
    return allowance;
}

void allowance_free(Allowance *allowance)
{
    timetable_free(allowance->timetable);
    g_mutex_clear(&allowance->lock);
    g_free(allowance);
}

void allowance_set_paused(Allowance *allowance, gboolean paused)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allowance->lock);
    allowance->paused = paused;
}

void allowance_set_rate(Allowance *allowance, const Timetable *timetable)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&allowance->lock);
    timetable_free(allowance->timetable);
    allowance->timetable = timetable_copy(timetable);
    allowance->cap_checked = 0;
}

void allowance_follow_timetable(Allowance *allowance, gint64 now)
{
    if (allowance->timetable == NULL ||
        (allowance->cap_checked != 0 && now - allowance->cap_checked < G_TIME_SPAN_SECOND))
        return;
    g_autoptr(GDateTime) local = g_date_time_new_now_local();
    Rate cap = timetable_rate_at(allowance->timetable,
                                 g_date_time_get_hour(local) * 60 + g_date_time_get_minute(local));
    cap.per_second = (cap.per_second + allowance->processes - 1) / allowance->processes;
    if (cap.per_second != allowance->cap.per_second || cap.in_rows != allowance->cap.in_rows) {
        allowance->reads = allowance->writes = (Pacer){0};
        allowance->last_read = (double)cap.per_second / CAPPED_BATCHES_A_SECOND;
    }
    allowance->cap = cap;
    allowance->cap_checked = now;
}
