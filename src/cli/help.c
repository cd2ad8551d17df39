#include "cli/help.h"

#include <stdio.h>

enum {
    HELP_COLUMN = 32,
    LINE_WIDTH = 100,
};

void print_overview(const Command *commands)
{
    printf("hbferry copies HBase tables between live clusters, and leaves the target's own data as it is.\n\n"
           "Usage: hbferry COMMAND ARGUMENTS [OPTIONS]\n\n");
    for (const Command *command = commands; command->name != NULL; command++)
        printf("  %-8s %s\n", command->name, command->summary);
    printf(
        "\nA table is thrift://HOST[:9090]/[NAMESPACE:]TABLE, or NAME:TABLE for a cluster in the "
        "configuration file.\n"
        "The command lines of CopyTable, Export, Import, ImportTsv, RowCounter and VerifyReplication work "
        "too.\n"
        "'hbferry COMMAND --help' lists a command's options.\n\n"
        "Exit status: 0 done, 1 the tables differ, 2 wrong usage or refused, 3 cells withheld or rejected,\n"
        "4 failed part-way (the same command resumes), 128+N stopped by signal N.\n");
}

static char *spell(const Option *option)
{
    return g_strconcat("--", option->name, option->argument != NULL ? " " : NULL, option->argument, NULL);
}

static void print_option(const Option *option)
{
    g_autofree char *flag = spell(option);
    g_autofree char *help = option_describe(option);
    g_auto(GStrv) words = g_strsplit(help, " ", -1);
    int column = printf("  %-*s", HELP_COLUMN - 3, flag);
    for (char **word = words; *word != NULL; word++) {
        if (column + 1 + (int)strlen(*word) > LINE_WIDTH)
            column = printf("\n%*s", HELP_COLUMN - 1, "") - 1;
        column += printf(" %s", *word);
    }
    putchar('\n');
}

void print_command_help(const Command *command)
{
    printf("Usage: hbferry %s %s [OPTIONS]\n\n%s.\n", command->name, command->arguments, command->summary);
    if (command->details != NULL)
        printf("\n%s", command->details);
    for (const OptionGroup *group = option_groups; group->name != NULL; group++) {
        const char *title = group->title;
        for (const Option *option = group->options; option->name != NULL; option++) {
            if (!(option->commands & command->self))
                continue;
            if (title != NULL)
                printf("\n%s:\n", g_steal_pointer(&title));
            print_option(option);
        }
    }
}

void print_reference(const Command *commands)
{
    printf("# Options\n\n<!-- `make docs` writes this file from src/cli/option_table.c. -->\n\n"
           "Each option but `--config`, `--forget` and `--restart` is also a key under `[defaults]` in the "
           "[configuration file](../conf/hbferry.conf).\n"
           "Sizes count in powers of 1024. Durations take `ms`, `s`, `m`, `h`, `d`, `w` or `y`.\n");
    for (const OptionGroup *group = option_groups; group->name != NULL; group++) {
        printf("\n## %s\n\n| Option | Commands | Meaning |\n|---|---|---|\n", group->title);
        for (const Option *option = group->options; option->name != NULL; option++) {
            g_autofree char *flag = spell(option);
            g_autofree char *help = option_describe(option);
            g_autoptr(GString) names =
                g_string_new(option->commands == FOR_STOCK_TOOLS ? "the stock tools" : NULL);
            for (const Command *command = commands; command->name != NULL; command++) {
                if (option->commands & command->self)
                    g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", command->name);
            }
            printf("| `%s` | %s | %s |\n", flag, names->str, help);
        }
    }
}
