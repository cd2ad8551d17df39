/* From options to a job's settings: the checks that span several options. */
#include "cli/command.h"
#include "cli/many/shard_plan.h"
#include "core/error.h"
#include "core/units.h"
#include "format/manifest.h"

#include <unistd.h>

#define DEFAULT_QUIET_FOR (5 * G_TIME_SPAN_SECOND)
#define DEFAULT_RETRY_FOR (5 * G_TIME_SPAN_MINUTE)
#define LOOKING_RETRY_FOR (5 * G_TIME_SPAN_SECOND)
#define FOLLOWING_RETRY_FOR G_TIME_SPAN_HOUR

static gboolean name_option(const char *name, GError **error)
{
    g_prefix_error(error, "--%s: ", name);
    return FALSE;
}

static gboolean settle_time(const char *name, char *text, gint64 *time, char **age, GError **error)
{
    gint64 unused;
    if (text == NULL)
        return TRUE;
    if (!g_str_equal(text, "0") && parse_duration(text, &unused, NULL))
        *age = text;
    /* Applications may choose small timestamps, so these cannot be refused. */
    if (g_regex_match_simple("^((19|20)\\d\\d(\\d{4})?|[12]\\d{9})$", text, 0, 0))
        g_warning("--%s %s counts milliseconds, and so lies in January 1970; write a date as 2024-06-01",
                  name, text);
    return parse_time(text, now_ms(), time, error) || name_option(name, error);
}

static gboolean settle_key(const char *name, const char *text, GBytes **key, GError **error)
{
    if (text == NULL)
        return TRUE;
    *key = span_unescape(text, error);
    if (*key != NULL && g_bytes_get_size(*key) > ROW_KEY_MAX)
        return fail(error, FERRY_ERROR_USAGE, "--%s: a row key has at most %d bytes", name, ROW_KEY_MAX);
    return *key != NULL || name_option(name, error);
}

static gboolean settle_rows(const Options *options, KeyRange *rows, GError **error)
{
    g_autoptr(GBytes) prefix = NULL;
    if (!settle_key("start-row", options->start_row, &rows->start, error) ||
        !settle_key("stop-row", options->stop_row, &rows->stop, error) ||
        !settle_key("prefix", options->prefix, &prefix, error))
        return FALSE;
    g_auto(KeyRange) prefixed = key_range_of_prefix(span_of_bytes(prefix));
    key_range_intersect(rows, &prefixed);
    return !key_range_is_empty(rows) ||
           fail(error, FERRY_ERROR_USAGE,
                "--start-row, --stop-row and --prefix leave no row; the stop row is not included");
}

static gboolean settle_selection(Options *options, GError **error)
{
    JobSettings *job = &options->job;
    Selection *selection = job->selection = selection_new();
    selection->raw = options->raw;
    if (options->versions > 0)
        selection->versions = options->versions;
    if (!settle_time("since", options->since, &selection->since, &job->since_age, error) ||
        !settle_time("until", options->until, &selection->until, &job->until_age, error) ||
        !settle_rows(options, &selection->rows, error))
        return FALSE;
    if (selection->since >= selection->until)
        return fail(error, FERRY_ERROR_USAGE, "--since is not before --until, so nothing is selected");
    if (options->columns != NULL && !selection_parse_columns(selection, options->columns, error))
        return name_option("columns", error);
    if (options->rename != NULL && !selection_parse_renames(selection, options->rename, error))
        return name_option("rename", error);
    return options->filter == NULL || selection_set_filter(selection, options->filter, error) ||
           name_option("filter", error);
}

static gboolean choose(const char *name, const char *typed, const char *const *choices, int *out_index,
                       GError **error)
{
    for (*out_index = 0; choices[*out_index] != NULL; (*out_index)++) {
        if (g_str_equal(choices[*out_index], typed))
            return TRUE;
    }
    const char *nearest = text_nearest(typed, choices);
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return fail(error, FERRY_ERROR_USAGE, "--%s: '%s' is not one of %s%s%s%s", name, typed, all,
                nearest != NULL ? "; did you mean " : "", nearest != NULL ? nearest : "",
                nearest != NULL ? "?" : "");
}

static gboolean settle_policy(Options *options, GError **error)
{
    static const char *const policies[] = {[POLICY_KEEP] = "keep",
                                           [POLICY_KEEP_COLUMN] = "keep-column",
                                           [POLICY_NEWER] = "newer",
                                           [POLICY_OVERWRITE] = "overwrite",
                                           NULL};
    JobSettings *job = &options->job;
    int index = POLICY_KEEP;
    if (options->on_conflict != NULL && !choose("on-conflict", options->on_conflict, policies, &index, error))
        return FALSE;
    if (options->mirror && options->on_conflict != NULL && index != POLICY_OVERWRITE)
        return fail(error, FERRY_ERROR_USAGE, "--mirror overwrites, so it does not go with --on-conflict %s",
                    options->on_conflict);
    job->policy = options->mirror ? POLICY_MIRROR : (Policy)index;
    if (job->kind == JOB_VERIFY)
        job->policy = POLICY_COMPARE;
    if (job->kind == JOB_EXPORT)
        job->policy = POLICY_OVERWRITE;

    static const Reason reasons[] = {REASON_BEYOND_VERSIONS, REASON_EXPIRED, REASON_DELETE_WITHHELD,
                                     REASON_CELL_TTL};
    g_auto(GStrv) losses = g_strsplit(options->accept_loss != NULL ? options->accept_loss : "", ",", -1);
    for (char **loss = losses; *loss != NULL; loss++) {
        if (!choose(
                "accept-loss", g_strstrip(*loss),
                (const char *[]){"versions", "ttl", "deletes", "cell-ttl", "replication", "encryption", NULL},
                &index, error))
            return FALSE;
        job->accepted_losses |= (gsize)index < G_N_ELEMENTS(reasons) ? REASON_BIT(reasons[index]) : 0;
        job->bulk.may_skip_replication |= g_str_equal(*loss, "replication");
        job->bulk.may_skip_encryption |= g_str_equal(*loss, "encryption");
    }
    return TRUE;
}

static gboolean renames_a_column(const Selection *selection)
{
    for (guint i = 0; i < selection->renames->len; i++) {
        if (g_array_index(selection->renames, Rename, i).from.qualifier != NULL)
            return TRUE;
    }
    return FALSE;
}

static gboolean check_combinations(const JobSettings *job, GError **error)
{
    const Selection *selection = job->selection;
    gboolean overwrites = policy_overwrites(job->policy);
    const struct {
        gboolean applies;
        const char *why;
    } refusals[] = {
        {selection->raw && policy_has_ledger(job->policy),
         "--raw replays delete markers, which can wipe the target's own cells; it needs --on-conflict newer "
         "or --on-conflict overwrite"},
        {selection->raw && job->policy == POLICY_MIRROR,
         "--raw does not go with --mirror; use one after the other"},
        {selection->raw && renames_a_column(selection),
         "--raw cannot rename single columns, since a family's markers would hit the wrong ones; rename "
         "whole families"},
        {selection->raw && job->check_put, "--raw does not go with --check-put: markers cannot be checked"},
        {job->check_put && job->bulk.folder != NULL,
         "--check-put does not go with --bulk: a file cannot be checked"},
        {job->check_put && overwrites,
         "--check-put protects the target's cells, so it does not go with overwriting them"},
        {job->policy == POLICY_MIRROR && selection->filter != NULL,
         "--mirror does not go with --filter, which cannot tell which of the target's cells are meant; "
         "narrow the job by rows, columns or time"},
        {job->kind == JOB_VERIFY && !job->one_way && selection->filter != NULL && selection->renames->len > 0,
         "a filter cannot be applied to renamed columns of the target; add --one-way"},
        {job->files.since_export != NULL && (selection->since > 0 || job->since_age != NULL),
         "--since and --since-export both say where to start; give one"},
        {selection->filter != NULL && job->kind == JOB_VERIFY &&
             (job->source->location != NULL || (job->target->location != NULL && !job->one_way)),
         "only a server can apply --filter; name the table first and the files second, and add --one-way"},
        {job->follow.rows_from != NULL && job->follow.sweep,
         "--rows-from merges a few rows and --sweep all; give one"},
        {job->kind == JOB_CUTOVER && job->cutover.quiet_for >= job->cutover.max_freeze,
         "--quiet-for must be shorter than --max-freeze"},
        {job->kind == JOB_CUTOVER && job->cutover.freeze_command == NULL && !isatty(STDIN_FILENO),
         "there is no terminal at which to ask you to stop the source's writers; give --freeze-cmd ('true' "
         "if they are stopped already)"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++) {
        if (refusals[i].applies)
            return fail(error, FERRY_ERROR_USAGE, "%s", refusals[i].why);
    }
    return TRUE;
}

static Address *resolve(const Invocation *invocation, guint position, GError **error)
{
    const char *word = invocation->arguments[position];
    return invocation_names_files(invocation, position) ? address_of_files(word)
                                                        : config_resolve(invocation->config, word, error);
}

gboolean invocation_settle_files(Invocation *invocation, GError **error)
{
    FileSettings *files = &invocation->options.job.files;
    if (files->scratch == NULL)
        files->scratch = g_strdup(g_getenv("TMPDIR") != NULL ? g_getenv("TMPDIR") : "/var/tmp");
    if (files->read.skip_empty && files->read.empty_as != NULL)
        return fail(error, FERRY_ERROR_USAGE, "--skip-empty and --empty-as say different things; give one");
    files->stamp = now_ms();
    return settle_time("timestamp", files->timestamp, &files->stamp, &(char *){NULL}, error) &&
           (files->stamp < G_MAXINT64 ||
            fail(error, FERRY_ERROR_USAGE, "--timestamp: HBase keeps no such time"));
}

/* The addresses, and what is read of them how fast. */
static gboolean settle_tables(Invocation *invocation, GError **error)
{
    Options *options = &invocation->options;
    JobSettings *job = &options->job;
    char **words = invocation->arguments;
    if ((job->source = resolve(invocation, 0, error)) == NULL ||
        (words[1] != NULL && (job->target = resolve(invocation, 1, error)) == NULL) ||
        !settle_selection(options, error))
        return FALSE;
    return options->max_rate == NULL ||
           (job->throttle.max_rate = timetable_parse(options->max_rate, error)) != NULL ||
           name_option("max-rate", error);
}

gboolean invocation_settle_look(Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    guint words = g_strv_length(invocation->arguments);
    if (words < 1 || words > (command->self == FOR_PLAN ? 1 : 2))
        return fail(error, FERRY_ERROR_USAGE, "'%s' takes %s, as in: hbferry %s thrift://old/users",
                    command->name, command->arguments, command->name);
    if (invocation->options.job.retry_for < 0)
        invocation->options.job.retry_for = LOOKING_RETRY_FOR;
    return settle_tables(invocation, error);
}

static gboolean check_arguments(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    guint words = g_strv_length(invocation->arguments), wanted = command->self == FOR_COUNT ? 1 : 2;
    if (words > wanted)
        return fail(error, FERRY_ERROR_USAGE, "'%s' is one word too many after %s; does it lack its option?",
                    strchr(invocation->arguments[wanted], '@') == NULL ? invocation->arguments[wanted]
                                                                       : "...",
                    command->arguments);
    return words == wanted ||
           fail(error, FERRY_ERROR_USAGE, "'%s' takes %s, as in: hbferry %s %s %s", command->name,
                wanted == 1 ? "a table" : "a source and a target", command->name,
                command->self & (FOR_IMPORT | FOR_BULKLOAD) ? "backup/users" : "thrift://old/users",
                wanted == 1                     ? ""
                : command->self == FOR_EXPORT   ? "backup/users"
                : command->self == FOR_BULKLOAD ? "hbase://new/users"
                                                : "thrift://new/users");
}

/* Shards of other plans or selections may leave gaps between them, and must not be added up. */
static char *name_shard_group(const Invocation *invocation)
{
    const JobSettings *job = &invocation->options.job;
    g_autoptr(json_t) selection = selection_to_json(job->selection);
    g_autoptr(json_t) all =
        json_pack("[i O O? o o]", job->selection->shard.count, selection, invocation->plan,
                  json_printable(invocation->options.since != NULL ? invocation->options.since : ""),
                  json_printable(invocation->options.until != NULL ? invocation->options.until : ""));
    g_autofree char *text = json_dumps(all, JSON_SORT_KEYS);
    g_autofree char *whole =
        g_strjoin(" ", job->source->text, job->target != NULL ? job->target->text : "", text, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, whole, -1);
}

static gboolean settle_shard(Invocation *invocation, GError **error)
{
    Options *options = &invocation->options;
    Selection *selection = options->job.selection;
    if (options->shard != NULL && !shard_parse(options->shard, &selection->shard, error))
        return name_option("shard", error);
    options->job.shard_group = options->shard != NULL ? name_shard_group(invocation) : g_strdup("");
    if (invocation->plan != NULL)
        return shard_plan_apply(invocation->plan, invocation->table, selection, error) ||
               name_option("plan", error);
    if (shard_goes_by_hash(&selection->shard) && invocation->whole == NULL)
        g_message(
            "without --plan each shard reads all rows, and keeps those of its hash; see 'hbferry plan'");
    return TRUE;
}

/* Without its parameters, which may name secrets. */
static char *show_word(const char *word)
{
    return g_strndup(word, strcspn(word, "?"));
}

static void settle_place_in_whole(Invocation *invocation)
{
    JobSettings *job = &invocation->options.job;
    const Invocation *whole = invocation->whole;
    job->whole_source = show_word(whole != NULL ? whole->arguments[0] : job->source->text);
    job->whole_target =
        show_word(whole != NULL && whole->arguments[1] != NULL ? whole->arguments[1] : job->target->text);
    if (job->state != NULL &&
        (whole != NULL || g_str_has_suffix(job->state, "/") || g_file_test(job->state, G_FILE_TEST_IS_DIR)))
        job->state_folder = g_steal_pointer(&job->state);
    if (job->kind == JOB_VERIFY && job->report == NULL && !invocation->options.json && whole == NULL)
        job->report = g_strdup("-");
}

static JobKind kind_of(CommandSet command)
{
    return command & (FOR_IMPORT | FOR_BULKLOAD) ? JOB_COPY
           : command == FOR_COUNT                ? JOB_EXPORT
                                                 : (JobKind)g_bit_nth_lsf(command, -1);
}

/* `bulkload` is an import that writes nothing itself, and --bulk-output an export of files. */
static gboolean settle_bulk(const Invocation *invocation, Options *options, GError **error)
{
    JobSettings *job = &options->job;
    BulkSettings *bulk = &job->bulk;
    if (invocation->command->self == FOR_BULKLOAD) {
        bulk->as_they_are = job->no_ledger = job->files.strict = TRUE;
        bulk->folder = g_strdup(job->source->location);
        job->files.read.format = g_strdup("hfile");
        job->selection->raw = !policy_has_ledger(job->policy);
    }
    if (bulk->output != NULL &&
        (bulk->folder != NULL || (options->on_conflict != NULL && job->policy != POLICY_OVERWRITE)))
        return fail(
            error, FERRY_ERROR_USAGE,
            "--bulk-output writes all cells and loads none, so it goes with neither --bulk nor a policy; "
            "give --on-conflict to 'hbferry bulkload'");
    if (bulk->output != NULL) {
        job->kind = JOB_EXPORT;
        job->policy = POLICY_OVERWRITE;
        bulk->layout = job->target;
        job->target = address_of_files(bulk->output);
    }
    const char *codec = job->files.compress;
    return bulk->folder == NULL || codec == NULL || (bulk->compression = compression_named(codec)) != NULL ||
           fail(error, FERRY_ERROR_USAGE,
                "--compress: an HFile takes none, gzip, bzip2, snappy, lz4 or zstd");
}

gboolean invocation_settle_job(Invocation *invocation, GError **error)
{
    Options *options = &invocation->options;
    JobSettings *job = &options->job;
    JobKind kind = job->kind = kind_of(invocation->command->self);
    if (!check_arguments(invocation, error) || !settle_tables(invocation, error) ||
        !settle_shard(invocation, error) || !settle_policy(options, error) ||
        !settle_bulk(invocation, options, error) || !invocation_settle_files(invocation, error))
        return FALSE;
    /* Counting is the dry run of an export to nowhere. */
    if (job->target == NULL) {
        job->target = address_of_files("nowhere");
        g_clear_pointer(&job->target->location, g_free);
        job->dry_run = TRUE;
    }

    job->follow.once |= job->dry_run || job->follow.rows_from != NULL;
    if (job->retry_for < 0)
        job->retry_for = kind == JOB_SYNC && !job->follow.once ? FOLLOWING_RETRY_FOR : DEFAULT_RETRY_FOR;
    if (job->cutover.quiet_for < 0)
        job->cutover.quiet_for = MIN(DEFAULT_QUIET_FOR, job->cutover.max_freeze / 3);
    settle_place_in_whole(invocation);
    return check_combinations(job, error);
}
