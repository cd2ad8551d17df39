/* Standard error, shared between messages and a progress line, and JSON on standard output. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Routes g_message() and g_warning() here. `quiet` drops the former. */
void output_start(gboolean quiet);

/* Starts this thread's messages with a table's name, which is borrowed. NULL ends that. */
void output_label_thread(const char *label);

void print_error(const char *message);

/* A message that --quiet does not drop. */
void print_notice(const char *message);

/* Rewrites the last line of a terminal in place. NULL removes it. */
void print_progress(const char *line);

/* Takes the value. */
void print_json(json_t *value);

/* On many lines, for a result that is kept as a file. */
void print_json_file(const json_t *value);

/* 1234567 as "1,234,567". */
char *format_count(gint64 count);
