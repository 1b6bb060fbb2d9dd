/*
 * review.c
 *		Turns the plan for a drop into one for the trash.
 *
 * Whatever the same role could not bring back as it was is stopped here, with the
 * reason, before the preview.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_constraint_d.h"

#include "plan/detach.h"
#include "trash/put.h"
#include "trash/sql.h"
#include "util/text.h"
#include "util/walk.h"
#include "util/warnings.h"

#define SQL_MAY_FILL(schema)                                                                       \
	" (has_schema_privilege(" schema ", 'USAGE') AND has_schema_privilege(" schema ", 'CREATE')) "

/* Could we make foreign key "k"? */
#define SQL_MAY_MAKE_KEY                                                                              \
	" ((SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')"        \
	"  FROM pg_class WHERE oid = k.conrelid)"                                                         \
	" AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = k.confrelid)" \
	" AND (SELECT bool_and(has_column_privilege(k.confrelid, a, 'REFERENCES')) FROM unnest(k.confkey) a)) "

/* Would a policy hide rows from us while we validate key "k"?  Only an owner is that unlucky. */
#define SQL_KEY_IS_HIDDEN                                                                          \
	" (k.convalidated AND k.confrelid <> k.conrelid AND EXISTS (SELECT FROM pg_class"              \
	"  WHERE oid IN (k.conrelid, k.confrelid) AND (oid = k.confrelid OR relkind = 'r')"            \
	"  AND pg_has_role(relowner, 'USAGE') AND row_security_active(oid))) "

#define SQL_WHY_HIDDEN " 'row security is forced, so it takes a role with BYPASSRLS to validate ' "

/* clang-format off */
/* The relations in $1 on which we lack a right, and which one. */
static const char rights_sql[] =
	"SELECT * FROM (SELECT c.oid, CASE WHEN NOT pg_has_role(relowner, 'USAGE') THEN 'you do not own it'"
	" WHEN NOT" SQL_MAY_FILL("relnamespace")
	" THEN 'you may not create objects in its schema, and so could not bring it back' END AS lack"
	" FROM unnest($1::oid[]) AS wanted (oid) JOIN pg_class c USING (oid)) own WHERE lack IS NOT NULL "
	"UNION ALL SELECT stxrelid, format('you could not move its statistics object %I and bring it back', stxname)"
	" FROM pg_statistic_ext WHERE stxrelid = ANY ($1::oid[])"
	" AND NOT (pg_has_role(stxowner, 'USAGE') AND" SQL_MAY_FILL("stxnamespace") ") "
	"UNION ALL SELECT prrelid, format('you do not own publication %I, which names it', pubname)"
	" FROM pg_publication_rel pr JOIN pg_publication p ON p.oid = prpubid"
	" WHERE prrelid = ANY ($1::oid[]) AND NOT pg_has_role(pubowner, 'USAGE') AND" SQL_PUBLISHES
	/* a detach makes the keys of the parent the partition's own */
	"UNION ALL SELECT conrelid, format(CASE WHEN" SQL_KEY_IS_HIDDEN "THEN" SQL_WHY_HIDDEN
	" || 'its foreign key %I again' ELSE 'you could not make its foreign key %I again' END, conname)"
	" FROM pg_constraint k WHERE contype = 'f' AND conrelid = ANY ($1::oid[]) AND" SQL_KEY_IS_WHOLE
	" AND (NOT" SQL_MAY_MAKE_KEY "OR" SQL_KEY_IS_HIDDEN ")";

/* The foreign keys in $1, and why we could not make them again, or null. */
static const char keys_sql[] = "SELECT oid, CASE WHEN conparentid <> 0 THEN NULL"
	" WHEN NOT" SQL_MAY_MAKE_KEY "THEN 'you could not remove that key and make it again'"
	" WHEN" SQL_KEY_IS_HIDDEN "THEN" SQL_WHY_HIDDEN "|| 'that key again' END "
	"FROM pg_constraint k WHERE oid = ANY ($1::oid[]) AND contype = 'f'";
/* clang-format on */

/*
 * The parents of those partitions in $1 whose mark would not do to attach them again.  It
 * does not tell which triggers were disabled, and put.c trusts it only as far as the owner.
 */
static const char unfit_marks_sql[] =
	"SELECT DISTINCT inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid"
	" JOIN pg_class p ON p.oid = inhparent WHERE inhrelid = ANY ($1::oid[])"
	" AND (NOT pg_has_role(c.relowner, p.relowner, 'USAGE') OR EXISTS (WITH RECURSIVE clone AS"
	"  (SELECT t.oid, t.tgenabled <> o.tgenabled AS differs FROM pg_trigger t JOIN pg_trigger o"
	"   ON o.oid = t.tgparentid WHERE t.tgrelid = c.oid AND NOT t.tgisinternal"
	"   UNION ALL SELECT t.oid, t.tgenabled <> o.tgenabled FROM clone JOIN pg_trigger o USING (oid)"
	"   JOIN pg_trigger t ON t.tgparentid = o.oid WHERE c.relkind = 'p')"
	"  SELECT FROM clone WHERE differs))";

/* For each item, why it cannot go to the trash, or NULL. */
typedef struct Review
{
	Plan *plan;
	const char **objections;
} Review;

static void
reach_relation(const PGresult *row, void *context)
{
	vector_push(context, field_int(row, 0, 0));
}

/*
 * Takes the relations in the trash out of the way of a plan.  A view there is no obstacle
 * to trashing another of its tables, and must not be moved a second time.
 */
void
forget_trashed_dependents(Graph *graph, PGconn *conn)
{
	Walk trashed = walk_create(graph->node_count);
	Vector oids = {0};

	for_each_row(conn, "SELECT c.oid" SQL_CANDIDATES_FROM "WHERE" SQL_TRASH_SCHEMA, NULL,
				 reach_relation, &oids);
	walk_start(&trashed);
	for (uint32 i = 0; i < oids.count; i++)
	{
		NodeId node = graph_find(graph, RelationRelationId, oids.values[i], 0);

		if (node != 0)
			walk_reach(&trashed, node);
	}
	for (uint32 i = 0; i < trashed.reached.count; i++)
	{
		foreach_edge(edge, graph, trashed.reached.values[i])
		{
			if ((edge->kind == EDGE_PART || edge->kind == EDGE_INTERNAL) &&
				!graph->nodes[edge->to].partition)
				walk_reach(&trashed, edge->to);
		}
	}
	for (NodeId node = 1; node < graph->node_count && oids.count > 0; node++)
	{
		for (EdgeId *link = &graph->nodes[node].edges; *link != 0;)
		{
			Edge *edge = &graph->edges[*link];

			if (walk_has_seen(&trashed, edge->to))
				*link = edge->next;
			else
				link = &edge->next;
		}
	}
	vector_free(&oids);
	walk_free(&trashed);
}

/* Runs a query with the OIDs of the items that "wanted" accepts. */
static void
ask_about(Review *review, PGconn *conn, const char *sql, bool (*wanted)(const Plan *, Item *),
		  RowCallback callback)
{
	Vector oids = {0};
	char *literal;

	foreach_item(item, review->plan)
	{
		if (wanted(review->plan, item))
			vector_push(&oids, item_oid(review->plan, item));
	}
	literal = vector_literal(&oids);
	if (oids.count > 0)
		for_each_row(conn, sql, PARAMS(literal), callback, review);
	pg_free(literal);
	vector_free(&oids);
}

static ItemId
item_in_row(const Review *review, Oid catalog, const PGresult *row)
{
	const Graph *graph = &review->plan->graph;

	return graph->nodes[graph_find(graph, catalog, field_int(row, 0, 0), 0)].item;
}

static bool
is_view(const Item *item)
{
	return item->relkind == RELKIND_VIEW || item->relkind == RELKIND_MATVIEW;
}

static bool
may_be_moved(const Plan *plan, Item *item)
{
	return is_planned_target(item) || is_view(item);
}

static bool
is_constraint(const Plan *plan, Item *item)
{
	return node_catalog(&plan->graph, item->node) == ConstraintRelationId;
}

static bool
leaves_parent(const Plan *plan, Item *item)
{
	const Item *parent = partition_parent(plan, item);

	return is_planned_target(item) && parent != NULL && !is_planned_target(parent);
}

static void
note_lack(const PGresult *row, void *context)
{
	Review *review = context;
	const char **objection = &review->objections[item_in_row(review, RelationRelationId, row)];

	if (*objection == NULL)
		*objection = pg_strdup(PQgetvalue(row, 0, 1));
}

static void
note_key(const PGresult *row, void *context)
{
	Review *review = context;

	review->objections[item_in_row(review, ConstraintRelationId, row)] =
		PQgetisnull(row, 0, 1) ? NULL : pg_strdup(PQgetvalue(row, 0, 1));
}

static void
forbid_concurrency(const PGresult *row, void *context)
{
	Review *review = context;

	review->plan->items[item_in_row(review, RelationRelationId, row)].no_concurrency = true;
}

/* An index, or a sequence that a column owns, is always in the schema of its table. */
static void
stop_unfit_targets(const Review *review)
{
	Plan *plan = review->plan;

	foreach_item(item, plan)
	{
		const char *objection = review->objections[item_id(plan, item)];
		const Node *node = &plan->graph.nodes[item->node];

		if (!is_planned_target(item))
			continue;
		if (node->owner != 0 && !node->partition)
			item_stop(plan, item, REASON_IRREVERSIBLE, 0,
					  "cannot go to the trash without its table");
		else if (objection != NULL)
			item_stop(plan, item, REASON_PERMISSION, 0, objection);
	}
}

/* Of all that a CASCADE takes, only views with their indexes, and foreign keys, can come back. */
static void
stop_lossy_cascades(const Review *review, const char *lossy)
{
	Plan *plan = review->plan;

	for (const Cascade *cascade = plan->cascades; cascade < plan->cascades + plan->cascade_count;
		 cascade++)
	{
		const Item *taken = &plan->items[cascade->taken];
		const char *objection = review->objections[cascade->taken];

		if (taken->relkind == RELKIND_INDEX &&
			is_view(node_home(plan, enclosing_relation(&plan->graph, taken->node))))
			continue;
		if (objection != NULL && is_planned_target(&plan->items[cascade->target]))
			item_stop(plan, &plan->items[cascade->target],
					  objection == lossy ? REASON_IRREVERSIBLE : REASON_PERMISSION, cascade->taken,
					  psprintf("%s %s depends on it, and %s", taken->type, taken->name, objection));
	}
}

/*
 * Has children go with their parents, in one transaction if there is room.  NO INHERIT makes
 * a child's columns its own for good, so a child cannot leave a parent as a partition can.
 */
static void
keep_families_together(Plan *plan)
{
	for (NodeId node = 1; node < plan->graph.node_count; node++)
	{
		Item *parent = node_item(plan, node);

		foreach_edge(edge, &plan->graph, node)
		{
			Item *child = node_item(plan, edge->to);

			if ((edge->kind != EDGE_CHILD && edge->kind != EDGE_PARTITION) || child == NULL ||
				!is_planned_target(child))
				continue;
			if (parent != NULL && is_planned_target(parent))
				item_link(plan, item_id(plan, parent), item_id(plan, child), LINK_FAMILY);
			else if (edge->kind == EDGE_CHILD)
				item_stop(
					plan, child, REASON_IRREVERSIBLE, 0,
					"inherits from a table that stays, and could not become its child again as it was");
			else if (parent != NULL && !parent->owned)
				item_stop(plan, child, REASON_PERMISSION, 0,
						  "must be detached, and you do not own its parent");
		}
	}
}

static void
warn_of_publication(const PGresult *row, void *context)
{
	warn_user(
		"publication %s is FOR ALL TABLES, so it keeps the tables in the trash, and a subscriber that refreshes will look for them there",
		PQgetvalue(row, 0, 0));
}

/* The review of the action in put.c. */
void
review_for_trash(Plan *plan, PGconn *conn)
{
	static const char lossy[] = "could not be brought back";
	Review review = {plan, pg_malloc0(plan->item_count * sizeof(char *))};
	PGresult *result =
		run_query(conn, "SELECT has_database_privilege(current_database(), 'CREATE')", NULL);

	foreach_item(item, plan)
	{
		if (!may_be_moved(plan, item))
			review.objections[item_id(plan, item)] = lossy;
		else if (!field_bool(result, 0, 0))
			review.objections[item_id(plan, item)] =
				"the trash is made of schemas, and you lack the CREATE privilege on the database";
	}
	PQclear(result);
	ask_about(&review, conn, rights_sql, may_be_moved, note_lack);
	ask_about(&review, conn, keys_sql, is_constraint, note_key);

	stop_unfit_targets(&review);
	stop_lossy_cascades(&review, lossy);
	keep_families_together(plan);
	ask_about(&review, conn, unfit_marks_sql, leaves_parent, forbid_concurrency);
	if (plan->targets_left > 0)
		for_each_row(
			conn, "SELECT quote_ident(pubname) FROM pg_publication WHERE puballtables ORDER BY 1",
			NULL, warn_of_publication, NULL);
	pg_free(review.objections);
}
