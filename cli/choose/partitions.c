/*
 * partitions.c
 *		Chooses the range partitions that lie wholly before a point.
 *
 * Partitions are judged by their bounds, never by names, and the server compares
 * them in the key's own type and collation.  A tree may be partitioned by several
 * keys.  The point applies to the topmost range key, or with --older-than to the
 * topmost that holds a time, and to every level that has that same key.  Of a key
 * with several columns it applies to the first.
 */
#include "postgres_fe.h"

#include "choose/age.h"
#include "choose/leftover.h"
#include "choose/ways.h"
#include "util/session.h"
#include "util/text.h"
#include "util/warnings.h"

/*
 * "tree" is table $1 and all below it, with leftovers where they used to be.
 * "above" holds the tables that would take one along.
 */
#define SQL_TREE                                                                                                   \
	"WITH RECURSIVE leftover AS MATERIALIZED" SQL_LEFTOVERS                                                        \
	", tree (oid, parent, depth, bound, above) AS ("                                                               \
	" SELECT $1::oid, 0::oid, 0, NULL::text COLLATE \"C\", '{}'::oid[] UNION ALL"                                  \
	" SELECT child.oid, tree.oid, depth + 1, child.bound, CASE WHEN attached THEN above || tree.oid ELSE '{}' END" \
	" FROM tree, LATERAL (SELECT c.oid, pg_get_expr(relpartbound, 0) COLLATE \"C\" AS bound, true AS attached"     \
	"  FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = tree.oid"                            \
	"  UNION ALL SELECT oid, bound, false FROM leftover"                                                           \
	"  WHERE leftover.parent = tree.oid::int8 AND oid <> $1) child) "

/* A row for each partitioned table in the tree, parents first. */
static const char levels_sql[] = SQL_TREE
	"SELECT tree.oid, parent, CASE partstrat WHEN 'l' THEN 'list' WHEN 'h' THEN 'hash' ELSE 'range' END,"
	" coalesce(quote_ident(attname), pg_get_expr(partexprs, partrelid)),"
	" format_type(CASE WHEN typtype = 'p' THEN atttypid ELSE opcintype END, -1),"
	" opcintype IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype), opcdefault,"
	" CASE WHEN partcollation[0] <> 0 THEN 'COLLATE ' || partcollation[0]::regcollation END,"
	" (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)"
	"  FROM pg_amop JOIN pg_operator o ON o.oid = amopopr WHERE amopfamily = opcfamily"
	"  AND amoplefttype = opcintype AND amoprighttype = opcintype AND amopstrategy = 1) "
	"FROM tree JOIN pg_partitioned_table ON partrelid = tree.oid"
	" JOIN pg_opclass opc ON opc.oid = partclass[0] JOIN pg_type t ON t.oid = opcintype"
	" LEFT JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0] "
	"ORDER BY depth, tree.oid";

enum LevelColumn
{
	LEVEL_OID,
	LEVEL_PARENT,
	LEVEL_STRATEGY,
	LEVEL_KEY,
	LEVEL_TYPE,
	LEVEL_HOLDS_TIME,
	LEVEL_USUAL_ORDER,
	LEVEL_COLLATE,
	LEVEL_LESS_THAN
};

/*
 * Picks apart a printed bound: the first value after TO, and whether the range
 * ends short of that value.  With a further column it may include it.
 */
#define BOUND_PATTERN                                                                              \
	"^FOR VALUES FROM [(](?:'[^']*'|[^')])*[)] TO [(]((?:'[^']*')+|[^',)]+)([)]|, MINVALUE)?"

/*
 * The partitions of levels $3 that end by point $2, oldest first.  Each table of the
 * topmost of those levels keeps its newest $5, with all below them, and any that tie
 * with the last.  A default partition does not match the pattern, and MAXVALUE
 * becomes null.  The second column tells a leftover.
 * Takes the type and the collation twice, and then the operator twice.
 */
#define OLD_PARTITIONS_FORMAT                                                                             \
	SQL_TREE                                                                                              \
	", bounded AS MATERIALIZED (SELECT oid, parent, above, upper[2] IS NOT NULL AS ends_short,"           \
	"  CASE WHEN upper[1] ~ '^''' THEN replace(substr(upper[1], 2, length(upper[1]) - 2), '''''', '''')"  \
	"  ELSE nullif(upper[1], 'MAXVALUE') END AS upper FROM tree, regexp_match(bound, $4) upper"           \
	"  WHERE parent = ANY ($3::oid[]) AND upper[1] <> 'MINVALUE'),"                                       \
	" typed AS (SELECT oid, parent, above, ends_short, CAST(upper AS %s) %s AS upper,"                    \
	"  CAST($2::text AS %s) %s AS point FROM bounded),"                                                   \
	" kept AS (SELECT oid FROM (SELECT oid,"                                                              \
	"  rank() OVER (PARTITION BY parent ORDER BY upper DESC NULLS FIRST, ends_short) AS place FROM typed" \
	"  WHERE $5::int > 0 AND above <> '{}' AND NOT array_remove(above, parent) && $3::oid[]) ranked"      \
	"  WHERE place <= $5::int),"                                                                          \
	" aged AS (SELECT * FROM typed WHERE (upper %s point OR (ends_short AND NOT point %s upper))"         \
	"  AND NOT (above || oid) && ARRAY(TABLE kept)) "                                                     \
	"SELECT oid, above = '{}' FROM aged"                                                                  \
	" WHERE NOT above && ARRAY(SELECT oid FROM aged JOIN pg_partitioned_table ON partrelid = oid)"        \
	" ORDER BY upper, ends_short DESC, oid"

/* Returns the row of a table in SQL_CANDIDATES, or no row.  The name is read as in SQL. */
static PGresult *
find_parent(PGconn *conn, const char *name)
{
	PGresult *oid;
	PGresult *parent;

	enter_user_context(conn);
	oid = try_query(conn, "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid::pg_catalog.int8",
					PARAMS(name));
	if (!result_ok(oid))
		pg_fatal("--partitions-of \"%s\": %s", printable(name),
				 printable(result_message(conn, oid)));
	leave_user_context(conn);
	parent = run_query(conn,
					   SQL_CANDIDATES ", c.relkind = 'p'" SQL_CANDIDATES_FROM
									  "WHERE c.oid = nullif($2, '')::oid",
					   PARAMS(TABLE_RELKINDS, PQgetvalue(oid, 0, 0)));
	PQclear(oid);
	return parent;
}

static bool
can_hold_point(const ChoiceSettings *settings, const PGresult *levels, int row)
{
	return strcmp(PQgetvalue(levels, row, LEVEL_STRATEGY), "range") == 0 &&
		   (settings->older_than == NULL || field_bool(levels, row, LEVEL_HOLDS_TIME));
}

static bool
same_key(const PGresult *levels, int row, int other)
{
	for (int column = LEVEL_STRATEGY; column <= LEVEL_LESS_THAN; column++)
		if (strcmp(PQgetvalue(levels, row, column), PQgetvalue(levels, other, column)) != 0)
			return false;
	return true;
}

/* Is there a level above this one to which the point can apply? */
static bool
is_below_key(const ChoiceSettings *settings, const PGresult *levels, int row)
{
	for (int up = row - 1; up >= 0; up--)
	{
		if (field_int(levels, up, LEVEL_OID) != field_int(levels, row, LEVEL_PARENT))
			continue;
		if (can_hold_point(settings, levels, up))
			return true;
		row = up;
	}
	return false;
}

/* Returns the level whose key the point applies to, or ends the program. */
static int
find_key(const ChoiceSettings *settings, const PGresult *levels, const char *table)
{
	int key = 0;

	while (key < PQntuples(levels) && !can_hold_point(settings, levels, key))
		key++;
	if (key == PQntuples(levels) && strcmp(PQgetvalue(levels, 0, LEVEL_STRATEGY), "range") != 0)
		pg_fatal("%s is partitioned by %s, and has no range%s to compare", printable(table),
				 PQgetvalue(levels, 0, LEVEL_STRATEGY),
				 settings->older_than != NULL ? " of times" : "");
	if (key == PQntuples(levels))
		pg_fatal(
			"the partition key of %s is of type %s; --older-than needs a date or a timestamp, so use --before",
			printable(table), printable(PQgetvalue(levels, 0, LEVEL_TYPE)));

	for (int row = key + 1; row < PQntuples(levels); row++)
		if (can_hold_point(settings, levels, row) && !same_key(levels, row, key) &&
			!is_below_key(settings, levels, row))
			pg_fatal(
				"the partitions of %s have different range keys, %s and %s; name one of those partitions",
				printable(table), printable(PQgetvalue(levels, key, LEVEL_KEY)),
				printable(PQgetvalue(levels, row, LEVEL_KEY)));
	if (!field_bool(levels, key, LEVEL_USUAL_ORDER))
		pg_fatal(
			"cannot compare the partition key of %s: its operator class is not the default one",
			printable(table));
	if (PQgetisnull(levels, key, LEVEL_TYPE))
		pg_fatal("cannot compare the partition key of %s: the type of its expression is not known",
				 printable(table));
	return key;
}

/* Returns the point as a value of "type", for the caller to free. */
static char *
read_point(PGconn *conn, const ChoiceSettings *settings, const char *type)
{
	const char *option = settings->before != NULL ? "--before" : "--older-than";
	const char *value = settings->before != NULL ? settings->before : settings->older_than;
	char *sql = settings->before != NULL
					? psprintf("SELECT CAST($1::text AS %s)", type)
					: psprintf("SELECT CAST(now() - $1::interval AS %s)", type);
	PGresult *result;
	char *point;

	if (settings->older_than != NULL)
		(void) require_age(conn, value);
	result = try_query(conn, sql, PARAMS(value));
	if (!result_ok(result))
		pg_fatal("invalid value for %s: %s", option, printable(result_message(conn, result)));
	point = pg_strdup(PQgetvalue(result, 0, 0));
	PQclear(result);
	pg_free(sql);
	return point;
}

/* Has a table in our snapshot been dropped since?  This function of the server's reads past it. */
static bool
is_gone(PGconn *conn, const char *oid)
{
	PGresult *result = run_query(conn, "SELECT pg_table_is_visible($1) IS NULL", PARAMS(oid));
	bool gone = field_bool(result, 0, 0);

	PQclear(result);
	return gone;
}

/*
 * Nothing holds a leftover to the bound in its mark: it may have been attached
 * again, or written to.  So its rows must agree.  A key that is an expression is
 * not evaluated, since that would run the owner's code with our rights.
 */
static bool
leftover_rows_are_old(PGconn *conn, const PGresult *levels, int key, const char *leftover,
					  const char *point)
{
	static const char column_sql[] =
		"SELECT" SQL_RELATION_NAME
		", own.atttypid IS NOT DISTINCT FROM parent.atttypid" SQL_CANDIDATES_FROM
		"JOIN pg_partitioned_table ON partrelid = $2"
		" JOIN pg_attribute parent ON parent.attrelid = partrelid AND parent.attnum = partattrs[0]"
		" LEFT JOIN pg_attribute own ON own.attrelid = c.oid AND own.attname = parent.attname "
		"WHERE c.oid = $1 AND c.relkind <> 'f'";
	PGresult *column =
		run_query(conn, column_sql, PARAMS(leftover, PQgetvalue(levels, key, LEVEL_OID)));
	const char *doubt = NULL;

	if (PQntuples(column) == 1 && !field_bool(column, 0, 1))
		doubt = "it no longer has the key's column";
	else if (PQntuples(column) == 1)
	{
		char *sql =
			psprintf("SELECT FROM %s WHERE (%s %s %s CAST($1::text AS %s)) IS NOT TRUE LIMIT 1",
					 PQgetvalue(column, 0, 0), PQgetvalue(levels, key, LEVEL_KEY),
					 PQgetvalue(levels, key, LEVEL_COLLATE),
					 PQgetvalue(levels, key, LEVEL_LESS_THAN), PQgetvalue(levels, key, LEVEL_TYPE));
		PGresult *newer;

		run_command(conn, "SAVEPOINT rows; SET LOCAL row_security = off");
		newer = try_query(conn, sql, PARAMS(point));
		if (!result_ok(newer))
			doubt = result_message(conn, newer);
		else if (PQntuples(newer) > 0)
			doubt = "it holds newer rows";
		run_command(conn, "ROLLBACK TO rows; RELEASE rows");

		/* Another run was about to drop it.  We shall report it as absent. */
		if (!result_ok(newer) && is_gone(conn, leftover))
			doubt = NULL;
		PQclear(newer);
		pg_free(sql);
	}
	if (doubt != NULL)
		warn_user("cannot go by the old bound of table %s: %s", PQgetvalue(column, 0, 0), doubt);
	PQclear(column);
	return doubt == NULL;
}

static void
choose_below(PGconn *conn, Choice *choice, const char *oid, const char *table)
{
	PGresult *levels = run_query(conn, levels_sql, PARAMS(oid));
	int key = find_key(choice->settings, levels, table);
	const char *type = PQgetvalue(levels, key, LEVEL_TYPE);
	const char *collate = PQgetvalue(levels, key, LEVEL_COLLATE);
	const char *less = PQgetvalue(levels, key, LEVEL_LESS_THAN);
	char *point = read_point(conn, choice->settings, type);
	char *sql = psprintf(OLD_PARTITIONS_FORMAT, type, collate, type, collate, less, less);
	char *keep = psprintf("%d", choice->settings->keep);
	char *note = psprintf("Choosing the partitions of %s that lie wholly before %s = %s%s%s.",
						  table, PQgetvalue(levels, key, LEVEL_KEY), point,
						  choice->settings->keep > 0 ? ", and are not among its newest " : "",
						  choice->settings->keep > 0 ? keep : "");
	Vector parents = {0};
	PGresult *old;
	char *literal;

	for (int row = key; row < PQntuples(levels); row++)
		if (same_key(levels, row, key))
			vector_push(&parents, field_int(levels, row, LEVEL_OID));
	literal = vector_literal(&parents);
	old = run_query(conn, sql, PARAMS(oid, point, literal, BOUND_PATTERN, keep));
	for (int row = 0; row < PQntuples(old); row++)
	{
		if (field_bool(old, row, 1) &&
			!leftover_rows_are_old(conn, levels, key, PQgetvalue(old, row, 0), point))
			continue;
		vector_push(&choice->tables, field_int(old, row, 0));
		vector_push(&choice->by_age, field_int(old, row, 0));
	}
	vector_push(&choice->by_age, InvalidOid);
	simple_string_list_append(&choice->notes, note);

	PQclear(old);
	PQclear(levels);
	vector_free(&parents);
	pg_free(literal);
	pg_free(note);
	pg_free(keep);
	pg_free(sql);
	pg_free(point);
}

void
choose_old_partitions(PGconn *conn, Choice *choice)
{
	run_command(conn, SQL_EXACT_BOUNDS);
	for (SimpleStringListCell *cell = choice->settings->partitions_of.head; cell != NULL;
		 cell = cell->next)
	{
		PGresult *parent = find_parent(conn, cell->val);

		if (PQntuples(parent) == 1)
		{
			const char *name = PQgetvalue(parent, 0, CANDIDATE_NAME);

			if (!PQgetisnull(parent, 0, CANDIDATE_OBJECTION))
				pg_fatal("%s %s", printable(name), PQgetvalue(parent, 0, CANDIDATE_OBJECTION));
			if (!field_bool(parent, 0, CANDIDATE_EXTRA))
				pg_fatal("%s is not a partitioned table", printable(name));
			choose_below(conn, choice, PQgetvalue(parent, 0, CANDIDATE_OID), name);
			cell->touched = true;
		}
		PQclear(parent);
	}
}

/* Applies --limit.  It comes last, so that a partition which is never chosen uses none of it. */
void
limit_old_partitions(Choice *choice)
{
	Vector oldest = {0};
	int taken = 0;

	for (uint32 i = 0; i < choice->by_age.count; i++)
	{
		Oid partition = choice->by_age.values[i];

		if (!OidIsValid(partition))
			taken = 0;
		else if (sorted_vector_has(&choice->tables, partition) && taken++ < choice->settings->limit)
			vector_push(&oldest, partition);
	}
	vector_sort_unique(&oldest);
	if (oldest.count < choice->tables.count)
	{
		char *note = psprintf("--limit leaves %u of them for a later run.",
							  choice->tables.count - oldest.count);

		simple_string_list_append(&choice->notes, note);
		pg_free(note);
	}
	vector_free(&choice->tables);
	choice->tables = oldest;
}

/* With --all, a table need be in only one database. */
void
check_parents_found(const ChoiceSettings *settings)
{
	SimpleStringList parents = settings->partitions_of;
	const char *missing = simple_string_list_not_touched(&parents);

	if (missing != NULL)
		pg_fatal("--partitions-of: table %s does not exist", printable(missing));
}
