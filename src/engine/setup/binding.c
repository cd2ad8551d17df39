/* Ties a job state to its tables and selection, and decides between a new job and an old one. */
#include "engine/setup/setup.h"
#include "engine/state/keys.h"
#include "engine/state/ledger.h"
#include "engine/state/relatives.h"

enum {
    NAME_HASH_DIGITS = 12,
};

char *job_default_state_folder(void)
{
    return g_build_filename(g_get_user_state_dir(), "hbferry", NULL);
}

/* As span_escape(), but safe between separators. */
static void append_bytes(GString *text, GBytes *bytes)
{
    g_autofree char *escaped = span_escape(span_of_bytes(bytes));
    g_autofree char *quoted = g_shell_quote(escaped);
    g_string_append(text, quoted);
}

static void append_column(GString *text, const Column *column)
{
    append_bytes(text, column->family);
    if (column->qualifier != NULL)
        append_bytes(g_string_append_c(text, ':'), column->qualifier);
}

static GString *add_part(GPtrArray *parts, const char *option)
{
    g_ptr_array_add(parts, g_string_new(option));
    return parts->pdata[parts->len - 1];
}

static void add_time(GPtrArray *parts, const char *option, const char *age, gint64 time, gint64 unbounded)
{
    if (age != NULL)
        g_string_append(add_part(parts, option), age);
    else if (time != unbounded)
        g_string_append_printf(add_part(parts, option), "%" G_GINT64_FORMAT, time);
}

static void add_renames(GPtrArray *parts, const Selection *selection)
{
    for (guint i = 0; i < selection->renames->len; i++) {
        GString *part = add_part(parts, "--rename ");
        append_column(part, &g_array_index(selection->renames, Rename, i).from);
        append_column(g_string_append_c(part, '='), &g_array_index(selection->renames, Rename, i).to);
    }
}

static char *join_parts(GPtrArray *parts)
{
    for (guint i = 0; i < parts->len; i++)
        parts->pdata[i] = g_string_free(parts->pdata[i], FALSE);
    g_ptr_array_set_free_func(parts, g_free);
    g_ptr_array_sort(parts, text_compare_indirect);
    g_ptr_array_add(parts, NULL);
    return g_strjoinv(" ", (char **)parts->pdata);
}

static char *describe_renames(const Selection *selection)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    add_renames(parts, selection);
    return join_parts(parts);
}

/* Equal for selections that mean the same. It is stored, and names the default state file. */
static char *describe_selection(const Job *job)
{
    const Selection *selection = job->selection;
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    add_time(parts, "--since ", job->settings->since_age, selection->since, 0);
    add_time(parts, "--until ", job->settings->until_age, selection->until, G_MAXINT64);
    add_time(parts, "--versions ", NULL, selection->versions, G_MAXINT32);
    if (key_range_start(&selection->rows).len > 0)
        append_bytes(add_part(parts, "--start-row "), selection->rows.start);
    if (key_range_stop(&selection->rows).len > 0)
        append_bytes(add_part(parts, "--stop-row "), selection->rows.stop);
    for (guint i = 0; i < selection->columns->len; i++)
        append_column(add_part(parts, "--columns "), &g_array_index(selection->columns, Column, i));
    add_renames(parts, selection);
    if (selection->filter != NULL)
        g_string_append(add_part(parts, "--filter "), selection->filter);
    if (selection->shard.count > 0)
        g_string_append_printf(add_part(parts, "--shard "), "%u/%u", selection->shard.index,
                               selection->shard.count);
    if (parts->len == 0)
        add_part(parts, "everything");
    return join_parts(parts);
}

static char *state_name_start(const Job *job)
{
    return g_strdelimit(g_strdup_printf("%.48s-", job->settings->target->table), ":", '.');
}

static char *default_state_path(const Job *job, const Identity *identity, const char *selection)
{
    g_autofree char *all = g_strjoin("\n", identity->source, identity->target, selection, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1);
    g_autofree char *start = state_name_start(job);
    g_autofree char *name = g_strdup_printf("%s%.*s.state", start, NAME_HASH_DIGITS, hash);
    const char *named = job->settings->state_folder;
    g_autofree char *folder =
        named != NULL ? g_canonicalize_filename(named, NULL) : job_default_state_folder();
    return g_build_filename(folder, name, NULL);
}

static gboolean check_same(Job *job, const char *key, const char *wanted, GError **error)
{
    g_autofree char *stored = state_get_text(job->state, key);
    /* Imports into one table may share a ledger with each other, and with a sync. */
    gboolean is_shared = g_str_equal(key, KEY_SOURCE) && (g_str_has_prefix(stored, FILES_IDENTITY) ||
                                                          g_str_has_prefix(wanted, FILES_IDENTITY));
    return *stored == '\0' || g_str_equal(stored, wanted) || is_shared ||
           fail(error, FERRY_ERROR_REFUSED,
                "the job state %s belongs to a job with another %s: %s, not %s. Name another file with "
                "--state, or drop that job with --forget",
                job->state_path, key, stored, wanted);
}

static void restore_ages(Job *job)
{
    if (state_get_int(job->state, KEY_UNTIL) == 0)
        return;
    job->selection->since = state_get_int(job->state, KEY_SINCE);
    job->selection->until = state_get_int(job->state, KEY_UNTIL);
}

gboolean open_state(Job *job, const Identity *identity, GError **error)
{
    const JobSettings *settings = job->settings;
    g_autofree char *selection = describe_selection(job);
    StateMode mode = settings->dry_run ? STATE_REHEARSAL : STATE_DURABLE;
    const char *report_kind = settings->dry_run ? "dry-run" : "report";
    if (settings->kind == JOB_VERIFY) {
        mode = STATE_TEMPORARY;
        report_kind = "verify";
    }
    job->state_path = settings->state != NULL ? g_canonicalize_filename(settings->state, NULL)
                                              : default_state_path(job, identity, selection);
    job->report_path = settings->report != NULL
                           ? g_strdup(settings->report)
                           : g_strdup_printf("%s.%s.jsonl", job->state_path, report_kind);
    job->state = state_open(job->state_path, mode, settings->forget, error);
    if (job->state == NULL || settings->forget)
        return job->state != NULL;

    g_autoptr(GError) mismatch = NULL;
    state_begin(job->state);
    if (check_same(job, KEY_TARGET, identity->target, &mismatch) && !job->starts_anew &&
        check_same(job, KEY_SOURCE, identity->source, &mismatch) &&
        check_same(job, KEY_SELECTION, selection, &mismatch))
        restore_ages(job);
    if (!state_commit(job->state, error))
        return FALSE;
    return mismatch == NULL || fail(error, FERRY_ERROR_REFUSED, "%s", mismatch->message);
}

gboolean job_check_target_is_the_same(Job *job, GError **error)
{
    g_autoptr(Schema) now = NULL;
    /* A target that is down or disabled is for the next write to wait for. */
    if (!table_try_describe(job->target, &now))
        return TRUE;
    return (now != NULL && g_str_equal(table_id(now), table_id(job->target_schema))) ||
           fail(error, FERRY_ERROR_FAILED, "the target has been dropped; the same command starts a new job");
}

gboolean bind_table_id(Job *job, GError **error)
{
    state_begin(job->state);
    state_set_text(job->state, KEY_TABLE_ID, table_id(job->target_schema));
    return state_commit(job->state, error);
}

static void write_bindings(Job *job, const Identity *identity)
{
    State *state = job->state;
    g_autofree char *selection = describe_selection(job);
    g_autofree char *renames = describe_renames(job->selection);
    g_autofree char *source = state_get_text(state, KEY_SOURCE);
    if (*source == '\0' || !g_str_has_prefix(identity->source, FILES_IDENTITY))
        state_set_text(state, KEY_SOURCE, identity->source);
    state_set_text(state, KEY_TARGET, identity->target);
    state_set_text(state, KEY_SELECTION, selection);
    state_set_text(state, KEY_RENAMES, renames);
    state_set_text(state, KEY_SOURCE_ADDRESS, job->settings->source->text);
    state_set_text(state, KEY_TARGET_ADDRESS, job->settings->target->text);
    state_set_text(state, KEY_SHARD_GROUP, job->settings->shard_group);
    state_set_int(state, KEY_SHARD, job->selection->shard.index);
    state_set_int(state, KEY_SHARDS, job->selection->shard.count);
    state_set_text(state, KEY_TABLE_ID, table_id(job->target_schema));
    state_set_int(state, KEY_SINCE, job->selection->since);
    state_set_int(state, KEY_UNTIL, job->selection->until);

    /* Under other rules, all that was decided is decided again. */
    gint64 rules = job->settings->policy << 1 | job->selection->raw;
    if (job->settings->restart || state_get_int(state, KEY_RULES) != rules) {
        state_set_text(state, KEY_OPEN_PASS, "");
        state_set_int(state, KEY_COPIED, FALSE);
        queue_clear(state, QUEUE_CATCH_UP_DELETES);
    }
    state_set_int(state, KEY_RULES, rules);
    if (job->settings->accepted_losses != 0)
        findings_clear_reasons(state, job->settings->accepted_losses);
    job->newest_seen = state_get_int(state, KEY_NEWEST_SEEN);
    job->past_cutover = state_get_int(state, KEY_CUTOVER) == CUTOVER_DONE;
}

/* To the ledger, an emptied target looks as if its users had deleted every cell on purpose. */
static gboolean check_not_emptied(Job *job, GError **error)
{
    gboolean has_rows = FALSE;
    if (!table_has_rows(job->target, &job->selection->rows, &has_rows, error))
        return FALSE;
    return has_rows ||
           fail(error, FERRY_ERROR_REFUSED,
                "the target is empty, but this job has filled it before. To fill it again as a new job, "
                "add --forget");
}

static void find_relatives(Job *job)
{
    g_autofree char *start = state_name_start(job);
    job->relatives = relatives_find(job->state, job->state_path, start, &job->selection->rows);
    guint count = job->relatives->len;
    if (count > 0)
        g_message("this is a new job, and it takes over the cells of %u earlier one%s between these tables",
                  count, count == 1 ? "" : "s");
    else
        g_clear_pointer(&job->relatives, g_ptr_array_unref);
}

gboolean bind_state(Job *job, const Identity *identity, GError **error)
{
    State *state = job->state;
    state_begin(state);
    g_autofree char *known_id = state_get_text(state, KEY_TABLE_ID);
    gboolean is_old = state_get_int(state, KEY_UNTIL) != 0;
    gboolean replaced =
        job->target_absent || (*known_id != '\0' && !g_str_equal(known_id, table_id(job->target_schema)));
    gboolean is_new = job->settings->forget || job->starts_anew || replaced;
    gboolean delivered = !is_new && state_get_int(state, KEY_DELIVERED) && job->has_ledger;
    gboolean switched = !is_new && state_get_int(state, KEY_CUTOVER) >= CUTOVER_SWITCHING;
    if (!state_commit(state, error) || (delivered && !check_not_emptied(job, error)))
        return FALSE;
    if (switched && policy_overwrites(job->settings->policy))
        return fail(
            error, FERRY_ERROR_REFUSED,
            "this job has been switched over, and overwriting would undo what the applications have done on "
            "the target since. Finish any switch by hand; --forget starts a new job");

    if (is_old && replaced && !job->settings->forget)
        g_message("the target is not the table that this job knew, so a new job starts");
    state_begin(state);
    if (is_new && is_old)
        state_forget(state);
    ledger_recover(state);
    write_bindings(job, identity);
    if (!is_old && !is_new)
        state_set_int(state, KEY_ADOPTS, TRUE);
    gboolean adopts = state_get_int(state, KEY_ADOPTS) && job->has_ledger && !job_imports(job);
    if (!state_commit(state, error))
        return FALSE;
    if (adopts)
        find_relatives(job);
    return TRUE;
}
