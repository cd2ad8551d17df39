/* What the libFuzzer targets share. Each .c file here is one. */
#pragma once

#include "format/format.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const guint8 *data, size_t len);

static inline gboolean pass_over_bad_line(G_GNUC_UNUSED const BadLine *line, G_GNUC_UNUSED gpointer data,
                                          G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

/* Reads the bytes as a file to their end or first error, and touches every byte of every cell. */
static inline void fuzz_file(Span bytes, ReadSettings settings)
{
    g_autoptr(GCancellable) stop = g_cancellable_new();
    g_autoptr(FileStore) store = local_store_new(stop);
    g_autoptr(GPtrArray) no_types = g_ptr_array_new();
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GError) error = NULL;
    int fd = memfd_create("input", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_assert_true(write(fd, bytes.data, bytes.len) == (gssize)bytes.len);
    settings.types = settings.types != NULL ? settings.types : no_types;

    g_auto(CellFile) file = {.reader = {.store = store, .path = path},
                             .info = {FILE_PLAIN, (gint64)bytes.len, 0},
                             .settings = &settings,
                             .take_bad_line = pass_over_bad_line};
    gboolean going = cell_file_open(&file, &error);
    while (going && (going = cell_file_read(&file, batch, &error)) && batch->cells.len > 0)
        cells_fingerprint(batch->cells);
    g_assert_true(going == (error == NULL));
    close(fd);
}

/* Options of every kind, for the text formats. */
static inline void fuzz_text(Span bytes, const char *format, gboolean header)
{
    static const char *const typings[] = {"a=int", "b=double", "c=base64", "d=hex", "e=boolean"};
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    for (gsize i = 0; i < G_N_ELEMENTS(typings); i++)
        g_ptr_array_add(types, (gpointer)typings[i]);
    ReadSettings settings = {.format = (char *)format};
    fuzz_file(bytes, settings);
    settings.family = "f";
    settings.row_key = "{a:05}_{b}";
    settings.header = header;
    fuzz_file(bytes, settings);
    settings.types = types;
    settings.encoding = "GBK";
    settings.lenient = TRUE;
    settings.fields = header ? "a,b,c,d,e,HBASE_TS_KEY,HBASE_CELL_TTL" : NULL;
    fuzz_file(bytes, settings);
}
