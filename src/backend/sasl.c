#include "backend/sasl.h"

#include "core/error.h"

static const char *const layer_names[] = {"auth", "auth-int", "auth-conf", NULL};

Sasl *sasl_new(const Address *address, const char *host, GError **error)
{
    int least;
    if (!address_choice(address, "qop", layer_names, &least, error))
        return NULL;
    g_autoptr(Sasl) sasl = g_new0(Sasl, 1);
    sasl->least = 1 << MAX(least, 0);
    sasl->layer = SASL_LAYER_NONE;
    sasl->login = kerberos_login_new(address, "hbase", host, KERBEROS_PLAIN, error);
    return sasl->login != NULL ? g_steal_pointer(&sasl) : NULL;
}

void sasl_free(Sasl *sasl)
{
    if (sasl == NULL)
        return;
    kerberos_login_free(sasl->login);
    g_free(sasl);
}

GBytes *sasl_wrap(Sasl *sasl, Span message, GError **error)
{
    gss_buffer_desc token = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0;
    OM_uint32 major =
        gss_wrap(&minor, sasl->login->context, sasl->layer == SASL_LAYER_PRIVACY, GSS_C_QOP_DEFAULT,
                 &(gss_buffer_desc){message.len, (void *)message.data}, NULL, &token);
    if (!GSS_ERROR(major))
        return kerberos_take_buffer(token);
    kerberos_fail("cannot protect a message", major, minor, error);
    return NULL;
}

GBytes *sasl_unwrap(Sasl *sasl, Span token, GError **error)
{
    gss_buffer_desc buffer = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0;
    int encrypted = FALSE;
    OM_uint32 major =
        gss_unwrap(&minor, sasl->login->context, &(gss_buffer_desc){token.len, (void *)token.data}, &buffer,
                   &encrypted, NULL);
    g_autoptr(GBytes) message = kerberos_take_buffer(buffer);
    /* Anything but "complete" also covers a token that was replayed or is out of order. */
    if (major != GSS_S_COMPLETE)
        kerberos_fail("a reply fails its integrity check", major, minor, error);
    else if (sasl->layer == SASL_LAYER_PRIVACY && !encrypted)
        ferry_set_error(error, FERRY_ERROR_GARBLED, "a reply is not encrypted, as was agreed");
    else
        return g_steal_pointer(&message);
    return NULL;
}

/* The offer, and the answer to it, are a byte of layers and three of buffer size. */
static GBytes *choose_layer(Sasl *sasl, Span challenge, GError **error)
{
    g_autoptr(GBytes) unwrapped = sasl_unwrap(sasl, challenge, error);
    if (unwrapped == NULL)
        return NULL;
    Span offer = span_of_bytes(unwrapped);
    int strongest = offer.len == 4 ? g_bit_nth_msf(offer.data[0] & 7, -1) : -1;
    if (strongest < 0) {
        ferry_set_error(error, FERRY_ERROR_GARBLED, "the server's SASL offer makes no sense");
        return NULL;
    }
    guint8 answer[] = {(guint8)(1 << strongest), 0xFF, 0xFF, 0xFF};
    if (answer[0] < sasl->least) {
        ferry_set_error(error, FERRY_ERROR_REFUSED,
                        "the server offers only qop=%s, less than the address asks for",
                        layer_names[strongest]);
        return NULL;
    }
    GBytes *token = sasl_wrap(sasl, (Span){answer, sizeof answer}, error);
    sasl->layer = answer[0];
    sasl->complete = token != NULL;
    return token;
}

GBytes *sasl_step(Sasl *sasl, Span challenge, GError **error)
{
    return sasl->login->complete ? choose_layer(sasl, challenge, error)
                                 : kerberos_login_step(sasl->login, challenge.data, challenge.len, error);
}
