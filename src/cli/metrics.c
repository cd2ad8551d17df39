#include "cli/metrics.h"

#include "cli/snapshot.h"

#include <fcntl.h>
#include <microhttpd.h>

enum {
    MOST_CONNECTIONS = 16,
    IDLE_SECONDS = 30,
};

struct MetricsServer {
    struct MHD_Daemon *daemon;
    SnapshotSource source;
    gpointer data;
};

/* A name that ends in _total is a counter's. */
static const struct {
    const char *name, *key, *help;
} metrics[] = {
    {"rows_read_total", "rows", "Rows read from the source"},
    {"cells_read_total", "cells", "Cells read from the source"},
    {"bytes_read_total", "bytes", "Bytes of cells read from the source"},
    {"cells_written_total", "written", "Cells written to the target"},
    {"cells_equal_total", "equal", "Cells found on the target already"},
    {"cells_deleted_total", "deleted", "Cells deleted from the target"},
    {"cells_reported_total", "reported", "Times that a cell was withheld, rejected or found different"},
    {"retries_total", "retries", "Calls that were tried again"},
    {"conflicts", "conflicts", "Cells that stand withheld, rejected or different"},
    {"rows_per_second", "rows_per_second", "Rows read a second, of late"},
    {"bytes_per_second", "bytes_per_second", "Bytes read a second, of late"},
    {"lag_seconds", "lag_seconds", "How old a write to the source can be and not yet be on the target"},
    {"pass_share", "share", "The finished part of the full pass that is under way"},
    {"ring_fill", "ring_fill", "The filled part of the ring between readers and writers"},
    {"readers", "readers", "Threads that scan the source"},
    {"writers", "writers", "Threads that write the target"},
};

static void append_head(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP hbferry_%s %s.\n# TYPE hbferry_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static GString *format_metrics(const json_t *snapshot)
{
    GString *text = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(metrics); i++) {
        double value = json_get_number(snapshot, metrics[i].key);
        append_head(text, metrics[i].name, metrics[i].help);
        if (value >= 0)
            g_string_append_printf(text, "hbferry_%s %.15g\n", metrics[i].name, value);
    }
    append_head(text, "throttle_reason", "1 for what limits the job now");
    for (const char *const *reason = limit_names; *reason != NULL; reason++)
        g_string_append_printf(text, "hbferry_throttle_reason{reason=\"%s\"} %d\n", *reason,
                               g_str_equal(*reason, json_get_text(snapshot, "limited_by")));
    return text;
}

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *url,
                             const char *method, G_GNUC_UNUSED const char *version,
                             G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                             G_GNUC_UNUSED void **request)
{
    const MetricsServer *server = data;
    gboolean found =
        g_str_equal(url, "/metrics") && (g_str_equal(method, "GET") || g_str_equal(method, "HEAD"));
    g_autoptr(json_t) snapshot = found ? server->source(server->data) : NULL;
    g_autoptr(GString) body =
        found ? format_metrics(snapshot) : g_string_new("The metrics are at GET /metrics.\n");
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued =
        MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return queued;
}

/* GIO resolves names and says why a port cannot be had, which libmicrohttpd does not. */
static GSocket *open_port(const char *where, GError **error)
{
    gboolean has_host = where[0] != ':' && strspn(where, "0123456789") < strlen(where);
    g_autofree char *whole = g_strconcat(has_host ? "" : "127.0.0.1:", where + (where[0] == ':'), NULL);
    g_autoptr(GSocketConnectable) named = g_network_address_parse(whole, 0, error);
    if (named == NULL)
        return NULL;
    if (g_network_address_get_port(G_NETWORK_ADDRESS(named)) == 0) {
        ferry_set_error(error, FERRY_ERROR_USAGE, "give a port, as in 9464 or 0.0.0.0:9464");
        return NULL;
    }
    g_autoptr(GSocketAddressEnumerator) addresses = g_socket_connectable_enumerate(named);
    g_autoptr(GSocketAddress) address = g_socket_address_enumerator_next(addresses, NULL, error);
    g_autoptr(GSocket) socket = address != NULL
                                    ? g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                                                   G_SOCKET_PROTOCOL_TCP, error)
                                    : NULL;
    return socket != NULL && g_socket_bind(socket, address, TRUE, error) && g_socket_listen(socket, error)
               ? g_steal_pointer(&socket)
               : NULL;
}

MetricsServer *metrics_listen(const char *where, SnapshotSource source, gpointer data, GError **error)
{
    g_autoptr(GSocket) socket = open_port(where, error);
    if (socket == NULL) {
        g_prefix_error(error, "--metrics-listen: ");
        return NULL;
    }
    g_autofree MetricsServer *server = g_new(MetricsServer, 1);
    *server = (MetricsServer){.source = source, .data = data};
    server->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, serve, server, MHD_OPTION_LISTEN_SOCKET,
                         fcntl(g_socket_get_fd(socket), F_DUPFD_CLOEXEC, 0), MHD_OPTION_CONNECTION_LIMIT,
                         MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon != NULL)
        return g_steal_pointer(&server);
    ferry_set_error(error, FERRY_ERROR_FAILED, "--metrics-listen: the HTTP server does not start");
    return NULL;
}

void metrics_close(MetricsServer *server)
{
    MHD_stop_daemon(server->daemon);
    g_free(server);
}
