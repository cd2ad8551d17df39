#include "engine/state/state.h"

#include "core/units.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define APPLICATION_ID 1212302937 /* "HBFY" */
#define FORMAT_VERSION 1
#define LEAST_FREE_SPACE (16 * MIB)

/* `hbferry status` holds the lock for a moment. */
#define LOCK_WAIT_MS 500
#define CONSULTING_WAIT_MS 100

#define SET_PRAGMA(name, value) "PRAGMA " #name " = " G_STRINGIFY(value) ";"

static const char tables[] =
    "CREATE TABLE job (key TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE finished (start BLOB PRIMARY KEY, stop BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE INDEX finished_by_stop ON finished (stop);"
    "CREATE TABLE queued (queue INT, row BLOB, deletes INT, PRIMARY KEY (queue, row)) WITHOUT ROWID;"
    "CREATE TABLE finding (row BLOB, family BLOB, qualifier BLOB, timestamp INT, type INT, reason INT,"
    " delivered INT, witness INT, PRIMARY KEY (row, family, qualifier, timestamp, type, reason))"
    " WITHOUT ROWID;"
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, start_row BLOB, start_family BLOB, start_qualifier BLOB,"
    " stop_row BLOB, stop_family BLOB, stop_qualifier BLOB, tidy_count INT, untidy INT, checksum INT,"
    " entries BLOB);"
    "CREATE TABLE promised (first INTEGER PRIMARY KEY, last INT);"
    "CREATE TABLE replaced (id INTEGER PRIMARY KEY, print INT UNIQUE);"
    "CREATE UNIQUE INDEX ledger_by_stop ON ledger (stop_row, stop_family, stop_qualifier);"
    "CREATE INDEX ledger_untidy ON ledger (stop_row, stop_family, stop_qualifier) WHERE untidy;";
static const char format_marks[] =
    SET_PRAGMA(application_id, APPLICATION_ID) SET_PRAGMA(user_version, FORMAT_VERSION);

struct State {
    GMutex lock;
    sqlite3 *db;
    char *path;
    gboolean on_disk, damaged;
    GHashTable *statements;
    sqlite3_stmt *binding;
    int bound;
    GError *error;
};

void state_fail_damaged(State *state, const char *what)
{
    state->damaged = TRUE;
    if (state->error == NULL)
        ferry_set_error(&state->error, FERRY_ERROR_REFUSED,
                        "the job state %s is damaged or is not one (%s); restore it, or start a new job with "
                        "--forget, which no longer knows what the target has deleted",
                        state->path, what);
}

static gboolean check(State *state, int result)
{
    int code = result & 0xFF;
    if (state->error != NULL || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return state->error == NULL;
    const char *message = sqlite3_errmsg(state->db);
    if (code == SQLITE_BUSY)
        return fail(
            &state->error, FERRY_ERROR_REFUSED,
            "the job state %s is in use by another hbferry; see it with 'hbferry status', or wait for it "
            "to end",
            state->path);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_CONSTRAINT) {
        state_fail_damaged(state, message);
        return FALSE;
    }
    return fail(
        &state->error, FERRY_ERROR_FAILED,
        "cannot write the job state %s: %s; if its disk is full, free some space and run the same command "
        "again",
        state->path, message);
}

sqlite3_stmt *state_prepare(State *state, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(state->statements, sql);
    if (statement != NULL)
        sqlite3_reset(statement);
    else if (check(state,
                   sqlite3_prepare_v3(state->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL)))
        g_hash_table_insert(state->statements, (gpointer)sql, statement);
    else
        g_clear_pointer(&statement, sqlite3_finalize);
    state->binding = statement;
    state->bound = 0;
    return statement;
}

void state_bind_int(State *state, gint64 value)
{
    check(state, sqlite3_bind_int64(state->binding, ++state->bound, value));
}

void state_bind_span(State *state, Span value)
{
    const void *data = value.len > 0 ? (const void *)value.data : "";
    check(state, sqlite3_bind_blob64(state->binding, ++state->bound, data, value.len, SQLITE_STATIC));
}

gboolean state_step(State *state, sqlite3_stmt *statement)
{
    int result = state->error == NULL ? sqlite3_step(statement) : SQLITE_DONE;
    return check(state, result) && result == SQLITE_ROW;
}

gint64 state_run(State *state, const char *sql)
{
    sqlite3_stmt *statement = state_prepare(state, sql);
    gint64 value = state_step(state, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return value;
}

Span state_column_span(sqlite3_stmt *statement, int column)
{
    const guint8 *data = sqlite3_column_blob(statement, column);
    return (Span){data, (gsize)sqlite3_column_bytes(statement, column)};
}

/* Savepoints, so that a rehearsal can hold them all inside one transaction that never commits. */
void state_begin(State *state)
{
    g_mutex_lock(&state->lock);
    state_run(state, "SAVEPOINT step");
}

gboolean state_commit(State *state, GError **error)
{
    for (sqlite3_stmt *open = NULL; (open = sqlite3_next_stmt(state->db, open)) != NULL;) {
        if (sqlite3_stmt_busy(open))
            sqlite3_reset(open);
    }
    state_run(state, "RELEASE step");
    gboolean committed = state->error == NULL;
    if (!committed) {
        sqlite3_exec(state->db, "ROLLBACK TO step; RELEASE step", NULL, NULL, NULL);
        g_propagate_error(error, g_steal_pointer(&state->error));
    }
    g_mutex_unlock(&state->lock);
    return committed;
}

void state_check(State *state)
{
    if (state_run(state, "SELECT count(*) FROM pragma_quick_check(1) WHERE quick_check != 'ok'") > 0)
        state_fail_damaged(state, "it fails SQLite's check");
}

static sqlite3_stmt *prepare_for_key(State *state, const char *sql, const char *key)
{
    sqlite3_stmt *statement = state_prepare(state, sql);
    state_bind_span(state, span_of_text(key));
    return statement;
}

static const char get_value[] = "SELECT value FROM job WHERE key = CAST(? AS TEXT)";

gint64 state_get_int(State *state, const char *key)
{
    sqlite3_stmt *statement = prepare_for_key(state, get_value, key);
    return state_step(state, statement) ? sqlite3_column_int64(statement, 0) : 0;
}

char *state_get_text(State *state, const char *key)
{
    sqlite3_stmt *statement = prepare_for_key(state, get_value, key);
    const char *text = state_step(state, statement) ? (const char *)sqlite3_column_text(statement, 0) : NULL;
    return g_strdup(text != NULL ? text : "");
}

void state_set_int(State *state, const char *key, gint64 value)
{
    sqlite3_stmt *statement = prepare_for_key(state, "REPLACE INTO job VALUES (CAST(? AS TEXT), ?)", key);
    state_bind_int(state, value);
    state_step(state, statement);
}

void state_set_text(State *state, const char *key, const char *value)
{
    sqlite3_stmt *statement =
        prepare_for_key(state, "REPLACE INTO job VALUES (CAST(? AS TEXT), CAST(? AS TEXT))", key);
    state_bind_span(state, span_of_text(value));
    state_step(state, statement);
}

void state_release_memory(State *state)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&state->lock);
    sqlite3_db_release_memory(state->db);
}

void state_forget(State *state)
{
    check(state,
          sqlite3_exec(state->db,
                       "DELETE FROM job; DELETE FROM finished; DELETE FROM queued; DELETE FROM finding;"
                       "DELETE FROM ledger; DELETE FROM promised; DELETE FROM replaced",
                       NULL, NULL, NULL));
}

static void execute(State *state, const char *sql)
{
    if (state->error == NULL)
        check(state, sqlite3_exec(state->db, sql, NULL, NULL, NULL));
}

/* The file holds row keys, so only its owner may read it. */
static gboolean create_file(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct statvfs disk;
    int fd = g_mkdir_with_parents(folder, 0700) == 0 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return fail(error, FERRY_ERROR_REFUSED,
                    "cannot open the job state %s: %s; name another file with --state", path,
                    g_strerror(errno));
    gboolean has_room =
        fstatvfs(fd, &disk) != 0 || (double)disk.f_bavail * (double)disk.f_frsize >= LEAST_FREE_SPACE;
    close(fd);
    return has_room ||
           fail(error, FERRY_ERROR_REFUSED,
                "the disk of the job state %s is full; it needs about 8 bytes for each cell copied. "
                "Free some space or name another file with --state",
                path);
}

static void check_format(State *state)
{
    gint64 version = state_run(state, "PRAGMA user_version");
    if (state_run(state, "PRAGMA application_id") != APPLICATION_ID)
        state_fail_damaged(state, "it is another program's database");
    else if (version != FORMAT_VERSION && state->error == NULL)
        ferry_set_error(&state->error, FERRY_ERROR_REFUSED,
                        "the job state %s has format version %" G_GINT64_FORMAT
                        ", and this hbferry reads %d; "
                        "use the newer hbferry that wrote it",
                        state->path, version, FORMAT_VERSION);
}

static void connect_file(State *state, StateMode mode)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (state->on_disk ? 0 : SQLITE_OPEN_CREATE);
    check(state, sqlite3_open_v2(state->on_disk ? state->path : "", &state->db, flags, NULL));
    sqlite3_busy_timeout(state->db, mode == STATE_CONSULTED ? CONSULTING_WAIT_MS : LOCK_WAIT_MS);
    if (mode == STATE_CONSULTED) {
        check_format(state);
        return;
    }
    execute(state, "PRAGMA locking_mode = EXCLUSIVE");
    gboolean is_new = state_run(state, "SELECT count(*) FROM sqlite_schema") == 0;
    if (!is_new)
        check_format(state);

    /* A commit outlives a kill at once and a power cut after the next checkpoint. A new file has nothing to
     * lose, and waits for no disk. */
    execute(state,
            is_new ? "PRAGMA synchronous = OFF; PRAGMA page_size = 8192" : "PRAGMA synchronous = NORMAL");
    execute(state, "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4096; BEGIN EXCLUSIVE");
    if (is_new) {
        execute(state, tables);
        execute(state, format_marks);
    }
    execute(state, "COMMIT; PRAGMA synchronous = NORMAL");
    if (mode == STATE_REHEARSAL)
        execute(state, "BEGIN");
}

static void disconnect_file(State *state)
{
    g_hash_table_remove_all(state->statements);
    g_clear_pointer(&state->db, sqlite3_close);
}

static void set_aside(State *state)
{
    g_autofree char *aside = g_strconcat(state->path, ".damaged", NULL);
    g_autofree char *log = g_strconcat(state->path, "-wal", NULL);
    disconnect_file(state);
    if (g_rename(state->path, aside) != 0)
        return;
    g_message("the damaged job state is now %s", aside);
    g_remove(log);
    g_clear_error(&state->error);
    if (create_file(state->path, &state->error))
        connect_file(state, STATE_DURABLE);
}

static void finalize_statement(gpointer statement)
{
    sqlite3_finalize(statement);
}

State *state_open(const char *path, StateMode mode, gboolean forget, GError **error)
{
    g_autoptr(State) state = g_new0(State, 1);
    g_mutex_init(&state->lock);
    state->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement);
    state->on_disk = mode == STATE_DURABLE || mode == STATE_CONSULTED ||
                     (mode == STATE_REHEARSAL && !forget && g_file_test(path, G_FILE_TEST_EXISTS));
    /* An absolute path cannot be mistaken for one of SQLite's special names. */
    state->path = state->on_disk ? g_canonicalize_filename(path, NULL) : g_strdup("in the temporary folder");
    if (mode == STATE_DURABLE && !create_file(state->path, error))
        return NULL;

    connect_file(state, mode);
    if (forget && mode == STATE_DURABLE) {
        state_check(state);
        if (state->damaged)
            set_aside(state);
    }
    if (state->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&state->error));
        return NULL;
    }
    return g_steal_pointer(&state);
}

void state_close(State *state)
{
    if (state == NULL)
        return;
    disconnect_file(state);
    g_hash_table_unref(state->statements);
    g_mutex_clear(&state->lock);
    g_clear_error(&state->error);
    g_free(state->path);
    g_free(state);
}
