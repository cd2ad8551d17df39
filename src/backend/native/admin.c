/* Descriptors, regions, table creation and load figures. */
#include "backend/native/calls.h"
#include "backend/native/zookeeper.h"

#define FIRST_POLL (2 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_POLL (250 * G_TIME_SPAN_MILLISECOND)

enum {
    PROCEDURE_RUNNING = 1,
    TABLE_ENABLED = 0,
    TABLE_ENABLING = 3,
};

gboolean native_cluster_id(Connection *connection, char **out_id, GError **error)
{
    Landmarks landmarks;
    *out_id =
        session_find_landmarks((Session *)connection, &landmarks, error) ? g_strdup(landmarks.id) : NULL;
    return *out_id != NULL;
}

gboolean native_version(Connection *connection, char **out_version, GError **error)
{
    Hb__StatusRequest request = HB__STATUS_REQUEST__INIT;
    const Hb__StatusResponse *reply = session_call_master((Session *)connection, "GetClusterStatus", &request,
                                                          &hb__status_response__descriptor, error);
    if (reply == NULL)
        return FALSE;
    const Hb__Text *release = reply->status->release;
    *out_version = text_printable(release != NULL && release->text != NULL ? release->text : "");
    return TRUE;
}

gboolean native_list_tables(Connection *connection, GPtrArray *names, GError **error)
{
    Hb__Empty all = HB__EMPTY__INIT;
    const Hb__TableNames *reply = session_call_master((Session *)connection, "GetTableNames", &all,
                                                      &hb__table_names__descriptor, error);
    for (gsize i = 0; reply != NULL && i < reply->n_tables; i++)
        g_ptr_array_add(names, table_name_spell(span_of_text(reply->tables[i]->space),
                                                span_of_text(reply->tables[i]->name)));
    return reply != NULL;
}

static char *text_of(ProtobufCBinaryData bytes)
{
    return bytes.len > 0 ? g_strndup((const char *)bytes.data, bytes.len) : g_strdup("");
}

static void take_pairs(GHashTable *settings, Hb__Pair *const *pairs, gsize count)
{
    for (gsize i = 0; i < count; i++)
        g_hash_table_insert(settings, text_of(pairs[i]->name), text_of(pairs[i]->value));
}

static Schema *schema_of(const Hb__TableSchema *table)
{
    Schema *schema = schema_new();
    take_pairs(schema->attributes, table->configuration, table->n_configuration);
    take_pairs(schema->attributes, table->attributes, table->n_attributes);
    for (gsize i = 0; i < table->n_families; i++) {
        const Hb__FamilySchema *wire = table->families[i];
        Family *family = schema_add_family(schema, span_of_wire(wire->name));
        take_pairs(family->configuration, wire->configuration, wire->n_configuration);
        for (gsize a = 0; a < wire->n_attributes; a++) {
            g_autofree char *name = text_of(wire->attributes[a]->name),
                            *value = text_of(wire->attributes[a]->value);
            family_set(family, name, value);
        }
    }
    return schema;
}

/* HBase 1 keeps a table's state in ZooKeeper. */
static gboolean read_table_state(Session *session, const Hb__TableRequest *request, guint *out_state,
                                 GError **error)
{
    g_autoptr(GError) failure = NULL;
    const Hb__TableStateResponse *reply = session_call_master(
        session, "GetTableState", request, &hb__table_state_response__descriptor, &failure);
    if (reply != NULL) {
        *out_state = reply->table->state;
        return TRUE;
    }
    if (!error_is(failure, FERRY_ERROR_UNSUPPORTED) || session->cluster->by_registry) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    g_autofree char *name = g_strconcat("table/", session->caller.connection.endpoint->address->table, NULL);
    Node node = {name, &hb__table_state__descriptor, NULL};
    if (!zookeeper_read(&session->caller, &node, 1, error))
        return FALSE;
    *out_state = node.message != NULL ? ((Hb__TableState *)node.message)->state : TABLE_ENABLED;
    nodes_clear(&node, 1);
    return TRUE;
}

gboolean native_describe(Connection *connection, Schema **out_schema, GError **error)
{
    Session *session = (Session *)connection;
    Hb__TableName name = session_table_name(session);
    Hb__TableRequest request = HB__TABLE_REQUEST__INIT;
    request.table = &name;
    *out_schema = NULL;
    const Hb__TableSchemas *reply =
        session_call_master(session, "GetTableDescriptors", &request, &hb__table_schemas__descriptor, error);
    if (reply == NULL || reply->n_schemas == 0)
        return reply != NULL;

    g_autoptr(Schema) schema = schema_of(reply->schemas[0]);
    guint state;
    if (!read_table_state(session, &request, &state, error))
        return FALSE;
    if (state == TABLE_ENABLING)
        return fail(error, FERRY_ERROR_TRANSIENT, "the table is still being created or enabled");
    if (state != TABLE_ENABLED)
        return backend_fail_disabled(error);
    *out_schema = g_steal_pointer(&schema);
    return TRUE;
}

/* Going from each region's end to the next passes over those that a split or merge has just replaced. */
gboolean native_list_regions(Connection *connection, GArray *regions, GError **error)
{
    Session *session = (Session *)connection;
    Span start = {0};
    if (!session_load_map(session, TRUE, error))
        return FALSE;
    do {
        const Location *found = session_locate(session, start, error);
        if (found == NULL)
            return FALSE;
        Region region = {key_range_of(start, key_range_stop(&found->range)), g_strdup(found->server.host),
                         found->server.port, found->start_code, found->id};
        g_array_append_val(regions, region);
        start = key_range_stop(&found->range);
    } while (start.len > 0);
    return TRUE;
}

/* Old masters finish some procedures before they answer, and name none. */
static gboolean run_procedure(Session *session, const char *method, gconstpointer request, GError **error)
{
    const Hb__Procedure *started =
        session_call_master(session, method, request, &hb__procedure__descriptor, error);
    if (started == NULL || !started->has_id)
        return started != NULL;
    Hb__Procedure procedure = HB__PROCEDURE__INIT;
    procedure.has_id = TRUE;
    procedure.id = started->id;
    gint64 begun = g_get_monotonic_time();
    for (gint64 waited = 0; waited < session->caller.connection.timeout;
         waited = g_get_monotonic_time() - begun) {
        if (!sleep_unless_stopped(session->caller.stop, CLAMP(waited / 10, FIRST_POLL, LONGEST_POLL), error))
            return FALSE;
        const Hb__ProcedureResult *result = session_call_master(session, "getProcedureResult", &procedure,
                                                                &hb__procedure_result__descriptor, error);
        if (result == NULL)
            return FALSE;
        if (result->failure != NULL && result->failure->exception != NULL) {
            Hb__Exception final = *result->failure->exception;
            final.do_not_retry = TRUE;
            return fail_with_exception(&final, error);
        }
        if (result->state != PROCEDURE_RUNNING)
            return TRUE;
    }
    return fail(error, FERRY_ERROR_TIMEOUT, "timed out: the master is still at work on %s", method);
}

static gboolean ensure_namespace(Session *session, GError **error)
{
    Hb__Text name = HB__TEXT__INIT;
    Hb__CreateNamespaceRequest request = HB__CREATE_NAMESPACE_REQUEST__INIT;
    g_autoptr(GError) missing = NULL, failure = NULL;
    name.text = session->caller.connection.endpoint->address->namespace_name;
    request.space = &name;
    /* A user who may create tables in a namespace need not be allowed to look at it. */
    if (g_str_equal(name.text, "default") ||
        session_call_master(session, "GetNamespaceDescriptor", &name, &hb__empty__descriptor, &missing) !=
            NULL ||
        strstr(missing->message, "NamespaceNotFound") == NULL ||
        run_procedure(session, "CreateNamespace", &request, &failure) ||
        strstr(failure->message, "NamespaceExist") != NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gpointer allocate(GPtrArray *owner, gsize bytes)
{
    g_ptr_array_add(owner, g_malloc(bytes));
    return owner->pdata[owner->len - 1];
}

static Hb__Pair **pairs_of(GHashTable *settings, size_t *out_count, GPtrArray *owner)
{
    Hb__Pair **pairs = allocate(owner, g_hash_table_size(settings) * sizeof(gpointer));
    GHashTableIter entries;
    gpointer key, value;
    for (g_hash_table_iter_init(&entries, settings); g_hash_table_iter_next(&entries, &key, &value);) {
        Hb__Pair *pair = pairs[(*out_count)++] = allocate(owner, sizeof(Hb__Pair));
        *pair = wire_pair(span_of_text(key), span_of_text(value));
    }
    return pairs;
}

gboolean native_create(Connection *connection, const Schema *schema, const GPtrArray *split_keys,
                       GError **error)
{
    Session *session = (Session *)connection;
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
    Hb__TableName name = session_table_name(session);
    Hb__TableSchema table = HB__TABLE_SCHEMA__INIT;
    Hb__CreateTableRequest request = HB__CREATE_TABLE_REQUEST__INIT;
    table.table = &name;
    table.attributes = pairs_of(schema->attributes, &table.n_attributes, owner);
    table.families = allocate(owner, schema->families->len * sizeof(gpointer));
    for (; table.n_families < schema->families->len; table.n_families++) {
        const Family *family = schema->families->pdata[table.n_families];
        Hb__FamilySchema *wire = table.families[table.n_families] = allocate(owner, sizeof *wire);
        hb__family_schema__init(wire);
        wire->name = wire_bytes(span_of_bytes(family->name));
        wire->attributes = pairs_of(family->attributes, &wire->n_attributes, owner);
        wire->configuration = pairs_of(family->configuration, &wire->n_configuration, owner);
    }
    request.schema = &table;
    request.split_keys = allocate(owner, split_keys->len * sizeof *request.split_keys);
    for (; request.n_split_keys < split_keys->len; request.n_split_keys++)
        request.split_keys[request.n_split_keys] =
            wire_bytes(span_of_bytes(split_keys->pdata[request.n_split_keys]));
    return ensure_namespace(session, error) && run_procedure(session, "CreateTable", &request, error);
}

static gconstpointer ask_server(Connection *connection, const char *host, guint16 port, const char *method,
                                const ProtobufCMessageDescriptor *reply, GError **error)
{
    Server server;
    Hb__Empty nothing = HB__EMPTY__INIT;
    server_set(&server, host, port);
    return session_call((Session *)connection, &server,
                        &(Call){"AdminService", method, &nothing.base, reply, {0}}, error);
}

gboolean native_region_loads(Connection *connection, const char *host, guint16 port, RegionLoadFunc take,
                             gpointer data, GError **error)
{
    const Hb__RegionLoads *reply =
        ask_server(connection, host, port, "GetRegionLoad", &hb__region_loads__descriptor, error);
    for (gsize i = 0; reply != NULL && i < reply->n_loads; i++) {
        const Hb__RegionLoad *load = reply->loads[i];
        take(&(RegionLoad){span_of_wire(load->region->name), (double)load->memstore_mb * MIB, load->stores,
                           load->files},
             data);
    }
    return reply != NULL;
}

guint16 native_web_port(Connection *connection, const char *host, guint16 port)
{
    const Hb__ServerInfoResponse *reply =
        ask_server(connection, host, port, "GetServerInfo", &hb__server_info_response__descriptor, NULL);
    return reply != NULL && reply->info->web_port <= G_MAXUINT16 ? (guint16)reply->info->web_port : 0;
}
