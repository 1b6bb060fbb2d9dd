/*
 * detach.c
 *		Knows which partitions can be detached before they are dropped, and how.
 *
 * There are two reasons to detach.  DROP needs an exclusive lock on the parent,
 * which a busy parent may never grant, and a concurrent detach does not.  And
 * DROP cannot take a partition from under a foreign key without taking the key.
 *
 * A standby replays that lock, and its queries then queue behind the replay.  We cannot
 * see whether the parent is busy there, so with a standby we take it that it is.
 *
 * A detach is only ever a step towards a planned DROP.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "choose/leftover.h"
#include "cli.h"
#include "plan/detach.h"
#include "util/warnings.h"

/*
 * Is there a physical standby, or the slot of one that is away?  Any role can see this much.
 * Only a logical sender has a database.
 */
static const char standby_sql[] =
	"SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical')"
	" OR EXISTS (SELECT FROM pg_stat_replication JOIN pg_stat_activity USING (pid)"
	"  WHERE datid IS NULL)";

/* Returns NULL unless the item is a partition. */
Item *
partition_parent(const Plan *plan, const Item *item)
{
	const Node *node = &plan->graph.nodes[item->node];

	return node->partition ? node_item(plan, node->owner) : NULL;
}

/*
 * Returns the partition whose detach would take a target out of a table that
 * stays: itself, or the highest of its parents that goes too.  NULL if there is
 * none, or if it is not ours to detach.
 */
Item *
detach_root(const Plan *plan, Item *item)
{
	Item *parent;

	while ((parent = partition_parent(plan, item)) != NULL && is_planned_target(parent))
		item = parent;
	return parent != NULL && item->owned ? item : NULL;
}

/* Returns the planned partition of "parent" whose detach is pending, or NULL. */
Item *
pending_partition(const Plan *plan, const Item *parent)
{
	Item *partition =
		node_item(plan, graph_find(&plan->graph, RelationRelationId, parent->pending_partition, 0));

	return partition != NULL && is_planned_target(partition) && partition->owned ? partition : NULL;
}

/* Returns NULL if partitions can be detached from "parent" concurrently. */
const char *
why_no_concurrent_detach(const Plan *plan, const Item *parent)
{
	if (plan->settings->no_detach)
		return "--no-detach is given";
	if (!parent->owned)
		return "you do not own it";
	if (parent->stale)
		return "it has changed since the preview";
	if (parent->no_concurrency)
		return "the server refused that, or a further connection";
	if (OidIsValid(parent->pending_partition))
		return pending_partition(plan, parent) != NULL
				   ? NULL
				   : "the detach of another partition is pending";
	if (parent->has_default)
		return "it has a default partition";
	return plan->settings->retry_time_ms == 0 ? "--retry-time is 0" : NULL;
}

/* Sets Plan.why_always_detach, for a plan in which some parent loses partitions. */
static void
decide_on_idle_parents(Plan *plan, PGconn *conn)
{
	PGresult *result;

	if (plan->settings->always_detach)
	{
		plan->why_always_detach = "--always-detach is given";
		foreach_item(parent, plan)
		{
			if (parent->loses_partitions && why_no_concurrent_detach(plan, parent) != NULL)
				warn_user(
					"--always-detach cannot apply to table %s, because %s; short locks are used",
					parent->name, why_no_concurrent_detach(plan, parent));
		}
		return;
	}

	/* Those views may have been taken from PUBLIC. */
	run_command(conn, "SAVEPOINT standby");
	result = try_query(conn, standby_sql, NULL);
	if (!result_ok(result))
		plan->why_always_detach = "you may not see whether the server has a standby";
	else if (field_bool(result, 0, 0))
		plan->why_always_detach = "the server has a standby";
	PQclear(result);
	run_command(conn, "ROLLBACK TO standby; RELEASE standby");
}

/* Notes the former parent of a target that an earlier run detached. */
static void
note_leftover(const PGresult *row, void *context)
{
	Plan *plan = context;
	Item *item =
		node_item(plan, graph_find(&plan->graph, RelationRelationId, field_int(row, 0, 0), 0));

	if (item != NULL)
		item->unchecked_parent = field_int(row, 0, 1);
}

/* Stops the partitions that must be detached and may not be, and notes the parents of the others. */
void
plan_detaches(Plan *plan, PGconn *conn)
{
	bool any_parent = false;

	for_each_row(conn, "SELECT oid, parent FROM" SQL_LEFTOVERS "leftover", NULL, note_leftover,
				 plan);
	foreach_item(item, plan)
	{
		const Item *key = &plan->items[item->referenced_by];
		const Item *parent = partition_parent(plan, item);

		if (!needs_detach(item) || (!plan->settings->no_detach && parent->owned))
			continue;
		item_stop(plan, item, plan->settings->no_detach ? REASON_DEPENDENT : REASON_PERMISSION, 0,
				  psprintf("foreign key %s refers to it, so it must be detached first, and %s",
						   key->name,
						   plan->settings->no_detach ? "--no-detach forbids that"
													 : "you do not own its parent"));
	}
	foreach_item(item, plan)
	{
		if (is_planned_target(item) && detach_root(plan, item) == item)
			any_parent = partition_parent(plan, item)->loses_partitions = true;
	}
	if (any_parent && !plan->settings->no_detach)
		decide_on_idle_parents(plan, conn);
}

/* Fills an empty vector with the nodes of a table and of all partitions below it. */
void
list_family(const Plan *plan, const Item *root, Vector *nodes)
{
	vector_push(nodes, root->node);
	for (uint32 i = 0; i < nodes->count; i++)
	{
		foreach_edge(edge, &plan->graph, nodes->values[i])
		{
			if (edge->kind == EDGE_PARTITION)
				vector_push(nodes, edge->to);
		}
	}
}

/* Adds the tables that the foreign keys of "table" refer to, with their partitions. */
static void
list_key_tables(const Graph *graph, NodeId table, Vector *tables)
{
	Vector parts = {0};

	/* From the table to its columns, their keys, and the triggers of those. */
	vector_push(&parts, table);
	for (uint32 i = 0; i < parts.count; i++)
	{
		foreach_edge(edge, graph, parts.values[i])
		{
			if (edge->kind == EDGE_LOCKS && i > 0 && edge->to != table)
				vector_push(tables, edge->to);
			else if ((edge->kind == EDGE_PART || edge->kind == EDGE_INTERNAL) &&
					 graph->nodes[edge->to].owner == parts.values[i] &&
					 !node_is_relation(graph, edge->to))
				vector_push(&parts, edge->to);
		}
	}
	vector_free(&parts);
}

/*
 * A detach turns the foreign keys that a partition has through "parent" into its own, with
 * triggers on the tables that they refer to.  So the detach locks those tables, and so does the
 * DROP after it, though pg_depend shows nothing of that beforehand.  Adds their nodes.
 */
void
list_referenced_tables(const Plan *plan, NodeId parent, Vector *tables)
{
	for (; parent != 0; parent = enclosing_relation(&plan->graph, parent))
		list_key_tables(&plan->graph, parent, tables);
}

/* Makes bystanders of those tables, so that they can be locked.  Call before items are described. */
void
add_referenced_tables(Plan *plan)
{
	Vector parents = {0};
	Vector tables = {0};

	foreach_item(item, plan)
	{
		const Item *parent = partition_parent(plan, item);

		if (is_target(item) && parent != NULL && !is_target(parent))
			vector_push(&parents, parent->node);
	}
	vector_sort_unique(&parents);
	for (uint32 i = 0; i < parents.count; i++)
		list_referenced_tables(plan, parents.values[i], &tables);
	for (uint32 i = 0; i < tables.count; i++)
		item_add(plan, tables.values[i], ROLE_BYSTANDER);
	vector_free(&tables);
	vector_free(&parents);
}

/* The table that a node belongs to, or if that is a partition, its topmost parent. */
static NodeId
topmost_table(const Graph *graph, NodeId node)
{
	while (enclosing_relation(graph, node) != 0)
		node = enclosing_relation(graph, node);
	return node;
}

/* Do foreign keys, from a partition or to it, make its detach lock several other tables? */
bool
detach_is_entangled(const Plan *plan, const Item *partition)
{
	const Graph *graph = &plan->graph;
	NodeId own = topmost_table(graph, partition->node);
	NodeId other = 0;
	Vector ties = {0};
	bool entangled = false;

	list_referenced_tables(plan, enclosing_relation(graph, partition->node), &ties);
	foreach_edge(column, graph, partition->node)
	{
		foreach_edge(edge, graph, column->to)
		{
			if (graph->nodes[column->to].column != 0 && graph->nodes[edge->to].shed)
				vector_push(&ties, edge->to);
		}
	}
	for (uint32 i = 0; i < ties.count; i++)
	{
		NodeId table = topmost_table(graph, ties.values[i]);

		if (table == own || graph->nodes[table].gone)
			continue;
		entangled |= other != 0 && other != table;
		other = table;
	}
	vector_free(&ties);
	return entangled;
}

static void
note_family_altered(const Plan *plan, const Item *partition, bool detached)
{
	Vector family = {0};

	list_family(plan, partition, &family);
	for (uint32 i = 0; i < family.count; i++)
	{
		Item *member = node_home(plan, family.values[i]);

		member->altered = true;
		member->detached = detached;
	}
	vector_free(&family);
}

/* The first half of a concurrent detach has committed. */
void
note_detach_pending(Plan *plan, Item *partition)
{
	partition->detach_pending = true;
	partition_parent(plan, partition)->pending_partition = item_oid(plan, partition);
	note_family_altered(plan, partition, false);
}

/* Makes a table of its own of a partition, as the server has. */
void
note_detached(Plan *plan, Item *partition)
{
	Item *parent = partition_parent(plan, partition);
	Node *node = &plan->graph.nodes[partition->node];

	parent->pending_partition = InvalidOid;
	partition->former_parent = item_id(plan, parent);
	partition->unchecked_parent = item_oid(plan, parent);
	partition->detach_pending = false;
	partition->parents = 0;
	node->partition = false;
	node->owner = 0;
	note_family_altered(plan, partition, true);
}
