/*
 * session.c
 *		Opens connections and runs queries.
 *
 * Every connection has an empty search_path, so our SQL means the same whatever
 * users have created, and speaks an encoding in which no byte of a wide
 * character can be taken for a quote.  Text from the user travels only as
 * parameters.  The names in our DROP and LOCK statements were quoted by the
 * server.
 */
#include "postgres_fe.h"

#include "common/connect.h"

#include "cli.h"
#include "util/session.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/vector.h"

#define OLDEST_SERVER 150000

/*
 * Undoes settings of the role or database that would get in the way.  The one
 * timeout we set frees our locks if the program is suspended or cut off.
 */
static const char settings_sql[] =
	"SELECT set_config(name, value, false) FROM (VALUES"
	" ('statement_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),"
	" ('idle_in_transaction_session_timeout', '30s'), ('client_min_messages', 'warning'),"
	" ('default_transaction_isolation', 'read committed'), ('quote_all_identifiers', 'off'),"
	" ('jit', 'off'), ('max_parallel_workers_per_gather', '0')) AS wanted (name, value) "
	"WHERE current_setting(name, true) IS NOT NULL";

static void
choose_encoding(PGconn *conn)
{
	const char *encoding = PQparameterStatus(conn, "server_encoding");

	/* These two have no conversion to UTF-8; pass their bytes through. */
	if (encoding == NULL ||
		(strcmp(encoding, "SQL_ASCII") != 0 && strcmp(encoding, "MULE_INTERNAL") != 0))
		encoding = "UTF8";
	if (PQsetClientEncoding(conn, encoding) != 0)
		pg_fatal("could not set the client encoding: %s", PQerrorMessage(conn));
}

/* With several hosts, or after a failover, OIDs could mean something else. */
static bool
is_same_database(PGconn *conn, Database *database)
{
	PGresult *result =
		run_query(conn,
				  "SELECT oid || ' ' || extract(epoch FROM pg_postmaster_start_time()),"
				  " datname FROM pg_database WHERE datname = current_database()",
				  NULL);
	bool same;

	if (database->identity == NULL)
	{
		database->identity = pg_strdup(PQgetvalue(result, 0, 0));
		database->name = pg_strdup(PQgetvalue(result, 0, 1));
		database->host = pg_strdup(PQhost(conn));
		database->port = pg_strdup(PQport(conn)[0] != '\0' ? PQport(conn) : DEF_PGPORT_STR);
	}
	same = strcmp(database->identity, PQgetvalue(result, 0, 0)) == 0;
	PQclear(result);
	return same;
}

/* Applies --role, if that is given, for the rest of the session. */
static void
assume_role(PGconn *conn, const char *role)
{
	PGresult *result;

	if (role == NULL)
		return;
	result = try_query(conn, "SELECT set_config('role', $1, false)", PARAMS(role));
	if (!result_ok(result))
		pg_fatal("invalid value for --role: %s", printable(result_message(conn, result)));
	PQclear(result);
}

static PGconn *
open_session(Database *database, bool may_fail)
{
	ConnParams params = database->settings->connection;
	PGconn *conn;

	if (database->requested != NULL)
	{
		params.dbname = database->settings->maintenance_db;
		params.override_dbname = database->requested;
	}

	/* An empty name leaves the choice to libpq: a service, PGDATABASE or the user's name. */
	if (params.dbname == NULL)
		params.dbname = "";
	conn = connectDatabase(&params, PROGRAM_NAME, false, may_fail, true);
	if (conn == NULL)
		return NULL;
	if (PQserverVersion(conn) < OLDEST_SERVER)
		pg_fatal("server version %s is not supported; the oldest supported is %d",
				 PQparameterStatus(conn, "server_version"), OLDEST_SERVER / 10000);
	cancel_on_signal(conn);
	choose_encoding(conn);
	run_command(conn, settings_sql);
	assume_role(conn, database->settings->role);
	if (is_same_database(conn, database))
		return conn;
	if (!may_fail)
		pg_fatal("a new connection reached a different or restarted server");
	session_close(conn);
	return NULL;
}

/* Opens a session in a database, or ends the program. */
PGconn *
session_open(Database *database)
{
	return open_session(database, false);
}

/* Returns NULL if the server refuses, or is not the one that earlier sessions reached. */
PGconn *
session_open_if_possible(Database *database)
{
	return open_session(database, true);
}

/* Connects as "conn" did, to "dbname" unless that is NULL.  The result may be NULL, or bad. */
static PGconn *
connect_beside(PGconn *conn, const char *dbname)
{
	PQconninfoOption *settings = PQconninfo(conn);
	const char **keys;
	const char **values;
	PGconn *second;
	int count = 0;

	if (settings == NULL)
		return NULL;
	while (settings[count].keyword != NULL)
		count++;
	keys = pg_malloc0((count + 1) * sizeof(char *));
	values = pg_malloc0((count + 1) * sizeof(char *));
	for (int i = 0; i < count; i++)
	{
		keys[i] = settings[i].keyword;
		values[i] = settings[i].val;
		if (strcmp(keys[i], "host") == 0)
			values[i] = PQhost(conn);
		else if (strcmp(keys[i], "hostaddr") == 0)
			values[i] = PQhostaddr(conn);
		else if (strcmp(keys[i], "port") == 0)
			values[i] = PQport(conn);
		else if (strcmp(keys[i], "dbname") == 0 && dbname != NULL)
			values[i] = dbname;
	}
	second = PQconnectdbParams(keys, values, false);
	PQconninfoFree(settings);
	pg_free(keys);
	pg_free(values);
	return second;
}

/*
 * Returns why the user of "conn" may not enter another database of its server, or
 * NULL.  Any other failure to connect, such as a full server, gives NULL too.
 */
const char *
session_why_barred(PGconn *conn, const char *dbname)
{
	PGconn *second = connect_beside(conn, dbname);
	const char *why = NULL;

	if (PQstatus(second) != CONNECTION_OK)
	{
		/* libpq gives the SQLSTATE of a refused connection only in a verbose message. */
		PQsetErrorVerbosity(second, PQERRORS_SQLSTATE);
		PQreset(second);
		if (strstr(PQerrorMessage(second), ":  " SQLSTATE_NO_PRIVILEGE "\n") != NULL)
			why = "you have no CONNECT privilege on it";
		else if (strstr(PQerrorMessage(second), ":  " SQLSTATE_NOT_AUTHORIZED "\n") != NULL)
			why = "the server's pg_hba.conf does not let you in";
	}
	PQfinish(second);
	return why;
}

/*
 * Opens a plain connection to the server that "conn" reached, or returns NULL.
 * It neither prompts nor exits, so a job may call it.  Close it with PQfinish().
 * It does without --role, since only the user who logged in may signal our sessions.
 */
PGconn *
session_open_beside(PGconn *conn)
{
	PGconn *second = connect_beside(conn, NULL);
	PGresult *error = try_command(second, ALWAYS_SECURE_SEARCH_PATH_SQL);
	if (error == NULL)
		error = try_command(second, settings_sql);
	if (error == NULL)
		return second;
	PQclear(error);
	PQfinish(second);
	return NULL;
}

void
session_close(PGconn *conn)
{
	cancel_on_signal(NULL);
	PQfinish(conn);
}

/*
 * Applies --lock-timeout.  A waiter cancels autovacuum only when its
 * deadlock_timeout expires, so bring that within the wait if we are allowed to.
 * It also makes us, not the application, the one who finds a deadlock and yields.
 */
void
session_limit_lock_waits(PGconn *conn, int timeout_ms)
{
	char *timeout = psprintf("%d", timeout_ms);

	PQclear(run_query(conn,
					  "SELECT set_config('lock_timeout', $1::int::text, false),"
					  " (SELECT set_config(name, least(setting::int, $1::int / 2 + 1)::text, false)"
					  "  FROM pg_settings WHERE name = 'deadlock_timeout'"
					  "  AND has_parameter_privilege('deadlock_timeout', 'SET'))",
					  PARAMS(timeout)));
	pg_free(timeout);
}

void
session_require_writable(PGconn *conn)
{
	PGresult *result =
		run_query(conn, "SELECT current_setting('transaction_read_only')::bool", NULL);

	if (field_bool(result, 0, 0))
		pg_fatal("the server is a standby, or default_transaction_read_only is on");
	PQclear(result);
}

/* In a transaction, whatever happens between these two is undone, changes of settings included. */
void
enter_user_context(PGconn *conn)
{
	run_command(conn, "SAVEPOINT user_context; SET LOCAL search_path TO DEFAULT");
}

void
leave_user_context(PGconn *conn)
{
	run_command(conn, "ROLLBACK TO user_context");
}

static int
count_params(const char *const *params)
{
	int count = 0;

	while (params != NULL && params[count] != NULL)
		count++;
	return count;
}

/* Never returns NULL.  Without parameters, "sql" may hold several statements. */
PGresult *
try_query(PGconn *conn, const char *sql, const char *const *params)
{
	PGresult *result =
		params == NULL ? PQexec(conn, sql)
					   : PQexecParams(conn, sql, count_params(params), NULL, params, NULL, NULL, 0);

	if (result == NULL)
		result = PQmakeEmptyPGresult(conn, PGRES_FATAL_ERROR);
	if (result == NULL)
		pg_fatal("out of memory");
	return result;
}

/* Runs statements whose rows do not matter.  Returns the error, or NULL. */
PGresult *
try_command(PGconn *conn, const char *sql)
{
	PGresult *result = try_query(conn, sql, NULL);

	if (!result_ok(result))
		return result;
	PQclear(result);
	return NULL;
}

/*
 * Sends statements in one message, and adds to "results" those that have rows.  The
 * server stops at an error.  Returns that, or NULL.
 */
PGresult *
try_script(PGconn *conn, const char *sql, ResultList *results)
{
	PGresult *error = NULL;
	PGresult *result;

	if (!PQsendQuery(conn, sql))
		error = PQmakeEmptyPGresult(conn, PGRES_FATAL_ERROR);
	while ((result = PQgetResult(conn)) != NULL)
	{
		if (PQresultStatus(result) == PGRES_TUPLES_OK)
		{
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			GROW_ARRAY(results->items, results->count, results->capacity);
			results->items[results->count++] = result;
		}
		else if (error == NULL && PQresultStatus(result) == PGRES_FATAL_ERROR)
			error = result;
		else
			PQclear(result);
	}
	return error;
}

/* Frees what try_script() has gathered, and leaves the list empty. */
void
results_free(ResultList *results)
{
	for (uint32 i = 0; i < results->count; i++)
		PQclear(results->items[i]);
	pg_free(results->items);
	*results = (ResultList){0};
}

bool
result_ok(const PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);

	return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
}

bool
result_has_state(const PGresult *result, const char *sqlstate)
{
	const char *actual = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return actual != NULL && strcmp(actual, sqlstate) == 0;
}

/* Was an error raised in this function of the server's?  For where its SQLSTATE says too little. */
bool
result_came_from(const PGresult *result, const char *function)
{
	const char *actual = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);

	return actual != NULL && strcmp(actual, function) == 0;
}

bool
result_is_lock_failure(const PGresult *result)
{
	return result_has_state(result, SQLSTATE_LOCK_NOT_AVAILABLE) ||
		   result_has_state(result, SQLSTATE_DEADLOCK);
}

/* Returns the text of an error, for the caller to free. */
char *
result_message(const PGconn *conn, const PGresult *result)
{
	const char *primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

	if (primary == NULL)
	{
		const char *message = PQerrorMessage(conn);

		return pnstrdup(message, strcspn(message, "\n"));
	}
	return detail != NULL ? psprintf("%s: %s", primary, detail) : pg_strdup(primary);
}

PGresult *
require_ok(const PGconn *conn, PGresult *result)
{
	if (!result_ok(result))
		pg_fatal("query failed: %s", result_message(conn, result));
	return result;
}

PGresult *
run_query(PGconn *conn, const char *sql, const char *const *params)
{
	return require_ok(conn, try_query(conn, sql, params));
}

void
run_command(PGconn *conn, const char *sql)
{
	PQclear(run_query(conn, sql, NULL));
}

/* Runs a query whose result may be too large to hold. */
void
for_each_row(PGconn *conn, const char *sql, const char *const *params, RowCallback callback,
			 void *context)
{
	PGresult *result;

	if (!PQsendQueryParams(conn, sql, count_params(params), NULL, params, NULL, NULL, 0) ||
		!PQsetSingleRowMode(conn))
		require_ok(conn, NULL);
	while ((result = PQgetResult(conn)) != NULL)
	{
		if (PQntuples(require_ok(conn, result)) > 0)
			callback(result, context);
		PQclear(result);
	}
}

/* NULL reads as 0. */
int64
field_int(const PGresult *result, int row, int column)
{
	return strtoll(PQgetvalue(result, row, column), NULL, 10);
}

/* NULL reads as false. */
bool
field_bool(const PGresult *result, int row, int column)
{
	return PQgetvalue(result, row, column)[0] == 't';
}
