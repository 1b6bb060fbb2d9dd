/*
 * query.c
 *		Runs the user's --query, which can change nothing, and takes the
 *		relations that it returns.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"
#include "port/pg_bswap.h"

#include "choose/listfile.h"
#include "choose/ways.h"
#include "util/session.h"
#include "util/text.h"

typedef struct Found
{
	Vector *tables;
	Vector trashed;
} Found;

static void
collect_relation(const PGresult *row, void *context)
{
	Found *found = context;

	/* A query for idle tables finds those in the trash too. */
	if (field_bool(row, 0, CANDIDATE_EXTRA))
	{
		vector_push(&found->trashed, field_int(row, 0, CANDIDATE_OID));
		return;
	}
	if (!PQgetisnull(row, 0, CANDIDATE_OBJECTION))
		pg_fatal("%s %s", printable(PQgetvalue(row, 0, CANDIDATE_NAME)),
				 PQgetvalue(row, 0, CANDIDATE_OBJECTION));
	vector_push(found->tables, field_int(row, 0, CANDIDATE_OID));
}

static void
collect_query_result(const PGconn *conn, const PGresult *result, bool if_exists, Vector *oids)
{
	uint32 value;

	if (PQresultStatus(result) == PGRES_FATAL_ERROR)
		pg_fatal("--query failed: %s", result_message(conn, result));
	if (!result_ok(result) || PQnfields(result) != 1 ||
		(PQftype(result, 0) != REGCLASSOID && PQftype(result, 0) != OIDOID))
		pg_fatal("--query must return one column, of type regclass or oid");
	if (PQntuples(result) == 0)
		return;
	if (PQgetisnull(result, 0, 0))
	{
		if (!if_exists)
			pg_fatal("--query returned a null value; --if-exists passes over those");
		return;
	}
	if (oids->count == LIST_MAX_LINES)
		pg_fatal("--query returned more than %d rows", LIST_MAX_LINES);
	memcpy(&value, PQgetvalue(result, 0, 0), sizeof(value));
	vector_push(oids, pg_ntoh32(value));
}

/*
 * The extended protocol admits one statement only, so the query cannot leave
 * our read-only transaction and carry on.  In binary, a regclass is its OID.
 */
void
choose_by_query(PGconn *conn, Choice *choice)
{
	Found found = {.tables = &choice->tables};
	Vector oids = {0};
	PGresult *result;
	char *literal;

	enter_user_context(conn);
	if (!PQsendQueryParams(conn, choice->settings->query, 0, NULL, NULL, NULL, NULL, 1) ||
		!PQsetSingleRowMode(conn))
		require_ok(conn, NULL);
	while ((result = PQgetResult(conn)) != NULL)
	{
		collect_query_result(conn, result, choice->settings->if_exists, &oids);
		PQclear(result);
	}
	leave_user_context(conn);

	vector_sort_unique(&oids);
	literal = vector_literal(&oids);
	for_each_row(conn,
				 SQL_CANDIDATES "," SQL_TRASH_SCHEMA SQL_CANDIDATES_FROM
								"WHERE c.oid = ANY ($2::oid[])",
				 PARAMS(choice->relkinds, literal), collect_relation, &found);
	vector_sort_unique(&found.trashed);
	vector_sort_unique(&choice->tables);
	for (uint32 i = 0; i < oids.count && !choice->settings->if_exists; i++)
		if (!sorted_vector_has(&choice->tables, oids.values[i]) &&
			!sorted_vector_has(&found.trashed, oids.values[i]))
			pg_fatal("--query returned %u, which is not the OID of a relation", oids.values[i]);
	pg_free(literal);
	vector_free(&oids);
	vector_free(&found.trashed);
}
