/* How the named fields of a record become a row: the same for delimited text and for JSON. */
#pragma once

#include "format/format.h"
#include "format/text/value_type.h"

typedef enum {
    ROLE_COLUMN,
    ROLE_ROW_KEY,
    ROLE_TIMESTAMP,
    ROLE_TTL,
    ROLE_UNSTORED,
    ROLE_NAMELESS, /* which must be empty */
} Role;

/* Where a name comes from decides what it means without a family. */
typedef enum {
    NAMED_BY_OPTION,
    NAMED_BY_HEADER,
    NAMED_BY_JSON,
} Naming;

typedef struct {
    Span name, family, qualifier;
    Role role;
    const ValueType *type; /* NULL for text */
    Span text;
    gboolean is_null;
} Field;

typedef struct Layout Layout;

/* Borrows the settings. */
Layout *layout_new(const ReadSettings *settings, GError **error);
void layout_free(Layout *layout);

/* Fills in a field that has its name. */
gboolean layout_define(Layout *layout, Field *field, Naming naming, GError **error);

/* For fields that every record has: refuses those that could not make a row. */
gboolean layout_check_fields(const Layout *layout, const Field *fields, gsize count, GError **error);

/* Refuses a --type that no field so far has taken. */
gboolean layout_check_types(const Layout *layout, GError **error);

/* Appends a record's cells, which point into its fields. A bad record adds none. */
gboolean layout_add_record(const Layout *layout, const Field *fields, gsize count, Batch *batch,
                           GError **flaw);

const Field *fields_find_role(const Field *fields, gsize count, Role role);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)
