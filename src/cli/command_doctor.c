/* `doctor`'s result, for people and as JSON. */
#include "cli/many/roster.h"
#include "cli/output.h"
#include "core/json.h"
#include "core/units.h"
#include "engine/doctor/doctor.h"

#include <stdio.h>

static GStrv name_capabilities(const Table *table)
{
    const struct {
        gboolean has;
        const char *name;
    } capabilities[] = {
        {table_can(table, CAN_SHOW_MARKERS), "markers"},
        {table_can(table, CAN_DELETE_VERSION), "exact-delete"},
        {table_can(table, CAN_CHECK_PUT), "check-put"},
        {table_can(table, CAN_CARRY_CELL_TTL), "cell-ttl"},
        {!(table->endpoint.quirks & QUIRK_BORROWS_SCHEMA), "schema"},
    };
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (gsize i = 0; i < G_N_ELEMENTS(capabilities); i++) {
        if (capabilities[i].has)
            g_strv_builder_add(names, capabilities[i].name);
    }
    return g_strv_builder_end(names);
}

static json_t *patient_json(const Patient *patient)
{
    if (patient->table == NULL)
        return json_null();
    const Endpoint *endpoint = &patient->table->endpoint;
    g_auto(GStrv) names = name_capabilities(patient->table);
    json_t *capabilities = json_array();
    for (char **name = names; *name != NULL; name++)
        json_array_append_new(capabilities, json_string(*name));
    return json_pack("{so ss ss% so ss so sb}", "address", json_printable(endpoint->address->text), "api",
                     endpoint->api, "transport", endpoint->transport, strcspn(endpoint->transport, ","),
                     "version", *patient->release != '\0' ? json_printable(patient->release) : json_null(),
                     "login", endpoint->login, "capabilities", capabilities, "exists",
                     patient->schema != NULL);
}

/* The throttle watches the target. */
static const Patient *watched(const Diagnosis *diagnosis)
{
    return diagnosis->target.table != NULL ? &diagnosis->target : &diagnosis->source;
}

static void print_diagnosis_json(const Diagnosis *diagnosis)
{
    const Estimate *estimate = &diagnosis->estimate;
    const char *figures = watched(diagnosis)->figures;
    json_t *findings = json_array();
    for (guint i = 0; i < diagnosis->symptoms->len; i++) {
        const Symptom *symptom = &g_array_index(diagnosis->symptoms, Symptom, i);
        json_array_append_new(findings,
                              json_pack("{ss ss}", "kind", symptom->kind, "detail", symptom->detail));
    }
    print_json(json_pack("{ss ss si so so ss so s{sI sI sI sf sI sb}}", "command", "doctor", "status", "done",
                         "exit", EXIT_DONE, "source", patient_json(&diagnosis->source), "target",
                         patient_json(&diagnosis->target), "figures", figures != NULL ? figures : "none",
                         "findings", findings, "estimate", "rows", (json_int_t)estimate->rows, "cells",
                         (json_int_t)estimate->cells, "bytes", (json_int_t)estimate->bytes, "seconds",
                         estimate->seconds, "state_bytes", (json_int_t)estimate->state_bytes, "counted",
                         estimate->counted));
}

static void print_patient(const char *title, const Patient *patient)
{
    const Endpoint *endpoint = &patient->table->endpoint;
    g_auto(GStrv) names = name_capabilities(patient->table);
    g_autofree char *capabilities = g_strjoinv(", ", names);
    g_autofree char *address = text_printable(endpoint->address->text);
    g_autofree char *release = text_printable(*patient->release != '\0' ? patient->release : "not told");
    printf("%-9s %s\n", title, address);
    printf("          API %s; transport %s; HBase %s; login %s\n", endpoint->api, endpoint->transport,
           release, endpoint->login);
    printf("          can: %s\n", capabilities);
    if (patient->schema == NULL)
        puts("          the table does not exist; a copy creates it");
    else
        printf("          families: %u; regions: %u\n", patient->schema->families->len,
               patient->regions->len);
}

static void print_estimate(const Estimate *estimate)
{
    g_autofree char *rows = format_count((gint64)estimate->rows);
    g_autofree char *cells = format_count((gint64)estimate->cells);
    g_autofree char *size = format_size(estimate->bytes);
    g_autofree char *time = format_duration((gint64)(estimate->seconds * G_TIME_SPAN_SECOND));
    g_autofree char *state = format_size(estimate->state_bytes);
    printf("Size      %s%s rows, %s cells, %s\n", estimate->counted ? "" : "about ", rows, cells, size);
    printf("Copy      roughly %s if the target has room, with %s of job state\n", time, state);
}

static void print_diagnosis(const Diagnosis *diagnosis)
{
    const Patient *patient = watched(diagnosis);
    print_patient("Source", &diagnosis->source);
    if (diagnosis->target.table != NULL)
        print_patient("Target", &diagnosis->target);
    if (patient->figures != NULL) {
        printf("Memstore  figures come from %s\n", patient->figures);
    } else {
        g_autofree char *why = text_printable(patient->why_no_figures);
        printf(
            "Memstore  no figures (%s), so writes are steered by latency; see --info-port and --status-url\n",
            why);
    }
    print_estimate(&diagnosis->estimate);
    for (guint i = 0; i < diagnosis->symptoms->len; i++) {
        const Symptom *symptom = &g_array_index(diagnosis->symptoms, Symptom, i);
        printf("\n%s: %s\n", symptom->kind, symptom->detail);
    }
}

static int examine_table(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_auto(Diagnosis) diagnosis = {0};
    if (!diagnose(&invocation->options.job, &diagnosis, &error))
        return invocation_fail(invocation, error, EXIT_REFUSED);
    if (invocation->options.json)
        print_diagnosis_json(&diagnosis);
    else
        print_diagnosis(&diagnosis);
    return EXIT_DONE;
}

int command_doctor(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) tables = roster_settle(invocation, NULL, invocation_settle_look, &error);
    if (tables == NULL)
        return invocation_fail(invocation, error, EXIT_REFUSED);
    int status = EXIT_DONE;
    for (guint i = 0; i < tables->len; i++) {
        if (i > 0 && !invocation->options.json)
            putchar('\n');
        status |= examine_table(tables->pdata[i]);
    }
    return status;
}
