/* A job's SQLite file: its lock, its format, and transactions. The tables' contents belong to the other
 * files of this folder. docs/state.md describes the format. */
#pragma once

#include "core/error.h"
#include "core/span.h"

#include <sqlite3.h>

typedef struct State State;

typedef enum {
    STATE_DURABLE,
    STATE_REHEARSAL, /* reads the file if there is one, and leaves it unchanged */
    STATE_CONSULTED, /* another job's, which several may read while that job is not running */
    STATE_TEMPORARY, /* ignores the path */
} StateMode;

/* With `forget`, a damaged file is set aside instead of refused. */
State *state_open(const char *path, StateMode mode, gboolean forget, GError **error);
void state_close(State *state);

/* All access is inside a transaction, which one thread at a time can have. The first failure makes the rest
 * of it do nothing, and state_commit() reports that failure, so calls in between need no checks. */
void state_begin(State *state);
gboolean state_commit(State *state, GError **error);

/* `sql` is a string constant, and stays prepared. The state_bind_* calls fill its '?'s from the left. */
sqlite3_stmt *state_prepare(State *state, const char *sql);
void state_bind_int(State *state, gint64 value);
void state_bind_span(State *state, Span value); /* borrowed until the statement has run */

/* Runs the statement up to its next row. Returns FALSE when there is none. */
gboolean state_step(State *state, sqlite3_stmt *statement);

/* For a statement with no parameters. Returns the first column of its first row, or 0. */
gint64 state_run(State *state, const char *sql);

Span state_column_span(sqlite3_stmt *statement, int column);
void state_fail_damaged(State *state, const char *what);

/* Reads every page, and fails the transaction if one is damaged. */
void state_check(State *state);

/* Named values of the job. A missing one is 0 or "". */
gint64 state_get_int(State *state, const char *key);
char *state_get_text(State *state, const char *key);
void state_set_int(State *state, const char *key, gint64 value);
void state_set_text(State *state, const char *key, const char *value);

void state_release_memory(State *state);

/* Empties every table. */
void state_forget(State *state);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_close)
