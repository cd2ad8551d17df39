#include "cli/summary.h"

#include "cli/command.h"
#include "cli/output.h"
#include "cli/snapshot.h"
#include "core/units.h"

#include <stdio.h>

static const char *const kind_names[FINDING_KINDS] = {"withheld", "rejected", "differences"};

static void add_line(GString *text, gint64 count, const char *label, const char *note)
{
    g_autofree char *number = format_count(count);
    if (count > 0)
        g_string_append_printf(text, "%13s %s%s%s\n", number, label, note != NULL ? ": " : "",
                               note != NULL ? note : "");
}

static const char *headline(const Job *job, const Outcome *outcome)
{
    if (outcome->exit_status >= EXIT_FAILED || outcome->exit_status == EXIT_REFUSED) {
        if (job->settings->kind == JOB_VERIFY || job->settings->dry_run)
            return "Not finished";
        return "Not finished; the same command resumes";
    }
    if (job->settings->kind == JOB_VERIFY && outcome->exit_status != EXIT_DONE)
        return "The tables differ";
    if (job->settings->kind == JOB_VERIFY)
        return job->gauges.counts[COUNT_CELLS] > 0 ? "The tables are equal" : "There was no cell to compare";
    if (job->settings->kind == JOB_CUTOVER)
        return outcome->verdict.switched ? "Verdict: switch" : "Verdict: stay on the source";
    if (g_str_equal(outcome->command, "count"))
        return outcome->exit_status == EXIT_DONE ? "Counted" : "Not the expected number of rows";
    if (job->settings->dry_run)
        return "Dry run; nothing was written";
    if (g_str_equal(outcome->status, "stopped"))
        return "Stopped following";
    return outcome->exit_status == EXIT_DONE ? "Done" : "Finished, but not all cells are on the target";
}

static void add_counters(GString *text, const Job *job)
{
    const _Atomic gint64 *counts = job->gauges.counts;
    gboolean dry_run = job->settings->dry_run;
    add_line(text, counts[COUNT_WRITTEN], dry_run ? "would be written" : "written", NULL);
    add_line(text, counts[COUNT_CHECKED], "of them by checkAndPut", NULL);
    add_line(text, counts[COUNT_FILES_LOADED], "HFiles loaded", NULL);
    add_line(text, counts[COUNT_EQUAL], job->settings->kind == JOB_VERIFY ? "equal" : "already there", NULL);
    add_line(text, counts[COUNT_DELETED], dry_run ? "would be deleted" : "deleted", NULL);
    add_line(text, counts[COUNT_STALE], "stale",
             "deleted on the source and left on the target; 'sync --once --sweep' deletes them");
    add_line(text, job->repeated_cells, "repeated",
             "the files have a later cell with the same row, column and time");
    add_line(text, counts[COUNT_ALLOWED], "allowed",
             "the tables' TTLs or VERSIONS explain that only one side has them");
}

void print_summary(const Job *job, const Outcome *outcome, const char *label)
{
    const _Atomic gint64 *counts = job->gauges.counts;
    g_autofree char *rows = format_count(counts[COUNT_ROWS]);
    g_autofree char *cells = format_count(counts[COUNT_CELLS]);
    g_autofree char *size = format_size((double)counts[COUNT_BYTES]);
    g_autofree char *time = format_duration(outcome->duration);
    g_autofree char *report = text_printable(job->report_path);
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean report_on_stdout = g_str_equal(job->report_path, "-");

    if (label != NULL)
        g_string_append_printf(text, "%s: ", label);
    g_string_append_printf(text, "%s. Read %s rows, %s cells, %s in %s.\n", headline(job, outcome), rows,
                           cells, size, time);
    add_counters(text, job);
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        const ReasonInfo *info = &reason_info[reason];
        g_autofree char *what = info->kind == FINDING_DIFFERENCE
                                    ? g_strdup(info->name)
                                    : g_strdup_printf("%s, %s", kind_names[info->kind], info->name);
        add_line(text, outcome->findings.by_reason[reason], what, info->meaning);
    }
    if (outcome->findings.total > 0 && outcome->has_report && !report_on_stdout)
        g_string_append_printf(text, "Each is named in %s\n", report);
    if (job->bad_lines > 0) {
        g_autofree char *rejects = text_printable(job->rejects_path);
        g_autofree char *where = g_strconcat("each is in ", rejects, NULL);
        add_line(text, job->bad_lines, job->bad_lines == 1 ? "bad line" : "bad lines", where);
    }
    if (job->conflicts_in_the_way > 0 && !outcome->verdict.switched)
        g_string_append(
            text, "Resolve the conflicts, or pass that report to --accept to switch in spite of them.\n");
    if (outcome->verdict.frozen_for > 0 && label == NULL) {
        g_autofree char *frozen = format_duration(outcome->verdict.frozen_for);
        g_string_append_printf(text, "The freeze took %s.\n", frozen);
    }
    (void)fputs(text->str, report_on_stdout && outcome->findings.total > 0 ? stderr : stdout);
}

static json_t *json_text_or_null(const char *text)
{
    g_autofree char *valid = text != NULL ? g_utf8_make_valid(text, -1) : NULL;
    return valid != NULL ? json_string(valid) : json_null();
}

json_t *summary_json(const Job *job, const Outcome *outcome)
{
    json_t *reasons = json_object();
    json_t *summary = json_pack("{ss ss si sb sf}", "command", outcome->command, "status", outcome->status,
                                "exit", outcome->exit_status, "dry_run", job->settings->dry_run, "seconds",
                                (double)outcome->duration / G_TIME_SPAN_SECOND);
    add_counts(summary, job);
    for (FindingKind kind = 0; kind < FINDING_KINDS; kind++)
        json_object_set_new(summary, kind_names[kind], json_integer(outcome->findings.by_kind[kind]));
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        if (outcome->findings.by_reason[reason] > 0)
            json_object_set_new(reasons, reason_info[reason].name,
                                json_integer(outcome->findings.by_reason[reason]));
    }
    json_object_set_new(summary, "reasons", reasons);
    json_object_set_new(summary, "report", json_text_or_null(outcome->has_report ? job->report_path : NULL));
    json_object_set_new(summary, "state", json_text_or_null(job_keeps_state(job) ? job->state_path : NULL));
    if (job_imports(job)) {
        json_object_set_new(summary, "repeated", json_integer(job->repeated_cells));
        json_object_set_new(summary, "bad_lines", json_integer(job->bad_lines));
        json_object_set_new(summary, "rejects",
                            json_text_or_null(job->bad_lines > 0 ? job->rejects_path : NULL));
    }
    if (job->settings->kind == JOB_CUTOVER) {
        json_object_set_new(summary, "verdict", json_string(outcome->verdict.switched ? "switch" : "stay"));
        json_object_set_new(summary, "conflicts", json_integer(job->conflicts_in_the_way));
        json_object_set_new(summary, "frozen_seconds",
                            json_real((double)outcome->verdict.frozen_for / G_TIME_SPAN_SECOND));
    }
    if (outcome->error != NULL)
        json_object_set_new(summary, "error", json_text_or_null(outcome->error->message));
    return summary;
}

/* Status 2 promises that nothing was written, which holds only if every table was refused. */
static int combine_exits(const json_t *summaries, const char **out_status)
{
    int worst = -1;
    gboolean all_refused = TRUE;
    for (gsize i = 0; i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        int status = (int)json_get_number(summary, "exit");
        all_refused &= status == EXIT_REFUSED;
        status = status == EXIT_REFUSED ? EXIT_FAILED : status;
        if (status > worst)
            *out_status = json_get_text(summary, "status");
        worst = MAX(worst, status);
    }
    return all_refused ? EXIT_REFUSED : worst;
}

json_t *summaries_add_up(json_t *summaries, gint64 duration)
{
    static const char *const alike[] = {"command", "dry_run", "verdict", "frozen_seconds"};
    const char *status = NULL;
    json_t *total = json_object();
    for (gsize i = 0; i < G_N_ELEMENTS(alike); i++)
        json_object_set(total, alike[i], json_object_get(json_array_get(summaries, 0), alike[i]));
    for (gsize i = 0; i < json_array_size(summaries); i++)
        add_whole_numbers(total, json_array_get(summaries, i));
    int exit_status = combine_exits(summaries, &status);
    json_object_update_new(total, json_pack("{ss si sf sO}", "status", status, "exit", exit_status, "seconds",
                                            (double)duration / G_TIME_SPAN_SECOND, "tables", summaries));
    return total;
}

void print_total(const json_t *total)
{
    static const char *const statuses[] = {"done", "equal", "withheld", "different", "stopped", "failed"};
    const json_t *tables = json_object_get(total, "tables");
    g_autofree char *rows = format_count((gint64)json_get_number(total, "rows"));
    g_autofree char *size = format_size(json_get_number(total, "bytes"));
    g_autofree char *time = format_duration((gint64)(json_get_number(total, "seconds") * G_TIME_SPAN_SECOND));
    printf("\nIn all, read %s rows, %s in %s.\n", rows, size, time);
    for (gsize s = 0; s < G_N_ELEMENTS(statuses); s++) {
        g_autoptr(GString) names = g_string_new(NULL), line = g_string_new(NULL);
        gint64 count = 0;
        for (gsize i = 0; i < json_array_size(tables); i++) {
            const json_t *table = json_array_get(tables, i);
            if (!g_str_equal(json_get_text(table, "status"), statuses[s]))
                continue;
            count++;
            if (json_get_number(table, "exit") != EXIT_DONE && json_get_number(table, "exit") < EXIT_SIGNAL)
                g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "",
                                       json_get_text(table, "table"));
        }
        add_line(line, count, statuses[s], names->len > 0 ? names->str : NULL);
        (void)fputs(line->str, stdout);
    }
    if (*json_get_text(total, "verdict") != '\0')
        puts(g_str_equal(json_get_text(total, "verdict"), "switch") ? "Verdict: switch"
                                                                    : "Verdict: stay on the source");
}
