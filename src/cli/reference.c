/* The option table in other people's formats: Markdown, a man page, and shell completion. */
#include "cli/help.h"

#include <stdio.h>

static char *name_commands(const Option *option, const Command *commands)
{
    GString *names = g_string_new(option->commands == FOR_STOCK_TOOLS ? "the stock tools" : NULL);
    for (const Command *command = commands; command->name != NULL; command++) {
        if (option->commands & command->self)
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", command->name);
    }
    return g_string_free(names, FALSE);
}

static void print_markdown(const Command *commands)
{
    printf("# Options\n\n<!-- `make docs` writes this file from src/cli/option_table.c. -->\n\n"
           "Each option but `--config`, `--forget` and `--restart` is also a key under `[defaults]` in the "
           "[configuration file](../conf/hbferry.conf).\n"
           "Sizes count in powers of 1024. Durations take `ms`, `s`, `m`, `h`, `d`, `w` or `y`.\n");
    for (const OptionGroup *group = option_groups; group->name != NULL; group++) {
        printf("\n## %s\n\n| Option | Commands | Meaning |\n|---|---|---|\n", group->title);
        for (const Option *option = group->options; option->name != NULL; option++) {
            g_autofree char *flag = option_spell(option);
            g_autofree char *help = option_describe(option);
            g_autofree char *names = name_commands(option, commands);
            printf("| `%s` | %s | %s |\n", flag, names, help);
        }
    }
}

/* One line of text, after the request that it belongs to. */
static void print_roff(const char *request, const char *text)
{
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\\", "\\e", 0);
    g_string_replace(escaped, "-", "\\-", 0);
    g_string_replace(escaped, "'", "\\(aq", 0);
    g_strchomp(g_strdelimit(escaped->str, "\n", ' '));
    printf("%s%s\\&%s\n", request, *request != '\0' ? "\n" : "", escaped->str);
}

static void print_man_page(const Command *commands)
{
    puts(".TH HBFERRY 1 \"\" \"hbferry " HBFERRY_VERSION "\"\n.ad l\n.nh\n.SH NAME\n"
         "hbferry \\- copy HBase tables between live clusters");
    print_roff(".SH SYNOPSIS", "hbferry COMMAND ARGUMENTS [OPTIONS]");
    print_roff(".SH DESCRIPTION", help_purpose);
    print_roff(".PP", help_addresses);
    puts(".SH COMMANDS");
    for (const Command *command = commands; command->name != NULL; command++) {
        g_autofree char *usage = g_strjoin(" ", command->name, command->arguments, NULL);
        print_roff(".TP\n.B", usage);
        print_roff("", command->summary);
    }
    puts(".SH OPTIONS");
    for (const OptionGroup *group = option_groups; group->name != NULL; group++) {
        print_roff(".SS", group->title);
        for (const Option *option = group->options; option->name != NULL; option++) {
            g_autofree char *flag = option_spell(option);
            g_autofree char *help = option_describe(option);
            g_autofree char *names = name_commands(option, commands);
            g_autofree char *text = g_strdup_printf("%s. For %s.", help, names);
            print_roff(".TP\n.B", flag);
            print_roff("", text);
        }
    }
    print_roff(".SH EXIT STATUS", help_statuses);
    print_roff(".SH FILES", "$XDG_CONFIG_HOME/hbferry/hbferry.conf gives defaults and names clusters. Job "
                            "states are in $XDG_STATE_HOME/hbferry.");
    print_roff(".SH SEE ALSO", "The manual and sample configuration in share/doc/hbferry.");
}

static void print_bash_completion(const Command *commands)
{
    printf("_hbferry() {\n  local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
           "  if ((COMP_CWORD == 1)); then\n    choices='");
    for (const Command *command = commands; command->name != NULL; command++)
        printf("%s ", command->name);
    puts("'\n  elif [[ $word == -* ]]; then\n    case ${COMP_WORDS[1]} in");
    for (const Command *command = commands; command->name != NULL; command++) {
        printf("      %s) choices='--help", command->name);
        FOR_EACH_OPTION (option) {
            if (option->commands & command->self)
                printf(" --%s", option->name);
        }
        puts("' ;;");
    }
    puts("    esac\n  fi\n  mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
         "complete -o default -F _hbferry hbferry");
}

static void print_zsh_word(const char *before, const char *text, const char *after)
{
    g_autoptr(GRegex) special = g_regex_new("[][:\\\\]", 0, 0, NULL);
    g_autofree char *escaped = g_regex_replace(special, text, -1, 0, "\\\\\\0", 0, NULL);
    g_autofree char *word = g_strconcat(before, escaped, after, NULL);
    g_autofree char *quoted = g_shell_quote(word);
    printf(" \\\n    %s", quoted);
}

static void print_zsh_completion(const Command *commands)
{
    printf("#compdef hbferry\nif ((CURRENT == 2)); then\n  _values command");
    for (const Command *command = commands; command->name != NULL; command++) {
        g_autofree char *name = g_strconcat(command->name, "[", NULL);
        print_zsh_word(name, command->summary, "]");
    }
    puts("\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (const Command *command = commands; command->name != NULL; command++) {
        printf("  %s) _arguments '*:table or path:_files'", command->name);
        FOR_EACH_OPTION (option) {
            gboolean is_flag = option->argument == NULL;
            g_autofree char *flag = g_strconcat("*--", option->name, is_flag ? "[" : "=[", NULL);
            if (option->commands & command->self)
                print_zsh_word(flag, option->help, is_flag ? "]" : "]:value:_files");
        }
        puts(" ;;");
    }
    puts("esac");
}

gboolean print_reference(const char *form, const Command *commands)
{
    static const struct {
        const char *name;
        void (*print)(const Command *commands);
    } forms[] = {
        {"options", print_markdown},
        {"man", print_man_page},
        {"bash", print_bash_completion},
        {"zsh", print_zsh_completion},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) {
        if (g_str_equal(forms[i].name, form)) {
            forms[i].print(commands);
            return TRUE;
        }
    }
    return FALSE;
}
