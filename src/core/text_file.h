/* Small files that people write by hand. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* Up to 1 MB of UTF-8, less any byte-order mark. The caller names the file in an error. */
char *text_file_read(const char *path, GError **error);

/* The same for a plan or definitions, which grow with the tables and their regions. */
#define PRINTED_FILE_MEGABYTES 64
char *text_file_read_up_to(const char *path, int megabytes, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
