/* --fields, --row-key and a file, each after a line end. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len)
{
    g_autofree char *text = g_strndup((const char *)data, len);
    g_auto(GStrv) options = g_strsplit(text, "\n", 3);
    if (g_strv_length(options) == 3)
        fuzz_file(span_of_text(options[2]),
                  (ReadSettings){.format = "csv", .fields = options[0], .row_key = options[1]});
    return 0;
}
