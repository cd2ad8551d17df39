#include "cli/control.h"

#include "core/error.h"
#include "core/span.h"

#include <fcntl.h>
#include <gio/gunixsocketaddress.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_SOCKET_NAME = 80,
    LONGEST_MESSAGE = 64 * 1024,
    SERVER_PATIENCE_SECONDS = 1,
    CLIENT_PATIENCE_SECONDS = 10,
};

/* A socket's path has about 100 bytes, which a deep folder exceeds, so the folder goes by its descriptor. */
typedef struct {
    int folder;
    char *path;
} SocketPlace;

static SocketPlace socket_place(const char *state_path)
{
    g_autofree char *folder = g_path_get_dirname(state_path);
    g_autofree char *name = g_path_get_basename(state_path);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return (SocketPlace){fd, g_strdup_printf("/proc/self/fd/%d/%s.sock", fd,
                                             strlen(name) <= LONGEST_SOCKET_NAME ? name : hash)};
}

static void socket_place_clear(SocketPlace *place)
{
    if (place->folder >= 0)
        close(place->folder);
    g_free(place->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SocketPlace, socket_place_clear)

struct ControlServer {
    SocketPlace place;
    gboolean bound;
    GSocket *listener;
    GSource *source;
    ControlHandler handler;
    gpointer data;
};

static char *read_message(GSocket *socket)
{
    char *message = g_malloc0(LONGEST_MESSAGE + 1);
    gsize len = 0;
    for (gssize part = 1; part > 0 && strchr(message, '\n') == NULL; len += (gsize)MAX(part, 0))
        part = g_socket_receive(socket, message + len, LONGEST_MESSAGE - len, NULL, NULL);
    return g_strchomp(message);
}

static void write_message(GSocket *socket, const char *message)
{
    g_autofree char *line = g_strconcat(message, "\n", NULL);
    gsize len = strlen(line), sent = 0;
    for (gssize part = 1; part > 0 && sent < len; sent += (gsize)MAX(part, 0))
        part = g_socket_send(socket, line + sent, len - sent, NULL, NULL);
}

static gboolean answer(GSocket *listener, G_GNUC_UNUSED GIOCondition condition, gpointer data)
{
    const ControlServer *server = data;
    g_autoptr(GSocket) client = g_socket_accept(listener, NULL, NULL);
    if (client == NULL)
        return G_SOURCE_CONTINUE;
    g_socket_set_timeout(client, SERVER_PATIENCE_SECONDS);
    g_autofree char *request = read_message(client);
    char *value = request + strcspn(request, " ");
    if (*value != '\0')
        *value++ = '\0';

    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply = server->handler(request, value, server->data, &error);
    g_autofree char *complaint = reply == NULL ? text_printable(error->message) : NULL;
    if (reply == NULL)
        reply = json_pack("{ss}", "error", complaint);
    g_autofree char *text = json_dumps(reply, JSON_COMPACT);
    write_message(client, text);
    return G_SOURCE_CONTINUE;
}

static gboolean bind_privately(ControlServer *server, GError **error)
{
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(server->place.path);
    struct stat found;
    if (lstat(server->place.path, &found) == 0 && S_ISSOCK(found.st_mode))
        unlink(server->place.path);
    server->listener =
        g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_DEFAULT, error);
    if (server->listener == NULL)
        return FALSE;
    /* The file gets the socket's mode, so there is no moment at which others can connect. */
    if (fchmod(g_socket_get_fd(server->listener), 0600) != 0)
        return fail(error, FERRY_ERROR_FAILED, "it cannot be made private");
    g_socket_set_blocking(server->listener, FALSE);
    server->bound = g_socket_bind(server->listener, address, FALSE, error);
    return server->bound && g_socket_listen(server->listener, error);
}

ControlServer *control_listen(const char *state_path, GMainContext *context, ControlHandler handler,
                              gpointer data, GError **error)
{
    ControlServer *server = g_new(ControlServer, 1);
    *server = (ControlServer){.place = socket_place(state_path), .handler = handler, .data = data};
    if (!bind_privately(server, error)) {
        control_close(server);
        return NULL;
    }
    server->source = g_socket_create_source(server->listener, G_IO_IN, NULL);
    g_source_set_callback(server->source, G_SOURCE_FUNC(answer), server, NULL);
    g_source_attach(server->source, context);
    return server;
}

void control_close(ControlServer *server)
{
    if (server->source != NULL) {
        g_source_destroy(server->source);
        g_source_unref(server->source);
    }
    if (server->bound)
        unlink(server->place.path);
    g_clear_object(&server->listener);
    socket_place_clear(&server->place);
    g_free(server);
}

gboolean control_ask(const char *state_path, const char *action, const char *value, json_t **out_reply,
                     GError **error)
{
    g_auto(SocketPlace) place = socket_place(state_path);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(place.path);
    g_autoptr(GSocket) socket =
        g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_DEFAULT, error);
    g_autoptr(GError) failure = NULL;
    *out_reply = NULL;
    if (socket == NULL)
        return FALSE;
    g_socket_set_timeout(socket, CLIENT_PATIENCE_SECONDS);
    if (!g_socket_connect(socket, address, NULL, &failure))
        return !g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED) ||
               fail(error, FERRY_ERROR_REFUSED, "the job of %s is another user's; run this as that user",
                    state_path);

    g_autofree char *request = g_strjoin(" ", action, value, NULL);
    write_message(socket, g_strdelimit(request, "\n", ' '));
    g_autofree char *text = read_message(socket);
    g_autoptr(json_t) reply = json_loads(text, 0, NULL);
    if (reply == NULL)
        return fail(error, FERRY_ERROR_FAILED,
                    "the job of %s does not answer; it may be ending, or suspended", state_path);
    if (*json_get_text(reply, "error") != '\0')
        return fail(error, FERRY_ERROR_USAGE, "%s", json_get_text(reply, "error"));
    *out_reply = g_steal_pointer(&reply);
    return TRUE;
}
