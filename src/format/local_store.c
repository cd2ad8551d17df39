/* This machine's files, and standard input. */
#include "format/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    STOP_CHECK_MS = 100,
    WRITE_BACK_BYTES = 8 << 20,
    OPEN_FOLDERS = 8,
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

/* The C library answers questions about users in a buffer that all threads share. */
G_LOCK_DEFINE_STATIC(accounts);

/* One that has no name goes by its number. */
static const char *account_name(guint id, gboolean is_group)
{
    static _Thread_local struct {
        guint id;
        const char *name;
    } last[2];
    if (last[is_group].name == NULL || last[is_group].id != id) {
        g_autofree char *number = g_strdup_printf("%u", id);
        G_LOCK(accounts);
        const struct group *group = is_group ? getgrgid(id) : NULL;
        const struct passwd *user = is_group ? NULL : getpwuid(id);
        last[is_group].name = g_intern_string(group != NULL  ? group->gr_name
                                              : user != NULL ? user->pw_name
                                                             : number);
        G_UNLOCK(accounts);
        last[is_group].id = id;
    }
    return last[is_group].name;
}

/* Leaves `id` as it is for no name. */
static gboolean find_account(const char *name, gboolean is_group, guint64 *id, GError **error)
{
    if (name == NULL)
        return TRUE;
    G_LOCK(accounts);
    const struct group *group = is_group ? getgrnam(name) : NULL;
    const struct passwd *user = is_group ? NULL : getpwnam(name);
    *id = group != NULL ? group->gr_gid : user != NULL ? user->pw_uid : *id;
    G_UNLOCK(accounts);
    return group != NULL || user != NULL || g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, id, NULL) ||
           fail(error, FERRY_ERROR_FAILED, "this machine has no %s '%s'; add it, or do not preserve it",
                is_group ? "group" : "user", name);
}

static gint64 to_ms(struct timespec time)
{
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static struct timespec from_ms(gint64 ms)
{
    return ms < 0 ? (struct timespec){0, UTIME_OMIT} : (struct timespec){ms / 1000, ms % 1000 * 1000000};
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
    out_info->kind = S_ISREG(found.st_mode) ? FILE_PLAIN : S_ISDIR(found.st_mode) ? FILE_FOLDER : FILE_STREAM;
    if (out_info->kind == FILE_PLAIN) {
        out_info->size = found.st_size;
        out_info->modified = found.st_mtim.tv_sec * G_USEC_PER_SEC + found.st_mtim.tv_nsec / 1000;
    }
    out_info->id = found.st_ino ^ (guint64)found.st_dev << 40;
    out_info->attributes = (FileAttributes){.owner = account_name(found.st_uid, FALSE),
                                            .group = account_name(found.st_gid, TRUE),
                                            .mode = found.st_mode & (S_ISVTX | ACCESSPERMS),
                                            .replication = -1,
                                            .block_size = -1,
                                            .modified_ms = to_ms(found.st_mtim),
                                            .accessed_ms = to_ms(found.st_atim)};
    return TRUE;
}

static gboolean add_entry(FileStore *store, const char *folder, const char *name, GArray *entries,
                          GError **error)
{
    if (g_str_equal(name, ".") || g_str_equal(name, ".."))
        return TRUE;
    g_autofree char *path = path_join(folder, name);
    FolderEntry entry = {.is_link = g_file_test(path, G_FILE_TEST_IS_SYMLINK)};
    if (!local_stat(store, path, &entry.info, entry.is_link ? NULL : error) && !entry.is_link)
        return FALSE;
    entry.name = g_strdup(name);
    g_array_append_val(entries, entry);
    return TRUE;
}

/* GDir would take a failed read for the folder's end. */
static gboolean local_list_entries(FileStore *store, const char *path, GArray *entries, GError **error)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return fail_errno("list", path, error);
    gboolean listed = TRUE;
    for (const struct dirent *found; listed && (errno = 0, found = readdir(folder)) != NULL;)
        listed = add_entry(store, path, found->d_name, entries, error);
    listed = listed && (errno == 0 || fail_errno("list", path, error));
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

static gpointer open_to_write(FileStore *store, const char *path, int flags, gint64 mode, GError **error)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, mode >= 0 ? (mode_t)mode | S_IRUSR : DEFFILEMODE);
    if (fd >= 0)
        return handle_new(store, path, fd);
    fail_errno(flags & O_CREAT ? "create" : "write", path, error);
    return NULL;
}

static gpointer local_create(FileStore *store, const char *path, GError **error)
{
    return open_to_write(store, path, O_CREAT | O_TRUNC, -1, error);
}

static gpointer local_create_like(FileStore *store, const char *path, const FileAttributes *like,
                                  GError **error)
{
    return open_to_write(store, path, O_CREAT | O_TRUNC, like->mode, error);
}

static gpointer local_append(FileStore *store, const char *path, G_GNUC_UNUSED gint64 size, GError **error)
{
    return open_to_write(store, path, O_APPEND, -1, error);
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

static int remove_visited(const char *path, G_GNUC_UNUSED const struct stat *found, G_GNUC_UNUSED int type,
                          G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static gboolean local_remove_tree(G_GNUC_UNUSED FileStore *store, const char *path, GError **error)
{
    return nftw(path, remove_visited, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 ||
           errno == ENOENT || fail_errno("remove", path, error);
}

static gboolean local_set_attributes(G_GNUC_UNUSED FileStore *store, const char *path,
                                     const FileAttributes *to, GError **error)
{
    const struct timespec times[] = {from_ms(to->accessed_ms), from_ms(to->modified_ms)};
    guint64 owner = (uid_t)-1, group = (gid_t)-1;
    if (!find_account(to->owner, FALSE, &owner, error) || !find_account(to->group, TRUE, &group, error))
        return FALSE;
    return (utimensat(AT_FDCWD, path, times, 0) == 0 &&
            (to->mode < 0 || chmod(path, (mode_t)to->mode) == 0) &&
            ((to->owner == NULL && to->group == NULL) || chown(path, (uid_t)owner, (gid_t)group) == 0)) ||
           fail_errno("set the attributes of", path, error);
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
        .list_entries = local_list_entries,
        .create_like = local_create_like,
        .append = local_append,
        .set_attributes = local_set_attributes,
        .remove_tree = local_remove_tree,
        .free = local_free,
    };
    return g_memdup2(&store, sizeof store);
}
