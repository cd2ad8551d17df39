/* Finds jobs by their states. */
#pragma once

#include "cli/command.h"

/* The snapshots of the job whose file --state names, or of the jobs in that folder or the default one.
 * `tables` are two addresses or patterns, or NULL for any. The jobs' paths go to `paths`. */
json_t *find_jobs(const Invocation *invocation, char **tables, GPtrArray *paths, GError **error);
