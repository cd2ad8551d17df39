/* The tables that a command is about, each as an invocation of its own. */
#pragma once

#include "cli/command.h"

/* Whether the command is about a list of tables, which may turn out to have just one. */
gboolean roster_is_wanted(const Invocation *invocation);

typedef gboolean (*Settler)(Invocation *invocation, GError **error);

/* Gives a settled Invocation for each table, or for each of its shards where a plan is given and no --shard;
 * or else the invocation itself. `known` stands in for the source's tables, or is NULL. */
GPtrArray *roster_settle(Invocation *invocation, const GPtrArray *known, Settler settle, GError **error);
