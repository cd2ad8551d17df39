#include "cli/command.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/steering.h"
#include "cli/stock/stock.h"
#include "core/error.h"

#include <signal.h>
#include <stdio.h>

static const Command commands[] = {
    {"copy", "SOURCE TARGET", "Copy a table in one pass, creating the target if it is missing", FOR_COPY,
     command_job, NULL},
    {"sync", "SOURCE TARGET", "Copy, then follow the source's puts and deletes until stopped", FOR_SYNC,
     command_job, NULL},
    {"verify", "SOURCE TARGET", "Compare two tables or exports both ways, and write nothing", FOR_VERIFY,
     command_job, NULL},
    {"cutover", "SOURCE TARGET", "Follow, stop the source's writers, drain, and say whether to switch",
     FOR_CUTOVER, command_job, NULL},
    {"export", "TABLE FOLDER", "Write a table to SequenceFiles, HFiles or text", FOR_EXPORT, command_job,
     NULL},
    {"import", "PATH TABLE",
     "Merge SequenceFiles, HFiles, TSV, CSV or JSON Lines into a table; - is standard input", FOR_IMPORT,
     command_job, NULL},
    {"bulkload", "FOLDER TABLE", "Check HFiles and the table, and have the region servers load the files",
     FOR_BULKLOAD, command_job, NULL},
    {"inspect", "PATH", "Check files and say what they hold, with no cluster", FOR_INSPECT, command_inspect,
     NULL},
    {"count", "TABLE", "Count a table's rows, cells and bytes", FOR_COUNT, command_job, NULL},
    {"doctor", "SOURCE [TARGET]",
     "Say what the addresses reach, what would not travel, and what a copy costs", FOR_DOCTOR, command_doctor,
     NULL},
    {"schema", "SOURCE [TARGET]",
     "Print tables' definitions, or create the tables from them or from such a file", FOR_SCHEMA,
     command_schema, NULL},
    {"plan", "SOURCE", "Print the keys that cut a job into --shards equal shares, for --plan", FOR_PLAN,
     command_plan, NULL},
    {"distcp", "SOURCE... TARGET", "Copy folders between local disks and HDFS clusters, with DistCp's flags",
     FOR_DISTCP, command_distcp,
     "A place is a path or webhdfs://NAMENODE[:9870]/PATH. Flags take one dash or two.\n"},
    {"status", "[SOURCE TARGET]", "Show how jobs stand, running or not", FOR_STATUS, command_status, NULL},
    {"ctl", "[SOURCE TARGET] ACTION [VALUE]", "Pause, resume, retune or stop a running job", FOR_CTL,
     command_ctl, steering_help},
    {NULL},
};

static const Command *find_command(const char *name)
{
    const char *names[G_N_ELEMENTS(commands)] = {NULL};
    for (gsize i = 0; commands[i].name != NULL; i++) {
        if (g_str_equal(commands[i].name, name))
            return &commands[i];
        names[i] = commands[i].name;
    }
    g_autoptr(GError) error = NULL;
    fail_unknown("command", name, text_nearest(name, names), "see 'hbferry --help'", &error);
    print_error(error->message);
    return NULL;
}

static gboolean has_word(char **argv, const char *word)
{
    return g_strv_contains((const char *const *)argv, word);
}

static int run_command(const Command *command, char **argv)
{
    g_auto(GStrv) respelled = command->self == FOR_DISTCP ? distcp_respell(argv) : NULL;
    g_autoptr(Invocation) invocation = invocation_new(command, respelled != NULL ? respelled : argv);
    g_autoptr(GError) error = NULL;
    gboolean parsed = invocation_parse(invocation, &error);
    invocation->options.json |= !parsed && has_word(argv, "--json");
    output_start(invocation->options.quiet);
    return parsed ? command->run(invocation) : invocation_fail(invocation, error, EXIT_REFUSED);
}

static int run_stock_tool(const StockTool *tool, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (has_word(argv, "--help") || has_word(argv, "-h")) {
        stock_print_help(tool);
        return EXIT_DONE;
    }
    output_start(has_word(argv, "--quiet"));
    g_auto(GStrv) translated = stock_translate(tool, argv + 1, &error);
    if (translated == NULL) {
        print_error(error->message);
        return EXIT_REFUSED;
    }
    g_autofree char *line = stock_spell(translated);
    print_notice(line);
    return run_command(find_command(translated[0]), translated);
}

static int dispatch(char **argv)
{
    if (argv[0] == NULL) {
        print_error("give a command, as in: hbferry copy thrift://old/users thrift://new/users. See 'hbferry "
                    "--help'");
        return EXIT_REFUSED;
    }
    gboolean asks_help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[0]);
    if (g_str_equal(argv[0], "--version")) {
        puts("hbferry " HBFERRY_VERSION);
    } else if (asks_help && argv[1] == NULL) {
        print_overview(commands);
    } else if (asks_help && stock_find(argv[1]) != NULL) {
        stock_print_help(stock_find(argv[1]));
    } else if (stock_find(argv[0]) != NULL) {
        return run_stock_tool(stock_find(argv[0]), argv);
    } else if (!asks_help || !print_reference(argv[1], commands)) {
        const Command *command = find_command(argv[asks_help]);
        if (command == NULL)
            return EXIT_REFUSED;
        if (!asks_help && !has_word(argv, "--help") && !has_word(argv, "-h"))
            return run_command(command, argv);
        print_command_help(command);
    }
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    /* A closed pipe and a file size limit are reported as errors where they happen. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    int status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write the result to standard output");
        return MAX(status, EXIT_FAILED);
    }
    return status;
}
