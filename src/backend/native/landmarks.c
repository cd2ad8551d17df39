/* Finds the master and hbase:meta, through ZooKeeper or the registry that HBase 2.3 and later serve. */
#include "backend/native/session.h"
#include "backend/native/zookeeper.h"

enum {
    MASTER_PORT = 16000,
};

void server_set(Server *server, const char *host, guint port)
{
    g_autofree char *printable = text_printable(host);
    g_strlcpy(server->host, printable, sizeof server->host);
    server->port = port <= G_MAXUINT16 ? (guint16)port : 0;
}

static void take_server(Server *server, const Hb__ServerName *name)
{
    if (name != NULL)
        server_set(server, name->host, name->port);
}

static void take_holder(Server *server, const Hb__ServerHolder *holder)
{
    take_server(server, holder != NULL ? holder->server : NULL);
}

static void take_id(Landmarks *landmarks, const Hb__Text *id)
{
    g_autofree char *printable = text_printable(id != NULL && id->text != NULL ? id->text : "");
    g_strlcpy(landmarks->id, printable, sizeof landmarks->id);
}

static gboolean ask_zookeeper(Session *session, Landmarks *landmarks, GError **error)
{
    Node nodes[] = {{"hbaseid", &hb__text__descriptor, NULL},
                    {"master", &hb__server_holder__descriptor, NULL},
                    {"meta-region-server", &hb__server_holder__descriptor, NULL}};
    if (!zookeeper_read(&session->caller, nodes, G_N_ELEMENTS(nodes), error))
        return FALSE;
    take_id(landmarks, nodes[0].message);
    take_holder(&landmarks->master, nodes[1].message);
    take_holder(&landmarks->meta, nodes[2].message);
    nodes_clear(nodes, G_N_ELEMENTS(nodes));
    return *landmarks->id != '\0' ||
           fail(error, FERRY_ERROR_TRANSIENT,
                "ZooKeeper has no HBase under %s; give the cluster's zookeeper.znode.parent as ?znode=PATH",
                zookeeper_parent(session->caller.connection.endpoint->address));
}

static gconstpointer ask(Session *session, const Server *registry, const char *method,
                         const ProtobufCMessageDescriptor *reply, GError **error)
{
    Hb__Empty nothing = HB__EMPTY__INIT;
    return session_call(session, registry, &(Call){"ClientMetaService", method, &nothing.base, reply, {0}},
                        error);
}

static gboolean ask_registry(Session *session, const Server *registry, Landmarks *landmarks, GError **error)
{
    const Hb__Text *id = ask(session, registry, "GetClusterId", &hb__text__descriptor, error);
    if (id == NULL)
        return FALSE;
    take_id(landmarks, id);
    const Hb__ServerHolder *master =
        ask(session, registry, "GetActiveMaster", &hb__server_holder__descriptor, error);
    if (master == NULL)
        return FALSE;
    take_holder(&landmarks->master, master);
    const Hb__MetaLocations *meta =
        ask(session, registry, "GetMetaRegionLocations", &hb__meta_locations__descriptor, error);
    for (gsize i = 0; meta != NULL && i < meta->n_locations; i++) {
        if (meta->locations[i]->region->replica == 0)
            take_server(&landmarks->meta, meta->locations[i]->server);
    }
    return meta != NULL;
}

static gboolean ask_registries(Session *session, Landmarks *landmarks, GError **error)
{
    const GPtrArray *hosts = session->caller.connection.endpoint->address->hosts;
    for (guint i = 0; i < hosts->len; i++) {
        Server registry;
        guint16 port = g_network_address_get_port(hosts->pdata[i]);
        server_set(&registry, g_network_address_get_hostname(hosts->pdata[i]),
                   port != 0 ? port : MASTER_PORT);
        if (ask_registry(session, &registry, landmarks, i + 1 == hosts->len ? error : NULL))
            return TRUE;
    }
    g_prefix_error(error, "the registry (a master's RPC port, from HBase 2.3 on) at ");
    return FALSE;
}

gboolean session_find_landmarks(Session *session, Landmarks *out_landmarks, GError **error)
{
    Cluster *cluster = session->cluster;
    g_mutex_lock(&cluster->lock);
    gboolean known = cluster->has_landmarks;
    *out_landmarks = known ? cluster->landmarks : (Landmarks){0};
    g_mutex_unlock(&cluster->lock);
    if (known)
        return TRUE;
    if (!(cluster->by_registry ? ask_registries : ask_zookeeper)(session, out_landmarks, error))
        return FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->lock);
    cluster->landmarks = *out_landmarks;
    cluster->has_landmarks = TRUE;
    return TRUE;
}

void session_forget_landmarks(Session *session)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->cluster->lock);
    session->cluster->has_landmarks = FALSE;
}
