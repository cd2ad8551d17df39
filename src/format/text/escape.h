/* Any bytes as one line of UTF-8 text, and back. Printable characters stand for themselves, and \xNN for the
 * backslash and every other byte. */
#pragma once

#include "core/batch.h"
#include "format/bytes.h"

void escape_append(GString *out, Span bytes);

/* Returns FALSE for a backslash that starts no \xNN. */
gboolean unescape_into(Batch *batch, Span text, Span *out_bytes);

/* Valid UTF-8 without a NUL. */
gboolean span_is_text(Span bytes);

static inline Span span_trim(Span text)
{
    while (text.len > 0 && g_ascii_isspace(text.data[text.len - 1]))
        text.len--;
    while (text.len > 0 && g_ascii_isspace(text.data[0]))
        text = (Span){text.data + 1, text.len - 1};
    return text;
}

/* The start of some text, for a message. */
char *span_excerpt(Span text);
