/*
 * watch.c
 *		Runs a concurrent statement, and withdraws it when it is in the way.
 *
 * Such a statement waits for older transactions to end, which takes long and
 * hurts nobody.  It also waits for exclusive locks, and then others queue behind
 * it.  lock_timeout cannot tell the two apart.  So we set it for the harmless
 * wait, and have a second connection, the watcher, look out for the other kind.
 *
 * The server takes the locks of a detach in its own order, so it may wait for one table
 * while it holds another.  The watcher ends that before anyone looks for a deadlock.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "catalog/pg_class_d.h"

#include "run/run.h"
#include "util/session.h"
#include "util/signals.h"

#define LONGEST_POLL_MS 25

/*
 * Is process $1 waiting, while another has waited $2 milliseconds for it, or
 * while one that it waits for is waiting for it?  We also give up on the statement's
 * first lock: whoever has that can move the names.
 */
static const char in_the_way_sql[] =
	"WITH waiting AS MATERIALIZED (SELECT pid, mode, waitstart FROM pg_locks WHERE NOT granted) "
	"SELECT FROM waiting ours WHERE pid = $1 AND (mode = 'ShareUpdateExclusiveLock' OR EXISTS ("
	" SELECT FROM waiting WHERE CASE WHEN clock_timestamp() - waitstart > $2 * interval '1 ms'"
	"  OR pid = ANY (pg_blocking_pids($1))"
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
	snprintf(limit, sizeof(limit), "%d", brief_wait_ms(batch));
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
	int poll_ms = Min(brief_wait_ms(batch) / 4 + 1, LONGEST_POLL_MS);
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
 * and sets "yielded" if the error is our own doing.  It is "entangled" if it locks
 * several tables that the application uses.
 */
PGresult *
run_watched(Batch *batch, const char *sql, bool entangled, bool *yielded)
{
	PGconn *conn = batch->conn;
	bool defers_check = entangled && batch->own_deadlock_ms != batch->deadlock_ms;
	PQExpBufferData settings;
	PGresult *error;
	PGresult *result;

	/* If we are killed, the server should not go on unwatched.  Not every platform allows this. */
	PQclear(try_command(conn, "SET client_connection_check_interval = '100ms'"));

	/*
	 * The user's event triggers expect the user's search path.  A detach must see every row that
	 * refers to the partition.  Our short deadlock_timeout would be quicker than the watcher.
	 */
	initPQExpBuffer(&settings);
	printfPQExpBuffer(
		&settings, "SET lock_timeout = %d; SET search_path TO DEFAULT;%s%s",
		Max(batch->plan->settings->retry_time_ms, batch->run->settings->lock_timeout_ms),
		batch->concurrent->relkind != RELKIND_INDEX ? "SET row_security = off;" : "",
		defers_check ? "RESET deadlock_timeout" : "");
	error = try_command(conn, settings.data);
	termPQExpBuffer(&settings);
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
	initPQExpBuffer(&settings);
	printfPQExpBuffer(&settings,
					  "SET lock_timeout = %d; SET search_path = ''; RESET row_security;"
					  " RESET client_connection_check_interval;",
					  batch->run->settings->lock_timeout_ms);
	if (defers_check)
		appendPQExpBuffer(&settings, "SET deadlock_timeout = %d", batch->own_deadlock_ms);
	while (PQstatus(conn) == CONNECTION_OK && (result = try_command(conn, settings.data)) != NULL)
		PQclear(result);
	termPQExpBuffer(&settings);
	return error;
}
