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

#include "trash/restore/restore.h"

/*
 * The function and the view last for one transaction, so the author cannot alter them first.
 * The cast keeps the parser from feeding our text to the input function of another type.
 */
static void
append_confined(PQExpBuffer script, PGconn *conn, const Bin *bin, const char *sql)
{
	char *name = psprintf("%s.fastdrop_step_%d", bin->name, PQbackendPID(conn));

	appendPQExpBuffer(script,
					  "SET LOCAL search_path TO DEFAULT;"
					  "CREATE FUNCTION %s(pg_catalog.text) RETURNS pg_catalog.bool LANGUAGE plpgsql"
					  " SET search_path = '' AS 'BEGIN EXECUTE $1; RETURN true; END';"
					  "CREATE MATERIALIZED VIEW %s AS SELECT %s(",
					  name, name, name);
	appendStringLiteralConn(script, sql, conn);
	appendPQExpBuffer(script,
					  "::pg_catalog.text) WITH NO DATA; REFRESH MATERIALIZED VIEW %s;"
					  "DROP MATERIALIZED VIEW %s; DROP FUNCTION %s(pg_catalog.text);",
					  name, name, name);
	pg_free(name);
}

/*
 * Runs statements, each with its semicolon, as one transaction and in one round trip.  The
 * commit is not flushed: the record keeps a tie until a later commit, which is, strikes it out.
 */
PGresult *
run_for_author(PGconn *conn, const Bin *bin, const char *sql)
{
	PQExpBufferData script;
	PGresult *error;

	Assert(bin->permitted && PQtransactionStatus(conn) != PQTRANS_INTRANS);
	initPQExpBuffer(&script);
	appendPQExpBuffer(&script, "SET LOCAL synchronous_commit = off; SET LOCAL ROLE %s;",
					  bin->author);
	if (bin->confined)
		append_confined(&script, conn, bin, sql);
	else
		appendPQExpBufferStr(&script, sql);
	error = try_command(conn, script.data);
	termPQExpBuffer(&script);
	return error;
}
