/*
 * watch.c
 *		Runs a concurrent statement, and withdraws it when it is in the way.
 *
 * Such a statement waits for older transactions to end, which takes long and
 * hurts nobody.  It also waits for exclusive locks, and then others queue behind
 * it.  lock_timeout cannot tell the two apart.  So we set it for the harmless
 * wait, and have a second connection, the watcher, look out for the other kind.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "run/run.h"
#include "util/session.h"
#include "util/signals.h"

#define LONGEST_POLL_MS 25

/*
 * Is process $1 waiting, while another has waited $2 milliseconds for it?  We also
 * give up on the statement's first lock: whoever has that can move the names.
 */
static const char in_the_way_sql[] =
	"WITH waiting AS MATERIALIZED (SELECT pid, mode, waitstart FROM pg_locks WHERE NOT granted) "
	"SELECT FROM waiting ours WHERE pid = $1 AND (mode = 'ShareUpdateExclusiveLock' OR EXISTS ("
	" SELECT FROM waiting WHERE CASE WHEN clock_timestamp() - waitstart > $2 * interval '1 ms'"
	"  THEN $1 = ANY (pg_blocking_pids(pid)) END))";

/* Without a watcher we cannot know, and so must assume it. */
static bool
is_in_the_way(Batch *batch)
{
	char pid[16];
	char limit[16];
	PGresult *result;
	bool answer;

	snprintf(pid, sizeof(pid), "%d", PQbackendPID(batch->conn));
	snprintf(limit, sizeof(limit), "%d", batch->run->settings->lock_timeout_ms);
	result = try_query(batch->watcher, in_the_way_sql, PARAMS(pid, limit));
	answer = !result_ok(result) || PQntuples(result) > 0;
	PQclear(result);
	return answer;
}

/* Returns when the statement has ended.  Did we cancel it? */
static bool
watch(Batch *batch)
{
	struct pollfd answer = {.fd = PQsocket(batch->conn), .events = POLLIN};
	int poll_ms = Min(batch->run->settings->lock_timeout_ms / 4 + 1, LONGEST_POLL_MS);
	PGcancel *cancel = PQgetCancel(batch->conn);
	bool cancelled = false;

	while (PQconsumeInput(batch->conn) && PQisBusy(batch->conn))
	{
		if (poll(&answer, 1, poll_ms) == 0 && is_in_the_way(batch))
		{
			send_cancel(cancel);
			cancelled = true;
		}
	}
	PQfreeCancel(cancel);
	return cancelled;
}

/*
 * Runs one statement outside a transaction.  Returns the server's error, or NULL,
 * and sets "yielded" if the error is our own doing.
 */
PGresult *
run_watched(Batch *batch, const char *sql, bool *yielded)
{
	PGconn *conn = batch->conn;
	char settings[128];
	PGresult *error;
	PGresult *result;

	/* If we are killed, the server should not go on unwatched.  Not every platform allows this. */
	PQclear(try_command(conn, "SET client_connection_check_interval = '100ms'"));

	/* The user's event triggers expect the user's search path. */
	snprintf(settings, sizeof(settings), "SET lock_timeout = %d; SET search_path TO DEFAULT",
			 Max(batch->plan->settings->retry_time_ms, batch->run->settings->lock_timeout_ms));
	error = try_command(conn, settings);
	if (error != NULL)
		return error;

	if (PQsendQuery(conn, sql))
		*yielded = watch(batch);
	else
		error = PQmakeEmptyPGresult(conn, PGRES_FATAL_ERROR);
	while ((result = PQgetResult(conn)) != NULL)
	{
		if (error == NULL && !result_ok(result))
			error = result;
		else
			PQclear(result);
	}
	*yielded = *yielded && result_has_state(error, SQLSTATE_QUERY_CANCELED);

	/* Only a cancel request can make this fail, and no more work may follow without it. */
	snprintf(settings, sizeof(settings),
			 "SET lock_timeout = %d; SET search_path = ''; RESET client_connection_check_interval",
			 batch->run->settings->lock_timeout_ms);
	while (PQstatus(conn) == CONNECTION_OK && (result = try_command(conn, settings)) != NULL)
		PQclear(result);
	return error;
}
