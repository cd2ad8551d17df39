#include "format/hfile/block.h"
#include "format/hfile/cells.h"
#include "fuzz.h"

/* Checksums keep most changes to a file from its cells, so those are decoded on their own too. */
static void fuzz_block(Span raw, guint kind)
{
    BlockCells cells;
    Cell cell;
    block_cells_init(&cells);
    cells.has_tags = (kind & 1) != 0;
    cells.shares_tags = (kind & 2) != 0;
    cells.has_sequence_ids = (kind & 4) != 0;
    gboolean going = block_cells_begin(&cells, raw, (kind & 8) != 0);
    while (going && block_cells_remain(&cells) && (going = block_cells_next(&cells, &cell)))
        cells_fingerprint((Cells){&cell, 1});
    block_cells_clear(&cells);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    Span bytes = {data, len};
    fuzz_file(bytes, (ReadSettings){.format = "hfile"});
    if (take_span(&bytes, BLOCK_HEADER_BYTES, &(Span){0})) {
        for (guint kind = 0; kind < 16; kind++)
            fuzz_block(bytes, kind);
    }
    return 0;
}
