/* Help and the option reference, from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* `commands` ends in one with no name. */
void print_overview(const Command *commands);
void print_command_help(const Command *command);

/* The Markdown of docs/options.md. */
void print_reference(const Command *commands);
