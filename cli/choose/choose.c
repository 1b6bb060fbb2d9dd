/*
 * choose.c
 *		Turns patterns, a query or a list into the OIDs of tables.
 *
 * Where options could be read in two ways we take the one that chooses less:
 * --table narrows --schema, and an exclusion holds in every schema and covers
 * the table's partitions.
 */
#include "postgres_fe.h"

#include "catalog/pg_type_d.h"
#include "fe_utils/string_utils.h"
#include "port/pg_bswap.h"

#include "choose/choose.h"
#include "choose/listmatch.h"
#include "cli.h"
#include "common/session.h"
#include "common/text.h"

/* The search for one pattern. */
typedef struct Search
{
	Vector *found;
	bool exact; /* it names one object, so an objection to that is an error */
	uint32 matches;
} Search;

static Search
start_search(Vector *found, const char *pattern)
{
	return (Search){.found = found, .exact = strpbrk(pattern, "*?[|+") == NULL};
}

static void
collect_candidate(const PGresult *row, void *context)
{
	Search *search = context;

	if (PQgetisnull(row, 0, CANDIDATE_OBJECTION))
	{
		vector_push(search->found, field_int(row, 0, CANDIDATE_OID));
		search->matches++;
	}
	else if (search->exact)
		pg_fatal("%s %s", printable(PQgetvalue(row, 0, CANDIDATE_NAME)),
				 PQgetvalue(row, 0, CANDIDATE_OBJECTION));
}

/* By default no match is not an error, or a finished job could not be run again. */
static void
finish_search(const Search *search, const char *option, const char *pattern)
{
	if (search->matches > 0)
		return;
	if (options.strict_names)
		pg_fatal("%s \"%s\" matches nothing", option, printable(pattern));

	/* A mistyped exclusion costs a table, so --quiet does not hide that. */
	if (!options.quiet || strcmp(option, "--exclude-table") == 0)
		pg_log_warning("%s \"%s\" matches nothing", option, printable(pattern));
}

/* "schema" is NULL for the pattern of a schema, and stays empty if none is given. */
static void
translate_pattern(const PGconn *conn, const char *pattern, PQExpBuffer schema, PQExpBuffer name)
{
	int quotes = 0;
	int dots;

	for (const char *c = pattern; *c != '\0'; c++)
		quotes += *c == '"';
	if (quotes % 2 != 0)
		pg_fatal("pattern has an unterminated quote: %s", printable(pattern));

	if (schema != NULL)
		initPQExpBuffer(schema);
	initPQExpBuffer(name);
	patternToSQLRegex(PQclientEncoding(conn), NULL, schema, name, pattern, false, false, &dots);
	if (dots > (schema != NULL ? 1 : 0))
		pg_fatal("pattern has too many dotted names: %s", printable(pattern));
}

static void
match_schemas(PGconn *conn, Choice *choice, const char *pattern)
{
	Search search = start_search(&choice->schemas, pattern);
	PQExpBufferData name;

	translate_pattern(conn, pattern, NULL, &name);
	for_each_row(conn,
				 "SELECT n.oid, quote_ident(n.nspname),"
				 " CASE WHEN " SQL_SYSTEM_SCHEMA " THEN 'is a system schema' END "
				 "FROM pg_namespace n WHERE n.nspname ~ $1 COLLATE \"default\"",
				 PARAMS(name.data), collect_candidate, &search);
	finish_search(&search, "--schema", pattern);
	termPQExpBuffer(&name);
}

#define SQL_PATTERN_MATCHES(schema, name)                                                          \
	" n.nspname ~ " schema " COLLATE \"default\" AND c.relname ~ " name " COLLATE \"default\" "

/* With neither a schema of its own nor --schema, a pattern sees what the search path shows. */
static void
match_tables(PGconn *conn, Choice *choice, const char *pattern)
{
	static const char in_schemas[] = SQL_CANDIDATES SQL_CANDIDATES_FROM
		"WHERE" SQL_PATTERN_MATCHES("$2", "$3") "AND n.oid = ANY ($4::oid[])";
	static const char anywhere[] =
		SQL_CANDIDATES SQL_CANDIDATES_FROM "WHERE" SQL_PATTERN_MATCHES("$2", "$3");
	static const char visible[] = SQL_CANDIDATES SQL_CANDIDATES_FROM
		"WHERE c.oid IN (SELECT DISTINCT ON (c.relname) c.oid" SQL_CANDIDATES_FROM
		" WHERE" SQL_PATTERN_MATCHES(
			"$2", "$3") "AND n.nspname = ANY ($4::name[])"
						" ORDER BY c.relname, array_position($4::name[], n.nspname))";
	Search search = start_search(&choice->tables, pattern);
	char *schemas = vector_literal(&choice->schemas);
	const char *sql = anywhere;
	const char *scope = NULL;
	PQExpBufferData schema;
	PQExpBufferData name;

	translate_pattern(conn, pattern, &schema, &name);
	if (options.schemas.head != NULL)
	{
		sql = in_schemas;
		scope = schemas;
	}
	else if (schema.len == 0)
	{
		sql = visible;
		scope = choice->search_path;
	}
	for_each_row(conn, sql, PARAMS(choice->relkinds, schema.data, name.data, scope),
				 collect_candidate, &search);
	finish_search(&search, "--table", pattern);
	termPQExpBuffer(&schema);
	termPQExpBuffer(&name);
	pg_free(schemas);
}

static void
match_whole_schemas(PGconn *conn, Choice *choice)
{
	Search search = {.found = &choice->tables};
	char *schemas = vector_literal(&choice->schemas);

	for_each_row(conn,
				 SQL_CANDIDATES SQL_CANDIDATES_FROM
				 "WHERE n.oid = ANY ($2::oid[]) AND strpos($1, c.relkind::text) > 0",
				 PARAMS(choice->relkinds, schemas), collect_candidate, &search);
	pg_free(schemas);
}

/* Indexes and TOAST tables do not count, or "*_pkey" would keep every table. */
static void
match_exclusions(PGconn *conn, Choice *choice, const char *pattern)
{
	static const char sql[] =
		"WITH RECURSIVE kept (oid) AS (SELECT c.oid" SQL_CANDIDATES_FROM
		" WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND" SQL_PATTERN_MATCHES("$1", "$2")
			SQL_WITH_PARTITIONS("kept") ") SELECT oid, NULL, NULL FROM kept";
	Search search = {.found = &choice->excluded};
	PQExpBufferData schema;
	PQExpBufferData name;

	translate_pattern(conn, pattern, &schema, &name);
	for_each_row(conn, sql, PARAMS(schema.data, name.data), collect_candidate, &search);
	finish_search(&search, "--exclude-table", pattern);
	termPQExpBuffer(&schema);
	termPQExpBuffer(&name);
}

/* Whatever happens between these two is undone, changes of settings included. */
static void
enter_user_context(PGconn *conn)
{
	run_command(conn, "SAVEPOINT user_context; SET LOCAL search_path TO DEFAULT");
}

static void
leave_user_context(PGconn *conn)
{
	run_command(conn, "ROLLBACK TO user_context");
}

static char *
read_search_path(PGconn *conn)
{
	PGresult *result;
	char *path;

	enter_user_context(conn);
	result = run_query(conn, "SELECT pg_catalog.current_schemas(true)", NULL);
	path = pg_strdup(PQgetvalue(result, 0, 0));
	PQclear(result);
	leave_user_context(conn);
	return path;
}

static void
collect_query_result(const PGconn *conn, const PGresult *result, Vector *oids)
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
		if (!options.if_exists)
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
static void
match_query(PGconn *conn, Choice *choice)
{
	Search search = {.found = &choice->tables, .exact = true};
	Vector oids = {0};
	PGresult *result;
	char *literal;

	enter_user_context(conn);
	if (!PQsendQueryParams(conn, options.query, 0, NULL, NULL, NULL, NULL, 1) ||
		!PQsetSingleRowMode(conn))
		require_ok(conn, NULL);
	while ((result = PQgetResult(conn)) != NULL)
	{
		collect_query_result(conn, result, &oids);
		PQclear(result);
	}
	leave_user_context(conn);

	vector_sort_unique(&oids);
	literal = vector_literal(&oids);
	for_each_row(conn, SQL_CANDIDATES SQL_CANDIDATES_FROM "WHERE c.oid = ANY ($2::oid[])",
				 PARAMS(choice->relkinds, literal), collect_candidate, &search);
	vector_sort_unique(&choice->tables);
	for (uint32 i = 0; i < oids.count && !options.if_exists; i++)
		if (!sorted_vector_has(&choice->tables, oids.values[i]))
			pg_fatal("--query returned %u, which is not the OID of a relation", oids.values[i]);
	pg_free(literal);
	vector_free(&oids);
}

static void
apply_exclusions(Choice *choice)
{
	Vector *tables = &choice->tables;
	uint32 kept = 0;

	vector_sort_unique(tables);
	vector_sort_unique(&choice->excluded);
	for (uint32 i = 0; i < tables->count; i++)
		if (!sorted_vector_has(&choice->excluded, tables->values[i]))
			tables->values[kept++] = tables->values[i];
	tables->count = kept;
}

/*
 * Returns a new connection, still in the read-only transaction that made the
 * choice, so that the caller can learn more from the same snapshot.
 */
PGconn *
choose_tables(Choice *choice, const char *relkinds)
{
	NameList list = {0};
	PGconn *conn;

	if (options.list_file != NULL)
		list_read(&list, options.list_file);

	conn = session_open();
	if (!options.dry_run)
		session_require_writable(conn);
	run_command(conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
	*choice = (Choice){.relkinds = relkinds, .search_path = read_search_path(conn)};

	for (SimpleStringListCell *cell = options.schemas.head; cell != NULL; cell = cell->next)
		match_schemas(conn, choice, cell->val);
	vector_sort_unique(&choice->schemas);
	for (SimpleStringListCell *cell = options.tables.head; cell != NULL; cell = cell->next)
		match_tables(conn, choice, cell->val);
	for (SimpleStringListCell *cell = options.excludes.head; cell != NULL; cell = cell->next)
		match_exclusions(conn, choice, cell->val);

	if (options.list_file != NULL)
		choose_from_list(conn, choice, &list);
	else if (options.query != NULL)
		match_query(conn, choice);
	else if (options.tables.head == NULL)
		match_whole_schemas(conn, choice);

	list_free(&list);
	apply_exclusions(choice);
	return conn;
}
