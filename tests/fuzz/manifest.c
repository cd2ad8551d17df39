#include "format/manifest.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    g_autoptr(Manifest) manifest = manifest_parse((Span){data, len}, NULL);
    if (manifest != NULL)
        json_decref(manifest_to_json(manifest));
    return 0;
}
