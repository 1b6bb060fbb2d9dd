/*
 * claim.c
 *		Reserves for one job all that its batch will delete or lock.
 *
 * No node is claimed by two jobs at once, so jobs never wait for each other in
 * the server.  The claims are also the list of what the batch may delete.
 */
#include "postgres_fe.h"

#include "drop/run/batch.h"

bool
node_is_gone(NodeId node)
{
	return nodes[node].gone || nodes[plan.items[nodes[node].item].node].gone;
}

/* Returns false if another job has the node. */
static bool
claim(Batch *batch, NodeId node, bool surviving)
{
	if (node == 0 || node_is_gone(node))
		return true;
	if (nodes[node].mark != 0 && nodes[node].mark != batch->job)
		return false;

	/* A table that an earlier group only locks may be deleted by this one. */
	if (nodes[node].mark == 0 || (nodes[node].surviving && !surviving))
	{
		if (nodes[node].mark == 0 && nodes[node].column == 0)
			batch->locks++;
		vector_push(&batch->claims, node * 2 + (nodes[node].mark != 0));
		nodes[node].mark = batch->job;
		nodes[node].surviving = surviving;
	}
	return true;
}

/* Another target is never ours to delete: its own group decides about it. */
static bool
claim_dependent(Batch *batch, NodeId node)
{
	const Item *item = node_item(node);

	return (item != NULL && is_target(item)) || claim(batch, node, false);
}

/*
 * Adds the claims of a group.  Returns false if another job is in the way, and
 * the caller must then release what was added.
 */
bool
claim_group(Batch *batch, GroupId group)
{
	uint32 first = batch->claims.count;
	uint32 end;
	bool ok = true;

	foreach_member(item, group)
	{
		if (item->status == STATUS_PLANNED)
			ok = ok && claim(batch, item->node, false);
	}
	for (uint32 i = first; ok && i < batch->claims.count; i++)
	{
		NodeId node = claimed_node(batch, i);

		if (nodes[node].internal)
			ok = claim_dependent(batch, nodes[node].owner);
		foreach_edge(edge, node)
		{
			if (edge->kind != EDGE_LOCKS)
				ok = ok && claim_dependent(batch, edge->to);
		}
	}

	end = batch->claims.count;
	for (uint32 i = first; ok && i < end; i++)
	{
		NodeId node = claimed_node(batch, i);

		ok = claim(batch, node_host(node), true);
		foreach_edge(edge, node)
		{
			if (edge->kind == EDGE_LOCKS)
				ok = ok && claim(batch, edge->to, true);
		}
	}
	return ok;
}

/* Undoes all claims but the first "keep". */
void
release_claims(Batch *batch, uint32 keep)
{
	while (batch->claims.count > keep)
	{
		uint32 last = --batch->claims.count;
		Node *node = &nodes[claimed_node(batch, last)];

		node->surviving = claim_is_repeat(batch, last);
		if (node->surviving)
			continue;
		node->mark = 0;
		if (node->column == 0)
			batch->locks--;
	}
}
