/* One source, one target, and what their passes share. */
#pragma once

#include "engine/bulk/loader.h"
#include "engine/pager.h"
#include "engine/settings.h"
#include "engine/state/findings.h"
#include "engine/throttle/throttle.h"

typedef enum {
    COUNT_ROWS,
    COUNT_CELLS,
    COUNT_BYTES,
    COUNT_WRITTEN,
    COUNT_CHECKED,
    COUNT_EQUAL,
    COUNT_DELETED,
    COUNT_STALE,
    COUNT_ALLOWED,
    COUNT_REPORTED,
    COUNT_FILES_LOADED,
    COUNTERS,
} Counter;

/* What other threads may read, and set, while the job runs. */
typedef struct {
    _Atomic gint64 counts[COUNTERS];
    const char *_Atomic phase;
    _Atomic double share;     /* of the full pass under way; below 0 if there is none */
    _Atomic gint64 staged;    /* the part of that which waits in files, in SHARE_UNITS */
    _Atomic double ring_fill; /* 0 to 1 */
    _Atomic gint64 caught_up; /* ms: all that is older is on the target; 0 before the first catch-up */
    _Atomic gint64 conflicts; /* findings */
    _Atomic gint64 readers, writers;
    _Atomic gboolean sweep_wanted;
    _Atomic gboolean in_hook; /* the terminal is somebody else's */
} JobGauges;

typedef struct Export Export;

typedef struct {
    const JobSettings *settings;
    Selection *selection;
    GCancellable *stop;
    _Atomic int stop_signal; /* if the user stopped it */
    JobGauges gauges;

    Table *source, *target; /* files can be either; see files/file_table.h */
    Export *export;         /* in place of a target */
    Schema *source_schema, *target_schema;
    Schema *definition; /* the families that the job writes, as a new target would get them */
    GArray *source_regions;
    gboolean target_absent;            /* until it is created, which a dry run never does */
    _Atomic gboolean target_was_blank; /* of markers too, until the first full pass ends */
    _Atomic gint64 cells_read_back;
    GArray *target_columns;
    Pager selected, held, found; /* the source as selected, the source raw, and the target */

    State *state;
    char *state_path, *report_path, *rejects_path;
    GPtrArray *relatives; /* NULL for none; see state/relatives.h */
    gint64 bad_lines, repeated_cells;
    gboolean starts_anew; /* an export that has nothing to resume */
    gboolean has_ledger, past_cutover, has_turn;
    Throttle *_Atomic throttle;
    Staging *staging; /* both NULL without --bulk */
    Loader *loader;

    _Atomic gint64 newest_seen; /* the highest source timestamp read that was not in the future */
    _Atomic gint64 rejections, rejections_in_a_row;
    _Atomic gboolean has_written;
    gint64 conflicts_in_the_way; /* of a cutover */

    /* private */
    gboolean source_was_far, target_was_far;
    GMutex failure_lock;
    GError *failure;
} Job;

/* Borrows the settings, and fixes the ages in their selection. */
Job *job_new(const JobSettings *settings);
void job_free(Job *job);

/* Reaches both tables, opens the state, refuses what is unsafe, and only then creates a missing target. */
gboolean job_open(Job *job, GError **error);

/* Instead of job_open(), for a job that has been given its source's schema and regions: only creates a
 * missing target, or checks one that exists. */
gboolean job_define_target(Job *job, gboolean *out_existed, GError **error);

gboolean job_check_target_is_the_same(Job *job, GError **error);

/* Where a job of these settings keeps its state by default. */
char *job_default_state_folder(void);

/* The others write neither a table nor a state. */
static inline gboolean job_keeps_state(const Job *job)
{
    return job->settings->kind != JOB_VERIFY && !job->settings->dry_run;
}

static inline gboolean job_imports(const Job *job)
{
    return job->settings->kind != JOB_VERIFY && job->settings->source->location != NULL;
}

static inline gboolean job_stages_files(const Job *job)
{
    return job->staging != NULL && !job->settings->bulk.as_they_are;
}

/* Time windows show deletes only as markers. Without those it takes a sweep to carry them. */
static inline gboolean job_needs_sweeps_for_deletes(const Job *job)
{
    return !table_can(job->source, CAN_SHOW_MARKERS) &&
           !(job->settings->accepted_losses & REASON_BIT(REASON_DELETE_WITHHELD));
}

/* Shares --memory among the workers, whenever their number has changed. */
void job_size_pages(Job *job);

/* Gives a side that proves to be far away more workers, unless the user has said how many. */
void job_fill_long_links(Job *job);

/* Of many tables, only those that have a turn work, and hold memory and connections. */
gboolean job_take_turn(Job *job, GError **error);
void job_end_turn(Job *job);

void job_stop(Job *job, int signal);

/* A worker's failure stops the others. The job keeps the first one, and takes the error. */
void job_fail(Job *job, GError *error);
gboolean job_check(Job *job, GError **error);

/* One named value of the state, in a transaction of its own. */
gboolean job_load(Job *job, const char *key, gint64 *out_value, GError **error);
gboolean job_store(Job *job, const char *key, gint64 value, GError **error);

static inline void job_count(Job *job, Counter counter, gint64 amount)
{
    job->gauges.counts[counter] += amount;
}

/* For cells that were read from the source. */
void job_note_timestamps(Job *job, Cells cells);
void job_count_read(Job *job, Cells cells, Load load);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)
