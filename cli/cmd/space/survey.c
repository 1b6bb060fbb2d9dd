/*
 * survey.c
 *		The session in which the "space" command looks, and the means that it has there.
 *
 * The session is read-only.  It asks for no lock but a query's, holds none from one
 * statement to the next, and passes over the tables that pg_locks shows to be locked.
 * A short lock_timeout covers those that are locked a moment later.
 */
#include "postgres_fe.h"

#include "cmd/space/survey.h"

#define LOCK_ATTEMPTS 3

/* A row that a policy hides would pass for free space, so that must be an error. */
static const char session_sql[] =
	"SET default_transaction_read_only = on; SET lock_timeout = '20ms'; SET row_security = off";

/* The qualified name of an extension's function, or null if the role may not call it. */
#define SQL_FUNCTION_OF(extension, name, types)                                                    \
	" (SELECT format('%I.%I', nspname, proname) FROM pg_extension e"                               \
	" JOIN pg_namespace n ON n.oid = extnamespace JOIN pg_proc p ON pronamespace = n.oid"          \
	" JOIN pg_depend ON classid = p.tableoid AND objid = p.oid AND refobjid = e.oid"               \
	" WHERE extname = '" extension "' AND proname = '" name "'"                                    \
	" AND oidvectortypes(proargtypes) = '" types "'"                                               \
	" AND has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')) "

#define SQL_HAS_EXTENSION(name) " EXISTS (SELECT FROM pg_extension WHERE extname = '" name "') "

/* Is a tool that rewrites tables installed, and may a role use what is in its schema? */
#define SQL_MAY_USE(extension, schema, role)                                                       \
	SQL_HAS_EXTENSION(extension)                                                                   \
	"AND (SELECT rolsuper OR has_schema_privilege(oid,"                                            \
	" to_regnamespace('" schema "'), 'USAGE') FROM pg_roles WHERE rolname = " role ") "

enum MeansColumn
{
	MEANS_BLOCK_SIZE,
	MEANS_STANDBY,
	MEANS_SUPERUSER,
	MEANS_LOADED,
	MEANS_CREATED,
	MEANS_TRIM_IS_ON,
	MEANS_ORPHANS,
	MEANS_FREESPACE,
	MEANS_APPROX,
	MEANS_PG_REPACK,
	MEANS_PG_SQUEEZE,
	MEANS_REPACKS_ONLINE,
	MEANS_OPEN_TRANSACTIONS
};

/* clang-format off */
static const char means_sql[] =
	"SELECT current_setting('block_size'), pg_is_in_recovery(), current_setting('is_superuser')::bool,"
	" EXISTS (SELECT FROM pg_settings WHERE name = 'fastdrop.enabled'),"
	SQL_HAS_EXTENSION("pg_fastdrop") ","
	" current_setting('fastdrop.enabled', true) = 'on'"
	"  AND concat(current_setting('fastdrop.inactive_paths', true), ',',"
	"   current_setting('fastdrop.disabled_paths', true)) !~ '[[:<:]]trim[[:>:]]',"
	SQL_FUNCTION_OF("pg_fastdrop", "orphans", "boolean") "IS NOT NULL,"
	SQL_FUNCTION_OF("pg_freespacemap", "pg_freespace", "regclass, bigint") ","
	SQL_FUNCTION_OF("pgstattuple", "pgstattuple_approx", "regclass") ","
	SQL_MAY_USE("pg_repack", "repack", "session_user") ","
	SQL_MAY_USE("pg_squeeze", "squeeze", "current_user") ","
	" current_setting('wal_level') <> 'minimal'"
	"  AND current_setting('max_repack_replication_slots', true) <> '0',"
	" ARRAY(SELECT DISTINCT virtualtransaction FROM pg_locks)";
/* clang-format on */

/* Returns a copy of a field, or NULL for a null. */
char *
field_copy(const PGresult *result, int row, int column)
{
	return PQgetisnull(result, row, column) ? NULL : pg_strdup(PQgetvalue(result, row, column));
}

/* A null reads as 0. */
double
field_double(const PGresult *result, int row, int column)
{
	return strtod(PQgetvalue(result, row, column), NULL);
}

/* Takes over a connection that is in no transaction. */
void
survey_begin(Survey *survey, Database *database, PGconn *conn, SpaceReport *report)
{
	PGresult *means = run_query(conn, means_sql, NULL);
	bool has_extension = field_bool(means, 0, MEANS_LOADED) && field_bool(means, 0, MEANS_CREATED);

	Assert(PQtransactionStatus(conn) == PQTRANS_IDLE);
	*survey = (Survey){.database = database,
					   .conn = conn,
					   .report = report,
					   .block_size = (int) field_int(means, 0, MEANS_BLOCK_SIZE),
					   .standby = field_bool(means, 0, MEANS_STANDBY),
					   .superuser = field_bool(means, 0, MEANS_SUPERUSER),
					   .loaded = field_bool(means, 0, MEANS_LOADED),
					   .has_extension = has_extension,
					   .can_trim = has_extension && field_bool(means, 0, MEANS_TRIM_IS_ON),
					   .lists_orphans = has_extension && field_bool(means, 0, MEANS_ORPHANS),
					   .freespace = field_copy(means, 0, MEANS_FREESPACE),
					   .approx = field_copy(means, 0, MEANS_APPROX),
					   .has_pg_repack = field_bool(means, 0, MEANS_PG_REPACK),
					   .has_pg_squeeze = field_bool(means, 0, MEANS_PG_SQUEEZE),
					   .repacks_online = field_bool(means, 0, MEANS_REPACKS_ONLINE),
					   .open_transactions = field_copy(means, 0, MEANS_OPEN_TRANSACTIONS)};
	PQclear(means);
	run_command(conn, session_sql);
}

/* Frees the server's memory: a backend keeps a cache entry for each relation that it has opened. */
void
survey_reconnect(Survey *survey)
{
	session_close(survey->conn);
	survey->conn = session_open(survey->database);
	run_command(survey->conn, session_sql);
}

/*
 * Runs a query that has an array of relations as $1, and measures none for which
 * SQL_IS_LOCKED holds.  If new locks keep getting in its way, that is made to hold for all.
 */
PGresult *
query_around_locks(const Survey *survey, const char *sql, const Oid *oids, uint32 count)
{
	char *literal = vector_literal(&(Vector){.values = (Oid *) oids, .count = count});
	PGresult *result = NULL;

	for (int attempt = 0; attempt <= LOCK_ATTEMPTS; attempt++)
	{
		PQclear(result);
		result = try_query(survey->conn, sql, PARAMS(literal, attempt < LOCK_ATTEMPTS ? "f" : "t"));
		if (!result_is_lock_failure(result))
			break;
	}
	pg_free(literal);
	return require_ok(survey->conn, result);
}

/* Records what could not be seen in this database.  "example" names an object, or is NULL. */
void
survey_gap(const Survey *survey, const char *code, const char *text, const char *example)
{
	add_gap(
		survey->report,
		(Gap){.code = code, .database = survey->database->name, .text = text, .example = example});
}

/*
 * Runs a query about the object "name", which may have been locked, dropped or damaged
 * since we heard of it.  Returns NULL if it fails, and records a gap in that case.
 */
PGresult *
survey_try(const Survey *survey, const char *name, const char *sql, const char *const *params)
{
	PGresult *result = try_query(survey->conn, sql, params);

	if (result_ok(result) || PQstatus(survey->conn) != CONNECTION_OK)
		return require_ok(survey->conn, result);
	if (result_is_lock_failure(result))
		survey_gap(survey, "locked", LOCKED_TEXT, name);
	else if (!result_has_state(result, SQLSTATE_UNDEFINED_TABLE))
	{
		char *message = result_message(survey->conn, result);
		char *example = psprintf("%s (%s)", name, message);

		survey_gap(survey, "error", "could not be examined", example);
		pg_free(example);
		pg_free(message);
	}
	PQclear(result);
	return NULL;
}
