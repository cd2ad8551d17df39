/* `plan`, which prints where a job's shards meet. */
#include "cli/many/roster.h"
#include "cli/many/shard_plan.h"
#include "cli/output.h"
#include "engine/survey/cuts.h"

static gboolean plan_table(const Invocation *invocation, json_t *plan, GError **error)
{
    const JobSettings *settings = &invocation->options.job;
    TableSettings limits = table_settings_of(settings, NULL);
    g_autoptr(Table) table = table_open("source", settings->source, &limits, error);
    g_autoptr(Schema) schema = table != NULL ? table_describe_existing(table, error) : NULL;
    if (schema == NULL || !selection_check(settings->selection, schema, error))
        return FALSE;
    g_autoptr(GPtrArray) cuts = choose_cuts(table, settings->selection, shard_plan_count(plan), error);
    if (cuts != NULL)
        shard_plan_add(plan, invocation->table, cuts);
    return cuts != NULL;
}

static gboolean print_plan(Invocation *invocation, GError **error)
{
    if (invocation->options.shards < 0)
        return fail(error, FERRY_ERROR_USAGE, "say how many shares to cut, as in --shards 8");
    g_autoptr(json_t) plan = shard_plan_new((guint)invocation->options.shards);
    g_autoptr(GPtrArray) tables = roster_settle(invocation, NULL, invocation_settle_look, error);
    for (guint i = 0; tables != NULL && i < tables->len; i++) {
        if (!plan_table(tables->pdata[i], plan, error))
            return FALSE;
    }
    if (tables != NULL)
        print_json_file(plan);
    return tables != NULL;
}

int command_plan(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    return print_plan(invocation, &error) ? EXIT_DONE : invocation_fail(invocation, error, EXIT_REFUSED);
}
