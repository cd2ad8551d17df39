/* Keeps the gauges in step with the table's regions, and puts the two models' answers together. */
#include "core/units.h"
#include "engine/throttle/gauges.h"

#include <math.h>

/* How much of a cell's cost HBase counts as data, beyond cell_size(). */
#define DATA_PER_CELL 12
#define USUAL_HEAP_PER_DATA 1.5
#define HBASE_1_BLOCKING_FILES 10

#define INTEREST_LASTS (5 * G_TIME_SPAN_SECOND)
#define STRAINED_WRITES 2
#define STRAIN_LASTS (10 * G_TIME_SPAN_SECOND)
#define TURN_LASTS (300 * G_TIME_SPAN_MILLISECOND)
#define URGENCY_LASTS G_TIME_SPAN_SECOND

struct Governor {
    gboolean enabled, expects_figures;
    GHashTable *table_settings;
    guint families_written;
    GPtrArray *regions; /* in key order; never empty */
    GHashTable *servers;
    guint next_id;
    guint tables, shards;
    const KeyRange *own_rows;
};

static void server_clear(gpointer server)
{
    g_ptr_array_unref(((ServerGauge *)server)->regions);
    g_bytes_unref(((ServerGauge *)server)->last_stalled);
}

static void server_unref(gpointer server)
{
    g_rc_box_release_full(server, server_clear);
}

static void region_clear(gpointer data)
{
    RegionGauge *region = data;
    key_range_clear(&region->range);
    server_unref(region->server);
}

/* A claim can outlive its region's place in the list. */
static void region_unref(gpointer region)
{
    g_rc_box_release_full(region, region_clear);
}

static void copy_settings(GHashTable *into, GHashTable *from)
{
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, from); g_hash_table_iter_next(&entries, &key, &value);)
        g_hash_table_insert(into, g_strdup(key), g_strdup(value));
}

Governor *governor_new(const Schema *schema, guint families_written, gboolean enabled,
                       gboolean expects_figures)
{
    Governor *governor = g_new(Governor, 1);
    *governor = (Governor){.enabled = enabled,
                           .expects_figures = enabled && expects_figures,
                           .table_settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           .families_written = MAX(families_written, 1),
                           .tables = 1,
                           .shards = 1,
                           .regions = g_ptr_array_new_with_free_func(region_unref),
                           .servers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, server_unref)};
    copy_settings(governor->table_settings, schema->attributes);
    for (guint i = 0; i < schema->families->len; i++) {
        const Family *family = schema->families->pdata[i];
        copy_settings(governor->table_settings, family->attributes);
        copy_settings(governor->table_settings, family->configuration);
    }
    g_autoptr(GArray) none = regions_new();
    governor_set_regions(governor, none);
    return governor;
}

void governor_free(Governor *governor)
{
    g_ptr_array_unref(governor->regions);
    g_hash_table_unref(governor->servers);
    g_hash_table_unref(governor->table_settings);
    g_free(governor);
}

void governor_set_peers(Governor *governor, guint tables, guint shards, const KeyRange *own_rows)
{
    governor->tables = tables;
    governor->shards = shards;
    governor->own_rows = own_rows;
}

static guint count_writers(const Governor *governor, const KeyRange *region)
{
    if (governor->own_rows == NULL)
        return governor->shards;
    g_auto(KeyRange) own = key_range_copy(region);
    key_range_intersect(&own, governor->own_rows);
    return span_equal(key_range_start(&own), key_range_start(region)) &&
                   span_equal(key_range_stop(&own), key_range_stop(region))
               ? 1
               : governor->shards;
}

static ServerGauge *find_server(const Governor *governor, const ServerName *name)
{
    g_autofree char *key = server_name_key(name);
    return g_hash_table_lookup(governor->servers, key);
}

static RegionGauge *find_region(const GPtrArray *regions, Span key)
{
    guint low = 0;
    for (guint high = regions->len; high - low > 1;) {
        guint middle = (low + high) / 2;
        if (span_compare(key_range_start(&((RegionGauge *)regions->pdata[middle])->range), key) <= 0)
            low = middle;
        else
            high = middle;
    }
    return regions->pdata[low];
}

/* The table's own settings go over the server's. Its flush size is there under two names. */
static Limits with_table_settings(const Governor *governor, Limits limits)
{
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, governor->table_settings);
         g_hash_table_iter_next(&entries, &key, &value);)
        limits_set(&limits, key, value);
    const char *compacts = g_hash_table_lookup(governor->table_settings, "COMPACTION_ENABLED");
    if (compacts != NULL && g_ascii_strcasecmp(compacts, "false") == 0)
        limits.blocking_files = 0;
    return limits;
}

static void apply_limits(const Governor *governor, ServerGauge *server, Limits limits)
{
    server->limits = with_table_settings(governor, limits);
    server->has_limits = TRUE;
    memstore_size_buckets(server);
}

static ServerGauge *ensure_server(Governor *governor, const Region *region)
{
    ServerName name = {.port = region->port, .start_code = region->start_code};
    g_strlcpy(name.host, region->host != NULL ? region->host : "", sizeof name.host);
    ServerGauge *server = find_server(governor, &name);
    if (server == NULL) {
        server = g_rc_box_new(ServerGauge);
        *server = (ServerGauge){.name = name,
                                .awaits_figures = governor->expects_figures && region->host != NULL,
                                .regions = g_ptr_array_new(),
                                .memstore.writers = governor->tables * governor->shards,
                                .heap_per_data = USUAL_HEAP_PER_DATA,
                                .others_heap_per_data = USUAL_HEAP_PER_DATA,
                                .caution = 1,
                                .last_blocked = -1};
        g_hash_table_insert(governor->servers, server_name_key(&name), server);
        if (g_hash_table_contains(governor->table_settings, "MEMSTORE_FLUSHSIZE"))
            apply_limits(governor, server, limits_default());
    }
    return server;
}

static void add_region(Governor *governor, const GPtrArray *before, const Region *listed)
{
    ServerGauge *server = ensure_server(governor, listed);
    RegionGauge *parent = before->len > 0 ? find_region(before, key_range_start(&listed->range)) : NULL,
                *region;
    if (parent != NULL && parent->server == server &&
        span_equal(key_range_start(&parent->range), key_range_start(&listed->range)) &&
        span_equal(key_range_stop(&parent->range), key_range_stop(&listed->range))) {
        region = g_rc_box_acquire(parent);
    } else {
        region = g_rc_box_new(RegionGauge);
        *region = (RegionGauge){.range = key_range_copy(&listed->range),
                                .id = governor->next_id++,
                                .memstore.writers = count_writers(governor, &listed->range),
                                .server = g_rc_box_acquire(server)};
        region->pace = parent != NULL ? parent->pace : (Pace){0};
    }
    g_ptr_array_add(governor->regions, region);
    g_ptr_array_add(server->regions, region);
}

static gboolean resize_or_drop_server(G_GNUC_UNUSED gpointer key, gpointer value,
                                      G_GNUC_UNUSED gpointer unused)
{
    memstore_size_buckets(value);
    return ((ServerGauge *)value)->regions->len == 0;
}

void governor_set_regions(Governor *governor, const GArray *regions)
{
    if (regions->len == 0 && governor->regions->len > 0)
        return;
    g_autoptr(GPtrArray) before = governor->regions;
    governor->regions = g_ptr_array_new_with_free_func(region_unref);
    for (guint i = 0; i < before->len; i++)
        g_ptr_array_set_size(((RegionGauge *)before->pdata[i])->server->regions, 0);
    for (guint i = 0; i < regions->len; i++)
        add_region(governor, before, &g_array_index(regions, Region, i));
    if (regions->len == 0)
        add_region(governor, before, &(Region){0});
    g_hash_table_foreach_remove(governor->servers, resize_or_drop_server, NULL);
}

static gboolean is_strained(const ServerGauge *server, gint64 now)
{
    return server->strain != BRAKE_NONE && now - server->strained_at < STRAIN_LASTS;
}

/* Each write that is in flight when a region blocks is turned away again and again, so writes are spread. */
static gboolean has_more_than_its_share(const RegionGauge *region, gint64 now)
{
    const GPtrArray *neighbours = region->server->regions;
    for (guint i = 0; region->claims > 0 && i < neighbours->len; i++) {
        const RegionGauge *other = neighbours->pdata[i];
        if (other->claims < region->claims && other->stalled_writes == 0 && other->pace.rate == 0 &&
            now - other->last_demand < TURN_LASTS)
            return TRUE;
    }
    return FALSE;
}

static Decision decide(const Governor *governor, RegionGauge *region, double heap, gint64 now)
{
    if (!governor->enabled)
        return (Decision){.brake = BRAKE_NONE, .delay = 0};
    ServerGauge *server = region->server;
    Decision decision = latency_decide(region, now);
    if (decision.brake != BRAKE_NONE)
        return decision;
    if (!server->has_figures && heap > 1 && has_more_than_its_share(region, now))
        return (Decision){.brake = BRAKE_TURN, .delay = 2 * G_TIME_SPAN_MILLISECOND};
    decision = memstore_decide(region, heap, now);
    if (decision.brake != BRAKE_NONE && !server->awaits_figures) {
        server->strain = decision.brake;
        server->strained_at = now;
    }
    /* A server that can hardly flush fast enough gets few writes at a time, and has a hand free for its
     * users.
     */
    if (decision.brake == BRAKE_NONE && is_strained(server, now) &&
        server->claims >= STRAINED_WRITES + latency_find_stalls(server, now))
        return (Decision){.brake = server->strain, .delay = 2 * G_TIME_SPAN_MILLISECOND};
    return decision;
}

Placement governor_place(Governor *governor, Span key, gint64 now)
{
    RegionGauge *region = find_region(governor->regions, key);
    gsize by_memstore = memstore_batch_bytes(region), by_latency = latency_batch_bytes(region, now);
    Placement placement = {.region = region->id,
                           .batch_bytes = governor->enabled ? MIN(by_memstore, by_latency) : G_MAXINT32};
    placement.held = decide(governor, region, 1, now).brake != BRAKE_NONE;
    return placement;
}

GBytes *governor_region_end(const Governor *governor, Span key)
{
    Span stop = key_range_stop(&find_region(governor->regions, key)->range);
    return span_to_bytes(key_before_stop(key, stop) ? stop : (Span){0});
}

gsize governor_file_limit(const Governor *governor, Span key)
{
    const ServerGauge *server = find_region(governor->regions, key)->server;
    Limits assumed = limits_default();
    assumed.blocking_files = HBASE_1_BLOCKING_FILES;
    Limits limits = server->has_limits ? server->limits : with_table_settings(governor, assumed);
    return governor->enabled ? (gsize)limits.blocking_files : 0;
}

char *governor_name_server(const Governor *governor, Span key)
{
    const ServerName *name = &find_region(governor->regions, key)->server->name;
    return g_strdup_printf("%s:%u", name->host, name->port);
}

char *governor_name_region(const Governor *governor, Span key)
{
    const KeyRange *range = &find_region(governor->regions, key)->range;
    g_autofree char *start = span_escape(key_range_start(range));
    g_autofree char *stop = span_escape(key_range_stop(range));
    return g_strdup_printf("region ['%.80s', '%.80s')", start, stop);
}

static void note_refusal(RegionGauge *region, Brake brake, gint64 now)
{
    if (region->refusing == BRAKE_NONE || now - region->last_refusal > INTEREST_LASTS)
        region->refusing_since = now;
    region->refusing = brake;
    region->last_refusal = now;
}

static void charge(RegionGauge *region, double heap, gint64 now)
{
    memstore_add(region, heap, now);
    latency_charge(region, heap, now);
}

Decision governor_admit(Governor *governor, Span key, Load estimate, gint64 now, Claim *claim)
{
    RegionGauge *region = find_region(governor->regions, key);
    ServerGauge *server = region->server;
    double heap = heap_of(estimate);
    if (heap > 0) {
        server->first_demand = server->first_demand != 0 ? server->first_demand : now;
        server->last_demand = region->last_demand = now;
    }
    Decision decision = heap > 0 || region->stalled_writes > 0 ? decide(governor, region, heap, now)
                                                               : (Decision){.brake = BRAKE_NONE, .delay = 0};
    if (decision.brake != BRAKE_NONE) {
        note_refusal(region, decision.brake, now);
        return decision;
    }

    /* A region that waits for its turn at a server which others get through to is not blocked. */
    for (guint i = 0; heap > 0 && i < server->regions->len; i++) {
        RegionGauge *neighbour = server->regions->pdata[i];
        if (neighbour == region ||
            (neighbour->refusing != BRAKE_STORE_FILES && neighbour->refusing != BRAKE_REGION_MEMSTORE))
            neighbour->refusing = BRAKE_NONE;
    }
    *claim = (Claim){.region = g_rc_box_acquire(region), .heap = heap};
    region->last_admitted = heap > 0 ? now : region->last_admitted;
    region->flow.admitted += heap;
    server->flow.admitted += heap;
    server->claims++;
    region->claims++;
    charge(region, heap, now);
    return decision;
}

void governor_settle(Claim *claim, Load written, gint64 now)
{
    RegionGauge *region = g_steal_pointer(&claim->region);
    ServerGauge *server = region->server;
    double heap = heap_of(written);
    server->claims--;
    region->claims--;
    flow_settle(&region->flow, claim->heap, heap, now);
    flow_settle(&server->flow, claim->heap, heap, now);
    charge(region, heap - claim->heap, now);
    if (heap > 0) {
        double weight = heap / MIN(server->flow.settled, heap + 64.0 * MIB);
        server->heap_per_data +=
            weight * (heap / (double)(written.bytes + written.cells * DATA_PER_CELL) - server->heap_per_data);
    }
    region_unref(region);
}

guint governor_count_stalled(Governor *governor, gint64 now)
{
    GHashTableIter servers;
    gpointer server;
    guint stalled = 0;
    for (g_hash_table_iter_init(&servers, governor->servers);
         governor->enabled && g_hash_table_iter_next(&servers, NULL, &server);)
        stalled += latency_find_stalls(server, now);
    return stalled;
}

GBytes *governor_find_blocked(const Governor *governor, gint64 patience, gint64 now, Brake *out_brake)
{
    for (guint i = 0; i < governor->regions->len; i++) {
        const RegionGauge *region = governor->regions->pdata[i];
        /* A write that is stuck has a deadline of its own. */
        if (region->refusing != BRAKE_NONE && region->refusing != BRAKE_WRITE_LATENCY &&
            region->refusing != BRAKE_TURN && region->last_refusal - region->refusing_since > patience &&
            now - region->last_refusal < URGENCY_LASTS) {
            *out_brake = region->refusing;
            return span_to_bytes(key_range_start(&region->range));
        }
    }
    return NULL;
}

GArray *governor_list_interests(const Governor *governor, gint64 now)
{
    GArray *interests = g_array_new(FALSE, FALSE, sizeof(Interest));
    GHashTableIter servers;
    gpointer value;
    for (g_hash_table_iter_init(&servers, governor->servers);
         g_hash_table_iter_next(&servers, NULL, &value);) {
        const ServerGauge *server = value;
        Interest interest = {server->name, is_strained(server, now)};
        if (server->last_demand != 0 && now - server->last_demand < INTEREST_LASTS &&
            server->name.host[0] != '\0')
            g_array_append_val(interests, interest);
    }
    return interests;
}

void governor_set_limits(Governor *governor, const ServerName *name, const Limits *limits)
{
    ServerGauge *server = find_server(governor, name);
    if (server != NULL)
        apply_limits(governor, server, *limits);
}

void governor_observe(Governor *governor, const ServerName *name, const Figures *figures, gint64 now)
{
    ServerGauge *server = find_server(governor, name);
    if (server == NULL)
        return;
    server->awaits_figures = FALSE;
    server->has_figures = TRUE;
    memstore_observe_server(server, figures, now);
    for (guint i = 0; i < figures->regions->len; i++) {
        const RegionFigure *figure = &g_array_index(figures->regions, RegionFigure, i);
        RegionGauge *region = find_region(governor->regions, span_of_bytes(figure->start_key));
        /* The figure is a sum, and the limit is for each store. A store that is not written is taken to have
         * one. */
        double busy_stores = CLAMP(governor->families_written, 1, MAX(figure->stores, 1));
        double files = ceil((figure->files - MAX(figure->stores - busy_stores, 0)) / busy_stores);
        if (region->server == server &&
            span_equal(key_range_start(&region->range), span_of_bytes(figure->start_key)))
            memstore_observe_region(region, figure, MAX(files, 0), figures->taken, now);
    }
    /* A new table fills before the master has heard of it, so its regions are counted from empty. */
    for (guint i = 0; figures->lists_all && i < server->regions->len; i++) {
        RegionGauge *region = server->regions->pdata[i];
        if (!region->is_listed)
            memstore_observe_region(region, &(RegionFigure){0}, 0, figures->taken, now);
    }
    if (figures->regions->len > 0 || figures->lists_all)
        memstore_sum_regions(server, figures, now);
}

void governor_go_blind(Governor *governor, const ServerName *name)
{
    ServerGauge *server = find_server(governor, name);
    if (server != NULL)
        server->awaits_figures = server->has_figures = FALSE;
}
