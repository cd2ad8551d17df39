/* What changes for a job because a side of it is files. */
#pragma once

#include "engine/files/file_table.h"

gboolean file_job_load(Job *job, Table *table, GError **error);

/* Once both sides are known: fits the selection to the files. Does nothing for two tables of HBase. */
gboolean file_job_settle(Job *job, GError **error);

/* For text without timestamps: a row whose values the target shows already takes the target's timestamps, and
 * so is equal, whichever job put it there. Both sides are fingerprinted. */
void file_job_adopt_timestamps(const Job *job, Cells source, Cells target);
