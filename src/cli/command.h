/* A command of the program, and its parsed command line. */
#pragma once

#include "cli/config.h"
#include "core/json.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_DIFFERENT = 1,
    EXIT_REFUSED = 2,
    EXIT_WITHHELD = 3,
    EXIT_FAILED = 4,
    EXIT_SIGNAL = 128, /* plus its number */
} ExitStatus;

typedef struct Command Command;

typedef struct Invocation Invocation;

struct Invocation {
    const Command *command;
    Options options;
    Config *config;
    json_t *plan;
    GStrv arguments;
    char *table;             /* the one that it is about, as the source spells it */
    gboolean chooses_tables; /* by a flag */
    char **argv;             /* borrowed */
    const Invocation *whole; /* of which this is one table; it owns the configuration and the plan */
};

struct Command {
    const char *name, *arguments, *summary;
    CommandSet self;
    int (*run)(Invocation *invocation);
    const char *details; /* for its --help */
};

/* `argv` starts at the command's name. */
Invocation *invocation_new(const Command *command, char **argv);
void invocation_free(Invocation *invocation);

/* The configuration file first, the flags over it. */
gboolean invocation_parse(Invocation *invocation, GError **error);

/* The same command for one table. Takes the arguments. */
Invocation *invocation_new_member(const Invocation *whole, GStrv arguments, const char *table,
                                  GError **error);

/* Whether an argument, which must be there, is a path and not a table. */
gboolean invocation_names_files(const Invocation *invocation, guint position);

/* Turns the options and the two addresses into `options.job`, and refuses what does not go together. */
gboolean invocation_settle_job(Invocation *invocation, GError **error);
gboolean invocation_settle_files(Invocation *invocation, GError **error);
/* For the commands that run no job, and take a source and maybe a target. */
gboolean invocation_settle_look(Invocation *invocation, GError **error);

/* Prints the error, and a result for --json. Returns the status. */
int invocation_fail(const Invocation *invocation, const GError *error, int status);

int command_job(Invocation *invocation);
int command_doctor(Invocation *invocation);
int command_plan(Invocation *invocation);
int command_schema(Invocation *invocation);
int command_inspect(Invocation *invocation);
int command_distcp(Invocation *invocation);
/* DistCp's flags have one dash. Gives the command line with those of the option table. */
GStrv distcp_respell(char **argv);
int command_status(Invocation *invocation);
int command_ctl(Invocation *invocation);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Invocation, invocation_free)
