/*
 * verify.c
 *		Compares a batch with the database, before its DROP and after it.
 *
 * DROP takes names, and a name can come to mean another object.  So once the
 * tables are locked we check that each still has the name and the parents that
 * the preview saw.
 *
 * That cannot cover everything that a DROP reaches.  But the server takes an
 * exclusive lock on each object that it deletes (AcquireDeletionLock()), so
 * before committing we read our own locks.  If they show a deletion that the
 * batch had not claimed, the transaction is rolled back.
 *
 * The functions here return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "fe_utils/string_utils.h"

#include "cli.h"
#include "common/jobs.h"
#include "common/session.h"
#include "drop/run/batch.h"

#define SQL_LOCKED_OBJECT " coalesce(classid, 'pg_class'::regclass), coalesce(objid, relation) "

/* Returns the items that differ from the plan. */
static const char names_sql[] =
	"SELECT item, identity, CASE WHEN identity IS NULL AND catalog = 'pg_class'::regclass"
	" AND col = 0 THEN to_regclass(expected) IS NOT NULL END "
	"FROM unnest($1::int[], $2::oid[], $3::oid[], $4::int[], $5::int8[], $6::text[])"
	" AS planned (item, catalog, oid, col, parents, expected),"
	" pg_identify_object(catalog, oid, col) "
	"WHERE identity IS DISTINCT FROM expected COLLATE \"C\""
	" OR (parents >= 0 AND parents <>" SQL_PARENTS("planned.oid") ")";

static const char own_locks_sql[] =
	"SELECT" SQL_LOCKED_OBJECT "FROM pg_locks WHERE pid = pg_backend_pid()"
	" AND mode = 'AccessExclusiveLock' AND locktype IN ('relation', 'object')";

/* For each relation in $1: column 0 if it is gone, else the columns that we have dropped. */
static const char losses_sql[] =
	"SELECT oid, 0 FROM unnest($1::oid[]) AS locked (oid)"
	" WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = locked.oid) "
	"UNION ALL SELECT attrelid, attnum FROM pg_attribute"
	" WHERE attrelid = ANY ($1::oid[]) AND attisdropped AND xmin = pg_current_xact_id()::xid";

/* Deals with an item that is not as the preview saw it. */
static void
note_difference(Item *item, const char *present_name, bool name_reused)
{
	Reason reason = REASON_CHANGED;
	const char *detail = "was attached, detached or given another parent after the preview";

	if (present_name == NULL)
	{
		nodes[item->node].gone = true;
		if (name_reused && is_target(item))
			item_stop(item, REASON_REPLACED, 0,
					  "was dropped after the preview, and another now has its name");
		else
			item_settle(item, STATUS_ABSENT);
		return;
	}
	if (strcmp(present_name, item->name) != 0)
	{
		reason = REASON_RENAMED;
		detail = psprintf("was renamed to %s after the preview", present_name);
	}

	/* Its old name must not be locked, and as a victim it must no longer be deleted. */
	item->lockable = false;
	item->stale = true;
	item_stop(item, reason, 0, detail);
}

static void
append_number(PQExpBuffer array, int64 value)
{
	char text[32];

	snprintf(text, sizeof(text), INT64_FORMAT, value);
	appendPGArray(array, text);
}

/* A table must not lose its partitions or heirs after it was renamed to save it. */
static void
add_ancestors(Vector *items, const Item *item)
{
	const Item *parent = node_is_relation(item->node) ? node_item(node_host(item->node)) : NULL;

	vector_push(items, item - plan.items);
	if (parent != NULL && is_planned_target(parent))
		add_ancestors(items, parent);
	for (LinkId id = item->first_before; id != 0 && item->role == ROLE_HEIR;
		 id = plan.links[id].next_before)
	{
		if (plan.links[id].kind == LINK_FAMILY)
			add_ancestors(items, &plan.items[plan.links[id].before]);
	}
}

static void
list_items(const Batch *batch, Vector *items)
{
	for (uint32 i = 0; i < batch->claims.count; i++)
	{
		const Item *item = node_item(claimed_node(batch, i));

		if (item != NULL)
			add_ancestors(items, item);
	}
	vector_sort_unique(items);
}

/* Sets "stale" if the plan had to be corrected, in which case the batch must not go on. */
PGresult *
verify_names(Batch *batch, bool *stale)
{
	PQExpBufferData arrays[6];
	const char *params[lengthof(arrays) + 1] = {0};
	Vector items = {0};
	PGresult *result;

	for (size_t i = 0; i < lengthof(arrays); i++)
	{
		initPQExpBuffer(&arrays[i]);
		appendPQExpBufferChar(&arrays[i], '{');
	}
	jobs_lock();
	list_items(batch, &items);
	for (uint32 i = 0; i < items.count; i++)
	{
		const Item *item = &plan.items[items.values[i]];
		NodeId node = item->node;

		if (item->stale || nodes[node].gone)
			continue;
		append_number(&arrays[0], item - plan.items);
		append_number(&arrays[1], node_catalog(node));
		append_number(&arrays[2], nodes[node].oid);
		append_number(&arrays[3], nodes[node].column);
		append_number(&arrays[4], node_is_relation(node) ? item->parents : -1);
		appendPGArray(&arrays[5], item->name);
	}
	jobs_unlock();
	vector_free(&items);
	for (size_t i = 0; i < lengthof(arrays); i++)
	{
		appendPQExpBufferChar(&arrays[i], '}');
		params[i] = arrays[i].data;
	}

	result = try_query(batch->conn, names_sql, params);
	for (size_t i = 0; i < lengthof(arrays); i++)
		termPQExpBuffer(&arrays[i]);
	if (!result_ok(result))
		return result;

	jobs_lock();
	for (int row = 0; row < PQntuples(result); row++)
		note_difference(&plan.items[field_int(result, row, 0)],
						PQgetisnull(result, row, 1) ? NULL : PQgetvalue(result, row, 1),
						field_bool(result, row, 2));
	jobs_unlock();
	*stale = PQntuples(result) > 0;
	PQclear(result);
	return NULL;
}

/* Records a deletion, if the batch was entitled to it. */
static bool
accept_deletion(Batch *batch, Oid catalog, Oid oid, int column)
{
	NodeId node;
	bool claimed;

	jobs_lock();
	node = graph_find(catalog, oid, column);
	claimed = node != 0 && nodes[node].mark == batch->job && !nodes[node].surviving &&
			  (node_item(node) == NULL || !node_item(node)->stale);
	jobs_unlock();
	if (claimed)
		vector_push(&batch->deleted, node);
	return claimed;
}

/*
 * Is a locked relation one that we named, or a part of one?  Then there is no
 * need to look whether it is gone.  Larger groups use IF EXISTS.
 */
static bool
is_certain_loss(const Batch *batch, Oid relation)
{
	const Item *home;
	bool certain;

	jobs_lock();
	home = &plan.items[nodes[graph_find(RelationRelationId, relation, 0)].item];
	certain = is_target(home) && nodes[home->node].mark == batch->job &&
			  !nodes[home->node].surviving && plan.groups[home->group].count == 1;
	jobs_unlock();
	return certain;
}

/* A lock on a relation need not mean that it was deleted, nor that it is whole. */
static PGresult *
verify_relations(Batch *batch, const Vector *relations, Address *stranger)
{
	char *literal = vector_literal(relations);
	PGresult *result = try_query(batch->conn, losses_sql, PARAMS(literal));

	pg_free(literal);
	if (!result_ok(result))
		return result;
	for (int row = 0; row < PQntuples(result); row++)
	{
		Address lost = {RelationRelationId, field_int(result, row, 0),
						(int) field_int(result, row, 1)};

		/* As an example, a table is better than its index, and is older. */
		if (!accept_deletion(batch, lost.catalog, lost.oid, lost.column) &&
			(stranger->catalog != RelationRelationId || lost.oid < stranger->oid))
			*stranger = lost;
	}
	PQclear(result);
	return NULL;
}

/*
 * Fills Batch.deleted.  Sets "stranger", which starts as zeroes, to an object
 * that the transaction should not have deleted, if there is one.
 */
PGresult *
verify_deletions(Batch *batch, Address *stranger)
{
	PGresult *result = try_query(batch->conn, own_locks_sql, NULL);
	Vector doubtful = {0};

	if (!result_ok(result))
		return result;
	for (int row = 0; row < PQntuples(result); row++)
	{
		Address locked = {field_int(result, row, 0), field_int(result, row, 1), 0};

		if (locked.catalog == RelationRelationId && !is_certain_loss(batch, locked.oid))
			vector_push(&doubtful, locked.oid);
		else if (!accept_deletion(batch, locked.catalog, locked.oid, 0))
			*stranger = locked;
	}
	PQclear(result);

	result = doubtful.count > 0 ? verify_relations(batch, &doubtful, stranger) : NULL;
	vector_free(&doubtful);
	vector_sort_unique(&batch->deleted);
	return result;
}

/* After a rollback, fills Batch.busy with the claims on which others hold locks. */
void
find_busy_nodes(Batch *batch)
{
	PGresult *result = try_query(batch->conn,
								 "SELECT DISTINCT" SQL_LOCKED_OBJECT "FROM" SQL_LOCKS_HERE
								 "AND locktype IN ('relation', 'object') AND granted",
								 NULL);

	jobs_lock();
	for (int row = 0; row < PQntuples(result); row++)
	{
		NodeId node = graph_find(field_int(result, row, 0), field_int(result, row, 1), 0);
		const Item *item = node_item(node);

		/* We got the bystanders that we asked for; it is normal for those to be in use. */
		if (nodes[node].mark == batch->job &&
			!(nodes[node].surviving && item != NULL && item->lockable))
			vector_push(&batch->busy, node);
	}
	jobs_unlock();
	vector_sort_unique(&batch->busy);
	PQclear(result);
}
