#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (const Codec *codec = codecs; codec->class_name != NULL; codec++)
        codec->expand((Span){data, len}, g_string_truncate(out, 0), 1 << 20);
    return 0;
}
