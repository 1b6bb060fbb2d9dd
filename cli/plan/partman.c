/*
 * partman.c
 *		Keeps a plan from stopping pg_partman's maintenance.
 *
 * pg_partman knows its tables only by name, in part_config, and maintains them
 * all in one transaction.  It fails, and so makes no new partition for any table,
 * if one of them is gone, has no partition left, or has lost its template.  So a
 * table's row goes in the transaction that drops it, as in pg_partman's own
 * retention, and what a table that stays needs is kept.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"

#include "choose/leftover.h"
#include "plan/plan.h"
#include "util/session.h"

static const char config_sql[] =
	"SELECT" SQL_RELATION_NAME ","
	" has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid),"
	" has_table_privilege(c.oid, 'DELETE')" SQL_CANDIDATES_FROM
	"JOIN pg_extension ON extnamespace = n.oid AND extname = 'pg_partman' "
	"WHERE c.relname = 'part_config' AND c.relkind = 'r'";

enum ConfigColumn
{
	CONFIG_NAME,
	CONFIG_READABLE,
	CONFIG_DELETABLE
};

/* Finds a table as pg_partman does, from a schema and a name without quotes. */
#define SQL_FIND(text)                                                                             \
	" (SELECT c.oid" SQL_CANDIDATES_FROM "WHERE n.nspname = split_part(" text ", '.', 1)::name"    \
	" AND c.relname = split_part(" text ", '.', 2)::name) "

/*
 * A row for each managed table; takes the name of part_config, which is also $1.
 * pg_partman's bounds are times or whole numbers, so longer and then greater is newer.
 */
#define SETS_FORMAT                                                                                                     \
	"SELECT parent, template, format('DELETE FROM %%s WHERE parent_table = %%L;', $1::text, parent_table),"             \
	" parent::regclass, (SELECT inhrelid FROM pg_inherits JOIN pg_class heir ON heir.oid = inhrelid,"                   \
	"  coalesce(pg_get_expr(relpartbound, 0), relname) AS bound"                                                        \
	"  WHERE inhparent = parent AND bound <> 'DEFAULT' ORDER BY length(bound) DESC, bound COLLATE \"C\" DESC LIMIT 1) " \
	"FROM (SELECT parent_table," SQL_FIND("parent_table") "AS parent," SQL_FIND(                                        \
		"template_table") "AS template FROM %s OFFSET 0) config "                                                       \
						  "WHERE parent IS NOT NULL"

enum SetColumn
{
	SET_PARENT,
	SET_TEMPLATE,
	SET_MEND,
	SET_NAME,
	SET_NEWEST
};

/* Returns the node of the table in a field of the result, or 0. */
static NodeId
node_at(const Plan *plan, const PGresult *sets, int row, int column)
{
	return graph_find(&plan->graph, RelationRelationId, field_int(sets, row, column), 0);
}

/* Returns the item of a node if that is a target which still goes, or NULL. */
static Item *
planned_item(const Plan *plan, NodeId node)
{
	Item *item = node_item(plan, node);

	return item != NULL && is_planned_target(item) ? item : NULL;
}

/* Does a node have a partition or child, other than the default one, that stays? */
static bool
keeps_a_partition(const Plan *plan, NodeId parent, const Vector *defaults)
{
	foreach_edge(edge, &plan->graph, parent)
	{
		if ((edge->kind == EDGE_PARTITION || edge->kind == EDGE_CHILD) &&
			planned_item(plan, edge->to) == NULL &&
			!sorted_vector_has(defaults, plan->graph.nodes[edge->to].oid))
			return true;
	}
	return false;
}

/* Stops what the maintenance of one managed table cannot lose.  Returns whether there was any. */
static bool
protect_set(Plan *plan, const PGresult *sets, int row, const Vector *defaults,
			const char *why_no_mend)
{
	NodeId node = node_at(plan, sets, row, SET_PARENT);
	Item *parent = planned_item(plan, node);
	Item *template = planned_item(plan, node_at(plan, sets, row, SET_TEMPLATE));
	Item *newest = planned_item(plan, node_at(plan, sets, row, SET_NEWEST));
	const char *name = PQgetvalue(sets, row, SET_NAME);

	if (parent != NULL && why_no_mend != NULL)
		item_stop(
			plan, parent, REASON_MANAGED, 0,
			psprintf(
				"pg_partman manages it, and its maintenance would stop unless its row in part_config went too, %s",
				why_no_mend));
	else if (parent == NULL && template != NULL)
		item_stop(plan, template, REASON_MANAGED, 0,
				  psprintf("is pg_partman's template for %s, whose maintenance would stop", name));
	else if (parent == NULL && newest != NULL && !keeps_a_partition(plan, node, defaults))
		item_stop(
			plan, newest, REASON_MANAGED, 0,
			psprintf(
				"is the last partition of %s, without which pg_partman's maintenance would stop",
				name));
	else
		return false;
	return true;
}

/* Gives a managed table that goes its statement, or else notes the partitions that it loses. */
static void
note_set(Plan *plan, const PGresult *sets, int row)
{
	NodeId node = node_at(plan, sets, row, SET_PARENT);
	Item *parent = planned_item(plan, node);
	Item *template = planned_item(plan, node_at(plan, sets, row, SET_TEMPLATE));

	if (parent != NULL)
	{
		parent->mend = pg_strdup(PQgetvalue(sets, row, SET_MEND));
		item_caution(parent, "partman",
					 "is managed by pg_partman; its row in part_config is deleted with it", false);
		if (template != NULL && template != parent)
			item_link(plan, item_id(plan, parent), item_id(plan, template), LINK_DEPENDENT);
		return;
	}
	foreach_edge(edge, &plan->graph, node)
	{
		Item *partition = planned_item(plan, edge->to);

		if (partition != NULL && (edge->kind == EDGE_PARTITION || edge->kind == EDGE_CHILD))
			item_caution(partition, "partman",
						 psprintf("is a partition of %s, which pg_partman manages",
								  PQgetvalue(sets, row, SET_NAME)),
						 true);
	}
}

static void
collect_default(const PGresult *row, void *context)
{
	vector_push(context, field_int(row, 0, 0));
}

/* Goes through the tables in a part_config that we may read. */
static void
review_sets(Plan *plan, PGconn *conn, const char *config, const char *why_no_mend)
{
	char *sql = psprintf(SETS_FORMAT, config);
	Vector defaults = {0};
	PGresult *sets;
	bool stopped;

	run_command(conn, SQL_EXACT_BOUNDS);
	sets = run_query(conn, sql, PARAMS(config));
	for_each_row(conn, "SELECT partdefid FROM pg_partitioned_table", NULL, collect_default,
				 &defaults);
	vector_sort_unique(&defaults);

	/* What is kept for one table can make another stay. */
	do
	{
		stopped = false;
		for (int row = 0; row < PQntuples(sets); row++)
			stopped |= protect_set(plan, sets, row, &defaults, why_no_mend);
	} while (stopped);
	for (int row = 0; row < PQntuples(sets); row++)
		note_set(plan, sets, row);

	vector_free(&defaults);
	PQclear(sets);
	pg_free(sql);
}

/* Stops targets, or gives them an Item.mend, if the database has pg_partman.  Call before plan_order(). */
void
respect_partman(Plan *plan, PGconn *conn)
{
	PGresult *config = run_query(conn, config_sql, NULL);
	const char *why_no_mend = NULL;

	if (PQntuples(config) == 1 && field_bool(config, 0, CONFIG_READABLE))
	{
		if (!plan->settings->mends)
			why_no_mend = "which could not be undone";
		else if (!field_bool(config, 0, CONFIG_DELETABLE))
			why_no_mend = "which you may not delete";
		review_sets(plan, conn, PQgetvalue(config, 0, CONFIG_NAME), why_no_mend);
	}
	else if (PQntuples(config) == 1)
	{
		foreach_item(item, plan)
		{
			if (is_planned_target(item) && item->relkind == RELKIND_PARTITIONED_TABLE)
				item_caution(
					item, "partman",
					"may be managed by pg_partman, whose maintenance would then stop; you may not read all of part_config",
					false);
		}
	}
	PQclear(config);
}
