/*
 * catalog.c
 *		Asks the server what no record says: what entries need, and how large they are.
 */
#include "postgres_fe.h"

#include "trash/record.h"
#include "trash/sql.h"

#define SIZES_PER_QUERY 500

/* The relation that pg_depend row "d" refers to, or whose sequence or row type it refers to. */
#define SQL_REFERENCED_RELATION                                                                    \
	" CASE d.refclassid WHEN 'pg_type'::regclass THEN (SELECT greatest(t.typrelid, e.typrelid)"    \
	"  FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem WHERE t.oid = d.refobjid)"          \
	" ELSE coalesce((SELECT min(o.refobjid) FROM pg_sequence JOIN pg_depend o"                     \
	"  ON (o.classid, o.objid, o.refclassid) = (d.refclassid, seqrelid, d.refclassid)"             \
	"  WHERE seqrelid = d.refobjid), d.refobjid) END "

/*
 * Pairs of positions in $1.  A foreign key is no need: a restore that has not finished
 * may have made one.  A constraint trigger depends on the table in its FROM as on its own.
 */
static const char needs_sql[] =
	"WITH entry AS (SELECT * FROM unnest($1::oid[]) WITH ORDINALITY AS entry (oid, position)),"
	" pair (dependent, needed, is_parent) AS MATERIALIZED ("
	"  SELECT" SQL_DEPENDENT_RELATION "," SQL_REFERENCED_RELATION ", false FROM pg_depend d"
	"  WHERE refobjid >= 16384 AND refclassid IN ('pg_class'::regclass, 'pg_type'::regclass)"
	"  AND (deptype = 'n' OR (deptype = 'a' AND classid = 'pg_trigger'::regclass))"
	"  AND NOT (classid = 'pg_constraint'::regclass"
	"   AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'f'))"
	"  UNION SELECT inhrelid, inhparent, true FROM pg_inherits) "
	"SELECT a.position - 1, b.position - 1, is_parent FROM pair"
	" JOIN entry a ON a.oid = dependent JOIN entry b ON b.oid = needed WHERE dependent <> needed";

void
trash_add_need(Trash *trash, Need need)
{
	GROW_ARRAY(trash->needs, trash->need_count, trash->need_capacity);
	trash->needs[trash->need_count++] = need;
}

static void
collect_need(const PGresult *row, void *context)
{
	trash_add_need(context,
				   (Need){field_int(row, 0, 0), field_int(row, 0, 1), field_bool(row, 0, 2)});
}

/* Fills in Trash.needs.  Call in the transaction of trash_read(). */
void
trash_read_needs(Trash *trash, PGconn *conn)
{
	Vector oids = {0};
	char *literal;

	if (trash->entry_count == 0)
		return;
	foreach_entry(entry, trash) vector_push(&oids, entry->oid);
	literal = vector_literal(&oids);
	for_each_row(conn, needs_sql, PARAMS(literal), collect_need, trash);
	pg_free(literal);
	vector_free(&oids);
}

static void
measure_some(Trash *trash, PGconn *conn, const uint32 *positions, uint32 count)
{
	Vector oids = {0};
	PGresult *result;
	char *literal;

	for (uint32 i = 0; i < count; i++)
		vector_push(&oids, trash->entries[positions[i]].oid);
	literal = vector_literal(&oids);
	result = try_query(conn,
					   "SELECT CASE WHEN oid NOT IN (SELECT relation FROM" SQL_LOCKS_HERE
					   " AND locktype = 'relation' AND mode = 'AccessExclusiveLock')"
					   " THEN pg_total_relation_size(oid) END"
					   " FROM unnest($1::oid[]) WITH ORDINALITY AS entry (oid, position)"
					   " ORDER BY position",
					   PARAMS(literal));
	if (!result_is_lock_failure(result))
		require_ok(conn, result);
	for (int row = 0; row < PQntuples(result); row++)
		if (!PQgetisnull(result, row, 0))
			trash->entries[positions[row]].bytes = field_int(result, row, 0);
	PQclear(result);
	pg_free(literal);
	vector_free(&oids);
}

/* Gives the chosen entries their sizes, but for those that are locked.  Call in no transaction. */
void
trash_measure(Trash *trash, PGconn *conn)
{
	Vector positions = {0};

	Assert(PQtransactionStatus(conn) == PQTRANS_IDLE);
	foreach_entry(entry, trash)
	{
		if (entry->chosen)
			vector_push(&positions, entry - trash->entries);
	}
	run_command(conn, "SET lock_timeout = 100");
	for (uint32 i = 0; i < positions.count; i += SIZES_PER_QUERY)
		measure_some(trash, conn, positions.values + i, Min(SIZES_PER_QUERY, positions.count - i));
	vector_free(&positions);
}
