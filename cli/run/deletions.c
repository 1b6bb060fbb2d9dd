/*
 * deletions.c
 *		Finds out what a transaction has deleted.
 *
 * No check beforehand can cover everything that a DROP reaches.  But the server
 * takes an exclusive lock on each object that it deletes (AcquireDeletionLock()),
 * so before committing we read our own locks.  If they show a deletion that the
 * batch had not claimed, the transaction is rolled back.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint_d.h"
#include "catalog/pg_trigger_d.h"

#include "run/action.h"
#include "util/jobs.h"

/*
 * What we have deleted, and a row that is not granted for anyone who waits for a table.
 * A lock on a relation need not mean that it was deleted, nor that it is whole, so we look
 * at each that is not in the array.
 */
#define DELETIONS_FORMAT                                                                           \
	"WITH locked (catalog, oid, granted, doubtful) AS MATERIALIZED (SELECT" SQL_LOCKED_OBJECT      \
	", granted, granted AND coalesce(classid, 'pg_class'::regclass) = 'pg_class'::regclass"        \
	" AND coalesce(objid, relation) <> ALL ('%s'::oid[])"                                          \
	" FROM pg_locks WHERE (locktype = 'relation' AND NOT granted) OR (pid = pg_backend_pid()"      \
	" AND mode = 'AccessExclusiveLock' AND locktype IN ('relation', 'object'))) "                  \
	"SELECT catalog, oid, 0, granted FROM locked WHERE CASE WHEN doubtful"                         \
	" THEN (SELECT true FROM pg_class c WHERE c.oid = locked.oid) IS NULL ELSE true END "          \
	"UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, true FROM pg_attribute"              \
	" WHERE attrelid = ANY (ARRAY(SELECT oid FROM locked WHERE doubtful)) AND attisdropped"        \
	" AND xmin = pg_current_xact_id()::xid;"

/*
 * A detach gives a partition constraints and triggers in place of those that it
 * had through its parent.  No preview could know them, so this appends a query that
 * lists them, if there can be any.  It belongs between the detaches and the drops.
 */
void
script_detach_products(const Batch *batch, PQExpBuffer sql)
{
	Vector tables = {0};
	char *literal;

	for (uint32 i = 0; i < batch->groups.count; i++)
	{
		foreach_member(item, batch->plan, batch->groups.values[i])
		{
			if (item->altered || item->referenced_by != 0)
				vector_push(&tables, item_oid(batch->plan, item));
		}
	}
	if (tables.count == 0)
		return;
	literal = vector_literal(&tables);
	appendPQExpBuffer(sql,
					  "SELECT tableoid, oid FROM pg_constraint WHERE conrelid = ANY ('%s') "
					  "UNION ALL SELECT t.tableoid, t.oid FROM pg_constraint c JOIN pg_trigger t"
					  " ON tgconstraint = c.oid WHERE conrelid = ANY ('%s') AND tgisinternal;",
					  literal, literal);
	pg_free(literal);
	vector_free(&tables);
}

/*
 * Is a node a relation that we name, or a part of one?  Then there is no need to look
 * whether it is gone.  Larger groups may use IF EXISTS.
 */
static bool
is_certain_loss(const Batch *batch, NodeId node)
{
	const Plan *plan = batch->plan;
	const Item *home = node_home(plan, node);

	return node_is_relation(&plan->graph, node) && is_target(home) &&
		   batch_deletes(batch, home->node) && !batch->if_exists &&
		   plan->groups[home->group].count == 1;
}

/* Appends the query that shows what has been deleted.  It comes after all drops. */
void
script_deletions(const Batch *batch, PQExpBuffer sql)
{
	Vector certain = {0};
	char *literal;

	for (uint32 i = 0; i < batch->claim_count; i++)
		if (is_certain_loss(batch, batch->claims[i].node))
			vector_push(&certain, batch->plan->graph.nodes[batch->claims[i].node].oid);
	literal = vector_literal(&certain);
	appendPQExpBuffer(sql, DELETIONS_FORMAT, literal);
	pg_free(literal);
	vector_free(&certain);
}

/* Records a deletion, if the batch was entitled to it. */
static bool
accept_deletion(Batch *batch, Address object)
{
	NodeId node = graph_find(&batch->plan->graph, object.catalog, object.oid, object.column);
	const Item *item;
	bool claimed;

	jobs_lock();
	item = node_item(batch->plan, node);
	claimed = batch_deletes(batch, node) && (item == NULL || !item->stale);
	jobs_unlock();
	if (claimed)
		vector_push(&batch->deleted, node);
	return claimed;
}

/*
 * Fills Batch.deleted from the results of the queries above, and sets Batch.unplanned if
 * the transaction has deleted more than its claims and the products of its detaches.
 */
PGresult *
check_deletions(Batch *batch, PGresult *const *results, int count)
{
	const PGresult *result = results[count - 1];
	Vector constraints = {0};
	Vector triggers = {0};

	for (int row = 0; count > 1 && row < PQntuples(results[0]); row++)
		vector_push(field_int(results[0], row, 0) == ConstraintRelationId ? &constraints
																		  : &triggers,
					field_int(results[0], row, 1));
	vector_sort_unique(&constraints);
	vector_sort_unique(&triggers);

	batch->unnoticed = true;
	for (int row = 0; row < PQntuples(result); row++)
	{
		Address locked = {field_int(result, row, 0), field_int(result, row, 1),
						  (int) field_int(result, row, 2)};

		if (!field_bool(result, row, 3))
			batch->unnoticed = false;
		else if (!accept_deletion(batch, locked) &&
				 !(locked.catalog == ConstraintRelationId &&
				   sorted_vector_has(&constraints, locked.oid)) &&
				 !(locked.catalog == TriggerRelationId && sorted_vector_has(&triggers, locked.oid)))
			note_unplanned(batch, locked);
	}

	vector_free(&constraints);
	vector_free(&triggers);
	return NULL;
}
