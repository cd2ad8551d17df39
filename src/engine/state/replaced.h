/* The target cells that the job has written over at their own timestamp. No read shows such a cell, so
 * tidying drops its entry. Yet it stays in its store file, and is back once a flush has dropped the cell on
 * top of it. Private to this folder. */
#pragma once

#include "engine/merge/plan.h"
#include "engine/state/state.h"

/* Nothing tells when a compaction has removed one, so the latest are kept. */
#define MOST_REPLACED 1000000

void replaced_add(State *state, const Plan *plan, gint64 most);

/* Makes those of them that have no entry `unsure`. */
void replaced_look_up(State *state, Cells target);
