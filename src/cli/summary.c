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
    if (job->settings->kind == JOB_VERIFY)
        return outcome->exit_status == EXIT_DONE ? "The tables are equal" : "The tables differ";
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
    add_line(text, counts[COUNT_ALLOWED], "allowed",
             "the tables' TTLs or VERSIONS explain that only one side has them");
}

void print_summary(const Job *job, const Outcome *outcome)
{
    const _Atomic gint64 *counts = job->gauges.counts;
    g_autofree char *rows = format_count(counts[COUNT_ROWS]);
    g_autofree char *cells = format_count(counts[COUNT_CELLS]);
    g_autofree char *size = format_size((double)counts[COUNT_BYTES]);
    g_autofree char *time = format_duration(outcome->duration);
    g_autofree char *report = text_printable(job->report_path);
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean report_on_stdout = g_str_equal(job->report_path, "-");

    g_string_append_printf(text, "%s. Read %s rows, %s cells, %s in %s.\n", headline(job, outcome), rows,
                           cells, size, time);
    add_counters(text, job);
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        const ReasonInfo *info = &reason_info[reason];
        g_autofree char *label = info->kind == FINDING_DIFFERENCE
                                     ? g_strdup(info->name)
                                     : g_strdup_printf("%s, %s", kind_names[info->kind], info->name);
        add_line(text, outcome->findings.by_reason[reason], label, info->meaning);
    }
    if (outcome->findings.total > 0 && outcome->has_report && !report_on_stdout)
        g_string_append_printf(text, "Each is named in %s\n", report);
    if (job->bad_lines > 0) {
        g_autofree char *rejects = text_printable(job->rejects_path);
        g_autofree char *where = g_strconcat("each is in ", rejects, NULL);
        add_line(text, job->bad_lines, job->bad_lines == 1 ? "bad line" : "bad lines", where);
    }
    if (outcome->verdict.conflicts > 0 && !outcome->verdict.switched)
        g_string_append(
            text, "Resolve the conflicts, or pass that report to --accept to switch in spite of them.\n");
    if (outcome->verdict.frozen_for > 0) {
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

void print_summary_json(const Job *job, const Outcome *outcome)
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
        json_object_set_new(summary, "bad_lines", json_integer(job->bad_lines));
        json_object_set_new(summary, "rejects",
                            json_text_or_null(job->bad_lines > 0 ? job->rejects_path : NULL));
    }
    if (job->settings->kind == JOB_CUTOVER) {
        json_object_set_new(summary, "verdict", json_string(outcome->verdict.switched ? "switch" : "stay"));
        json_object_set_new(summary, "conflicts", json_integer(outcome->verdict.conflicts));
        json_object_set_new(summary, "frozen_seconds",
                            json_real((double)outcome->verdict.frozen_for / G_TIME_SPAN_SECOND));
    }
    if (outcome->error != NULL)
        json_object_set_new(summary, "error", json_text_or_null(outcome->error->message));
    print_json(summary);
}
