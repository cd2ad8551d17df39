/* The file that `plan` prints and --plan reads. docs/scaling.md describes it. */
#pragma once

#include "core/json.h"
#include "core/selection.h"

json_t *shard_plan_new(guint shards);
/* `cuts` holds GBytes. */
void shard_plan_add(json_t *plan, const char *table, const GPtrArray *cuts);

json_t *shard_plan_read(const char *path, GError **error);
guint shard_plan_count(const json_t *plan);

/* Narrows the selection's rows to those of its shard. */
gboolean shard_plan_apply(const json_t *plan, const char *table, Selection *selection, GError **error);
