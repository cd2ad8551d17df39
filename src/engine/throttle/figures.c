#include "engine/throttle/figures.h"

#include "core/json.h"
#include "core/units.h"

char *server_name_key(const ServerName *name)
{
    return g_strdup_printf("%s:%u:%" G_GINT64_FORMAT, name->host, name->port, name->start_code);
}

Limits limits_default(void)
{
    return (Limits){.flush_size = 128.0 * MIB,
                    .block_multiplier = 4,
                    .blocking_files = 16,
                    .global_share = 0.4,
                    .global_mark_share = 0.95,
                    .flush_handlers = 2,
                    .compaction_speed = 50.0 * MIB};
}

void limits_set(Limits *limits, const char *key, const char *value)
{
    const struct {
        const char *key;
        double *limit;
    } settings[] = {
        {"hbase.hregion.memstore.flush.size", &limits->flush_size},
        {"MEMSTORE_FLUSHSIZE", &limits->flush_size},
        {"hbase.hregion.memstore.block.multiplier", &limits->block_multiplier},
        {"hbase.hstore.blockingStoreFiles", &limits->blocking_files},
        {"hbase.regionserver.global.memstore.size", &limits->global_share},
        {"hbase.regionserver.global.memstore.upperLimit", &limits->global_share},
        {"hbase.regionserver.global.memstore.size.lower.limit", &limits->global_mark_share},
        {"hbase.regionserver.global.memstore.memory.size", &limits->global_size},
        {"hbase.hstore.compaction.throughput.lower.bound", &limits->compaction_speed},
        {"hbase.hstore.flusher.count", &limits->flush_handlers},
    };
    gint64 size;
    double number = parse_size(value, &size, NULL) && size > 1 ? (double)size : g_ascii_strtod(value, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (g_str_equal(settings[i].key, key) && number > 0 && number < 1e18)
            *settings[i].limit = number;
    }
}

static void region_figure_clear(gpointer figure)
{
    g_bytes_unref(((RegionFigure *)figure)->start_key);
}

RegionFigure region_figure_of(double memstore)
{
    return (RegionFigure){
        .least = memstore > MIB ? memstore : 0, .most = memstore > 0 ? memstore + MIB : 0, .stores = 1};
}

Figures figures_none(gint64 taken)
{
    Figures figures = {.taken = taken,
                       .memstore_heap = -1,
                       .memstore_data = -1,
                       .most_files = -1,
                       .table_most_files = -1,
                       .regions = g_array_new(FALSE, TRUE, sizeof(RegionFigure))};
    g_array_set_clear_func(figures.regions, region_figure_clear);
    return figures;
}

void figures_clear(Figures *figures)
{
    g_clear_pointer(&figures->regions, g_array_unref);
}

static json_t *load(Span json)
{
    return json_loadb((const char *)json.data, json.len, JSON_DECODE_INT_AS_REAL, NULL);
}

static json_t *first_bean(const json_t *root)
{
    return json_array_get(json_object_get(root, "beans"), 0);
}

gboolean is_blank_bean(Span json)
{
    g_autoptr(json_t) root = load(json);
    return json_is_array(json_object_get(root, "beans")) &&
           *json_get_text(first_bean(root), "tag.serverName") == '\0';
}

gboolean parse_configuration(Span json, Limits *limits)
{
    g_autoptr(json_t) root = load(json);
    const json_t *properties = json_object_get(root, "properties");
    for (gsize i = 0; i < json_array_size(properties); i++)
        limits_set(limits, json_get_text(json_array_get(properties, i), "key"),
                   json_get_text(json_array_get(properties, i), "value"));
    return json_array_size(properties) > 0;
}

gboolean parse_heap_bean(Span json, Limits *limits)
{
    g_autoptr(json_t) root = load(json);
    limits->heap = MAX(json_get_number(json_object_get(first_bean(root), "HeapMemoryUsage"), "max"), 0);
    return limits->heap > 0;
}

gboolean is_other_servers_bean(Span json, const ServerName *name)
{
    g_autoptr(json_t) root = load(json);
    g_autofree char *own_port = g_strdup_printf(",%u,", name->port);
    const char *teller = json_get_text(first_bean(root), "tag.serverName");
    return *teller != '\0' && strstr(teller, own_port) == NULL;
}

gboolean parse_server_bean(Span json, Figures *figures)
{
    g_autoptr(json_t) root = load(json);
    const json_t *bean = first_bean(root);
    figures->memstore_heap = json_get_number(bean, "memStoreHeapSize");
    figures->memstore_data = json_get_number(bean, "memStoreSize");
    figures->most_files = json_get_number(bean, "maxStoreFileCount");
    figures->flush_queue = json_get_number(bean, "flushQueueLength");
    figures->compaction_queue = json_get_number(bean, "compactionQueueLength");
    figures->blocked_requests = json_get_number(bean, "blockedRequestCount");
    figures->blocked_ms = json_get_number(bean, "updatesBlockedTime");
    figures->flush_bytes = json_get_number(bean, "FlushMemstoreSize_mean");
    figures->flush_ms = json_get_number(bean, "FlushTime_mean");
    return figures->memstore_data >= 0;
}

gboolean parse_regions_bean(Span json, const char *namespace_name, const char *table_name, Figures *figures)
{
    g_autoptr(json_t) root = load(json);
    g_autofree char *prefix = g_strdup_printf("Namespace_%s_table_%s_region_", namespace_name, table_name);
    json_t *bean = first_bean(root), *value;
    const char *key;
    json_object_foreach (bean, key, value) {
        if (g_str_has_prefix(key, prefix) && g_str_has_suffix(key, "_metric_storeFileCount"))
            figures->table_most_files = MAX(figures->table_most_files, json_number_value(value));
    }
    return figures->table_most_files >= 0;
}

/* A region's name is TABLE,START KEY,ID. */
RegionFigure *figures_add_region(Figures *figures, const char *table, Span name, double memstore)
{
    RegionFigure figure = region_figure_of(memstore);
    gsize prefix = strlen(table) + 1;
    const guint8 *last_comma = name.len > prefix ? memrchr(name.data + prefix, ',', name.len - prefix) : NULL;
    if (last_comma == NULL || memcmp(name.data, table, prefix - 1) != 0 || name.data[prefix - 1] != ',') {
        /* HBase's own tables hold next to nothing, and on a small heap their rounding would matter. */
        gboolean is_system =
            name.len > strlen("hbase:") && memcmp(name.data, "hbase:", strlen("hbase:")) == 0;
        figures->others_least += figure.least;
        figures->others_most += is_system ? figure.least : figure.most;
        return NULL;
    }
    figure.start_key = g_bytes_new(name.data + prefix, (gsize)(last_comma - name.data) - prefix);
    g_array_append_val(figures->regions, figure);
    return &g_array_index(figures->regions, RegionFigure, figures->regions->len - 1);
}

gboolean parse_cluster_status(Span json, const ServerName *name, const char *table, Limits *limits,
                              Figures *figures)
{
    g_autoptr(json_t) root = load(json);
    g_autofree char *wanted = g_strdup_printf("%s:%u", name->host, name->port);
    const json_t *nodes = json_object_get(root, "LiveNodes");
    for (gsize n = 0; n < json_array_size(nodes); n++) {
        const json_t *node = json_array_get(nodes, n), *regions = json_object_get(node, "Region");
        if (g_ascii_strcasecmp(json_get_text(node, "name"), wanted) != 0)
            continue;
        figures->lists_all = TRUE;
        limits->heap = MAX(json_get_number(node, "maxHeapSizeMB"), 0) * MIB;
        for (gsize r = 0; r < json_array_size(regions); r++) {
            const json_t *region = json_array_get(regions, r);
            gsize len;
            g_autofree guint8 *region_name = g_base64_decode(json_get_text(region, "name"), &len);
            double megabytes =
                MAX(json_get_number(region, "memStoreSizeMB"), json_get_number(region, "memstoreSizeMB"));
            RegionFigure *figure =
                figures_add_region(figures, table, (Span){region_name, len}, MAX(megabytes, 0) * MIB);
            if (figure != NULL) {
                figure->stores = json_get_number(region, "stores");
                figure->files = json_get_number(region, "storefiles");
            }
        }
        return TRUE;
    }
    return FALSE;
}

/* The rows of the table under one tab of the page: from a region's name to its first two cells. */
static GHashTable *read_tab(Span html, const char *anchor)
{
    GHashTable *rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    const char *start = memmem(html.data, html.len, anchor, strlen(anchor));
    const char *end = start != NULL ? memmem(start, html.len - (gsize)(start - (const char *)html.data),
                                             "</table>", strlen("</table>"))
                                    : NULL;
    if (end == NULL)
        return rows;
    g_autoptr(GRegex) row =
        g_regex_new(">([^<>]+)</a>\\s*</td>\\s*<td>\\s*([^<]*?)\\s*</td>(?:\\s*<td>\\s*([^<]*?)\\s*</td>)?",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match_full(row, start, end - start, 0, 0, &match, NULL); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_hash_table_insert(rows, g_match_info_fetch(match, 1), g_match_info_fetch_all(match));
    return rows;
}

static GBytes *unescape_region_name(const char *html)
{
    static const char *const entities[][2] = {
        {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&#39;", "'"}, {"&amp;", "&"}};
    g_autoptr(GString) text = g_string_new(html);
    for (gsize i = 0; i < G_N_ELEMENTS(entities); i++)
        g_string_replace(text, entities[i][0], entities[i][1], 0);
    return span_unescape(text->str, NULL);
}

/* /jmx is cached for seconds. The status page is made anew for each request, and names start keys. */
gboolean parse_status_page(Span html, const char *table, Figures *figures)
{
    g_autoptr(GHashTable) memstores = read_tab(html, "id=\"tab_regionMemstoreStats\"");
    g_autoptr(GHashTable) stores = read_tab(html, "id=\"tab_regionStoreStats\"");
    GHashTableIter rows;
    gpointer html_name, value;
    for (g_hash_table_iter_init(&rows, memstores); g_hash_table_iter_next(&rows, &html_name, &value);) {
        char **memstore_cells = value, **store_cells = g_hash_table_lookup(stores, html_name);
        g_autoptr(GBytes) name = unescape_region_name(html_name);
        gint64 memstore;
        if (name == NULL || store_cells == NULL || store_cells[3] == NULL ||
            !parse_size(memstore_cells[2], &memstore, NULL))
            continue;
        RegionFigure *figure = figures_add_region(figures, table, span_of_bytes(name), (double)memstore);
        if (figure != NULL) {
            figure->stores = g_ascii_strtod(store_cells[2], NULL);
            figure->files = g_ascii_strtod(store_cells[3], NULL);
        }
    }
    return figures->regions->len > 0;
}
