/* Reads an HFile of version 3 from start to end, and checks what a region server would take on trust: the
 * checksums, the cells' order, their family and their number. Errors name the file and the offset. */
#pragma once

#include "core/keyvalue.h"
#include "format/hfile/style.h"
#include "format/reader.h"

typedef struct HFileReader HFileReader;

typedef struct {
    gint64 size, cells;
    gint64 sequence_id; /* of a store file; otherwise 0 */
    HFileStyle style;
    char encoding[16];
    Span family, last_row; /* empty in a file without cells */
} HFileFacts;

/* Whether these, a file's first bytes, are an HFile's. */
gboolean hfile_recognise(Span head);

/* Borrows the file, which has `size` bytes. */
HFileReader *hfile_reader_open(FileReader *file, gint64 size, GError **error);
void hfile_reader_free(HFileReader *reader);

const HFileFacts *hfile_reader_facts(const HFileReader *reader);

/* Gives a cell that is valid until the next call, or NULL at the end. Of cells with one key, a flush writes
 * the latest first, and only that one is given. */
gboolean hfile_reader_next(HFileReader *reader, const Cell **out_cell, GError **error);

/* There the file may be moved to any other such place, after which the cells are no longer counted. */
gboolean hfile_reader_is_between_blocks(const HFileReader *reader);

/* What the last cell's tags hold besides a TTL. */
TagFindings hfile_reader_tags(const HFileReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HFileReader, hfile_reader_free)
