#include "backend/kerberos.h"

#include "core/error.h"

#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <krb5.h>
#include <stdlib.h>

enum {
    LONGEST_RENEWAL_PAUSE_SECONDS = 60,
};

/* Logins share their ticket cache, and one that refills it would empty it under another. */
G_LOCK_DEFINE_STATIC(tickets);

gboolean kerberos_is_asked_for(const Address *address)
{
    for (const char *const *key = (const char *[]){KERBEROS_PARAMETERS, NULL}; *key != NULL; key++) {
        if (address_get(address, *key) != NULL)
            return TRUE;
    }
    return FALSE;
}

static void release_buffer(gpointer data)
{
    OM_uint32 minor;
    gss_release_buffer(&minor, data);
    g_free(data);
}

GBytes *kerberos_take_buffer(gss_buffer_desc buffer)
{
    return g_bytes_new_with_free_func(buffer.value, buffer.length, release_buffer,
                                      g_memdup2(&buffer, sizeof buffer));
}

gboolean kerberos_fail(const char *doing, OM_uint32 major, OM_uint32 minor, GError **error)
{
    gss_buffer_desc text = GSS_C_EMPTY_BUFFER;
    OM_uint32 ignored, more = 0;
    gss_display_status(&ignored, minor != 0 ? minor : major, minor != 0 ? GSS_C_MECH_CODE : GSS_C_GSS_CODE,
                       GSS_C_NO_OID, &more, &text);
    ferry_set_error(error, FERRY_ERROR_TRANSIENT, "%s: %.*s", doing, (int)text.length,
                    text.value != NULL ? (const char *)text.value : "");
    gss_release_buffer(&ignored, &text);
    return FALSE;
}

static void renew(krb5_context context, krb5_ccache cache, krb5_principal client)
{
    krb5_creds renewed = {0};
    krb5_ccache fresh = NULL;
    if (krb5_get_renewed_creds(context, &renewed, client, cache, NULL) != 0)
        return;
    /* Moving a whole cache into place spares other readers an empty one. */
    if (krb5_cc_new_unique(context, "MEMORY", NULL, &fresh) == 0 &&
        (krb5_cc_initialize(context, fresh, client) != 0 ||
         krb5_cc_store_cred(context, fresh, &renewed) != 0 || krb5_cc_move(context, fresh, cache) != 0))
        krb5_cc_destroy(context, fresh);
    krb5_free_cred_contents(context, &renewed);
}

/* Renews the cache's ticket-granting ticket once it is half spent. Gives the seconds until the next look. */
static gint64 renew_if_due(krb5_context context, krb5_ccache cache)
{
    gint64 pause = LONGEST_RENEWAL_PAUSE_SECONDS;
    krb5_creds wanted = {0}, found = {0};
    if (krb5_cc_get_principal(context, cache, &wanted.client) != 0)
        return pause;
    const krb5_data *realm = &wanted.client->realm;
    if (krb5_build_principal_ext(context, &wanted.server, realm->length, realm->data, KRB5_TGS_NAME_SIZE,
                                 KRB5_TGS_NAME, realm->length, realm->data, 0) == 0 &&
        krb5_cc_retrieve_cred(context, cache, 0, &wanted, &found) == 0) {
        gint64 start = (guint32)MAX(found.times.starttime, found.times.authtime),
               end = (guint32)found.times.endtime, now = g_get_real_time() / G_USEC_PER_SEC;
        if (now >= (start + end) / 2 && now < end && (guint32)found.times.renew_till > end)
            renew(context, cache, wanted.client);
        pause = CLAMP((end - start) / 8, 1, pause);
        krb5_free_cred_contents(context, &found);
    }
    krb5_free_cred_contents(context, &wanted);
    return pause;
}

static gint64 renew_default_cache(void)
{
    gint64 pause = LONGEST_RENEWAL_PAUSE_SECONDS;
    krb5_context context = NULL;
    krb5_ccache cache = NULL;
    if (krb5_init_context(&context) != 0)
        return pause;
    if (krb5_cc_default(context, &cache) == 0) {
        pause = renew_if_due(context, cache);
        krb5_cc_close(context, cache);
    }
    krb5_free_context(context);
    return pause;
}

/* An open connection outlives its ticket, so without this the next one, days later, would find none. */
static gpointer renew_for_ever(G_GNUC_UNUSED gpointer unused)
{
    for (;;) {
        G_LOCK(tickets);
        gint64 pause = renew_default_cache();
        G_UNLOCK(tickets);
        g_usleep((gulong)pause * G_USEC_PER_SEC);
    }
    return NULL;
}

/* The libraries' destructors must not run under a renewal. */
static void stop_renewing(void)
{
    G_LOCK(tickets);
}

static gpointer start_renewing(G_GNUC_UNUSED gpointer unused)
{
    g_thread_unref(g_thread_new("kerberos", renew_for_ever, NULL));
    (void)atexit(stop_renewing);
    return NULL;
}

static OM_uint32 import_name(OM_uint32 *minor, const char *text, gss_OID type, gss_name_t *out_name)
{
    return gss_import_name(minor, &(gss_buffer_desc){strlen(text), (void *)text}, type, out_name);
}

static gss_OID_desc mechanism_id(KerberosMechanism mechanism)
{
    return mechanism == KERBEROS_SPNEGO ? (gss_OID_desc){6, "\x2b\x06\x01\x05\x05\x02"} : *gss_mech_krb5;
}

/* With a keytab the library fetches a new ticket whenever the last is half spent, into a cache of our own. */
static gboolean acquire(const Address *address, KerberosMechanism mechanism, gss_cred_id_t *out_credentials,
                        GError **error)
{
    const char *keytab = address_get(address, "keytab"), *principal = address_get(address, "principal");
    g_autofree char *cache = g_strconcat("MEMORY:hbferry ", keytab, " ", principal, NULL);
    gss_key_value_element_desc places[] = {{"client_keytab", keytab}, {"ccache", cache}};
    gss_key_value_set_desc store = {G_N_ELEMENTS(places), places};
    gss_OID_desc id = mechanism_id(mechanism);
    gss_name_t name = GSS_C_NO_NAME;
    OM_uint32 minor = 0, ignored, seconds_left = 0;
    OM_uint32 major = principal != NULL ? import_name(&minor, principal, GSS_C_NT_USER_NAME, &name) : 0;
    G_LOCK(tickets);
    if (!GSS_ERROR(major))
        major = gss_acquire_cred_from(&minor, name, GSS_C_INDEFINITE, &(gss_OID_set_desc){1, &id},
                                      GSS_C_INITIATE, keytab != NULL ? &store : GSS_C_NO_CRED_STORE,
                                      out_credentials, NULL, &seconds_left);
    G_UNLOCK(tickets);
    gss_release_name(&ignored, &name);
    if (!GSS_ERROR(major))
        return TRUE;
    g_autofree char *doing =
        keytab != NULL
            ? g_strdup_printf("no Kerberos login from the keytab %s; check it with 'klist -k'", keytab)
            : g_strdup("no valid Kerberos ticket; run kinit, or add ?keytab=FILE to the address");
    return kerberos_fail(doing, major, minor, error);
}

gboolean kerberos_has_ticket(const Address *address)
{
    g_autoptr(KerberosLogin) login = g_new0(KerberosLogin, 1);
    return acquire(address, KERBEROS_PLAIN, &login->credentials, NULL);
}

KerberosLogin *kerberos_login_new(const Address *address, const char *service, const char *host,
                                  KerberosMechanism mechanism, GError **error)
{
    static GOnce renewing = G_ONCE_INIT;
    g_autoptr(KerberosLogin) login = g_new0(KerberosLogin, 1);
    const char *named = address_get(address, "service");
    login->mechanism = mechanism;
    /* SPNEGO would hide why there is no ticket. */
    if (!acquire(address, KERBEROS_PLAIN, &login->credentials, error))
        return NULL;
    OM_uint32 minor = 0;
    if (mechanism == KERBEROS_SPNEGO) {
        gss_release_cred(&minor, &login->credentials);
        if (!acquire(address, mechanism, &login->credentials, error))
            return NULL;
    }
    if (address_get(address, "keytab") == NULL)
        g_once(&renewing, start_renewing, NULL);

    gboolean is_whole = named != NULL && strpbrk(named, "/@") != NULL;
    g_autofree char *name =
        is_whole ? g_strdup(named) : g_strconcat(named != NULL ? named : service, "@", host, NULL);
    OM_uint32 major = import_name(&minor, name, is_whole ? GSS_C_NT_USER_NAME : GSS_C_NT_HOSTBASED_SERVICE,
                                  &login->service);
    if (GSS_ERROR(major)) {
        kerberos_fail("service= is no Kerberos name", major, minor, error);
        return NULL;
    }
    return g_steal_pointer(&login);
}

void kerberos_login_free(KerberosLogin *login)
{
    OM_uint32 minor;
    if (login == NULL)
        return;
    if (login->context != GSS_C_NO_CONTEXT)
        gss_delete_sec_context(&minor, &login->context, GSS_C_NO_BUFFER);
    gss_release_name(&minor, &login->service);
    gss_release_cred(&minor, &login->credentials);
    g_free(login);
}

GBytes *kerberos_login_step(KerberosLogin *login, gconstpointer challenge, gsize len, GError **error)
{
    gss_OID_desc id = mechanism_id(login->mechanism);
    gss_buffer_desc token = GSS_C_EMPTY_BUFFER;
    OM_uint32 minor = 0;
    G_LOCK(tickets);
    OM_uint32 major = gss_init_sec_context(
        &minor, login->credentials, &login->context, login->service, &id,
        GSS_C_MUTUAL_FLAG | GSS_C_SEQUENCE_FLAG | GSS_C_REPLAY_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG, 0,
        GSS_C_NO_CHANNEL_BINDINGS, &(gss_buffer_desc){len, (void *)challenge}, NULL, &token, NULL, NULL);
    G_UNLOCK(tickets);
    g_autoptr(GBytes) answer = kerberos_take_buffer(token);
    login->complete = major == GSS_S_COMPLETE;
    if (!GSS_ERROR(major))
        return g_steal_pointer(&answer);
    kerberos_fail("the Kerberos login failed; name the host as its principal does, or give service=", major,
                  minor, error);
    return NULL;
}
