#include "cli/output.h"

#include "core/span.h"

#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static GPrivate thread_label;

void output_label_thread(const char *label)
{
    g_private_set(&thread_label, (gpointer)label);
}

/* Table names, row keys and servers' complaints all end up in messages, so none is printed as it is. */
static void print_line(const char *label, const char *message)
{
    const char *table = g_private_get(&thread_label);
    g_autofree char *whole = table != NULL ? g_strconcat(table, ": ", message, NULL) : g_strdup(message);
    g_autofree char *printable = text_printable(whole);
    (void)fprintf(stderr, "%shbferry: %s%s\n", isatty(STDERR_FILENO) ? ERASE_LINE : "", label, printable);
}

static void print_log(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                      gpointer quiet)
{
    if (level & G_LOG_LEVEL_WARNING)
        print_line("warning: ", message);
    else if (quiet == NULL)
        print_line("", message);
}

void output_start(gboolean quiet)
{
    g_log_set_handler(G_LOG_DOMAIN, G_LOG_LEVEL_WARNING | G_LOG_LEVEL_MESSAGE, print_log,
                      quiet ? (gpointer) "" : NULL);
}

void print_error(const char *message)
{
    print_line("error: ", message);
}

void print_notice(const char *message)
{
    print_line("", message);
}

void print_progress(const char *line)
{
    (void)fprintf(stderr, ERASE_LINE "%s", line != NULL ? line : "");
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}

void print_json_file(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_SORT_KEYS);
    putchar('\n');
}

char *format_count(gint64 count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT, count);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, FALSE);
}
