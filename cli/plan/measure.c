/*
 * measure.c
 *		Finds the size of each relation that is to go.  No byte counts twice.
 *
 * Measuring needs a lock.  Where someone holds or awaits an exclusive one, a
 * preview settles for the planner's figure.  That can be far too low, so a guard
 * waits instead.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "plan/plan.h"
#include "util/session.h"

#define SIZES_PER_QUERY 500

/* A backend keeps a cache entry for each relation that it has measured. */
#define SIZES_PER_CONNECTION 5000

/* $2 says which relations to measure, not estimate: all, the free ones, or none. */
static const char sizes_sql[] =
	"SELECT CASE WHEN $2 = 'none' OR ($2 = 'free' AND oid IN (SELECT relation FROM" SQL_LOCKS_HERE
	"  AND locktype = 'relation' AND mode = 'AccessExclusiveLock'))"
	" THEN greatest(relpages, 0) * current_setting('block_size')::int8"
	" WHEN relkind = 'I' THEN (SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree(oid))"
	" ELSE pg_total_relation_size(oid) END "
	"FROM unnest($1::oid[]) WITH ORDINALITY AS wanted (oid, position)"
	" LEFT JOIN pg_class USING (oid) ORDER BY position";

static void
measure_some(Plan *plan, PGconn *conn, const ItemId *items, uint32 count, bool exactly)
{
	Vector oids = {0};
	PGresult *result;
	char *literal;

	for (uint32 i = 0; i < count; i++)
		vector_push(&oids, item_oid(plan, &plan->items[items[i]]));
	literal = vector_literal(&oids);
	result = try_query(conn, sizes_sql, PARAMS(literal, exactly ? "all" : "free"));
	if (result_is_lock_failure(result))
	{
		if (exactly)
			pg_fatal(
				"could not check --max-size, because another session keeps a chosen table locked");
		PQclear(result);
		result = try_query(conn, sizes_sql, PARAMS(literal, "none"));
	}
	require_ok(conn, result);
	for (int row = 0; row < PQntuples(result); row++)
		if (!PQgetisnull(result, row, 0))
			plan->items[items[row]].bytes = field_int(result, row, 0);
	PQclear(result);
	pg_free(literal);
	vector_free(&oids);
}

/* An index is counted with its table, unless it goes alone. */
static bool
has_own_size(const Item *item)
{
	if (item->role == ROLE_BYSTANDER || item->status != STATUS_PLANNED || item->relkind == 0)
		return false;
	return is_target(item) ||
		   (item->relkind != RELKIND_INDEX && item->relkind != RELKIND_PARTITIONED_INDEX);
}

void
measure_items(Plan *plan, bool exactly)
{
	/* A preview must not cancel autovacuum, as session_limit_lock_waits() would allow. */
	char *limit =
		psprintf("SET lock_timeout = %d", exactly ? Max(plan->settings->retry_time_ms,
														plan->database->settings->lock_timeout_ms)
												  : 100);
	Vector items = {0};

	foreach_item(item, plan)
	{
		if (has_own_size(item))
			vector_push(&items, item_id(plan, item));
	}
	for (uint32 start = 0; start < items.count; start += SIZES_PER_CONNECTION)
	{
		uint32 end = Min(start + SIZES_PER_CONNECTION, items.count);
		PGconn *conn = session_open(plan->database);

		run_command(conn, limit);
		for (uint32 i = start; i < end; i += SIZES_PER_QUERY)
			measure_some(plan, conn, items.values + i, Min(SIZES_PER_QUERY, end - i), exactly);
		session_close(conn);
	}
	vector_free(&items);
	pg_free(limit);
}
