#include "backend/address.h"

#include "backend/site.h"
#include "core/error.h"
#include "core/span.h"

#define EXAMPLE "thrift://host:9090/namespace:table"

void address_free(Address *address)
{
    if (address == NULL)
        return;
    g_free(address->scheme);
    g_ptr_array_unref(address->hosts);
    g_free(address->namespace_name);
    g_free(address->table_name);
    g_free(address->table);
    g_hash_table_unref(address->parameters);
    g_clear_pointer(&address->from_site, g_hash_table_unref);
    g_free(address->text);
    g_free(address->location);
    g_free(address);
}

static gboolean parse_hosts(Address *address, const char *list, GError **error)
{
    g_auto(GStrv) hosts = g_strsplit(list, ",", -1);
    for (char **host = hosts; *host != NULL; host++) {
        gboolean is_plain = **host != '\0' && strpbrk(*host, "# \t\r\n\\") == NULL;
        GSocketConnectable *parsed = is_plain ? g_network_address_parse(*host, 0, NULL) : NULL;
        if (parsed == NULL)
            return fail(error, FERRY_ERROR_USAGE,
                        "'%s' is not HOST or HOST:PORT; an address looks like " EXAMPLE, *host);
        g_ptr_array_add(address->hosts, parsed);
    }
    return hosts[0] != NULL || fail(error, FERRY_ERROR_USAGE, "the address names no host, as in " EXAMPLE);
}

char *table_name_spell(Span namespace_name, Span table_name)
{
    GString *name = g_string_new(NULL);
    if (namespace_name.len > 0 && !span_equal(namespace_name, span_of_text("default")))
        g_string_append_c(
            g_string_append_len(name, (const char *)namespace_name.data, (gssize)namespace_name.len), ':');
    return g_string_free(g_string_append_len(name, (const char *)table_name.data, (gssize)table_name.len),
                         FALSE);
}

static gboolean parse_table(Address *address, const char *path, GError **error)
{
    g_autofree char *name = g_uri_unescape_string(path, NULL);
    g_autoptr(GRegex) form = g_regex_new("^(?:(\\w+):)?(\\w[\\w.-]*)/?\\z", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (*path == '\0')
        return fail(error, FERRY_ERROR_USAGE, "the address names no table, as in " EXAMPLE);
    if (name == NULL || !g_utf8_validate(name, -1, NULL) || !g_regex_match(form, name, 0, &match))
        return fail(error, FERRY_ERROR_USAGE,
                    "'%s' is not [NAMESPACE:]TABLE; HBase allows letters, digits, '_', '-' and '.'", path);

    g_autofree char *namespace_name = g_match_info_fetch(match, 1);
    address->namespace_name = g_strdup(*namespace_name != '\0' ? namespace_name : "default");
    address->table_name = g_match_info_fetch(match, 2);
    address->table =
        table_name_spell(span_of_text(address->namespace_name), span_of_text(address->table_name));
    return TRUE;
}

/* Any '@' but that of a Kerberos name or a user's, or a parameter that is called a password. */
static gboolean has_password(const char *text)
{
    g_autoptr(GRegex) names = g_regex_new("[?&](principal|service|user)=[^&]*", G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(names, text, -1, 0, "", 0, NULL);
    return g_regex_match_simple("@|[?&]password=|[?&]proxy=[^&]*%40", rest, G_REGEX_RAW, 0);
}

static gboolean parse_parameters(Address *address, const char *query, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GUriParamsIter parameters;
    g_uri_params_iter_init(&parameters, query, -1, "&", G_URI_PARAMS_NONE);
    for (char *key, *value; g_uri_params_iter_next(&parameters, &key, &value, &failure);) {
        if (!g_hash_table_replace(address->parameters, key, value))
            return fail(error, FERRY_ERROR_USAGE, "%s gives '%s' twice; keep one", address->text, key);
    }
    return failure == NULL ||
           fail(error, FERRY_ERROR_USAGE, "what follows '?' in %s is not KEY=VALUE&KEY=VALUE", address->text);
}

/* GUri cannot parse a list of hosts, so the parts are cut out here. A table's address has no `out_path`. */
static gboolean parse(Address *address, const char *text, char **out_path, GError **error)
{
    const char *separator = strstr(text, "://");
    if (has_password(text))
        return fail(error, FERRY_ERROR_USAGE,
                    "an address takes no password, which others could read there; give ?user=NAME with "
                    "password-env=VARIABLE or password-file=FILE, and proxy=env for a proxy's");
    if (separator == NULL)
        return fail(error, FERRY_ERROR_USAGE, "'%s' is not an address such as " EXAMPLE, text);

    const char *hosts_at = separator + strlen("://");
    const char *path_at = hosts_at + strcspn(hosts_at, "/?");
    const char *query_at = path_at + strcspn(path_at, "?");
    g_autofree char *hosts = g_strndup(hosts_at, (gsize)(path_at - hosts_at));
    g_autofree char *path = g_strndup(path_at, (gsize)(query_at - path_at));
    address->scheme = g_ascii_strdown(text, separator - text);
    address->text = g_strndup(text, (gsize)(query_at - text));
    if (!parse_parameters(address, query_at + (*query_at == '?'), error))
        return FALSE;
    if (*hosts == '\0' && g_str_equal(address->scheme, "hbase")) {
        g_free(hosts);
        if ((hosts = site_complete_address(address, error)) == NULL)
            return FALSE;
    }
    if (!parse_hosts(address, hosts, error))
        return FALSE;
    if (out_path == NULL)
        return parse_table(address, path + (*path == '/'), error);
    address->text[path_at - text] = '\0';
    *out_path = g_uri_unescape_string(path, NULL);
    return *out_path != NULL ||
           fail(error, FERRY_ERROR_USAGE, "'%s' has a stray '%%'; in a URL that is spelt %%25", path);
}

Address *address_parse_with_path(const char *text, char **out_path, GError **error)
{
    g_autoptr(Address) address = g_new0(Address, 1);
    address->hosts = g_ptr_array_new_with_free_func(g_object_unref);
    address->parameters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return parse(address, text, out_path, error) ? g_steal_pointer(&address) : NULL;
}

Address *address_parse(const char *text, GError **error)
{
    return address_parse_with_path(text, NULL, error);
}

char *address_join(const char *url, const char *table)
{
    int query_at = (int)strcspn(url, "?");
    int base_len = query_at - (query_at > 2 && url[query_at - 1] == '/' && url[query_at - 3] != ':');
    return g_strdup_printf("%.*s/%s%s", base_len, url, table, url + query_at);
}

Address *address_with_table(const char *url, const char *table, GError **error)
{
    g_autofree char *whole = address_join(url, table);
    return address_parse(whole, error);
}

Address *address_of_files(const char *location)
{
    Address *address = g_new0(Address, 1);
    address->hosts = g_ptr_array_new();
    address->parameters = g_hash_table_new(g_str_hash, g_str_equal);
    address->location = g_strdup(location);
    address->text =
        g_strndup(location, strstr(location, "://") != NULL ? strcspn(location, "?") : strlen(location));
    address->table = g_path_get_basename(address->text);
    address->table_name = g_strdup(address->table);
    return address;
}

void address_set_default(Address *address, const char *key, const char *value)
{
    if (value != NULL && !g_hash_table_contains(address->parameters, key))
        g_hash_table_insert(address->parameters, g_strdup(key), g_strdup(value));
}

char *address_place(GNetworkAddress *host, guint16 default_port)
{
    const char *name = g_network_address_get_hostname(host);
    guint16 port = g_network_address_get_port(host);
    gboolean is_ipv6 = strchr(name, ':') != NULL;
    return g_strdup_printf("%s%s%s:%u", is_ipv6 ? "[" : "", name, is_ipv6 ? "]" : "",
                           port != 0 ? port : default_port);
}

gboolean address_choice(const Address *address, const char *key, const char *const *choices, int *out_index,
                        GError **error)
{
    const char *value = address_get(address, key);
    *out_index = -1;
    for (int i = 0; value != NULL && choices[i] != NULL; i++) {
        if (g_ascii_strcasecmp(value, choices[i]) == 0)
            *out_index = i;
    }
    g_autofree char *allowed = g_strjoinv(" or ", (char **)choices);
    return value == NULL || *out_index >= 0 ||
           fail(error, FERRY_ERROR_USAGE, "'%s' in the address takes %s", key, allowed);
}

gboolean address_check_parameters(const Address *address, const char *const *known, GError **error)
{
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(address->parameters, NULL);
    for (const char **key = keys; *key != NULL; key++) {
        if (!g_strv_contains(known, *key)) {
            g_autofree char *all = g_strjoinv(", ", (char **)known);
            return fail(error, FERRY_ERROR_USAGE, "the address has an unknown parameter '%s'; it takes %s",
                        *key, all);
        }
    }
    return TRUE;
}
