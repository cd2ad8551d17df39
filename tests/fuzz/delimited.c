#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    fuzz_text((Span){data, len}, "csv", TRUE);
    fuzz_text((Span){data, len}, "tsv", TRUE);
    return 0;
}
