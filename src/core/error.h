/* The one error domain. A code says what the caller can do next, not where the trouble arose. */
#pragma once

#include <gio/gio.h>

#define FERRY_ERROR (ferry_error_quark())

typedef enum {
    FERRY_ERROR_USAGE,       /* the command line or the configuration is wrong */
    FERRY_ERROR_REFUSED,     /* going on would be unsafe */
    FERRY_ERROR_FAILED,      /* trying again will not help */
    FERRY_ERROR_DOUBTFUL,    /* so the server says, as it also does while its cluster is down */
    FERRY_ERROR_UNREADY,     /* the table is disabled, or it or its namespace is halfway through creation */
    FERRY_ERROR_UNSUPPORTED, /* the server lacks this call */
    FERRY_ERROR_TRANSIENT,   /* a lost connection or scanner, a region on the move */
    FERRY_ERROR_TIMEOUT,
    FERRY_ERROR_BUSY,     /* the server asks us to slow down */
    FERRY_ERROR_GARBLED,  /* the reply makes no sense */
    FERRY_ERROR_REJECTED, /* the server turns down something in this very request */
    FERRY_ERROR_STOPPED,  /* the job was cancelled */
} FerryError;

GQuark ferry_error_quark(void);

void ferry_set_error(GError **error, FerryError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets the error and yields FALSE, for `return fail(...)`. A macro, so that analysers see the FALSE. */
#define fail(error, code, ...) (ferry_set_error(error, code, __VA_ARGS__), FALSE)

static inline gboolean error_is(const GError *error, FerryError code)
{
    return g_error_matches(error, FERRY_ERROR, (gint)code);
}

/* For a mistyped name: suggests `nearest`, or gives `advice` if that is NULL. Returns FALSE. */
gboolean fail_unknown(const char *what, const char *typed, const char *nearest, const char *advice,
                      GError **error);

gboolean check_not_stopped(GCancellable *stop, GError **error);

/* Sleeps, but fails with FERRY_ERROR_STOPPED as soon as `stop` is cancelled. */
gboolean sleep_unless_stopped(GCancellable *stop, gint64 microseconds, GError **error);
