/*
 * item.c
 *		Keeps the items of the plan and the links between them.
 *
 * When a target has to stay, all that is linked after it stays too.  No DROP is
 * ever sent for an object whose dependents have not been dealt with.
 */
#include "postgres_fe.h"

#include "drop/plan/plan.h"

Plan plan;

static uint32 item_capacity;
static uint32 link_capacity;

static ItemId
append_item(Item item)
{
	GROW_ARRAY(plan.items, plan.item_count, item_capacity);
	plan.items[plan.item_count] = item;
	return plan.item_count++;
}

/* Returns the item that a node is or is a part of, adding one in "role" if there is none. */
ItemId
item_add(NodeId node, Role role)
{
	if (plan.item_count == 0)
		append_item((Item){.role = ROLE_BYSTANDER});
	if (nodes[node].item == 0)
	{
		nodes[node].item = append_item((Item){.node = node, .role = role, .bytes = -1});
		if (is_target(&plan.items[nodes[node].item]))
			plan.targets_left++;
	}
	return nodes[node].item;
}

void
item_link(ItemId before, ItemId after, LinkKind kind)
{
	LinkId id = Max(plan.link_count, 1);
	const Link *latest =
		plan.items[before].first_after != 0 ? &plan.links[plan.items[before].first_after] : NULL;

	/* One foreign key is several rows of pg_depend. */
	if (latest != NULL && latest->after == after && latest->kind == kind)
		return;

	GROW_ARRAY(plan.links, id, link_capacity);
	plan.links[id] = (Link){.before = before,
							.after = after,
							.next_before = plan.items[after].first_before,
							.next_after = plan.items[before].first_after,
							.kind = kind};
	plan.items[after].first_before = plan.items[before].first_after = id;
	plan.link_count = id + 1;
}

void
item_settle(Item *item, Status status)
{
	if (is_planned_target(item))
		plan.targets_left--;
	item->status = status;
	item->reason = REASON_NONE;
	item->cause = 0;
	item->detail = NULL;
}

static void
stop_one(Item *item, Reason reason, ItemId cause, const char *detail)
{
	bool failed = reason == REASON_ERROR || reason == REASON_TOO_MANY_LOCKS;

	item_settle(item, failed ? STATUS_FAILED : STATUS_SKIPPED);
	item->reason = reason;
	item->cause = cause;
	item->detail = detail;
}

static void
hold(Vector *stopped, Item *item, ItemId cause)
{
	if (item == NULL || !is_planned_target(item))
		return;
	stop_one(item, REASON_HELD, cause, NULL);
	vector_push(stopped, item - plan.items);
}

/*
 * The rows of a partitioned table are in its partitions, so to keep it is to
 * keep them, even if they were chosen.  The exception is a table that stays
 * only because one of its partitions does.
 */
static void
hold_partitions(Vector *stopped, Item *parent, ItemId cause)
{
	if (parent->holds_partitions || node_host(plan.items[cause].node) == parent->node)
		return;
	parent->holds_partitions = true;
	foreach_edge(edge, parent->node)
	{
		if (edge->kind == EDGE_PARTITION)
			hold(stopped, node_item(edge->to), parent - plan.items);
	}
}

/* Leaves a target alone, and so also the targets that could go only after it or with it. */
void
item_stop(Item *item, Reason reason, ItemId cause, const char *detail)
{
	Vector stopped = {0};

	/* A reason of its own says more than that another object stays. */
	if (!is_target(item) || (item->status != STATUS_PLANNED && item->reason != REASON_HELD))
		return;
	stop_one(item, reason, cause, detail);

	vector_push(&stopped, item - plan.items);
	for (uint32 i = 0; i < stopped.count; i++)
	{
		ItemId current = stopped.values[i];

		hold_partitions(&stopped, &plan.items[current], plan.items[current].cause);
		for (LinkId id = plan.items[current].first_after; id != 0; id = plan.links[id].next_after)
		{
			Item *after = &plan.items[plan.links[id].after];

			hold(&stopped, after, current);
			hold_partitions(&stopped, after, current);
		}
	}
	vector_free(&stopped);
}
