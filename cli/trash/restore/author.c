/*
 * author.c
 *		Runs statements made from a record with the rights of its author, and no more.
 *
 * A record holds SQL, and even harmless SQL runs the functions in a table's keys, indexes
 * and constraints.  SET ROLE does not confine those, since they can RESET ROLE.  Nor does a
 * SECURITY DEFINER function: it can leave behind a setting, a temporary view or a deferred
 * trigger for the session to run into.  The server's own answer is the security-restricted
 * operation, and REFRESH MATERIALIZED VIEW is the statement that runs a function in one.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"

#include "run/action.h"
#include "trash/restore/restore.h"

/* The user's search path for event triggers, but with "$user" not meaning the author's schema. */
static const char own_path_sql[] = SQL_USER_PATH
	"SELECT pg_catalog.set_config('search_path', pg_catalog.array_to_string(ARRAY(SELECT"
	" pg_catalog.quote_ident(pg_catalog.unnest(pg_catalog.current_schemas(false)))), ','), true);";

/*
 * Appends statements, each with its semicolon, so that they run for the author of a bin.  The
 * role lasts until the transaction ends.
 *
 * The function and the view last for one transaction, so the author cannot alter them first.
 * The cast keeps the parser from feeding our text to the input function of another type.
 */
void
append_for_author(PQExpBuffer script, PGconn *conn, const Bin *bin, const char *sql)
{
	char *name;

	Assert(bin->permitted);
	if (!bin->confined)
	{
		appendPQExpBuffer(script, "SET LOCAL ROLE %s; %s", bin->author, sql);
		return;
	}
	name = psprintf("%s.fastdrop_step_%d", bin->name, PQbackendPID(conn));
	appendPQExpBuffer(script,
					  "%s SET LOCAL ROLE %s;"
					  "CREATE FUNCTION %s(pg_catalog.text) RETURNS pg_catalog.bool LANGUAGE plpgsql"
					  " SET search_path = '' AS 'BEGIN EXECUTE $1; RETURN true; END';"
					  "CREATE MATERIALIZED VIEW %s AS SELECT %s(",
					  own_path_sql, bin->author, name, name, name);
	appendStringLiteralConn(script, sql, conn);
	appendPQExpBuffer(
		script,
		"::pg_catalog.text) WITH NO DATA; REFRESH MATERIALIZED VIEW %s;"
		"DROP MATERIALIZED VIEW %s; DROP FUNCTION %s(pg_catalog.text);" SQL_EMPTY_PATH,
		name, name, name);
	pg_free(name);
}

/*
 * Runs such statements as one transaction and in one round trip.  The commit is not flushed:
 * the record keeps a tie until a later commit, which is, strikes it out.
 */
PGresult *
run_for_author(PGconn *conn, const Bin *bin, const char *sql)
{
	PQExpBufferData script;
	PGresult *error;

	Assert(PQtransactionStatus(conn) != PQTRANS_INTRANS);
	initPQExpBuffer(&script);
	appendPQExpBufferStr(&script, "SET LOCAL synchronous_commit = off;");
	append_for_author(&script, conn, bin, sql);
	error = try_command(conn, script.data);
	termPQExpBuffer(&script);
	return error;
}
