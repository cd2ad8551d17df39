/* Everything that is settled before the first write. */
#include "engine/files/export.h"
#include "engine/files/file_job.h"
#include "engine/report.h"
#include "engine/setup/setup.h"

static void identity_clear(Identity *identity)
{
    g_free(identity->source);
    g_free(identity->target);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Identity, identity_clear)

typedef struct {
    const char *role;
    const Address *address;
    TableSettings settings;
    Table *table;
    Schema *schema;
    GArray *regions;
    char *cluster_id;
    gboolean is_loaded_whole; /* by `bulkload`, whose state no other job can go on from */
    GError *error;
} Side;

static void side_clear(Side *side)
{
    g_clear_pointer(&side->regions, g_array_unref);
    g_free(side->cluster_id);
    g_clear_error(&side->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

static gpointer survey_side(gpointer data)
{
    Side *side = data;
    if (side->address == NULL || side->address->location != NULL)
        return NULL;
    side->table = table_open(side->role, side->address, &side->settings, &side->error);
    if (side->table != NULL)
        side->cluster_id = table_cluster_id(side->table, &side->error);
    if (side->cluster_id != NULL)
        table_survey(side->table, &side->schema, &side->regions, &side->error);
    return NULL;
}

/* Reading files through takes long, so it waits until the other side is known to answer. */
static void survey_files(Job *job, Side *side)
{
    if (side->address == NULL || side->address->location == NULL)
        return;
    side->table = file_table_open(side->role, side->address, job, &side->error);
    if (side->table != NULL && file_job_load(job, side->table, &side->error))
        table_survey(side->table, &side->schema, &side->regions, &side->error);
}

/* Exports of one table are one source, so that each can be imported over the last, and a sync can follow. */
static char *identify_files(const Input *input, gboolean by_path)
{
    const Manifest *manifest = input->manifest;
    if (manifest == NULL || by_path)
        return g_strconcat(FILES_IDENTITY, input->store->origin, input->path, by_path ? " as they are" : NULL,
                           NULL);
    g_autoptr(json_t) selection = selection_to_json(manifest->selection);
    g_autofree char *renames = json_dumps(json_object_get(selection, "renames"), JSON_COMPACT);
    return g_strconcat(manifest->source, manifest->selection->renames->len > 0 ? " renamed " : NULL, renames,
                       NULL);
}

static char *identify(const Side *side)
{
    if (table_files(side->table) != NULL)
        return identify_files(table_files(side->table)->input, side->is_loaded_whole);
    return *side->cluster_id != '\0'
               ? g_strdup_printf("%s of cluster %s", side->address->table, side->cluster_id)
               : g_strdup(side->address->text);
}

static gboolean may_be_equal(gint64 a, gint64 b)
{
    return a == 0 || b == 0 || a == b;
}

/* A cluster cloned from disk keeps its id, and an old one tells none, so the regions' servers decide. */
static gboolean are_one_table(const Side *source, const Side *target)
{
    if (target->regions == NULL || source->cluster_id == NULL || target->cluster_id == NULL ||
        !g_str_equal(source->address->table, target->address->table) ||
        (*source->cluster_id != '\0' && *target->cluster_id != '\0' &&
         !g_str_equal(source->cluster_id, target->cluster_id)))
        return FALSE;
    for (guint s = 0, t = 0; s < source->regions->len && t < target->regions->len;) {
        const Region *ours = &g_array_index(source->regions, Region, s),
                     *theirs = &g_array_index(target->regions, Region, t);
        int order = span_compare(key_range_start(&ours->range), key_range_start(&theirs->range));
        if (order == 0 && g_ascii_strcasecmp(ours->host, theirs->host) == 0 && ours->port == theirs->port &&
            may_be_equal(ours->start_code, theirs->start_code) && may_be_equal(ours->id, theirs->id))
            return TRUE;
        s += order <= 0;
        t += order >= 0;
    }
    return source->regions->len == 0 || target->regions->len == 0;
}

static gboolean survey(Job *job, Side *source, Side *target, GError **error)
{
    GThread *other = g_thread_new("survey", survey_side, target);
    survey_side(source);
    g_thread_join(other);
    if (target->error == NULL && job->settings->bulk.folder != NULL)
        check_table_loads_files(target->table, job->settings->bulk.as_they_are ? "bulkload" : "--bulk",
                                &target->error);
    if (source->error == NULL && target->error == NULL)
        survey_files(job, source);
    if (source->error == NULL && source->schema != NULL)
        survey_files(job, target);
    job->source = source->table;
    job->target = target->table;
    job->source_schema = source->schema;
    job->target_schema = target->schema;
    if (source->error != NULL || target->error != NULL) {
        g_propagate_error(error, g_error_copy(source->error != NULL ? source->error : target->error));
        return FALSE;
    }

    if (source->schema == NULL)
        return table_fail_missing(source->role, source->address, error);
    job->target_absent = target->schema == NULL && target->address != NULL;
    if (job->target_absent && (job->settings->kind == JOB_VERIFY || job->settings->no_create ||
                               job->settings->follow.rows_from != NULL))
        return table_fail_missing(target->role, target->address, error);
    if (target->address != NULL && are_one_table(source, target))
        return fail(error, FERRY_ERROR_REFUSED,
                    "%s and %s are the same table; name another table or cluster as the target",
                    source->address->text, target->address->text);
    job->source_regions = g_array_ref(source->regions);
    return file_job_settle(job, error);
}

static gboolean start_throttle(Job *job, GArray *known_regions, GError **error)
{
    g_autoptr(GArray) regions = NULL;
    if (known_regions != NULL)
        regions = g_array_ref(known_regions);
    else
        regions = job->target_absent ? regions_new() : table_list_regions(job->target, error);
    if (regions == NULL)
        return FALSE;
    job->throttle = throttle_new(&job->settings->throttle, job_keeps_state(job) ? job->target : NULL,
                                 job->target_schema, job->definition->families->len, regions, job->selection);
    return TRUE;
}

/* --bulk-output: a table that exists gives the files its families' settings and its regions' borders. */
static gboolean adopt_layout(Job *job, const Side *table, GError **error)
{
    g_clear_pointer(&job->target, table_close);
    if (table->schema == NULL)
        return TRUE;
    if (!check_target_definition(job, job->definition, error))
        return FALSE;
    schema_unref(job->definition);
    job->definition = g_steal_pointer(&job->target_schema);
    g_array_unref(job->source_regions);
    job->source_regions = g_array_ref(table->regions);
    return TRUE;
}

static gboolean open_export(Job *job, const Side *source, const Side *layout, GError **error)
{
    g_auto(Identity) identity = {identify(source), NULL};
    if ((job->definition = define_target(job, error)) == NULL || !adopt_layout(job, layout, error) ||
        (job->export = export_open(job, identity.source, error)) == NULL)
        return FALSE;
    g_hash_table_remove(job->definition->attributes, TABLE_ID_ATTRIBUTE);
    job->target_schema = schema_ref(job->definition);
    identity.target = g_strconcat(FILES_IDENTITY, export_path(job->export), NULL);
    if (!open_state(job, &identity, error) ||
        !report_check_path(job->settings->report, job->state_path, error))
        return FALSE;
    set_up_pagers(job, job->definition);
    g_autoptr(GArray) no_regions = regions_new();
    return check_filter(job, error) && bind_state(job, &identity, error) &&
           export_prepare(job->export, error) && start_throttle(job, no_regions, error);
}

/* The folder's name is the state's, whose lock thus covers it. */
static gboolean open_staging(Job *job, GError **error)
{
    const BulkSettings *bulk = &job->settings->bulk;
    g_autoptr(GError) evasion = NULL;
    if (bulk->folder != NULL &&
        !check_files_evade_nothing(job->definition, job->target_absent ? job->definition : job->target_schema,
                                   bulk, &evasion)) {
        if (bulk->as_they_are)
            return fail(error, FERRY_ERROR_REFUSED, "%s; 'hbferry import' writes them by puts",
                        evasion->message);
        g_warning("%s; the job writes by puts instead", evasion->message);
    }
    if (bulk->folder == NULL || job->settings->dry_run || evasion != NULL)
        return TRUE;
    g_autofree char *state = g_canonicalize_filename(job->state_path, NULL);
    g_autofree char *owner = g_strconcat(g_get_host_name(), ":", state, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owner, -1);
    g_autofree char *name = g_strdup_printf("_hbferry-%.16s", hash);
    job->staging = staging_open(bulk->folder, bulk->seen_as, name, job->stop, error);
    if (job->staging != NULL)
        job->staging->compression = bulk->compression;
    return job->staging != NULL &&
           (bulk->as_they_are || staging_reserve(job->staging, bulk->max_staging, error));
}

gboolean job_open(Job *job, GError **error)
{
    const JobSettings *settings = job->settings;
    TableSettings limits = table_settings_of(settings, job->stop);
    g_auto(Side) source = {.role = "source",
                           .address = settings->source,
                           .settings = limits,
                           .is_loaded_whole = settings->bulk.as_they_are};
    g_auto(Side) target = {.role = "target",
                           .address = settings->kind != JOB_EXPORT ? settings->target : settings->bulk.layout,
                           .settings = limits};
    if (!survey(job, &source, &target, error) ||
        !selection_check(job->selection, job->source_schema, error) || !check_capabilities(job, error))
        return FALSE;
    if (settings->kind == JOB_EXPORT)
        return open_export(job, &source, &target, error);

    g_auto(Identity) identity = {identify(&source), identify(&target)};
    const Schema *definition = job->definition = define_target(job, error);
    if (definition == NULL || !check_target_definition(job, definition, error) ||
        !open_state(job, &identity, error) || !report_check_path(settings->report, job->state_path, error))
        return FALSE;
    set_up_pagers(job, definition);
    if (!check_filter(job, error) || !open_staging(job, error) || !bind_state(job, &identity, error))
        return FALSE;

    if (job->target_absent && settings->dry_run) {
        g_message("%s does not exist; a real run creates it", settings->target->text);
        job->target_schema = schema_ref(job->definition);
    } else if (job->target_absent && (!create_target(job, definition, error) || !bind_table_id(job, error))) {
        return FALSE;
    }
    if (!note_blank_target(job, error) || !start_throttle(job, target.regions, error))
        return FALSE;
    if (job->staging != NULL) {
        job->staging->schema = job->target_schema;
        job->loader = loader_new(job->target, job->throttle, !settings->bulk.move);
    }
    return TRUE;
}
