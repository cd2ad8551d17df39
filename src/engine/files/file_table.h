/* Files as a table that can only be read, so that the pipeline takes them like any other source. */
#pragma once

#include "engine/files/runs.h"
#include "engine/job.h"
#include "format/census.h"

enum {
    /* Each costs one more look into the ledger for every new cell. */
    EARLIER_STAMPS = 16,
};

typedef struct {
    Input *input;
    Runs *runs;
    Census census;
    Schema *schema;
    gint64 tagged_cells;
    gboolean unstamped; /* the files have no timestamps, and every cell gets `stamp` */
    gint64 stamp;
    gint64 earlier_stamps[EARLIER_STAMPS]; /* of the job's imports of other contents; 0 after the last */
    char *digest;                          /* of the files, and of the options that they are read by */
} FileTable;

/* Lists the files. The table owns the result, and has no cells until file_table_load(). */
Table *file_table_open(const char *role, const Address *address, const Job *job, GError **error);

/* NULL for a table of HBase. */
FileTable *table_files(const Table *table);

/* load.c: reads all the files through, checks them, and sorts what is not in order. */
gboolean file_table_load(FileTable *files, Job *job, GError **error);
