/* The bytes to and from one server, through SASL's protection where that has been agreed. */
#pragma once

#include "backend/backend.h"
#include "backend/sasl.h"

typedef struct {
    char host[256];
    guint16 port;
} Server;

/* Who waits for a stream. */
typedef struct {
    Connection connection;
    GCancellable *stop;
} Caller;

typedef struct Stream Stream;

Stream *stream_open(const Caller *caller, const Server *server, GError **error);
/* Takes the socket. */
Stream *stream_adopt(const Caller *caller, GSocketConnection *socket);
void stream_free(Stream *stream);

gboolean stream_write(Stream *stream, Span head, Span tail, GError **error);
gboolean stream_read(Stream *stream, void *into, gsize len, GError **error);

/* A 32-bit length of at most `most`. */
gboolean stream_read_length(Stream *stream, gsize most, gsize *out_len, GError **error);

/* Runs the handshake that follows a preamble which asks for Kerberos. */
gboolean stream_log_in(Stream *stream, const char *host, GError **error);

/* Sets the error for a reply that makes no sense. */
#define fail_garbled(error, what) fail(error, FERRY_ERROR_GARBLED, "the reply is not valid HBase RPC: " what)
