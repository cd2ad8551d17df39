/* Sizes, durations and times as people write them. */
#pragma once

#include <glib.h>

#define KIB ((gint64)1024)
#define MIB (1024 * KIB)

static inline gint64 now_ms(void)
{
    return g_get_real_time() / 1000;
}

/* "512", "64KB", "1.5G": powers of 1024, as in HBase. */
gboolean parse_size(const char *text, gint64 *out_bytes, GError **error);

/* "250ms", "90s", "5m", "6h", "30d", "2w", "2y". */
gboolean parse_duration(const char *text, gint64 *out_microseconds, GError **error);

/* Milliseconds since 1970, ISO 8601 (UTC unless it says otherwise), or a duration before `now`. */
gboolean parse_time(const char *text, gint64 now, gint64 *out_ms, GError **error);

char *format_size(double bytes);
char *format_duration(gint64 microseconds);
