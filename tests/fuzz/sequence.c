#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    fuzz_file((Span){data, len}, (ReadSettings){.format = "seq"});
    return 0;
}
