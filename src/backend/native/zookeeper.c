#include "backend/native/zookeeper.h"

#include "core/keyvalue.h"
#include "core/units.h"

#define THREADED
#include <zookeeper/zookeeper.h>

#define STOP_CHECK_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)

enum {
    /* A host that is silent for two thirds of this is given up. */
    SESSION_TIMEOUT_MS = 6000,
};

typedef struct {
    int status;
    GBytes *data;
} Answer;

static void answer_free(Answer *answer)
{
    g_bytes_unref(answer->data);
    g_free(answer);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)

const char *zookeeper_parent(const Address *address)
{
    const char *parent = address_get(address, "znode");
    return parent != NULL ? parent : "/hbase";
}

/* ff, the length of a part to skip, that part, "PBUF", the message. */
gpointer node_unpack(const ProtobufCMessageDescriptor *type, Span data)
{
    gsize at = data.len >= 5 && data.data[0] == 0xFF ? 5 + load_big_endian(data.data + 1, 4) : 0;
    if (at + 4 > data.len || memcmp(data.data + at, "PBUF", 4) != 0)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, data.len - at - 4, data.data + at + 4);
}

void nodes_clear(Node *nodes, gsize count)
{
    for (gsize i = 0; i < count; i++)
        protobuf_c_message_free_unpacked(g_steal_pointer(&nodes[i].message), NULL);
}

static void take_answer(int status, const char *data, int len, G_GNUC_UNUSED const struct Stat *stat,
                        const void *answers)
{
    Answer *answer = g_new(Answer, 1);
    *answer = (Answer){status, status == ZOK && len > 0 ? g_bytes_new(data, (gsize)len) : NULL};
    g_async_queue_push((GAsyncQueue *)answers, answer);
}

static Answer *ask(const Caller *caller, zhandle_t *zookeeper, const char *path, GAsyncQueue *answers,
                   GError **error)
{
    gint64 deadline = g_get_monotonic_time() + caller->connection.timeout;
    int status = zoo_aget(zookeeper, path, 0, take_answer, answers);
    if (status != ZOK)
        take_answer(status, NULL, 0, NULL, answers);
    while (check_not_stopped(caller->stop, error)) {
        Answer *answer = g_async_queue_timeout_pop(answers, STOP_CHECK_INTERVAL);
        if (answer != NULL)
            return answer;
        if (g_get_monotonic_time() > deadline) {
            ferry_set_error(error, FERRY_ERROR_TIMEOUT, "timed out");
            break;
        }
    }
    return NULL;
}

static gboolean read_node(const Caller *caller, zhandle_t *zookeeper, GAsyncQueue *answers, Node *node,
                          GError **error)
{
    const Address *address = caller->connection.endpoint->address;
    g_autofree char *path = g_build_path("/", zookeeper_parent(address), node->name, NULL);
    g_autoptr(Answer) answer = ask(caller, zookeeper, path, answers, error);
    if (answer == NULL)
        return FALSE;
    if (answer->status == ZCONNECTIONLOSS || answer->status == ZOPERATIONTIMEOUT)
        return fail(error, FERRY_ERROR_TRANSIENT,
                    "no answer; check that the address names the cluster's quorum and its client port");
    if (answer->status == ZBADARGUMENTS)
        return fail(error, FERRY_ERROR_USAGE, "znode= takes a path such as /hbase");
    if (answer->status != ZOK && answer->status != ZNONODE)
        return fail(error, FERRY_ERROR_TRANSIENT, "%s: %s", path, zerror(answer->status));
    node->message = node_unpack(node->type, span_of_bytes(answer->data));
    return node->message != NULL || answer->data == NULL ||
           fail(error, FERRY_ERROR_GARBLED, "%s does not hold what HBase puts there", path);
}

static gboolean read_from(const Caller *caller, GNetworkAddress *host, Node *nodes, gsize count,
                          GError **error)
{
    g_autofree char *place = address_place(host, ZOOKEEPER_PORT);
    g_autoptr(GAsyncQueue) answers = g_async_queue_new_full((GDestroyNotify)answer_free);
    zhandle_t *zookeeper = zookeeper_init(place, NULL, SESSION_TIMEOUT_MS, NULL, NULL, 0);
    gboolean read = zookeeper != NULL || fail(error, FERRY_ERROR_TRANSIENT, "cannot resolve this name");
    for (gsize i = 0; read && i < count; i++)
        read = read_node(caller, zookeeper, answers, &nodes[i], error);
    if (zookeeper != NULL)
        zookeeper_close(zookeeper);
    if (!read) {
        nodes_clear(nodes, count);
        g_prefix_error(error, "ZooKeeper at %s: ", place);
    }
    return read;
}

static gpointer silence_library(G_GNUC_UNUSED gpointer unused)
{
    zoo_set_debug_level(0);
    return NULL;
}

/* Host by host, since the library takes no list that has a name which it cannot resolve. */
gboolean zookeeper_read(const Caller *caller, Node *nodes, gsize count, GError **error)
{
    static GOnce silenced = G_ONCE_INIT;
    g_once(&silenced, silence_library, NULL);
    const GPtrArray *hosts = caller->connection.endpoint->address->hosts;
    for (guint i = 0; i < hosts->len; i++) {
        if (read_from(caller, hosts->pdata[i], nodes, count, i + 1 == hosts->len ? error : NULL))
            return TRUE;
    }
    return FALSE;
}
