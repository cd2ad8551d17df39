/* One connection to an HTTP gateway: its hosts, its login, and the statuses that mean the same for any API.
 */
#pragma once

#include "backend/access.h"
#include "backend/backend.h"

typedef struct {
    HttpClient *http; /* has the reply */
    /* private */
    const Connection *owner;
    const Access *access;
    guint turn;
    gboolean settled; /* that host has answered the last request */
    GBytes *packed_body;
} Web;

typedef struct {
    const char *method, *path;
    const char *content_type, *accept;
    Span body;
    gboolean may_pack; /* the gateway takes a body in gzip */
    GCancellable *stop;
} WebRequest;

Web *web_new(const Connection *owner, const Access *access, guint turn);
void web_free(Web *web);

/* Goes on to the next host while none takes the connection. But the loss of a host that has answered is a
 * failure, since a scanner's id means something else on the next. So are a redirect and a refused login. */
gboolean web_begin(Web *web, const WebRequest *request, GError **error);

/* The same, but follows one redirect. The login goes only to the host that redirected. With `in_parts`, the
 * request that follows it is left open for its body. */
gboolean web_begin_and_follow(Web *web, const WebRequest *request, gboolean in_parts, GError **error);

static inline void web_turn_to_next_host(Web *web)
{
    web->turn++;
    web->settled = FALSE;
}

/* After a refused request. */
gboolean web_wants_kerberos(const Web *web);

/* Sets the error for the reply's status, by the complaint in its body. Returns FALSE. */
gboolean web_fail(Web *web, GError **error);

/* The same, for a caller that has read the body. */
gboolean web_fail_with(Web *web, const char *body, GError **error);

/* Calls `probe` on a new endpoint, and again with Kerberos if the gateway asks for that. `probe` leaves its
 * request in `web`. Any failure comes back as a final one, or as garbled where another API may be meant. */
gboolean web_reach(Endpoint *endpoint, Access *access, gboolean (*probe)(Web *web, GError **error),
                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Web, web_free)
