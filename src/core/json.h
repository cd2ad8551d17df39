/* jansson with GLib's habits. */
#pragma once

#include "core/span.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* -1 where there is no number. */
static inline double json_get_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : -1;
}

/* "" where there is no text. */
static inline const char *json_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

/* Text that may hold anything, as JSON that is safe to print. */
static inline json_t *json_printable(const char *text)
{
    g_autofree char *printable = text_printable(text);
    return json_string(printable);
}
