/* Thrift1's descriptors, which hold six settings, its regions, and table creation. */
#include "backend/thrift/calls.h"

gboolean thrift1_list_tables(Connection *connection, GPtrArray *names, GError **error)
{
    Session *session = (Session *)connection;
    h_hbase_if_get_table_names(session->client1, &names, &session->complaint, &session->failure);
    return session_finish(session, error);
}

/* A missing table has none. */
static GPtrArray *ask_for_regions(Session *session, const GByteArray *table, GError **error)
{
    g_autoptr(GPtrArray) infos = g_ptr_array_new_with_free_func(g_object_unref);
    h_hbase_if_get_table_regions(session->client1, &infos, table, &session->complaint, &session->failure);
    return session_finish_regions(session, error) ? g_steal_pointer(&infos) : NULL;
}

gboolean thrift1_has_labels(Connection *connection, gboolean *out_has_labels, GError **error)
{
    g_autoptr(GByteArray) table = thrift_bytes(span_of_text(LABELS_TABLE));
    g_autoptr(GPtrArray) infos = ask_for_regions((Session *)connection, table, error);
    *out_has_labels = infos != NULL && infos->len > 0;
    return infos != NULL;
}

gboolean thrift1_list_regions(Connection *connection, GArray *regions, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) infos = ask_for_regions(session, session->table, error);
    if (infos == NULL)
        return FALSE;
    for (guint i = 0; i < infos->len; i++) {
        const HTRegionInfo *info = infos->pdata[i];
        Region region = {
            key_range_of(span_of_thrift_bytes(info->startKey), span_of_thrift_bytes(info->endKey)),
            g_strdup(info->serverName != NULL ? info->serverName : ""), (guint16)info->port, 0, info->id};
        backend_add_region(regions, region);
    }
    return TRUE;
}

static void add_family(Schema *schema, const char *name, const HColumnDescriptor *wire)
{
    Family *family = schema_add_family(schema, (Span){(const guint8 *)name, strcspn(name, ":")});
    g_autofree char *versions = g_strdup_printf("%d", wire->maxVersions);
    g_autofree char *ttl = g_strdup_printf("%d", wire->timeToLive > 0 ? wire->timeToLive : G_MAXINT32);
    family_set(family, "VERSIONS", versions);
    family_set(family, "TTL", ttl);
    family_set(family, "COMPRESSION", wire->compression != NULL ? wire->compression : "NONE");
    family_set(family, "BLOOMFILTER", wire->bloomFilterType != NULL ? wire->bloomFilterType : "NONE");
    family_set(family, "IN_MEMORY", wire->inMemory ? "true" : "false");
    family_set(family, "BLOCKCACHE", wire->blockCacheEnabled ? "true" : "false");
}

gboolean thrift1_describe(Connection *connection, Schema **out_schema, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GHashTable) descriptors =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_object_unref);
    g_autoptr(GError) failure = NULL;
    gboolean enabled = FALSE;
    *out_schema = NULL;
    if (h_hbase_if_get_column_descriptors(session->client1, &descriptors, session->table, &session->complaint,
                                          &session->failure))
        h_hbase_if_is_table_enabled(session->client1, &enabled, session->table, &session->complaint,
                                    &session->failure);
    if (!session_finish(session, &failure)) {
        if (strstr(failure->message, "TableNotFound") != NULL)
            return TRUE;
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!enabled)
        return backend_fail_disabled(error);

    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(descriptors), (GCompareFunc)strcmp);
    *out_schema = schema_new();
    (*out_schema)->hides_min_versions = TRUE;
    for (const GList *name = names; name != NULL; name = name->next)
        add_family(*out_schema, name->data, g_hash_table_lookup(descriptors, name->data));
    return TRUE;
}

static const char *setting(const Family *family, const char *attribute, const char *otherwise)
{
    const char *value = g_hash_table_lookup(family->attributes, attribute);
    return value != NULL ? value : otherwise;
}

static HColumnDescriptor *describe_family(const Family *family)
{
    const char *bloom = setting(family, "BLOOMFILTER", "ROW");
    HColumnDescriptor *wire = g_object_new(H_TYPE_COLUMN_DESCRIPTOR, NULL);
    wire->name = thrift_bytes(span_of_bytes(family->name));
    wire->maxVersions = (gint32)family->retention.versions;
    wire->timeToLive = family->retention.ttl_ms > 0 ? (gint32)(family->retention.ttl_ms / 1000) : G_MAXINT32;
    wire->compression = g_strdup(setting(family, "COMPRESSION", "NONE"));
    /* A prefix filter needs its length, which cannot be sent. */
    wire->bloomFilterType = g_strdup(g_str_has_prefix(bloom, "ROWPREFIX") ? "ROW" : bloom);
    wire->inMemory = g_ascii_strcasecmp(setting(family, "IN_MEMORY", "false"), "true") == 0;
    wire->blockCacheEnabled = g_ascii_strcasecmp(setting(family, "BLOCKCACHE", "true"), "true") == 0;
    return wire;
}

gboolean thrift1_create(Connection *connection, const Schema *schema,
                        G_GNUC_UNUSED const GPtrArray *split_keys, GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) families = g_ptr_array_new_with_free_func(g_object_unref);
    HAlreadyExists *exists = NULL;
    for (guint i = 0; i < schema->families->len; i++) {
        const Family *family = schema->families->pdata[i];
        if (family->retention.ttl_ms > 0 && family->retention.min_versions > 0)
            return fail(
                error, FERRY_ERROR_REFUSED,
                "Thrift1 cannot set MIN_VERSIONS, so the TTL would remove cells that the source keeps; "
                "create the table beforehand, use another gateway, or add --family-option "
                "MIN_VERSIONS=0");
        g_ptr_array_add(families, describe_family(family));
    }
    h_hbase_if_create_table(session->client1, session->table, families, &session->complaint,
                            &session->bad_argument, &exists, &session->failure);
    if (exists != NULL) {
        g_object_unref(exists);
        g_clear_error(&session->failure);
    }
    if (session_finish(session, error))
        return TRUE;
    if (error != NULL && strstr((*error)->message, "NamespaceNotFound") != NULL) {
        g_clear_error(error);
        return fail(error, FERRY_ERROR_REFUSED,
                    "Thrift1 cannot create a namespace; run create_namespace '%s' in the HBase shell",
                    connection->endpoint->address->namespace_name);
    }
    return FALSE;
}
