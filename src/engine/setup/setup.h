/* The steps of job_open(). Private to this folder. */
#pragma once

#include "engine/job.h"

/* The table attribute that tells a table which hbferry created from a later one of the same name. */
#define TABLE_ID_ATTRIBUTE "hbferry.id"

/* "" for none, and for no schema. */
static inline const char *table_id(const Schema *schema)
{
    const char *id = schema != NULL ? g_hash_table_lookup(schema->attributes, TABLE_ID_ATTRIBUTE) : NULL;
    return id != NULL ? id : "";
}

/* Starts the identity of files, unless they are known to be a table's export. */
#define FILES_IDENTITY "the files "

/* What a job state is tied to. */
typedef struct {
    char *source, *target;
} Identity;

/* definition.c */

/* The definition that a missing target gets. */
Schema *define_target(const Job *job, GError **error);
gboolean create_target(Job *job, const Schema *definition, GError **error);
gboolean check_target_definition(const Job *job, const Schema *definition, GError **error);

/* family_option.c */

/* `option` is [FAMILY:]KEY=VALUE. */
gboolean apply_family_option(Schema *schema, const char *option, GError **error);

/* queries.c */

void set_up_pagers(Job *job, const Schema *definition);
gboolean check_filter(Job *job, GError **error);

/* capabilities.c */

/* Refuses what these back ends cannot do safely, and says what they do slowly. */
gboolean check_capabilities(const Job *job, GError **error);
gboolean note_blank_target(Job *job, GError **error);

/* binding.c */

/* Opens the state, and refuses one that belongs to another job. */
gboolean open_state(Job *job, const Identity *identity, GError **error);

/* Once the target is known to be there or not: starts a new job, or takes up the old one. */
gboolean bind_state(Job *job, const Identity *identity, GError **error);
gboolean bind_table_id(Job *job, GError **error);
