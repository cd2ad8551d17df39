/* Parses a command line with the option table. */
#include "cli/command.h"
#include "cli/many/table_word.h"
#include "cli/output.h"
#include "core/error.h"

typedef struct {
    Options *options;
    GHashTable *given;
} Parsing;

static gboolean take_option(const char *flag, const char *value, gpointer data, GError **error)
{
    Parsing *parsing = data;
    const Option *option = option_find(flag + strlen("--"));
    const char *earlier = g_hash_table_lookup(parsing->given, option->name);
    /* For a prefix or a filter, letting the last one win would silently leave rows out. */
    if (earlier != NULL && option->kind == OPTION_TEXT && !g_str_equal(earlier, value))
        return fail(error, FERRY_ERROR_USAGE, "%s is given twice; it takes one value", flag);
    g_hash_table_insert(parsing->given, (gpointer)option->name, g_strdup(value));
    if (option_set(option, value != NULL ? value : "true", parsing->options, error))
        return TRUE;
    g_prefix_error(error, "%s: ", flag);
    return FALSE;
}

static GOptionContext *new_context(const Command *command, Parsing *parsing)
{
    GOptionContext *context = g_option_context_new(NULL);
    GOptionGroup *group = g_option_group_new("", "", "", parsing, NULL);
    FOR_EACH_OPTION (option) {
        /* As file names, values keep their bytes in any locale. */
        const GOptionEntry entries[] = {
            {option->name, 0, option->kind == OPTION_FLAG ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME,
             G_OPTION_ARG_CALLBACK, (gpointer)take_option, option->help, option->argument},
            {NULL},
        };
        if (option->commands & command->self)
            g_option_group_add_entries(group, entries);
    }
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, FALSE);
    return context;
}

/* GOption's message ends in the word that it did not know. */
static gboolean fail_unknown_option(const Command *command, const GError *cause, GError **error)
{
    const char *typed = strchr(cause->message, '-');
    typed = typed != NULL ? typed + strspn(typed, "-") : "";
    g_autofree char *name = g_strndup(typed, strcspn(typed, "="));
    const Option *known = option_find(name);
    const char *nearest = option_suggest(name, command->self);
    if (known != NULL && !(known->commands & command->self))
        return fail(error, FERRY_ERROR_USAGE, "'%s' takes no --%s; see 'hbferry %s --help'", command->name,
                    name, command->name);
    /* The nearest to --no-mirror is its opposite. */
    if (nearest != NULL && (!g_str_has_prefix(name, "no-") || g_str_has_prefix(nearest, "no-")))
        return fail(error, FERRY_ERROR_USAGE, "unknown option '%s'; did you mean --%s?", name, nearest);
    return fail(error, FERRY_ERROR_USAGE, "unknown option '%s'; see 'hbferry %s --help'", name,
                command->name);
}

Invocation *invocation_new(const Command *command, char **argv)
{
    Invocation *invocation = g_new(Invocation, 1);
    *invocation = (Invocation){.command = command, .argv = argv};
    options_init(&invocation->options);
    return invocation;
}

void invocation_free(Invocation *invocation)
{
    if (invocation->whole == NULL) {
        config_free(invocation->config);
        json_decref(invocation->plan);
    }
    options_clear(&invocation->options);
    g_strfreev(invocation->arguments);
    g_free(invocation->table);
    g_free(invocation);
}

gboolean invocation_names_files(const Invocation *invocation, guint position)
{
    CommandSet command = invocation->command->self;
    gboolean either = command == FOR_VERIFY || (command == FOR_SCHEMA && position == 0);
    return (command & (position == 0 ? FOR_IMPORT | FOR_BULKLOAD : FOR_EXPORT)) ||
           (either && store_claims(invocation->arguments[position]));
}

/* Gives the words that are no flags. */
static GStrv parse_flags(Invocation *invocation, GHashTable *given, GError **error)
{
    Parsing parsing = {&invocation->options, given};
    g_autoptr(GOptionContext) context = new_context(invocation->command, &parsing);
    g_auto(GStrv) words = g_strdupv(invocation->argv);
    g_autoptr(GError) failure = NULL;
    if (g_option_context_parse_strv(context, &words, &failure))
        return g_strdupv(words + 1);
    if (g_error_matches(failure, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION))
        fail_unknown_option(invocation->command, failure, error);
    else
        ferry_set_error(error, FERRY_ERROR_USAGE, "%s", failure->message);
    return NULL;
}

static gboolean apply_config(Invocation *invocation, GHashTable *given, GError **error)
{
    const char *target = g_strv_length(invocation->arguments) > 1 ? invocation->arguments[1] : NULL;
    return config_apply(invocation->config, invocation->command->self, target, invocation->table, given,
                        &invocation->options, error);
}

static char *name_table(const Invocation *invocation)
{
    for (guint i = 0; i < 2 && invocation->arguments[i] != NULL; i++) {
        g_auto(TableWord) word = table_word_cut(invocation->arguments[i]);
        if (!invocation_names_files(invocation, i))
            return g_steal_pointer(&word.table);
    }
    return g_strdup("");
}

gboolean invocation_parse(Invocation *invocation, GError **error)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if ((invocation->arguments = parse_flags(invocation, given, error)) == NULL ||
        (invocation->config = config_load(invocation->options.config, error)) == NULL)
        return FALSE;
    CommandSet command = invocation->command->self;
    if (invocation->arguments[0] == NULL &&
        (command & (FOR_COPIERS | FOR_VERIFY | FOR_DOCTOR | FOR_PLAN | FOR_COUNT))) {
        g_strfreev(invocation->arguments);
        invocation->arguments = config_migration(invocation->config, !(command & (FOR_PLAN | FOR_COUNT)));
    }
    const Options *options = &invocation->options;
    invocation->chooses_tables =
        options->tables != NULL || options->tables_from != NULL || options->exclude != NULL;
    invocation->table = name_table(invocation);
    return apply_config(invocation, given, error);
}

Invocation *invocation_new_member(const Invocation *whole, GStrv arguments, const char *table, GError **error)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(Invocation) member = invocation_new(whole->command, whole->argv);
    g_strfreev(parse_flags(member, given, NULL));
    member->whole = whole;
    member->config = whole->config;
    member->plan = whole->plan;
    member->arguments = arguments;
    member->table = g_strdup(table);
    return apply_config(member, given, error) ? g_steal_pointer(&member) : NULL;
}

int invocation_fail(const Invocation *invocation, const GError *error, int status)
{
    print_error(error->message);
    if (invocation->options.json) {
        g_autofree char *message = text_printable(error->message);
        print_json(json_pack("{ss ss si ss}", "command", invocation->command->name, "status", "failed",
                             "exit", status, "error", message));
    }
    return status;
}
