/*
 * discarded.c
 *		Finds the relations that nobody uses any more, all of whose space would come back.
 *
 * Such a table is taken off the list of those to look into, so that no byte counts twice.
 */
#include "postgres_fe.h"

#include "choose/leftover.h"
#include "cmd/space/remedy.h"
#include "cmd/space/sources.h"
#include "util/text.h"

/* From this version, pg_stat_get_backend_idset() gives the numbers of temporary schemas. */
#define FIRST_WITH_BACKEND_NUMBERS 160000

/* Every query for a kind of relation returns these. */
enum DiscardedColumn
{
	DISCARDED_OID,
	DISCARDED_NAME,
	DISCARDED_DETAIL
};

typedef struct Footprint
{
	int64 bytes;
	Basis basis;
} Footprint;

/* A row for each relation in $1, and for each of its partitions, with the place of the first. */
/* clang-format off */
static const char sizes_sql[] =
	"WITH RECURSIVE" SQL_LOCKED ", tree (place, oid) AS ("
	" SELECT place - 1, oid FROM unnest($1::oid[]) WITH ORDINALITY AS root (oid, place)"
	" UNION SELECT place, c.oid FROM tree JOIN pg_inherits ON inhparent = tree.oid"
	" JOIN pg_class c ON c.oid = inhrelid AND c.relispartition) "
	"SELECT place, c.oid," SQL_IS_LOCKED ", CASE WHEN" SQL_IS_LOCKED
	" THEN greatest(relpages, 0) * current_setting('block_size')::int8"
	" ELSE pg_total_relation_size(c.oid) END FROM tree JOIN pg_class c USING (oid)";

static const char trash_sql[] =
	"SELECT c.oid," SQL_RELATION_NAME SQL_CANDIDATES_FROM
	"WHERE" SQL_TRASH_SCHEMA "AND c.relkind IN ('r', 'm')";

static const char leftovers_sql[] =
	"SELECT oid, name FROM" SQL_LEFTOVERS "AS leftover WHERE oid = ANY ($1::oid[])";

/*
 * An index is also invalid while it is being built.  One that belongs to a partitioned index
 * cannot be dropped by itself.
 */
static const char invalid_indexes_sql[] =
	"SELECT c.oid," SQL_RELATION_NAME ", t.oid::regclass" SQL_CANDIDATES_FROM
	"JOIN pg_index ON indexrelid = c.oid, LATERAL (SELECT coalesce((SELECT refobjid FROM pg_depend"
	"  WHERE n.nspname = 'pg_toast' AND classid = c.tableoid AND objid = indrelid AND deptype = 'i'),"
	"  indrelid)) AS t (oid)"
	" WHERE NOT indisvalid AND c.relkind = 'i' AND NOT c.relispartition AND t.oid = ANY ($1::oid[])"
	" AND indrelid NOT IN (SELECT relation FROM" SQL_LOCKS_HERE "AND locktype = 'relation'"
	"  AND pid IN (SELECT pid FROM pg_stat_progress_create_index))";

/*
 * Returns the temporary tables, and whether the session with their schema's number is in this
 * database, as checkTempNamespaceStatus() does.  $1 says that the server shows those numbers.
 * If not, only an open transaction gives one away, so any other session here may be the owner.
 */
static const char temporary_sql[] =
	"WITH here AS MATERIALIZED (SELECT CASE WHEN $1 THEN id ELSE (SELECT"
	"  split_part(min(virtualtransaction), '/', 1)::int FROM pg_locks"
	"  WHERE pid = pg_stat_get_backend_pid(id)) END AS number FROM pg_stat_get_backend_idset() AS id"
	" WHERE pg_stat_get_backend_pid(id) <> pg_backend_pid() AND pg_stat_get_backend_dbid(id) ="
	"  (SELECT oid FROM pg_database WHERE datname = current_database())) "
	"SELECT c.oid," SQL_RELATION_NAME ", EXISTS (SELECT FROM here WHERE number IS NULL)"
	SQL_CANDIDATES_FROM "WHERE c.relpersistence = 't' AND c.relkind = 'r'"
	" AND NOT EXISTS (SELECT FROM here WHERE n.nspname = 'pg_temp_' || number)";
/* clang-format on */

/* Returns the size of each relation in a result, and adds all that it measured to "taken". */
static Footprint *
measure(const Survey *survey, const PGresult *relations, Vector *taken)
{
	Footprint *sizes = pg_malloc0(PQntuples(relations) * sizeof(Footprint));
	Vector oids = {0};
	PGresult *result;

	for (int row = 0; row < PQntuples(relations); row++)
		vector_push(&oids, field_int(relations, row, DISCARDED_OID));
	if (oids.count == 0)
		return sizes;
	result = query_around_locks(survey, sizes_sql, oids.values, oids.count);
	for (int row = 0; row < PQntuples(result); row++)
	{
		int place = (int) field_int(result, row, 0);

		vector_push(taken, field_int(result, row, 1));
		sizes[place].bytes += field_int(result, row, 3);
		if (!field_bool(result, row, 2))
			continue;
		sizes[place].basis = BASIS_STATISTICS;
		survey_gap(survey, "locked", LOCKED_TEXT, PQgetvalue(relations, place, DISCARDED_NAME));
	}
	PQclear(result);
	vector_free(&oids);
	return sizes;
}

/* Fills in why a relation is still there, and what to do about it. */
typedef void (*Explain)(const Survey *survey, Waste *waste, const char *detail);

/* Reports each relation of a result on a line of its own. */
static void
report_each(const Survey *survey, const PGresult *result, Explain explain, Vector *taken)
{
	Footprint *sizes = measure(survey, result, taken);

	for (int row = 0; row < PQntuples(result); row++)
	{
		Waste waste = {.database = survey->database->name,
					   .bytes = sizes[row].bytes,
					   .basis = sizes[row].basis};

		if (waste.bytes == 0)
			continue;
		waste.name = field_copy(result, row, DISCARDED_NAME);
		explain(survey, &waste,
				PQnfields(result) > DISCARDED_DETAIL ? PQgetvalue(result, row, DISCARDED_DETAIL)
													 : "");
		add_waste(survey->report, waste);
	}
	pg_free(sizes);
}

static void
explain_leftover(const Survey *survey, Waste *waste, const char *detail)
{
	waste->kind = WASTE_LEFTOVER;
	waste->why = "a partition that an earlier run detached, and did not get to drop";
	waste->remedy = program_remedy(survey, PARAMS("drop", "-t", waste->name),
								   "that table, and for a moment those that it refers to");
}

static void
explain_invalid_index(const Survey *survey, Waste *waste, const char *table)
{
	waste->kind = WASTE_INVALID_INDEX;
	waste->why = psprintf("an invalid index of %s, which no query can use", table);
	waste->remedy = (Remedy){.command = psprintf("DROP INDEX CONCURRENTLY %s;", waste->name),
							 .locks = "the table against DDL and VACUUM"};
}

static void
explain_temporary(const Survey *survey, Waste *waste, const char *detail)
{
	waste->kind = WASTE_TEMP_TABLE;
	waste->why = "a temporary table of a session that has ended, until autovacuum gets to it";
	waste->remedy =
		(Remedy){.command = psprintf("DROP TABLE %s;", waste->name), .locks = "only that table"};
}

static void
survey_temporary(const Survey *survey, Vector *taken)
{
	bool numbered = PQserverVersion(survey->conn) >= FIRST_WITH_BACKEND_NUMBERS;
	PGresult *result = run_query(survey->conn, temporary_sql, PARAMS(numbered ? "t" : "f"));

	if (PQntuples(result) > 0 && field_bool(result, 0, DISCARDED_DETAIL))
		survey_gap(survey, "temporary",
				   "PostgreSQL 15 does not show whether a temporary table's session has ended, "
				   "while other sessions are idle in its database",
				   NULL);
	else
		report_each(survey, result, explain_temporary, taken);
	PQclear(result);
}

/* One command empties the trash, so it has one line. */
static void
survey_trash(const Survey *survey, Vector *taken)
{
	PGresult *result = run_query(survey->conn, trash_sql, NULL);
	Footprint *sizes = measure(survey, result, taken);
	int count = PQntuples(result);
	Waste waste = {.kind = WASTE_TRASH, .database = survey->database->name, .name = "the trash"};

	for (int row = 0; row < count; row++)
	{
		waste.bytes += sizes[row].bytes;
		waste.basis = Max(waste.basis, sizes[row].basis);
	}
	if (waste.bytes > 0)
	{
		waste.why = psprintf("%d table%s that can still be restored; \"%s trash\" lists them",
							 count, PLURAL(count), PROGRAM_NAME);
		waste.remedy = program_remedy(survey, PARAMS("purge", "--older-than", "0 s"),
									  "only the tables in the trash");
		add_waste(survey->report, waste);
	}
	pg_free(sizes);
	PQclear(result);
}

static void
survey_among(const Survey *survey, const char *sql, const Vector *tables, Explain explain,
			 Vector *taken)
{
	char *literal = vector_literal(tables);
	PGresult *result = run_query(survey->conn, sql, PARAMS(literal));

	report_each(survey, result, explain, taken);
	PQclear(result);
	pg_free(literal);
}

/* Removes the tables in "taken" from a list, and empties "taken". */
static void
take_off(Vector *tables, Vector *taken)
{
	uint32 kept = 0;

	vector_sort_unique(taken);
	for (uint32 i = 0; i < tables->count; i++)
		if (!sorted_vector_has(taken, tables->values[i]))
			tables->values[kept++] = tables->values[i];
	tables->count = kept;
	taken->count = 0;
}

/*
 * Reports the leftover partitions among some tables, and the invalid indexes of the rest.  For
 * a whole database, also the trash and the temporary tables.  Leaves in "tables" those in use.
 */
void
survey_discarded(Survey *survey, Vector *tables, bool whole_database)
{
	Vector taken = {0};

	if (whole_database)
		survey_trash(survey, &taken);
	if (whole_database && !survey->standby)
		survey_temporary(survey, &taken);
	take_off(tables, &taken);
	survey_among(survey, leftovers_sql, tables, explain_leftover, &taken);
	take_off(tables, &taken);
	survey_among(survey, invalid_indexes_sql, tables, explain_invalid_index, &taken);
	vector_free(&taken);
}
