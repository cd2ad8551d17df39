/* A stock command line on its way to one of hbferry's. Private to this folder. */
#pragma once

#include "cli/config.h"
#include "cli/stock/stock.h"
#include "core/error.h"

typedef struct {
    const StockTool *tool;
    /* What a tool reads of these two, it takes out. The rest is then ignored or refused. */
    GHashTable *keys;  /* -D's */
    GHashTable *flags; /* --NAME[=VALUE], by NAME */
    GPtrArray *arguments;
    char *cluster, *peer; /* each NULL, a URL or a name in the configuration file */

    GPtrArray *places;  /* the command and its arguments */
    GPtrArray *options; /* made by the translation */
    GPtrArray *own;     /* hbferry's options that were typed among the stock ones */
    GPtrArray *taken;
    const Config *config;
    GError *error; /* the first failure; later steps need not check */
} Translation;

struct StockTool {
    const char *name, *package, *usage;
    guint least_arguments, most_arguments;
    CommandSet command;
    const char *const *flags; /* those that it knows, each ending in = if it takes a value */
    void (*translate)(Translation *line);
};

/* Ends in one with no name. */
extern const StockTool stock_tools[];

void line_fail(Translation *line, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* NULL where it is not given. */
const char *line_argument(const Translation *line, guint index);
const char *line_key(Translation *line, const char *key);
const char *line_flag(Translation *line, const char *name);
gboolean line_truth(Translation *line, const char *key, gboolean fallback);

/* An option that the user has added goes over what the translation would make of it. */
gboolean line_is_overridden(const Translation *line, const char *name);

/* These add nothing for a value that is NULL or empty. */
void line_option(Translation *line, const char *name, const char *value);
void line_row_option(Translation *line, const char *name, const char *key);
void line_number_option(Translation *line, const char *name, const char *number);

void line_switch(Translation *line, const char *name);
void line_place(Translation *line, const char *word);
void line_table(Translation *line, const char *table);

/* `peer` is as the stock tool takes it. */
void line_peer_table(Translation *line, const char *peer, const char *table);
