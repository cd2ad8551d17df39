/* A command of the program, and its parsed command line. */
#pragma once

#include "cli/config.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_DIFFERENT = 1,
    EXIT_REFUSED = 2,
    EXIT_WITHHELD = 3,
    EXIT_FAILED = 4,
    EXIT_SIGNAL = 128, /* plus its number */
} ExitStatus;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Options options;
    Config *config;
    GStrv arguments;
} Invocation;

struct Command {
    const char *name, *arguments, *summary;
    CommandSet self;
    int (*run)(Invocation *invocation);
    const char *details; /* for its --help */
};

/* Fills in an invocation whose options are initialised: the configuration file first, the flags over it.
 * `argv` starts at the command's name. */
gboolean invocation_parse(Invocation *invocation, char **argv, GError **error);

/* Turns the options and the two addresses into `options.job`, and refuses what does not go together. */
gboolean invocation_settle_job(Invocation *invocation, GError **error);
gboolean invocation_settle_files(Invocation *invocation, GError **error);
gboolean invocation_settle_doctor(Invocation *invocation, GError **error);

/* Prints the error, and a result for --json. Returns the status. */
int invocation_fail(const Invocation *invocation, const GError *error, int status);

int command_job(Invocation *invocation);
int command_doctor(Invocation *invocation);
int command_inspect(Invocation *invocation);
int command_status(Invocation *invocation);
int command_ctl(Invocation *invocation);
