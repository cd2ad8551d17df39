/* Seeded random histories of two modelled tables under the merge, judged by what their writers did.
 * The source writes positive values and the target's applications negative ones. */
#include "core/print_map.h"
#include "core/standing.h"
#include "engine/merge/merge.h"
#include "model.h"

enum {
    HISTORIES = 4000,
    SLOW_HISTORIES = 500000,
    STEPS = 40,
    TICK_MS = 10,
};

typedef enum {
    NO_KILL,
    KILL_BEFORE_WRITES,
    KILL_AMID_WRITES,
    KILL_BEFORE_CONFIRMING,
} Kill;

typedef struct {
    guint32 seed;
    GRand *random;
    Policy policy;
    gboolean hides_markers; /* the gateways do */
    guint target_lacks;
    Selection *selection;
    Model source, target;
    PrintMap ledger;
    gint64 now;
    int values;
    gboolean target_written;
    GArray *confirmed; /* the job's cells that the last pass saw through */
    GArray *banished;  /* those of them that the target then deleted */
    GArray *reported, *masked;
    gsize writes;
} World;

static void require_that(const World *world, gboolean holds, const char *condition)
{
    if (!holds)
        g_error("history %u, at %" G_GINT64_FORMAT ": not %s", world->seed, world->now, condition);
}

#define require(world, condition) require_that(world, condition, #condition)

static GArray *entries_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Entry));
}

static int pick(World *world, int choices)
{
    return g_rand_int_range(world->random, 0, choices);
}

static World world_new(guint32 seed, Policy policy)
{
    World world = {.seed = seed,
                   .random = g_rand_new_with_seed(seed),
                   .policy = policy,
                   .selection = selection_new(),
                   .now = 1000,
                   .confirmed = entries_new(),
                   .banished = entries_new(),
                   .reported = entries_new(),
                   .masked = entries_new()};
    Model *models[] = {&world.source, &world.target};
    for (gsize i = 0; i < G_N_ELEMENTS(models); i++) {
        gint64 versions = 1 + pick(&world, 3);
        *models[i] = model_new(versions, pick(&world, 4) == 0 ? 100 + pick(&world, 200) : 0);
    }
    return world;
}

static void world_clear(World *world)
{
    g_rand_free(world->random);
    selection_free(world->selection);
    model_clear(&world->source);
    model_clear(&world->target);
    print_map_clear(&world->ledger);
    g_array_unref(world->confirmed);
    g_array_unref(world->banished);
    g_array_unref(world->reported);
    g_array_unref(world->masked);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(World, world_clear)

static Batch *read_for_merge(World *world, const Model *model, gboolean raw)
{
    Batch *batch = model_read(model, raw, world->now);
    g_autoptr(Schema) schema = model_schema(model);
    if (raw)
        cells_judge(batch->cells, schema, world->now);
    cells_fingerprint(batch->cells);
    for (gsize i = 0; i < batch->cells.len && policy_has_ledger(world->policy); i++)
        batch->cells.at[i].ledger = print_map_get(&world->ledger, batch->cells.at[i].print);
    return batch;
}

static void change_ledger(World *world, const Plan *plan, gsize (*changes_of)(const Action *, LedgerChange *))
{
    for (gsize i = 0; i < plan->len; i++) {
        LedgerChange changes[ACTION_MAX_CHANGES];
        for (gsize c = 0, count = changes_of(&plan->at[i], changes); c < count; c++)
            print_map_set(&world->ledger, changes[c].print, changes[c].state);
    }
}

static gint64 count_newer(const GArray *entries, Entry than)
{
    gint64 newer = 0;
    for (guint i = 0; i < entries->len; i++)
        newer += g_array_index(entries, Entry, i).column == than.column &&
                 g_array_index(entries, Entry, i).timestamp > than.timestamp;
    return newer;
}

static gint64 count_all(const GArray *entries, Entry in_column)
{
    return count_newer(entries, (Entry){.column = in_column.column, .timestamp = -1});
}

static gboolean has_timestamp(const GArray *entries, Entry entry)
{
    return count_newer(entries, (Entry){.column = entry.column, .timestamp = entry.timestamp - 1}) >
           count_newer(entries, entry);
}

/* As the pipeline does where it cannot see the target's markers. */
static void read_back(World *world, Plan *plan)
{
    g_autoptr(GArray) shown = model_visible(&world->target, world->now);
    for (Action *action = plan->at; action < plan->at + plan->len; action++) {
        Entry entry = entry_of(action->cell);
        if (action->kind == ACTION_PUT && !entries_contain(shown, entry)) {
            action_set_masked(action, world->policy);
            g_array_append_val(world->reported, entry);
            g_array_append_val(world->masked, entry);
        }
    }
}

static void carry_out(World *world, Plan *plan, Kill kill)
{
    gboolean deletes_downwards = (world->target_lacks & LACKS_EXACT_DELETES) != 0;
    g_autoptr(GArray) source = model_visible(&world->source, world->now);
    change_ledger(world, plan, action_changes_ahead);
    g_array_set_size(world->reported, 0);
    g_array_set_size(world->masked, 0);
    for (gsize i = 0; i < plan->len && kill != KILL_BEFORE_WRITES; i++) {
        const Action *action = &plan->at[i];
        Entry entry = entry_of(action->cell);
        if (action->kind == ACTION_REPORT)
            g_array_append_val(world->reported, entry);
        if (action->reason == REASON_MASKED)
            g_array_append_val(world->masked, entry);
        if (action->kind == ACTION_DELETE) {
            require(world, !has_timestamp(source, entry));
            require(world, !deletes_downwards || count_newer(source, entry) == count_all(source, entry));
            entry = (Entry){entry.column, entry.timestamp,
                            deletes_downwards ? CELL_DELETE_COLUMN : CELL_DELETE_VERSION, 0, FALSE};
        }
        if (action_writes(action) && (kill != KILL_AMID_WRITES || pick(world, 2) == 0)) {
            model_write(&world->target, entry);
            world->writes++;
        }
    }
    if (kill == NO_KILL && world->hides_markers)
        read_back(world, plan);
    if (kill == NO_KILL)
        change_ledger(world, plan, action_changes_after);
}

/* Returns whether the row must be merged again. */
static gboolean merge_once(World *world, gboolean with_held, Kill kill)
{
    g_autoptr(Schema) source_schema = model_schema(&world->source),
                      target_schema = model_schema(&world->target);
    g_autoptr(Batch) source = read_for_merge(world, &world->source, FALSE),
                     target = read_for_merge(world, &world->target, !world->hides_markers);
    g_autoptr(Batch) held =
        with_held ? read_for_merge(world, &world->source, !world->hides_markers) : batch_new();
    MergeRules rules = {.policy = world->policy,
                        .deletes = DELETES_CARRIED,
                        .selection = world->selection,
                        .source = source_schema,
                        .target = target_schema,
                        .now = world->now,
                        .check_from = G_MAXINT64,
                        .target_lacks =
                            world->target_lacks | (world->hides_markers ? LACKS_HIDDEN_CELLS : 0)};
    g_auto(Plan) plan = {0};
    MergeResult result =
        merge_row(&rules, &(MergeRow){source->cells, target->cells, held->cells, with_held}, NULL, &plan);
    require(world, !(result.needs_held && with_held) && !(result.deletes > 0 && !with_held));
    if (result.needs_held)
        return TRUE;
    if (result.deletes > 0)
        plan_keep_deletes(&plan, 0);
    carry_out(world, &plan, kill);
    return result.deletes > 0 && kill == NO_KILL;
}

static gboolean is_past_ttl(const World *world, const Model *model, Entry entry)
{
    return model->ttl_ms > 0 && entry.timestamp < world->now - model->ttl_ms;
}

static void judge_safety(World *world, const GArray *before, const GArray *after)
{
    for (guint i = 0; i < before->len; i++) {
        Entry entry = g_array_index(before, Entry, i);
        require(world, entry.value > 0 || entries_contain(after, entry));
    }
    for (guint i = 0; i < after->len; i++) {
        Entry entry = g_array_index(after, Entry, i);
        require(world, entries_contain(before, entry) || !entries_contain(world->banished, entry));
    }
}

static void judge_completeness(World *world, const GArray *target)
{
    g_autoptr(GArray) source = model_visible(&world->source, world->now);
    for (guint i = 0; i < source->len; i++) {
        Entry entry = g_array_index(source, Entry, i);
        gboolean fits =
            count_newer(source, entry) < world->target.versions && !is_past_ttl(world, &world->target, entry);
        require(world, entries_contain(target, entry) || entries_contain(world->reported, entry));
        /* Only the job's own markers, and the older versions that it keeps, can be in the way here. */
        if (!world->target_written && fits && world->target.versions <= world->source.versions &&
            world->source.ttl_ms == 0 && policy_has_ledger(world->policy) && world->target_lacks == 0)
            require(world, entries_contain(target, entry) || entries_contain(world->masked, entry));
    }
    for (guint i = 0; i < target->len; i++) {
        Entry entry = g_array_index(target, Entry, i);
        gboolean fell_out =
            count_newer(source, entry) >= world->source.versions || is_past_ttl(world, &world->source, entry);
        gboolean superseded = has_timestamp(source, entry) && world->reported->len > 0;
        if (world->policy == POLICY_MIRROR)
            require(world, entries_contain(source, entry) || superseded);
        else if (policy_has_ledger(world->policy) && entry.value > 0)
            require(world, entries_contain(source, entry) || entries_contain(world->reported, entry) ||
                               fell_out || superseded);
    }
}

static void run_pass(World *world, Kill kill)
{
    g_autoptr(GArray) before = model_visible(&world->target, world->now);
    world->writes = 0;
    gboolean with_held = pick(world, 2) == 0;
    for (int round = 0; merge_once(world, with_held || round > 0, kill); round++)
        require(world, round < (world->hides_markers ? STEPS : 5));
    g_autoptr(GArray) after = model_visible(&world->target, world->now);
    if (policy_has_ledger(world->policy))
        judge_safety(world, before, after);
    g_array_set_size(world->confirmed, 0);
    if (kill != NO_KILL)
        return;

    judge_completeness(world, after);
    g_autoptr(GArray) source = model_visible(&world->source, world->now);
    for (guint i = 0; i < after->len; i++) {
        if (entries_contain(source, g_array_index(after, Entry, i)))
            g_array_append_vals(world->confirmed, &g_array_index(after, Entry, i), 1);
    }
    /* What a pass learns only by writing, the next may act on. */
    if (world->hides_markers)
        return;
    world->writes = 0;
    while (merge_once(world, FALSE, NO_KILL) && merge_once(world, TRUE, NO_KILL))
        require(world, world->writes == 0);
    require(world, world->writes == 0);
}

static void write_at_random(World *world, Model *model, int sign)
{
    static const CellType types[] = {CELL_PUT,
                                     CELL_PUT,
                                     CELL_PUT,
                                     CELL_PUT,
                                     CELL_PUT,
                                     CELL_PUT,
                                     CELL_DELETE_VERSION,
                                     CELL_DELETE_VERSION,
                                     CELL_DELETE_COLUMN,
                                     CELL_DELETE_FAMILY_VERSION,
                                     CELL_DELETE_FAMILY};
    Entry entry = {.timestamp = world->now};
    entry.column = pick(world, MODEL_COLUMNS);
    entry.type = types[pick(world, G_N_ELEMENTS(types))];
    int when = pick(world, 3);
    if (when == 0 && model->entries->len > 0) {
        const Entry *earlier = &g_array_index(model->entries, Entry, pick(world, (int)model->entries->len));
        entry = (Entry){earlier->column, earlier->timestamp, entry.type, 0, FALSE};
    } else if (when == 1) {
        entry.timestamp -= (gint64)pick(world, 12) * TICK_MS;
    }
    entry.value = entry.type == CELL_PUT ? sign * ++world->values : 0;
    model_write(model, entry);
}

static void write_on_target(World *world)
{
    g_autoptr(GArray) before = model_visible(&world->target, world->now);
    write_at_random(world, &world->target, -1);
    g_autoptr(GArray) after = model_visible(&world->target, world->now);
    gboolean was_delete =
        g_array_index(world->target.entries, Entry, world->target.entries->len - 1).type != CELL_PUT;
    for (guint i = 0; i < before->len && was_delete; i++) {
        Entry entry = g_array_index(before, Entry, i);
        if (!entries_contain(after, entry) && entries_contain(world->confirmed, entry))
            g_array_append_val(world->banished, entry);
    }
    world->target_written = TRUE;
}

static void take_step(World *world, gboolean shared_target)
{
    int step = pick(world, 20);
    Model *model = pick(world, 2) == 0 ? &world->source : &world->target;
    world->now += TICK_MS;
    if (step < 8)
        write_at_random(world, &world->source, 1);
    else if (step < 11 && shared_target)
        write_on_target(world);
    else if (step == 11 || step == 12)
        model_flush(model, world->now);
    else if (step == 13 || step == 14)
        model_compact(model, world->now);
    else if (step >= 15)
        run_pass(world, step == 15 ? (Kill)(1 + pick(world, 3)) : NO_KILL);
}

static void run_history(World *world)
{
    for (int step = 0; step < STEPS; step++)
        take_step(world, world->seed % 3 != 0);
    run_pass(world, NO_KILL);
}

static void test_histories(gconstpointer policy)
{
    for (guint32 seed = 0; seed < (g_test_slow() ? SLOW_HISTORIES : HISTORIES); seed++) {
        g_auto(World) world = world_new(seed, GPOINTER_TO_INT(policy));
        run_history(&world);
    }
}

static void test_histories_without_markers(gconstpointer target_lacks)
{
    for (guint32 seed = 0; seed < (g_test_slow() ? SLOW_HISTORIES : HISTORIES); seed++) {
        g_auto(World) world = world_new(seed, seed % 2 == 0 ? POLICY_KEEP : POLICY_KEEP_COLUMN);
        world.hides_markers = TRUE;
        world.target_lacks = GPOINTER_TO_UINT(target_lacks);
        run_history(&world);
        for (int pass = 0; world.writes > 0; pass++) {
            require(&world, pass < 3);
            run_pass(&world, NO_KILL);
        }
    }
}

static void test_no_downward_delete_is_sent_from_the_future(void)
{
    g_auto(World) world = world_new(0, POLICY_KEEP);
    Entry future = {.timestamp = world.now + 1000, .type = CELL_PUT, .value = 1};
    world.hides_markers = TRUE;
    world.target_lacks = LACKS_EXACT_DELETES | LACKS_CHECKS;
    model_write(&world.source, future);
    run_pass(&world, NO_KILL);
    model_write(&world.source, (Entry){.timestamp = future.timestamp, .type = CELL_DELETE_VERSION});
    run_pass(&world, NO_KILL);
    g_assert_true(entries_contain(world.reported, future));
    g_assert_cmpuint(world.target.entries->len, ==, 1);
}

static void test_an_uncovered_version_outlives_a_compaction_without_markers(void)
{
    g_auto(World) world = world_new(0, POLICY_KEEP);
    Entry older = {.timestamp = 900, .type = CELL_PUT, .value = 1};
    world.hides_markers = TRUE;
    world.source.versions = 2;
    world.target.versions = 1;
    world.source.ttl_ms = world.target.ttl_ms = 0;
    const Entry writes[] = {older,
                            {.timestamp = 950, .type = CELL_PUT, .value = 2},
                            {.timestamp = 950, .type = CELL_DELETE_VERSION}};
    for (gsize i = 0; i < G_N_ELEMENTS(writes); i++) {
        model_flush(&world.target, world.now);
        model_write(&world.source, writes[i]);
        run_pass(&world, NO_KILL);
    }
    model_compact(&world.target, world.now);
    g_autoptr(GArray) shown = model_visible(&world.target, world.now);
    g_assert_true(entries_contain(shown, older));
}

static void test_standing_agrees_with_the_model(void)
{
    for (guint32 seed = 0; seed < HISTORIES; seed++) {
        g_auto(World) world = world_new(seed, POLICY_KEEP);
        for (int step = 0; step < STEPS; step++, world.now += TICK_MS)
            write_at_random(&world, &world.source, 1);
        g_autoptr(Batch) raw = read_for_merge(&world, &world.source, TRUE);
        g_autoptr(GArray) visible = model_visible(&world.source, world.now);
        for (gsize i = 0; i < raw->cells.len; i++)
            require(&world, (raw->cells.at[i].standing == STANDING_VISIBLE) ==
                                entries_contain(visible, entry_of(&raw->cells.at[i])));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/merge/standing-agrees-with-the-model", test_standing_agrees_with_the_model);
    g_test_add_data_func("/merge/histories/keep", GINT_TO_POINTER(POLICY_KEEP), test_histories);
    g_test_add_data_func("/merge/histories/keep-column", GINT_TO_POINTER(POLICY_KEEP_COLUMN), test_histories);
    g_test_add_data_func("/merge/histories/newer", GINT_TO_POINTER(POLICY_NEWER), test_histories);
    g_test_add_data_func("/merge/histories/overwrite", GINT_TO_POINTER(POLICY_OVERWRITE), test_histories);
    g_test_add_data_func("/merge/histories/mirror", GINT_TO_POINTER(POLICY_MIRROR), test_histories);
    g_test_add_data_func("/merge/histories/without-markers", NULL, test_histories_without_markers);
    g_test_add_data_func("/merge/histories/without-markers-or-exact-deletes",
                         GUINT_TO_POINTER(LACKS_EXACT_DELETES | LACKS_CHECKS),
                         test_histories_without_markers);
    g_test_add_func("/merge/no-downward-delete-is-sent-from-the-future",
                    test_no_downward_delete_is_sent_from_the_future);
    g_test_add_func("/merge/an-uncovered-version-outlives-a-compaction-without-markers",
                    test_an_uncovered_version_outlives_a_compaction_without_markers);
    return g_test_run();
}
