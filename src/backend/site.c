#include "backend/site.h"

#include "core/error.h"
#include "core/text_file.h"

#define FOLDER_VARIABLE "HBASE_CONF_DIR"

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
    if (g_regex_match_simple("^[\\w.,:\\[\\]-]+\\z", places->str, G_REGEX_RAW, 0))
        return g_string_free(g_steal_pointer(&places), FALSE);
    ferry_set_error(
        error, FERRY_ERROR_USAGE,
        "no hosts are known as %s; name them, as in hbase://zk1,zk2/table, or set " FOLDER_VARIABLE
        " to the folder of an hbase-site.xml that does",
        key);
    return NULL;
}

static char *list_quorum(GHashTable *settings, GError **error)
{
    g_autofree char *port = look_up(settings, PORT_KEY, "2181");
    return list_hosts(settings, QUORUM_KEY, port, error);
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
    g_autofree char *parent = look_up(settings, PARENT_KEY, "/hbase");
    suggest(address, "znode", parent);
    return list_quorum(settings, error);
}

gboolean site_is_named(void)
{
    const char *folder = g_getenv(FOLDER_VARIABLE);
    return folder != NULL && *folder != '\0';
}

/* Empty where no folder is named. */
static GHashTable *load_settings(GError **error)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *path =
        site_is_named() ? g_build_filename(g_getenv(FOLDER_VARIABLE), "hbase-site.xml", NULL) : NULL;
    if (path == NULL || read_settings(path, settings, error))
        return g_steal_pointer(&settings);
    g_prefix_error(error, "%s, by " FOLDER_VARIABLE ": ", path);
    return NULL;
}

char *site_complete_address(Address *address, GError **error)
{
    g_autoptr(GHashTable) settings = load_settings(error);
    return settings != NULL ? complete(address, settings, error) : NULL;
}

char *site_cluster_url(const char *quorum, const char *port, const char *parent, GError **error)
{
    const char *const given[][2] = {{QUORUM_KEY, quorum}, {PORT_KEY, port}, {PARENT_KEY, parent}};
    g_autoptr(GHashTable) settings = load_settings(error);
    if (settings == NULL)
        return NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(given); i++) {
        if (given[i][1] != NULL)
            g_hash_table_insert(settings, g_strdup(given[i][0]), g_strdup(given[i][1]));
    }
    g_autofree char *hosts = list_quorum(settings, error), *node = look_up(settings, PARENT_KEY, "/hbase");
    g_autofree char *escaped = g_uri_escape_string(node, "/", FALSE);
    return hosts != NULL ? g_strdup_printf("hbase://%s?znode=%s", hosts, escaped) : NULL;
}
