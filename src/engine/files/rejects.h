/* The file that lists an import's bad lines, as JSON Lines. */
#pragma once

#include "engine/job.h"
#include "format/input.h"

typedef struct Rejects Rejects;

/* Sets the job's `rejects_path`, and counts in its `bad_lines`. */
Rejects *rejects_new(Job *job, const Input *input, GError **error);
void rejects_free(Rejects *rejects);

/* As CellFile's `take_bad_line`. */
gboolean rejects_add(const BadLine *line, gpointer rejects, GError **error);

/* Fails if there were bad lines and no good one. */
gboolean rejects_finish(Rejects *rejects, gboolean has_good_lines, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rejects, rejects_free)
