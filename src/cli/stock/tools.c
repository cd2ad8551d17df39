/* What each stock tool's arguments mean, with its defaults. docs/stock-tools.md has the table. */
#include "cli/stock/translation.h"

#include "core/units.h"
#include "format/format.h"

#define PACKAGE "org.apache.hadoop.hbase.mapreduce."
#define TOOL_PACKAGE "org.apache.hadoop.hbase.tool."
#define COMPRESS "mapreduce.output.fileoutputformat.compress"
#define END_OF_TIME "9223372036854775807"

static const char *first_of(const char *given, const char *fallback)
{
    return given != NULL ? given : fallback;
}

/* The stock tools fail on these, and leaving one out would widen the job or write into the table. */
static const char *unless_empty(Translation *line, const char *(*take)(Translation *, const char *),
                                const char *name)
{
    const char *value = take(line, name);
    if (value != NULL && *value == '\0')
        line_fail(line, "the value of %s is empty; give one, or leave it out", name);
    return value;
}

static void add_times(Translation *line, const char *since, const char *until)
{
    line_number_option(line, "since", g_strcmp0(since, "0") != 0 ? since : NULL);
    line_number_option(line, "until", g_strcmp0(until, END_OF_TIME) != 0 ? until : NULL);
}

/* The stock tools put whatever they read into a table that must exist. */
static void add_plain_puts(Translation *line, gboolean with_markers)
{
    line_option(line, "on-conflict", "overwrite");
    line_option(line, "accept-loss", "versions,ttl,cell-ttl");
    line_switch(line, "no-create");
    if (with_markers && !line_is_overridden(line, "on-conflict")) {
        line_switch(line, "raw");
        line_option(line, "max-delete", END_OF_TIME);
    }
}

static void ignore_flags(Translation *line, const char *const *names)
{
    for (; *names != NULL; names++) {
        if (line_flag(line, *names) != NULL)
            g_message("ignoring --%s, which does not change the result", *names);
    }
}

/* From a,old:new to --columns a,old --rename old=new. */
static void add_families(Translation *line, const char *list, gboolean selects)
{
    g_auto(GStrv) items = g_strsplit(first_of(list, ""), ",", -1);
    g_autoptr(GString) columns = g_string_new(NULL), renames = g_string_new(NULL);
    for (char **item = items; *item != NULL; item++) {
        int len = (int)strcspn(g_strstrip(*item), ":");
        g_string_append_printf(columns, "%s%.*s", columns->len > 0 ? "," : "", len, *item);
        if ((*item)[len] == ':')
            g_string_append_printf(renames, "%s%.*s=%s", renames->len > 0 ? "," : "", len, *item,
                                   *item + len + 1);
        else if (!selects)
            line_fail(line, "'%s' is not OLD:NEW, a family and its new name", *item);
    }
    line_option(line, "columns", selects ? columns->str : NULL);
    line_option(line, "rename", renames->str);
}

static void copy_table(Translation *line)
{
    const char *table = line_argument(line, 0), *name = line_flag(line, "new.name");
    const char *peer = first_of(line_flag(line, "peer.uri"), line_flag(line, "peer.adr"));
    gboolean all_cells = line_flag(line, "all.cells") != NULL;
    if (name == NULL && peer == NULL && line->peer == NULL)
        line_fail(line, "CopyTable needs --new.name, --peer.adr or --peer");
    line_place(line, "copy");
    line_table(line, table);
    line_peer_table(line, peer, first_of(name, table));
    line_number_option(line, "versions", first_of(line_flag(line, "versions"), "1"));
    add_times(line, line_flag(line, "starttime"), line_flag(line, "endtime"));
    line_row_option(line, "start-row", line_flag(line, "startrow"));
    line_row_option(line, "stop-row", line_flag(line, "stoprow"));
    add_families(line, unless_empty(line, line_flag, "families"), TRUE);
    add_plain_puts(line, all_cells);
    if (all_cells && line_is_overridden(line, "on-conflict"))
        line_switch(line, "raw");
    ignore_flags(line, (const char *[]){"batch", "cacheRow", "shuffle", NULL});
}

/* Each key has an older name too. */
static void add_compression(Translation *line)
{
    gboolean compress = line_truth(line, COMPRESS, line_truth(line, "mapred.output.compress", FALSE));
    const char *class_name =
        first_of(line_key(line, COMPRESS ".codec"), line_key(line, "mapred.output.compression.codec"));
    const char *type =
        first_of(first_of(line_key(line, COMPRESS ".type"), line_key(line, "mapred.output.compression.type")),
                 "RECORD");
    if (!compress || g_str_equal(type, "NONE"))
        return;
    const Codec *codec = class_name != NULL && !g_str_has_suffix(class_name, ".DeflateCodec")
                             ? codec_of_class(span_of_text(class_name))
                             : codec_named("deflate");
    if (codec == NULL || codec->name == NULL)
        line_fail(line, "hbferry cannot write %s; see --compress in 'hbferry export --help'", class_name);
    else if (!g_str_equal(type, "RECORD") && !g_str_equal(type, "BLOCK"))
        line_fail(line, "-D" COMPRESS ".type takes NONE, RECORD or BLOCK");
    else
        line_option(line, "compress", codec->name);
    if (g_str_equal(type, "RECORD"))
        line_switch(line, "by-record");
}

static void add_row_pattern(Translation *line, const char *pattern)
{
    g_autoptr(GString) filter = g_string_new(pattern);
    g_string_replace(filter, "'", "''", 0);
    g_string_append(g_string_prepend(filter, "RowFilter(=, 'regexstring:"), "')");
    line_option(line, "filter", filter->str);
}

static void export(Translation *line)
{
    const char *rows = line_argument(line, 5);
    line_place(line, "export");
    line_table(line, line_argument(line, 0));
    line_place(line, line_argument(line, 1));
    if (line_argument(line, 1) != NULL && format_by_extension(line_argument(line, 1)) != NULL)
        line_option(line, "format", sequence_format.name);
    line_number_option(line, "versions", first_of(line_argument(line, 2), "1"));
    add_times(line, line_argument(line, 3), line_argument(line, 4));
    if (rows != NULL && *rows == '^')
        add_row_pattern(line, rows + 1);
    else
        line_row_option(line, "prefix", rows);
    line_row_option(line, "start-row", line_key(line, "hbase.mapreduce.scan.row.start"));
    line_row_option(line, "stop-row", line_key(line, "hbase.mapreduce.scan.row.stop"));
    line_option(line, "columns", line_key(line, "hbase.mapreduce.scan.column.family"));
    if (line_truth(line, "hbase.mapreduce.include.deleted.rows", FALSE))
        line_switch(line, "raw");
    add_compression(line);
}

static void import(Translation *line)
{
    const char *filter = line_key(line, "import.filter.class"),
               *prefix = unless_empty(line, line_key, "import.filter.args");
    line_place(line, "import");
    line_place(line, line_argument(line, 1));
    line_table(line, line_argument(line, 0));
    add_families(line, line_key(line, "HBASE_IMPORTER_RENAME_CFS"), FALSE);
    add_plain_puts(line, TRUE);
    line_option(line, "bulk-output", unless_empty(line, line_key, "import.bulk.output"));
    if (filter == NULL)
        return;
    if (!g_str_equal(filter, "org.apache.hadoop.hbase.filter.PrefixFilter") || prefix == NULL ||
        strpbrk(prefix, ",'"))
        line_fail(
            line,
            "-Dimport.filter.class is supported only as PrefixFilter, with one plain prefix as its argument");
    g_autofree char *escaped = span_escape(span_of_text(first_of(prefix, "")));
    line_option(line, "prefix", escaped);
}

static gboolean creates_table(Translation *line)
{
    return g_ascii_strcasecmp(first_of(line_key(line, "create.table"), "yes"), "yes") == 0;
}

static void import_tsv(Translation *line)
{
    const char *columns = line_key(line, "importtsv.columns"),
               *separator = line_key(line, "importtsv.separator");
    g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, now_ms());
    g_autofree char *escaped = span_escape(span_of_text(first_of(separator, "")));
    const char *timestamp = first_of(line_key(line, "importtsv.timestamp"), now);
    if (columns == NULL)
        line_fail(line, "ImportTsv needs -Dimporttsv.columns, as in HBASE_ROW_KEY,f:name");
    if (separator != NULL && strlen(separator) != 1)
        line_fail(line, "-Dimporttsv.separator takes one byte");
    line_place(line, "import");
    line_place(line, line_argument(line, 1));
    line_table(line, line_argument(line, 0));
    line_option(line, "format", "tsv");
    line_option(line, "fields", columns);
    line_option(line, "separator", escaped);
    line_number_option(line, "timestamp",
                       columns != NULL && strstr(columns, "HBASE_TS_KEY") ? NULL : timestamp);
    line_option(line, "encoding", "bytes");
    line_switch(line, "lenient");
    if (line_truth(line, "importtsv.skip.empty.columns", FALSE))
        line_switch(line, "skip-empty");
    if (!line_truth(line, "importtsv.skip.bad.lines", TRUE))
        line_switch(line, "strict");
    if (line_truth(line, "importtsv.dry.run", FALSE))
        line_switch(line, "dry-run");
    /* Unlike the others, this tool does carry a cell's own TTL. */
    line_option(line, "on-conflict", "overwrite");
    line_option(line, "accept-loss", "versions,ttl");
    const char *output = unless_empty(line, line_key, "importtsv.bulk.output");
    line_option(line, "bulk-output", output);
    if (output == NULL || !creates_table(line))
        line_switch(line, "no-create");
}

static void load_hfiles(Translation *line)
{
    line_place(line, "bulkload");
    line_place(line, line_argument(line, 0));
    line_table(line, line_argument(line, 1));
    line_option(line, "on-conflict", "overwrite");
    line_option(line, "accept-loss", "versions,ttl");
    if (!line_truth(line, "always.copy.files", FALSE))
        line_switch(line, "move");
    if (!creates_table(line))
        line_switch(line, "no-create");
    if (!line_is_overridden(line, "on-conflict"))
        line_option(line, "max-delete", END_OF_TIME);
    ignore_flags(line, (const char *[]){"loadTable", NULL});
}

static gboolean takes_filters(const Translation *line)
{
    g_autoptr(Address) table =
        line->error == NULL ? config_resolve(line->config, line->places->pdata[1], NULL) : NULL;
    return table != NULL && !g_str_has_prefix(table->scheme, "rest");
}

static void row_counter(Translation *line)
{
    const char *range = line_flag(line, "range");
    g_auto(GStrv) bounds = g_strsplit(first_of(range, ","), ",", -1);
    g_autoptr(GString) columns = g_string_new(NULL);
    line_place(line, "count");
    line_table(line, line_argument(line, 0));
    for (guint i = 1; i < line->arguments->len; i++) {
        const char *column = line_argument(line, i);
        gboolean is_whole_family = g_strcmp0(strchr(column, ':'), ":") == 0;
        g_autofree char *escaped =
            span_escape((Span){(const guint8 *)column, strlen(column) - is_whole_family});
        g_autoptr(GString) spelt = g_string_new(escaped);
        g_string_replace(spelt, ",", "\\x2C", 0);
        g_string_append_printf(columns, "%s%s", i > 1 ? "," : "", spelt->str);
    }
    line_option(line, "columns", columns->str);
    line_option(line, "versions", "1");
    line_option(line, "filter", takes_filters(line) ? "FirstKeyOnlyFilter()" : NULL);
    if (g_strv_length(bounds) != 2 || strchr(first_of(range, ""), ';') != NULL) {
        line_fail(line, "--range takes one START,STOP; count several ranges one by one");
        return;
    }
    line_row_option(line, "start-row", bounds[0]);
    line_row_option(line, "stop-row", bounds[1]);
    add_times(line, line_flag(line, "starttime"), line_flag(line, "endtime"));
    line_number_option(line, "expect-rows",
                       first_of(line_flag(line, "expectedCount"), line_flag(line, "expected-count")));
}

static void verify_replication(Translation *line)
{
    const char *table = line_argument(line, 1), *prefixes = line_flag(line, "row-prefixes");
    const char *sleep = first_of(line_flag(line, "recompareSleep"), line_flag(line, "recomparesleep"));
    g_autofree char *pause = sleep != NULL ? g_strconcat(sleep, "ms", NULL) : NULL;
    g_autofree char *prefix = span_escape(span_of_text(first_of(prefixes, "")));
    line_place(line, "verify");
    line_table(line, table);
    line_peer_table(line, line_argument(line, 0), first_of(line_flag(line, "peerTableName"), table));
    line_number_option(line, "versions", first_of(line_flag(line, "versions"), "1"));
    add_times(line, line_flag(line, "starttime"), line_flag(line, "endtime"));
    line_option(line, "columns", unless_empty(line, line_flag, "families"));
    if (strchr(prefix, ',') != NULL)
        line_fail(line, "--row-prefixes takes one prefix; verify several one by one");
    line_option(line, "prefix", prefix);
    line_option(line, "recheck-after", pause);
    ignore_flags(line, (const char *[]){"batch", "delimiter", "verbose", "recompareTries", "recompareThreads",
                                        "recompareBackoffExponent", NULL});
}

/* It has had several names. */
#define LOADER(name, package)                                                                                \
    {                                                                                                        \
        name, package, "FOLDER TABLE", 2, 2, FOR_BULKLOAD, (const char *const[]){"loadTable", NULL},         \
            load_hfiles                                                                                      \
    }

const StockTool stock_tools[] = {
    {"CopyTable", PACKAGE, "[FLAGS] TABLE", 1, 1, FOR_COPY,
     (const char *const[]){"startrow=", "stoprow=", "starttime=", "endtime=", "versions=", "families=",
                           "new.name=", "peer.adr=", "peer.uri=", "all.cells",
                           "batch=", "cacheRow=", "shuffle", "bulkload", "snapshot", NULL},
     copy_table},
    {"Export", PACKAGE, "TABLE FOLDER [VERSIONS [START_TIME [END_TIME [^PATTERN | PREFIX]]]]", 2, 6,
     FOR_EXPORT, (const char *const[]){NULL}, export},
    {"Import", PACKAGE, "TABLE FOLDER", 2, 2, FOR_IMPORT, (const char *const[]){NULL}, import},
    {"ImportTsv", PACKAGE, "-Dimporttsv.columns=LIST TABLE PATH", 2, 2, FOR_IMPORT,
     (const char *const[]){NULL}, import_tsv},
    {"RowCounter", PACKAGE, "[FLAGS] TABLE [COLUMN...]", 1, G_MAXUINT, FOR_COUNT,
     (const char *const[]){
         "starttime=", "endtime=", "range=", "expectedCount=", "expected-count=", "countDeleteMarkers", NULL},
     row_counter},
    {"VerifyReplication", PACKAGE "replication.", "[FLAGS] PEER TABLE", 2, 2, FOR_VERIFY,
     (const char *const[]){"starttime=", "endtime=", "versions=", "families=", "row-prefixes=",
                           "peerTableName=", "batch=", "delimiter=", "verbose",
                           "recompareSleep=", "recomparesleep=", "recompareTries=", "recompareThreads=",
                           "recompareBackoffExponent=", "raw", NULL},
     verify_replication},
    LOADER("LoadIncrementalHFiles", PACKAGE),
    LOADER("LoadIncrementalHFiles", TOOL_PACKAGE),
    LOADER("BulkLoadHFilesTool", TOOL_PACKAGE),
    LOADER("completebulkload", ""),
    {NULL},
};
