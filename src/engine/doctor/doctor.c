#include "core/units.h"
#include "engine/doctor/examination.h"

static void patient_clear(Patient *patient)
{
    g_clear_pointer(&patient->table, table_close);
    g_clear_pointer(&patient->regions, g_array_unref);
    schema_unref(patient->schema);
    g_free(patient->release);
    g_free(patient->figures);
    g_free(patient->why_no_figures);
}

static void symptom_clear(gpointer symptom)
{
    g_free(((Symptom *)symptom)->detail);
}

void diagnosis_clear(Diagnosis *diagnosis)
{
    patient_clear(&diagnosis->source);
    patient_clear(&diagnosis->target);
    g_clear_pointer(&diagnosis->symptoms, g_array_unref);
}

static gboolean admit(Patient *patient, const char *role, const Address *address, const TableSettings *limits,
                      GError **error)
{
    patient->table = table_open(role, address, limits, error);
    return patient->table != NULL && table_survey(patient->table, &patient->schema, &patient->regions, error);
}

static gboolean examine(const JobSettings *settings, Diagnosis *diagnosis, GError **error)
{
    Examination examination = {.settings = settings, .diagnosis = diagnosis};
    if (diagnosis->target.schema != NULL &&
        !table_has_rows(diagnosis->target.table, &(KeyRange){0}, &examination.target_has_rows, error))
        return FALSE;
    check_definitions(&examination);
    check_clocks(&examination);
    walk_init(&examination.walk, diagnosis->source.table, settings->selection);
    examination.target = (Pager){diagnosis->target.table, QUERY_ALL, .page_bytes = MIB,
                                 .most_bytes = examination.walk.pager.most_bytes};
    gboolean sampled = sample_source(&examination, error);
    walk_clear(&examination.walk);
    return sampled;
}

gboolean diagnose(const JobSettings *settings, Diagnosis *out_diagnosis, GError **error)
{
    Patient *source = &out_diagnosis->source, *target = &out_diagnosis->target;
    TableSettings limits = table_settings_of(settings, NULL);
    out_diagnosis->symptoms = g_array_new(FALSE, FALSE, sizeof(Symptom));
    g_array_set_clear_func(out_diagnosis->symptoms, symptom_clear);
    if (!admit(source, "source", settings->source, &limits, error) ||
        (settings->target != NULL && !admit(target, "target", settings->target, &limits, error)))
        return FALSE;
    if (source->schema == NULL)
        return table_fail_missing("source", settings->source, error);
    if (!selection_check(settings->selection, source->schema, error))
        return FALSE;

    ask_servers(source, &settings->throttle, &limits);
    if (settings->target != NULL)
        ask_servers(target, &settings->throttle, &limits);
    return examine(settings, out_diagnosis, error);
}
