/*
 * plan.c
 *		Works out what dropping the chosen tables entails.
 *
 * First we settle the targets, the objects to be named in a DROP, and give each
 * its parts: indexes, row type, constraints and so on.  Then we walk from each
 * target along its dependents, as the server's findDependentObjects() will.
 * What we meet is a part of another target, which must then go first, or lies
 * outside the choice, and is a victim of --cascade or else an obstacle.
 *
 * A protected object is an obstacle whatever the options say.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint_d.h"
#include "catalog/pg_namespace_d.h"
#include "catalog/pg_trigger_d.h"

#include "cli.h"
#include "drop/plan/plan.h"

/* What stands in the way of a target. */
typedef struct Obstacle
{
	ItemId target;
	Reason reason;
	ItemId cause;
} Obstacle;

static Obstacle *obstacles;
static uint32 obstacle_count;
static uint32 obstacle_capacity;

/* Pairs of items: a target, and what --cascade would take along with it. */
static Vector threats;

/* The nodes that the present walk has reached, which carry its number. */
static Vector reached;
static uint32 walk_number;

static void
start_walk(void)
{
	reached.count = 0;
	walk_number++;
}

static bool
reach(NodeId node)
{
	if (nodes[node].mark == walk_number)
		return false;
	nodes[node].mark = walk_number;
	vector_push(&reached, node);
	return true;
}

/* The target that a node is, or is a part of, or 0. */
static ItemId
home_of(NodeId node)
{
	return is_target(&plan.items[nodes[node].item]) ? nodes[node].item : 0;
}

static Reason
own_protection(NodeId node)
{
	if (nodes[node].extension)
		return REASON_EXTENSION;
	return nodes[node].excluded ? REASON_EXCLUDED : REASON_NONE;
}

/*
 * Finds what forbids dropping an object: itself, or what it is a part or a
 * partition of.  An excluded table keeps its columns, indexes and sequences, but
 * --cascade may take a foreign key from it.
 */
static NodeId
find_protector(NodeId node)
{
	bool holds_data = node_catalog(node) == RelationRelationId;

	for (NodeId up = node; up != 0; up = nodes[up].owner)
		if (nodes[up].extension || (nodes[up].excluded && holds_data))
			return up;
	return 0;
}

/*
 * Makes targets of the partitions of targets, and under --cascade of their
 * heirs, so that a family too large for one transaction can go piece by piece.
 */
static void
add_descendants(void)
{
	for (ItemId parent = 1; parent < plan.item_count; parent++)
	{
		foreach_edge(edge, plan.items[parent].node)
		{
			ItemId child;

			if (edge->kind != EDGE_PARTITION && (edge->kind != EDGE_HEIR || !options.cascade))
				continue;
			if (own_protection(edge->to) != REASON_NONE)
				continue;
			child = item_add(edge->to, edge->kind == EDGE_HEIR ? ROLE_HEIR : ROLE_PARTITION);
			if (plan.items[child].role != ROLE_CHOSEN)
				item_link(parent, child, LINK_FAMILY);
		}
	}
}

/* An internal object belongs to its owner, whatever else would take it along. */
static void
adopt_parts(ItemId first)
{
	for (ItemId target = first; target < plan.item_count; target++)
	{
		start_walk();
		reach(plan.items[target].node);
		for (uint32 i = 0; i < reached.count; i++)
		{
			foreach_edge(edge, reached.values[i])
			{
				Node *part = &nodes[edge->to];

				if (part->item != 0 || own_protection(edge->to) != REASON_NONE ||
					edge->kind != (part->internal ? EDGE_INTERNAL : EDGE_PART))
					continue;
				part->item = target;
				reach(edge->to);
			}
		}
	}
}

/* DROP SCHEMA CASCADE could fill the lock table, so we empty a schema object by object. */
static void
add_schema(NodeId schema)
{
	item_add(schema, ROLE_SCHEMA);
	if (nodes[schema].extension)
		return;
	foreach_edge(edge, schema)
	{
		if (edge->kind == EDGE_NORMAL && !nodes[edge->to].internal && find_protector(edge->to) == 0)
			item_add(edge->to, ROLE_SCHEMA);
	}
}

static void
add_targets(const Choice *choice)
{
	ItemId first_other;

	for (uint32 i = 0; i < choice->excluded.count; i++)
	{
		NodeId node = graph_add(RelationRelationId, choice->excluded.values[i], 0);

		nodes[node].excluded = true;
	}
	for (uint32 i = 0; i < choice->tables.count; i++)
		item_add(graph_add(RelationRelationId, choice->tables.values[i], 0), ROLE_CHOSEN);
	add_descendants();
	adopt_parts(1);

	first_other = Max(plan.item_count, 1);
	for (uint32 i = 0; i < choice->schemas.count && options.drop_schema; i++)
		add_schema(graph_add(NamespaceRelationId, choice->schemas.values[i], 0));
	adopt_parts(first_other);
}

/* Keeps the first obstacle of each target. */
static void
add_obstacle(ItemId target, Reason reason, NodeId cause)
{
	if (obstacle_count > 0 && obstacles[obstacle_count - 1].target == target)
		return;
	GROW_ARRAY(obstacles, obstacle_count, obstacle_capacity);
	obstacles[obstacle_count++] = (Obstacle){target, reason, item_add(cause, ROLE_BYSTANDER)};
}

/* Dropping "target" would take "node" along. */
static void
follow(ItemId target, NodeId node, EdgeKind kind)
{
	ItemId home = home_of(node);
	NodeId protector;

	if (home == target)
		reach(node);
	else if (home != 0)
	{
		Oid catalog = node_catalog(node);
		bool severable =
			kind != EDGE_CLONE && (catalog == ConstraintRelationId || catalog == TriggerRelationId);

		item_link(home, target, severable ? LINK_CONSTRAINT : LINK_DEPENDENT);
	}
	else if ((protector = find_protector(node)) != 0)
		add_obstacle(target, own_protection(protector), protector);
	else if (!options.cascade)
		add_obstacle(target, REASON_DEPENDENT, node_whole(node));
	else
	{
		plan.items[target].cascades = true;
		reach(node);
	}
}

/* Counts the lock on a table that stays, and has its name looked up. */
static uint32
note_bystander(NodeId table)
{
	if (table == 0 || nodes[table].mark == walk_number)
		return 0;
	nodes[table].mark = walk_number;
	item_add(table, ROLE_BYSTANDER);
	return 1;
}

/* Leaves in "reached" all that goes with the target. */
static void
walk_dependents(ItemId target)
{
	start_walk();
	reach(plan.items[target].node);
	for (uint32 i = 0; i < reached.count; i++)
	{
		NodeId node = reached.values[i];

		if (nodes[node].internal)
			follow(target, nodes[node].owner, EDGE_NORMAL);
		foreach_edge(edge, node)
		{
			if (edge->kind != EDGE_LOCKS)
				follow(target, edge->to, edge->kind);
		}
	}
}

/* The preview will need their names.  It need not list the columns of a view, and such. */
static void
note_possible_victims(ItemId target)
{
	for (uint32 i = 0; i < reached.count; i++)
	{
		NodeId node = reached.values[i];

		if (home_of(node) == 0 && !nodes[node].internal &&
			(node_is_relation(node) || nodes[nodes[node].owner].mark != walk_number))
		{
			vector_push(&threats, target);
			vector_push(&threats, item_add(node, ROLE_BYSTANDER));
		}
	}
}

/* The server locks every object that it deletes, except columns. */
static void
survey_target(ItemId target)
{
	NodeId protector = find_protector(plan.items[target].node);
	uint32 locks = 0;

	if (protector != 0)
		add_obstacle(target, own_protection(protector), protector);
	walk_dependents(target);
	note_possible_victims(target);
	for (uint32 i = 0; i < reached.count; i++)
	{
		NodeId node = reached.values[i];

		locks += (nodes[node].column == 0) + note_bystander(node_host(node));
		foreach_edge(edge, node)
		{
			if (edge->kind == EDGE_LOCKS)
				locks += note_bystander(edge->to);
		}
	}
	plan.items[target].locks = locks;
}

/* Only a target that is really going has victims. */
static void
mark_victims(void)
{
	for (uint32 i = 0; i < threats.count; i += 2)
		if (plan.items[threats.values[i]].status == STATUS_PLANNED)
			plan.items[threats.values[i + 1]].role = ROLE_VICTIM;
	vector_free(&threats);
}

/* Call in the transaction that made the choice. */
void
plan_build(PGconn *conn, const Choice *choice)
{
	const Vector none = {0};
	uint32 target_end;

	if (choice->tables.count == 0 && (!options.drop_schema || choice->schemas.count == 0))
		return;
	graph_load(conn, options.drop_schema ? &choice->schemas : &none);
	add_targets(choice);

	target_end = plan.item_count;
	for (ItemId target = 1; target < target_end; target++)
		survey_target(target);
	describe_items(conn);
	for (uint32 i = 0; i < obstacle_count; i++)
		item_stop(&plan.items[obstacles[i].target], obstacles[i].reason, obstacles[i].cause, NULL);
	pg_free(obstacles);
	plan_order(conn);
	mark_victims();

	/* From now on a mark is a job's claim. */
	for (NodeId node = 1; node < node_count; node++)
		nodes[node].mark = 0;
	vector_free(&reached);
}
