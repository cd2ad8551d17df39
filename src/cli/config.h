/* The configuration file: [defaults] for options, a [cluster NAME] for each address that has a name, and for
 * a whole job [migration] and [table NAME]. */
#pragma once

#include "cli/options.h"

typedef struct Config Config;

/* With no path, the default file, or an empty configuration if there is none. Refuses unknown keys. */
Config *config_load(const char *path, GError **error);
void config_free(Config *config);

/* Applies the defaults that suit the command, the settings of the cluster that `target` names, if any, and
 * those of the table. Options named in `given` are left as they are. */
gboolean config_apply(const Config *config, CommandSet command, const char *target, const char *table,
                      GHashTable *given, Options *options, GError **error);

/* NULL for a key that [defaults] does not have. */
char *config_default(const Config *config, const char *key);

/* The addresses under [migration], or none. */
GStrv config_migration(const Config *config, gboolean with_target);

/* Those that have a section. */
GStrv config_tables(const Config *config);

/* NULL unless the table has another name on the target. */
char *config_table_target(const Config *config, const char *table);

/* Parses an address, which may be NAME:TABLE. */
Address *config_resolve(const Config *config, const char *text, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)
