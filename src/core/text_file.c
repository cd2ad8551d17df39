#include "core/text_file.h"

#include "core/error.h"
#include "core/span.h"
#include "core/units.h"

#include <errno.h>

#define LARGEST_FILE MIB

char *text_file_read(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *data = g_malloc0(LARGEST_FILE + 1);
    gsize len = file != NULL ? fread(data, 1, LARGEST_FILE, file) : 0;
    if (file == NULL || ferror(file))
        ferry_set_error(error, FERRY_ERROR_USAGE, "%s", g_strerror(errno));
    else if (!feof(file))
        ferry_set_error(error, FERRY_ERROR_USAGE, "it is over 1 MB, so it is not the file that is meant");
    else if (!g_utf8_validate_len(data, len, NULL))
        ferry_set_error(error, FERRY_ERROR_USAGE, "it is not UTF-8 text; save it as that");
    else
        return g_strdup(skip_byte_order_mark(data));
    return NULL;
}
