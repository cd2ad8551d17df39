/* The Unix socket beside a running job's state, and both ends of what is said over it: one line with an
 * action and its value, answered by one line of JSON. */
#pragma once

#include "core/json.h"

#include <gio/gio.h>

typedef struct ControlServer ControlServer;

/* Gives the job's snapshot after the action. `value` is "" where there is none. */
typedef json_t *(*ControlHandler)(const char *action, const char *value, gpointer data, GError **error);

/* For the holder of the state's lock. The handler runs in `context`. */
ControlServer *control_listen(const char *state_path, GMainContext *context, ControlHandler handler,
                              gpointer data, GError **error);
void control_close(ControlServer *server);

/* Gives NULL, and no error, if no job is running there. */
gboolean control_ask(const char *state_path, const char *action, const char *value, json_t **out_reply,
                     GError **error);
