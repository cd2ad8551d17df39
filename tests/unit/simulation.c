#include "simulation.h"

#include "core/units.h"

#include <math.h>

#define STEP (10 * G_TIME_SPAN_MILLISECOND)
#define START G_TIME_SPAN_HOUR
#define LONGEST_RUN (2 * G_TIME_SPAN_HOUR)
#define PATIENCE (2 * G_TIME_SPAN_MINUTE)
#define FLUSH_OVERHEAD (50 * G_TIME_SPAN_MILLISECOND)
#define LARGEST_BATCH (4.0 * MIB)

/* Cells of 100-byte values, as measured on a real server. */
#define CELL_BYTES 127
#define CELL_HEAP 216.0
#define HEAP_PER_DATA (CELL_HEAP / 139)

enum {
    MOST_FILES = 64,
    PAST_SECONDS = 64,
};

typedef struct {
    double left, active, flushing;
    gint64 flush_ends;
    double files[MOST_FILES];
    guint file_count;
} SimRegion;

typedef struct {
    ServerName name;
    SimRegion *compacting;
    guint first_file, files_taken, flushes;
    gint64 compaction_ends, asked[3];
    double memstore, past_memstore[PAST_SECONDS], past_files[PAST_SECONDS];
} SimServer;

typedef struct {
    Claim claim;
    guint region;
    Load load;
    gint64 next_try; /* 0 while idle */
    gboolean was_blocked;
} Writer;

typedef struct {
    const Scenario *scenario;
    Governor *governor;
    SimRegion *regions;
    SimServer *servers;
    Writer *writers;
    gint64 now;
    guint first_open, turn;
    Outcome outcome;
} Simulation;

static Span key_of(guint region, guint16 *storage)
{
    *storage = GUINT16_TO_BE((guint16)region);
    return (Span){(const guint8 *)storage, region > 0 ? sizeof *storage : 0};
}

static double global_limit(const Simulation *sim)
{
    return sim->scenario->limits.heap * sim->scenario->limits.global_share;
}

static void start_flush(Simulation *sim, SimServer *server, SimRegion *region)
{
    if (region->flushing > 0 || server->flushes >= sim->scenario->limits.flush_handlers ||
        region->file_count == MOST_FILES)
        return;
    region->flushing = region->active;
    region->active = 0;
    region->flush_ends = sim->now + FLUSH_OVERHEAD +
                         (gint64)(region->flushing / sim->scenario->flush_speed * G_TIME_SPAN_SECOND);
    server->flushes++;
}

/* The newest files, back to one that is much larger than all after it; any three if the store is full. */
static void start_compaction(Simulation *sim, SimServer *server, SimRegion *region)
{
    double sum = 0;
    guint first = region->file_count;
    gboolean full = region->file_count >= sim->scenario->limits.blocking_files;
    while (first > 0 && region->file_count - first < 10) {
        guint taken = region->file_count - first;
        if (region->files[first - 1] > MAX(1.2 * sum, 2 * sim->scenario->limits.flush_size) &&
            !(full && taken < 3))
            break;
        sum += region->files[--first];
    }
    if (region->file_count - first < 3)
        return;
    server->compacting = region;
    server->first_file = first;
    server->files_taken = region->file_count - first;
    server->compaction_ends = sim->now + (gint64)(sum / sim->scenario->compaction_speed * G_TIME_SPAN_SECOND);
}

static void end_compaction(SimServer *server)
{
    SimRegion *region = g_steal_pointer(&server->compacting);
    double *merged = &region->files[server->first_file];
    for (guint i = 1; i < server->files_taken; i++)
        *merged += merged[i];
    memmove(merged + 1, merged + server->files_taken,
            (region->file_count - server->first_file - server->files_taken) * sizeof *merged);
    region->file_count -= server->files_taken - 1;
}

static void run_server(Simulation *sim, guint index)
{
    const Scenario *scenario = sim->scenario;
    SimServer *server = &sim->servers[index];
    SimRegion *largest = NULL, *fullest = NULL;
    if (server->compacting != NULL && sim->now >= server->compaction_ends)
        end_compaction(server);
    guint most_files = 0;
    for (guint r = index; r < scenario->regions; r += scenario->servers) {
        SimRegion *region = &sim->regions[r];
        if (region->flushing > 0 && sim->now >= region->flush_ends) {
            region->files[region->file_count++] = region->flushing;
            server->memstore -= region->flushing;
            region->flushing = 0;
            server->flushes--;
        }
        if (region->active > scenario->limits.flush_size &&
            region->file_count <= scenario->limits.blocking_files)
            start_flush(sim, server, region);
        if (largest == NULL || region->active > largest->active)
            largest = region;
        if ((r > 0 || !scenario->first_region_stuck) &&
            (fullest == NULL || region->file_count > fullest->file_count))
            fullest = region;
        most_files = MAX(most_files, region->file_count);
    }
    if (largest != NULL && server->flushes == 0 &&
        server->memstore >= global_limit(sim) * scenario->limits.global_mark_share)
        start_flush(sim, server, largest);
    if (fullest != NULL && server->compacting == NULL)
        start_compaction(sim, server, fullest);
    server->past_memstore[sim->now / G_TIME_SPAN_SECOND % PAST_SECONDS] = server->memstore;
    server->past_files[sim->now / G_TIME_SPAN_SECOND % PAST_SECONDS] = most_files;
}

static void show_metrics(Simulation *sim, const SimServer *server, gint64 age)
{
    g_auto(Figures) figures = figures_none(sim->now - age * G_TIME_SPAN_SECOND);
    gint64 then = (sim->now / G_TIME_SPAN_SECOND - age) % PAST_SECONDS;
    if (age > 15) {
        figures.table_most_files = server->past_files[then];
    } else {
        figures.memstore_heap = server->past_memstore[then];
        figures.memstore_data = figures.memstore_heap / HEAP_PER_DATA;
        figures.most_files = server->past_files[then];
    }
    governor_observe(sim->governor, &server->name, &figures, sim->now);
}

static void show_status_page(Simulation *sim, guint index)
{
    g_auto(Figures) figures = figures_none(sim->now);
    for (guint r = index; r < sim->scenario->regions; r += sim->scenario->servers) {
        double data = (sim->regions[r].active + sim->regions[r].flushing) / HEAP_PER_DATA;
        guint16 storage;
        RegionFigure figure = region_figure_of(data > 0 ? MAX(floor(data / MIB), 1) * MIB : 0);
        figure.start_key = span_to_bytes(key_of(r, &storage));
        figure.files = sim->regions[r].file_count;
        g_array_append_val(figures.regions, figure);
    }
    governor_observe(sim->governor, &sim->servers[index].name, &figures, sim->now);
}

static gboolean is_due(Simulation *sim, gint64 *asked, gint64 interval_ms)
{
    if (sim->now - *asked < interval_ms * 1000)
        return FALSE;
    *asked = sim->now;
    return TRUE;
}

static void run_probe(Simulation *sim)
{
    g_autoptr(GArray) interests = governor_list_interests(sim->governor, sim->now);
    for (guint i = 0; i < interests->len && sim->scenario->sight != SIGHT_NONE; i++) {
        const Interest *interest = &g_array_index(interests, Interest, i);
        SimServer *server = &sim->servers[interest->name.port];
        if (server->asked[0] == 0)
            governor_set_limits(sim->governor, &server->name, &sim->scenario->limits);
        if (sim->scenario->sight == SIGHT_STATUS_PAGE &&
            is_due(sim, &server->asked[2], interest->urgent ? 80 : 3000))
            show_status_page(sim, interest->name.port);
        if (is_due(sim, &server->asked[0], 5000))
            show_metrics(sim, server, 15);
        if (sim->scenario->sight == SIGHT_METRICS && is_due(sim, &server->asked[1], 30000))
            show_metrics(sim, server, 55);
    }
}

static gboolean try_region(Simulation *sim, Writer *writer, guint index)
{
    guint16 storage;
    Span key = key_of(index, &storage);
    double batch = MIN((double)governor_place(sim->governor, key, sim->now).batch_bytes, LARGEST_BATCH);
    gint64 cells = (gint64)ceil(MIN(batch, sim->regions[index].left) / CELL_HEAP);
    writer->load = (Load){cells * CELL_BYTES, cells, cells};
    Decision decision = governor_admit(sim->governor, key, writer->load, sim->now, &writer->claim);
    sim->outcome.brakes[decision.brake]++;
    if (decision.brake != BRAKE_NONE)
        return FALSE;
    sim->regions[index].left -= (double)cells * CELL_HEAP;
    writer->region = index;
    writer->was_blocked = FALSE;
    writer->next_try =
        sim->now + (gint64)((double)cells * CELL_HEAP / sim->scenario->write_speed * G_TIME_SPAN_SECOND);
    governor_begin_write(&writer->claim, writer->load, TRUE, sim->now);
    return TRUE;
}

static gboolean start_write(Simulation *sim, Writer *writer)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint r = sim->first_open; r < sim->scenario->regions && open->len < sim->scenario->regions_at_once;
         r++) {
        if (sim->regions[r].left > 0)
            g_array_append_val(open, r);
    }
    sim->first_open = open->len > 0 ? g_array_index(open, guint, 0) : sim->scenario->regions;
    for (guint i = 0; i < open->len; i++) {
        if (try_region(sim, writer, g_array_index(open, guint, sim->turn++ % open->len)))
            return TRUE;
    }
    return FALSE;
}

/* A write that is blocked is tried again by its gateway, unseen by the writer. */
static void land_write(Simulation *sim, Writer *writer)
{
    const Limits *limits = &sim->scenario->limits;
    SimRegion *region = &sim->regions[writer->region];
    SimServer *server = &sim->servers[writer->region % sim->scenario->servers];
    if (region->active + region->flushing > limits->flush_size * limits->block_multiplier ||
        server->memstore >= global_limit(sim)) {
        sim->outcome.blocked += !writer->was_blocked;
        writer->was_blocked = TRUE;
        writer->next_try = sim->now + 10 * STEP;
        return;
    }
    region->active += (double)writer->load.cells * CELL_HEAP;
    server->memstore += (double)writer->load.cells * CELL_HEAP;
    governor_end_write(&writer->claim, sim->now);
    governor_settle(&writer->claim, writer->load, sim->now);
    writer->next_try = 0;
}

/* Returns whether any work is left. */
static gboolean run_writers(Simulation *sim)
{
    gboolean busy = FALSE, refused = FALSE;
    for (guint i = 0; i < sim->scenario->writers; i++) {
        Writer *writer = &sim->writers[i];
        if (writer->next_try != 0 && sim->now >= writer->next_try)
            land_write(sim, writer);
        if (writer->next_try == 0 && !refused)
            refused = !start_write(sim, writer);
        busy |= writer->next_try != 0;
    }
    return busy || sim->first_open < sim->scenario->regions;
}

static void lay_out(Simulation *sim)
{
    const Scenario *scenario = sim->scenario;
    g_autoptr(GArray) regions = regions_new();
    for (guint r = 0; r < scenario->regions; r++) {
        guint16 start, stop, server = (guint16)(r % scenario->servers);
        Region region = {key_range_of(key_of(r, &start), key_of((r + 1) % scenario->regions, &stop)),
                         g_strdup("host"), server, 1, 0};
        g_array_append_val(regions, region);
        sim->regions[r].left = scenario->bytes_a_region;
        sim->servers[server].name = (ServerName){"host", server, 1};
    }
    governor_set_regions(sim->governor, regions);
}

Outcome simulate(const Scenario *scenario)
{
    g_autoptr(Schema) schema = schema_new();
    g_autofree SimRegion *regions = g_new0(SimRegion, scenario->regions);
    g_autofree SimServer *servers = g_new0(SimServer, scenario->servers);
    g_autofree Writer *writers = g_new0(Writer, scenario->writers);
    Simulation sim = {scenario, governor_new(schema, 1, !scenario->ungoverned, scenario->sight != SIGHT_NONE),
                      regions,  servers,
                      writers,  .now = START};
    lay_out(&sim);
    for (; run_writers(&sim) && !sim.outcome.named_stuck; sim.now += STEP) {
        g_assert_cmpint(sim.now - START, <, LONGEST_RUN);
        for (guint i = 0; i < scenario->servers; i++)
            run_server(&sim, i);
        run_probe(&sim);
        Brake brake;
        g_autoptr(GBytes) stuck = governor_find_blocked(sim.governor, PATIENCE, sim.now, &brake);
        sim.outcome.named_stuck = stuck != NULL;
        g_assert_true(stuck == NULL || (scenario->first_region_stuck && g_bytes_get_size(stuck) == 0));
    }
    for (guint r = 0; r < scenario->regions; r++)
        sim.outcome.unfinished += regions[r].left > 0;
    sim.outcome.seconds = (double)(sim.now - START) / G_TIME_SPAN_SECOND;
    governor_free(sim.governor);
    return sim.outcome;
}
