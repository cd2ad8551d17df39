/* `doctor`: what two addresses reach, what of the source would not travel, and what a copy costs. It only
 * reads. */
#pragma once

#include "engine/settings.h"
#include "engine/table.h"

typedef struct {
    Table *table;    /* NULL for a target that was not named */
    Schema *schema;  /* NULL for a missing table */
    GArray *regions; /* with the schema */
    char *release;   /* "" if nobody tells */
    char *figures;   /* where its memstore figures come from, or NULL */
    char *why_no_figures;
    gint64 clock_ahead; /* ms; 0 if nobody tells */
} Patient;

typedef struct {
    const char *kind;
    char *detail;
} Symptom;

typedef struct {
    double rows, cells, bytes, seconds, state_bytes;
    gboolean counted; /* the sample was the whole selection */
} Estimate;

typedef struct {
    Patient source, target;
    GArray *symptoms;
    Estimate estimate;
} Diagnosis;

/* `settings->target` may be NULL. */
gboolean diagnose(const JobSettings *settings, Diagnosis *out_diagnosis, GError **error);
void diagnosis_clear(Diagnosis *diagnosis);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Diagnosis, diagnosis_clear)
