#include "core/error.h"

G_DEFINE_QUARK(hbferry - error - quark, ferry_error)

void ferry_set_error(GError **error, FerryError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FERRY_ERROR, (gint)code, format, arguments));
    va_end(arguments);
}

gboolean fail_unknown(const char *what, const char *typed, const char *nearest, const char *advice,
                      GError **error)
{
    if (nearest != NULL)
        return fail(error, FERRY_ERROR_USAGE, "unknown %s '%s'; did you mean '%s'?", what, typed, nearest);
    return fail(error, FERRY_ERROR_USAGE, "unknown %s '%s'; %s", what, typed, advice);
}

gboolean check_not_stopped(GCancellable *stop, GError **error)
{
    return !g_cancellable_is_cancelled(stop) || fail(error, FERRY_ERROR_STOPPED, "stopped");
}

gboolean sleep_unless_stopped(GCancellable *stop, gint64 microseconds, GError **error)
{
    gint64 until = g_get_monotonic_time() + microseconds;
    GPollFD cancelled = {.fd = -1};
    gboolean polling = microseconds > 0 && g_cancellable_make_pollfd(stop, &cancelled);

    for (gint64 left = microseconds; left > 0 && !g_cancellable_is_cancelled(stop);
         left = until - g_get_monotonic_time())
        g_poll(&cancelled, 1, (gint)MIN(left / 1000 + 1, 1000));
    if (polling)
        g_cancellable_release_fd(stop);
    return check_not_stopped(stop, error);
}
