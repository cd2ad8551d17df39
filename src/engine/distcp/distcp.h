/* Copies trees of files between stores, by DistCp's rules. */
#pragma once

#include <gio/gio.h>

typedef struct {
    gboolean update, overwrite, delete_extras, append, skip_checksums, atomic, ignore_failures, log_copies;
    gboolean dry_run, allow_empty_source;
    char *snapshots; /* "OLD/NEW" */
    char *work_folder, *source_list, *filters, *log_folder;
    const char *preserve; /* DistCp's letters */
    gint64 maps;
    double bytes_per_second; /* for each map */
} DistcpSettings;

/* Others may read it during a run. */
typedef struct {
    _Atomic gint64 files, bytes; /* copied or appended */
    _Atomic gint64 skipped, withheld, failed, deleted, renamed;
    _Atomic gint64 files_listed;
    _Atomic gboolean has_written;
} DistcpTally;

/* `places` has the sources, unless the settings name a list of them, and then the target. */
gboolean distcp_run(const DistcpSettings *settings, char **places, GCancellable *stop, DistcpTally *tally,
                    GError **error);
