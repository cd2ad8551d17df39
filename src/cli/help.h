/* Help and the option reference, from the tables of commands and options. */
#pragma once

#include "cli/command.h"

#define HBFERRY_VERSION "0.1.0"

extern const char help_purpose[], help_addresses[], help_statuses[];

/* `commands` ends in one with no name. */
void print_overview(const Command *commands);
void print_command_help(const Command *command);

/* `form` is "options" (docs/options.md), "man", "bash" or "zsh". Returns FALSE for any other word. */
gboolean print_reference(const char *form, const Command *commands);
