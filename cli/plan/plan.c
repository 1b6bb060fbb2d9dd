/*
 * plan.c
 *		Works out what dropping the chosen objects entails.
 *
 * We walk from each target along its dependents, as the server's
 * findDependentObjects() will.  What we meet is a part of another target, which
 * must then go first, or lies outside the choice, and is taken by --cascade or
 * else is an obstacle.
 *
 * A protected object is an obstacle whatever the options say.
 */
#include "postgres_fe.h"

#include "catalog/pg_constraint_d.h"
#include "catalog/pg_trigger_d.h"

#include "plan/detach.h"
#include "plan/plan.h"
#include "util/walk.h"

/* An obstacle that the walk from a target has met. */
typedef struct Finding
{
	ItemId target;
	ItemId met;
	Reason obstacle;
} Finding;

/* Findings are acted on only when all links are known, and all items have names. */
typedef struct Survey
{
	Plan *plan;
	Graph *graph;
	Walk walk;
	ItemId target;
	bool obstructed; /* that target is */
	Finding *findings;
	uint32 finding_count;
	uint32 finding_capacity;
} Survey;

static void
add_cascade(Survey *survey, NodeId node)
{
	Plan *plan = survey->plan;

	GROW_ARRAY(plan->cascades, plan->cascade_count, plan->cascade_capacity);
	plan->cascades[plan->cascade_count++] =
		(Cascade){survey->target, item_add(plan, node, ROLE_BYSTANDER)};
}

/* Keeps the first obstacle of each target. */
static void
add_obstacle(Survey *survey, NodeId node, Reason reason)
{
	if (survey->obstructed)
		return;
	survey->obstructed = true;
	GROW_ARRAY(survey->findings, survey->finding_count, survey->finding_capacity);
	survey->findings[survey->finding_count++] =
		(Finding){survey->target, item_add(survey->plan, node, ROLE_BYSTANDER), reason};
}

/* Returns true, having noted the obstacle, if the node is protected. */
static bool
meet_protector(Survey *survey, NodeId node)
{
	NodeId protector = find_protector(survey->graph, node);

	if (protector != 0)
		add_obstacle(survey, protector,
					 survey->graph->nodes[protector].extension ? REASON_EXTENSION
															   : REASON_EXCLUDED);
	return protector != 0;
}

/* Dropping the target would take "node" along. */
static void
follow(Survey *survey, NodeId node, EdgeKind kind)
{
	Plan *plan = survey->plan;
	ItemId home = survey->graph->nodes[node].item;

	if (home == survey->target)
		walk_reach(&survey->walk, node);
	else if (is_target(&plan->items[home]))
	{
		Oid catalog = node_catalog(survey->graph, node);
		bool severable =
			kind != EDGE_CLONE && (catalog == ConstraintRelationId || catalog == TriggerRelationId);

		item_link(plan, home, survey->target, severable ? LINK_CONSTRAINT : LINK_DEPENDENT);
	}
	else if (meet_protector(survey, node))
		return;
	else if (!plan->settings->cascade)
		add_obstacle(survey, node_whole(survey->graph, node), REASON_DEPENDENT);
	else
	{
		plan->items[survey->target].cascades = true;
		walk_reach(&survey->walk, node);
	}
}

/* Leaves in the walk all that goes with the target. */
static void
walk_dependents(Survey *survey)
{
	Walk *walk = &survey->walk;

	walk_start(walk);
	walk_reach(walk, survey->plan->items[survey->target].node);
	for (uint32 i = 0; i < walk->reached.count; i++)
	{
		NodeId id = walk->reached.values[i];
		const Node *node = &survey->graph->nodes[id];

		if (node->internal && !node->shed)
			follow(survey, node->owner, EDGE_NORMAL);
		foreach_edge(edge, survey->graph, id)
		{
			if (edge->kind != EDGE_LOCKS)
				follow(survey, edge->to, edge->kind);
		}
	}
}

/* Notes what CASCADE would take, but not the columns of a view, a TOAST index and such. */
static void
note_cascaded(Survey *survey)
{
	for (uint32 i = 0; i < survey->walk.reached.count; i++)
	{
		NodeId id = survey->walk.reached.values[i];
		const Node *node = &survey->graph->nodes[id];

		if (is_target(node_home(survey->plan, id)) || node->internal)
			continue;
		if (node_is_relation(survey->graph, id)
				? !survey->graph->nodes[enclosing_relation(survey->graph, id)].internal
				: !walk_has_seen(&survey->walk, node->owner))
			add_cascade(survey, id);
	}
}

/* Counts the lock on a table that stays, and has its name looked up. */
static uint32
note_bystander(Survey *survey, NodeId table)
{
	if (table == 0 || !walk_see(&survey->walk, table))
		return 0;
	item_add(survey->plan, table, ROLE_BYSTANDER);
	return 1;
}

/* The server locks every object that it deletes, except columns. */
static uint32
count_locks(Survey *survey)
{
	uint32 locks = 0;

	for (uint32 i = 0; i < survey->walk.reached.count; i++)
	{
		NodeId node = survey->walk.reached.values[i];

		locks += survey->graph->nodes[node].column == 0;
		locks += note_bystander(survey, enclosing_relation(survey->graph, node));
		foreach_edge(edge, survey->graph, node)
		{
			if (edge->kind == EDGE_LOCKS)
				locks += note_bystander(survey, edge->to);
		}
	}
	return locks;
}

static void
survey_target(Survey *survey, ItemId target)
{
	NodeId id = survey->plan->items[target].node;
	const Node *node = &survey->graph->nodes[id];
	uint32 locks;

	survey->target = target;
	survey->obstructed = false;
	meet_protector(survey, id);

	/* The index of a constraint, the sequence of an identity column, a partition of an index. */
	if (node->internal || node->clone)
	{
		add_obstacle(survey, node->internal ? node->owner : id, REASON_REQUIRED);
		return;
	}
	walk_dependents(survey);
	note_cascaded(survey);
	locks = count_locks(survey);
	survey->plan->items[target].locks = locks;
}

static void
stop_obstructed(const Survey *survey)
{
	for (uint32 i = 0; i < survey->finding_count; i++)
	{
		const Finding *finding = &survey->findings[i];
		bool is_clone = finding->obstacle == REASON_REQUIRED && finding->met == finding->target;

		item_stop(survey->plan, &survey->plan->items[finding->target], finding->obstacle,
				  finding->met,
				  is_clone ? "is a partition of an index, and goes only with that" : NULL);
	}
}

/* Only a target that is really going takes anything along. */
static void
mark_cascaded(Plan *plan)
{
	for (uint32 i = 0; i < plan->cascade_count; i++)
		if (plan->items[plan->cascades[i].target].status == STATUS_PLANNED)
			plan->items[plan->cascades[i].taken].role = ROLE_CASCADED;
}

/* Makes the plan for a choice, in the transaction that made that.  "review" may be NULL. */
void
plan_build(Plan *plan, PGconn *conn, const Choice *choice, const PlanSettings *settings,
		   PlanReview review)
{
	const Vector none = {0};
	Survey survey = {.plan = plan, .graph = &plan->graph};

	plan_init(plan, choice, settings);
	if (choice->tables.count == 0 && (!choice->settings->drop_schema || choice->schemas.count == 0))
		return;
	graph_load(&plan->graph, conn, choice->settings->drop_schema ? &choice->schemas : &none);
	if (settings->amend_graph != NULL)
		settings->amend_graph(&plan->graph, conn);
	add_targets(plan, choice);

	survey.walk = walk_create(plan->graph.node_count);
	for (ItemId id = 1; id < plan->item_count; id++)
		if (is_target(&plan->items[id]))
			survey_target(&survey, id);
	walk_free(&survey.walk);

	add_referenced_tables(plan);
	describe_items(plan, conn);
	stop_obstructed(&survey);
	if (review != NULL)
		review(plan, conn);
	respect_partman(plan, conn);
	plan_detaches(plan, conn);
	plan_order(plan, conn);
	mark_cascaded(plan);

	/* What a command chooses by itself is in the trash, where nothing uses it. */
	if (choice->settings->choose == NULL)
		find_cautions(plan, conn);
	pg_free(survey.findings);
}
