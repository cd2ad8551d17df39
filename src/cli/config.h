/* The configuration file: [defaults] for options, and a [cluster NAME] for each address that has a name. */
#pragma once

#include "cli/options.h"

typedef struct Config Config;

/* With no path, the default file, or an empty configuration if there is none. Refuses unknown keys. */
Config *config_load(const char *path, GError **error);
void config_free(Config *config);

/* Applies the defaults that suit the command, and the settings of the cluster that `target` names, if any.
 * Options named in `given` are left as they are. */
gboolean config_apply(const Config *config, CommandSet command, const char *target, GHashTable *given,
                      Options *options, GError **error);

/* NULL for a key that [defaults] does not have. */
char *config_default(const Config *config, const char *key);

/* Parses an address, which may be NAME:TABLE. */
Address *config_resolve(const Config *config, const char *text, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)
