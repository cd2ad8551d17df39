#include "format/webhdfs/attributes.h"

enum {
    /* Left to itself, Hadoop 2 makes files executable. */
    USUAL_MODE = 0644,
    MODE_BITS = 01777,
};

static gint64 get_count(const json_t *status, const char *key)
{
    gint64 count = json_integer_value(json_object_get(status, key));
    return count > 0 ? count : -1;
}

static gint64 get_mode(const json_t *status)
{
    const char *octal = json_get_text(status, "permission");
    return *octal != '\0' ? g_ascii_strtoll(octal, NULL, 8) & MODE_BITS : -1;
}

gboolean webhdfs_parse_status(json_t *status, FileInfo *out_info)
{
    const char *type;
    json_int_t size, modified;
    if (json_unpack(status, "{s:s,s:I,s:I}", "type", &type, "length", &size, "modificationTime", &modified) !=
            0 ||
        size < 0)
        return FALSE;
    gboolean is_folder = g_str_equal(type, "DIRECTORY");
    /* Such a file claims one replica, and a plain copy with only one would not outlast a disk. */
    gboolean is_erasure_coded = json_is_true(json_object_get(status, "ecBit"));
    *out_info = (FileInfo){
        .kind = is_folder ? FILE_FOLDER : FILE_PLAIN,
        .size = is_folder ? 0 : size,
        .modified = is_folder ? 0 : modified,
        .id = (guint64)json_integer_value(json_object_get(status, "fileId")),
        .attributes = {.owner = g_intern_string(json_string_value(json_object_get(status, "owner"))),
                       .group = g_intern_string(json_string_value(json_object_get(status, "group"))),
                       .mode = get_mode(status),
                       .replication = is_erasure_coded ? -1 : get_count(status, "replication"),
                       .block_size = get_count(status, "blockSize"),
                       .modified_ms = modified,
                       .accessed_ms = get_count(status, "accessTime")},
    };
    return TRUE;
}

static void add_text(GString *operation, const char *name, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_printf(operation, "&%s=", name);
    g_string_append_uri_escaped(operation, value, NULL, FALSE);
}

static void add_count(GString *operation, const char *name, gint64 value)
{
    if (value >= 0)
        g_string_append_printf(operation, "&%s=%" G_GINT64_FORMAT, name, value);
}

char *webhdfs_creation(const FileAttributes *like)
{
    GString *operation = g_string_new(NULL);
    /* Its writer must be able to read it back. */
    g_string_printf(operation, "CREATE&overwrite=true&permission=%o",
                    like->mode >= 0 ? (guint)like->mode | 0600 : USUAL_MODE);
    add_count(operation, "replication", like->replication);
    add_count(operation, "blocksize", like->block_size);
    return g_string_free(operation, FALSE);
}

GPtrArray *webhdfs_attribute_changes(const FileAttributes *to)
{
    GPtrArray *operations = g_ptr_array_new_with_free_func(g_free);
    if (to->replication >= 0)
        g_ptr_array_add(operations,
                        g_strdup_printf("SETREPLICATION&replication=%" G_GINT64_FORMAT, to->replication));
    if (to->modified_ms >= 0) {
        GString *times = g_string_new("SETTIMES");
        add_count(times, "modificationtime", to->modified_ms);
        add_count(times, "accesstime", to->accessed_ms);
        g_ptr_array_add(operations, g_string_free(times, FALSE));
    }
    if (to->mode >= 0)
        g_ptr_array_add(operations, g_strdup_printf("SETPERMISSION&permission=%o", (guint)to->mode));
    if (to->owner != NULL || to->group != NULL) {
        GString *owner = g_string_new("SETOWNER");
        add_text(owner, "owner", to->owner);
        add_text(owner, "group", to->group);
        g_ptr_array_add(operations, g_string_free(owner, FALSE));
    }
    return operations;
}

GPtrArray *webhdfs_xattr_changes(const json_t *reply)
{
    const json_t *xattrs = json_object_get(reply, "XAttrs");
    GPtrArray *operations = g_ptr_array_new_with_free_func(g_free);
    for (gsize i = 0; i < json_array_size(xattrs); i++) {
        const json_t *xattr = json_array_get(xattrs, i);
        GString *operation = g_string_new("SETXATTR&flag=CREATE,REPLACE");
        add_text(operation, "xattr.name", json_get_text(xattr, "name"));
        add_text(operation, "xattr.value", json_string_value(json_object_get(xattr, "value")));
        g_ptr_array_add(operations, g_string_free(operation, FALSE));
    }
    return operations;
}

static void add_acl_entry(GString *entries, const char *whose, guint64 bits)
{
    g_string_append_printf(entries, "%s::%c%c%c,", whose, bits & 4 ? 'r' : '-', bits & 2 ? 'w' : '-',
                           bits & 1 ? 'x' : '-');
}

/* The reply leaves out the three entries that the mode holds. Beside others, the mode's middle is their mask.
 */
GPtrArray *webhdfs_acl_changes(const json_t *reply)
{
    const json_t *status = json_object_get(reply, "AclStatus"), *listed = json_object_get(status, "entries");
    guint64 mode = g_ascii_strtoull(json_get_text(status, "permission"), NULL, 8);
    g_autoptr(GString) entries = g_string_new(NULL);
    gboolean has_mask = FALSE;
    for (gsize i = 0; i < json_array_size(listed); i++) {
        const char *entry = json_string_value(json_array_get(listed, i));
        has_mask |= entry != NULL && !g_str_has_prefix(entry, "default:");
        g_string_append_printf(entries, "%s,", entry != NULL ? entry : "");
    }
    add_acl_entry(entries, "user", mode >> 6);
    add_acl_entry(entries, has_mask ? "mask" : "group", mode >> 3);
    add_acl_entry(entries, "other", mode);

    GPtrArray *operations = g_ptr_array_new_with_free_func(g_free);
    GString *setting = g_string_new("SETACL");
    add_text(setting, "aclspec", g_string_truncate(entries, entries->len - 1)->str);
    /* Setting alone would leave the default entries that a folder has inherited. */
    g_ptr_array_add(operations, g_strdup("REMOVEDEFAULTACL"));
    g_ptr_array_add(operations, g_string_free(setting, FALSE));
    return operations;
}
