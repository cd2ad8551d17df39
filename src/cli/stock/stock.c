/* Takes a stock command line apart, and puts hbferry's together. */
#include "backend/site.h"
#include "cli/stock/translation.h"

#include <stdio.h>

/* Keys that decide which cells a tool reads or writes, or where. One that its translation has not taken is an
 * error. They come first, since some lie among the harmless ones. */
static const char *const decisive_keys[] = {
    "hbase.mapreduce.scan.",
    "hbase.mapreduce.include.",
    "hbase.mapreduce.input",
    "hbase.mapred.output",
    "hbase.export.visibility.",
    "hbase.client.rpc.codec",
    "hbase.client.default.rpc.codec",
    "hbase.client.bootstrap.servers",
    "hbase.client.registry.",
    "hbase.client.zookeeper.",
    "hbase.zookeeper.",
    "zookeeper.znode.",
    "fs.default",
    "mapreduce.input.pathFilter.",
    "mapred.input.pathFilter.",
    "verifyrep.",
    NULL,
};

/* Keys that only tune Hadoop, or the way of HBase's client. */
static const char *const harmless_keys[] = {
    "mapreduce.",
    "mapred.",
    "yarn.",
    "io.",
    "ipc.",
    "dfs.",
    "fs.",
    "hadoop.",
    "tmpjars",
    "zookeeper.",
    "hbase.client.",
    "hbase.rpc.",
    "hbase.ipc.",
    "hbase.export.scanner.",
    "hbase.mapreduce.scan.cachedrows",
    "hbase.mapreduce.scan.cacheblocks",
    "hbase.mapreduce.scan.batchsize",
    "hbase.mapreduce.tableinput.",
    "hbase.mapreduce.tif.",
    "hbase.regionserver.lease.",
    "hbase.mapreduce.bulkload.max.",
    "hbase.bulkload.retries.",
    "hbase.loadincremental.threads.",
    "import.wal.durability",
    "import.bulk.hasLargeResult",
    "hbase.import.version",
    "importtsv.log.bad.lines",
    "attributes.seperator",
    "create.table",
    "no.strict",
    NULL,
};

const StockTool *stock_find(const char *name)
{
    for (const StockTool *tool = stock_tools; tool->name != NULL; tool++) {
        if (g_str_equal(name + (g_str_has_prefix(name, tool->package) ? strlen(tool->package) : 0),
                        tool->name))
            return tool;
    }
    return NULL;
}

void stock_print_help(const StockTool *tool)
{
    printf(
        "Usage: hbferry %s [--cluster URL] [-DKEY=VALUE...] %s\n\n"
        "Takes the arguments of HBase's own %s, prints the hbferry command that does the same, and runs it.\n"
        "That command's options can be added. Without --cluster, the configuration file's 'cluster' "
        "counts,\nor else HBASE_CONF_DIR.\n",
        tool->name, tool->usage, tool->name);
    for (const char *const *flag = tool->flags; *flag != NULL; flag++)
        printf("%s--%s%s", flag == tool->flags ? "\nFlags: " : " ", *flag, flag[1] == NULL ? "\n" : "");
}

char *stock_spell(char **translated)
{
    GString *line = g_string_new("running: hbferry");
    for (char **word = translated; *word != NULL; word++) {
        gboolean is_plain = g_regex_match_simple("^[\\w@%+=:,./-]+\\z", *word, G_REGEX_RAW, 0);
        g_autofree char *quoted = g_shell_quote(*word);
        g_string_append_printf(line, " %s", is_plain ? *word : quoted);
    }
    return g_string_free(line, FALSE);
}

void line_fail(Translation *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (line->error == NULL)
        line->error = g_error_new_valist(FERRY_ERROR, FERRY_ERROR_USAGE, format, arguments);
    va_end(arguments);
}

const char *line_argument(const Translation *line, guint index)
{
    return index < line->arguments->len ? line->arguments->pdata[index] : NULL;
}

static const char *take_from(Translation *line, GHashTable *table, const char *name)
{
    char *value = g_strdup(g_hash_table_lookup(table, name));
    g_hash_table_remove(table, name);
    g_ptr_array_add(line->taken, value);
    return value;
}

const char *line_key(Translation *line, const char *key)
{
    return take_from(line, line->keys, key);
}

const char *line_flag(Translation *line, const char *name)
{
    return take_from(line, line->flags, name);
}

gboolean line_truth(Translation *line, const char *key, gboolean fallback)
{
    const char *value = line_key(line, key);
    if (value != NULL && g_ascii_strcasecmp(value, "true") != 0 && g_ascii_strcasecmp(value, "false") != 0)
        line_fail(line, "-D%s takes true or false", key);
    return value != NULL ? g_ascii_strcasecmp(value, "true") == 0 : fallback;
}

gboolean line_is_overridden(const Translation *line, const char *name)
{
    for (guint i = 0; i < line->own->len; i++) {
        const char *word = (const char *)line->own->pdata[i] + strlen("--");
        if (g_str_has_prefix(word, name) && (word[strlen(name)] == '=' || word[strlen(name)] == '\0'))
            return TRUE;
    }
    return FALSE;
}

void line_option(Translation *line, const char *name, const char *value)
{
    if (value != NULL && *value != '\0' && !line_is_overridden(line, name))
        g_ptr_array_add(line->options, g_strdup_printf("--%s=%s", name, value));
}

void line_switch(Translation *line, const char *name)
{
    g_ptr_array_add(line->options, g_strconcat("--", name, NULL));
}

void line_number_option(Translation *line, const char *name, const char *number)
{
    if (number != NULL && !g_ascii_string_to_signed(number, 10, 0, G_MAXINT64, NULL, NULL))
        line_fail(line, "'%s' stands where %s takes a whole number, for --%s", number, line->tool->name,
                  name);
    line_option(line, name, number);
}

/* HBase takes a lone backslash as itself. It misreads lower-case digits and wide characters. */
void line_row_option(Translation *line, const char *name, const char *key)
{
    if (key == NULL)
        return;
    if (!g_str_is_ascii(key) || g_regex_match_simple("\\\\x(?![0-9A-F]{2})", key, G_REGEX_RAW, 0))
        line_fail(line, "%s would misread the key '%s'; write each special byte as \\xNN, in upper case",
                  line->tool->name, key);
    g_autoptr(GRegex) lone = g_regex_new("\\\\(?!x)", G_REGEX_RAW, 0, NULL);
    g_autofree char *escaped = g_regex_replace_literal(lone, key, -1, 0, "\\x5C", 0, NULL);
    line_option(line, name, escaped);
}

void line_place(Translation *line, const char *word)
{
    g_ptr_array_add(line->places, g_strdup(word));
}

static void add_table(Translation *line, const char *cluster, const char *table)
{
    if (!g_regex_match_simple("^(\\w+:)?\\w[\\w.-]*\\z", table, 0, 0))
        line_fail(line, "'%s' stands where %s takes a table; usage: %s", table, line->tool->name,
                  line->tool->usage);
    if (strstr(cluster, "://") == NULL) {
        g_ptr_array_add(line->places, g_strconcat(cluster, ":", table, NULL));
        return;
    }
    /* Before it is printed, since it might hold a password. */
    address_free(line->error == NULL ? address_with_table(cluster, table, &line->error) : NULL);
    g_ptr_array_add(line->places, address_join(cluster, table));
}

void line_table(Translation *line, const char *table)
{
    if (line->cluster == NULL)
        line_fail(line,
                  "say which cluster: add --cluster thrift://HOST:9090, set cluster= under [defaults] in "
                  "the configuration file, or set HBASE_CONF_DIR");
    else
        add_table(line, line->cluster, table);
}

/* HBase's two forms: QUORUM:PORT:PARENT, and hbase+zk://QUORUM/PARENT. */
static char *url_of_peer(Translation *line, const char *peer)
{
    g_auto(GStrv) key = g_regex_split_simple("^([^/]+):(\\d+):(/.*)\\z", peer, G_REGEX_RAW, 0);
    g_auto(GStrv) uri = g_regex_split_simple("^hbase\\+zk://([^/?]+)(/[^?]+)\\z", peer, G_REGEX_RAW, 0);
    if (line->error != NULL)
        return NULL;
    if (g_strv_length(key) > 3)
        return site_cluster_url(key[1], key[2], key[3], &line->error);
    if (g_strv_length(uri) > 2)
        return site_cluster_url(uri[1], "2181", uri[2], &line->error);
    if (strstr(peer, "://") != NULL || strchr(peer, ':') == NULL)
        return g_strdup(peer);
    line_fail(line, "the cluster '%s' is not QUORUM:PORT:PARENT, as in zk1,zk2:2181:/hbase", peer);
    return NULL;
}

void line_peer_table(Translation *line, const char *peer, const char *table)
{
    g_autofree char *url =
        line->peer == NULL && peer != NULL ? url_of_peer(line, peer) : g_strdup(line->peer);
    if (url != NULL)
        add_table(line, url, table);
    else
        line_table(line, table);
}

static char *choose_cluster(Translation *line, const Config *config)
{
    const char *given = line_flag(line, "cluster");
    if (given != NULL)
        return g_strdup(given);
    const char *quorum = line_key(line, QUORUM_KEY), *port = line_key(line, PORT_KEY),
               *parent = line_key(line, PARENT_KEY);
    if (quorum != NULL || port != NULL || parent != NULL)
        return site_cluster_url(quorum, port, parent, &line->error);
    char *usual = config_default(config, "cluster");
    return usual == NULL && site_is_named() ? g_strdup("hbase://") : usual;
}

static void take_key(Translation *line, const char *setting)
{
    const char *equals = strchr(setting, '=');
    if (equals == NULL)
        line_fail(line, "-D takes KEY=VALUE, not '%s'", setting);
    else
        g_hash_table_insert(line->keys, g_strndup(setting, (gsize)(equals - setting)), g_strdup(equals + 1));
}

/* Each of these returns how many words it has taken. */
static int take_flag(Translation *line, char **words)
{
    const char *start = words[0] + strspn(words[0], "-"), *equals = strchr(start, '=');
    g_autofree char *name = g_strndup(start, strcspn(start, "=")), *with_value = g_strconcat(name, "=", NULL);
    const Option *own = option_find(name);
    gboolean takes_value = g_strv_contains(line->tool->flags, with_value);
    gboolean is_stock = takes_value || g_strv_contains(line->tool->flags, name);
    if (!is_stock && (own == NULL || !(own->commands & (line->tool->command | FOR_STOCK_TOOLS)))) {
        line_fail(line, "%s has no flag %.*s; see 'hbferry %s --help'", line->tool->name,
                  (int)strcspn(words[0], "="), words[0], line->tool->name);
        return 1;
    }
    gboolean takes_next = equals == NULL && (is_stock ? takes_value : own->kind != OPTION_FLAG);
    const char *value = takes_next ? words[1] : equals != NULL ? equals + 1 : "";
    if (value == NULL) {
        line_fail(line, "--%s lacks its value", name);
        return 1;
    }
    if (is_stock || own->commands == FOR_STOCK_TOOLS || g_str_equal(name, "config"))
        g_hash_table_insert(line->flags, g_strdup(name), g_strdup(value));
    if (!is_stock && own->commands != FOR_STOCK_TOOLS)
        g_ptr_array_add(line->own,
                        g_strconcat("--", name, takes_next || equals != NULL ? "=" : NULL, value, NULL));
    return 1 + takes_next;
}

static int take_words(Translation *line, char **words)
{
    const char *word = words[0];
    gboolean has_next = words[1] != NULL;
    if (g_str_has_prefix(word, "-D") && (word[2] != '\0' || has_next)) {
        take_key(line, word[2] != '\0' ? word + 2 : words[1]);
        return word[2] != '\0' ? 1 : 2;
    }
    if (has_next && g_strv_contains((const char *[]){"-libjars", "-files", "-archives", "-jt", NULL}, word)) {
        g_message("ignoring %s, which only Hadoop needs", word);
        return 2;
    }
    if (word[0] == '-' && word[1] != '\0' && !g_ascii_isdigit(word[1]))
        return take_flag(line, words);
    g_ptr_array_add(line->arguments, g_strdup(word));
    return 1;
}

static gsize longest_prefix(const char *key, const char *const *prefixes)
{
    gsize longest = 0;
    for (; *prefixes != NULL; prefixes++)
        longest = MAX(longest, g_str_has_prefix(key, *prefixes) ? strlen(*prefixes) : 0);
    return longest;
}

static void judge_leftovers(Translation *line)
{
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(line->keys), (GCompareFunc)strcmp);
    g_autoptr(GList) flags = g_hash_table_get_keys(line->flags);
    if (flags != NULL)
        line_fail(line, "--%s is not supported, and leaving it out would change the result",
                  (char *)flags->data);
    for (const GList *key = keys; key != NULL; key = key->next) {
        if (longest_prefix(key->data, harmless_keys) <= longest_prefix(key->data, decisive_keys))
            line_fail(line,
                      "-D%s is not supported, and might change the result; if it does not, leave it out",
                      (char *)key->data);
    }
    for (const GList *key = keys; key != NULL && line->error == NULL; key = key->next)
        g_message("ignoring -D%s, which only tunes Hadoop or HBase's client", (char *)key->data);
}

static void translate(Translation *line, char **words)
{
    const StockTool *tool = line->tool;
    while (*words != NULL)
        words += take_words(line, words);
    if (line->arguments->len < tool->least_arguments || line->arguments->len > tool->most_arguments)
        line_fail(line, "usage: hbferry %s %s", tool->name, tool->usage);
    g_autoptr(Config) config =
        line->error == NULL ? config_load(line_flag(line, "config"), &line->error) : NULL;
    if (config == NULL)
        return;
    line->cluster = choose_cluster(line, config);
    line->peer = g_strdup(line_flag(line, "peer"));
    line->config = config;
    tool->translate(line);
    judge_leftovers(line);
}

GStrv stock_translate(const StockTool *tool, char **words, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                          flags = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free),
                         places = g_ptr_array_new_with_free_func(g_free),
                         options = g_ptr_array_new_with_free_func(g_free),
                         own = g_ptr_array_new_with_free_func(g_free),
                         taken = g_ptr_array_new_with_free_func(g_free);
    Translation line = {tool, keys, flags, arguments, NULL, NULL, places, options, own, taken, NULL, NULL};
    translate(&line, words);
    g_free(line.cluster);
    g_free(line.peer);
    if (line.error != NULL) {
        g_propagate_error(error, line.error);
        return NULL;
    }
    g_ptr_array_extend_and_steal(places, g_steal_pointer(&options));
    g_ptr_array_extend_and_steal(places, g_steal_pointer(&own));
    g_ptr_array_add(places, NULL);
    return (GStrv)g_ptr_array_steal(places, NULL);
}
