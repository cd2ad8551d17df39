/* One row of an HBase table, modelled the slow and obvious way, with none of the product's code. */
#pragma once

#include "core/batch.h"
#include "core/schema.h"

#define MODEL_FAMILY "f"

enum {
    MODEL_COLUMNS = 3, /* the first has the empty qualifier, among which family markers sort */
};

typedef struct {
    int column;
    gint64 timestamp;
    CellType type;
    int value;
    gboolean flushed;
} Entry;

typedef struct {
    GArray *entries; /* oldest write first */
    gint64 versions, ttl_ms;
} Model;

Model model_new(gint64 versions, gint64 ttl_ms);
void model_clear(Model *model);
Schema *model_schema(const Model *model);

void model_write(Model *model, Entry entry);

/* Drops what the memstore's own markers and versions hide, and keeps the markers. */
void model_flush(Model *model, gint64 now);

/* Drops all that the flushed cells hide among themselves, markers too. It does not see the memstore. */
void model_compact(Model *model, gint64 now);

GArray *model_visible(const Model *model, gint64 now);
gboolean entries_contain(const GArray *entries, Entry put);

/* As a read returns them: in order, and not yet judged or fingerprinted. */
Batch *model_read(const Model *model, gboolean raw, gint64 now);
Entry entry_of(const Cell *cell);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Model, model_clear)
