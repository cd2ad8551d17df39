/* Which tables a cluster or a folder of exports holds, and which of them the options choose. */
#pragma once

#include "cli/command.h"

/* Sorted, and never empty. `known` stands in for the source's tables, or is NULL. */
GPtrArray *list_chosen_tables(const Invocation *invocation, const GPtrArray *known, GError **error);
