/* `import` and `export`, which are one full pass each. */
#include "core/units.h"
#include "engine/files/export.h"
#include "engine/files/file_table.h"
#include "engine/files/stamps.h"
#include "engine/run/commands.h"
#include "engine/run/passes.h"

/* Batch by batch, young cells may seem too few to wait for, and would each take a checked put. */
static gboolean let_stamp_age(Job *job, const FileTable *files, GError **error)
{
    gint64 age = MAX(now_ms() - files->stamp, -1) * 1000, skew = job->settings->clock_skew;
    gboolean waits = files->unstamped && files->census.load.cells > MOST_FRESH_CELLS && age >= 0 &&
                     age <= skew && policy_has_ledger(job->settings->policy) && !job->settings->dry_run;
    return !waits || sleep_unless_stopped(job->stop, skew - age + 1000, error);
}

static gboolean check_unchanged(const FileTable *files, GError **error)
{
    for (guint i = 0; files != NULL && i < files->input->files->len; i++) {
        const InputFile *file = &g_array_index(files->input->files, InputFile, i);
        if (file->is_read_in_place && !input_check_unchanged(files->input, file, error))
            return FALSE;
    }
    return TRUE;
}

gboolean run_import(Job *job, GError **error)
{
    FileTable *files = table_files(job->source);
    if (!stamps_settle(job, error))
        return FALSE;
    /* A pass is resumed only for the same contents. */
    g_autofree char *purpose =
        g_strdup_printf("import %.16s %" G_GINT64_FORMAT, files->digest, files->unstamped ? files->stamp : 0);
    job->gauges.phase = job->settings->dry_run ? "rehearsing" : "importing";
    return let_stamp_age(job, files, error) && full_pass_run(job, purpose, error) &&
           tidy_ledger(job, G_MAXINT64, error) && check_unchanged(files, error);
}

/* Its source is files for --bulk-output. */
gboolean run_export(Job *job, GError **error)
{
    Export *export = job->export;
    job->gauges.phase = job->settings->dry_run ? "counting" : "exporting";
    FileTable *files = table_files(job->source);
    g_autoptr(Pass) pass =
        stamps_settle(job, error) ? full_pass_begin(job, export_purpose(export), error) : NULL;
    if (pass == NULL)
        return FALSE;
    gboolean read = pass_run(pass, G_MAXINT64, error);
    return export_save_place(export, read ? error : NULL) && read && check_unchanged(files, error) &&
           (job->settings->dry_run || export_publish(export, error)) && full_pass_end(job, error);
}
