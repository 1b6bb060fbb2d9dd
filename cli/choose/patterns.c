/*
 * patterns.c
 *		Matches the patterns of --schema, --table and --exclude-table.
 *
 * Where options could be read in two ways we take the one that chooses less:
 * --table narrows --schema, and an exclusion holds in every schema and covers
 * the table's partitions.
 */
#include "postgres_fe.h"

#include "choose/ways.h"
#include "util/patterns.h"
#include "util/session.h"
#include "util/text.h"
#include "util/warnings.h"

/* A further column of SQL_CANDIDATES: the kind, if that alone speaks against a relation. */
#define SQL_OTHER_KIND                                                                             \
	", CASE WHEN strpos($1, c.relkind::text) = 0 AND NOT " SQL_SYSTEM_SCHEMA                       \
	" AND NOT " SQL_TRASH_SCHEMA " THEN CASE"                                                      \
	" WHEN c.relkind IN ('r', 'p', 'f') THEN 'table' WHEN c.relkind IN ('i', 'I') THEN 'index'"    \
	" WHEN c.relkind = 'v' THEN 'view' WHEN c.relkind = 'm' THEN 'matview'"                        \
	" WHEN c.relkind = 'S' THEN 'sequence' END END"

#define SQL_PATTERN_MATCHES(schema, name)                                                          \
	" n.nspname ~ " schema " COLLATE \"default\" AND c.relname ~ " name " COLLATE \"default\" "

/* What one pattern has matched, in all databases so far. */
typedef struct Search
{
	const char *option;
	const char *pattern;
	Vector *found;
	bool exact; /* it names one object, so an objection to that is an error */
	bool matched;
	SimpleStringList other_kinds;
} Search;

static Search *searches;
static uint32 search_count;
static uint32 search_capacity;

/* The same for the contents of the schemas, when no --table narrows them. */
static Search whole_schemas;

static Search *
resume_search(const char *option, const char *pattern, Vector *found)
{
	uint32 i = 0;

	while (i < search_count && searches[i].pattern != pattern)
		i++;
	if (i == search_count)
	{
		GROW_ARRAY(searches, search_count, search_capacity);
		searches[search_count++] = (Search){
			.option = option, .pattern = pattern, .exact = strpbrk(pattern, "*?[|+") == NULL};
	}
	searches[i].found = found;
	return &searches[i];
}

static void
collect_candidate(const PGresult *row, void *context)
{
	Search *search = context;
	const char *kind = PQgetvalue(row, 0, CANDIDATE_EXTRA);

	if (PQgetisnull(row, 0, CANDIDATE_OBJECTION))
	{
		vector_push(search->found, field_int(row, 0, CANDIDATE_OID));
		search->matched = true;
	}
	else if (search->exact)
		pg_fatal("%s %s%s%s", printable(PQgetvalue(row, 0, CANDIDATE_NAME)),
				 PQgetvalue(row, 0, CANDIDATE_OBJECTION), kind[0] != '\0' ? "; its kind is " : "",
				 kind);
	else if (kind[0] != '\0' && !simple_string_list_member(&search->other_kinds, kind))
		simple_string_list_append(&search->other_kinds, kind);
}

static void
match_schemas(PGconn *conn, Choice *choice, const char *pattern)
{
	PQExpBufferData name;

	translate_pattern(conn, pattern, NULL, &name);
	for_each_row(conn,
				 "SELECT n.oid, quote_ident(n.nspname),"
				 " CASE WHEN " SQL_SYSTEM_SCHEMA " THEN 'is a system schema'"
				 " WHEN " SQL_TRASH_SCHEMA " THEN 'is part of the trash' END, NULL "
				 "FROM pg_namespace n WHERE n.nspname ~ $1 COLLATE \"default\"",
				 PARAMS(name.data), collect_candidate,
				 resume_search("--schema", pattern, &choice->schemas));
	termPQExpBuffer(&name);
}

#define SQL_RELATIONS_WHERE SQL_CANDIDATES SQL_OTHER_KIND SQL_CANDIDATES_FROM "WHERE"
#define SQL_TABLE_MATCHES SQL_PATTERN_MATCHES("$2", "$3")

/* With neither a schema of its own nor --schema, a pattern sees what the search path shows. */
static void
match_tables(PGconn *conn, Choice *choice, const char *pattern)
{
	char *schemas = vector_literal(&choice->schemas);
	const char *sql = SQL_RELATIONS_WHERE SQL_TABLE_MATCHES;
	const char *scope = NULL;
	PQExpBufferData schema;
	PQExpBufferData name;

	translate_pattern(conn, pattern, &schema, &name);
	if (choice->settings->schemas.head != NULL)
	{
		sql = SQL_RELATIONS_WHERE SQL_TABLE_MATCHES "AND n.oid = ANY ($4::oid[])";
		scope = schemas;
	}
	else if (schema.len == 0)
	{
		sql = SQL_RELATIONS_WHERE
			" c.oid IN (SELECT DISTINCT ON (c.relname) c.oid" SQL_CANDIDATES_FROM
			" WHERE" SQL_TABLE_MATCHES "AND n.nspname = ANY ($4::name[])"
			" ORDER BY c.relname, array_position($4::name[], n.nspname))";
		scope = choice->search_path;
	}
	for_each_row(conn, sql, PARAMS(choice->relkinds, schema.data, name.data, scope),
				 collect_candidate, resume_search("--table", pattern, &choice->tables));
	termPQExpBuffer(&schema);
	termPQExpBuffer(&name);
	pg_free(schemas);
}

/* Other kinds are worth fetching only to explain an empty result. */
static void
match_whole_schemas(PGconn *conn, Choice *choice)
{
	char *schemas = vector_literal(&choice->schemas);

	whole_schemas.found = &choice->tables;
	for_each_row(conn,
				 SQL_RELATIONS_WHERE " n.oid = ANY ($2::oid[]) AND strpos($1, c.relkind::text) > 0",
				 PARAMS(choice->relkinds, schemas), collect_candidate, &whole_schemas);
	if (!whole_schemas.matched && !choice->settings->drop_schema)
		for_each_row(conn, SQL_RELATIONS_WHERE " n.oid = ANY ($2::oid[])",
					 PARAMS(choice->relkinds, schemas), collect_candidate, &whole_schemas);
	pg_free(schemas);
}

void
choose_by_patterns(PGconn *conn, Choice *choice)
{
	for (SimpleStringListCell *cell = choice->settings->schemas.head; cell != NULL;
		 cell = cell->next)
		match_schemas(conn, choice, cell->val);
	vector_sort_unique(&choice->schemas);
	for (SimpleStringListCell *cell = choice->settings->tables.head; cell != NULL;
		 cell = cell->next)
		match_tables(conn, choice, cell->val);
	if (choice->settings->tables.head == NULL)
		match_whole_schemas(conn, choice);
}

/* Indexes count only where they can be chosen, or "*_pkey" would keep every table. */
void
choose_exclusions(PGconn *conn, Choice *choice)
{
	static const char sql[] =
		"WITH RECURSIVE kept (oid) AS (SELECT c.oid" SQL_CANDIDATES_FROM
		" WHERE strpos('rpfvmS' || $1, c.relkind::text) > 0 AND" SQL_TABLE_MATCHES
			SQL_WITH_PARTITIONS("kept") ") SELECT oid, NULL, NULL, NULL FROM kept";

	for (SimpleStringListCell *cell = choice->settings->excludes.head; cell != NULL;
		 cell = cell->next)
	{
		PQExpBufferData schema;
		PQExpBufferData name;

		translate_pattern(conn, cell->val, &schema, &name);
		for_each_row(conn, sql, PARAMS(choice->relkinds, schema.data, name.data), collect_candidate,
					 resume_search("--exclude-table", cell->val, &choice->excluded));
		termPQExpBuffer(&schema);
		termPQExpBuffer(&name);
	}
	vector_sort_unique(&choice->excluded);
}

static void
append_other_kinds(PQExpBuffer message, const Search *search)
{
	for (SimpleStringListCell *cell = search->other_kinds.head; cell != NULL; cell = cell->next)
		appendPQExpBuffer(message, "%s%s%s",
						  cell == search->other_kinds.head ? " but objects of other kinds (" : ", ",
						  cell->val,
						  cell->next == NULL ? "); \"drop\" chooses those with --kind" : "");
}

/* By default no match is not an error, or a finished job could not be run again. */
void
check_patterns_matched(const ChoiceSettings *settings)
{
	PQExpBufferData message;

	initPQExpBuffer(&message);
	for (const Search *search = searches; search < searches + search_count; search++)
	{
		if (search->matched)
			continue;
		printfPQExpBuffer(&message, "%s \"%s\" matches nothing", search->option, search->pattern);
		append_other_kinds(&message, search);
		if (settings->strict_names)
			pg_fatal("%s", printable(message.data));
		warn_user("%s", message.data);
	}
	if (!whole_schemas.matched && whole_schemas.other_kinds.head != NULL)
	{
		printfPQExpBuffer(&message, "--schema matches nothing");
		append_other_kinds(&message, &whole_schemas);
		warn_user("%s", message.data);
	}
	termPQExpBuffer(&message);
}
