/* How to get into an HTTP gateway: what its address says of TLS, proxies and logins, with the secrets read.
 */
#pragma once

#include "backend/http.h"
#include "backend/kerberos.h"

#define ACCESS_PARAMETERS                                                                                    \
    "ca", "cert", "key", "user", "password-env", "password-file", "headers-env", "headers-file", "proxy",    \
        "path", "gzip"

/* Constant once its gateway has been reached. */
typedef struct {
    const Address *address;
    gboolean tls;
    guint16 default_port;
    char *path; /* "" or "/prefix" */
    HttpOptions options;
    GPtrArray *headers, *secrets;
    gboolean negotiates; /* SPNEGO */
} Access;

Access *access_new(const Address *address, guint16 default_port, GError **error);
void access_free(Access *access);

/* "none", "basic", "headers", "certificate" or "kerberos". */
const char *access_login(const Access *access);

/* A server's words, less any secret that it has echoed. */
char *access_scrub(const Access *access, const char *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Access, access_free)
