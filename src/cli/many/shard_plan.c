#include "cli/many/shard_plan.h"

#include "core/error.h"
#include "core/text_file.h"
#include "format/schema_json.h"

#define FORMAT_KEY "hbferry_plan"
#define FORMAT 1

json_t *shard_plan_new(guint shards)
{
    return json_pack("{si si s{}}", FORMAT_KEY, FORMAT, "shards", shards, "cuts");
}

void shard_plan_add(json_t *plan, const char *table, const GPtrArray *cuts)
{
    json_object_set_new(json_object_get(plan, "cuts"), table, json_of_keys(cuts));
}

json_t *shard_plan_read(const char *path, GError **error)
{
    g_autofree char *text = text_file_read_up_to(path, PRINTED_FILE_MEGABYTES, error);
    if (text == NULL)
        return NULL;
    g_autoptr(json_t) plan = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    double shards = json_get_number(plan, "shards");
    if (json_get_number(plan, FORMAT_KEY) == FORMAT && shards >= 1 && shards <= MOST_SHARDS)
        return g_steal_pointer(&plan);
    ferry_set_error(error, FERRY_ERROR_USAGE, "it is no whole plan of format %d; 'hbferry plan' prints one",
                    FORMAT);
    return NULL;
}

guint shard_plan_count(const json_t *plan)
{
    return (guint)json_get_number(plan, "shards");
}

gboolean shard_plan_apply(const json_t *plan, const char *table, Selection *selection, GError **error)
{
    Shard *shard = &selection->shard;
    const json_t *listed = json_object_get(json_object_get(plan, "cuts"), table);
    g_autoptr(GPtrArray) cuts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (shard->count != shard_plan_count(plan))
        return fail(error, FERRY_ERROR_USAGE, "it has %u shards, and --shard counts %u",
                    shard_plan_count(plan), shard->count);
    if (listed == NULL)
        return fail(error, FERRY_ERROR_USAGE,
                    "it has no cuts for the table %s; plan that table too, or leave it out", table);
    gboolean sound = keys_of_json(listed, cuts) && cuts->len + 1 == shard->count;
    for (guint i = 0; sound && i < cuts->len; i++) {
        Span cut = span_of_bytes(cuts->pdata[i]);
        sound = cut.len > 0 && cut.len <= ROW_KEY_MAX &&
                (i == 0 || span_compare(span_of_bytes(cuts->pdata[i - 1]), cut) <= 0);
    }
    if (!sound)
        return fail(error, FERRY_ERROR_USAGE, "the cuts of %s are not %u row keys in ascending order", table,
                    shard->count - 1);
    KeyRange own = {shard->index > 0 ? cuts->pdata[shard->index - 1] : NULL,
                    shard->index < cuts->len ? cuts->pdata[shard->index] : NULL};
    key_range_intersect(&selection->rows, &own);
    shard->planned = TRUE;
    return TRUE;
}
