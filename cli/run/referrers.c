/*
 * referrers.c
 *		Looks once more for rows that refer to a partition, after its concurrent detach.
 *
 * The server looks at the start of the detach, under a lock on the referring table but
 * not on that table's partitions.  It misses a row that an open transaction has written
 * straight into one of those, and the foreign key is then broken without a word.  Once the
 * detach is over such transactions have ended, and no new row can refer to the table.  So
 * one look is enough, and it needs no lock that the application would notice.
 *
 * The functions here return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "run/run.h"
#include "util/jobs.h"

/*
 * For each partitioned table that refers to $2 or a table above it: its name, and a query for a
 * row that refers to table $1.  That is null if $1 has lost a column of the key, or its type.
 */
static const char searches_sql[] =
	"SELECT conrelid::regclass, (SELECT CASE WHEN count(pk.attnum) = count(*) THEN"
	"  format('SET LOCAL row_security = off; SELECT FROM %s fk JOIN %s pk ON %s LIMIT 1',"
	"   conrelid::regclass, detached.oid::regclass,"
	"   string_agg(format('pk.%I::%s %s OPERATOR(%s.%s) fk.%I::%s', pk.attname, format_type(oprleft, -1),"
	"    'COLLATE ' || nullif(model.attcollation, 0)::regcollation, oprnamespace::regnamespace, oprname,"
	"    fk.attname, format_type(oprright, -1)), ' AND ')) END"
	" FROM unnest(conkey, confkey, conpfeqop) AS key (fk_column, pk_column, operator)"
	"  JOIN pg_operator o ON o.oid = operator"
	"  JOIN pg_attribute fk ON fk.attrelid = conrelid AND fk.attnum = fk_column"
	"  JOIN pg_attribute model ON model.attrelid = confrelid AND model.attnum = pk_column"
	"  LEFT JOIN pg_attribute pk ON pk.attrelid = detached.oid AND pk.attname = model.attname"
	"   AND pk.atttypid = model.atttypid) "
	"FROM pg_constraint JOIN pg_class referrer ON referrer.oid = conrelid, pg_class detached "
	"WHERE detached.oid = $1 AND contype = 'f' AND conparentid = 0 AND referrer.relkind = 'p'"
	" AND confrelid IN (SELECT relid FROM pg_partition_ancestors($2::oid))";

/* Keeps the table and sets Batch.stale if rows refer to it, or else clears Item.unchecked_parent. */
static PGresult *
check_table(Batch *batch, Item *table, Oid parent)
{
	char table_oid[16];
	char parent_oid[16];
	PGresult *searches;
	PGresult *error = NULL;
	char *detail = NULL;

	snprintf(table_oid, sizeof(table_oid), "%u", item_oid(batch->plan, table));
	snprintf(parent_oid, sizeof(parent_oid), "%u", parent);
	searches = try_query(batch->conn, searches_sql, PARAMS(table_oid, parent_oid));
	if (!result_ok(searches))
		return searches;
	for (int row = 0; row < PQntuples(searches) && error == NULL && detail == NULL; row++)
	{
		PGresult *found = NULL;

		if (!PQgetisnull(searches, row, 1))
			found = try_query(batch->conn, PQgetvalue(searches, row, 1), NULL);
		if (found != NULL && !result_ok(found))
		{
			error = found;
			break;
		}
		if (found == NULL || PQntuples(found) > 0)
			detail = psprintf(
				"rows of %s %s to it, though it is detached; attach it again with the bound in its comment and remove that line, or delete those rows",
				PQgetvalue(searches, row, 0), found != NULL ? "refer" : "may refer");
		PQclear(found);
	}
	PQclear(searches);
	if (error != NULL)
		return error;

	jobs_lock();
	if (detail != NULL)
		item_stop(batch->plan, table, REASON_REFERENCED, 0, detail);
	else
		table->unchecked_parent = InvalidOid;
	jobs_unlock();
	batch->stale = detail != NULL;
	return NULL;
}

/* Returns a detached table that has not been checked, and that the batch takes rows from; or NULL. */
static Item *
find_unchecked(const Batch *batch)
{
	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
		{
			for (Item *up = item; up != NULL && is_planned_target(up);
				 up = partition_parent(batch->plan, up))
				if (OidIsValid(up->unchecked_parent))
					return up;
		}
	}
	return NULL;
}

/* Checks the detached tables of a batch.  Call outside a transaction. */
PGresult *
verify_no_referrers(Batch *batch)
{
	PGresult *error = NULL;

	while (error == NULL && !batch->stale)
	{
		Item *table;
		Oid parent;

		jobs_lock();
		table = find_unchecked(batch);
		parent = table != NULL ? table->unchecked_parent : InvalidOid;
		jobs_unlock();
		if (table == NULL)
			break;
		error = check_table(batch, table, parent);
	}
	return error;
}
