/* Parses a command line with the option table. */
#include "cli/command.h"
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

gboolean invocation_parse(Invocation *invocation, char **argv, GError **error)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Parsing parsing = {&invocation->options, given};
    g_autoptr(GOptionContext) context = new_context(invocation->command, &parsing);
    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse_strv(context, &words, &failure)) {
        if (g_error_matches(failure, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION))
            return fail_unknown_option(invocation->command, failure, error);
        return fail(error, FERRY_ERROR_USAGE, "%s", failure->message);
    }
    invocation->arguments = g_strdupv(words + 1);

    const char *target = g_strv_length(invocation->arguments) > 1 ? invocation->arguments[1] : NULL;
    invocation->config = config_load(invocation->options.config, error);
    return invocation->config != NULL && config_apply(invocation->config, invocation->command->self, target,
                                                      given, &invocation->options, error);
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
