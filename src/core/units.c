#include "core/units.h"

#include "core/error.h"

#include <string.h>

typedef struct {
    const char *name;
    gint64 factor;
} Unit;

static const Unit size_units[] = {
    {"", 1},           {"B", 1},        {"K", KIB},       {"KB", KIB},       {"KiB", KIB},
    {"M", MIB},        {"MB", MIB},     {"MiB", MIB},     {"G", KIB *MIB},   {"GB", KIB *MIB},
    {"GiB", KIB *MIB}, {"T", MIB *MIB}, {"TB", MIB *MIB}, {"TiB", MIB *MIB}, {NULL, 0},
};

static const Unit duration_units[] = {
    {"ms", G_TIME_SPAN_MILLISECOND},
    {"s", G_TIME_SPAN_SECOND},
    {"m", G_TIME_SPAN_MINUTE},
    {"min", G_TIME_SPAN_MINUTE},
    {"h", G_TIME_SPAN_HOUR},
    {"d", G_TIME_SPAN_DAY},
    {"w", 7 * G_TIME_SPAN_DAY},
    {"y", 365 * G_TIME_SPAN_DAY + G_TIME_SPAN_DAY / 4},
    {NULL, 0},
};

static gboolean parse_quantity(const char *text, const Unit *units,
                               int (*compare)(const char *, const char *), gint64 *out_value)
{
    gsize digits = strspn(text, "0123456789.");
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    if (digits == 0 || end != text + digits)
        return FALSE;
    end += strspn(end, " ");
    for (; units->name != NULL; units++) {
        double value = number * (double)units->factor;
        if (compare(end, units->name) == 0 && value < 1e18) {
            *out_value = (gint64)(value + 0.5);
            return TRUE;
        }
    }
    return FALSE;
}

gboolean parse_size(const char *text, gint64 *out_bytes, GError **error)
{
    return parse_quantity(text, size_units, g_ascii_strcasecmp, out_bytes) ||
           fail(error, FERRY_ERROR_USAGE, "'%s' is not a size such as 512KB, 20MB or 2GB", text);
}

/* Case counts here: "6M" may mean months, and must not pass for minutes. */
gboolean parse_duration(const char *text, gint64 *out_microseconds, GError **error)
{
    return parse_quantity(g_str_equal(text, "0") ? "0s" : text, duration_units, strcmp, out_microseconds) ||
           fail(error, FERRY_ERROR_USAGE, "'%s' is not a duration such as 500ms, 30s, 5m, 6h or 7d", text);
}

gboolean parse_time(const char *text, gint64 now, gint64 *out_ms, GError **error)
{
    gint64 age = 0;
    if (g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, out_ms, NULL))
        return TRUE;
    if (parse_duration(text, &age, NULL)) {
        *out_ms = MAX(now - age / 1000, 0);
        return TRUE;
    }

    /* GLib wants the time of day down to the second. */
    static const char *const completions[] = {"", ":00", "T00:00:00"};
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    for (gsize i = 0; i < G_N_ELEMENTS(completions); i++) {
        g_autofree char *whole = g_strconcat(text, completions[i], NULL);
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, utc);
        if (time != NULL) {
            *out_ms = MAX(g_date_time_to_unix(time) * 1000 + g_date_time_get_microsecond(time) / 1000, 0);
            return TRUE;
        }
    }
    return fail(error, FERRY_ERROR_USAGE,
                "'%s' is not a time; write milliseconds since 1970, 2024-06-01, 2024-06-01T08:00:00Z, "
                "or an age such as 90d or 2y",
                text);
}

char *format_size(double bytes)
{
    static const char *const names[] = {"B", "KB", "MB", "GB", "TB"};
    gsize unit = 0;
    for (; bytes >= 1000 && unit + 1 < G_N_ELEMENTS(names); unit++)
        bytes /= 1024;
    return g_strdup_printf("%.*f %s", unit > 0 && bytes < 100, bytes, names[unit]);
}

char *format_duration(gint64 microseconds)
{
    int seconds = (int)MIN(microseconds / G_TIME_SPAN_SECOND, G_MAXINT);
    if (seconds < 60)
        return g_strdup_printf("%.*f s", seconds < 10, (double)microseconds / G_TIME_SPAN_SECOND);
    if (seconds < 3600)
        return g_strdup_printf("%d min %d s", seconds / 60, seconds % 60);
    if (seconds < 48 * 3600)
        return g_strdup_printf("%d h %d min", seconds / 3600, seconds / 60 % 60);
    return g_strdup_printf("%d days", seconds / (24 * 3600));
}
