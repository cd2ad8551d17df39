/* This machine's files, and standard input. */
#include "format/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    STOP_CHECK_MS = 100,
    WRITE_BACK_BYTES = 8 << 20,
};

typedef struct {
    FileStore *store;
    char *path;
    int fd;
    gint64 written, written_back;
} Handle;

static gboolean fail_errno(const char *verb, const char *path, GError **error)
{
    int cause = errno;
    return fail(error, FERRY_ERROR_FAILED, "cannot %s %s: %s%s", verb, path, g_strerror(cause),
                cause == ENOSPC || cause == EDQUOT ? "; make room there, and run the same command again"
                                                   : "");
}

static gboolean local_stat(G_GNUC_UNUSED FileStore *store, const char *path, FileInfo *out_info,
                           GError **error)
{
    struct stat found;
    *out_info = (FileInfo){.kind = g_str_equal(path, STANDARD_INPUT) ? FILE_STREAM : FILE_MISSING};
    if (out_info->kind == FILE_STREAM)
        return TRUE;
    if (stat(path, &found) != 0)
        return errno == ENOENT || fail_errno("look at", path, error);
    if (S_ISREG(found.st_mode))
        *out_info = (FileInfo){FILE_PLAIN, found.st_size,
                               found.st_mtim.tv_sec * G_USEC_PER_SEC + found.st_mtim.tv_nsec / 1000};
    else
        out_info->kind = S_ISDIR(found.st_mode) ? FILE_FOLDER : FILE_STREAM;
    return TRUE;
}

static gboolean local_list(G_GNUC_UNUSED FileStore *store, const char *path, GPtrArray *names, GError **error)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return fail_errno("list", path, error);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder)) != NULL;) {
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    gboolean listed = errno == 0 || fail_errno("list", path, error);
    closedir(folder);
    return listed;
}

static Handle *handle_new(FileStore *store, const char *path, int fd)
{
    return g_memdup2(&(Handle){.store = store, .path = g_strdup(path), .fd = fd}, sizeof(Handle));
}

static void local_close(gpointer data)
{
    Handle *handle = data;
    close(handle->fd);
    g_free(handle->path);
    g_free(handle);
}

static gpointer local_open(FileStore *store, const char *path, gint64 offset, GError **error)
{
    int fd = g_str_equal(path, STANDARD_INPUT) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && (offset == 0 || lseek(fd, offset, SEEK_SET) >= 0))
        return handle_new(store, path, fd);
    fail_errno("read", path, error);
    if (fd >= 0)
        close(fd);
    return NULL;
}

static gssize local_read(gpointer data, guint8 *buffer, gsize len, GError **error)
{
    const Handle *handle = data;
    /* A silent pipe must not keep the job from stopping. */
    while (check_not_stopped(handle->store->stop, error)) {
        if (poll(&(struct pollfd){.fd = handle->fd, .events = POLLIN}, 1, STOP_CHECK_MS) <= 0)
            continue;
        gssize got = read(handle->fd, buffer, len);
        if (got >= 0)
            return got;
        if (errno != EINTR && errno != EAGAIN) {
            fail_errno("read", handle->path, error);
            break;
        }
    }
    return -1;
}

static gpointer local_create(FileStore *store, const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd >= 0)
        return handle_new(store, path, fd);
    fail_errno("create", path, error);
    return NULL;
}

static gboolean local_write(gpointer data, Span bytes, GError **error)
{
    Handle *handle = data;
    while (bytes.len > 0) {
        gssize put = write(handle->fd, bytes.data, bytes.len);
        if (put < 0 && errno != EINTR)
            return fail_errno("write", handle->path, error);
        put = MAX(put, 0);
        bytes = (Span){bytes.data + put, bytes.len - (gsize)put};
        handle->written += put;
    }
    /* Starts the disk early, so that little is left for `finish` to wait for. */
    if (!handle->store->is_scratch && handle->written - handle->written_back >= WRITE_BACK_BYTES) {
        sync_file_range(handle->fd, handle->written_back, 0, SYNC_FILE_RANGE_WRITE);
        handle->written_back = handle->written;
    }
    return TRUE;
}

static gboolean local_finish(gpointer data, GError **error)
{
    const Handle *handle = data;
    gboolean durable = handle->store->is_scratch || fsync(handle->fd) == 0 || errno == EINVAL ||
                       fail_errno("write", handle->path, error);
    local_close(data);
    return durable;
}

static gboolean local_rename(G_GNUC_UNUSED FileStore *store, const char *from, const char *to, GError **error)
{
    if (rename(from, to) != 0)
        return fail_errno("rename a file to", to, error);
    g_autofree char *folder = g_path_get_dirname(to);
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    return TRUE;
}

static gboolean local_remove(G_GNUC_UNUSED FileStore *store, const char *path, GError **error)
{
    return remove(path) == 0 || errno == ENOENT || fail_errno("remove", path, error);
}

static gboolean local_make_folder(G_GNUC_UNUSED FileStore *store, const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || fail_errno("create the folder", path, error);
}

gint64 local_room(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && disk.f_blocks > 0 ? (gint64)(disk.f_bavail * disk.f_frsize)
                                                            : G_MAXINT64;
}

static void local_free(FileStore *store)
{
    g_free(store);
}

FileStore *local_store_new(GCancellable *stop)
{
    const FileStore store = {
        .stop = stop,
        .origin = "",
        .stat = local_stat,
        .list = local_list,
        .open = local_open,
        .read = local_read,
        .close = local_close,
        .create = local_create,
        .write = local_write,
        .finish = local_finish,
        .abandon = local_close,
        .rename = local_rename,
        .remove = local_remove,
        .make_folder = local_make_folder,
        .free = local_free,
    };
    return g_memdup2(&store, sizeof store);
}
