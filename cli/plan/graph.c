/*
 * graph.c
 *		Holds a copy of pg_depend, from which we foresee what a DROP will
 *		remove and lock.
 *
 * One sequential read is far cheaper than following the dependencies of each
 * table in the server, and takes no lock on any table.  Safety does not rest on
 * the forecast: verify.c compares it with what the server really did.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_extension_d.h"
#include "common/hashfn.h"

#include "cli.h"
#include "plan/graph.h"
#include "util/session.h"

#define MAX_NODES (1 << 29)

/*
 * The rows of pg_depend, and more in the same form with types of our own.
 * Everything depends on its schema, which matters only for those in $1.
 */
static const char dependencies_sql[] =
	"SELECT classid, objid, objsubid, refclassid, refobjid, refobjsubid,"
	/* a constraint trigger is a part of its own table, not of the one in its FROM */
	" CASE WHEN classid = 'pg_trigger'::regclass AND deptype = 'a' AND EXISTS (SELECT FROM pg_trigger t"
	"  WHERE t.oid = objid AND tgconstrrelid = refobjid AND tgrelid <> refobjid AND NOT tgisinternal)"
	" THEN 'n' ELSE deptype::text END"
	" FROM pg_depend WHERE objid >= 16384"
	" AND (refclassid <> 'pg_namespace'::regclass OR refobjid = ANY ($1::oid[])) "
	/* partitions and inheritance children */
	"UNION ALL SELECT c.tableoid, inhrelid, 0, c.tableoid, inhparent, 0,"
	" CASE WHEN relispartition THEN 'T' ELSE 'H' END"
	" FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE relkind IN ('r', 'p', 'f') "
	/* dropping a partition locks the default partition */
	"UNION ALL SELECT 'pg_class'::regclass::oid, partdefid, 0, 'pg_class'::regclass::oid,"
	" inhrelid, 0, 'L' FROM pg_partitioned_table JOIN pg_inherits ON inhparent = partrelid"
	" WHERE partdefid NOT IN (0, inhrelid) "
	/* dropping a foreign key locks both tables, by way of its triggers */
	"UNION ALL SELECT 'pg_class'::regclass::oid, tgrelid, 0, tableoid, oid, 0, 'L'"
	" FROM pg_trigger WHERE tgconstrrelid <> 0";

/* Returns the count of catalogs for one that has no number yet. */
static uint32
catalog_number(const Graph *graph, Oid catalog)
{
	uint32 i = 0;

	while (i < graph->catalogs.count && graph->catalogs.values[i] != catalog)
		i++;
	return i;
}

static NodeId *
find_slot(const Graph *graph, uint32 catalog, Oid oid, int column)
{
	for (uint32 position = murmurhash32(oid + ((uint32) column << 20));; position++)
	{
		NodeId *slot = &graph->slots[position & (graph->slot_count - 1)];
		const Node *node = &graph->nodes[*slot];

		if (*slot == 0 || (node->oid == oid && node->catalog == catalog && node->column == column))
			return slot;
	}
}

static void
resize_slots(Graph *graph, uint32 count)
{
	pg_free(graph->slots);
	graph->slot_count = count;
	graph->slots = pg_malloc0(count * sizeof(NodeId));
	for (NodeId id = 1; id < graph->node_count; id++)
	{
		const Node *node = &graph->nodes[id];

		*find_slot(graph, node->catalog, node->oid, node->column) = id;
	}
}

static void
add_edge(Graph *graph, NodeId from, NodeId to, EdgeKind kind)
{
	Node *dependent = &graph->nodes[to];

	GROW_ARRAY(graph->edges, graph->edge_count, graph->edge_capacity);
	graph->edges[graph->edge_count] =
		(Edge){.to = to, .kind = kind, .next = graph->nodes[from].edges};
	graph->nodes[from].edges = graph->edge_count++;

	if (kind == EDGE_INTERNAL || (kind == EDGE_PART && dependent->owner == 0))
	{
		dependent->owner = from;
		dependent->internal = kind == EDGE_INTERNAL;
	}
	if (kind == EDGE_PARTITION)
		dependent->partition = true;
	if (kind == EDGE_CLONE)
		dependent->clone = true;
}

NodeId
graph_find(const Graph *graph, Oid catalog, Oid oid, int column)
{
	return *find_slot(graph, catalog_number(graph, catalog), oid, column);
}

/* Finds or makes a node, which may move the others.  A column becomes a part of its table. */
NodeId
graph_add(Graph *graph, Oid catalog, Oid oid, int column)
{
	uint32 number = catalog_number(graph, catalog);
	NodeId *slot = find_slot(graph, number, oid, column);
	NodeId id = *slot;

	if (id != 0)
		return id;
	if (graph->node_count == MAX_NODES || number > PG_UINT8_MAX)
		pg_fatal("the database has too many objects");
	if (number == graph->catalogs.count)
		vector_push(&graph->catalogs, catalog);
	GROW_ARRAY(graph->nodes, graph->node_count, graph->node_capacity);
	id = *slot = graph->node_count++;
	graph->nodes[id] = (Node){.oid = oid,
							  .column = (int16) column,
							  .catalog = number,
							  .extension = catalog == ExtensionRelationId};
	if (graph->node_count > graph->slot_count / 4 * 3)
		resize_slots(graph, graph->slot_count * 2);
	if (column != 0)
		add_edge(graph, graph_add(graph, catalog, oid, 0), id, EDGE_PART);
	return id;
}

static NodeId
node_from_row(Graph *graph, const PGresult *row, int first_column)
{
	return graph_add(graph, field_int(row, 0, first_column), field_int(row, 0, first_column + 1),
					 (int) field_int(row, 0, first_column + 2));
}

static void
add_dependency(const PGresult *row, void *context)
{
	Graph *graph = context;
	NodeId dependent = node_from_row(graph, row, 0);
	NodeId referenced = node_from_row(graph, row, 3);
	EdgeKind kind;

	switch (PQgetvalue(row, 0, 6)[0])
	{
		case 'e':
			graph->nodes[dependent].extension = true;
			return;
		case 'x':
			return; /* matters only when the extension is dropped */
		case 'a':
		case 'S':
			kind = EDGE_PART;
			break;
		case 'i':
			kind = EDGE_INTERNAL;
			break;
		case 'P':
			kind = EDGE_CLONE;
			break;
		case 'T':
			kind = EDGE_PARTITION;
			break;
		case 'H':
			kind = EDGE_CHILD;
			break;
		case 'L':
			kind = EDGE_LOCKS;
			break;
		default:
			kind = EDGE_NORMAL;
	}
	add_edge(graph, referenced, dependent, kind);
}

/* Fills a graph that is all zeroes.  "schemas" are those that will themselves be dropped. */
void
graph_load(Graph *graph, PGconn *conn, const Vector *schemas)
{
	char *literal = vector_literal(schemas);

	GROW_ARRAY(graph->nodes, graph->node_count, graph->node_capacity);
	GROW_ARRAY(graph->edges, graph->edge_count, graph->edge_capacity);
	graph->nodes[graph->node_count++] = (Node){0};
	graph->edges[graph->edge_count++] = (Edge){0};
	resize_slots(graph, 1024);

	for_each_row(conn, dependencies_sql, PARAMS(literal), add_dependency, graph);
	pg_free(literal);
}

Oid
node_catalog(const Graph *graph, NodeId node)
{
	return graph->catalogs.values[graph->nodes[node].catalog];
}

bool
node_is_relation(const Graph *graph, NodeId node)
{
	return node_catalog(graph, node) == RelationRelationId && graph->nodes[node].column == 0;
}

/* The object that users know a node by: the view, for the rule that defines it. */
NodeId
node_whole(const Graph *graph, NodeId node)
{
	while (graph->nodes[node].internal)
		node = graph->nodes[node].owner;
	return node;
}

/* The nearest relation that a node is a part or a partition of, or 0. */
NodeId
enclosing_relation(const Graph *graph, NodeId node)
{
	do
		node = graph->nodes[node].owner;
	while (node != 0 && !node_is_relation(graph, node));
	return node;
}
