/* The steps of diagnose(). Private to this folder. */
#pragma once

#include "engine/doctor/doctor.h"
#include "engine/survey/walk.h"

typedef struct {
    const JobSettings *settings;
    Diagnosis *diagnosis;
    Walk walk;
    Pager target;
    gboolean target_has_rows;
} Examination;

/* servers.c */

/* Fills in what the patient's servers tell of themselves. */
void ask_servers(Patient *patient, const ThrottleSettings *settings, const TableSettings *limits);

/* sample.c */

/* Shows pages from all over the selection to check_page(), and fills in the estimate. */
gboolean sample_source(Examination *examination, GError **error);

/* symptoms.c */

void check_definitions(Examination *examination);
void check_clocks(Examination *examination);
/* `data` is the examination. Renames the batch's cells. */
gboolean check_page(gpointer data, Batch *batch, GError **error);
void note_huge_row(gpointer data, Span row);
