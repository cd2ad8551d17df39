/* The one table of options. Flags, configuration keys, --help and docs/options.md all come from it. */
#pragma once

#include "engine/distcp/distcp.h"
#include "engine/settings.h"

typedef enum {
    FOR_COPY = 1 << JOB_COPY,
    FOR_SYNC = 1 << JOB_SYNC,
    FOR_VERIFY = 1 << JOB_VERIFY,
    FOR_CUTOVER = 1 << JOB_CUTOVER,
    FOR_EXPORT = 1 << JOB_EXPORT,
    FOR_STATUS = 1 << 8,
    FOR_CTL = 1 << 9,
    FOR_IMPORT = 1 << 10,
    FOR_COUNT = 1 << 11,
    FOR_INSPECT = 1 << 12,
    FOR_STOCK_TOOLS = 1 << 13,
    FOR_BULKLOAD = 1 << 14,
    FOR_DOCTOR = 1 << 15,
    FOR_PLAN = 1 << 20,
    FOR_SCHEMA = 1 << 21,
    FOR_DISTCP = 1 << 22,
    FOR_LOOKERS = FOR_DOCTOR | FOR_PLAN | FOR_SCHEMA,
    FOR_COPIERS = FOR_COPY | FOR_SYNC | FOR_CUTOVER,
    FOR_WRITERS = FOR_COPIERS | FOR_IMPORT,
    FOR_JOBS = FOR_WRITERS | FOR_VERIFY | FOR_EXPORT | FOR_COUNT,
    FOR_FILE_READERS = FOR_IMPORT | FOR_VERIFY | FOR_INSPECT,
    FOR_ALL = FOR_JOBS | FOR_STATUS | FOR_CTL | FOR_LOOKERS | FOR_INSPECT | FOR_STOCK_TOOLS | FOR_BULKLOAD |
              FOR_DISTCP,
} CommandSet;

/* What the options say. Those that only make sense together are kept as text, for settings.c. */
typedef struct {
    JobSettings job;
    char *since, *until, *start_row, *stop_row, *prefix, *columns, *rename, *filter;
    gint64 versions;
    gboolean raw, mirror;
    char *on_conflict, *accept_loss, *max_rate;
    char *tables, *tables_from, *exclude, *shard, *plan;
    gint64 tables_at_once, shards;
    char *config, *metrics_listen;
    gboolean json, quiet, print_cells;
    gint64 expect_rows;
    char *cluster, *peer;
    DistcpSettings distcp;
    char *bandwidth, *strategy, *preserve;
} Options;

typedef enum {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_COMMA_LIST, /* text; repeats are joined with commas */
    OPTION_REPEATED,   /* a GPtrArray of text */
    OPTION_NUMBER,
    OPTION_SIZE,
    OPTION_DURATION,
} OptionKind;

typedef struct {
    const char *name, *argument;
    OptionKind kind;
    glong offset; /* in Options */
    CommandSet commands;
    const char *fallback; /* as it would be typed */
    const char *least, *most;
    const char *help;
    const char *suffix_in_folder; /* with many tables it names a folder, where each has a file that ends so */
} Option;

typedef struct {
    const char *name, *title;
    const Option *options; /* ends in one with no name */
} OptionGroup;

/* Ends in one with no name. */
extern const OptionGroup option_groups[];

#define FOR_EACH_OPTION(option)                                                                              \
    for (const OptionGroup *group_ = option_groups; group_->name != NULL; group_++)                          \
        for (const Option *option = group_->options; (option)->name != NULL; (option)++)

const Option *option_find(const char *name);

/* The nearest name among a command's options, or NULL. */
const char *option_suggest(const char *typed, CommandSet commands);

/* As in "--since TIME". */
char *option_spell(const Option *option);

/* The help text with its default. */
char *option_describe(const Option *option);

/* Parses a value into its place. The caller names the option in an error. */
gboolean option_set(const Option *option, const char *value, Options *options, GError **error);

void options_init(Options *options);
void options_clear(Options *options);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)
