/* The back ends by scheme, and the address to suggest where a port speaks another one. */
#include "backend/native/native.h"
#include "backend/rest/rest.h"
#include "backend/thrift/thrift.h"

#define GUESSING_TIME (6 * G_TIME_SPAN_SECOND)

static const Backend *const backends[] = {&thrift2_backend, &rest_backend, &native_backend};

static const Backend *backend_find(const char *scheme, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    g_autofree char *kind = g_strndup(scheme, strcspn(scheme, "+"));
    for (gsize i = 0; i < G_N_ELEMENTS(backends); i++) {
        if (g_str_equal(backends[i]->scheme, kind))
            return backends[i];
        g_string_append_printf(known, "%s://, ", backends[i]->scheme);
    }
    ferry_set_error(error, FERRY_ERROR_USAGE,
                    "addresses starting %s:// are not supported; use %sthrift+http://, thrift+https:// or "
                    "rest+https://",
                    scheme, known->str);
    return NULL;
}

void endpoint_clear(Endpoint *endpoint)
{
    if (endpoint->detail != NULL)
        endpoint->free_detail(g_steal_pointer(&endpoint->detail));
}

static gboolean reach(Endpoint *endpoint, GError **error)
{
    endpoint->backend = backend_find(endpoint->address->scheme, error);
    return endpoint->backend != NULL && endpoint->backend->reach(endpoint, error);
}

typedef enum {
    OVER_SOCKET,
    OVER_HTTP,
    OVER_HTTPS,
} Carrier;

/* A Thrift socket comes first: an old one would take the first bytes of HTTP for the length of a buffer to
 * allocate. */
static const struct {
    const char *scheme;
    Carrier carrier;
} guesses[] = {
    {"thrift", OVER_SOCKET},    {"rest", OVER_HTTP},          {"thrift+http", OVER_HTTP},
    {"rest+https", OVER_HTTPS}, {"thrift+https", OVER_HTTPS}, {"hbase", OVER_SOCKET},
    {"hbase+rpc", OVER_SOCKET},
};

/* A login or a certificate stands before the API, and so hides which one it is. */
static char *suggest_each_api(const Address *typed, Carrier carrier, const char *place)
{
    GString *advice = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(guesses); i++) {
        if (guesses[i].carrier == carrier && !g_str_equal(guesses[i].scheme, typed->scheme))
            g_string_append_printf(advice, "%s %s://%s/%s", advice->len == 0 ? "try" : ", or",
                                   guesses[i].scheme, place, typed->table);
    }
    return g_string_free(advice, FALSE);
}

/* Tries the same port in other ways, with no login. */
static char *suggest_address(const Endpoint *failed)
{
    const Address *typed = failed->address;
    g_autofree char *place = address_place(typed->hosts->pdata[0], failed->backend->default_port);
    gint64 deadline = g_get_monotonic_time() + GUESSING_TIME;
    for (gsize i = 0; i < G_N_ELEMENTS(guesses) && address_get(typed, "proxy") == NULL; i++) {
        g_autofree char *text = g_strdup_printf("%s://%s/%s", guesses[i].scheme, place, typed->table);
        g_autoptr(Address) address = address_parse(text, NULL);
        g_autoptr(GError) failure = NULL;
        if (address == NULL || g_str_equal(address->scheme, typed->scheme))
            continue;
        if (guesses[i].carrier == OVER_HTTPS)
            address_set_default(address, "ca", address_get(typed, "ca"));
        gint64 timeout = MAX((deadline - g_get_monotonic_time()) / 2, 100 * G_TIME_SPAN_MILLISECOND);
        g_auto(Endpoint) guess = {.address = address, .timeout = timeout, .stop = failed->stop};
        if (reach(&guess, &failure))
            return g_strdup_printf("this port answers as %s; use that address", text);
        if (error_is(failure, FERRY_ERROR_REFUSED) && guesses[i].carrier != OVER_SOCKET)
            return suggest_each_api(typed, guesses[i].carrier, place);
    }
    return g_strdup_printf("check that the port is a gateway's: Thrift's is %d and REST's %d by default",
                           THRIFT_PORT, REST_PORT);
}

gboolean endpoint_reach(Endpoint *endpoint, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (reach(endpoint, &failure))
        return TRUE;
    /* Something listens there, but speaks another language. */
    g_autofree char *advice = error_is(failure, FERRY_ERROR_GARBLED) ? suggest_address(endpoint) : NULL;
    if (advice != NULL)
        return fail(error, FERRY_ERROR_REFUSED, "%s; %s", failure->message, advice);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
