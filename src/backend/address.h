/* SCHEME://HOST[:PORT][,HOST[:PORT]...]/[NAMESPACE:]TABLE[?KEY=VALUE&...] */
#pragma once

#include "core/span.h"

#include <gio/gio.h>

typedef struct {
    char *scheme;
    GPtrArray *hosts; /* GNetworkAddress; port 0 where none is given */
    char *namespace_name, *table_name;
    char *table; /* as HBase spells it: without "default:" */
    GHashTable *parameters;
    GHashTable *from_site; /* more of them, which yield to those; may be NULL */
    char *text;            /* for messages: without the parameters */
    char *location; /* as typed, for files; they have no hosts, and their last name stands for the table's */
} Address;

Address *address_parse(const char *text, GError **error);
/* For a URL that has a path in the place of the table. The address's text leaves the path out. */
Address *address_parse_with_path(const char *text, char **out_path, GError **error);
/* `url` is an address without its table. */
char *address_join(const char *url, const char *table);
Address *address_with_table(const char *url, const char *table, GError **error);
Address *address_of_files(const char *location);
void address_free(Address *address);

/* Sets a parameter that the address does not give, unless `value` is NULL. */
void address_set_default(Address *address, const char *key, const char *value);

/* As HBase spells it: without "default:". */
char *table_name_spell(Span namespace_name, Span table_name);

/* HOST:PORT, as a URL spells it. */
char *address_place(GNetworkAddress *host, guint16 default_port);

/* NULL if it is not given. */
static inline const char *address_get(const Address *address, const char *key)
{
    const char *value = g_hash_table_lookup(address->parameters, key);
    return value != NULL || address->from_site == NULL ? value : g_hash_table_lookup(address->from_site, key);
}

/* The index in `choices` of a parameter's value, or -1 if it is not given. */
gboolean address_choice(const Address *address, const char *key, const char *const *choices, int *out_index,
                        GError **error);

gboolean address_check_parameters(const Address *address, const char *const *known, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Address, address_free)
