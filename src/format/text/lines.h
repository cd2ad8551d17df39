/* The lines of a text file in UTF-8, whatever its compression, encoding and line ends. */
#pragma once

#include "format/format.h"
#include "format/text/escape.h"

#define LINE_MOST_BYTES ((gsize)64 << 20)

/* A reader of what a GConverter makes of another's bytes. */
typedef struct {
    FileReader reader;
    FileReader *from;
    GConverter *converter;
    const char *advice;
    gboolean finished;
} Stage;

typedef struct {
    CellFile *file;
    gint64 number; /* of the last line that was given */
    /* private */
    Stage unzipped, decoded;
    FileReader *text;
    gboolean any_bytes;
    char line_end;
} Lines;

gboolean lines_open(Lines *lines, CellFile *file, GError **error);
void lines_clear(Lines *lines);

/* Gives a line without its end, which lasts until the next call. Its data is NULL after the last. */
gboolean lines_next(Lines *lines, Span *out_line, GError **error);

/* Fails with the reason why a record is bad, unless it is text. */
gboolean lines_check_text(const Lines *lines, Span record, GError **flaw);

/* Hands a bad record on. Returns whether to read on. */
gboolean lines_reject(const Lines *lines, gint64 number, Span record, const GError *flaw, GError **error);

/* Names the file and the line in an error that is set already. Returns FALSE. */
gboolean lines_name_place(const Lines *lines, gint64 number, GError **error);
