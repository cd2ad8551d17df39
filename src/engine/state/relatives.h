/* Earlier jobs between the same two tables, under another selection or other shards. What they wrote is not
 * the target's own, so a new job takes it into its ledger during its first full pass. */
#pragma once

#include "core/cell.h"
#include "core/key_range.h"
#include "engine/state/state.h"

/* The paths of such states beside `own_path` whose names start with `prefix`, and that know any of these
 * rows. One that is in use or unreadable is left out, here and below. Outside a transaction. */
GPtrArray *relatives_find(State *own, const char *own_path, const char *prefix, const KeyRange *rows);

/* For ordered target cells that have been looked up in the job's own ledger. Inside a transaction. */
void relatives_adopt(State *own, const GPtrArray *paths, Cells target);
