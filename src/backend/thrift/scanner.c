#include "backend/thrift/scanner.h"

#include "backend/thrift/thrift.h"
#include "core/units.h"

enum {
    MAX_RESULTS_PER_CALL = 8192,
};

#define CLOSE_TIMEOUT (2 * G_TIME_SPAN_SECOND)

void scanner_resize_calls(Session *session, gsize results, gsize bytes)
{
    gsize fitting = results * MIB / MAX(bytes, 1);
    session->results_per_call = (gint32)MAX(MIN(fitting, MIN(results * 8, MAX_RESULTS_PER_CALL)), 1);
}

static void close_by_id(Session *session, gint32 scanner)
{
    if (session->connection.endpoint->backend == &thrift1_backend)
        h_hbase_if_scanner_close(session->client1, scanner, &session->complaint, &session->bad_argument,
                                 &session->failure);
    else
        h_t_h_base_service_if_close_scanner(session->client, scanner, &session->complaint,
                                            &session->bad_argument, &session->failure);
    session_finish(session, NULL);
}

/* Ids count from 0 in each gateway, so on another connection this one may name a stranger's scanner. That is
 * risked only when our own stop broke the connection; otherwise the lease frees the scanner. */
void scanner_close(Session *session)
{
    Connection *connection = &session->connection;
    if (!session->scanner_open)
        return;
    session->scanner_open = FALSE;

    if (g_cancellable_is_cancelled(connection->endpoint->stop))
        connection->timeout = CLOSE_TIMEOUT;
    if (!connection->broken) {
        session->link->stop = NULL;
        close_by_id(session, session->scanner);
        session->link->stop = connection->endpoint->stop;
    } else if (error_is(session->link->error, FERRY_ERROR_STOPPED)) {
        Endpoint hurried = *connection->endpoint;
        hurried.timeout = CLOSE_TIMEOUT;
        g_autoptr(Session) fresh = session_open(&hurried, session->turn, NULL, NULL);
        if (fresh != NULL)
            close_by_id(fresh, session->scanner);
    }
}
