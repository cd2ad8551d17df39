/* A table's definition and its regions, as any back end reports them. */
#pragma once

#include "core/key_range.h"

#define PHOENIX_PACKAGE "org.apache.phoenix"

/* How much of a column a family keeps. */
typedef struct {
    gint64 versions, min_versions;
    gint64 ttl_ms;           /* 0 for ever */
    gboolean by_write_order; /* NEW_VERSION_BEHAVIOR: timestamps do not tell what a marker hides */
} Retention;

typedef struct {
    GBytes *name;
    GHashTable *attributes, *configuration; /* text to text */
    Retention retention;                    /* follows the attributes */
} Family;

typedef struct {
    GPtrArray *families;
    GHashTable *attributes; /* text to text */
    gboolean hides_min_versions;
} Schema;

typedef struct {
    KeyRange range;
    char *host;
    guint16 port;
    gint64 start_code; /* tells one run of a region server from any other; 0 if unknown */
    gint64 id;         /* when the region was made; 0 if unknown */
} Region;

Schema *schema_new(void);
Schema *schema_ref(Schema *schema);
void schema_unref(Schema *schema);
Family *schema_add_family(Schema *schema, Span name);
Family *schema_find_family(const Schema *schema, Span name);

/* An unknown family keeps everything. */
Retention schema_retention(const Schema *schema, Span family);

void family_set(Family *family, const char *attribute, const char *value);

/* An encryption key is wrapped in its cluster's own. Without it another cluster makes a new one. */
void schema_drop_keys(Schema *schema);

gboolean schema_has_phoenix(const Schema *schema);

/* Whether its TTL removes cells that the other keeps, be it only by MIN_VERSIONS. */
static inline gboolean retention_expires_sooner(const Retention *retention, const Retention *other)
{
    return retention->ttl_ms > 0 && (other->ttl_ms == 0 || retention->ttl_ms < other->ttl_ms ||
                                     retention->min_versions < other->min_versions);
}

/* Whether a cell with `newer` live versions above it is past its TTL. */
static inline gboolean retention_expired(const Retention *retention, gint64 timestamp, gint64 newer,
                                         gint64 now)
{
    return retention->ttl_ms > 0 && timestamp < now - retention->ttl_ms && newer >= retention->min_versions;
}

/* A GArray of Region that clears its elements. */
GArray *regions_new(void);
void regions_sort(GArray *regions);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schema, schema_unref)
