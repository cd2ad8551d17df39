#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    fuzz_text((Span){data, len}, "jsonl", FALSE);
    return 0;
}
