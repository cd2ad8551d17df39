/* How WebHDFS spells a file's attributes: as JSON in replies, and as operations that set them. */
#pragma once

#include "format/store.h"

gboolean webhdfs_parse_status(json_t *status, FileInfo *out_info);

char *webhdfs_creation(const FileAttributes *like);
GPtrArray *webhdfs_attribute_changes(const FileAttributes *to);
/* From the reply to GETXATTRS. */
GPtrArray *webhdfs_xattr_changes(const json_t *reply);
/* From the reply to GETACLSTATUS. */
GPtrArray *webhdfs_acl_changes(const json_t *reply);
