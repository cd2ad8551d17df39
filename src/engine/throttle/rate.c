#include "engine/throttle/rate.h"

#include "core/error.h"
#include "core/units.h"

enum {
    MINUTES_A_DAY = 24 * 60,
};

/* Time lost to waking late is made up, but idle time is not saved for a burst. */
#define CATCH_UP (50 * G_TIME_SPAN_MILLISECOND)

struct Timetable {
    Rate at_minute[MINUTES_A_DAY];
};

static gboolean parse_rate(char *text, Rate *rate, GError **error)
{
    g_strstrip(text);
    if (g_str_has_suffix(text, "/s"))
        text[strlen(text) - strlen("/s")] = '\0';
    *rate = (Rate){.in_rows = g_str_has_suffix(text, "rows")};
    if (g_ascii_strcasecmp(text, "off") == 0)
        return TRUE;
    g_autofree char *amount =
        g_strstrip(g_strndup(text, strlen(text) - (rate->in_rows ? strlen("rows") : 0)));
    gboolean has_unit = rate->in_rows || strspn(amount, "0123456789.") < strlen(amount);
    gboolean parsed = rate->in_rows
                          ? g_ascii_string_to_signed(amount, 10, 1, G_MAXINT64, &rate->per_second, NULL)
                          : parse_size(amount, &rate->per_second, NULL);
    return (parsed && has_unit && rate->per_second > 0) ||
           fail(
               error, FERRY_ERROR_USAGE,
               "'%s' is not a rate such as 20MB, 5000rows or off, or a timetable such as 08:00=5MB,20:00=off",
               text);
}

static gboolean parse_minute(char *text, int *out_minute, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(g_strstrip(text), ":", -1);
    gint64 hour, minute;
    if (g_strv_length(parts) != 2 || !g_ascii_string_to_signed(parts[0], 10, 0, 23, &hour, NULL) ||
        !g_ascii_string_to_signed(parts[1], 10, 0, 59, &minute, NULL))
        return fail(error, FERRY_ERROR_USAGE, "'%s' is not a time of day from 00:00 to 23:59", text);
    *out_minute = (int)(hour * 60 + minute);
    return TRUE;
}

Timetable *timetable_parse(const char *text, GError **error)
{
    g_autoptr(Timetable) timetable = g_new0(Timetable, 1);
    g_auto(GStrv) entries =
        strchr(text, '=') != NULL ? g_strsplit(text, ",", -1) : g_strdupv((char *[]){(char *)text, NULL});
    gboolean starts[MINUTES_A_DAY] = {FALSE};
    int minute = 0;
    for (char **entry = entries; *entry != NULL; entry++) {
        char *rate = strchr(*entry, '=');
        if (rate != NULL)
            *rate++ = '\0';
        if ((rate != NULL || entries[1] != NULL) && !parse_minute(*entry, &minute, error))
            return NULL;
        if (starts[minute]) {
            ferry_set_error(error, FERRY_ERROR_USAGE, "the timetable gives %s twice", *entry);
            return NULL;
        }
        if (!parse_rate(rate != NULL ? rate : *entry, &timetable->at_minute[minute], error))
            return NULL;
        starts[minute] = TRUE;
    }
    /* Each rate holds until the next, around midnight too. */
    for (int step = 1; step < MINUTES_A_DAY; step++) {
        int at = (minute + step) % MINUTES_A_DAY;
        if (!starts[at])
            timetable->at_minute[at] = timetable->at_minute[(at + MINUTES_A_DAY - 1) % MINUTES_A_DAY];
    }
    return g_steal_pointer(&timetable);
}

void timetable_free(Timetable *timetable)
{
    g_free(timetable);
}

Timetable *timetable_copy(const Timetable *timetable)
{
    return g_memdup2(timetable, sizeof *timetable);
}

Rate timetable_rate_at(const Timetable *timetable, int minute_of_day)
{
    return timetable != NULL ? timetable->at_minute[minute_of_day] : (Rate){0};
}

char *rate_describe(Rate rate)
{
    if (rate.per_second == 0)
        return g_strdup("off");
    if (rate.in_rows)
        return g_strdup_printf("%" G_GINT64_FORMAT " rows/s", rate.per_second);
    g_autofree char *size = format_size((double)rate.per_second);
    return g_strconcat(size, "/s", NULL);
}

void pacer_charge(Pacer *pacer, double amount, double per_second, gint64 now)
{
    if (per_second > 0)
        pacer->paid_until =
            MAX(pacer->paid_until, now - CATCH_UP) + (gint64)(amount / per_second * G_TIME_SPAN_SECOND);
}
