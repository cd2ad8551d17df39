/* The cutover's hooks: the user's shell commands, or a word to the person at the terminal. */
#pragma once

#include "engine/run/commands.h"

gboolean run_hook(Job *job, Hook hook, GCancellable *stop, GError **error);
