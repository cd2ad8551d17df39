/* `schema`: prints tables' definitions, or creates tables from a cluster's or a file's. */
#include "cli/many/roster.h"
#include "cli/output.h"
#include "core/text_file.h"
#include "engine/job.h"
#include "format/schema_json.h"

#define FORMAT_KEY "hbferry_schema"
#define FORMAT 1

static json_t *read_definitions(const char *path, GError **error)
{
    g_autofree char *text = text_file_read_up_to(path, PRINTED_FILE_MEGABYTES, error);
    json_error_t problem;
    g_autoptr(json_t) file = text != NULL ? json_loads(text, JSON_REJECT_DUPLICATES, &problem) : NULL;
    json_t *tables = json_object_get(file, "tables");
    if (json_get_number(file, FORMAT_KEY) == FORMAT && json_object_size(tables) > 0)
        return json_incref(tables);
    if (text != NULL && file == NULL)
        ferry_set_error(error, FERRY_ERROR_USAGE, "line %d: %s", problem.line, problem.text);
    else if (text != NULL)
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "it is not what 'hbferry schema SOURCE' prints, in format %d", FORMAT);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

static json_t *fetch_definition(const Invocation *invocation, GError **error)
{
    const JobSettings *settings = &invocation->options.job;
    TableSettings limits = table_settings_of(settings, NULL);
    g_autoptr(Table) table = table_open("source", settings->source, &limits, error);
    g_autoptr(Schema) schema = table != NULL ? table_describe_existing(table, error) : NULL;
    g_autoptr(GArray) regions = schema != NULL ? table_list_regions(table, error) : NULL;
    if (regions == NULL)
        return NULL;
    schema_drop_keys(schema);
    g_autoptr(GPtrArray) split_keys = g_ptr_array_new();
    for (guint i = 1; i < regions->len; i++)
        g_ptr_array_add(split_keys, g_array_index(regions, Region, i).range.start);
    json_t *definition = schema_to_json(schema);
    json_object_set_new(definition, "split_keys", json_of_keys(split_keys));
    return definition;
}

/* Gives the result, or NULL. */
static const char *apply_definition(const Invocation *invocation, const json_t *definition, GError **error)
{
    g_autoptr(Job) job = job_new(&invocation->options.job);
    g_autoptr(GPtrArray) split_keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    job->source_schema = schema_new();
    job->source_regions = regions_new();
    if (!schema_of_json(definition, job->source_schema) ||
        !keys_of_json(json_object_get(definition, "split_keys"), split_keys)) {
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "its definition needs attributes, split_keys, and families with name, attributes and "
                        "configuration; all values are text");
        return NULL;
    }
    for (guint i = 0; i < split_keys->len; i++) {
        Region region = {.range = key_range_of(span_of_bytes(split_keys->pdata[i]), (Span){0})};
        g_array_append_val(job->source_regions, region);
    }
    regions_sort(job->source_regions);
    gboolean existed;
    if (!job_define_target(job, &existed, error))
        return NULL;
    return existed ? "exists" : job->settings->dry_run ? "would be created" : "created";
}

/* A file of one table can be given to a table of any name. */
static json_t *find_definition(json_t *known, const Invocation *invocation, GError **error)
{
    json_t *definition = json_object_size(known) == 1 && invocation->whole == NULL
                             ? json_object_iter_value(json_object_iter(known))
                             : json_object_get(known, invocation->table);
    if (definition == NULL)
        ferry_set_error(error, FERRY_ERROR_USAGE,
                        "the file defines no table '%s'; end the target in /* for all", invocation->table);
    return json_incref(definition);
}

static int apply_all(const Invocation *whole, const GPtrArray *tables, json_t *known)
{
    json_t *results = json_object();
    guint failures = 0;
    for (guint i = 0; i < tables->len; i++) {
        const Invocation *table = tables->pdata[i];
        g_autoptr(GError) error = NULL;
        output_label_thread(table->table);
        g_autoptr(json_t) definition =
            known != NULL ? find_definition(known, table, &error) : fetch_definition(table, &error);
        const char *result = definition != NULL ? apply_definition(table, definition, &error) : NULL;
        if (result == NULL)
            print_error(error->message);
        failures += result == NULL;
        json_object_set_new(results, table->options.job.target->table,
                            json_string(result != NULL ? result : "failed"));
        if (!whole->options.json)
            printf("%s: %s\n", table->options.job.target->table, result != NULL ? result : "failed");
    }
    output_label_thread(NULL);
    int status = failures == 0 ? EXIT_DONE : failures == tables->len ? EXIT_REFUSED : EXIT_FAILED;
    g_autoptr(json_t) summary =
        json_pack("{ss ss si so}", "command", "schema", "status", failures == 0 ? "done" : "failed", "exit",
                  status, "tables", results);
    if (whole->options.json)
        print_json(json_incref(summary));
    return status;
}

static gboolean print_all(const GPtrArray *tables, GError **error)
{
    g_autoptr(json_t) file = json_pack("{si s{}}", FORMAT_KEY, FORMAT, "tables");
    for (guint i = 0; i < tables->len; i++) {
        const Invocation *table = tables->pdata[i];
        if (json_object_set_new(json_object_get(file, "tables"), table->table,
                                fetch_definition(table, error)) != 0)
            return FALSE;
    }
    print_json_file(file);
    return TRUE;
}

static GPtrArray *list_names(json_t *known)
{
    GPtrArray *names = g_ptr_array_new();
    for (void *entry = json_object_iter(known); entry != NULL; entry = json_object_iter_next(known, entry))
        g_ptr_array_add(names, (gpointer)json_object_iter_key(entry));
    return names;
}

int command_schema(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) known = NULL;
    gboolean applies = g_strv_length(invocation->arguments) > 1;
    if (invocation->arguments[0] != NULL && invocation_names_files(invocation, 0)) {
        if (applies)
            known = read_definitions(invocation->arguments[0], &error);
        else
            ferry_set_error(&error, FERRY_ERROR_USAGE,
                            "a file of definitions needs a target, as in thrift://new/*");
    }
    g_autoptr(GPtrArray) names = known != NULL ? list_names(known) : NULL;
    g_autoptr(GPtrArray) tables =
        error == NULL ? roster_settle(invocation, names, invocation_settle_look, &error) : NULL;
    if (tables != NULL && applies)
        return apply_all(invocation, tables, known);
    return tables != NULL && print_all(tables, &error) ? EXIT_DONE
                                                       : invocation_fail(invocation, error, EXIT_REFUSED);
}
