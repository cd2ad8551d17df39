/* In a folder with an export for each of many tables: the lists of their names, and their folders' names. */
#pragma once

#include "format/store.h"

#define TABLE_INDEX_NAME "_hbferry.tables" /* all that the folder is to hold */

/* Appends the tables of such a list, which may be missing. */
gboolean table_list_read(FileStore *store, const char *folder, const char *list, GPtrArray *tables,
                         GError **error);
gboolean table_list_write(FileStore *store, const char *folder, const char *list, const GPtrArray *tables,
                          GError **error);

/* A table's name among files, where Hadoop takes no colon. */
char *table_file_name(const char *table);
char *table_of_file_name(const char *name);
