/* The cells that stand withheld, rejected or different. Merging a row again replaces its findings, so they
 * tell how the job stands now, across kills and passes. Every call is inside a transaction. */
#pragma once

#include "core/key_range.h"
#include "engine/merge/plan.h"
#include "engine/state/checkpoint.h"

typedef struct {
    gint64 by_reason[REASON_COUNT];
    gint64 by_kind[FINDING_KINDS];
    gint64 total;
} FindingCounts;

/* Appends for each row whether it has a finding, or nothing if the job has none. */
void findings_mark_rows(State *state, Cells rows, GByteArray *out_marks);

void findings_clear_range(State *state, const KeyRange *range);
void findings_clear_rows(State *state, const Span *rows, gsize count);
void findings_clear_reasons(State *state, guint reason_bits);
void findings_add(State *state, const Plan *plan);
FindingCounts findings_count(State *state);

/* Visits each in key order until `visit` returns FALSE. The cell has no value. */
typedef gboolean (*FindingVisitor)(const Cell *cell, Reason reason, gpointer data);
void findings_visit(State *state, FindingVisitor visit, gpointer data);

/* For a second look: remembers the findings and queues their rows. Afterwards, keeps only those that lasted.
 */
void findings_suspect(State *state, RowQueue queue);
void findings_keep_lasting(State *state);

/* Conflicts are the findings that nobody has accepted. Acceptance lasts while the state is open. */
void findings_accept(State *state, const Cell *cell);
gint64 findings_count_conflicts(State *state, gboolean even_if_delivered);
