/* Descriptors, regions and table creation. */
#include "backend/thrift/calls.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HTTableDescriptor, g_object_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HTTableName, g_object_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HTNamespaceDescriptor, g_object_unref)

gboolean thrift_cluster_id(Connection *connection, char **out_id, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GError) failure = NULL;
    g_autofree char *id = NULL;
    h_t_h_base_service_if_get_cluster_id(session->client, &id, &session->failure);
    if (!session_finish(session, &failure) && !error_is(failure, FERRY_ERROR_UNSUPPORTED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    *out_id = g_strdup(id != NULL ? id : "");
    return TRUE;
}

/* No call tells it, but each release has added some. */
gboolean thrift_version(Connection *connection, char **out_version, GError **error)
{
    g_autofree char *id = NULL;
    if (!thrift_cluster_id(connection, &id, error))
        return FALSE;
    if (connection->endpoint->dialect & DIALECT_OLD)
        *out_version = g_strdup(borrows_schema(connection) ? "before 2.2" : "before 2.3");
    else
        *out_version = g_strdup(*id != '\0' ? "2.4 or later" : "1.7, 2.3 or 2.4");
    return TRUE;
}

static HTTableName *name_table(HTTableName *name, const char *namespace_name, const char *table_name)
{
    SET_OPTIONAL(name, ns, thrift_bytes(span_of_text(namespace_name)));
    name->qualifier = thrift_bytes(span_of_text(table_name));
    return name;
}

static char *text_of(const GByteArray *bytes)
{
    return bytes->len > 0 ? g_strndup((const char *)bytes->data, bytes->len) : g_strdup("");
}

static Schema *schema_of(const HTTableDescriptor *descriptor)
{
    Schema *schema = schema_new();
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, descriptor->attributes);
         g_hash_table_iter_next(&entries, &key, &value);)
        g_hash_table_insert(schema->attributes, g_strdup(key), text_of(value));

    for (guint i = 0; i < descriptor->columns->len; i++) {
        const HTColumnFamilyDescriptor *wire = descriptor->columns->pdata[i];
        Family *family = schema_add_family(schema, span_of_thrift_bytes(wire->name));
        for (g_hash_table_iter_init(&entries, wire->attributes);
             g_hash_table_iter_next(&entries, &key, &value);) {
            g_autofree char *text = text_of(value);
            family_set(family, key, text);
        }
        for (g_hash_table_iter_init(&entries, wire->configuration);
             g_hash_table_iter_next(&entries, &key, &value);)
            g_hash_table_insert(family->configuration, g_strdup(key), g_strdup(value != NULL ? value : ""));
    }
    return schema;
}

static gboolean ask_if_table_exists(Session *session, const char *namespace_name, const char *table_name,
                                    gboolean *out_exists, GError **error)
{
    g_autoptr(HTTableName) name =
        name_table(g_object_new(H_TYPE_T_TABLE_NAME, NULL), namespace_name, table_name);
    h_t_h_base_service_if_table_exists(session->client, out_exists, name, &session->complaint,
                                       &session->failure);
    return session_finish(session, error);
}

gboolean thrift2_can_describe(Session *session)
{
    const Address *address = session->connection.endpoint->address;
    g_autoptr(GError) failure = NULL;
    return ask_if_table_exists(session, address->namespace_name, address->table_name, &(gboolean){FALSE},
                               &failure) ||
           !error_is(failure, FERRY_ERROR_UNSUPPORTED);
}

typedef Connection Lender;

static void lender_close(Lender *lender)
{
    lender->endpoint->backend->disconnect(lender);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lender, lender_close)

static Lender *lender_open(const Connection *borrower, GError **error)
{
    const Endpoint *lender = &((const ThriftDetail *)borrower->endpoint->detail)->lender;
    return lender->backend->connect(lender, ((const Session *)borrower)->turn, error);
}

gboolean thrift2_list_tables(Connection *connection, GPtrArray *names, GError **error)
{
    if (borrows_schema(connection)) {
        g_autoptr(Lender) lender = lender_open(connection, error);
        return lender != NULL && lender->endpoint->backend->list_tables(lender, names, error);
    }
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_object_unref);
    h_t_h_base_service_if_get_table_names_by_pattern(session->client, &tables, ".*", FALSE,
                                                     &session->complaint, &session->failure);
    if (!session_finish(session, error))
        return FALSE;
    for (guint i = 0; i < tables->len; i++) {
        const HTTableName *table = tables->pdata[i];
        g_ptr_array_add(
            names, table_name_spell(span_of_thrift_bytes(table->ns), span_of_thrift_bytes(table->qualifier)));
    }
    return TRUE;
}

gboolean thrift2_describe(Connection *connection, Schema **out_schema, GError **error)
{
    if (borrows_schema(connection)) {
        g_autoptr(Lender) lender = lender_open(connection, error);
        return lender != NULL && lender->endpoint->backend->describe(lender, out_schema, error);
    }
    Session *session = (Session *)connection;
    const Address *address = connection->endpoint->address;
    g_autoptr(HTTableName) name =
        name_table(g_object_new(H_TYPE_T_TABLE_NAME, NULL), address->namespace_name, address->table_name);
    g_autoptr(HTTableDescriptor) descriptor = g_object_new(H_TYPE_T_TABLE_DESCRIPTOR, NULL);
    gboolean exists = FALSE, enabled = FALSE;

    *out_schema = NULL;
    if (h_t_h_base_service_if_table_exists(session->client, &exists, name, &session->complaint,
                                           &session->failure) &&
        exists &&
        h_t_h_base_service_if_is_table_enabled(session->client, &enabled, name, &session->complaint,
                                               &session->failure))
        h_t_h_base_service_if_get_table_descriptor(session->client, &descriptor, name, &session->complaint,
                                                   &session->failure);
    if (!session_finish(session, error))
        return FALSE;
    if (exists && !enabled)
        return backend_fail_disabled(error);
    *out_schema = exists ? schema_of(descriptor) : NULL;
    return TRUE;
}

gboolean thrift2_has_labels(Connection *connection, gboolean *out_has_labels, GError **error)
{
    if (borrows_schema(connection)) {
        g_autoptr(Lender) lender = lender_open(connection, error);
        return lender != NULL && lender->endpoint->backend->has_labels(lender, out_has_labels, error);
    }
    return ask_if_table_exists((Session *)connection, "hbase", "labels", out_has_labels, error);
}

gboolean thrift2_list_regions(Connection *connection, GArray *regions, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) locations = g_ptr_array_new_with_free_func(g_object_unref);
    h_t_h_base_service_if_get_all_region_locations(session->client, &locations, session->table,
                                                   &session->complaint, &session->failure);
    if (!session_finish_regions(session, error))
        return FALSE;
    for (guint i = 0; i < locations->len; i++) {
        const HTHRegionLocation *location = locations->pdata[i];
        const HTHRegionInfo *info = location->regionInfo;
        if (info->offline || info->split || info->replicaId != 0)
            continue;
        Region region = {
            key_range_of(span_of_thrift_bytes(info->startKey), span_of_thrift_bytes(info->endKey)),
            g_strdup(location->serverName->hostName), (guint16)location->serverName->port,
            location->serverName->startCode, 0};
        g_array_append_val(regions, region);
    }
    return TRUE;
}

static gboolean ensure_namespace(Session *session, GError **error)
{
    const char *wanted = session->connection.endpoint->address->namespace_name;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(HTNamespaceDescriptor) descriptor =
        g_object_new(H_TYPE_T_NAMESPACE_DESCRIPTOR, "name", wanted, NULL);
    if (!g_str_equal(wanted, "default") &&
        h_t_h_base_service_if_list_namespaces(session->client, &names, &session->complaint,
                                              &session->failure) &&
        !g_ptr_array_find_with_equal_func(names, wanted, g_str_equal, NULL))
        h_t_h_base_service_if_create_namespace(session->client, descriptor, &session->complaint,
                                               &session->failure);
    return session_finish(session, error);
}

/* The attributes that a descriptor also has fields for. A value's place in `names` is its number. */
static const struct {
    const char *attribute, *field, *names;
} typed_attributes[] = {
    {"VERSIONS", "maxVersions", NULL},
    {"MIN_VERSIONS", "minVersions", NULL},
    {"TTL", "timeToLive", NULL},
    {"BLOCKSIZE", "blockSize", NULL},
    {"REPLICATION_SCOPE", "scope", NULL},
    {"BLOCKCACHE", "blockCacheEnabled", "FALSE TRUE"},
    {"IN_MEMORY", "inMemory", "FALSE TRUE"},
    {"KEEP_DELETED_CELLS", "keepDeletedCells", "FALSE TRUE TTL"},
    {"BLOOMFILTER", "bloomnFilterType", "NONE ROW ROWCOL ROWPREFIX_FIXED_LENGTH"},
    {"COMPRESSION", "compressionType", "LZO GZ NONE SNAPPY LZ4 BZIP2 ZSTD"},
    {"DATA_BLOCK_ENCODING", "dataBlockEncoding", "NONE - PREFIX DIFF FAST_DIFF - - ROW_INDEX_V1"},
};

static void set_typed_attribute(HTColumnFamilyDescriptor *wire, const char *attribute, const char *value)
{
    for (gsize i = 0; i < G_N_ELEMENTS(typed_attributes); i++) {
        if (!g_str_equal(typed_attributes[i].attribute, attribute))
            continue;
        if (typed_attributes[i].names == NULL) {
            g_object_set(wire, typed_attributes[i].field, (gint)g_ascii_strtoll(value, NULL, 10), NULL);
            return;
        }
        g_auto(GStrv) names = g_strsplit(typed_attributes[i].names, " ", -1);
        for (gint number = 0; names[number] != NULL; number++) {
            if (g_ascii_strcasecmp(names[number], value) == 0)
                g_object_set(wire, typed_attributes[i].field, number, NULL);
        }
    }
}

static void copy_attributes(GHashTable *wire_attributes, GHashTable *attributes)
{
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, attributes); g_hash_table_iter_next(&entries, &key, &value);) {
        if (*(const char *)value != '\0')
            g_hash_table_insert(wire_attributes, g_strdup(key), thrift_bytes(span_of_text(value)));
    }
}

static HTColumnFamilyDescriptor *describe_family(const Family *family, gboolean maps_arrive)
{
    HTColumnFamilyDescriptor *wire = g_object_new(H_TYPE_T_COLUMN_FAMILY_DESCRIPTOR, NULL);
    GHashTableIter entries;
    gpointer key, value;
    wire->name = thrift_bytes(span_of_bytes(family->name));
    wire->__isset_attributes = wire->__isset_configuration = TRUE;
    for (g_hash_table_iter_init(&entries, family->configuration);
         g_hash_table_iter_next(&entries, &key, &value);)
        g_hash_table_insert(wire->configuration, g_strdup(key), g_strdup(value));
    if (maps_arrive) {
        copy_attributes(wire->attributes, family->attributes);
        return wire;
    }
    for (g_hash_table_iter_init(&entries, family->attributes);
         g_hash_table_iter_next(&entries, &key, &value);)
        set_typed_attribute(wire, key, value);
    return wire;
}

/* A framed gateway takes a whole frame for each split key and attribute, unless no frame holds one whole.
 * The threadpool server joins one-byte frames into a message; the non-blocking servers hang up on them. */
static gboolean takes_byte_frames(const Session *session)
{
    const Endpoint *endpoint = session->connection.endpoint;
    g_autoptr(Session) trial = session_open(endpoint, session->turn, endpoint->stop, NULL);
    if (trial == NULL)
        return FALSE;
    trial->link->byte_frames = TRUE;
    trial->connection.timeout = MIN(endpoint->timeout, 5 * G_TIME_SPAN_SECOND);
    return session_ping(trial, NULL);
}

gboolean thrift2_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                        GError **error)
{
    if (borrows_schema(connection)) {
        g_autoptr(Lender) lender = lender_open(connection, error);
        return lender != NULL && lender->endpoint->backend->create(lender, schema, split_keys, error);
    }
    Session *session = (Session *)connection;
    g_autoptr(HTTableDescriptor) descriptor = g_object_new(H_TYPE_T_TABLE_DESCRIPTOR, NULL);
    g_autoptr(GPtrArray) wire_keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    gboolean bytes_arrive = !(connection->endpoint->dialect & DIALECT_FRAMED) || takes_byte_frames(session);
    if (!ensure_namespace(session, error))
        return FALSE;

    const Address *address = connection->endpoint->address;
    name_table(descriptor->tableName, address->namespace_name, address->table_name);
    descriptor->__isset_columns = descriptor->__isset_attributes = TRUE;
    for (guint i = 0; i < schema->families->len; i++)
        g_ptr_array_add(descriptor->columns, describe_family(schema->families->pdata[i], bytes_arrive));
    if (bytes_arrive)
        copy_attributes(descriptor->attributes, schema->attributes);
    for (guint i = 0; bytes_arrive && i < split_keys->len; i++)
        g_ptr_array_add(wire_keys, thrift_bytes(span_of_bytes(split_keys->pdata[i])));

    session->link->byte_frames = bytes_arrive && (connection->endpoint->dialect & DIALECT_FRAMED);
    h_t_h_base_service_if_create_table(session->client, descriptor, wire_keys, &session->complaint,
                                       &session->failure);
    session->link->byte_frames = FALSE;
    return session_finish(session, error);
}
