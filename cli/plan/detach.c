/*
 * detach.c
 *		Knows which partitions can be detached before they are dropped, and how.
 *
 * There are two reasons to detach.  DROP needs an exclusive lock on the parent,
 * which a busy parent may never grant, and a concurrent detach does not.  And
 * DROP cannot take a partition from under a foreign key without taking the key.
 *
 * A detach is only ever a step towards a planned DROP.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "cli.h"
#include "plan/detach.h"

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

/* Stops the partitions that must be detached and may not be, and notes the parents of the others. */
void
plan_detaches(Plan *plan, PGconn *conn)
{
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
			partition_parent(plan, item)->loses_partitions = true;
	}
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
	partition->detach_pending = false;
	partition->parents = 0;
	node->partition = false;
	node->owner = 0;
	note_family_altered(plan, partition, true);
}
