/* Plain HTTP requests that a stop cuts short. */
#pragma once

#include "core/error.h"

/* Keeps its connections open between requests. Used by one thread at a time. */
typedef struct HttpClient HttpClient;

HttpClient *http_client_new(GCancellable *stop);
void http_client_free(HttpClient *client);

/* The body of a 200 reply. Goes through no proxy and follows no redirect. */
GBytes *http_get(HttpClient *client, const char *url, gint64 timeout, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)
