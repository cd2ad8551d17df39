/* The text that `export` writes: one cell a line, with its bytes escaped. */
#pragma once

#include "format/format.h"

enum {
    CELL_LIST_ROW,
    CELL_LIST_FAMILY,
    CELL_LIST_QUALIFIER,
    CELL_LIST_TIMESTAMP,
    CELL_LIST_TYPE,
    CELL_LIST_VALUE,
    CELL_LIST_PARTS,
};

extern const char *const cell_list_names[CELL_LIST_PARTS];

/* Whether the options leave it to the file to say what its fields are. */
static inline gboolean cell_list_is_expected(const ReadSettings *settings)
{
    return settings->fields == NULL && settings->family == NULL && settings->row_key == NULL &&
           settings->types->len == 0;
}

gboolean cell_list_add(const Span parts[CELL_LIST_PARTS], Batch *batch, GError **flaw);

/* Whether the cell's line is sure to be within the limit of those that are read. */
gboolean cell_list_fits(const Cell *cell);

/* For the text formats' function tables. */
gpointer cell_list_begin_tsv(const WriteSettings *settings, const Family *family, GString *out);
gpointer cell_list_begin_csv(const WriteSettings *settings, const Family *family, GString *out);
gpointer cell_list_begin_jsonl(const WriteSettings *settings, const Family *family, GString *out);
void cell_list_encode(gpointer encoder, Cells cells, GString *out);
void cell_list_end(gpointer encoder, GString *out);
gboolean cell_list_check(const WriteSettings *settings, GError **error);
