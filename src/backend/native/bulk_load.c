#include "backend/native/bulk_load.pb-c.h"
#include "backend/native/calls.h"
#include "core/keyvalue.h"

#include <sys/stat.h>
#include <unistd.h>

/* A server is silent while it flushes the region and copies the files. */
#define LOAD_PATIENCE 10
#define LOCAL_SCHEME "file:"

static const Location *locate(Session *session, Span row, GError **error)
{
    return session_load_map(session, FALSE, error) ? session_locate(session, row, error) : NULL;
}

static gconstpointer call(Session *session, const Location *region, const char *service, const char *method,
                          gconstpointer request, const ProtobufCMessageDescriptor *reply, GError **error)
{
    return session_call(session, &region->server, &(Call){service, method, request, reply, {0}}, error);
}

/* The token names a folder in which the server handles the files. HBase 1 does without. */
static gboolean prepare(Session *session, const Location *region, char **out_token, GError **error)
{
    Hb__TableName table = session_table_name(session);
    Hb__RegionName name = location_name(region);
    Hb__PrepareLoad request = HB__PREPARE_LOAD__INIT;
    request.table = &table;
    request.region = &name;
    GError *failure = NULL;
    const Hb__Prepared *reply = call(session, region, CLIENT_SERVICE, "PrepareBulkLoad", &request,
                                     &hb__prepared__descriptor, &failure);
    *out_token = reply != NULL ? g_strdup(reply->token) : NULL;
    if (error_is(failure, FERRY_ERROR_UNSUPPORTED))
        g_clear_error(&failure);
    if (failure != NULL)
        g_propagate_error(error, failure);
    return failure == NULL;
}

/* Any online region can do this, and after a failure the load's own may have gone. */
static void clean_up(Session *session, Span row, char *token)
{
    const Location *region = locate(session, row, NULL);
    if (region == NULL)
        return;
    Hb__RegionName name = location_name(region);
    Hb__CleanUpLoad request = HB__CLEAN_UP_LOAD__INIT;
    request.token = token;
    request.region = &name;
    call(session, region, CLIENT_SERVICE, "CleanupBulkLoad", &request, &hb__empty__descriptor, NULL);
}

/* A server on a plain disk copies a file into the token's folder, and from there into the region. It spares
 * itself the first copy for a file that is there already, as a hard link is at no cost. Gives the link's name
 * for the server, or NULL where that folder is not on the file's own disk. */
static char *link_into_folder(const char *token, const FileToLoad *file)
{
    struct stat found;
    if (file->local_path == NULL || !g_str_has_prefix(token, LOCAL_SCHEME "/") ||
        stat(token + strlen(LOCAL_SCHEME), &found) != 0 || !(found.st_mode & S_IWOTH))
        return NULL;
    g_autofree char *name = g_path_get_basename(file->local_path);
    g_autofree char *folder = g_strdup_printf("%s/%.*s", token, (int)file->family.len, file->family.data);
    g_autofree char *linked = g_strconcat(folder, "/", name, NULL);
    /* The server, which may be another user, empties the folder. */
    return mkdir(folder + strlen(LOCAL_SCHEME), ACCESSPERMS) == 0 &&
                   chmod(folder + strlen(LOCAL_SCHEME), ACCESSPERMS) == 0 &&
                   link(file->local_path, linked + strlen(LOCAL_SCHEME)) == 0
               ? g_steal_pointer(&linked)
               : NULL;
}

static void remove_link(gpointer linked)
{
    unlink((char *)linked + strlen(LOCAL_SCHEME));
    g_free(linked);
}

gboolean native_load_files(Connection *connection, const BulkLoad *load, gboolean *out_loaded, GError **error)
{
    Session *session = (Session *)connection;
    const Location *region = locate(session, load->row, error);
    g_autofree char *token = NULL;
    if (region == NULL || !prepare(session, region, &token, error))
        return FALSE;
    if (token == NULL && load->keeps_files)
        return fail(error, FERRY_ERROR_REFUSED,
                    "HBase 1 takes the files that it loads; if it may, add --move");

    g_autofree Hb__FamilyFile *files = g_new(Hb__FamilyFile, load->count);
    g_autofree Hb__FamilyFile **pointers = g_new(Hb__FamilyFile *, load->count);
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(remove_link);
    for (gsize i = 0; i < load->count; i++) {
        char *linked = token != NULL && !load->keeps_files ? link_into_folder(token, &load->files[i]) : NULL;
        if (linked != NULL)
            g_ptr_array_add(links, linked);
        hb__family_file__init(pointers[i] = &files[i]);
        files[i].family = wire_bytes(load->files[i].family);
        files[i].path = linked != NULL ? linked : (char *)load->files[i].path;
    }
    Hb__RegionName name = location_name(region);
    Hb__LoadFiles request = HB__LOAD_FILES__INIT;
    request.region = &name;
    request.files = pointers;
    request.n_files = load->count;
    request.token = token;
    request.has_copies = request.copies = load->keeps_files;
    connection->timeout *= LOAD_PATIENCE;
    const Hb__Loaded *reply =
        call(session, region, CLIENT_SERVICE, "BulkLoadHFile", &request, &hb__loaded__descriptor, error);
    connection->timeout /= LOAD_PATIENCE;
    *out_loaded = reply != NULL && reply->loaded;
    /* A server that has moved a file into that folder does not always move it back. */
    if (token != NULL && (*out_loaded || !load->is_only_copy))
        clean_up(session, load->row, token);
    return reply != NULL;
}

gboolean native_count_files(Connection *connection, Span row, Span family, gboolean asks_to_compact,
                            StoreListing *out_listing, GError **error)
{
    Session *session = (Session *)connection;
    const Location *region = locate(session, row, error);
    if (region == NULL)
        return FALSE;
    Hb__RegionName name = location_name(region);
    Hb__ListFiles request = HB__LIST_FILES__INIT;
    Hb__Compact compact = HB__COMPACT__INIT;
    request.region = compact.region = &name;
    request.family = compact.family = wire_bytes(family);
    const Hb__FileList *reply =
        call(session, region, "AdminService", "GetStoreFile", &request, &hb__file_list__descriptor, error);
    if (reply == NULL)
        return FALSE;
    *out_listing = (StoreListing){.count = reply->n_files};
    for (gsize i = 0; i < reply->n_files; i++)
        out_listing->last_load = MAX(out_listing->last_load, sequence_id_in_name(reply->files[i]));
    /* A server that turns this down still compacts in its own time. */
    if (asks_to_compact)
        call(session, region, "AdminService", "CompactRegion", &compact, &hb__empty__descriptor, NULL);
    return TRUE;
}
