/* What changes for a job because a side of it is files. */
#pragma once

#include "engine/files/file_table.h"

gboolean file_job_load(Job *job, Table *table, GError **error);

/* Once both sides are known: fits the selection to the files. Does nothing for two tables of HBase. */
gboolean file_job_settle(Job *job, GError **error);
