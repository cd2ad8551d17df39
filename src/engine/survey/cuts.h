/* Keys that part a table into shares of about equal size. */
#pragma once

#include "engine/table.h"

/* Gives `shares` - 1 keys as GBytes, none lower than the one before. Two are equal where a share is empty. */
GPtrArray *choose_cuts(Table *table, const Selection *selection, guint shares, GError **error);
