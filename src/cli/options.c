/* Reads values for the option table. */
#include "cli/options.h"

#include "core/error.h"
#include "core/units.h"

const Option *option_find(const char *name)
{
    FOR_EACH_OPTION (option) {
        if (g_str_equal(option->name, name))
            return option;
    }
    return NULL;
}

const char *option_suggest(const char *typed, CommandSet commands)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_OPTION (option) {
        if (option->commands & commands)
            g_ptr_array_add(names, (gpointer)option->name);
    }
    g_ptr_array_add(names, NULL);
    return text_nearest(typed, (const char *const *)names->pdata);
}

char *option_spell(const Option *option)
{
    return g_strconcat("--", option->name, option->argument != NULL ? " " : NULL, option->argument, NULL);
}

char *option_describe(const Option *option)
{
    return option->fallback != NULL ? g_strdup_printf("%s (default: %s)", option->help, option->fallback)
                                    : g_strdup(option->help);
}

static gboolean parse_amount(const Option *option, const char *text, gint64 *out_amount, GError **error)
{
    if (option->kind == OPTION_SIZE)
        return parse_size(text, out_amount, error);
    if (option->kind == OPTION_DURATION)
        return parse_duration(text, out_amount, error);
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, out_amount, NULL) ||
           fail(error, FERRY_ERROR_USAGE, "'%s' is not a whole number", text);
}

static gboolean set_amount(const Option *option, const char *text, gint64 *amount, GError **error)
{
    gint64 bound;
    if (!parse_amount(option, text, amount, error))
        return FALSE;
    if (option->least != NULL && parse_amount(option, option->least, &bound, NULL) && *amount < bound)
        return fail(error, FERRY_ERROR_USAGE, "'%s' is too little; the least is %s", text, option->least);
    if (option->most != NULL && parse_amount(option, option->most, &bound, NULL) && *amount > bound)
        return fail(error, FERRY_ERROR_USAGE, "'%s' is too much; the most is %s", text, option->most);
    return TRUE;
}

static gboolean set_flag(const char *text, gboolean *flag, GError **error)
{
    g_autofree char *word = g_ascii_strdown(text, -1);
    *flag = g_strv_contains((const char *[]){"true", "yes", "on", "1", NULL}, word);
    return *flag || g_strv_contains((const char *[]){"false", "no", "off", "0", NULL}, word) ||
           fail(error, FERRY_ERROR_USAGE, "'%s' is not true or false", text);
}

static gboolean set_text(const Option *option, const char *value, char **text, GError **error)
{
    /* An unset shell variable must not widen a selection or send a report nowhere. */
    if (*value == '\0')
        return fail(error, FERRY_ERROR_USAGE, "the value is empty; give one, or leave the option out");
    char *earlier = *text;
    *text = option->kind == OPTION_COMMA_LIST && earlier != NULL ? g_strconcat(earlier, ",", value, NULL)
                                                                 : g_strdup(value);
    g_free(earlier);
    return TRUE;
}

gboolean option_set(const Option *option, const char *value, Options *options, GError **error)
{
    gpointer place = G_STRUCT_MEMBER_P(options, option->offset);
    switch (option->kind) {
    case OPTION_FLAG:
        return set_flag(value, place, error);
    case OPTION_TEXT:
    case OPTION_COMMA_LIST:
        return set_text(option, value, place, error);
    case OPTION_REPEATED: {
        g_auto(GStrv) items = g_strsplit(value, ",", -1);
        for (char **item = items; *item != NULL; item++)
            g_ptr_array_add(*(GPtrArray **)place, g_strdup(*item));
        return TRUE;
    }
    default:
        return set_amount(option, value, place, error);
    }
}

/* An amount with no fallback starts below zero, which no value can be. */
void options_init(Options *options)
{
    *options = (Options){0};
    FOR_EACH_OPTION (option) {
        gpointer place = G_STRUCT_MEMBER_P(options, option->offset);
        if (option->kind == OPTION_REPEATED)
            *(GPtrArray **)place = g_ptr_array_new_with_free_func(g_free);
        else if (option->fallback != NULL)
            option_set(option, option->fallback, options, NULL);
        else if (option->kind >= OPTION_NUMBER)
            *(gint64 *)place = -1;
    }
}

void options_clear(Options *options)
{
    FOR_EACH_OPTION (option) {
        gpointer *place = G_STRUCT_MEMBER_P(options, option->offset);
        if (option->kind == OPTION_REPEATED)
            g_ptr_array_unref(*place);
        else if (option->kind == OPTION_TEXT || option->kind == OPTION_COMMA_LIST)
            g_free(*place);
    }
    g_free(options->job.shard_group);
    g_free(options->job.state_folder);
    g_free(options->job.whole_source);
    g_free(options->job.whole_target);
    address_free(options->job.source);
    address_free(options->job.target);
    address_free(options->job.bulk.layout);
    selection_free(options->job.selection);
    timetable_free(options->job.throttle.max_rate);
}
