#include "cli/help.h"

#include <stdio.h>

enum {
    HELP_COLUMN = 32,
    LINE_WIDTH = 100,
};

const char help_purpose[] =
    "hbferry copies HBase tables between live clusters, and leaves the target's own data as it is.\n";
const char help_addresses[] =
    "A table is thrift://HOST[:9090]/[NAMESPACE:]TABLE, or the same with thrift+http, thrift+https, rest,\n"
    "rest+https or hbase (for ZooKeeper), or NAME:TABLE for a cluster in the configuration file.\n"
    "The command lines of CopyTable, Export, Import, ImportTsv, RowCounter and VerifyReplication work too.\n";
const char help_statuses[] =
    "Exit status: 0 done, 1 the tables differ, 2 wrong usage or refused, 3 cells withheld or rejected,\n"
    "4 failed part-way (the same command resumes), 128+N stopped by signal N.\n";

void print_overview(const Command *commands)
{
    printf("%s\nUsage: hbferry COMMAND ARGUMENTS [OPTIONS]\n\n", help_purpose);
    for (const Command *command = commands; command->name != NULL; command++)
        printf("  %-8s %s\n", command->name, command->summary);
    printf("\n%s'hbferry COMMAND --help' lists a command's options.\n\n%s", help_addresses, help_statuses);
}

static void print_option(const Option *option)
{
    g_autofree char *flag = option_spell(option);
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
