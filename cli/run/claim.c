/*
 * claim.c
 *		Reserves for one job all that its batch will delete or lock.
 *
 * No node is claimed by two jobs at once, so jobs never wait for each other in
 * the server.  The claims are also the list of what the batch may delete.
 */
#include "postgres_fe.h"

#include "plan/detach.h"
#include "run/action.h"

static bool
node_is_gone(const Plan *plan, NodeId id)
{
	const Node *node = &plan->graph.nodes[id];
	const Item *home = node_home(plan, id);

	return node->gone || plan->graph.nodes[home->node].gone || (node->shed && home->detached);
}

/* Returns false if another job has the node. */
static bool
claim(Batch *batch, NodeId node, bool surviving)
{
	Hold *hold = &batch->run->holds[node];

	if (node == 0 || node_is_gone(batch->plan, node))
		return true;
	if (hold->job != 0 && hold->job != batch->job)
		return false;

	/* A table that an earlier group only locks may be deleted by this one. */
	if (hold->job == 0 || (hold->surviving && !surviving))
	{
		if (hold->job == 0 && batch->plan->graph.nodes[node].column == 0)
			batch->locks++;
		GROW_ARRAY(batch->claims, batch->claim_count, batch->claim_capacity);
		batch->claims[batch->claim_count++] = (Claim){.node = node, .upgrade = hold->job != 0};
		*hold = (Hold){.job = batch->job, .surviving = surviving};
	}
	return true;
}

/* Another target is never ours to delete: its own group decides about it. */
static bool
claim_dependent(Batch *batch, NodeId node)
{
	const Item *item = node_item(batch->plan, node);

	return (item != NULL && is_target(item)) || claim(batch, node, false);
}

/* Claims the tables that a target locks only because it is detached first, or has been. */
static bool
claim_referenced_tables(Batch *batch, const Item *item)
{
	const Plan *plan = batch->plan;
	const Item *parent = partition_parent(plan, item);
	Vector tables = {0};
	bool ok = true;

	if (item->former_parent != 0)
		list_referenced_tables(plan, plan->items[item->former_parent].node, &tables);
	else if (needs_detach(item) ||
			 (batch->run->action->detaches && parent != NULL && !is_planned_target(parent)))
		list_referenced_tables(plan, enclosing_relation(&plan->graph, item->node), &tables);
	for (uint32 i = 0; ok && i < tables.count; i++)
		ok = claim(batch, tables.values[i], true);
	vector_free(&tables);
	return ok;
}

/*
 * Adds the claims of a group.  Returns false if another job is in the way, and
 * the caller must then release what was added.
 */
bool
claim_group(Batch *batch, GroupId group)
{
	const Graph *graph = &batch->plan->graph;
	uint32 first = batch->claim_count;
	uint32 end;
	bool ok = true;

	foreach_member(item, batch->plan, group)
	{
		if (item->status == STATUS_PLANNED)
			ok = ok && claim(batch, item->node, false);
	}
	for (uint32 i = first; ok && i < batch->claim_count; i++)
	{
		NodeId node = batch->claims[i].node;

		if (graph->nodes[node].internal && !graph->nodes[node].shed)
			ok = claim_dependent(batch, graph->nodes[node].owner);
		foreach_edge(edge, graph, node)
		{
			if (edge->kind != EDGE_LOCKS)
				ok = ok && claim_dependent(batch, edge->to);
		}
	}

	end = batch->claim_count;
	for (uint32 i = first; ok && i < end; i++)
	{
		NodeId node = batch->claims[i].node;

		ok = claim(batch, enclosing_relation(graph, node), true);
		foreach_edge(edge, graph, node)
		{
			if (edge->kind == EDGE_LOCKS)
				ok = ok && claim(batch, edge->to, true);
		}
	}
	foreach_member(item, batch->plan, group)
	{
		if (item->status == STATUS_PLANNED)
			ok = ok && claim_referenced_tables(batch, item);
	}
	return ok;
}

/* The same for the parent of a partition, and all the tables that a detach takes from it. */
bool
claim_for_detach(Batch *batch, const Item *partition)
{
	Vector family = {0};
	bool ok = claim(batch, partition_parent(batch->plan, partition)->node, true);

	list_family(batch->plan, partition, &family);
	for (uint32 i = 0; ok && i < family.count; i++)
		ok = claim(batch, family.values[i], true);
	vector_free(&family);
	return ok;
}

/* Undoes all claims but the first "keep". */
void
release_claims(Batch *batch, uint32 keep)
{
	while (batch->claim_count > keep)
	{
		Claim last = batch->claims[--batch->claim_count];
		Hold *hold = &batch->run->holds[last.node];

		if (last.upgrade)
		{
			hold->surviving = true;
			continue;
		}
		*hold = (Hold){0};
		if (batch->plan->graph.nodes[last.node].column == 0)
			batch->locks--;
	}
}
