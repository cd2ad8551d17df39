/* HBase's RPC replies. The first byte picks a call, and the rest is all that the server ever sends. */
#include "backend/native/calls.h"
#include "backend/native/filter.h"
#include "backend/native/zookeeper.h"
#include "fuzz.h"

#include <arpa/inet.h>
#include <sys/socket.h>

typedef enum {
    CALL_SCAN,
    CALL_SMALL_SCAN,
    CALL_GET,
    CALL_ROW,
    CALL_PUT,
    CALL_CHECKED_PUT,
    CALL_REGIONS,
    CALL_LOADS,
    CALL_DESCRIBE,
    CALL_NODE,
    CALL_FILTER,
    CALLS,
} Choice;

/* A port of our own that refuses, for the back end's attempts to connect anew. */
static guint16 closed_port(void)
{
    static struct sockaddr_in address;
    if (address.sin_port == 0) {
        int holder = socket(AF_INET, SOCK_STREAM, 0);
        address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        g_assert_no_errno(bind(holder, (struct sockaddr *)&address, sizeof address));
        g_assert_no_errno(getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    }
    return ntohs(address.sin_port);
}

static void ignore_load(G_GNUC_UNUSED const RegionLoad *load, G_GNUC_UNUSED gpointer data)
{
}

static gboolean make_call(Choice choice, Connection *connection, Batch *batch, GError **error)
{
    const Span keys[] = {span_of_text("a"), span_of_text("b")};
    const Cell a = {keys[0], span_of_text("f"), .type = CELL_PUT}, b = {keys[1], a.family, .type = CELL_PUT};
    const Cell *cells[] = {&a, &b};
    Page page = {.rows = 2, .bytes = choice == CALL_SMALL_SCAN ? 200 : MIB};
    g_autoptr(GArray) regions = regions_new();
    g_autoptr(Schema) schema = NULL;
    switch (choice) {
    case CALL_GET:
        return native_get(connection, &QUERY_ALL, keys, &page, batch, error);
    case CALL_ROW:
        return native_open_row(connection, &QUERY_ALL, keys[0], error) &&
               native_read_row(connection, page.bytes, batch, error);
    case CALL_PUT:
        return native_put(connection, cells, 2, error);
    case CALL_CHECKED_PUT:
        return native_check_and_put(connection, (CheckedPut[]){{cells, .count = 1}, {cells + 1, .count = 1}},
                                    2, error);
    case CALL_REGIONS:
        return native_list_regions(connection, regions, error);
    case CALL_LOADS:
        return native_region_loads(connection, "127.0.0.1", closed_port(), ignore_load, NULL, error);
    case CALL_DESCRIBE:
        return native_describe(connection, &schema, error);
    default:
        return native_scan(connection, &QUERY_ALL, &(KeyRange){0}, &page, batch, error);
    }
}

static void converse(Choice choice, Span replies)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    g_assert_no_errno((int)send(ends[1], replies.data, replies.len, MSG_DONTWAIT));
    shutdown(ends[1], SHUT_WR);

    Server server = {"127.0.0.1", closed_port()};
    g_autoptr(GBytes) name = g_bytes_new_static("t,,1", 4);
    g_autofree char *url = g_strdup_printf("hbase+rpc://%s:%u/t", server.host, server.port);
    g_autoptr(Address) address = address_parse(url, NULL);
    Cluster cluster = {.by_registry = TRUE, .has_landmarks = TRUE, .landmarks = {server, server, ""}};
    cluster.map = g_array_append_vals(g_array_new(FALSE, TRUE, sizeof(Location)),
                                      &(Location){.name = name, .server = server}, 1);
    Endpoint endpoint = {
        .address = address, .timeout = G_TIME_SPAN_MILLISECOND, .is_source = TRUE, .detail = &cluster};
    Session *session = session_new(&endpoint);
    g_autoptr(GSocket) near_end = g_socket_new_from_fd(ends[0], NULL);
    Stream *stream = stream_adopt(&session->caller, g_socket_connection_factory_create_connection(near_end));
    const char *service = choice == CALL_DESCRIBE ? "MasterService"
                          : choice == CALL_LOADS  ? "AdminService"
                                                  : CLIENT_SERVICE;
    g_queue_push_head(&session->channels, channel_new(&session->caller, stream, &server, service));

    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GError) error = NULL;
    gboolean done = make_call(choice, &session->caller.connection, batch, &error);
    g_assert_true(done == (error == NULL));
    cells_fingerprint(batch->cells);

    native_close_row(&session->caller.connection);
    session_free(session);
    g_clear_pointer(&cluster.map, g_array_unref);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const guint8 *data, gsize len)
{
    if (len == 0)
        return 0;
    Choice choice = data[0] % CALLS;
    Span rest = {data + 1, len - 1};
    if (choice == CALL_NODE) {
        protobuf_c_message_free_unpacked(node_unpack(&hb__server_holder__descriptor, rest), NULL);
    } else if (choice == CALL_FILTER) {
        g_autofree char *text = g_strndup((const char *)rest.data, rest.len), *name = NULL;
        g_bytes_unref(filter_compile(text, &name, NULL));
    } else {
        converse(choice, rest);
    }
    return 0;
}
