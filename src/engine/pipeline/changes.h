/* Turns what a catch-up's scan shows into items. */
#pragma once

#include "engine/pipeline/pass.h"

/* `cells` are whole rows of a time window. */
gboolean push_changed_rows(Pass *pass, Cells cells, GError **error);
