/* Definitions and keys in JSON, with bytes escaped as in HBase's shell. What is not of that form reads as
 * NULL or FALSE. */
#pragma once

#include "core/json.h"
#include "core/schema.h"

json_t *json_of_span(Span bytes);
json_t *json_of_bytes(GBytes *bytes);
GBytes *bytes_of_json(const json_t *value);
char *unescape_text(const char *escaped);
json_t *schema_to_json(const Schema *schema);
gboolean schema_of_json(const json_t *object, Schema *schema);

/* `keys` holds GBytes. */
json_t *json_of_keys(const GPtrArray *keys);
gboolean keys_of_json(const json_t *list, GPtrArray *keys);
