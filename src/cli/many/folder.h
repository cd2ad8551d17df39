/* A folder with an export for each of many tables. */
#pragma once

#include "cli/command.h"

/* With any that it should hold and lacks. */
GPtrArray *folder_list_tables(const char *folder, GError **error);

/* Notes which tables it is to hold. Takes those off the roster that an unfinished run has exported. */
gboolean folder_begin_export(const char *folder, GPtrArray *roster, GError **error);

/* Once the roster's tables are all there. The next run is then a new one, which replaces nothing. */
gboolean folder_end_export(const char *folder, GError **error);
