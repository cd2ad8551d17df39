/* The client of SASL's GSSAPI mechanism (RFC 4752). The caller carries its tokens. Cyrus SASL would hold the
 * server to the buffer size that it offers, which HBase's gateways exceed. */
#pragma once

#include "backend/kerberos.h"
#include "core/span.h"

/* The RFC's bits. */
typedef enum {
    SASL_LAYER_NONE = 1,
    SASL_LAYER_INTEGRITY = 2,
    SASL_LAYER_PRIVACY = 4,
} SaslLayer;

typedef struct {
    gboolean complete; /* once the last answer has been sent */
    SaslLayer layer;   /* the strongest that the server offers */
    /* private */
    KerberosLogin *login;
    SaslLayer least;
} Sasl;

Sasl *sasl_new(const Address *address, const char *host, GError **error);
void sasl_free(Sasl *sasl);

/* Answers the server's token; the first challenge is empty. */
GBytes *sasl_step(Sasl *sasl, Span challenge, GError **error);

/* For the messages after the handshake, unless the layer is none. */
GBytes *sasl_wrap(Sasl *sasl, Span message, GError **error);
GBytes *sasl_unwrap(Sasl *sasl, Span token, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sasl, sasl_free)
