/* Kerberos logins, from the ticket cache or a keytab, kept fresh for as long as the process runs. */
#pragma once

#include "backend/address.h"

#include <gssapi/gssapi.h>

/* The address parameters that are read here and in sasl.h. */
#define KERBEROS_PARAMETERS "keytab", "principal", "service", "qop"

typedef enum {
    KERBEROS_PLAIN,
    KERBEROS_SPNEGO,
} KerberosMechanism;

/* One login to one service. */
typedef struct {
    gss_ctx_id_t context;
    gboolean complete;
    /* private */
    KerberosMechanism mechanism;
    gss_cred_id_t credentials;
    gss_name_t service;
} KerberosLogin;

/* Whether the address gives any of the parameters above. */
gboolean kerberos_is_asked_for(const Address *address);
gboolean kerberos_has_ticket(const Address *address);

/* `service` counts unless the address names another. Failures are transient: a later kinit may mend them. */
KerberosLogin *kerberos_login_new(const Address *address, const char *service, const char *host,
                                  KerberosMechanism mechanism, GError **error);
void kerberos_login_free(KerberosLogin *login);

/* Answers the server's token; the first challenge is empty. */
GBytes *kerberos_login_step(KerberosLogin *login, gconstpointer challenge, gsize len, GError **error);

/* Sets the error for a GSSAPI status. Returns FALSE. */
gboolean kerberos_fail(const char *doing, OM_uint32 major, OM_uint32 minor, GError **error);

/* Takes over a buffer that GSSAPI filled. */
GBytes *kerberos_take_buffer(gss_buffer_desc buffer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(KerberosLogin, kerberos_login_free)
