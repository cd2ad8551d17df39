#include "backend/site.h"

#include "core/error.h"
#include "core/text_file.h"

enum {
    MOST_SUBSTITUTIONS = 20, /* as in Hadoop */
};

typedef struct {
    GHashTable *settings;
    GString *name, *value;
} Reader;

static void take_text(GMarkupParseContext *context, const char *text, gsize len, gpointer data,
                      G_GNUC_UNUSED GError **error)
{
    const Reader *reader = data;
    const char *element = g_markup_parse_context_get_element(context);
    if (g_strcmp0(element, "name") == 0 || g_strcmp0(element, "value") == 0)
        g_string_append_len(*element == 'n' ? reader->name : reader->value, text, (gssize)len);
}

static void end_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *element, gpointer data,
                        G_GNUC_UNUSED GError **error)
{
    const Reader *reader = data;
    if (!g_str_equal(element, "property"))
        return;
    if (*g_strstrip(reader->value->str) != '\0')
        g_hash_table_insert(reader->settings, g_strdup(g_strstrip(reader->name->str)),
                            g_strdup(reader->value->str));
    g_string_truncate(reader->name, 0);
    g_string_truncate(reader->value, 0);
}

static gboolean read_settings(const char *path, GHashTable *settings, GError **error)
{
    static const GMarkupParser parser = {.end_element = end_element, .text = take_text};
    g_autofree char *text = text_file_read(path, error);
    g_autoptr(GString) name = g_string_new(NULL), value = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;
    Reader reader = {settings, name, value};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    return text != NULL && ((g_markup_parse_context_parse(context, text, -1, &failure) &&
                             g_markup_parse_context_end_parse(context, &failure)) ||
                            fail(error, FERRY_ERROR_USAGE, "%s", failure->message));
}

/* With ${OTHER.KEY} and ${env.VARIABLE} filled in where they are known. */
static char *look_up(GHashTable *settings, const char *key, const char *fallback)
{
    const char *found = g_hash_table_lookup(settings, key);
    GString *value = g_string_new(found != NULL ? found : fallback);
    for (int i = 0; i < MOST_SUBSTITUTIONS; i++) {
        const char *open = strstr(value->str, "${"), *close = open != NULL ? strchr(open, '}') : NULL;
        if (close == NULL)
            break;
        g_autofree char *name = g_strndup(open + 2, (gsize)(close - open) - 2);
        const char *filling = g_str_has_prefix(name, "env.") ? g_getenv(name + strlen("env."))
                                                             : g_hash_table_lookup(settings, name);
        if (filling == NULL)
            break;
        gssize at = open - value->str;
        g_string_insert(g_string_erase(value, at, close + 1 - open), at, filling);
    }
    return g_string_free(value, FALSE);
}

static void suggest(Address *address, char *key, const char *value)
{
    g_hash_table_insert(address->from_site, key, g_strdup(value));
}

static void suggest_login(Address *address, GHashTable *settings)
{
    g_autofree char *login = look_up(settings, "hbase.security.authentication", "simple");
    g_autofree char *principal = look_up(settings, "hbase.regionserver.kerberos.principal", "hbase");
    g_autofree char *protection = look_up(settings, "hbase.rpc.protection", "authentication");
    if (g_ascii_strcasecmp(login, "kerberos") != 0)
        return;
    principal[strcspn(principal, "/@")] = '\0';
    suggest(address, "service", principal);
    if (strstr(protection, "authentication") == NULL)
        suggest(address, "qop", strstr(protection, "integrity") != NULL ? "auth-int" : "auth-conf");
}

static char *list_hosts(GHashTable *settings, const char *key, const char *port, GError **error)
{
    g_autofree char *list = look_up(settings, key, "");
    g_auto(GStrv) hosts = g_strsplit_set(list, ", \t\r\n", -1);
    g_autoptr(GString) places = g_string_new(NULL);
    for (char **host = hosts; *host != NULL; host++) {
        gboolean has_port = strchr(*host, ':') != NULL && !g_str_has_suffix(*host, "]");
        if (**host != '\0')
            g_string_append_printf(places, "%s%s%s%s", places->len > 0 ? "," : "", *host, has_port ? "" : ":",
                                   has_port ? "" : port);
    }
    if (places->len > 0 && strchr(places->str, '$') == NULL)
        return g_string_free(g_steal_pointer(&places), FALSE);
    ferry_set_error(error, FERRY_ERROR_USAGE,
                    "it does not spell out %s; name the hosts, as in hbase://zk1,zk2/table", key);
    return NULL;
}

static char *complete(Address *address, GHashTable *settings, GError **error)
{
    g_autofree char *registry = look_up(settings, "hbase.client.registry.impl", "");
    gboolean by_masters = g_str_has_suffix(registry, "MasterRegistry");
    address->from_site = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    suggest_login(address, settings);
    if (by_masters || g_str_has_suffix(registry, "RpcConnectionRegistry")) {
        g_autofree char *port = look_up(settings, "hbase.master.port", "16000");
        gboolean has_bootstrap = g_hash_table_contains(settings, "hbase.client.bootstrap.servers");
        g_free(address->scheme);
        address->scheme = g_strdup("hbase+rpc");
        return list_hosts(settings,
                          has_bootstrap && !by_masters ? "hbase.client.bootstrap.servers" : "hbase.masters",
                          port, error);
    }
    g_autofree char *port = look_up(settings, "hbase.zookeeper.property.clientPort", "2181");
    g_autofree char *parent = look_up(settings, "zookeeper.znode.parent", "/hbase");
    suggest(address, "znode", parent);
    return list_hosts(settings, "hbase.zookeeper.quorum", port, error);
}

char *site_complete_address(Address *address, GError **error)
{
    const char *folder = g_getenv("HBASE_CONF_DIR");
    if (folder == NULL || *folder == '\0') {
        ferry_set_error(
            error, FERRY_ERROR_USAGE,
            "the address names no host; write hbase://zk1,zk2/table, or set HBASE_CONF_DIR to the "
            "folder of the cluster's hbase-site.xml");
        return NULL;
    }
    g_autofree char *path = g_build_filename(folder, "hbase-site.xml", NULL);
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    char *hosts = read_settings(path, settings, error) ? complete(address, settings, error) : NULL;
    if (hosts == NULL)
        g_prefix_error(error, "%s, by HBASE_CONF_DIR: ", path);
    return hosts;
}
