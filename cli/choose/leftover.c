/*
 * leftover.c
 *		Sees to it that a detached partition is not forgotten.
 *
 * A concurrent detach and the DROP after it cannot share a transaction.  Between
 * the two the table is no longer a partition, so --partitions-of, or a query on
 * pg_inherits, would never choose it again.  Before a detach begins we therefore
 * add a line to the table's comment: the mark.  A marked table that is no longer
 * a partition is a leftover.
 *
 * A mark never widens a choice.  A leftover is chosen by the query that chose it
 * before, or by the bound that it had (partitions.c).  Other runs only warn.
 */
#include "postgres_fe.h"

#include "choose/leftover.h"
#include "util/session.h"
#include "util/warnings.h"

#define SQL_QUERY_DIGEST SQL_DIGEST("$1::text")

static const char *
query_of(const Choice *choice)
{
	return choice->settings->query != NULL ? choice->settings->query : "";
}

/*
 * Warns of each pending detach in the database, since queries no longer see those rows.
 * "going" holds the sorted OIDs of tables that are about to be removed anyway, or is NULL.
 */
void
warn_of_pending_detaches(PGconn *conn, const Vector *going)
{
	PGresult *result = run_query(
		conn,
		"SELECT oid, parent_oid, name, parent, bound, obj_description(oid, 'pg_class') ~" SQL_MARK_PATTERN
		"FROM" SQL_PENDING_DETACHES "pending ORDER BY oid",
		NULL);

	for (int row = 0; row < PQntuples(result); row++)
	{
		const char *name = PQgetvalue(result, row, 2);
		const char *parent = PQgetvalue(result, row, 3);

		if (going != NULL && (sorted_vector_has(going, field_int(result, row, 0)) ||
							  sorted_vector_has(going, field_int(result, row, 1))))
			continue;
		warn_user(
			"the detach of %s is pending, so %s does not show its rows; to get them back, %sin database \"%s\": "
			"ALTER TABLE %s DETACH PARTITION %s FINALIZE; ALTER TABLE %s ATTACH PARTITION %s %s",
			name, parent,
			field_bool(result, row, 5) ? "remove pg_fastdrop's line from its comment, and " : "",
			PQdb(conn), parent, name, parent, name, PQgetvalue(result, row, 4));
	}
	PQclear(result);
}

/* Adds the leftovers of this same --query, and warns of those that stay unchosen. */
void
choose_leftovers(PGconn *conn, Choice *choice)
{
	PGresult *result = run_query(conn,
								 "SELECT oid, name, $1 <> '' AND query =" SQL_QUERY_DIGEST
								 "FROM" SQL_LEFTOVERS "leftover ORDER BY oid",
								 PARAMS(query_of(choice)));

	for (int row = 0; row < PQntuples(result); row++)
		if (field_bool(result, row, 2))
			vector_push(&choice->tables, field_int(result, row, 0));
	vector_sort_unique(&choice->tables);
	for (int row = 0; row < PQntuples(result); row++)
		if (!sorted_vector_has(&choice->tables, field_int(result, row, 0)))
			warn_user(
				"an earlier run detached table %s and did not get to drop it; this run does not choose it",
				PQgetvalue(result, row, 1));
	PQclear(result);
}

/*
 * Adds the mark to a partition or removes it, and keeps the rest of its comment.
 * Call in a transaction.  Returns the server's error, or NULL.
 */
PGresult *
leftover_mark(PGconn *conn, const Choice *choice, Oid partition, bool marked)
{
	static const char sql[] =
		"SELECT format('SET LOCAL search_path TO DEFAULT; COMMENT ON %s %s IS %L; SET LOCAL search_path = %L',"
		" CASE relkind WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END," SQL_RELATION_NAME ","
		" concat_ws(E'\\n', nullif(regexp_replace(obj_description(c.oid, 'pg_class')," SQL_MARK_PATTERN
		", ''), ''),"
		"  CASE WHEN $3 THEN format('pg_fastdrop is dropping this table; remove this line to keep it"
		" (table %s, parent %s, query %s): %s'," SQL_IDENTITY_DIGEST ", inhparent," SQL_QUERY_DIGEST
		","
		"  pg_get_expr(relpartbound, 0)) END), '')" SQL_CANDIDATES_FROM
		"JOIN pg_inherits ON inhrelid = c.oid WHERE c.oid = $2"
		/* the trash knows the CHECK that a detach adds by its being younger than the mark */
		" AND NOT ($3 AND inhdetachpending AND (regexp_match(obj_description(c.oid, 'pg_class')," SQL_MARK_PATTERN
		"))[1:3] IS NOT DISTINCT FROM ARRAY[" SQL_IDENTITY_DIGEST
		", inhparent::text," SQL_QUERY_DIGEST "])";
	PGresult *error = try_command(conn, SQL_EXACT_BOUNDS);
	PGresult *statement;
	char oid[16];

	if (error != NULL)
		return error;
	snprintf(oid, sizeof(oid), "%u", partition);
	statement = try_query(conn, sql, PARAMS(query_of(choice), oid, marked ? "t" : "f"));
	if (!result_ok(statement))
		return statement;
	if (PQntuples(statement) == 1)
		error = try_command(conn, PQgetvalue(statement, 0, 0));
	PQclear(statement);
	return error;
}
