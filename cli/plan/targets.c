/*
 * targets.c
 *		Settles the targets, the objects that are ours to drop, and gives each
 *		its parts: indexes, row type, constraints and so on.
 *
 * No object is a part of two targets, and a protected object is a part of none.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint_d.h"
#include "catalog/pg_namespace_d.h"

#include "plan/plan.h"

static bool
is_protected(const Node *node)
{
	return node->extension || node->excluded;
}

/*
 * Finds what forbids dropping an object: itself, or what it is a part or a
 * partition of.  An excluded table keeps its columns, indexes and sequences, but
 * --cascade may take a foreign key from it.
 */
NodeId
find_protector(const Graph *graph, NodeId node)
{
	bool holds_data = node_catalog(graph, node) == RelationRelationId;

	for (NodeId up = node; up != 0; up = graph->nodes[up].owner)
		if (graph->nodes[up].extension || (graph->nodes[up].excluded && holds_data))
			return up;
	return 0;
}

/*
 * Makes targets of the partitions of targets, and under --cascade of their
 * children, so that a family too large for one transaction can go piece by piece.
 */
static void
add_descendants(Plan *plan)
{
	for (ItemId parent = 1; parent < plan->item_count; parent++)
	{
		foreach_edge(edge, &plan->graph, plan->items[parent].node)
		{
			ItemId child;

			if (edge->kind != EDGE_PARTITION &&
				(edge->kind != EDGE_CHILD || !plan->settings->cascade))
				continue;
			if (is_protected(&plan->graph.nodes[edge->to]))
				continue;
			child =
				item_add(plan, edge->to, edge->kind == EDGE_CHILD ? ROLE_CHILD : ROLE_PARTITION);
			if (plan->items[child].role != ROLE_CHOSEN)
				item_link(plan, parent, child, LINK_FAMILY);
		}
	}
}

/*
 * Gives the targets from "first" on their parts.  An internal object belongs to
 * its owner, whatever else would take it along.  A clone belongs to its
 * partition, unless only the index that it was cloned from is a target.
 */
static void
adopt_parts(Plan *plan, ItemId first, bool with_clones)
{
	Vector parts = {0};

	for (ItemId target = first; target < plan->item_count; target++)
	{
		parts.count = 0;
		vector_push(&parts, plan->items[target].node);
		for (uint32 i = 0; i < parts.count; i++)
		{
			foreach_edge(edge, &plan->graph, parts.values[i])
			{
				Node *part = &plan->graph.nodes[edge->to];
				EdgeKind kind = edge->kind == EDGE_CLONE && with_clones ? EDGE_PART : edge->kind;

				if (part->item != 0 || is_protected(part) ||
					kind != (part->internal ? EDGE_INTERNAL : EDGE_PART))
					continue;
				part->item = target;
				vector_push(&parts, edge->to);
			}
		}
	}
	vector_free(&parts);
}

/* A chosen object can be a part of one from an earlier tier. */
typedef enum Tier
{
	TIER_WHOLE, /* a table, a view, a sequence of its own */
	TIER_PART,	/* an index, a table's sequence */
	TIER_CLONE	/* a partition of an index */
} Tier;

static Tier
tier_of(const Node *node)
{
	if (node->owner == 0 || node->partition)
		return TIER_WHOLE;
	return node->clone ? TIER_CLONE : TIER_PART;
}

static void
add_chosen(Plan *plan, const Choice *choice, Tier tier)
{
	ItemId first = plan->item_count;
	Vector parts = {0};

	for (uint32 i = 0; i < choice->tables.count; i++)
	{
		NodeId node = graph_add(&plan->graph, RelationRelationId, choice->tables.values[i], 0);

		if (tier_of(&plan->graph.nodes[node]) != tier)
			continue;
		if (plan->graph.nodes[node].item == 0)
			item_add(plan, node, ROLE_CHOSEN);
		else
			vector_push(&parts, node);
	}
	if (tier == TIER_WHOLE)
		add_descendants(plan);
	adopt_parts(plan, first, tier == TIER_PART);
	for (uint32 i = 0; i < parts.count; i++)
		item_add_part(plan, parts.values[i]);
	vector_free(&parts);
}

/* DROP SCHEMA CASCADE could fill the lock table, so we empty a schema object by object. */
static void
add_schema(Plan *plan, NodeId schema)
{
	const Graph *graph = &plan->graph;

	item_add(plan, schema, ROLE_SCHEMA);
	if (graph->nodes[schema].extension)
		return;
	foreach_edge(edge, graph, schema)
	{
		if (edge->kind == EDGE_NORMAL && !graph->nodes[edge->to].internal &&
			find_protector(graph, edge->to) == 0)
			item_add(plan, edge->to, ROLE_SCHEMA);
	}
}

/* Is it the copy of a foreign key that the server keeps for one referenced partition? */
static bool
is_key_copy(const Graph *graph, NodeId node)
{
	return node_catalog(graph, node) == ConstraintRelationId && graph->nodes[node].internal &&
		   node_catalog(graph, graph->nodes[node].owner) == ConstraintRelationId;
}

/* Copies are nested as the partitions are, so climbing both leads to the table that the key names. */
static bool
referenced_table_stays(const Plan *plan, NodeId copy, NodeId partition)
{
	const Node *nodes = plan->graph.nodes;

	for (; is_key_copy(&plan->graph, copy); copy = nodes[copy].owner)
		partition = nodes[partition].owner;
	return !is_target(node_home(plan, partition));
}

static void
adopt_key_copy(Plan *plan, ItemId target, NodeId copy)
{
	Node *nodes = plan->graph.nodes;
	ItemId key = item_add(plan, node_whole(&plan->graph, copy), ROLE_BYSTANDER);

	plan->items[target].referenced_by = key;
	nodes[copy].item = target;
	nodes[copy].shed = true;
	foreach_edge(trigger, &plan->graph, copy)
	{
		if (trigger->kind == EDGE_INTERNAL && !is_key_copy(&plan->graph, trigger->to))
		{
			nodes[trigger->to].item = target;
			nodes[trigger->to].shed = true;
		}
	}
}

/*
 * DROP can remove the copy of a foreign key only with the whole key, which would
 * leave the live table without it.  DETACH PARTITION removes just the copy and
 * its triggers, so we count those as parts that the partition sheds.
 */
static void
adopt_key_copies(Plan *plan, ItemId target)
{
	const Graph *graph = &plan->graph;
	NodeId partition = plan->items[target].node;

	foreach_edge(column, graph, partition)
	{
		if (graph->nodes[column->to].column == 0 || column->kind != EDGE_PART)
			continue;
		foreach_edge(edge, graph, column->to)
		{
			if (edge->kind == EDGE_NORMAL && graph->nodes[edge->to].item == 0 &&
				is_key_copy(graph, edge->to) && referenced_table_stays(plan, edge->to, partition))
				adopt_key_copy(plan, target, edge->to);
		}
	}
}

/* After this the graph gains no more nodes. */
void
add_targets(Plan *plan, const Choice *choice)
{
	Graph *graph = &plan->graph;
	ItemId first_other;

	for (uint32 i = 0; i < choice->excluded.count; i++)
	{
		NodeId node = graph_add(graph, RelationRelationId, choice->excluded.values[i], 0);

		graph->nodes[node].excluded = true;
	}
	for (Tier tier = TIER_WHOLE; tier <= TIER_CLONE; tier++)
		add_chosen(plan, choice, tier);

	first_other = plan->item_count;
	for (uint32 i = 0; i < choice->schemas.count && choice->settings->drop_schema; i++)
		add_schema(plan, graph_add(graph, NamespaceRelationId, choice->schemas.values[i], 0));
	adopt_parts(plan, first_other, false);

	for (ItemId target = 1; target < first_other; target++)
		if (graph->nodes[plan->items[target].node].partition)
			adopt_key_copies(plan, target);
}
