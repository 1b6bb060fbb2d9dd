/*
 * verify.c
 *		Compares a batch with the database, before anything is committed.
 *
 * DROP takes names, and a name can come to mean another object.  So once the
 * tables are locked we check that each still has the name and the parents that
 * the preview saw.
 *
 * The functions here return the server's error, or NULL.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "fe_utils/string_utils.h"

#include "plan/detach.h"
#include "run/run.h"
#include "util/jobs.h"
#include "util/session.h"

#define SQL_PARENTS_OF_PLANNED SQL_PARENTS("planned.oid")

/* The arrays that the next query reads, by type. */
static const char *const name_arrays[] = {"int", "oid", "oid", "int", "int8", "bool", "text"};

/* The two halves of a query for the items that differ from the plan. */
static const char names_head_sql[] =
	"SELECT item, identity, CASE WHEN identity IS NULL AND catalog = 'pg_class'::regclass"
	" AND col = 0 THEN to_regclass(expected) IS NOT NULL END, present.parents FROM unnest(";
static const char names_tail_sql[] =
	") AS planned (item, catalog, oid, col, parents, pending, expected),"
	" pg_identify_object(catalog, oid, col), LATERAL" SQL_PARENTS_OF_PLANNED "present "
	"WHERE identity IS DISTINCT FROM expected COLLATE \"C\" OR (planned.parents >= 0"
	" AND (planned.parents, planned.pending) <> (present.parents, present.pending));";

enum NameColumn
{
	NAME_ITEM,
	NAME_PRESENT,
	NAME_REUSED,
	NAME_PARENTS
};

/* All that depends on table $1, but for what the server makes and removes as partitions come and go. */
static const char dependents_sql[] =
	"WITH RECURSIVE dependent (catalog, oid) AS (SELECT 'pg_class'::regclass::oid, $1::oid UNION"
	" SELECT classid, objid FROM dependent JOIN pg_depend ON refclassid = catalog AND refobjid = oid) "
	"SELECT catalog, oid FROM dependent d WHERE NOT CASE catalog"
	" WHEN 'pg_trigger'::regclass THEN (SELECT tgisinternal FROM pg_trigger WHERE oid = d.oid)"
	" WHEN 'pg_constraint'::regclass THEN (SELECT conparentid <> 0 FROM pg_constraint WHERE oid = d.oid)"
	" ELSE false END";

/* Deals with an item that is not as the preview saw it. */
static void
note_difference(Plan *plan, const PGresult *result, int row)
{
	Item *item = &plan->items[field_int(result, row, NAME_ITEM)];
	const char *name = PQgetvalue(result, row, NAME_PRESENT);
	Reason reason = REASON_CHANGED;
	const char *detail = "was attached, detached or given another parent after the preview";

	/* What another run has put in the trash is as good as dropped. */
	if (PQgetisnull(result, row, NAME_PRESENT) ||
		(is_trash_name(name) && !is_trash_name(item->name)))
	{
		plan->graph.nodes[item->node].gone = true;
		if (item->detach_pending && partition_parent(plan, item) != NULL)
			partition_parent(plan, item)->pending_partition = InvalidOid;
		if (field_bool(result, row, NAME_REUSED) && is_target(item))
			item_stop(plan, item, REASON_REPLACED, 0,
					  "was dropped after the preview, and another now has its name");
		else
			item_settle(plan, item, STATUS_ABSENT);
		return;
	}
	if (strcmp(name, item->name) != 0)
	{
		reason = REASON_RENAMED;
		detail = psprintf("was renamed to %s after the preview", name);
	}
	else if (item->detach_pending && item->role == ROLE_CHOSEN &&
			 field_int(result, row, NAME_PARENTS) == 0)
	{
		/* The server has finished the detach of a run that was killed. */
		note_detached(plan, item);
		return;
	}

	/* Its old name must not be locked, and a CASCADE must no longer delete it. */
	item->lockable = false;
	item->stale = true;
	item_stop(plan, item, reason, 0, detail);
}

static void
append_number(PQExpBuffer array, int64 value)
{
	char text[32];

	snprintf(text, sizeof(text), INT64_FORMAT, value);
	appendPGArray(array, text);
}

/*
 * Lists the items of a batch, with their ancestors: a table must not lose its
 * partitions or children after it was renamed to save it.
 */
static const Vector *
list_items(const Batch *batch)
{
	const Plan *plan = batch->plan;
	Walk *walk = &batch->run->item_walk;

	walk_start(walk);
	for (uint32 i = 0; i < batch->claim_count; i++)
		if (node_item(plan, batch->claims[i].node) != NULL)
			walk_reach(walk, plan->graph.nodes[batch->claims[i].node].item);
	for (uint32 i = 0; i < walk->reached.count; i++)
	{
		const Item *item = &plan->items[walk->reached.values[i]];
		const Item *parent = partition_parent(plan, item);

		if (parent != NULL && is_planned_target(parent))
			walk_reach(walk, item_id(plan, parent));
		if (item->role != ROLE_CHILD)
			continue;
		foreach_link_before(link, plan, item)
		{
			if (link->kind == LINK_FAMILY)
				walk_reach(walk, link->before);
		}
	}
	return &walk->reached;
}

/* Appends the query whose result check_names() reads. */
void
script_names(const Batch *batch, PQExpBuffer sql)
{
	const Plan *plan = batch->plan;
	PQExpBufferData arrays[lengthof(name_arrays)];
	const Vector *items = list_items(batch);

	for (size_t i = 0; i < lengthof(arrays); i++)
	{
		initPQExpBuffer(&arrays[i]);
		appendPQExpBufferChar(&arrays[i], '{');
	}
	for (uint32 i = 0; i < items->count; i++)
	{
		const Item *item = &plan->items[items->values[i]];
		const Node *node = &plan->graph.nodes[item->node];

		if (item->stale || node->gone)
			continue;
		append_number(&arrays[0], items->values[i]);
		append_number(&arrays[1], node_catalog(&plan->graph, item->node));
		append_number(&arrays[2], node->oid);
		append_number(&arrays[3], node->column);
		append_number(&arrays[4], item->relkind != 0 ? item->parents : -1);
		append_number(&arrays[5], item->detach_pending);
		appendPGArray(&arrays[6], item->name);
	}

	appendPQExpBufferStr(sql, names_head_sql);
	for (size_t i = 0; i < lengthof(arrays); i++)
	{
		appendPQExpBufferChar(&arrays[i], '}');
		appendStringLiteralConn(sql, arrays[i].data, batch->conn);
		appendPQExpBuffer(sql, "::%s[]%s", name_arrays[i], i + 1 < lengthof(arrays) ? ", " : "");
		termPQExpBuffer(&arrays[i]);
	}
	appendPQExpBufferStr(sql, names_tail_sql);
}

/* Corrects the plan from the result of script_names(), and sets Batch.stale if it had to. */
void
check_names(Batch *batch, const PGresult *result)
{
	jobs_lock();
	for (int row = 0; row < PQntuples(result); row++)
		note_difference(batch->plan, result, row);
	jobs_unlock();
	batch->stale = PQntuples(result) > 0;
}

/* The two above, with a round trip of their own. */
PGresult *
verify_names(Batch *batch)
{
	PQExpBufferData sql;
	PGresult *result;

	initPQExpBuffer(&sql);
	jobs_lock();
	script_names(batch, &sql);
	jobs_unlock();
	result = try_query(batch->conn, sql.data, NULL);
	termPQExpBuffer(&sql);
	if (!result_ok(result))
		return result;
	check_names(batch, result);
	PQclear(result);
	return NULL;
}

/* Sets Batch.unplanned.  As an example for the user, a table is better than its index, and is older. */
void
note_unplanned(Batch *batch, Address object)
{
	if (batch->unplanned.catalog != RelationRelationId ||
		(object.catalog == RelationRelationId && object.oid < batch->unplanned.oid))
		batch->unplanned = object;
}

/*
 * A concurrent detach cannot be rolled back, so we look beforehand for what would
 * stop the DROP after it.  Sets Batch.unplanned if the table has gained a dependent.
 */
PGresult *
verify_dependents(Batch *batch, Oid table)
{
	char oid[16];
	PGresult *result;

	snprintf(oid, sizeof(oid), "%u", table);
	result = try_query(batch->conn, dependents_sql, PARAMS(oid));
	if (!result_ok(result))
		return result;
	for (int row = 0; row < PQntuples(result); row++)
	{
		Address dependent = {field_int(result, row, 0), field_int(result, row, 1), 0};

		if (graph_find(&batch->plan->graph, dependent.catalog, dependent.oid, 0) == 0)
			note_unplanned(batch, dependent);
	}
	PQclear(result);
	return NULL;
}
