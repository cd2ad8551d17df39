#include "core/text_file.h"

#include "core/error.h"
#include "core/span.h"
#include "core/units.h"

#include <errno.h>

char *text_file_read(const char *path, GError **error)
{
    return text_file_read_up_to(path, 1, error);
}

char *text_file_read_up_to(const char *path, int megabytes, GError **error)
{
    gsize most = (gsize)(megabytes * MIB);
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *data = g_malloc0(most + 1);
    gsize len = file != NULL ? fread(data, 1, most, file) : 0;
    if (file == NULL || ferror(file))
        ferry_set_error(error, FERRY_ERROR_USAGE, "%s", g_strerror(errno));
    else if (!feof(file))
        ferry_set_error(error, FERRY_ERROR_USAGE, "it is over %d MB, so it is not the file that is meant",
                        megabytes);
    else if (!g_utf8_validate_len(data, len, NULL))
        ferry_set_error(error, FERRY_ERROR_USAGE, "it is not UTF-8 text; save it as that");
    else
        return g_strdup(skip_byte_order_mark(data));
    return NULL;
}
