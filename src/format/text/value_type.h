/* From text to the bytes that Bytes.toBytes() gives in Java. */
#pragma once

#include "core/batch.h"

typedef struct {
    const char *name;
    /* Returns FALSE for text that is no such value. NULL keeps the text. */
    gboolean (*convert)(Span text, Batch *batch, Span *out_bytes);
} ValueType;

const ValueType *value_type_named(const char *name, GError **error);

/* A whole number, in which spaces around it and a fraction of zeros are allowed. */
gboolean parse_whole_number(Span text, gint64 *out_number);
