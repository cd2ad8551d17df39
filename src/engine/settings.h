/* What the user asks of a job. Durations are in microseconds. */
#pragma once

#include "backend/address.h"
#include "engine/merge/merge.h"
#include "engine/table.h"
#include "engine/throttle/allowance.h"
#include "format/format.h"
#include "format/hfile/block.h"

#define USUAL_WORKERS 4
#define FAR_WORKERS 16
#define MOST_WORKERS 256

typedef enum {
    JOB_COPY,
    JOB_SYNC,
    JOB_VERIFY,
    JOB_CUTOVER,
    JOB_EXPORT, /* an import is a copy whose source is files */
} JobKind;

typedef struct {
    gboolean once, sweep;
    gint64 overlap, sweep_every;
    char *rows_from;
} FollowSettings;

typedef struct {
    char *freeze_command, *switch_command, *unfreeze_command;
    gint64 max_freeze, quiet_for;
    char *accept;
} CutoverSettings;

typedef struct {
    gboolean off;
    gint64 info_port;
    char *status_url;
    Timetable *max_rate;
    Allowance *allowance; /* borrowed */
    guint tables_at_once;
} ThrottleSettings;

typedef struct {
    ReadSettings read; /* its format is an export's too */
    char *timestamp;   /* as typed */
    gint64 stamp;      /* for cells that have none */
    char *rejects, *scratch;
    gboolean strict, drop_labels;

    char *compress, *since_export;
    gboolean by_record;
    gint64 part_size;
} FileSettings;

typedef struct {
    char *folder, *seen_as; /* no folder: cells go by puts */
    gint64 max_staging;
    const Compression *compression; /* NULL for each family's own */
    gboolean as_they_are, move;     /* `bulkload`, whose folder holds the files already */
    char *output;
    Address *layout; /* with `output`, which is then the target: the table that the files are cut for */
    gboolean may_skip_replication, may_skip_encryption;
} BulkSettings;

typedef struct {
    JobKind kind;
    Address *source, *target;
    char *whole_source, *whole_target; /* with many tables, their patterns */
    char *shard_group;
    Selection *selection;
    char *since_age, *until_age; /* as typed, where a bound is an age, which the job's first run fixes */

    Policy policy;
    gboolean one_way, check_put, dry_run, allow_empty_source, no_create;
    guint accepted_losses; /* REASON_BITs */
    gint64 max_delete;     /* below 0: by the job's size */
    gint64 clock_skew, recheck_after;
    GPtrArray *family_options; /* "[FAMILY:]KEY=VALUE" */

    char *state, *report;
    char *state_folder; /* for a state that is not named; NULL for the default one */
    GAsyncQueue *turns; /* borrowed: what the jobs of many tables take to work; else NULL */
    gboolean restart, forget, no_ledger;
    gint64 readers, writers; /* below 0: by the distance */
    gint64 memory, timeout, retry_for;

    BulkSettings bulk;
    ThrottleSettings throttle;
    FollowSettings follow;
    CutoverSettings cutover;
    FileSettings files;
} JobSettings;

/* `stop` may be NULL. */
static inline TableSettings table_settings_of(const JobSettings *settings, GCancellable *stop)
{
    return (TableSettings){.timeout = settings->timeout, .retry_for = settings->retry_for, .stop = stop};
}
