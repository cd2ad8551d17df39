#include "backend/access.h"

#include "core/text_file.h"

#include <errno.h>
#include <unistd.h>

void access_free(Access *access)
{
    if (access == NULL)
        return;
    g_free(access->path);
    g_ptr_array_unref(access->headers);
    g_ptr_array_unref(access->secrets);
    g_free(access);
}

/* Errors name `origin`, and neither name nor value: a slip may have put a secret in either. */
static gboolean add_header(Access *access, const char *name, const char *value, const char *origin,
                           GError **error)
{
    if (!g_regex_match_simple("^[\\w!#$%&'*+.^`|~-]+\\z", name, G_REGEX_RAW, 0) ||
        !g_regex_match_simple("^[^\\x00-\\x08\\x0A-\\x1F\\x7F]+\\z", value, G_REGEX_RAW, 0))
        return fail(error, FERRY_ERROR_USAGE, "%s is not a header's name with a value of one line", origin);
    g_ptr_array_add(access->headers, g_strconcat(name, ": ", value, NULL));
    g_ptr_array_add(access->secrets, g_strdup(value));
    return TRUE;
}

static char *read_variable(const char *parameter, const char *name, GError **error)
{
    const char *value = g_getenv(name);
    if (value != NULL && *value != '\0')
        return g_strdup(value);
    ferry_set_error(error, FERRY_ERROR_USAGE,
                    "%s= takes the name of an environment variable, and the one given is not set; export it",
                    parameter);
    return NULL;
}

static GStrv read_lines(const char *parameter, const char *path, GError **error)
{
    g_autofree char *text = text_file_read(path, error);
    if (text != NULL)
        return g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);
    g_prefix_error(error, "%s=%s: ", parameter, path);
    return NULL;
}

static gboolean add_headers_of_variables(Access *access, const char *list, GError **error)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item != NULL; item++) {
        g_auto(GStrv) sides = g_strsplit(*item, ":", 2);
        if (g_strv_length(sides) != 2)
            return fail(error, FERRY_ERROR_USAGE, "headers-env= takes HEADER:VARIABLE,HEADER:VARIABLE");
        g_autofree char *value = read_variable("headers-env", g_strstrip(sides[1]), error);
        if (value == NULL ||
            !add_header(access, g_strstrip(sides[0]), g_strstrip(value), "an item of headers-env=", error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_headers_of_file(Access *access, const char *path, GError **error)
{
    g_auto(GStrv) lines = read_lines("headers-file", path, error);
    for (guint i = 0; lines != NULL && lines[i] != NULL; i++) {
        if (*g_strstrip(lines[i]) == '\0' || *lines[i] == '#')
            continue;
        g_auto(GStrv) sides = g_strsplit(lines[i], ":", 2);
        g_autofree char *origin =
            g_strdup_printf("line %u of %s, which should read 'Name: value',", i + 1, path);
        if (!add_header(access, g_strstrip(sides[0]), sides[1] != NULL ? g_strstrip(sides[1]) : "", origin,
                        error))
            return FALSE;
    }
    return lines != NULL;
}

static char *read_password(const char *variable, const char *path, GError **error)
{
    if (variable != NULL)
        return read_variable("password-env", variable, error);
    g_auto(GStrv) lines = read_lines("password-file", path, error);
    const char *password = NULL;
    guint filled = 0;
    for (guint i = 0; lines != NULL && lines[i] != NULL; i++) {
        filled += *lines[i] != '\0';
        password = *lines[i] != '\0' ? lines[i] : password;
    }
    if (lines != NULL && filled != 1)
        ferry_set_error(error, FERRY_ERROR_USAGE, "password-file=%s must hold one line, the password", path);
    return filled == 1 ? g_strdup(password) : NULL;
}

static gboolean add_basic_login(Access *access, GError **error)
{
    const char *user = address_get(access->address, "user"),
               *variable = address_get(access->address, "password-env"),
               *path = address_get(access->address, "password-file");
    if (user == NULL && variable == NULL && path == NULL)
        return TRUE;
    if (user == NULL || (variable == NULL) == (path == NULL) || strchr(user, ':') != NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "a basic login takes user=NAME, and either password-env=VARIABLE or password-file=FILE");
    char *password = read_password(variable, path, error);
    if (password == NULL)
        return FALSE;
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    g_ptr_array_add(access->headers, g_strconcat("Authorization: Basic ", encoded, NULL));
    g_ptr_array_add(access->secrets, encoded);
    g_ptr_array_add(access->secrets, password);
    return TRUE;
}

static gboolean check_tls_files(const Access *checked, GError **error)
{
    for (const char *const *key = (const char *[]){"ca", "cert", "key", NULL}; *key != NULL; key++) {
        const char *path = address_get(checked->address, *key);
        if (path != NULL && !checked->tls)
            return fail(
                error, FERRY_ERROR_USAGE,
                "%s= is for TLS; start the address with rest+https://, thrift+https:// or swebhdfs://", *key);
        if (path != NULL && access(path, R_OK) != 0)
            return fail(error, FERRY_ERROR_USAGE, "%s=%s: %s", *key, path, g_strerror(errno));
    }
    return address_get(checked->address, "qop") == NULL ||
           fail(error, FERRY_ERROR_USAGE, "qop= is for thrift://; over HTTP only TLS protects the data");
}

static char *escape_path(const char *typed)
{
    g_auto(GStrv) parts = g_strsplit(typed != NULL ? typed : "", "/", -1);
    GString *path = g_string_new(NULL);
    for (char **part = parts; *part != NULL; part++) {
        if (**part != '\0')
            g_string_append_uri_escaped(g_string_append_c(path, '/'), *part, NULL, FALSE);
    }
    return g_string_free(path, FALSE);
}

Access *access_new(const Address *address, guint16 default_port, GError **error)
{
    const char *variables = address_get(address, "headers-env"), *file = address_get(address, "headers-file");
    g_autoptr(Access) access = g_new(Access, 1);
    *access = (Access){.address = address,
                       .tls = g_str_has_suffix(address->scheme, "+https") ||
                              g_str_equal(address->scheme, "swebhdfs"),
                       .default_port = default_port,
                       .path = escape_path(address_get(address, "path")),
                       .options = {address_get(address, "ca"), address_get(address, "cert"),
                                   address_get(address, "key"), address_get(address, "proxy"), FALSE},
                       .headers = g_ptr_array_new_with_free_func(g_free),
                       .secrets = g_ptr_array_new_with_free_func(g_free),
                       .negotiates = kerberos_is_asked_for(address)};
    int gzip;
    if (!address_choice(address, "gzip", (const char *[]){"false", "true", NULL}, &gzip, error) ||
        !check_tls_files(access, error) || !add_basic_login(access, error) ||
        (variables != NULL && !add_headers_of_variables(access, variables, error)) ||
        (file != NULL && !add_headers_of_file(access, file, error)))
        return NULL;
    access->options.gzip = gzip == 1;
    return g_steal_pointer(&access);
}

const char *access_login(const Access *access)
{
    if (access->negotiates)
        return "kerberos";
    if (address_get(access->address, "user") != NULL)
        return "basic";
    if (access->headers->len > 0)
        return "headers";
    return access->options.certificate != NULL ? "certificate" : "none";
}

char *access_scrub(const Access *access, const char *text)
{
    GString *scrubbed = g_string_new(text);
    for (guint i = 0; i < access->secrets->len; i++)
        g_string_replace(scrubbed, access->secrets->pdata[i], "***", 0);
    return g_string_free(scrubbed, FALSE);
}
